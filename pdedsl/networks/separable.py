"""A network whose features in each time slab are a tensor product of per-axis features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from types import ModuleType
from typing import Any

import numpy as np

from pdedsl.networks.base import Array, Jets, Orders
from pdedsl.networks.cells import describe_slabs
from pdedsl.networks.polynomials import evaluate_legendre

LEGENDRE, FOURIER, HALF_FOURIER = range(3)
"""The features of an axis. `FOURIER` has wavenumbers in FFT order; `HALF_FOURIER` has 0, 1, 2, ..., times sqrt(2) above
0, as for a real FFT. All are orthonormal in the mean, and the output is the real part of the series."""

_CHUNK_SIZE = 2**21
"""The numbers in an intermediate array of the evaluation at scattered points."""
_MAX_GRID_RATIO = 8
"""Points are evaluated as a grid if that has at most this many nodes for each point."""


def get_wavenumbers(kind: int, count: int) -> np.ndarray:
    return np.fft.ifftshift(np.arange(count) - count // 2) if kind == FOURIER else np.arange(count)


def evaluate_axis_features(xp: ModuleType, kind: int, count: int, x: Array, order: int = 0) -> Array:
    """Return derivative `order` of the features of one axis at `x` in [-1, 1], shaped `(*x.shape, count)`."""
    if kind == LEGENDRE:
        return evaluate_legendre(xp, x, count, order)
    rates = 1j * np.pi * get_wavenumbers(kind, count)
    factors = rates**order * np.where((kind == HALF_FOURIER) & (rates != 0), np.sqrt(2), 1)
    return factors * xp.exp((x[..., None] + 1) * rates)


def resize_series(coefficients: np.ndarray, kinds: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """Truncate or zero-pad the last `len(kinds)` axes of `coefficients` to `shape`."""
    leading_count = coefficients.ndim - len(kinds)
    if coefficients.shape[leading_count:] == tuple(shape):
        return coefficients
    resized = np.zeros((*coefficients.shape[:leading_count], *shape), coefficients.dtype)
    counts = np.minimum(coefficients.shape[leading_count:], shape)
    common = (..., *np.ix_(*map(get_wavenumbers, kinds, counts, strict=True)))
    resized[common] = coefficients[common]
    return resized


@dataclass(frozen=True, eq=False)
class SeparableNetwork:
    """Slab `k` has coefficients shaped `(outputs, *shapes[k])`, which are complex if an axis is periodic.

    The parameters are the real numbers in those arrays that `mask` selects. The others are zero.
    """

    time_axis: int
    """-1 for a steady problem, which has one slab."""
    lower: np.ndarray
    upper: np.ndarray
    """The corners of each slab, shaped `(slabs, axes)`."""
    kinds: np.ndarray
    shapes: np.ndarray
    mask: np.ndarray
    """Packed bits. Each slab starts at a whole byte."""
    outputs: int
    training: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    """A row for each slab: the local tolerance, the error indicators in space and time, and each unknown's scale."""

    @property
    def dtype(self) -> type:
        return complex if self.kinds.any() else float

    @cached_property
    def _offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """For each slab, the index of its first byte of the mask, and of its first parameter."""
        bit_counts = self.outputs * self.shapes.prod(axis=1) * (1 + self.kinds.any())
        bytes_ = np.append(0, np.cumsum(-(-bit_counts // 8)))
        return bytes_, np.append(0, np.cumsum(np.add.reduceat(np.bitwise_count(self.mask), bytes_[:-1], dtype=int)))

    @property
    def size(self) -> int:
        return int(self._offsets[1][-1])

    @property
    def width(self) -> int:
        """1 tells `Ansatz` that the network splits its points into chunks itself."""
        return 1

    def describe(self) -> str:
        counts = np.where(self.kinds == HALF_FOURIER, 2 * self.shapes - 2, self.shapes).max(axis=0)
        features = "x".join(str(count) for axis, count in enumerate(counts) if axis != self.time_axis)
        return f"separable(features={features})" + (describe_slabs(len(self.shapes)) if self.time_axis >= 0 else "")

    def init(self, normals: Array) -> Array:
        return 0 * normals

    def row_gradients(self, xp: ModuleType, params: Array, points: Array, cotangents: Jets) -> Array:
        raise NotImplementedError("a separable network is trained without a Jacobian matrix")

    def get_mask(self, slab: int) -> np.ndarray:
        """Return the mask of one slab, shaped `(outputs, *shape, 2)` if complex, and otherwise `(..., 1)`."""
        shape = (self.outputs, *self.shapes[slab], 1 + int(self.kinds.any()))
        start, stop = self._offsets[0][slab : slab + 2]
        return np.unpackbits(self.mask[start:stop], count=prod(shape)).view(bool).reshape(shape)

    def get_coefficients(self, xp: ModuleType, params: Array, slab: int) -> Array:
        mask, values = self.get_mask(slab), params[slice(*self._offsets[1][slab : slab + 2])]
        if xp is np:
            parts = np.zeros(mask.shape)
            parts[mask] = values
            return parts.view(self.dtype)[..., 0]
        parts = xp.zeros(mask.size, params.dtype).at[np.flatnonzero(mask)].set(values).reshape(mask.shape)
        return parts[..., 0] + 1j * parts[..., 1] if self.kinds.any() else parts[..., 0]

    def jets(self, xp: ModuleType, params: Array, points: Array, orders: Iterable[Orders]) -> Jets:
        slabs = xp.searchsorted(xp.asarray(self.upper[:-1, self.time_axis]), points[self.time_axis])
        if xp is not np:
            return self._evaluate_traced(params, points, slabs, list(orders))
        jets = {order: np.empty((self.outputs, points.shape[1])) for order in orders}
        ranks = np.argsort(slabs, kind="stable")
        present, firsts = np.unique(slabs[ranks], return_index=True)
        for slab, columns in zip(present, np.split(ranks, firsts[1:]), strict=False):
            coefficients, half_widths = self.get_coefficients(np, params, slab), (self.upper - self.lower)[slab] / 2
            local_points = (points[:, columns] - self.lower[slab, :, None]) / half_widths[:, None] - 1
            distinct = [np.unique(row, return_inverse=True) for row in local_points]
            for order, jet in jets.items():
                jet[:, columns] = self._sum_series(coefficients, distinct, order) / np.prod(half_widths**order)
        return jets

    def _sum_series(self, coefficients: np.ndarray, distinct: Sequence[Any], order: Orders) -> np.ndarray:
        """Sum one slab's series at points given, for each axis, as its distinct values and their indices."""
        counts, point_count = np.array([len(values) for values, _ in distinct]), len(distinct[0][1])
        is_grid = prod(counts.tolist()) <= _MAX_GRID_RATIO * point_count

        def get_features(axis: int, x: np.ndarray) -> np.ndarray:
            return evaluate_axis_features(np, self.kinds[axis], coefficients.shape[1 + axis], x, order[axis])

        if is_grid and (counts * coefficients.shape[1:]).max() <= 4 * _CHUNK_SIZE:
            values = coefficients
            for axis in np.argsort(counts / coefficients.shape[1:]).tolist():
                values = apply_matrix(np, get_features(axis, distinct[axis][0]), values, 1 + axis)
            return values.real[:, *(indices for _, indices in distinct)]
        values = coefficients
        for axis in np.flatnonzero(counts == 1).tolist():
            values = apply_matrix(np, get_features(axis, distinct[axis][0]), values, 1 + axis)
        first, *others = sorted(np.flatnonzero(counts > 1).tolist(), key=lambda axis: -values.shape[1 + axis])
        matrix = np.moveaxis(values, [1 + first, *(1 + axis for axis in others)], range(1 + len(others)))
        matrix = matrix.reshape(len(matrix), -1)
        result, chunk_length = np.empty((point_count, self.outputs)), 1 + _CHUNK_SIZE // max(matrix.shape)
        for start in range(0, point_count, chunk_length):
            rows = [axis_values[indices[start : start + chunk_length]] for axis_values, indices in distinct]
            partial = get_features(first, rows[first]) @ matrix
            for axis in others:
                features = get_features(axis, rows[axis])
                partial = (features[:, None] @ partial.reshape(*features.shape, -1))[:, 0]
            result[start : start + chunk_length] = partial.real
        return result.T

    def _evaluate_traced(self, params: Array, points: Array, slabs: Array, orders: list[Orders]) -> Jets:
        """Evaluate in JAX, point by point. `params` must be concrete: the slabs are padded to one shape beforehand."""
        import jax
        import jax.numpy as jnp

        shape, kinds = self.shapes.max(axis=0).tolist(), self.kinds.tolist()
        arrays = (self.get_coefficients(np, np.asarray(params), slab) for slab in range(len(self.shapes)))
        stacked = jnp.asarray(np.stack([resize_series(array, kinds, shape) for array in arrays]))

        def evaluate_point(arguments: tuple[Array, Array]) -> Jets:
            point, slab = arguments
            lower, half_widths = jnp.asarray(self.lower)[slab], jnp.asarray(self.upper - self.lower)[slab] / 2
            jets = {}
            for order in orders:
                values = stacked[slab]
                for axis in reversed(range(len(shape))):
                    x = (point[axis] - lower[axis]) / half_widths[axis] - 1
                    values = values @ evaluate_axis_features(jnp, kinds[axis], shape[axis], x, order[axis])
                jets[order] = values.real / (half_widths ** np.array(order)).prod()
            return jets

        jets = jax.lax.map(evaluate_point, (points.T, slabs), batch_size=1 + _CHUNK_SIZE // prod(shape))
        return {order: jet.T for order, jet in jets.items()}


def apply_matrix(xp: ModuleType, matrix: Array, array: Array, axis: int) -> Array:
    """Multiply `array` by `matrix` along `axis`."""
    axis %= array.ndim
    if axis == array.ndim - 1:
        return (array.reshape(-1, array.shape[-1]) @ matrix.T).reshape(*array.shape[:-1], -1)
    product = matrix @ array.reshape(-1, array.shape[axis], prod(array.shape[axis + 1 :]))
    return product.reshape(*array.shape[:axis], -1, *array.shape[axis + 1 :])
