"""The `fit` constants of a trained ensemble, with their standard errors."""

from collections.abc import Sequence

import numpy as np

from pdedsl.forecasting.forecaster import Member
from pdedsl.forecasting.ground import Ground
from pdedsl.forecasting.outcome import Constant

_NUDGE = 1e-6
_DEPENDENT = 1e-6
"""Constants whose effects on the data differ by less than this cannot be told apart."""


def estimate_constants(ground: Ground, members: Sequence[Member]) -> dict[str, Constant]:
    """The variance is that of least squares on one step, with the networks fixed, plus that between the members."""
    names = [fit.name for fit in ground.rollout.fits]
    if not names:
        return {}
    values = np.array([list(member.dynamics.constants(np, member.params).values()) for member in members])
    variances = np.mean([_variances(ground, member) for member in members], axis=0)
    variances += values.var(axis=0, ddof=1) if len(members) > 1 else 0
    pairs = zip(names, values.mean(axis=0).tolist(), np.sqrt(variances).tolist(), strict=True)
    return {name: Constant(value, stderr) for name, value, stderr in pairs}


def _variances(ground: Ground, member: Member) -> np.ndarray:
    pairs, count = ground.pairs, len(ground.rollout.fits)

    def residuals(params: np.ndarray) -> np.ndarray:
        states = Member(member.dynamics, params).roll(pairs.values, 1)
        errors = [(state[:, 0] - pairs.values[name][:, -1]) / ground.scales[name] for name, state in states.items()]
        return np.concatenate([np.sqrt(pairs.shares / each[0].size) * each.T for each in errors], axis=None)

    nudges = _NUDGE * np.eye(count, len(member.params))
    slopes = np.array([residuals(member.params + each) - residuals(member.params - each) for each in nudges])
    above, below = (member.dynamics.constants(np, member.params + side * nudges.sum(axis=0)) for side in (1, -1))
    moves, norms = np.subtract(list(above.values()), list(below.values())), np.linalg.norm(slopes, axis=1)
    if not np.isfinite(norms).all():
        return np.full(count, np.inf)
    units = slopes / np.where(norms > 0, norms, 1)[:, None]
    strengths, directions = np.linalg.eigh(units @ units.T)
    is_seen = strengths > _DEPENDENT**2
    is_loose = (abs(directions[:, ~is_seen]) > 1e-3).any(axis=1)
    left = residuals(member.params)
    sampled = len(pairs.shares) / sum(each.count(ground.split.history + 1) for each in ground.split.training)
    noise = left @ left / max(len(left) - count, 1) * sampled
    return np.where(
        is_loose, np.inf, noise * (directions[:, is_seen] ** 2 @ (1 / strengths[is_seen])) * (moves / norms) ** 2
    )
