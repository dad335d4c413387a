"""Trajectories in memory, checked: finite, evenly spaced and in the order of time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

Unit = Literal["number", "microsecond", "month", "month end"]


@dataclass(frozen=True)
class TimeAxis:
    """Step `k` of trajectory `i` is at `starts[i] + k * step`."""

    name: str
    starts: np.ndarray
    """Float64 numbers, or datetime64 dates."""
    step: float
    unit: Unit = "number"
    """What `step` counts. Months differ in length, so they are counted on the calendar."""


@dataclass(frozen=True)
class DataSet:
    """Trajectories of any lengths, laid end to end. Row `offsets[i] + k` is step `k` of trajectory `i`."""

    values: Mapping[str, np.ndarray]
    """Float64 `[rows, *features]` by series. Features are `()` for a column, `(3,)` for `s = (x, y, z)`, and an array's
    own otherwise. Whether they are a periodic grid is in the spec's `Series`."""
    lengths: np.ndarray
    """The number of steps in each trajectory."""
    time: TimeAxis | None = None
    by: str | None = None
    names: tuple[str, ...] = ()
    """What the column `by` calls each trajectory."""

    @property
    def offsets(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: values.shape[1:] for name, values in self.values.items()}

    def trajectories(self, series: str) -> list[np.ndarray]:
        """Views shaped `[steps, *features]`."""
        return np.split(self.values[series], self.offsets[1:])

    def last(self, series: str, steps: int) -> np.ndarray:
        """The end of every trajectory, shaped `[trajectories, steps, *features]`."""
        return self.values[series][np.cumsum(self.lengths)[:, None] + np.arange(-steps, 0)]
