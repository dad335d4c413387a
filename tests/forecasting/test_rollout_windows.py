"""The held-out split, and the windows of an epoch."""

import tracemalloc

import numpy as np
import pytest
from rollout_data import plan_of

import pdedsl
from pdedsl.lowering.rollout_windows import Stream

SPEC = 'series u from "u.npy"\nfit a = 1\nu[n+1] = a*u[n] + u[n-2]\n'


def numbered(trajectories, steps):
    """Each value names its trajectory and its step."""
    return {"u.npy": 1000.0 * np.arange(trajectories)[:, None] + np.arange(steps)}


def drawn(plan, steps, members=1):
    windows = Stream(plan.teams[0].losses[0].schedules[0], members).take(np.random.default_rng(0), steps)
    return windows.values["u"], windows.shares, windows.opens_epoch


@pytest.mark.parametrize("trajectories", [1, 2, 3, 10])
def test_no_step_that_a_check_forecasts_is_trained_on(trajectories):
    plan = plan_of(SPEC, numbered(trajectories, 60), unroll=4)
    values = drawn(plan, 3)[0]
    assert (np.diff(values) == 1).all()
    checked = plan.ground.split.held_out_windows(10**6, 1).values["u"][:, -1]
    assert not set(checked) & {*values.ravel(), *plan.ground.pairs.values["u"].ravel()}
    assert 0.1 < len(checked) / (57 * trajectories) < 0.35
    if trajectories == 1:
        assert checked.min() > values.max()
    if trajectories == 10:
        assert not set(checked // 1000) & set(values.ravel() // 1000)


def test_held_out_values_change_nothing_that_is_fitted():
    spec, data = 'series u from "u.npy"\nu[n+1] = net(u[n], u[n-1])', np.random.default_rng(0).normal(size=(1, 102))
    changed = np.where(np.arange(102) >= 82, 1e6, data)
    first, second = (plan_of(spec, {"u.npy": each}) for each in (data, changed))
    assert first.scales["u"] == second.scales["u"]
    assert (first.teams[0].dynamics.networks["net"].linear == second.teams[0].dynamics.networks["net"].linear).all()


def test_an_epoch_takes_every_window_once_in_a_new_order_for_each_member():
    plan = plan_of(SPEC, numbered(5, 13), batch=8)
    assert (plan.windows, plan.batch) == ((40,), (8,))
    values, _, opens = drawn(plan, 10, members=2)
    epochs = values[..., 0].reshape(4, 40)
    assert all(len(set(epoch)) == 40 for epoch in epochs)
    assert len({tuple(epoch) for epoch in epochs}) == 4
    assert np.flatnonzero(opens[0]).tolist() == [0, 5]


def test_few_windows_are_drawn_afresh_over_the_whole_series():
    values, shares, _ = drawn(plan_of(SPEC, numbered(1, 100), windows=7, batch=5), 400)
    assert (shares[0] > 0).sum(axis=1).tolist() == [5, 2] * 200
    assert shares.sum(axis=-1) == pytest.approx(1)
    assert set(values[shares > 0][:, 0]) == set(range(77))


def test_windows_are_never_all_in_memory():
    data = np.random.default_rng(0).normal(size=(100, 2000))
    plan = plan_of(SPEC, {"u.npy": data}, unroll=200, batch=16, optimizer="adam")
    tracemalloc.start()
    drawn(plan, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * data.nbytes  # All windows would take 150 times the data.


@pytest.mark.parametrize(
    ("steps", "settings", "says"),
    [(20, {"unroll": 18}, "`unroll` to 13"), (20, {"windows": 4, "batch": 5}, "batch"), (4, {}, "too short")],
)
def test_settings_that_the_data_cannot_meet_are_refused(steps, settings, says):
    with pytest.raises(pdedsl.SpecError, match=says):
        plan_of(SPEC, numbered(1, steps), **settings)
