"""The loss of a separable network on one slab, and its matrix-free Gauss-Newton step.

There are as many residuals as parameters, so the minimum of the loss is zero whatever the weights are.
"""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from pdedsl.compiler.kernels import to_device
from pdedsl.discretization.separable_kernels import AxisFactors, Preconditioner, align_vector
from pdedsl.discretization.space import UnsuitableSpaceError
from pdedsl.discretization.time_slab import TimeSlab
from pdedsl.networks.polynomials import evaluate_legendre, get_lobatto_transform
from pdedsl.optimization.linear_solvers.krylov import solve_gmres

if TYPE_CHECKING:
    from pdedsl.discretization.separable_space import SeparableSpace

_MAX_ITERATIONS = 30, 80
"""Of GMRES: in a slab, which can be shortened instead, and in a steady problem."""
_PRODUCTS_PER_DIGIT = 5.0
"""A slab is shortened if GMRES takes more than this."""
_MAX_COUPLED_UNKNOWNS = 8
_SINGULAR = 1e-11
"""An entry of the symbol this small beside the terms that it sums is zero."""


class SeparableProblem:
    def __init__(
        self, space: SeparableSpace, slab: TimeSlab, state: np.ndarray, scales: np.ndarray, viscosity_factor: float
    ) -> None:
        self.space, self.slab, self.scales, structure = space, slab, scales, space.structure
        self.is_linear, max_order = structure.system.is_linear, max(structure.time_orders)
        state = space.convert_to_grid(state)
        offsets = state[:1, :, None]
        if max_order > 1:
            zeros = np.zeros((state.shape[1], slab.node_count, *state.shape[2:]), state.dtype)
            offsets = np.delete(slab.compute_derivatives(state, zeros, max_order), 1, axis=0)
        self.time_matrices = slab.get_derivative_matrices(max_order)
        self._arguments = to_device(
            (offsets, self.time_matrices, slab.times, structure.get_coefficients(viscosity_factor))
        )
        self.device_time_matrices = self._arguments[1]
        column = scales.reshape(-1, *[1] * (state.ndim - 1))
        self.norm_weights = space.grid_norm_weights / column / np.sqrt(slab.node_count)
        """The factors that turn parameters into a vector whose norm is the relative L2 norm."""

    def encode(self, increments: np.ndarray) -> np.ndarray:
        return self.space.convert_to_grid(increments)

    def decode(self, params: np.ndarray) -> np.ndarray:
        return self.space.convert_to_series(params)

    def measure_step(self, step: np.ndarray) -> float:
        return float(np.linalg.norm((step * self.norm_weights).view(float)))

    def linearize(self, params: np.ndarray, previous: SeparableLinearization | None) -> SeparableLinearization:
        rows, squares, partials, means = self.space.kernels.linearize(params, *self._arguments, self.space.grid)
        return SeparableLinearization(self, rows, squares, partials, means, previous)


class SeparableLinearization:
    def __init__(
        self,
        problem: SeparableProblem,
        rows: dict,
        squares: dict,
        partials: dict,
        means: dict,
        previous: SeparableLinearization | None,
    ) -> None:
        self._problem, self._rows, self._partials, self._means = problem, rows, partials, means
        self._kernels, self._squares = problem.space.kernels, squares
        is_steady = problem.space.structure.time_axis is None
        self._max_iterations = _MAX_ITERATIONS[is_steady]
        self.effort: float = previous.effort if previous else 0.0
        if previous:
            self.row_scales = previous.row_scales
        if previous and not is_steady:
            self._preconditioner = previous._preconditioner

    @cached_property
    def _host_means(self) -> dict:
        return {key: [np.asarray(mean) for mean in means] for key, means in self._means.items()}

    @cached_property
    def row_scales(self) -> dict:
        """For each block, the change of its residual when the unknowns change smoothly by their scales."""
        problem, structure = self._problem, self._kernels.structure
        rates = np.array([2 / (c.upper - c.lower) for c in structure.system.model.coordinates])
        if structure.time_axis is not None:
            rates[structure.time_axis] = 2 / problem.slab.length
        scales = {(unknown, -1): problem.scales[unknown] for unknown in self._kernels.layout.gauges}
        for key, block in self._kernels.blocks.items():
            pairs = zip(self._kernels.get_reads(block.term), self._host_means[key], strict=True)
            sizes = [abs(mean).max() * problem.scales[r.unknown] * np.prod(rates**r.orders) for r, mean in pairs]
            scales[key] = sum(sizes) or 1.0
        return scales

    @cached_property
    def term_losses(self) -> dict[int, float]:
        losses = dict.fromkeys(self._kernels.structure.slab_terms, 0.0)
        for key, square in self._squares.items():
            term = self._kernels.layout.gauges[key[0]] if key[-1] == -1 else self._kernels.blocks[key].term
            losses[term] += float(np.asarray(square)) / self.row_scales[key] ** 2
        return losses

    @property
    def loss(self) -> float:
        return sum(self.term_losses.values())

    def measure_contrast(self) -> float:
        """Return the largest ratio of a highest derivative's mean coefficient to its smallest, in any equation."""
        structure, ratios = self._kernels.structure, [1.0]
        for unknown, term in enumerate(self._kernels.layout.equations):
            for index, partial in self._partials[unknown,].items():
                if self._kernels.get_reads(term)[index] in structure.list_principal_reads(term):
                    ratios.append(np.abs(partial).mean() / (np.abs(partial).min() + 1e-300))
        return max(ratios)

    @cached_property
    def _preconditioner(self) -> Preconditioner:
        return to_device(_build_preconditioner(self._problem, self._host_means, self.row_scales))

    def _precondition(self, rows: dict) -> np.ndarray:
        return np.asarray(self._kernels.precondition(rows, self._preconditioner)) * self._problem.norm_weights

    def _solve(self, right_side: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
        problem = self._problem
        arguments = self._partials, self._means, problem.device_time_matrices, problem.space.grid
        inverse_weights = 1 / problem.norm_weights

        def to_params(vector: np.ndarray) -> np.ndarray:
            return vector.view(right_side.dtype).reshape(right_side.shape) * inverse_weights

        def multiply(vector: np.ndarray) -> np.ndarray:
            return self._precondition(self._kernels.multiply(to_params(vector), *arguments)).ravel().view(float)

        solution, error, count = solve_gmres(multiply, right_side.ravel().view(float), tolerance, self._max_iterations)
        digits = np.log10(np.linalg.norm(right_side) / (error + 1e-300) + 1e-300)
        self.effort = max(self.effort, (count - 1) / max(digits, 0.5) / _PRODUCTS_PER_DIGIT)
        return to_params(solution), error

    def solve(self, absolute_tolerance: float, relative_tolerance: float) -> tuple[np.ndarray, float]:
        right_side = -self._precondition(self._rows)
        relative_tolerance = max(relative_tolerance, 1e-13)
        return self._solve(right_side, max(absolute_tolerance, relative_tolerance * np.linalg.norm(right_side)))

    def estimate_stability(self, rng: np.random.Generator) -> float:
        """Solve for a random load. Its response is large, or GMRES stalls, if the operator is nearly singular."""
        loads = {key: rng.normal(size=rows.shape) * (len(key) == 1) for key, rows in self._rows.items()}
        right_side = self._precondition({key: load.astype(self._rows[key].dtype) for key, load in loads.items()})
        right_side = self._problem.space.symmetrize(right_side)
        solution, error = self._solve(right_side / np.linalg.norm(right_side), 1e-5)
        if error > 1e-5:
            raise UnsuitableSpaceError
        return 1 / self._problem.measure_step(solution)


@lru_cache(maxsize=32)
def _diagonalize_axis(count: int, conditions: tuple[tuple[float, float], ...]) -> tuple[np.ndarray, AxisFactors]:
    """Return the eigenvalues, descending, and the factors of the second derivative on [-1, 1].

    `conditions` has, for each end, the coefficients of the value and of the first derivative.
    """
    nodes, _, to_series = get_lobatto_transform(count)
    first = evaluate_legendre(np, nodes, count, 1) @ to_series
    second, ends = first @ first, [0, -1]
    boundary = np.array([a * np.eye(count)[end] + b * first[end] for (a, b), end in zip(conditions, ends, strict=True)])
    try:
        boundary_values = np.linalg.inv(boundary[:, ends])
    except np.linalg.LinAlgError:
        raise UnsuitableSpaceError from None
    closure = -boundary_values @ boundary[:, 1:-1]
    eigenvalues, vectors = np.linalg.eig(second[1:-1, 1:-1] + second[1:-1, ends] @ closure)
    if (abs(eigenvalues.imag) > 0.1 * abs(eigenvalues) + 1e-6).any():
        raise UnsuitableSpaceError
    order = np.argsort(-eigenvalues.real)
    eigenvalues, vectors = (
        eigenvalues.real[order],
        (vectors.real + vectors.imag)[:, order],
    )  # Also spans a complex pair.
    eigenvalues[0] *= any(value_coefficient for value_coefficient, _ in conditions)  # A constant has exactly 0.
    vectors = vectors / np.copysign(abs(vectors).max(axis=0), vectors[0])
    lifting = second[1:-1, ends] @ boundary_values
    return eigenvalues, AxisFactors(np.linalg.inv(vectors), vectors, boundary_values, lifting, closure)


def _build_preconditioner(problem: SeparableProblem, means: dict, row_scales: dict) -> Preconditioner:
    """Diagonalize the operator with averaged coefficients. Odd derivatives along non-periodic axes are left out."""
    space, kernels = problem.space, problem.space.kernels
    structure, layout, axis_count = kernels.structure, kernels.layout, len(space.counts)
    rates, vectors = np.linalg.eig(problem.time_matrices[min(1, len(problem.time_matrices) - 1)])
    axis_factors, eigenvalues, conditions = {}, {}, {}
    for unknown, axis in ((unknown, axis) for unknown, axes in enumerate(layout.bounded_axes) for axis in axes):
        coefficients, stretch = np.zeros((2, 2)), 2 / np.diff(space.ends[:, axis])[0]
        for side in (0, 1):
            reads = kernels.get_reads(layout.conditions[unknown, axis, side])
            for read, mean in zip(reads, means[unknown, axis, side], strict=True):
                orders = structure.get_space_orders(read)
                if read.unknown == unknown and sum(orders) == orders[axis]:
                    factor = stretch ** orders[axis] * abs(rates).mean() ** structure.get_time_order(read)
                    coefficients[side, orders[axis]] += mean.mean() * factor
        sizes = np.take_along_axis(coefficients, abs(coefficients).argmax(axis=1)[:, None], axis=1)
        if not (np.isfinite(coefficients).all() and sizes.all()):
            raise UnsuitableSpaceError
        # Rounding lets a condition whose coefficients change slowly reuse a diagonalization.
        conditions[unknown, axis] = tuple(tuple(float(f"{x:.1e}") for x in row) for row in coefficients / sizes)
        values, factors = _diagonalize_axis(space.counts[axis], conditions[unknown, axis])
        eigenvalues[unknown, axis] = values * stretch**2
        axis_factors[unknown, axis] = factors._replace(
            boundary_values=factors.boundary_values / sizes.T, lifting=factors.lifting / sizes.T * stretch**2
        )

    unknowns, second_coefficients = range(structure.unknown_count), dict.fromkeys(axis_factors, np.zeros(()))
    bases = [[conditions.get((unknown, axis)) for axis in range(axis_count)] for unknown in unknowns]
    is_coupled = space.has_coupled_derivatives and len(bases) <= _MAX_COUPLED_UNKNOWNS
    is_coupled &= all(basis == bases[0] for basis in bases)
    symbols: dict[tuple[int, int], list[np.ndarray]] = {}
    for row in unknowns:
        for read, mean in zip(kernels.get_reads(layout.equations[row]), means[row,], strict=True):
            orders = structure.get_space_orders(read)
            if (read.unknown != row and not is_coupled) or any(orders[axis] == 1 for axis in layout.bounded_axes[row]):
                continue
            symbol = (
                mean * align_vector(rates ** structure.get_time_order(read), -1, axis_count)
                if read.orders != orders
                else mean
            )
            for axis in np.flatnonzero(orders).tolist():
                is_periodic = axis in kernels.periodic_axes
                symbol = symbol * align_vector(
                    space.derivatives[axis][orders[axis]] if is_periodic else eigenvalues[row, axis], axis, axis_count
                )
                if not is_periodic and read.unknown == row and sum(read.orders) == 2:
                    second_coefficients[row, axis] = mean
            symbols.setdefault((row, read.unknown), []).append(symbol)
    gauge_factors = {unknown: np.float64(row_scales[unknown,] / problem.scales[unknown]) for unknown in layout.gauges}
    inverses: list[dict[int, np.ndarray]] = [{} for _ in unknowns]
    for group in [list(unknowns)] if is_coupled else [[unknown] for unknown in unknowns]:
        shape = [count - 2 * (axis in layout.bounded_axes[group[0]]) for axis, count in enumerate(space.shape)]
        matrix = np.zeros((len(group), len(group), len(rates), *shape), complex)
        for (row, column), parts in symbols.items():
            if row in group:
                matrix[group.index(row), group.index(column)] = sum(sorted(parts, key=np.size))
        for unknown in set(group) & set(layout.gauges):
            matrix[group.index(unknown), group.index(unknown)].reshape(len(rates), -1)[:, 0] += gauge_factors[unknown]
        np.einsum("ii...->i...", matrix)[:] += ~space.resolved_modes
        inverse = _invert_blocks(matrix) * space.resolved_modes
        if structure.time_axis is None and len(group) == 1:
            magnitudes = sum(abs(part) for part in symbols.get((group[0],) * 2, ()))
            inverse = np.where(abs(inverse) * magnitudes * _SINGULAR < 1, inverse, np.nan)
        if not np.isfinite(inverse).all():
            raise UnsuitableSpaceError
        for unknown, entries in zip(group, inverse, strict=True):
            inverses[unknown] = dict(zip(group, entries, strict=True))
    vectors = vectors.astype(complex)
    return Preconditioner(axis_factors, second_coefficients, gauge_factors, np.linalg.inv(vectors), vectors, inverses)


def _invert_blocks(matrices: np.ndarray) -> np.ndarray:
    """Invert the small matrices along the first two axes. Singular ones give values that are not finite."""
    if len(matrices) == 1:
        return 1 / matrices
    try:
        return np.moveaxis(np.linalg.inv(np.moveaxis(matrices, (0, 1), (-2, -1))), (-2, -1), (0, 1))
    except np.linalg.LinAlgError:
        return np.full_like(matrices, np.nan)
