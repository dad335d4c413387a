"""Windows of consecutive steps, drawn by index. Only those of the batches in hand are ever in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdedsl.data.series import DataSet
from pdedsl.networks.base import Array
from pdedsl.networks.grids import Layout
from pdedsl.networks.surrogate import patch_indices


class Windows(NamedTuple):
    """One data set's part of a batch."""

    values: Mapping[str, Array]
    """By series, `(windows, history + unroll, *features)`."""
    shares: Array
    """Each window's share in the mean. Those that only fill up an epoch's last batch have none."""
    step_weights: Array
    opens_epoch: Array
    places: Array | None = None
    """If the values are patches of a grid, the indices of their centres, `(windows, axes)`."""


@dataclass(frozen=True, eq=False)
class Stretches:
    """Runs of consecutive rows in a data set. No window reaches out of its run."""

    data: DataSet
    firsts: np.ndarray
    lengths: np.ndarray

    def count(self, length: int) -> int:
        """How many windows of this length there are."""
        return int(self._counts(length).sum())

    def firsts_of(self, numbers: np.ndarray, length: int) -> np.ndarray:
        """The first rows of the windows with these numbers."""
        counts = self._counts(length)
        ends = np.cumsum(counts)
        run = np.searchsorted(ends, numbers, side="right")
        return self.firsts[run] + numbers - (ends - counts)[run]

    def rows(self, numbers: np.ndarray, length: int) -> np.ndarray:
        return self.firsts_of(numbers, length)[..., None] + np.arange(length)

    def gather(self, numbers: np.ndarray, length: int) -> dict[str, np.ndarray]:
        rows = self.rows(numbers, length)
        return {name: values[rows] for name, values in self.data.values.items()}

    def _counts(self, length: int) -> np.ndarray:
        return np.maximum(self.lengths - length + 1, 0)


@dataclass(frozen=True)
class Patches:
    """On a grid, Gauss-Newton sees `count` random points of each window, with all that they depend on."""

    layout: Layout
    radius: int
    count: int

    def cut(self, data: DataSet, rows: np.ndarray, places: np.ndarray) -> dict[str, np.ndarray]:
        layout, cuts = self.layout, {}
        around = zip(patch_indices(np, places, self.radius), layout.grid, strict=True)
        indices = [(index % size if layout.periodic else index.clip(0, size - 1))[:, None] for index, size in around]
        for name, values in data.values.items():
            if axes := layout.axes_in(values.shape[1:]):
                cut = np.moveaxis(values, axes, layout.axes)[rows.reshape(*rows.shape, *[1] * len(axes)), *indices]
                cuts[name] = np.moveaxis(cut, [axis + 1 for axis in layout.axes], [axis + 1 for axis in axes])
            else:
                cuts[name] = values[rows]
        return cuts


@dataclass(frozen=True, eq=False)
class Schedule:
    """An epoch draws `windows` windows, none twice before all were drawn, and goes through them `batch` at a time."""

    stretches: Stretches
    history: int
    unroll: int
    windows: int
    batch: int
    patches: Patches | None = None

    @cached_property
    def steps(self) -> int:
        """The optimiser steps in an epoch."""
        return -(-self.windows // self.batch)

    def epoch(self, rng: np.random.Generator) -> np.ndarray:
        """Window numbers `(steps, batch)`, filled up with -1."""
        count = self.stretches.count(self.history + self.unroll)
        rounds, rest = divmod(self.windows, count)
        drawn = [*(rng.permutation(count) for _ in range(rounds)), rng.choice(count, rest, replace=False)]
        return np.concatenate([*drawn, np.full(-self.windows % self.batch, -1)]).reshape(self.steps, self.batch)


class Stream:
    """The batches of all members, epoch after epoch. Each member has its own order."""

    def __init__(self, schedule: Schedule, members: int, dtype: type = np.float64) -> None:
        self._schedule, self._members, self._dtype = schedule, members, dtype
        self._queue = np.empty((members, 0, schedule.batch), int)
        self._taken = 0

    def take(self, rng: np.random.Generator, steps: int) -> Windows:
        """The next batches, with the leading axes `(members, steps)`."""
        schedule, dtype = self._schedule, self._dtype
        if (epochs := -((self._queue.shape[1] - steps) // schedule.steps)) > 0:
            fresh = [np.concatenate([schedule.epoch(rng) for _ in range(epochs)]) for _ in range(self._members)]
            self._queue = np.concatenate([self._queue, fresh], axis=1)
        numbers, self._queue = self._queue[:, :steps], self._queue[:, steps:]
        opens_epoch = np.tile((self._taken + np.arange(steps)) % schedule.steps == 0, (self._members, 1))
        self._taken += steps
        length, places = schedule.history + schedule.unroll, None
        if patches := schedule.patches:
            numbers = np.repeat(numbers, patches.count, axis=-1)
            places = rng.integers(patches.layout.grid, size=(*numbers.shape, len(patches.layout.grid)))
            rows = schedule.stretches.rows(numbers.clip(0).ravel(), length)
            cuts = patches.cut(schedule.stretches.data, rows, places.reshape(len(rows), -1))
            values = {name: cut.reshape(*numbers.shape, *cut.shape[1:]) for name, cut in cuts.items()}
        else:
            values = schedule.stretches.gather(numbers.clip(0), length)
        shares = (numbers >= 0) / (numbers >= 0).sum(axis=-1, keepdims=True)
        values = {name: each.astype(dtype, copy=False) for name, each in values.items()}
        step_weights: np.ndarray = np.ones((self._members, steps, schedule.unroll), dtype)
        return Windows(values, shares.astype(dtype), step_weights, opens_epoch, places)
