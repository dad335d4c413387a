"""The loss of a cell network on one slab, and its block-sparse Gauss-Newton step.

Each residual is divided by the change that it would undergo if the unknowns changed by their scales within one cell.
The loss is the sum over all cells, sides and faces of the mean square of that, so every cell counts alike.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pdedsl.discretization.cell_rows import CONTINUITY, JumpKernel, RowGroup
from pdedsl.discretization.time_slab import TimeSlab, mix_nodes
from pdedsl.optimization.linear_solvers.krylov import solve_conjugate_gradients
from pdedsl.optimization.linear_solvers.multifrontal import MultifrontalCholesky

if TYPE_CHECKING:
    from pdedsl.discretization.cell_space import CellSpace

SPACE_WAVENUMBER, TIME_WAVENUMBER = 4.0, 3.0
"""Of that change, in radians per cell and per slab."""
_MAX_COEFFICIENT_DRIFT = 0.04
"""A factorization preconditions later steps while no weighted coefficient has changed by more than this."""
_MAX_ITERATIONS = 10
_CHUNK_SIZE = 2**19
"""The entries of the Jacobian that are formed at once."""


@dataclass(frozen=True, eq=False)
class Factorization:
    coefficients: list[np.ndarray]
    """The relative coefficients of the linearization that it was made for."""
    cholesky: MultifrontalCholesky

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        by_element = np.moveaxis(gradient, 2, 0)
        solution = self.cholesky.solve(by_element.reshape(len(by_element), -1))
        return np.moveaxis(solution.reshape(by_element.shape), 0, 2)


class CellProblem:
    """The parameters are the increments over the scales, shaped `(unknowns, nodes, elements, features)`."""

    def __init__(
        self, space: CellSpace, slab: TimeSlab, state: np.ndarray, scales: np.ndarray, viscosity_factor: float
    ) -> None:
        self.space, self.slab, self.state, self.scales = space, slab, state, scales
        self.coefficients = space.structure.get_coefficients(viscosity_factor)
        self.is_linear = space.structure.system.is_linear
        self.max_order = max(space.structure.time_orders)
        self.time_matrices = slab.get_derivative_matrices(self.max_order)

    def encode(self, increments: np.ndarray) -> np.ndarray:
        return increments / self.scales[:, None, None, None]

    def decode(self, params: np.ndarray) -> np.ndarray:
        return params * self.scales[:, None, None, None]

    def measure_step(self, step: np.ndarray) -> float:
        return float(np.linalg.norm(self.space.embed(self.space, step)) / np.sqrt(step.shape[1]))

    def linearize(self, params: np.ndarray, previous: CellLinearization | None) -> CellLinearization:
        return CellLinearization(self, params, previous)


class CellLinearization:
    """Lists have an entry for each row group. Residuals are shaped `(terms, blocks, nodes, points)`."""

    effort = 0.0

    def __init__(self, problem: CellProblem, params: np.ndarray, previous: CellLinearization | None) -> None:
        self._problem, self._groups, self._shape = problem, problem.space.groups, params.shape
        slab, time_axis = problem.slab, problem.space.structure.time_axis
        derivatives = slab.compute_derivatives(problem.state, problem.decode(params), problem.max_order)
        residuals, partials = [], []
        for group in self._groups:
            inputs = list(_evaluate_reads(group, derivatives))
            if not isinstance(group.kernel, JumpKernel):
                positions, normals = list(group.positions[:, :, None]), list(group.normals[:, :, None])
                if time_axis is not None:
                    positions.insert(time_axis, slab.times[:, None])
                    normals.insert(time_axis, np.zeros(()))
                inputs += positions + normals
            outputs = group.kernel.linearize(np.array(np.broadcast_arrays(*inputs)), problem.coefficients)
            residuals.append(outputs[0])
            partials.append(outputs[1])
        self.row_scales: list[np.ndarray]
        self._change_sizes: list[np.ndarray]
        if previous:
            self.row_scales, self._change_sizes = previous.row_scales, previous._change_sizes
        else:
            self._change_sizes, self.row_scales = self._compute_row_scales(partials)
        self._residuals, self._partials, self._relative_coefficients = [], [], []
        for index, group in enumerate(self._groups):
            rows, reads = np.transpose(group.kernel.entries)
            point_weights = np.sqrt(group.weights[:, None] * slab.rule.weights[:, None])
            factors = 1 / self.row_scales[index][:, :, None, None]
            self._residuals.append(group.emphasize_means(residuals[index] * factors * point_weights))
            scales = problem.scales[[group.reads[read].unknown for read in reads], None, None, None]
            self._partials.append(partials[index] * (factors[rows] * scales) * point_weights)
            means = partials[index][:, :, :, :: 1 + group.weights.shape[1] // 8].mean(axis=2)
            self._relative_coefficients.append(means * (self._change_sizes[index] * factors[rows, :, 0, 0])[..., None])
        self.loss = float(sum(np.vdot(residual, residual) for residual in self._residuals))
        self._step = np.zeros(params.shape)

    def _compute_row_scales(self, partials: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the reference change of each entry's read, `(entries, blocks)`, and the scales, `(terms, blocks)`."""
        problem, space = self._problem, self._problem.space
        time_rate = TIME_WAVENUMBER / problem.slab.length if problem.max_order else 1.0
        wavenumbers, sensitivities, multipliers = [], [], space.structure.multipliers
        for group, group_partials in zip(self._groups, partials, strict=True):
            reads = [group.reads[read] for _, read in group.kernel.entries]
            rates = space.jump_wavenumber if isinstance(group.kernel, JumpKernel) else SPACE_WAVENUMBER
            cell_rates = rates / space.mesh.widths.T[group.elements]
            factors = [(cell_rates[read.side] ** read.space_orders).prod(axis=1) for read in reads]
            wavenumbers.append(np.array(factors) * [[time_rate**read.time_order] for read in reads])
            sensitivities.append(np.sqrt((group_partials**2).mean(axis=(2, 3))) * wavenumbers[-1])
        local_scales = np.repeat(problem.scales[:, None], len(space.mesh.leaves), axis=1)
        for group, sensitivity in zip(space.interior_groups if multipliers else (), sensitivities, strict=False):
            sizes = np.zeros((len(group.kernel.terms), len(local_scales), sensitivity.shape[1]))
            for (row, read), entry in zip(group.kernel.entries, sensitivity, strict=True):
                sizes[row, group.reads[read].unknown] += entry**2
            others = np.tensordot(
                np.delete(problem.scales, multipliers) ** 2, np.delete(sizes, multipliers, axis=1), (0, 1)
            )
            for unknown in multipliers:  # A pressure is as large as the terms that its gradient balances.
                balanced = np.sqrt(np.fmin.reduce(others / sizes[:, unknown], axis=0))
                np.maximum.at(local_scales[unknown], group.elements[0], np.nan_to_num(balanced, posinf=0))
        change_sizes, row_scales = [], []
        for group, wavenumber, sensitivity in zip(self._groups, wavenumbers, sensitivities, strict=True):
            reads = [group.reads[read] for _, read in group.kernel.entries]
            sizes = np.array([local_scales[read.unknown, group.elements[read.side]] for read in reads])
            squares = np.zeros((len(group.kernel.terms), sizes.shape[1]))
            np.add.at(squares, [row for row, _ in group.kernel.entries], (sensitivity * sizes) ** 2)
            change_sizes.append(wavenumber * problem.scales[[read.unknown for read in reads], None])
            largest = squares.max(axis=1, keepdims=True)
            terms = space.structure.system.model.terms
            weights = [[1.0 if term == CONTINUITY else terms[term].weight or 1.0] for term in group.kernel.terms]
            row_scales.append(np.sqrt(np.where(squares > 0, squares, np.where(largest > 0, largest, 1)) / weights))
        return change_sizes, row_scales

    def _multiply(self, step: np.ndarray) -> list[np.ndarray]:
        derivatives = [step, *(mix_nodes(matrix, step) for matrix in self._problem.time_matrices[1:])]
        products = []
        for group, partials, residuals in zip(self._groups, self._partials, self._residuals, strict=True):
            values, product = _evaluate_reads(group, derivatives), np.zeros_like(residuals)
            for (row, read), partial in zip(group.kernel.entries, partials, strict=True):
                product[row] += partial * values[read]
            products.append(group.emphasize_means(product))
        return products

    def _multiply_transposed(self, cotangents: list[np.ndarray]) -> np.ndarray:
        gradients = np.zeros((len(self._problem.time_matrices), *self._shape))
        for group, partials, rows in zip(self._groups, self._partials, cotangents, strict=True):
            rows = group.emphasize_means(rows)
            by_read: dict[int, np.ndarray] = defaultdict(float)  # type: ignore[arg-type]
            for (row, index), partial in zip(group.kernel.entries, partials, strict=True):
                by_read[index] += partial * rows[row]
            by_field: dict[tuple[int, int, int], np.ndarray] = defaultdict(float)  # type: ignore[arg-type]
            for index, cotangent in by_read.items():
                read = group.reads[index]
                pulled = group.pull_back(read.side, read.space_orders, cotangent)
                by_field[read.side, read.time_order, read.unknown] += pulled
            for (side, order, unknown), blocks in by_field.items():
                gradients[order, unknown] += group.sum_by_element(side, blocks).swapaxes(0, 1)
        pairs = zip(self._problem.time_matrices[1:], gradients[1:], strict=True)
        return sum((mix_nodes(matrix.T, gradient) for matrix, gradient in pairs), gradients[0])

    def _get_factorization(self, must_be_fresh: bool) -> Factorization:
        space, cache = self._problem.space, self._problem.space.factorization_cache
        if (
            must_be_fresh
            or not cache
            or any(
                np.abs(new - old).max() > _MAX_COEFFICIENT_DRIFT
                for new, old in zip(self._relative_coefficients, cache[0].coefficients, strict=True)
            )
        ):
            cache.clear()
            cholesky = _factorize_rows(space, self._partials, self._problem.time_matrices)
            cache.append(Factorization(self._relative_coefficients, cholesky))
        return cache[0]

    def solve(self, absolute_tolerance: float, relative_tolerance: float) -> tuple[np.ndarray, float]:
        """By conjugate gradients, which refine the solution of the normal equations and let an old factor serve."""
        problem, gradient = self._problem, -self._multiply_transposed(self._residuals)
        tolerances = absolute_tolerance, max(relative_tolerance, 1e-12)

        def multiply_normal(step: np.ndarray) -> np.ndarray:
            return self._multiply_transposed(self._multiply(step))

        for must_be_fresh in (False, True):
            factorization = self._get_factorization(must_be_fresh)
            self._step, error, count = solve_conjugate_gradients(
                multiply_normal, factorization.solve, gradient, problem.measure_step, tolerances, _MAX_ITERATIONS
            )
            if count < _MAX_ITERATIONS or factorization.coefficients is self._relative_coefficients:
                break
            del factorization
        return self._step, error

    @cached_property
    def _remaining_losses(self) -> list[np.ndarray]:
        """The losses after the last step, to first order, shaped `(terms, blocks)`."""
        pairs = zip(self._residuals, self._multiply(self._step), strict=True)
        return [((residuals + change) ** 2).sum(axis=(2, 3)) for residuals, change in pairs]

    @property
    def element_losses(self) -> np.ndarray:
        parts = [
            group.sum_by_element(side, losses.sum(axis=0)) / len(group.elements)
            for group, losses in zip(self._groups, self._remaining_losses, strict=True)
            for side in range(len(group.elements))
        ]
        return np.sum(parts, axis=0)

    @property
    def term_losses(self) -> dict[int, float]:
        totals = {CONTINUITY: 0.0}
        for group, losses in zip(self._groups, self._remaining_losses, strict=True):
            for term, loss in zip(group.kernel.terms, losses.sum(axis=1).tolist(), strict=True):
                totals[term] = totals.get(term, 0.0) + loss
        return totals

    def estimate_stability(self, rng: np.random.Generator) -> float:
        """By inverse iteration. The factor is regularized, so a null vector needs iterative refinement as well."""
        space, mode = self._problem.space, rng.normal(size=self._shape)
        mode[..., 0] += 3
        for _ in range(3):
            mode = self._get_factorization(must_be_fresh=False).solve(space.multiply_mass(mode))
            mode /= self._problem.measure_step(mode)
        norms = []
        for _ in range(3):
            products = self._multiply(mode)
            norms.append(np.sqrt(sum(np.vdot(rows, rows) for rows in products)) / self._problem.measure_step(mode))
            mode = mode - self._get_factorization(must_be_fresh=False).solve(self._multiply_transposed(products))
        return float(np.nanmin(norms))


def _evaluate_reads(group: RowGroup, derivatives: np.ndarray | list[np.ndarray]) -> list[np.ndarray]:
    return [group.evaluate(r.side, r.space_orders, derivatives[r.time_order][r.unknown]) for r in group.reads]


def _factorize_rows(space: CellSpace, partials: list[np.ndarray], time_matrices: np.ndarray) -> MultifrontalCholesky:
    """Assemble the Jacobian block by block, and factorize its normal matrix."""
    node_count, tree = time_matrices.shape[1], space.get_elimination_tree(time_matrices.shape[1])
    column_count = space.structure.unknown_count * node_count * len(space.exponents)
    grams = np.zeros((len(space.mesh.leaves), column_count, column_count))
    half_rows, row_count = np.zeros((2 * tree.trace_count + 1, column_count)), 0
    for group, group_partials in zip(space.groups, partials, strict=True):
        block_size = len(group.kernel.terms) * node_count * group.weights.shape[1] * column_count
        for start in range(0, len(group.weights), length := 1 + _CHUNK_SIZE // block_size):
            blocks = slice(start, start + length)
            jacobians = _assemble_jacobians(group, blocks, group_partials, time_matrices, space.structure.unknown_count)
            if len(jacobians) == 1:
                rows = jacobians[0].reshape(len(jacobians[0]), -1, column_count)
                for element, block in zip(group.elements[0, blocks].tolist(), rows, strict=True):
                    grams[element] += block.T @ block
                continue
            for side, factor in enumerate((np.sqrt(2), -np.sqrt(2))):
                rows = factor * jacobians[side][group.weights[blocks] > 0].reshape(-1, column_count)
                half_rows[side * tree.trace_count + row_count :][: len(rows)] = rows
            row_count += len(rows)
    return MultifrontalCholesky(tree, grams, half_rows)


def _assemble_jacobians(
    group: RowGroup, blocks: slice, partials: np.ndarray, time_matrices: np.ndarray, unknown_count: int
) -> np.ndarray:
    """Return the Jacobian, shaped `(sides, blocks, points, terms, nodes, unknowns, nodes, features)`."""
    operators: dict[tuple[int, int, int, int], np.ndarray] = defaultdict(float)  # type: ignore[arg-type]
    for (row, index), partial in zip(group.kernel.entries, partials[:, blocks], strict=True):
        read = group.reads[index]
        table, factors = group.get_table(read.side, read.space_orders)
        features = (table[blocks] if len(table) > 1 else table)[:, :, None]
        operators[read.side, row, read.unknown, read.time_order] += (partial.mT * factors[blocks, None, None])[
            ..., None
        ] * features
    block_count, point_count, node_count, feature_count = next(iter(operators.values())).shape
    columns = unknown_count, node_count, feature_count
    jacobians = np.zeros((len(group.elements), block_count, point_count, len(group.kernel.terms), node_count, *columns))
    for (side, row, unknown, order), operator in operators.items():
        jacobians[side, :, :, row, :, unknown] += operator[:, :, :, None] * time_matrices[order][:, :, None]
    group.emphasize_jacobian_means(blocks, jacobians.reshape(*jacobians.shape[:3], -1))
    return jacobians
