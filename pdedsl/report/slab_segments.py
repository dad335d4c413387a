"""The trainer's points, weights and row scales for a structured network, as the plain data of `slab_runtime`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.diagnostics import SpecError
from pdedsl.discretization.cell_rows import CONTINUITY, MEAN_WEIGHT
from pdedsl.discretization.cell_space import CellSpace
from pdedsl.discretization.separable_space import SeparableSpace
from pdedsl.discretization.space import Space
from pdedsl.discretization.time_slab import TimeSlab
from pdedsl.networks.separable import FOURIER, HALF_FOURIER, LEGENDRE
from pdedsl.report.slab_objective import JUMP_LABEL, SlabObjective
from pdedsl.solvers.driver import list_spaces
from pdedsl.solvers.level import Level, list_slab_states, restore_level

type Record = dict[str, Any]

_KIND_NAMES = {LEGENDRE: "legendre", FOURIER: "fourier", HALF_FOURIER: "half_fourier"}


def build_segments(objective: SlabObjective) -> list[Record]:
    """Return the runs of slabs that share a space, in the order of training. Row scales are those at `params`."""
    structure, (level, indices) = objective.structure, _restore_indexed_level(objective)
    segments: list[Record] = []
    previous: Space | None = None
    for (space, _), run in groupby(list_slab_states(level), lambda each: (each[0].space, _is_forward(each[0].slab))):
        slabs, linearizations, states = [], [], []
        for solution, state, increments in run:
            if not np.isfinite(state).all():
                cause = "the initial conditions do not determine a finite state, so the loss cannot be rebuilt"
                raise SpecError(cause, "use the format `text`, `latex` or `json`")
            problem = space.create_problem(solution.slab, state, solution.scales, 1.0)
            linearization: Any = problem.linearize(problem.encode(increments), None)
            linearizations.append(linearization.row_scales if structure.space_axes else linearization.row_weights)
            slabs.append(solution.slab)
            states.append(state)
        segment = _describe_slabs(structure, slabs)
        slab_indices = np.stack([indices[min(slab.start, slab.end)] for slab in slabs], axis=1)
        if isinstance(space, CellSpace):
            segment |= _describe_cells(space, segment["times"], slabs[0].rule.weights, linearizations)
        elif isinstance(space, SeparableSpace):
            segment |= _describe_grid(space, slabs[0].node_count, linearizations)
        else:
            segment |= _describe_ode(structure, np.array(linearizations))
            slab_indices, states[0] = slab_indices[..., 0], states[0][..., 0]
        if previous is None or slabs[0].start == structure.start:
            segment["initial_state"] = states[0]
        else:
            segment["transfer"] = _probe_transfer(previous, space)
        segments.append(segment | {"indices": slab_indices})
        previous = space
    return segments


def _is_forward(slab: TimeSlab) -> bool:
    return slab.end > slab.start


def _restore_indexed_level(objective: SlabObjective) -> tuple[Level, dict[float, np.ndarray]]:
    """Return the level, and by the start of each slab the indices of its coefficients in `[0, *params]`.

    The leading axis of the indices has the real part and, for complex coefficients, the imaginary part.
    """
    structure, network, padded = objective.structure, objective.network, np.append(0, objective.params)
    counted = np.arange(1.0, len(padded))
    level = next(filter(None, (restore_level(structure, space, network, counted) for space in list_spaces(structure))))
    solutions, indices, spaces = [], {}, dict[Any, Space]()
    for solution in level.solutions:
        series, space = solution.series, solution.space
        parts = np.array([series.real, series.imag] if np.iscomplexobj(series) else [series], np.int32)
        values = padded[parts[0]] + 1j * padded[parts[1]] if len(parts) == 2 else padded[parts[0]]
        space = spaces.setdefault(space.counts, space) if isinstance(space, SeparableSpace) else space
        solutions.append(replace(solution, series=values, space=space))
        indices[solution.slab.start] = parts
    return replace(level, solutions=solutions), indices


def _describe_slabs(structure: ProblemStructure, slabs: Sequence[TimeSlab]) -> Record:
    slab, count = slabs[0], slabs[0].node_count
    if structure.time_axis is None:
        to_nodes, to_series = np.ones((1, 1)), np.tile([0.0, 1.0], (structure.unknown_count, 1, 1))
    else:
        # A stored series runs forward, whichever way its slab was trained.
        unit_slab, identity = TimeSlab(0.0, 1.0, slab.rule), np.eye(count + 1)
        nodes = slab.rule.nodes if _is_forward(slab) else 1 - slab.rule.nodes
        to_nodes = unit_slab.evaluate_series(identity[None], nodes)[0]
        values, has_state = np.tile(identity, (structure.unknown_count, 1, 1)), np.array(structure.time_orders) > 0
        to_series = unit_slab.convert_to_series(values[:, 0], values[:, 1:] - values[:, :1], has_state)
    return {
        "starts": np.array([each.start for each in slabs]),
        "ends": np.array([each.end for each in slabs]),
        "times": np.array([each.times for each in slabs]),
        "time_order": max(structure.time_orders),
        "derivative": slab.rule.derivative,
        "to_nodes": to_nodes,
        "to_series": to_series,
    }


def _insert_time(structure: ProblemStructure, entries: Sequence[Any] | np.ndarray, time: Any) -> list[Any]:
    axis = structure.time_axis
    return list(entries) if axis is None else [*entries[:axis], time, *entries[axis:]]


def _describe_group(
    structure: ProblemStructure,
    positions: Sequence[Any] | np.ndarray,
    normals: Sequence[Any] | np.ndarray,
    rows: list[Record],
    **fields: Any,
) -> Record:
    points = {"positions": _insert_time(structure, positions, None), "normals": _insert_time(structure, normals, 0.0)}
    return {"is_gauge": False, "mean_weight": 1.0} | points | fields | {"rows": rows}


def _describe_row(structure: ProblemStructure, term: int, factors: np.ndarray) -> Record:
    reads = [
        {"unknown": r.unknown, "time_order": structure.get_time_order(r), "orders": structure.get_space_orders(r)}
        for r in structure.system.formulas[term].reads
    ]
    return {"label": structure.system.model.terms[term].label, "reads": reads, "factors": factors}


def _describe_ode(structure: ProblemStructure, row_weights: np.ndarray) -> Record:
    factors = row_weights.reshape(len(row_weights), len(structure.slab_terms), -1)
    rows = [_describe_row(structure, term, factors[:, row]) for row, term in enumerate(structure.slab_terms)]
    weights = {"node_weights": np.ones(factors.shape[2]), "point_weights": 1.0}
    group = _describe_group(structure, [], [], rows, local_points=[], **weights)
    return {"space": {"kinds": [], "lower": np.zeros(0), "upper": np.zeros(0)}, "groups": [group]}


def _describe_grid(space: SeparableSpace, node_count: int, row_scales: Sequence[dict]) -> Record:
    structure, (lower, upper), axis_count = space.structure, space.ends, len(space.counts)

    def describe_block(key: tuple[int, ...], term: int, lines: list[np.ndarray], normal: Sequence[float]) -> Record:
        return _describe_group(
            structure,
            [line.reshape(-1, *[1] * (axis_count - 1 - axis)) for axis, line in enumerate(lines)],
            normal,
            [_describe_row(structure, term, 1 / np.array([scales[key] for scales in row_scales]))],
            local_points=[((x - a) - (b - x)) / (b - a) for x, a, b in zip(lines, lower, upper, strict=True)],
            node_weights=np.full(node_count, 1 / node_count),
            point_weights=1 / np.prod([len(line) for line in lines]),
        )

    groups, nodes = [], [np.asarray(line) for line in space.grid.nodes]
    for key, block in space.kernels.blocks.items():
        lines = [line[part] for line, part in zip(nodes, block.slices, strict=True)]
        groups.append(describe_block(key, block.term, lines, block.normal))
    for unknown, term in space.kernels.layout.gauges.items():
        pins = dict(structure.system.model.terms[term].region.faces[0].pins)
        lines = [np.array([pins[coordinate.name]], float) for coordinate in structure.space_coordinates]
        groups.append(describe_block((unknown, -1), term, lines, [0.0] * axis_count) | {"is_gauge": True})
    return {"space": {"kinds": [_KIND_NAMES[k] for k in space.kinds], "lower": lower, "upper": upper}, "groups": groups}


def _describe_cells(space: CellSpace, times: np.ndarray, node_weights: np.ndarray, row_scales: Sequence[Any]) -> Record:
    structure, system, mesh, groups = space.structure, space.structure.system, space.mesh, []
    for index, group in enumerate(space.groups):
        rows = []
        for row, term in enumerate(group.kernel.terms):
            factors = 1 / np.array([scales[index][row] for scales in row_scales])[:, None, :, None]
            where = None if term == CONTINUITY else system.sites[system.site_of[term]].where
            if where and where.program.inputs:
                positions = np.broadcast_arrays(*_insert_time(structure, group.positions, times[:, :, None, None]))
                factors = factors * (where.value(np, {}, positions, _insert_time(structure, group.normals, 0.0)) != 0)
            reads = [
                {"unknown": read.unknown, "time_order": read.time_order, "orders": read.space_orders, "side": read.side}
                for read in (group.reads[column] for entry, column in group.kernel.entries if entry == row)
            ]
            label = JUMP_LABEL if term == CONTINUITY else system.model.terms[term].label
            rows.append({"label": label, "reads": reads, "factors": factors})
        weights = {"node_weights": node_weights, "point_weights": group.weights, "mean_weight": MEAN_WEIGHT}
        points = {"elements": group.elements, "local_points": group.local_points}
        groups.append(_describe_group(structure, group.positions, group.normals, rows, **points, **weights))
    cells = {
        "lower": mesh.bounds[0],
        "upper": mesh.bounds[1],
        "materials": mesh.materials,
        "exponents": space.exponents,
    }
    return {"space": cells, "groups": groups}


def _probe_transfer(source: Any, target: Space) -> Record:
    """Return `target.transfer` as a block-sparse matrix, which is found by applying it to unit vectors."""
    if isinstance(target, CellSpace):
        targets, sources, blocks = map(np.concatenate, zip(*_probe_cell_blocks(source, target), strict=True))
        keys = blocks.reshape(len(blocks), -1).round(14) + 0.0
        _, distinct, indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return {"sources": sources, "targets": targets, "matrices": blocks[distinct], "matrix_indices": indices.ravel()}
    origins = target.transfer(source, 1.0 + np.arange(np.prod(source.shape)).reshape(source.shape)).ravel().astype(int)
    targets = np.flatnonzero(origins)
    return {
        "sources": origins[targets] - 1,
        "targets": targets,
        "matrices": np.ones((1, 1, 1)),
        "matrix_indices": 0 * targets,
    }


def _probe_cell_blocks(source: CellSpace, target: CellSpace) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield target elements, source elements and their blocks. Sources that share no target are probed together."""
    overlaps = [
        (group.elements[0].repeat(group.weights.shape[1]), source.mesh.locate(np.vstack(list(map(np.ravel, points)))))
        for group in target.interior_groups
        for points in [group.positions]
    ]
    targets, sources = np.unique(np.hstack(overlaps), axis=1)
    count = len(source.exponents)
    while len(sources):
        covered, is_probed = np.zeros(len(target.mesh.leaves), bool), np.zeros(len(source.mesh.leaves), bool)
        for element in np.unique(sources).tolist():
            if not covered[own := targets[sources == element]].any():
                covered[own], is_probed[element] = True, True
        projections = target.transfer(source, np.eye(count)[:, None] * is_probed[:, None])
        mask = is_probed[sources]
        yield targets[mask], sources[mask], projections[:, targets[mask]].swapaxes(0, 1)
        targets, sources = targets[~mask], sources[~mask]
