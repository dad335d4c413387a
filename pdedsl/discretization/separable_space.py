"""Tensor products of Fourier and Legendre features on a box, refined axis by axis from their spectra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from pdedsl.analysis.features import FeatureBoxes
from pdedsl.analysis.structure import ProblemStructure
from pdedsl.compiler.kernels import to_device
from pdedsl.discretization.separable_kernels import GridOperators, SeparableKernels
from pdedsl.discretization.separable_layout import find_separable_layout
from pdedsl.discretization.separable_problem import SeparableProblem
from pdedsl.discretization.space import (
    Adaptation,
    SlabSolution,
    Space,
    SpaceFunction,
    StructuredNetwork,
    UnsuitableSpaceError,
)
from pdedsl.discretization.time_slab import TimeSlab
from pdedsl.geometry.sampling import tensor
from pdedsl.networks.polynomials import evaluate_legendre, get_gauss_rule, get_lobatto_transform
from pdedsl.networks.separable import (
    FOURIER,
    HALF_FOURIER,
    LEGENDRE,
    SeparableNetwork,
    apply_matrix,
    evaluate_axis_features,
    get_wavenumbers,
    resize_series,
)

_COUNTS = (8, 12, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512, 640, 768, 1024, 2048, 4096, 8192)
"""The features along an axis. Each new combination is compiled, so the steps are wide."""
_LINE_COUNTS = {False: (32, 64, 96, 160, 256), True: (128, 256, 512, 1024, 2048, 4096, 8192, 16384)}
"""The same in one dimension, where a compilation costs more than all slabs; by whether the axis is periodic."""
_MAX_LEGENDRE_COUNT, _MAX_POINT_COUNT = 384, 2**21
_MIN_POINT_COUNT = 1000
"""A smaller grid saves no time."""
_MAX_CONTRAST = 5.0
"""Beyond this variation of a leading coefficient, shorter slabs do not make up for a poor preconditioner."""
_MAX_OVERSHOOT = 10.0
_TAIL_FRACTION = 1 / 6
"""The error indicator is the norm of this fraction of an axis' features, the highest."""
_MIN_SINGLE_PRECISION_ERROR = 1e-6


def create_separable_space(structure: ProblemStructure) -> SeparableSpace | None:
    if not structure.space_axes or not (layout := find_separable_layout(structure)):
        return None
    kernels, axis_count = SeparableKernels(structure, layout), len(structure.space_axes)
    space = SeparableSpace(kernels, (0,) * axis_count)
    return space._resize([int(_MIN_POINT_COUNT ** (1 / max(axis_count, 2)))] * axis_count)


@dataclass(frozen=True, eq=False)
class SeparableSpace:
    """Coefficients are those of `SeparableNetwork`."""

    kernels: SeparableKernels
    counts: tuple[int, ...]
    """The grid points along each axis."""
    tolerates_inexact_steps = False
    min_slab_growth = 1.0

    @property
    def structure(self) -> ProblemStructure:
        return self.kernels.structure

    @cached_property
    def ends(self) -> np.ndarray:
        return self.structure.layout.ends[:, self.structure.space_axes]

    @cached_property
    def kinds(self) -> list[int]:
        periodic = self.kernels.periodic_axes
        kinds = dict.fromkeys(periodic, FOURIER) | dict.fromkeys(periodic[-1:], HALF_FOURIER)
        return [kinds.get(axis, LEGENDRE) for axis in range(len(self.counts))]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(n // 2 + 1 if kind == HALF_FOURIER else n for n, kind in zip(self.counts, self.kinds, strict=True))

    @property
    def point_count(self) -> int:
        return prod(self.counts)

    @cached_property
    def has_coupled_derivatives(self) -> bool:
        """Whether the preconditioner must couple the unknowns. Coupling by values alone is left to GMRES."""
        kernels = self.kernels
        reads = [(row, read) for row, term in enumerate(kernels.layout.equations) for read in kernels.get_reads(term)]
        return any(read.unknown != row and any(read.orders) for row, read in reads)

    def _align(self, vector: np.ndarray, axis: int) -> np.ndarray:
        return vector.reshape(-1, *[1] * (len(self.counts) - 1 - axis))

    @cached_property
    def resolved_modes(self) -> np.ndarray:
        """False for the Nyquist modes, whose odd derivatives vanish on the grid. They are kept at zero."""
        mask = np.ones((), bool)
        for axis in self.kernels.periodic_axes:
            mask = mask & self._align(np.arange(self.shape[axis]) != self.counts[axis] // 2, axis)
        return mask

    @cached_property
    def _series_factors(self) -> np.ndarray:
        """From the output of a real FFT to the coefficients of orthonormal features."""
        if not self.kernels.periodic_axes:
            return np.ones(())
        axis = self.kernels.periodic_axes[-1]
        return self._align(np.where(np.arange(self.shape[axis]), np.sqrt(2), 1), axis)

    @cached_property
    def grid_norm_weights(self) -> np.ndarray:
        weights = self._series_factors
        for axis in (axis for axis, kind in enumerate(self.kinds) if kind == LEGENDRE):
            weights = weights * self._align(np.sqrt(get_lobatto_transform(self.counts[axis])[2][0]), axis)
        return weights

    def convert_to_grid(self, coefficients: np.ndarray) -> np.ndarray:
        return self._transform(coefficients / self._series_factors, 1)

    def convert_to_series(self, fields: np.ndarray) -> np.ndarray:
        return self._transform(fields * self._series_factors, 2)

    def _transform(self, array: np.ndarray, matrix_index: int) -> np.ndarray:
        for axis in (axis for axis, kind in enumerate(self.kinds) if kind == LEGENDRE):
            matrix = get_lobatto_transform(self.counts[axis])[matrix_index]
            array = apply_matrix(np, matrix, array, axis - len(self.counts))
        return array

    def symmetrize(self, fields: np.ndarray) -> np.ndarray:
        """Return the nearest Fourier coefficients that belong to a real function."""
        axes = [axis - len(self.counts) for axis in self.kernels.periodic_axes]
        counts = [self.counts[axis] for axis in axes]
        return np.fft.rfftn(np.fft.irfftn(fields, counts, axes), counts, axes) if axes else fields

    @cached_property
    def derivatives(self) -> list[dict[int, np.ndarray]]:
        reads = self.structure.list_reads(self.structure.slab_terms)
        operators: list[dict[int, np.ndarray]] = []
        for axis, (kind, count) in enumerate(zip(self.kinds, self.counts, strict=True)):
            stretch = 2 / np.diff(self.ends[:, axis])[0]
            orders = {self.structure.get_space_orders(read)[axis] for read in reads} - {0}
            if kind == LEGENDRE:
                nodes, _, to_series = get_lobatto_transform(count)
                first = stretch * evaluate_legendre(np, nodes, count, 1) @ to_series
                np.einsum("ii->i", first)[:] -= first.sum(axis=1)  # So that a constant has no derivative.
                operators.append({order: np.linalg.matrix_power(first, order) for order in orders})
            else:
                rates = np.pi * stretch * get_wavenumbers(kind, self.shape[axis])
                operators.append({k: (1j**k if k % 2 else (-1) ** (k // 2)) * rates**k for k in orders})
        return operators

    @cached_property
    def grid(self) -> GridOperators:
        nodes, gauge_weights = [], {}
        for kind, count, (lower, upper) in zip(self.kinds, self.counts, self.ends.T, strict=True):
            x = get_lobatto_transform(count)[0] if kind == LEGENDRE else 2 * np.arange(count) / count - 1
            nodes.append((lower * (1 - x) + upper * (1 + x)) / 2)
        for unknown, term in self.kernels.layout.gauges.items():
            pins, weights = dict(self.structure.system.model.terms[term].region.faces[0].pins), []
            for axis, (kind, c) in enumerate(zip(self.kinds, self.structure.space_coordinates, strict=True)):
                x = np.array(2 * (pins[c.name] - c.lower) / (c.upper - c.lower) - 1)
                row = evaluate_axis_features(np, kind, self.shape[axis], x)
                row = row @ get_lobatto_transform(len(row))[2] if kind == LEGENDRE else row
                weights.append(row * self._series_factors.ravel() if kind == HALF_FOURIER else row)
            gauge_weights[unknown] = weights
        return to_device(GridOperators(nodes, self.derivatives, gauge_weights))

    def _list_counts(self, axis: int) -> Sequence[int]:
        is_periodic = self.kinds[axis] != LEGENDRE
        if len(self.counts) == 1:
            return _LINE_COUNTS[is_periodic]
        return [count for count in _COUNTS if is_periodic or count <= _MAX_LEGENDRE_COUNT]

    def _resize(self, min_counts: Sequence[float]) -> SeparableSpace:
        """Return the smallest space with at least `min_counts` points along the axes."""
        counts = tuple(
            next((count for count in self._list_counts(axis) if count >= min_count), 0)
            for axis, min_count in enumerate(min_counts)
        )
        if not 0 < prod(counts) <= _MAX_POINT_COUNT:
            raise UnsuitableSpaceError
        return self if counts == self.counts else replace(self, counts=counts)

    def choose_node_count(self, tolerance: float) -> int:
        digits = -np.log10(tolerance)
        # A slab of a nonlinear problem is often limited by its training, and then further nodes are wasted.
        count = digits + 2 if len(self.counts) == 1 else 0.6 * digits + (2 if self.structure.system.is_linear else 1.3)
        return int(np.clip(round(count), 3, 9))

    def enrich(self, tolerance: float) -> SeparableSpace:
        return self

    def resolve_features(self, features: FeatureBoxes, coarser: Sequence[SeparableSpace]) -> SeparableSpace:
        counts, axes = np.array(self.counts, float), self.structure.space_axes
        if coarser:
            counts = np.maximum(counts, np.max([space.counts for space in coarser], axis=0) + 1)
        for axis, (kind, (lower, upper)) in enumerate(zip(self.kinds, self.ends.T, strict=True)):
            x = (features.lower[axes[axis]] + features.upper[axes[axis]] - lower - upper) / (upper - lower)
            spreads = np.pi / 2 * np.sqrt(np.maximum(1 - x**2, 0)) if kind == LEGENDRE else 1
            counts[axis] = np.max(spreads * (upper - lower) / features.spacings[axes[axis]], initial=counts[axis])
        return self._resize(counts.tolist())

    def project(self, function: SpaceFunction, scales: np.ndarray, tolerance: float) -> tuple[np.ndarray, Adaptation]:
        # These points are more than the grid's and none of them, so that no frequency is aliased in the same way.
        counts, lines, matrices = [3 * count // 2 + 1 for count in self.counts], [], []
        for kind, count, size in zip(self.kinds, counts, self.shape, strict=True):
            x, weights = get_gauss_rule(count) if kind == LEGENDRE else (2 * np.arange(count) / count - 1, None)
            lines.append(x if kind == LEGENDRE else x + 1 / count)
            matrices.append(None if weights is None else evaluate_legendre(np, x, size).T * weights)
        values = function(self.ends[0, :, None] + (tensor(lines) + 1) / 2 * np.diff(self.ends, axis=0).T)
        values = values.reshape(*values.shape[:-1], *counts)
        for axis, matrix in enumerate(matrices):
            values = values if matrix is None else apply_matrix(np, matrix, values, axis - len(counts))
        if axes := [axis - len(counts) for axis in self.kernels.periodic_axes]:
            values = resize_series(np.fft.rfftn(values, axes=axes, norm="forward"), self.kinds, self.shape)
            for axis in self.kernels.periodic_axes:
                wavenumbers = get_wavenumbers(self.kinds[axis], self.shape[axis])
                values = values * self._align(np.exp(-1j * np.pi * wavenumbers / counts[axis]), axis)
            values = values * self._series_factors * self.resolved_modes
        adaptation = self.adapt(None, values.reshape(-1, 1, *self.shape), scales.ravel(), tolerance)
        return values, Adaptation(adaptation.error, adaptation.space if adaptation.error > tolerance else self)

    def transfer(self, source: SeparableSpace, coefficients: np.ndarray) -> np.ndarray:
        if source.counts == self.counts:
            return coefficients
        return resize_series(coefficients, self.kinds, self.shape) * self.resolved_modes

    def embed(self, source: SeparableSpace, coefficients: np.ndarray) -> np.ndarray:
        coefficients = resize_series(coefficients, self.kinds, self.shape)
        return coefficients.reshape(*coefficients.shape[: -len(self.counts)], -1)

    @cached_property
    def unit_vector(self) -> np.ndarray:
        return np.eye(1, prod(self.shape))[0]

    def create_problem(
        self, slab: TimeSlab, state: np.ndarray, scales: np.ndarray, viscosity_factor: float
    ) -> SeparableProblem:
        return SeparableProblem(self, slab, state, scales, viscosity_factor)

    def adapt(self, linearization: Any, values: np.ndarray, scales: np.ndarray, tolerance: float) -> Adaptation:
        is_slow = linearization and linearization.effort > 1 and self.structure.time_axis is not None
        if is_slow and len(self.counts) < 3 and linearization.measure_contrast() > _MAX_CONTRAST:
            raise UnsuitableSpaceError
        energies = np.tensordot(scales**-2.0, (values * values.conj()).real.mean(axis=1), 1)
        counts: list[float] = []
        errors, axis_tolerance = [], tolerance / np.sqrt(len(self.counts))
        for axis, (kind, count) in enumerate(zip(self.kinds, self.counts, strict=True)):
            degrees = abs(get_wavenumbers(kind, self.shape[axis])) * (1 if kind == LEGENDRE else 2)
            spectrum = np.bincount(degrees, np.moveaxis(energies, axis, 0).reshape(len(degrees), -1).sum(axis=1))
            tails = np.sqrt(np.cumsum(spectrum[::-1])[::-1]) + 1e-300
            error, lower_error = (_get_tail(tails, n, kind) for n in (count, 3 * count // 4))
            errors.append(error)
            if error > axis_tolerance:  # Extrapolate the decay of the spectrum, with a margin for later slabs.
                rate = np.log(max(lower_error / error, 1.01)) / (count / 4)
                counts.append(np.clip(count + np.log(4 * error / axis_tolerance) / rate, count + 1, 2 * count))
            else:  # Halving is worth a compilation, and no less.
                can_halve = _get_tail(tails, count // 2, kind) < axis_tolerance / 20
                counts.append(count // 2 if can_halve and self.point_count > 8 * _MIN_POINT_COUNT else count)
        error = float(np.linalg.norm(errors))
        if len(counts) > 1 and error < _MAX_OVERSHOOT * tolerance:  # The largest grid may do, as after a sudden start.
            counts = [min(count, self._list_counts(axis)[-1]) for axis, count in enumerate(counts)]
        is_refined = any(new > old for new, old in zip(counts, self.counts, strict=True))
        return Adaptation(error, self._resize(counts) if error > tolerance or not is_refined else self)

    def build_network(
        self, solutions: Sequence[SlabSolution], storage_error: float
    ) -> tuple[StructuredNetwork, np.ndarray]:
        structure, time_axis = self.structure, self.structure.time_axis
        corners, shapes, masks, params = [], [], [], []
        for solution in solutions:
            series = solution.series[:, 0] if time_axis is None else np.moveaxis(solution.series, 1, 1 + time_axis)
            parts = np.ascontiguousarray(series).view(float).reshape(len(series), -1)
            mask = parts != 0
            if storage_error:
                scales = solution.scales[:, None]
                mask = abs(parts) > _find_threshold(parts / scales, 0.9 * storage_error) * scales
                if (
                    storage_error > _MIN_SINGLE_PRECISION_ERROR * np.linalg.norm(parts / scales)
                    and 1e-20 < scales.min() <= scales.max() < 1e20
                ):
                    parts = parts.astype(np.float32).astype(float)  # The result file then stores half the bytes.
            slab = solution.slab
            corners.append(
                [structure.insert_time(*pair) for pair in zip(self.ends, (slab.start, slab.end), strict=True)]
            )
            shapes.append(series.shape[1:])
            masks.append(np.packbits(mask))
            params.append(parts[mask])
        lower, upper = np.swapaxes(corners, 0, 1)
        kinds = structure.insert_time(np.array(self.kinds), LEGENDRE)
        time_index = -1 if time_axis is None else time_axis
        arrays = lower, upper, kinds, np.array(shapes), np.concatenate(masks)
        return SeparableNetwork(time_index, *arrays, structure.unknown_count), np.concatenate(params)

    def split_network(self, network: StructuredNetwork, params: np.ndarray) -> list[tuple[Space, np.ndarray]] | None:
        if not isinstance(network, SeparableNetwork):
            return None
        slabs: list[tuple[Space, np.ndarray]] = []
        for index, shape in enumerate(network.shapes[:, self.structure.space_axes]):
            series, axis = network.get_coefficients(np, params, index), self.structure.time_axis
            counts = np.where(np.equal(self.kinds, HALF_FOURIER), 2 * shape - 2, shape)
            series = series[:, None] if axis is None else np.moveaxis(series, 1 + axis, 1)
            slabs.append((replace(self, counts=tuple(counts.tolist())), series))
        return slabs


def _get_tail(tails: np.ndarray, count: int, kind: int) -> float:
    """Return the error indicator for `count` points. It spans an even and an odd feature, for symmetric functions."""
    return float(tails[max(count - max(round(_TAIL_FRACTION * count), 2 if kind == LEGENDRE else 4), 0)])


def _find_threshold(values: np.ndarray, budget: float) -> float:
    """Return the largest power of 2 such that the `values` below it have a norm of at most `budget`."""
    values = values[values != 0]
    exponents = np.frexp(values)[1]
    if not len(values):
        return 0.0
    norms = np.sqrt(np.cumsum(np.bincount(exponents - exponents.min(), values**2)))
    return float(np.ldexp(0.5, exponents.min() + np.searchsorted(norms, budget)))
