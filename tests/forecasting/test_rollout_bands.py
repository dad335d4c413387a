"""Calibrated bands, and members that diverge."""

import numpy as np
import pytest
from rollout_data import autoregression, plan_of

from pdedsl.forecasting.calibration import Calibration

LINEAR = 'series u from "u.npy"\nfit a = 1, b = -1\nu[n+1] = a*u[n] - b*u[n-1]\n'


def with_constants(plan, *pairs):
    return plan.forecaster([np.array([a - 1, b + 1]) for a, b in pairs])


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_bands_hold_their_level_at_every_horizon_though_the_members_agree(level):
    plan = plan_of(LINEAR, {"u.npy": autoregression(500, 42)}, members=2)
    forecaster, fresh = with_constants(plan, (1.2, 0.7), (1.2, 0.7)), autoregression(4000, 12, seed=1)
    prediction = forecaster.forecast({"u": fresh[:, :2]}, 10, level)
    is_inside = (prediction.lower["u"] <= fresh[:, 2:]) & (fresh[:, 2:] <= prediction.upper["u"])
    assert is_inside.mean(axis=0) == pytest.approx(level, abs=4 * np.sqrt(level * (1 - level) / 100))
    assert is_inside.mean() == pytest.approx(level, abs=2 * np.sqrt(level * (1 - level) / 100))


def test_beyond_the_horizon_a_random_walks_band_grows_as_the_root_of_time():
    errors = np.random.default_rng(0).normal(size=(2000, 20)).cumsum(axis=1)
    calibration = Calibration.of(errors, np.zeros_like(errors), np.array(100.0), np.full(20, 2000))
    widths = calibration.half_widths(np.zeros((1, 200)), 0.9)[0]
    assert widths == pytest.approx(1.645 * np.sqrt(np.arange(1, 201)), rel=0.2)


def test_beyond_the_horizon_a_stationary_series_keeps_a_bounded_band():
    forecaster = with_constants(plan_of(LINEAR, {"u.npy": autoregression(50, 42)}), (1.2, 0.7))
    upper = forecaster.forecast({"u": np.zeros((1, 2))}, 3000).upper["u"]
    assert 1 < upper[0, -1] / (1.645 * autoregression(50, 400).std()) < 1.8


def test_bands_are_wider_where_the_members_disagree_if_that_foretold_errors():
    rng = np.random.default_rng(0)
    spread = np.exp(2 * rng.normal(size=(3000, 1)))
    calibration = Calibration.of(3 * spread * rng.normal(size=spread.shape), spread, np.array(1e3), np.array([3000]))
    assert calibration.half_widths(np.array([[100.0]]), 0.9)[0, 0] == pytest.approx(493, rel=0.5)


def test_a_member_that_diverges_is_named_and_left_out_from_the_first_step():
    plan = plan_of(LINEAR, {"u.npy": autoregression(20, 42)}, members=3)
    prediction = with_constants(plan, (0.5, 0), (3, 0), (0.7, 0)).forecast({"u": np.array([[0, 1], [0, 0]])}, 30)
    steps = np.arange(1, 31)
    assert prediction.mean["u"][0] == pytest.approx((0.5**steps + 0.7**steps) / 2)
    lost = prediction.diverged[1, 0]
    assert np.count_nonzero(prediction.diverged) == 1
    assert 3 <= lost <= 5
    assert np.isnan(prediction.members["u"][1, 0]).tolist() == (steps >= lost).tolist()
    assert np.isfinite(prediction.upper["u"]).all()


def test_growth_that_the_members_agree_on_is_no_divergence():
    plan = plan_of(LINEAR, {"u.npy": 1.1 ** np.arange(30.0)[None]}, members=2)
    prediction = with_constants(plan, (1.1, 0), (1.1001, 0)).forecast({"u": np.ones((1, 2))}, 100)
    assert not prediction.diverged.any()
    assert prediction.mean["u"][0, -1] == pytest.approx(1.1**100, rel=0.01)
