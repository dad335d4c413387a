"""A learned function of an update rule, in physical units: a linear map beside hidden layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from pdedsl.networks.base import Array
from pdedsl.networks.bodies import Body, mix, unflatten
from pdedsl.networks.grids import Layout, Shape, crop, stencil


@dataclass(frozen=True, eq=False)
class Reader:
    """From a call's arguments to features: each channel normalised, then a stencil of them, whitened."""

    layout: Layout
    shapes: tuple[Shape, ...]
    kernel: int
    centres: np.ndarray
    spreads: np.ndarray
    whitening: np.ndarray | None
    has_potentials: bool = False
    """Whether it also reads the potential of each argument on the grid. Patches bring theirs, as more arguments."""

    def channels(self, xp: ModuleType, arguments: Sequence[Array]) -> Array:
        layout = self.layout
        fields = [n for n, shape in enumerate(self.shapes) if self.has_potentials and layout.axes_in(shape)]
        if len(arguments) == len(self.shapes):
            arguments = [*arguments, *(layout.potential(xp, arguments[n], self.shapes[n]) for n in fields)]
        channels = layout.to_channels(xp, arguments, [*self.shapes, *(self.shapes[n] for n in fields)])
        return (channels - xp.asarray(self.centres, channels.dtype)) / xp.asarray(self.spreads, channels.dtype)

    def features(self, xp: ModuleType, channels: Array, margin: int = 0, places: Array | None = None) -> Array:
        """They reach `margin` points beyond the grid. With `places`, the channels are patches centred at those."""
        layout = self.layout
        if places is None:
            channels = layout.padded(xp, channels, self.kernel // 2 + margin)
        features = stencil(xp, channels, self.kernel)
        if layout.grid and not layout.periodic:
            reach = margin if places is None else features.shape[1] // 2
            marks = xp.asarray(layout.padded(np, layout.marks()[None], reach), features.dtype)
            if places is not None:
                marks = marks[0][patch_indices(xp, places + reach, reach)]
            features = xp.concatenate([features, xp.broadcast_to(marks, (*features.shape[:-1], marks.shape[-1]))], -1)
        return features if self.whitening is None else mix(features, xp.asarray(self.whitening, features.dtype))


def patch_indices(xp: ModuleType, places: Array, radius: int) -> tuple[Array, ...]:
    """For each axis, the indices around `places`, shaped `(batch, axes)`. They broadcast to `(batch, *patch)`."""
    offsets = np.ix_(*[np.arange(-radius, radius + 1)] * places.shape[1])
    return tuple(places[:, axis].reshape(-1, *[1] * len(offsets)) + offset for axis, offset in enumerate(offsets))


@dataclass(frozen=True, eq=False)
class Surrogate:
    """`sizes * output`. The parameters are the body's, then the last layer's weights and biases.

    The last layer reads the features and the body's hidden units. It starts as `linear` on the features alone.
    """

    description: str
    reader: Reader
    body: Body | None
    shape: Shape
    sizes: np.ndarray
    linear: np.ndarray
    """`(features + 1, outputs)`, with the biases last."""
    multipliers: np.ndarray | None = None
    """On a periodic grid, complex `(*modes, channels + 1, outputs)`: a fixed linear map that is added, mode by mode."""
    readout: np.ndarray | None = None
    """In place of all these, a last layer for each mode or each point of the grid, which reads `sources`."""

    @property
    def layout(self) -> Layout:
        return self.reader.layout

    @property
    def shapes(self) -> list[Shape]:
        hidden, own = (self.body.width, self.body.size) if self.body else (0, 0)
        return [(own,), (hidden, len(self.sizes)), self.linear[:-1].shape, self.sizes.shape]

    @property
    def size(self) -> int:
        return sum(int(np.prod(shape)) for shape in self.shapes)

    @property
    def radius(self) -> int:
        return self.reader.kernel // 2 + self._margin

    @property
    def _margin(self) -> int:
        return self.body.radius if self.body else 0

    def init(self, xp: ModuleType, normals: Array) -> Array:
        own, hidden, _, _ = unflatten(normals, self.shapes)
        return xp.concatenate([self.body.init(own) if self.body else own, xp.zeros(hidden.size), self.linear.ravel()])

    def __call__(self, xp: ModuleType, params: Array, arguments: Sequence[Array], places: Array | None = None) -> Array:
        channels = self.reader.channels(xp, arguments)
        if self.readout is not None:
            output = self._by_mode(xp, self.sources(xp, params, channels), self.readout)
        else:
            _, weights, linear, biases = unflatten(params, self.shapes)
            features, *hidden = self._units(xp, params, channels, places)
            output = sum((mix(units, weights) for units in hidden), mix(features, linear) + biases)
            if self.multipliers is not None:
                output += self._by_mode(xp, with_ones(xp, channels), self.multipliers)
        return self.layout.from_channels(xp, xp.asarray(self.sizes, output.dtype) * output, self.shape)

    def sources(self, xp: ModuleType, params: Array, channels: Array) -> Array:
        """What `readout` reads. Mode by mode, the channels say all that their stencils do."""
        features, *hidden = self._units(xp, params, channels, None)
        return with_ones(xp, channels if self.layout.periodic else features, *hidden)

    def _units(self, xp: ModuleType, params: Array, channels: Array, places: Array | None) -> list[Array]:
        """The features, and the last hidden layer if there is one."""
        features = self.reader.features(xp, channels, self._margin, places)
        if self.body is None:
            return [features]
        hidden = self.body(xp, params[: self.body.size], features)
        return [crop(features, (*hidden.shape[:-1], features.shape[-1])), hidden]

    def _by_mode(self, xp: ModuleType, sources: Array, weights: np.ndarray) -> Array:
        layout = self.layout
        modes = to_modes(xp, layout, sources)
        mixed = xp.moveaxis(modes @ xp.asarray(weights, modes.dtype), -2, 0)
        return xp.fft.irfftn(mixed, layout.grid, layout.axes) if layout.periodic else mixed


def with_ones(xp: ModuleType, *parts: Array) -> Array:
    return xp.concatenate([*parts, xp.ones_like(parts[0][..., :1])], axis=-1)


def to_modes(xp: ModuleType, layout: Layout, channels: Array) -> Array:
    """`(*modes, batch, channels)`. The modes of a grid with edges are its points."""
    return xp.moveaxis(xp.fft.rfftn(channels, axes=layout.axes) if layout.periodic else channels, 0, -2)
