"""Joining the trained slabs of a cell discretization into one network."""

from collections.abc import Iterator, Sequence

import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.discretization.cell_tree import CellTree
from pdedsl.discretization.space import SlabSolution
from pdedsl.networks.cells import CellNetwork

type Partition = tuple[CellTree, np.ndarray, np.ndarray]
"""A tree, its table of elements as in `CellNetwork`, and the corners of their boxes, `(2, axes, elements)`."""


def build_cell_network(
    structure: ProblemStructure,
    solutions: Sequence[SlabSolution],
    partitions: Sequence[Partition],
    exponents: np.ndarray,
) -> tuple[CellNetwork, np.ndarray]:
    """`exponents`, shaped `(features, space axes)`, are those of the features in space."""
    time_axis, degree_count = structure.time_axis, solutions[0].series.shape[1]
    trees, space_axes = [tree for tree, *_ in partitions], np.array(structure.space_axes or [0])
    roots = np.cumsum([0, *(len(tree.children) for tree in trees)])[:-1]
    first_elements = np.cumsum([0, *(bounds.shape[2] for *_, bounds in partitions)])[:-1]
    tables, corners, params = [], [], []
    for solution, (_, table, bounds), first in zip(solutions, partitions, first_elements, strict=True):
        tables.append(np.where(table < 0, table - first, table + first))
        ends = zip(bounds, (solution.slab.start, solution.slab.end), strict=True)
        corners.append([structure.insert_time(*pair) for pair in ends])
        params.append(
            np.moveaxis(solution.series.reshape(*solution.series.shape[:2], bounds.shape[2], -1), 2, 0).ravel()
        )
    if time_axis is not None:
        degrees = np.arange(degree_count).repeat(len(exponents))
        exponents = np.insert(np.tile(exponents, (degree_count, 1)), time_axis, degrees, axis=1)
    lower, upper = np.concatenate(corners, axis=2).mT
    coordinates = structure.system.model.coordinates
    network = CellNetwork(
        time_axis=-1 if time_axis is None else time_axis,
        edges=np.array([solution.slab.start for solution in solutions[1:]]),
        roots=roots,
        split_axes=space_axes[np.concatenate([tree.split_axes for tree in trees])],
        split_values=np.concatenate([tree.split_values for tree in trees]),
        children=np.concatenate([tree.children + root for tree, root in zip(trees, roots, strict=True)]),
        depth=int(max(tree.depths.max() for tree in trees)),
        elements=np.concatenate(tables),
        lower=lower,
        upper=upper,
        exponents=exponents,
        periods=np.array([(c.lower, (c.upper - c.lower) * c.periodic) for c in coordinates]).T,
        materials=structure.system.model.materials,
        outputs=structure.unknown_count,
    )
    return network, np.concatenate(params)


def extract_trees(structure: ProblemStructure, network: CellNetwork) -> Iterator[CellTree]:
    """Yield the tree of each slab. A node comes before its children, so one pass finds the corners."""
    for start, stop in zip(network.roots, [*network.roots[1:], len(network.children)], strict=True):
        axes = np.searchsorted(structure.space_axes, network.split_axes[start:stop])
        values, children = network.split_values[start:stop], network.children[start:stop] - start
        corners = np.repeat(structure.layout.ends[:, structure.space_axes, None], stop - start, axis=2)
        depths = np.zeros(stop - start, int)
        for node in np.flatnonzero(np.isfinite(values)).tolist():
            child = children[node]
            corners[:, :, child : child + 2], depths[child : child + 2] = corners[:, :, node, None], depths[node] + 1
            corners[1, axes[node], child] = corners[0, axes[node], child + 1] = values[node]
        yield CellTree(axes, values, children, depths, corners)
