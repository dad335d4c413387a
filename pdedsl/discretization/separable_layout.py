"""Which equation and which conditions determine each unknown on a tensor grid, if the problem has that form."""

from dataclasses import dataclass

import numpy as np
import sympy

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.lowering.formula import Read


@dataclass(frozen=True, eq=False)
class SeparableLayout:
    """Axes are indices into the structure's space axes."""

    equations: list[int]
    """The term that is paired with each unknown."""
    conditions: dict[tuple[int, int, int], int]
    """By unknown, axis and side (0 or 1), the term that replaces the equation on that side of the box."""
    gauges: dict[int, int]
    """By unknown, the term that fixes its level at one point."""
    bounded_axes: list[list[int]]
    """For each unknown, the axes at whose ends it has conditions."""


def find_separable_layout(structure: ProblemStructure) -> SeparableLayout | None:
    """Return None unless the domain is a box, the data are smooth, and non-periodic axes are of order 0 or 2."""
    system, coordinates, orders = structure.system, structure.space_coordinates, structure.space_orders
    is_bounded = np.array([not coordinate.periodic for coordinate in coordinates])
    if system.model.shape or system.model.materials or any(structure.breakpoints[a] for a in structure.space_axes):
        return None
    if not np.isin(orders[:, is_bounded], (0, 2)).all():
        return None
    if any(pin is not None for read in structure.list_reads(structure.equations) for pin in read.place):
        return None
    bounded_axes = [np.flatnonzero(is_bounded & (row == 2)).tolist() for row in orders]
    equations = _match_terms(structure, structure.equations, list(range(structure.unknown_count)), bounded_axes)
    if equations is None:
        return None
    sides: dict[tuple[int, int], list[int]] = {(axis, side): [] for axis in range(len(coordinates)) for side in (0, 1)}
    gauges, names = {}, [coordinate.name for coordinate in coordinates]
    for index in (index for index in structure.slab_terms if index not in structure.equations):
        region, reads = system.model.terms[index].region, system.formulas[index].reads
        for face in region.faces:
            pins = {structure.space_axes[names.index(name)]: value for name, value in face.pins}
            if face.surface or region.where is not sympy.true or not all(_is_read_at(read, pins) for read in reads):
                return None
            axis, value = names.index(face.pins[0][0]), face.pins[0][1]
            ends = coordinates[axis].lower, coordinates[axis].upper
            if len(pins) == 1 and is_bounded[axis] and value in ends:
                sides[axis, ends.index(value)].append(index)
            elif len(pins) == len(names) and len(reads) == 1 and reads[0].unknown not in gauges:
                gauges[reads[0].unknown] = index
            else:
                return None
    conditions: dict[tuple[int, int, int], int] = {}
    for (axis, side), terms in sides.items():
        unknowns = [unknown for unknown, axes in enumerate(bounded_axes) if axis in axes]
        if (matched := _match_terms(structure, terms, unknowns, None)) is None:
            return None
        if any(structure.get_space_orders(read)[axis] > 1 for read in structure.list_reads(terms)):
            return None
        conditions |= {(unknown, axis, side): term for unknown, term in zip(unknowns, matched, strict=True)}
    for read in structure.list_reads([*structure.equations, *conditions.values()]):
        if read.unknown in gauges and not any(structure.get_space_orders(read)):
            return None  # Its level is determined already, so the point condition is a surplus one.
    return SeparableLayout(equations, conditions, gauges, bounded_axes)


def _is_read_at(read: Read, pins: dict[int, float]) -> bool:
    return all(pin is None or pins.get(axis) == pin for axis, pin in enumerate(read.place))


def _match_terms(
    structure: ProblemStructure, terms: list[int], unknowns: list[int], bounded_axes: list[list[int]] | None
) -> list[int] | None:
    """Pair each of `unknowns` with one of `terms`, greedily by the derivatives of it that the term has.

    With `bounded_axes`, a term must have the unknown's second derivative along each of them. Without, it must have the
    unknown or a derivative of it.
    """
    scores = {}
    for term in terms:
        reads = structure.system.formulas[term].reads
        for unknown in unknowns:
            orders = [structure.get_space_orders(read) for read in reads if read.unknown == unknown]
            second_axes = {row.index(2) for row in orders if sum(row) == 2 and 2 in row}
            if set(bounded_axes[unknown]) <= second_axes if bounded_axes else orders:
                time_order = max((structure.get_time_order(r) for r in reads if r.unknown == unknown), default=0)
                scores[term, unknown] = (
                    -len(reads) * (not bounded_axes),
                    time_order,
                    max(map(sum, orders), default=-1),
                )
    matched: dict[int, int] = {}
    for term, unknown in sorted(scores, key=scores.__getitem__, reverse=True):
        if unknown not in matched and term not in matched.values():
            matched[unknown] = term
    return [matched[unknown] for unknown in unknowns] if len(matched) == len(unknowns) == len(terms) else None
