"""What kind of thing each series is, and how large, from the training data alone."""

from dataclasses import dataclass

import numpy as np

from pdedsl.model.rollout import Series
from pdedsl.networks.grids import Layout, grid_of

_LEAST_FIELD = 24
"""Unless they are periodic, fewer features than this are a vector."""
_SMOOTHNESS = 0.5
"""In a field, the mean square difference of neighbours is below this share of that of unrelated points."""


@dataclass(frozen=True, eq=False)
class Extent:
    """Arrays have the shape of the features, with 1 along the axes of a grid."""

    layout: Layout
    spread: np.ndarray
    """The standard deviation, or else 1."""
    lowest: np.ndarray
    highest: np.ndarray


def extent_of(series: Series, values: np.ndarray, wants_grid: bool) -> Extent:
    """`values` are steps, shaped `(steps, *features)`."""
    layout = Layout(grid_of(values.shape[1:]), series.periodic)
    if not layout.grid or not (series.periodic or wants_grid or _is_field(series, layout, values)):
        layout = Layout()
    axes = (0, *layout.axes_in(values.shape[1:]))
    spread, lowest, highest = (reduce(values, axes, keepdims=True)[0] for reduce in (np.std, np.min, np.max))
    return Extent(layout, np.where(highest > lowest, spread, 1.0), np.asarray(lowest), np.asarray(highest))


def _is_field(series: Series, layout: Layout, values: np.ndarray) -> bool:
    if series.components or layout.points < _LEAST_FIELD:
        return False
    changes = values - values.mean(axis=0)
    gaps = [np.mean(np.diff(changes, axis=axis) ** 2) for axis in layout.axes_in(values.shape[1:])]
    return bool(max(gaps) < _SMOOTHNESS * 2 * np.mean(changes**2))
