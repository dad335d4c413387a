"""Frozen-coefficient analysis of an initial value problem: growth rates, and the conditions that each wall needs.

Two discretizations can agree although the problem is ill-posed, or because both damp a mode that should grow. The
roots of the symbol of the linearized equations show both cases.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.geometry.box import Face, Interface, Wall
from pdedsl.geometry.layout import Cloud, joined
from pdedsl.lowering.fields import Field
from pdedsl.lowering.formula import Read, read_field
from pdedsl.networks.ansatz import Units
from pdedsl.networks.base import Jets, Orders

_SAMPLE_COUNT = 12
_HALF_WAVE_COUNTS = np.geomspace(1, 300, 8)
"""Along an axis, for the modes whose growth is computed."""
_ILL_POSED_GROWTH = 50.0
"""A problem is ill-posed if the finest mode grows by more factors of e than this, and faster than the coarser ones."""
_DEGENERATE = 1e-3
"""A leading coefficient this small beside its median in the domain vanishes on the wall."""

type Coefficients = list[tuple[int, Read, np.ndarray]]
"""For each derivative in each equation: the equation's index, the read, and its coefficient at each point."""


@dataclass(frozen=True)
class WallCount:
    point: np.ndarray
    """Where the conditions differ most from those needed."""
    surplus: int
    """The conditions given there, less those needed."""


def _linearize_equations(structure: ProblemStructure, field: Field, points: np.ndarray) -> Coefficients:
    system, reads = structure.system, structure.list_reads(structure.equations)
    values = dict.fromkeys(reads, np.zeros(1)) if system.is_linear else read_field(np, field, [(reads, points)])[0]
    return [
        (row, read, coefficient)
        for row, term in enumerate(structure.equations)
        for read, coefficient in system.formulas[term].slopes(np, values, points, 0 * points).items()
        if all(pin is None for pin in read.place)
    ]


def _compute_roots(entries: list[tuple[int, int, int, np.ndarray]], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the roots of the determinant of a polynomial matrix, and the determinant of its leading coefficients.

    Each entry is a row, a column, a power and its coefficients. The roots are NaN where that determinant vanishes.
    """
    degrees = [max((power for _, column, power, _ in entries if column == index), default=0) for index in range(size)]
    starts, shape = np.cumsum([0, *degrees]), np.broadcast_shapes(*(values.shape for *_, values in entries))
    dtype = np.result_type(*(values for *_, values in entries))
    leading, lower = np.zeros((*shape, size, size), dtype), np.zeros((*shape, size, starts[-1]), dtype)
    for row, column, power, values in entries:
        if power == degrees[column]:
            leading[..., row, column] += values
        else:
            lower[..., row, starts[column] + power] += values
    determinants = np.where(np.isfinite(lower).all(axis=(-2, -1)), abs(np.linalg.det(leading)), np.nan)
    is_regular = (determinants > 0) & np.isfinite(determinants)
    tops = -np.linalg.solve(leading[is_regular], lower[is_regular])
    companions = np.zeros((len(tops), starts[-1], starts[-1]), dtype) + np.eye(starts[-1], k=1)
    companions[:, starts[1:][np.flatnonzero(degrees)] - 1] = tops[:, np.flatnonzero(degrees)]
    roots = np.full((*shape, starts[-1]), np.nan, complex)
    roots[is_regular] = np.linalg.eigvals(np.nan_to_num(companions))
    return roots, determinants


def _sample_domain(structure: ProblemStructure, times: np.ndarray) -> np.ndarray:
    """Return the same few points of the domain at each of `times`, shaped `(axes, times, points)`."""
    points = structure.layout.evenly(Face(), 4 * _SAMPLE_COUNT).positions
    count = min(_SAMPLE_COUNT, points.shape[1]) if structure.space_axes else 1
    points = np.repeat(points[:, None, np.linspace(0, points.shape[1] - 1, count).astype(int)], len(times), axis=1)
    points[structure.time_axis] = times[:, None]
    return points


def estimate_peclet_number(structure: ProblemStructure, guessed: Units) -> float:
    """Return how many times the lower-order terms of an equation outweigh its highest derivatives, at the most."""
    points, numbers = structure.layout.evenly(Face(), 100).positions, [0.0]

    def get_typical_values(points: np.ndarray, orders: Iterable[Orders]) -> Jets:
        return {o: (guessed.factors(o) + guessed.offsets * (not any(o)))[:, None] + 0 * points[0] for o in orders}

    coefficients = _linearize_equations(structure, get_typical_values, points)
    for row, term in enumerate(structure.equations):
        sizes, principal_reads = np.zeros(2), structure.list_principal_reads(term)
        for _, read, coefficient in (entry for entry in coefficients if entry[0] == row):
            if read.unknown not in structure.multipliers:
                sizes[int(read in principal_reads)] += (
                    np.median(abs(coefficient)) * guessed.factors(read.orders)[read.unknown]
                )
        numbers += [sizes[0] / sizes[1]] if sizes[1] > 0 and np.isfinite(sizes).all() else []
    return max(numbers)


def compute_growth_rates(structure: ProblemStructure, field: Field, times: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the fastest growth rate at each of `times`, and whether it rises without bound with the wavenumber.

    A rate is the upper quartile over the domain, since a mode cannot stay in a thin layer where it would grow.
    """
    points, lengths = _sample_domain(structure, times), structure.layout.lengths
    directions = np.eye(len(structure.space_axes)) * np.pi / lengths[structure.space_axes]
    wavenumbers = _HALF_WAVE_COUNTS[:, None, None] * directions if len(directions) else np.zeros((1, 1, 0))
    entries = []
    for row, read, coefficient in _linearize_equations(structure, field, points.reshape(len(points), -1)):
        factors = ((1j * wavenumbers) ** structure.get_space_orders(read)).prod(axis=2)
        values = coefficient.reshape(*points.shape[1:], 1, 1) * (factors if factors.imag.any() else factors.real)
        entries.append((row, read.unknown, structure.get_time_order(read), values))
    roots = _compute_roots(entries, structure.unknown_count)[0] * np.sign(times - structure.start).reshape(
        -1, 1, 1, 1, 1
    )
    rates = np.where(roots.real > 1e-6 * abs(roots), roots.real, 0).max(axis=(3, 4), initial=0)
    rates = np.sort(rates, axis=1)[:, 3 * rates.shape[1] // 4]
    is_unbounded = rates.shape[1] > 1 and np.any(
        (rates[:, -1] * lengths[structure.time_axis] > _ILL_POSED_GROWTH) & (rates[:, -1] > 1.5 * rates[:, -2])
    )
    return rates.max(axis=1), bool(is_unbounded)


def count_wall_conditions(structure: ProblemStructure, field: Field) -> WallCount | None:
    """Compare the conditions on each wall with the modes that decay away from it (the Lopatinski count).

    Returns None if they agree wherever the count is defined.
    """
    system, layout, time_axis = structure.system, structure.layout, structure.time_axis
    assert time_axis is not None
    sites = [system.sites[system.site_of[term]] for term in structure.slab_terms if term not in structure.equations]
    sites = [site for site in sites if not isinstance(site.faces[0].surface, Interface)]
    if not layout.walls or any(len({read.place for read in site.reads}) > 1 for site in sites):
        return None  # A condition that ties two walls together counts for either.
    wall = joined([layout.evenly(Face(surface=Wall()), 2 * _SAMPLE_COUNT)] * 4)
    first, last = layout.ends[:, time_axis].tolist()
    wall.positions[time_axis] = np.linspace(first, last, len(wall.weights) + 2)[1:-1]
    inside = _sample_domain(structure, layout.ends[:, time_axis].mean(keepdims=True))[:, 0]
    rate = 1e6 / layout.lengths[time_axis] * np.where(wall.positions[time_axis] > structure.start, 1, -1)

    def compute_roots(cloud: Cloud) -> tuple[np.ndarray, np.ndarray]:
        entries = []
        for row, read, coefficient in _linearize_equations(structure, field, cloud.positions):
            orders = np.array(structure.get_space_orders(read))
            factors = (cloud.normals[structure.space_axes] ** orders[:, None]).prod(axis=0)
            if factors.any():
                entries.append((row, read.unknown, sum(orders), coefficient * factors * rate ** read.orders[time_axis]))
        return _compute_roots(entries, structure.unknown_count)

    roots, determinants = compute_roots(wall)
    typical = compute_roots(wall._replace(positions=inside[:, np.arange(len(rate)) % inside.shape[1]]))[1]
    is_defined = np.isfinite(roots).all(axis=1) & (determinants > _DEGENERATE * np.median(typical))
    is_defined &= (abs(roots.real) > 1e-6 * abs(roots)).all(axis=1)
    holds = system.terrain.terms_on(wall) if system.terrain else np.zeros((len(system.formulas), len(rate)), bool)
    for index in structure.slab_terms:  # A condition at the cut of an unbounded range has a face without a normal.
        where = system.sites[system.site_of[index]].where.value(np, {}, wall.positions, wall.normals) != 0
        for face in (face for face in system.model.terms[index].region.faces if len(face.pins) == 1):
            axis = [coordinate.name for coordinate in layout.coordinates].index(face.pins[0][0])
            holds[index] |= where & (abs(wall.positions[axis] - face.pins[0][1]) < 1e-9 * layout.lengths[axis])
    given = holds[structure.slab_terms].sum(axis=0)
    surpluses = np.where(is_defined, given - (roots.real > 0).sum(axis=1), 0)
    if not surpluses.any():
        return None
    index = int(surpluses.argmin() if surpluses.min() < 0 else surpluses.argmax())
    return WallCount(wall.positions[:, index], int(surpluses[index]))
