"""The ensemble on held-out data: its calibration, its error beside two baselines, and the verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdedsl.forecasting.calibration import Calibration
from pdedsl.forecasting.chance import is_beyond_chance
from pdedsl.forecasting.forecaster import Forecaster, Member, Paths, Values, roll_members
from pdedsl.forecasting.ground import LINEAR, Ground
from pdedsl.forecasting.outcome import Assessment, Skill
from pdedsl.forecasting.readout import readout_targets, with_readouts
from pdedsl.forecasting.split import Sample
from pdedsl.lowering.rollout_rules import Rules
from pdedsl.model.rollout import Network, Rule, call_type, past

_NUMBERS = 400_000
"""About how many numbers each member forecasts."""
_FORECASTS = (4, 500)
_TIE = 1e-9
_MARGIN = 0.99
"""A rule that has learned nothing is about as likely to come out just below persistence as just above."""


def calibrated(ground: Ground, members: Sequence[Member]) -> tuple[Forecaster, Sample, Paths]:
    """The forecaster, with the held-out windows and the forecasts that its bands rest on."""
    split, extents = ground.split, {name: ground.extents[name] for name in ground.rollout.states}
    sample = split.held_out_windows(
        int(np.clip(_NUMBERS // (split.entries * split.horizon), *_FORECASTS)), split.horizon
    )
    ranges = {name: (extent.lowest, extent.highest) for name, extent in extents.items()}
    paths = roll_members(members, ranges, sample.values, split.horizon)
    separate = np.minimum(split.separate_forecasts[: split.horizon], len(sample.shares))
    errors = {name: mean - sample.values[name][:, split.history :] for name, mean in paths.mean.items()}
    calibrations = {
        name: Calibration.of(errors[name], paths.spread[name], extent.spread, separate)
        for name, extent in extents.items()
    }
    return Forecaster(ground.rollout, tuple(members), ranges, calibrations), sample, paths


def mean_by_horizon(sample: Sample, penalties: np.ndarray) -> np.ndarray:
    """Over the windows and entries. Infinite where a forecast is not a number."""
    means = sample.shares @ penalties.reshape(*penalties.shape[:2], -1).mean(axis=2)
    return np.where(np.isnan(means), np.inf, means)


def errors_by_horizon(ground: Ground, sample: Sample, forecasts: Values) -> dict[str, np.ndarray]:
    """By series, root-mean-square errors in standard deviations."""
    errors = {name: each - sample.values[name][:, ground.split.history :] for name, each in forecasts.items()}
    return {name: np.sqrt(mean_by_horizon(sample, (each / ground.spreads[name]) ** 2)) for name, each in errors.items()}


def assess(ground: Ground, sample: Sample, paths: Paths, ending: str) -> Assessment:
    """`ending` says why training stopped and what to do about it."""
    split = ground.split
    unchanged = {name: sample.values[name][:, split.history - 1, None] for name in paths.mean}
    linear = _autoregression(ground)
    forecasts = (paths.mean, unchanged, linear.roll(sample.values, split.horizon))
    errors = [errors_by_horizon(ground, sample, each) for each in forecasts]
    skill = {name: Skill(*(each[name] for each in errors)) for name in paths.mean}
    ratios = {name: _ratio(each) for name, each in skill.items()}
    fitted, coefficients = linear.roll(ground.pairs.values, 1), 1 + split.history * len(ground.rollout.series)
    wins = {
        name: ratio < _MARGIN
        and is_beyond_chance(
            ratio,
            _one_step_squares(ground, name, sample, paths.mean),
            _one_step_squares(ground, name, ground.pairs, fitted),
            coefficients,
        )
        for name, ratio in ratios.items()
    }
    worst = max(ratios, key=lambda name: (not wins[name], ratios[name]))
    span = "one step ahead" if split.horizon == 1 else f"1 to {split.horizon} steps ahead"
    subject = f"held-out forecasts{f' of `{worst}`' if len(skill) > 1 else ''}, {span},"
    if is_verified := wins[worst]:
        reason = f"{subject} have {ratios[worst]:.2g} times the error of persistence."
    elif skill[worst].persistence.max() < _TIE:
        reason = f"`{worst}` does not change in the held-out data, so no forecast can beat persistence."
    elif np.isfinite(ratios[worst]):
        reason = f"{subject} do not clearly beat persistence: they have {ratios[worst]:.3g} times its error"
        reason += f"{', which may be chance' if ratios[worst] < 1 else ''}. {ending}"
    else:
        reason = f"on some {subject} every member diverges, so they do not beat persistence. Try a longer `unroll`."
    diverged = tuple(np.flatnonzero(paths.diverged.any(axis=1)).tolist())
    if diverged and np.isfinite(ratios[worst]):
        reason += f" {len(diverged)} of {len(paths.diverged)} members diverged on some, and were left out of those."
    error = float(np.sqrt(np.mean([each.ensemble**2 for each in skill.values()])))
    return Assessment(is_verified, reason, error, skill, split.description, diverged)


def _one_step_squares(ground: Ground, name: str, sample: Sample, forecasts: Values) -> np.ndarray:
    """For each window, the mean squared error of the first step forecast, and that of persistence."""
    before, truth = sample.values[name][:, ground.split.history - 1], sample.values[name][:, ground.split.history]
    errors = (np.stack([forecasts[name][:, 0], before]) - truth) / ground.spreads[name]
    return (errors**2).reshape(2, len(truth), -1).mean(axis=2)


def _ratio(skill: Skill) -> float:
    """The geometric mean over the horizons, so that the long ones, where chaos defeats both, do not decide alone."""
    return float(np.exp(np.mean(np.log(np.maximum(skill.ensemble, _TIE) / np.maximum(skill.persistence, _TIE)))))


def _autoregression(ground: Ground) -> Member:
    """`s[n+1] = s[n] + linear(every series at every step that the rules may read)`."""
    rollout = ground.rollout
    lags = {series.name: range(-(series.name in rollout.inputs), rollout.history) for series in rollout.series}
    arguments = [past(name, lag) for name in lags for lag in lags[name]]
    rules = [Rule(r.series, past(r.series, 0) + call_type(r.series)(*arguments), r.span) for r in rollout.rules]
    networks = tuple(Network(name, name, None) for name in rollout.states)
    linear = Rules(replace(rollout, rules=tuple(rules), networks=networks, fits=()))
    dynamics = ground.dynamics(linear, LINEAR, is_narrow=True)
    params = dynamics.init(np, np.zeros(dynamics.size), np.zeros(0))
    targets = readout_targets(dynamics, ground.inversion(linear, params, ground.pairs))
    return Member(with_readouts(dynamics, params, targets, ground.pairs.shares), params)
