"""The hidden layers of a learned function: from features `(batch, *grid, inputs)` to `(batch, *grid, width)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from types import ModuleType
from typing import Protocol

import numpy as np

from pdedsl.networks.activations import ACTIVATIONS
from pdedsl.networks.base import Array, Network
from pdedsl.networks.grids import Shape, stencil


class Body(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def size(self) -> int: ...

    @property
    def radius(self) -> int:
        """How many grid points it uses up on each side."""

    def init(self, normals: Array) -> Array:
        """Starting parameters, made from `size` standard normal numbers."""

    def __call__(self, xp: ModuleType, params: Array, features: Array) -> Array: ...


def unflatten(params: Array, shapes: Sequence[Shape]) -> list[Array]:
    ends = np.cumsum([prod(shape) for shape in shapes], dtype=int)
    return [params[end - prod(shape) : end].reshape(shape) for end, shape in zip(ends, shapes, strict=True)]


def mix(channels: Array, matrix: Array) -> Array:
    """`channels @ matrix` as one product, where NumPy would make one for each row of the grid."""
    return (channels.reshape(-1, len(matrix)) @ matrix).reshape(*channels.shape[:-1], -1)


def _spreads(shapes: Sequence[Shape]) -> np.ndarray:
    """Whitened features have norm 1, so the first layer needs no division by its inputs."""
    spreads = [0.5 if len(shape) == 1 else shape[-2] ** -0.5 if n else 1.0 for n, shape in enumerate(shapes)]
    return np.repeat(spreads, [prod(shape) for shape in shapes])


@dataclass(frozen=True)
class Layers:
    """Dense layers. On a grid they are convolutions, and each after the first reads `kernel` points along each axis."""

    inputs: int
    width: int
    depth: int
    activation: str
    kernel: int = 1
    dimensions: int = 0

    @property
    def shapes(self) -> list[Shape]:
        """Layer by layer, the weights and then the biases."""
        inputs = [self.inputs, *[self.width * self.kernel**self.dimensions] * (self.depth - 1)]
        return [shape for count in inputs for shape in ((count, self.width), (self.width,))]

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes))

    @property
    def radius(self) -> int:
        return self.kernel // 2 * (self.depth - 1)

    def init(self, normals: Array) -> Array:
        return normals * _spreads(self.shapes)

    def __call__(self, xp: ModuleType, params: Array, features: Array) -> Array:
        arrays = unflatten(params, self.shapes)
        for layer, (weights, biases) in enumerate(zip(arrays[::2], arrays[1::2], strict=True)):
            read = stencil(xp, features, self.kernel) if layer else features
            features = ACTIVATIONS[self.activation](xp, mix(read, weights) + biases, 0)[0]
        return features


@dataclass(frozen=True)
class FourierLayers:
    """A Fourier neural operator (Li and others, 2021): its layers mix channels at each point and in each low mode."""

    inputs: int
    width: int
    depth: int
    activation: str
    modes: int
    grid: Shape

    radius = 0

    @property
    def wavenumbers(self) -> list[np.ndarray]:
        """Along each axis. The last axis needs no negative ones, as the fields are real."""
        tops = [min(self.modes - 1, (size - 1) // 2) for size in self.grid]
        return [*(np.arange(-top, top + 1) for top in tops[:-1]), np.arange(tops[-1] + 1)]

    @property
    def shapes(self) -> list[Shape]:
        """The lifting weights; then for each layer the real and imaginary weights by mode, the weights and biases."""
        square = (self.width, self.width)
        spectral = (2, *map(len, self.wavenumbers), *square)
        return [(self.inputs, self.width), *[spectral, square, (self.width,)] * self.depth]

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes))

    def init(self, normals: Array) -> Array:
        damping = np.repeat([0.3 if len(shape) > 2 else 1.0 for shape in self.shapes], list(map(prod, self.shapes)))
        return normals * _spreads(self.shapes) * damping

    def __call__(self, xp: ModuleType, params: Array, features: Array) -> Array:
        lifting, *arrays = unflatten(params, self.shapes)
        features = mix(features, lifting)
        for spectral, weights, biases in zip(arrays[::3], arrays[1::3], arrays[2::3], strict=True):
            sums = self._filtered(xp, features, spectral[0] + 1j * spectral[1]) + mix(features, weights) + biases
            features = features + ACTIVATIONS[self.activation](xp, sums, 0)[0]
        return features

    def _filtered(self, xp: ModuleType, features: Array, weights: Array) -> Array:
        """Few modes are kept, so products with their waves take less time than whole transforms."""
        angles = [2 * np.pi / n * np.outer(k, np.arange(n)) for k, n in zip(self.wavenumbers, self.grid, strict=True)]
        cos, sin = (xp.asarray(wave(angles[-1]), features.dtype) for wave in (np.cos, np.sin))
        waves = [xp.asarray(np.exp(1j * angle), weights.dtype) for angle in angles[:-1]]

        def along(axis: int, matrix: Array, array: Array) -> Array:
            return xp.moveaxis(xp.tensordot(matrix, array, (1, axis)), 0, axis)

        last = len(self.grid)
        modes = along(last, cos, features) - 1j * along(last, sin, features)
        for axis, wave in enumerate(waves, 1):
            modes = along(axis, wave.conj(), modes)
        modes = xp.moveaxis(xp.moveaxis(modes, 0, -2) @ weights, -2, 0) * (2 / prod(self.grid))
        for axis, wave in enumerate(waves, 1):
            modes = along(axis, wave.T, modes)
        return along(last, cos.T, modes.real) - along(last, sin.T, modes.imag)


@dataclass(frozen=True)
class Borrowed:
    """A user's own network, from one flat vector to another."""

    network: Network
    width: int

    radius = 0

    @property
    def size(self) -> int:
        return self.network.size

    def init(self, normals: Array) -> Array:
        """Members start near the weights that it came with. Alike, they would all stay alike."""
        start = self.network.init(normals)
        return start + 0.3 * np.sqrt(np.mean(start**2)) * normals

    def __call__(self, xp: ModuleType, params: Array, features: Array) -> Array:
        values = (0,) * features.shape[1]
        return self.network.jets(xp, params, features.T, [values])[values].T
