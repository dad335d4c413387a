"""The residuals, Jacobian products and preconditioner of a separable network, as jitted functions.

A field is shaped `(nodes in time, *grid)`. It holds Fourier coefficients along periodic axes, and values at the
Gauss-Lobatto nodes along the others. The functions are compiled once for each shape, and serve all slabs.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import jax.numpy as jnp

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.compiler.kernels import jit_float64, linearize_term
from pdedsl.discretization.separable_layout import SeparableLayout
from pdedsl.lowering.formula import Read
from pdedsl.networks.base import Array
from pdedsl.networks.separable import apply_matrix


class GridOperators(NamedTuple):
    """The arrays of one grid, with an entry for each space axis."""

    nodes: list[Array]
    derivatives: list[dict[int, Array]]
    """By order: the factor on each Fourier coefficient, or the differentiation matrix."""
    gauge_weights: dict[int, list[Array]]
    """By unknown: the weights that interpolate at its gauge point."""


class AxisFactors(NamedTuple):
    """The diagonalization of the second derivative along one axis, with one unknown's conditions eliminated."""

    to_eigenbasis: Array
    from_eigenbasis: Array

    boundary_values: Array
    """Shaped `(2, 2)`: the values at the two ends that meet given conditions, if the inner values are zero."""
    lifting: Array
    """Shaped `(inner nodes, 2)`: the second derivative of that function."""
    closure: Array
    """Shaped `(2, inner nodes)`: the values at the ends that meet homogeneous conditions."""


class Preconditioner(NamedTuple):
    axis_factors: dict[tuple[int, int], AxisFactors]
    """By unknown and axis."""
    second_coefficients: dict[tuple[int, int], Array]
    """Likewise: the mean coefficient of the second derivative."""
    gauge_factors: dict[int, Array]
    """By unknown: from its units to those of its equation."""
    to_time_eigenbasis: Array
    from_time_eigenbasis: Array
    inverses: list[dict[int, Array]]
    """For each unknown, by equation, an entry of the inverse of the operator's symbol in all the eigenbases."""


@dataclass(frozen=True)
class RowBlock:
    """The rows of one term on a part of the grid."""

    term: int
    slices: tuple[slice, ...]
    normal: tuple[float, ...]


class SeparableKernels:
    def __init__(self, structure: ProblemStructure, layout: SeparableLayout) -> None:
        self.structure, self.layout, coordinates = structure, layout, structure.space_coordinates
        self.periodic_axes = [axis for axis, coordinate in enumerate(coordinates) if coordinate.periodic]
        self.averaged_axes = [axis for axis in range(len(coordinates)) if structure.space_orders[:, axis].any()]
        """Along the other axes, such as those of parameters, the preconditioner has the exact coefficients."""
        self.averaged_axes = sorted({*self.averaged_axes, *self.periodic_axes})
        self.blocks: dict[Any, RowBlock] = {}
        """By `(unknown,)` for an equation, and by `(unknown, axis, side)` for a condition."""
        for unknown, bounded in enumerate(layout.bounded_axes):
            inner = [slice(1, -1) if axis in bounded else slice(None) for axis in range(len(coordinates))]
            self.blocks[unknown,] = RowBlock(layout.equations[unknown], tuple(inner), (0.0,) * len(inner))
            for axis, side in ((axis, side) for axis in bounded for side in (0, 1)):
                # An edge of the box belongs to the first of its axes.
                slices = (*inner[:axis], slice(-1, None) if side else slice(1), *[slice(None)] * len(inner[axis + 1 :]))
                normal = tuple((2.0 * side - 1) * (other == axis) for other in range(len(inner)))
                self.blocks[unknown, axis, side] = RowBlock(layout.conditions[unknown, axis, side], slices, normal)
        self.linearize = jit_float64(self._linearize)
        self.multiply = jit_float64(self._multiply)
        self.precondition = jit_float64(self._precondition)

    def get_reads(self, term: int) -> list[Read]:
        return self.structure.system.formulas[term].reads

    def _to_values(self, field: Array, grid: GridOperators) -> Array:
        shape, axes = [len(grid.nodes[axis]) for axis in self.periodic_axes], [1 + a for a in self.periodic_axes]
        return jnp.fft.irfftn(field, shape, axes, "forward") if axes else field

    def _to_coefficients(self, values: Array) -> Array:
        axes = [1 + axis for axis in self.periodic_axes]
        return jnp.fft.rfftn(values, None, axes, "forward") if axes else values

    def _differentiate(self, field: Array, read: Read, slices: tuple[slice, ...], grid: GridOperators) -> Array:
        """Return the space derivative of `read` on a part of the grid. Sides are sliced first, which saves work."""
        orders = self.structure.get_space_orders(read)
        for axis in sorted(range(len(orders)), key=lambda axis: slices[axis] in (slice(None), slice(1, -1))):
            if not orders[axis]:
                field = field[(slice(None),) * (1 + axis) + (slices[axis],)]
            elif axis in self.periodic_axes:
                field = field * align_vector(grid.derivatives[axis][orders[axis]], axis, len(orders))
            else:
                field = _apply_real_matrix(grid.derivatives[axis][orders[axis]][slices[axis]], field, 1 + axis)
        return field

    def _read_gauge(self, field: Array, read: Read, grid: GridOperators) -> Array:
        field = self._differentiate(field, read, (slice(None),) * len(grid.nodes), grid)
        return reduce(jnp.matmul, reversed(grid.gauge_weights[read.unknown]), field).real

    def _linearize(
        self,
        increments: Array,
        offsets: Array,
        time_matrices: Array,
        times: Array,
        coefficients: Array,
        grid: GridOperators,
    ) -> tuple[dict, dict, dict, dict]:
        """Return, by block: the residuals, their mean square, the partial derivatives that vary, and the means of all.

        `offsets` are the time derivatives if `increments` are zero. Those of order 1, which vanish, are left out.
        """
        structure, axis_count = self.structure, len(grid.nodes)
        rows, squares, partials, means = {}, {}, {}, {}

        def get_field(read: Read) -> Array:
            order = structure.get_time_order(read)
            field = _mix_nodes(time_matrices[order], increments[read.unknown]) if order else increments[read.unknown]
            return field if order == 1 else field + offsets[max(order - 1, 0), read.unknown]

        def insert_time(entries: list[Array], time: Array) -> list[Array]:
            axis = structure.time_axis
            return entries if axis is None else [*entries[:axis], time, *entries[axis:]]

        for key, block in self.blocks.items():
            reads, formula = self.get_reads(block.term), structure.system.formulas[block.term]
            values = {r: self._to_values(self._differentiate(get_field(r), r, block.slices, grid), grid) for r in reads}
            nodes = [align_vector(grid.nodes[axis][block.slices[axis]], axis, axis_count) for axis in range(axis_count)]
            positions, normals = (
                insert_time(nodes, align_vector(times, -1, axis_count)),
                insert_time([*block.normal], 0.0),
            )
            residual, all_partials = linearize_term(structure, block.term, values, positions, normals, coefficients)
            rows[key], squares[key] = self._to_coefficients(residual), jnp.mean(residual**2)
            is_uniform = [read in formula.uniform_reads for read in reads]
            partials[key] = {index: partial for index, partial in enumerate(all_partials) if not is_uniform[index]}
            axes = (0, *(1 + axis for axis in self.averaged_axes))
            means[key] = [
                partial[(slice(1),) * partial.ndim] if is_uniform[index] else partial.mean(axes, keepdims=True)
                for index, partial in enumerate(all_partials)
            ]
        for unknown, term in self.layout.gauges.items():
            (read,), pins = self.get_reads(term), dict(structure.system.model.terms[term].region.faces[0].pins)
            positions = insert_time([pins[coordinate.name] for coordinate in structure.space_coordinates], times)
            value = self._read_gauge(get_field(read), read, grid)
            residual, (partial,) = linearize_term(
                structure, term, {read: value}, positions, [0.0] * len(positions), coefficients
            )
            rows[unknown, -1], squares[unknown, -1] = residual / partial, jnp.mean((residual / partial) ** 2)
        return rows, squares, partials, means

    def _multiply(self, vector: Array, partials: dict, means: dict, time_matrices: Array, grid: GridOperators) -> dict:
        """Return the Jacobian times `vector`. Derivatives with uniform coefficients need no Fourier transform."""
        rows = {}

        def get_field(read: Read) -> Array:
            order = self.structure.get_time_order(read)
            return _mix_nodes(time_matrices[order], vector[read.unknown]) if order else vector[read.unknown]

        for key, block in self.blocks.items():
            fields = [self._differentiate(get_field(r), r, block.slices, grid) for r in self.get_reads(block.term)]
            parts = [means[key][index] * field for index, field in enumerate(fields) if index not in partials[key]]
            if varying := [partial * self._to_values(fields[index], grid) for index, partial in partials[key].items()]:
                parts.append(self._to_coefficients(reduce(jnp.add, varying)))
            rows[key] = reduce(jnp.add, parts)
        for unknown, term in self.layout.gauges.items():
            (read,) = self.get_reads(term)
            rows[unknown, -1] = self._read_gauge(get_field(read), read, grid)
        return rows

    def _precondition(self, rows: dict, factors: Preconditioner) -> Array:
        """Invert the operator with averaged coefficients, by fast diagonalization (Lynch, Rice and Thomas, 1964)."""
        transformed, boundary_rows = [], {}
        for unknown, bounded in enumerate(self.layout.bounded_axes):
            field = rows[unknown,]
            for axis in bounded:
                boundary_rows[unknown, axis] = jnp.concatenate([rows[unknown, axis, side] for side in (0, 1)], 1 + axis)
                inner = (slice(None), *(slice(1, -1) if a in bounded and a > axis else slice(None) for a in range(3)))
                lifting, ends = factors.axis_factors[unknown, axis].lifting, boundary_rows[unknown, axis]
                lifted = _apply_real_matrix(lifting, ends[inner[: field.ndim]], 1 + axis)
                field = field - factors.second_coefficients[unknown, axis] * lifted
            for axis in bounded:
                field = _apply_real_matrix(factors.axis_factors[unknown, axis].to_eigenbasis, field, 1 + axis)
            if unknown in self.layout.gauges:  # The equation's mean is free, so it takes the gauge (bordering).
                field = field.at[:, *[0] * (field.ndim - 1)].add(factors.gauge_factors[unknown] * rows[unknown, -1])
            transformed.append(_mix_nodes(factors.to_time_eigenbasis, field))
        results = []
        for unknown, bounded in enumerate(self.layout.bounded_axes):
            field = reduce(jnp.add, [entry * transformed[row] for row, entry in factors.inverses[unknown].items()])
            field = _mix_nodes(factors.from_time_eigenbasis, field)
            field = field if self.periodic_axes else field.real
            for axis in bounded:
                field = _apply_real_matrix(factors.axis_factors[unknown, axis].from_eigenbasis, field, 1 + axis)
            for axis in reversed(bounded):
                axis_factors = factors.axis_factors[unknown, axis]
                ends = _apply_real_matrix(axis_factors.closure, field, 1 + axis)
                ends += _apply_real_matrix(axis_factors.boundary_values, boundary_rows[unknown, axis], 1 + axis)
                lower, upper = jnp.split(ends, 2, 1 + axis)
                field = jnp.concatenate([lower, field, upper], 1 + axis)
            results.append(field)
        return jnp.stack(results)


def align_vector(vector: Array, axis: int, axis_count: int) -> Array:
    """Reshape `vector` to broadcast along a space axis of a field, or along its nodes in time for `axis=-1`."""
    return vector.reshape([-1 if other == axis else 1 for other in range(-1, axis_count)])


def _mix_nodes(matrix: Array, field: Array) -> Array:
    """Multiply along the nodes in time. XLA fuses this sum, and its complex matrix product is slow on a CPU."""
    columns = matrix.T.reshape(*matrix.T.shape, *[1] * (field.ndim - 1))
    return reduce(jnp.add, [column * part for column, part in zip(columns, field, strict=True)])


def _apply_real_matrix(matrix: Array, field: Array, axis: int) -> Array:
    if jnp.iscomplexobj(field):
        return apply_matrix(jnp, matrix, field.real, axis) + 1j * apply_matrix(jnp, matrix, field.imag, axis)
    return apply_matrix(jnp, matrix, field, axis)
