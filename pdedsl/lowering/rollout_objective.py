"""A member's rollout loss, as the `Unrolled` objective that the trainer minimises."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from types import ModuleType
from typing import Any

import numpy as np

from pdedsl.lowering.rollout_dynamics import Dynamics
from pdedsl.lowering.rollout_windows import Schedule, Stream, Windows
from pdedsl.networks.base import Array
from pdedsl.networks.grids import crop
from pdedsl.training.objective import Penalty, penalise

Batch = tuple[Windows, ...]
"""One for each data set."""


@dataclass(frozen=True, eq=False)
class RolloutLoss:
    """A term is the mean over steps, windows, series and entries of `step weight * penalty(error / scale)`."""

    dynamics: Dynamics
    schedules: tuple[Schedule, ...]
    scales: Mapping[str, np.ndarray]
    """By series that has a rule, in the shape of its features, or 1 along the axes of a grid."""
    weights: np.ndarray
    penalty: Penalty
    centred: frozenset[str] = frozenset()
    """The series whose mean over the grid is left to a later fit: patches only see how their errors differ."""

    is_last_layer = False
    is_linear = False
    resamples = True

    @property
    def unroll(self) -> int:
        return self.schedules[0].unroll

    def streams(self, members: int, dtype: type) -> list[Stream]:
        return [Stream(schedule, members, dtype) for schedule in self.schedules]

    def sample(self, rng: np.random.Generator, params: Array | None) -> Batch:
        import jax

        return jax.tree.map(lambda leaf: leaf[0, 0], tuple(each.take(rng, 1) for each in self.streams(1, np.float64)))

    def shares(self, batch: Batch) -> list[Array]:
        return [
            (windows.shares[:, None, None] * windows.step_weights[:, None] * self._entry_shares(windows)).ravel()
            / self.unroll
            for windows in batch
        ]

    def residuals(self, xp: ModuleType, params: Array, batch: Batch) -> list[Array]:
        return [errors.ravel() for errors in self._all_errors(xp, params, batch)]

    def step_losses(self, xp: ModuleType, params: Array, batch: Batch) -> Array:
        losses = []
        for windows, errors in zip(batch, self._all_errors(xp, params, batch), strict=True):
            shares = windows.shares[:, None, None] * self._entry_shares(windows).astype(errors.dtype)
            losses.append((shares * penalise(xp, self.penalty, errors)).sum(axis=(0, 2)))
        return xp.stack(losses)

    def jacobian(self, xp: ModuleType, params: Array, batch: Batch, row_weights: list[Array]) -> Array:
        """Window by window, as no error depends on another window."""
        import jax

        def errors(params: Array, values: Any, places: Array | None) -> Array:
            return self._errors(xp, params, *jax.tree.map(lambda leaf: leaf[None], (values, places)))[0]

        blocks = []
        for windows, schedule, weights in zip(batch, self.schedules, row_weights, strict=True):
            is_wide = len(params) < weights.size // len(windows.shares)
            slopes = jax.vmap((jax.jacfwd if is_wide else jax.jacrev)(errors), (None, 0, 0))
            rows = self._centre(xp, slopes(params, windows.values, windows.places), windows, schedule)
            blocks.append(rows.reshape(-1, len(params)) * weights[:, None])
        return xp.concatenate(blocks).T

    def _all_errors(self, xp: ModuleType, params: Array, batch: Batch) -> list[Array]:
        return [
            self._centre(xp, self._errors(xp, params, windows.values, windows.places), windows, schedule)
            for windows, schedule in zip(batch, self.schedules, strict=True)
        ]

    def _errors(self, xp: ModuleType, params: Array, values: Mapping[str, Array], places: Array | None) -> Array:
        """`(windows, unroll, entries)`. Of a patch, only the centre counts."""
        parts = []
        for name, predicted in self.dynamics.roll(xp, params, values, self.unroll, places).items():
            scale, measured = self.scales[name], values[name][:, -self.unroll :]
            shape = measured.shape if places is None else (*measured.shape[:2], *scale.shape)
            errors = (crop(predicted, shape) - crop(measured, shape)) / xp.asarray(scale, measured.dtype)
            parts.append(errors.reshape(*shape[:2], -1))
        return xp.concatenate(parts, axis=-1)

    def _entry_counts(self, windows: Windows) -> list[int]:
        if windows.places is not None:
            return [scale.size for scale in self.scales.values()]
        return [prod(windows.values[name].shape[2:]) for name in self.scales]

    def _entry_shares(self, windows: Windows) -> np.ndarray:
        counts = np.array(self._entry_counts(windows))
        return np.repeat(1 / (len(counts) * counts), counts)

    def _centre(self, xp: ModuleType, errors: Array, windows: Windows, schedule: Schedule) -> Array:
        if not (self.centred and schedule.patches):
            return errors
        is_centred = np.repeat([name in self.centred for name in self.scales], self._entry_counts(windows))
        by_window = errors.reshape(-1, schedule.patches.count, *errors.shape[1:])
        means = by_window.mean(axis=1, keepdims=True) * is_centred.reshape(-1, *[1] * (errors.ndim - 3))
        return (by_window - means).reshape(errors.shape)
