"""Series values as channels on a grid, shaped `(batch, *grid, channels)`, and stencils on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from types import ModuleType

import numpy as np

from pdedsl.networks.base import Array

Shape = tuple[int, ...]

_MOST_CHANNELS = 4
"""A feature axis no longer than this holds channels, such as the components of a velocity."""
_EDGE_WIDTHS = (1.0, 3.0)
"""In grid points, the distances over which the marks of an edge fade."""


def grid_of(shape: Shape) -> Shape:
    return tuple(size for size in shape if size > _MOST_CHANNELS)


@dataclass(frozen=True)
class Layout:
    """How features are spread over a grid. With no grid, every feature is a channel."""

    grid: Shape = ()
    periodic: bool = False

    @property
    def points(self) -> int:
        return prod(self.grid)

    @property
    def axes(self) -> tuple[int, ...]:
        """Where the grid is in an array of channels."""
        return tuple(range(1, len(self.grid) + 1))

    def axes_in(self, shape: Shape) -> tuple[int, ...]:
        """Where the grid is in a batch of values of this shape. Empty if they do not lie on it."""
        is_on_grid = grid_of(shape) == self.grid
        return tuple(axis + 1 for axis, size in enumerate(shape) if is_on_grid and size > _MOST_CHANNELS)

    def channels(self, shape: Shape) -> int:
        return prod(shape) // (self.points if self.axes_in(shape) else 1)

    def to_channels(self, xp: ModuleType, values: Sequence[Array], shapes: Sequence[Shape]) -> Array:
        """The values side by side, on the whole grid or a patch of it. Those off the grid are the same everywhere."""
        parts = []
        for value, shape in zip(values, shapes, strict=True):
            axes = self.axes_in(shape)
            extent = [value.shape[axis] for axis in axes] or [1] * len(self.grid)
            parts.append(xp.moveaxis(value, axes, self.axes[: len(axes)]).reshape(len(value), *extent, -1))
        on_grid = [part.shape[1:-1] for part, shape in zip(parts, shapes, strict=True) if self.axes_in(shape)]
        extent = list(min(on_grid, default=self.grid))
        parts = [crop(part, (len(part), *extent, part.shape[-1])) for part in parts]
        return xp.concatenate([xp.broadcast_to(part, (len(part), *extent, part.shape[-1])) for part in parts], axis=-1)

    def from_channels(self, xp: ModuleType, channels: Array, shape: Shape) -> Array:
        axes = self.axes_in(shape)
        others = [size for axis, size in enumerate(shape, 1) if axis not in axes]
        return xp.moveaxis(channels.reshape(*channels.shape[:-1], *others), self.axes, axes)

    def padded(self, xp: ModuleType, channels: Array, radius: int) -> Array:
        widths = [(0, 0), *[(radius, radius)] * len(self.grid), (0, 0)]
        return xp.pad(channels, widths, "wrap" if self.periodic else "edge") if radius else channels

    def potential(self, xp: ModuleType, values: Array, shape: Shape) -> Array:
        """The periodic `p` with mean 0 whose Laplacian is minus the values, as a stream function is to vorticity."""
        wavenumbers = [*map(np.fft.fftfreq, self.grid[:-1]), np.fft.rfftfreq(self.grid[-1])]
        squares = sum(k**2 for k in np.ix_(*wavenumbers))
        inverse = np.where(squares > 0, 1 / np.maximum(squares * max(self.grid) ** 2, 1), 0)[..., None]
        modes = xp.fft.rfftn(self.to_channels(xp, [values], [shape]), axes=self.axes)
        solved = xp.fft.irfftn(modes * xp.asarray(inverse, values.dtype), self.grid, self.axes)
        return self.from_channels(xp, solved, shape)

    def marks(self) -> np.ndarray:
        """`(*grid, marks)`: on a grid with edges, where each point is and how near to each edge."""
        marks = []
        for index, size in zip(np.indices(self.grid), self.grid, strict=True):
            marks.append(index / (size - 1) * 2 - 1)
            marks += [np.exp(-gap / width) for gap in (index, size - 1 - index) for width in _EDGE_WIDTHS]
        return np.stack(marks, axis=-1)


def crop(array: Array, shape: Sequence[int]) -> Array:
    """The middle of `array`, no larger than `shape`."""
    margins = [max(0, has - wanted) // 2 for has, wanted in zip(array.shape, shape, strict=True)]
    if not any(margins):
        return array
    return array[tuple(slice(margin, size - margin) for margin, size in zip(margins, array.shape, strict=True))]


def crop_alike(arrays: Sequence[Array]) -> list[Array]:
    """Patches of one grid shrink as networks read them. Those of the highest rank are cut to the smallest."""
    rank = max((array.ndim for array in arrays), default=0)
    smallest = min((array.shape for array in arrays if array.ndim == rank), default=())
    return [crop(array, smallest) if array.ndim == rank else array for array in arrays]


def stencil(xp: ModuleType, channels: Array, kernel: int) -> Array:
    """At each point, the channels of its `kernel` neighbours along every axis. The grid loses `kernel - 1` points."""
    if kernel == 1:
        return channels
    extent = [size - kernel + 1 for size in channels.shape[1:-1]]
    if max(extent) == 1:
        return channels.reshape(len(channels), *extent, -1)
    if xp is np:
        axes = tuple(range(1, len(extent) + 1))
        views = np.lib.stride_tricks.sliding_window_view(channels, [kernel] * len(extent), axes)  # type: ignore[call-overload]
        return np.moveaxis(views, len(extent) + 1, -1).reshape(len(channels), *extent, -1)
    shifts = product(*([slice(start, start + size) for start in range(kernel)] for size in extent))
    return xp.concatenate([channels[:, *shift] for shift in shifts], axis=-1)
