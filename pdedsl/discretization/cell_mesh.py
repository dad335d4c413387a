"""The elements of a cell tree on a domain, and collocation points on them. Walls and interfaces cut through cells.

Points are shaped `(space axes, n)`. A point's weight is its fraction of its cell, or of a side of it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.discretization.cell_tree import CellTree
from pdedsl.geometry.box import Face, Interface
from pdedsl.geometry.layout import ACROSS, Cloud, Piece
from pdedsl.geometry.levels import Level, unit_normals
from pdedsl.geometry.sampling import tensor
from pdedsl.lowering.formula import Formula
from pdedsl.networks.polynomials import get_gauss_rule

_PROBE_COUNTS = (1, 17, 9, 7)
"""By the number of axes, the points along each with which a box is searched for the part that is in the domain."""

type Predicate = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From points and the index of each one's box to a mask."""


class FacePoints(NamedTuple):
    """Points on the faces between elements, for one axis."""

    below: np.ndarray
    above: np.ndarray
    """The positions as the two elements see them. They differ across the ends of a periodic axis."""
    elements: np.ndarray
    """Shaped `(2, n)`."""
    weights: np.ndarray


class CellMesh:
    """An element is the part of a cell that lies in one material."""

    def __init__(self, structure: ProblemStructure, tree: CellTree) -> None:
        self.structure, self.tree, self._layout, self._axes = structure, tree, structure.layout, structure.space_axes
        self._nudges = ACROSS * np.abs(self._layout.ends[:, self._axes]).max(axis=0)[:, None]
        self._material_count = len(self._layout.materials.extents) if self._layout.materials else 1
        self.leaves, self.materials = tree.leaves, np.zeros(len(tree.leaves), int)
        self.bounds = tree.corners[:, :, self.leaves]
        """A box around the part of each element's cell that is in its material. The features span this box."""
        self.is_cut = np.zeros(len(self.leaves), bool)
        if self._layout.shape or self._layout.materials:
            self._find_elements()
        self.corners = tree.corners[:, :, self.leaves]
        self.widths = self.corners[1] - self.corners[0]
        self._table = np.full((len(tree.children), self._material_count), -1)
        self._table[self.leaves, self.materials] = np.arange(len(self.leaves))

    def _expand(self, points: np.ndarray) -> np.ndarray:
        """Add the time coordinate, on which the geometry does not depend."""
        axis = self.structure.time_axis
        return points if axis is None else self.structure.insert_time(points, self._layout.ends[:, axis].mean())

    def _get_labels(self, points: np.ndarray) -> np.ndarray:
        return self._layout.labels(self._expand(points))

    def _find_elements(self) -> None:
        """Find the materials in each cell from points on a lattice in it, and on both sides of each wall in it."""
        layout, tree, axes = self._layout, self.tree, list(range(len(self._axes)))
        corners = tree.corners[:, :, tree.leaves]
        corners = corners + np.array([1, -1])[:, None, None] * np.minimum(self._nudges, np.diff(corners, axis=0) / 9)
        points, boxes = _place_points(corners, axes, np.linspace(-1, 1, 3))
        samples, sample_leaves = [points], [tree.leaves[boxes]]
        for level in (*(layout.shape.walls if layout.shape else ()), *getattr(layout.materials, "levels", ())):
            for axis in map(self._axes.index, level.axes):
                leaves, boxes_ = self._clip_cells(*layout.box(level.extent))
                others = [other for other in axes if other != axis]
                lines, boxes = _place_points(boxes_, others, np.linspace(-1, 1, _PROBE_COUNTS[len(others)]))
                hits, _ = self._intersect(level, axis, lines, boxes_[:, axis, boxes])
                normals = unit_normals(np, level, self._expand(hits))[self._axes]
                # The tangential shifts reach the cells on both sides of a face, and both walls at a corner.
                for shift in tensor([np.array([-1, 1])] * len(axes)).T:
                    sides = [hits + self._nudges * (sign * 4 * normals + shift[:, None] / 2) for sign in (1, -1)]
                    samples += sides
                    sample_leaves += map(tree.locate, sides)
        points, leaves = np.hstack(samples), np.concatenate(sample_leaves)
        is_within = ((points > tree.corners[0, :, :1]) & (points < tree.corners[1, :, :1])).all(axis=0)
        points, leaves = points[:, is_within], leaves[is_within]
        keys, inverse = np.unique(
            leaves * (self._material_count + 1) + self._get_labels(points) + 1, return_inverse=True
        )
        bounds = _bound_points(points, inverse, len(keys))
        leaves, labels = np.divmod(keys, self._material_count + 1)
        is_element = labels > 0
        self.leaves, self.materials = leaves[is_element], labels[is_element] - 1
        self.is_cut = np.bincount(leaves)[self.leaves] > 1
        bounds, corners = bounds[:, :, is_element], tree.corners[:, :, self.leaves]
        padded = bounds + np.array([-1, 1])[:, None, None] * np.maximum(
            np.diff(bounds, axis=0) / 16, np.diff(corners, axis=0) / 200
        )
        self.bounds = np.where(self.is_cut, padded.clip(*corners), corners)

    @cached_property
    def table(self) -> np.ndarray:
        """The elements of each node, as `CellNetwork.elements` has them."""
        table = np.where(self.tree.is_leaf[:, None], self._table, 0)
        for material, column in enumerate(table.T):
            missing, candidates = np.flatnonzero(column < 0), np.flatnonzero(self.materials == material)
            centres = self.bounds[:, :, candidates].mean(axis=0)
            for leaves in np.array_split(missing, 1 + len(missing) // 256) if len(candidates) else ():
                offsets = self.tree.corners[:, :, leaves].mean(axis=0)[:, :, None] - centres[:, None]
                column[leaves] = ~candidates[(offsets**2).sum(axis=0).argmin(axis=1)]
        return table

    def locate(self, points: np.ndarray) -> np.ndarray:
        """Return the element of each point. For a point on a wall, it is one on the inner side."""
        materials = self._layout.materials.at(np, self._expand(points)) if self._layout.materials else 0
        materials = np.broadcast_to(materials, points.shape[1])
        elements = self._table[self.tree.locate(points), materials]
        if not len(missing := np.flatnonzero(elements < 0)):
            return elements
        for shift in tensor([np.array([-1, 1])] * len(points)).T:
            leaves = self.tree.locate(points[:, missing] + shift[:, None] * self._nudges)
            elements[missing] = np.maximum(elements[missing], self._table[leaves, materials[missing]])
        missing = np.flatnonzero(elements < 0)
        elements[missing] = ~self.table[self.tree.locate(points[:, missing]), materials[missing]]
        return elements

    def _clip_cells(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the leaves that touch a box of the model's axes, and their parts within it."""
        corners = self.tree.corners[:, :, self.tree.leaves]
        lower, upper = lower[self._axes, None], upper[self._axes, None]
        mask = ((corners[0] <= upper + self._nudges) & (corners[1] >= lower - self._nudges)).all(axis=0)
        return self.tree.leaves[mask], corners[:, :, mask].clip(lower, upper)

    def _intersect(self, level: Level, axis: int, lines: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where lines along `axis` meet `level` between their `ends`, and the index of each point's line."""
        indices, values = level.roots(self._expand(lines), self._axes[axis], *self._layout.ends[:, self._axes[axis]])
        mask = (values >= ends[0, indices] - self._nudges[axis]) & (values <= ends[1, indices] + self._nudges[axis])
        points = lines[:, indices[mask]]
        points[axis] = values[mask]
        return points, indices[mask]

    def sample_interior(self, elements: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return Gauss points in `elements`, their elements, and their weights.

        In a cut cell, each line along the last axis has its points on the stretch that is in the element.
        """
        *others, last = range(len(self._axes))
        starts, boxes, areas = _place_gauss_points(self.bounds[:, :, elements], others, count)
        lines, elements = np.array([starts, starts]), elements[boxes]
        lines[:, last] = self.bounds[:, last, elements]

        def is_inside(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
            return self._get_labels(points) == self.materials[elements[indices]]

        points, indices, lengths = _sample_boxes(lines, [last], count, is_inside, self.is_cut[elements])
        return points, elements[indices], areas[indices] * lengths / self.widths[:, elements[indices]].prod(axis=0)

    def sample_faces(self, axis: int, count: int) -> FacePoints:
        is_periodic = self.structure.space_coordinates[axis].periodic
        pairs = self._table[np.array(self.tree.find_neighbours(axis, is_periodic))].reshape(2, -1)
        pairs, others = pairs[:, pairs.min(axis=0) >= 0], [other for other in range(len(self._axes)) if other != axis]
        boxes = np.array([self.bounds[0][:, pairs].max(axis=1), self.bounds[1][:, pairs].min(axis=1)])
        boxes[:, axis], above_values = self.corners[1, axis, pairs[0]], self.corners[0, axis, pairs[1]]
        is_cut, nudge = self.is_cut[pairs].any(axis=0), self._nudges * (np.arange(len(self._axes)) == axis)[:, None]

        def is_inside(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
            above, materials = points.copy(), self.materials[pairs[0, indices]]
            above[axis] = above_values[indices]
            return (self._get_labels(points - nudge) == materials) & (self._get_labels(above + nudge) == materials)

        points, indices, weights = _sample_boxes(boxes, others, count, is_inside, is_cut)
        above, elements = points.copy(), pairs[:, indices]
        above[axis] = above_values[indices]
        return FacePoints(points, above, elements, weights / self.widths[others][:, elements].min(axis=1).prod(axis=0))

    def sample_region(self, faces: Sequence[Face], where: Formula, count: int) -> Cloud:
        """Return points on the sides, walls, interfaces, lines or single points on which a condition holds."""
        clouds = [Cloud(np.zeros((len(self._axes), 0)), np.zeros((len(self._axes), 0)), np.zeros(0))]
        for piece in (piece for face in faces for piece in self.structure.list_pieces(face)):
            free = [self._axes.index(a) for a in self._layout.free_axes(piece.face) if a in self._axes]
            if piece.level is None:
                clouds.append(self._sample_piece(piece, None, free, where, count))
            for axis in map(self._axes.index, piece.level.axes if piece.level else ()):
                if piece.level and (axis in free or len(piece.level.axes) == 1):
                    clouds.append(self._sample_piece(piece, axis, [a for a in free if a != axis], where, count))
        return Cloud(*(np.concatenate(arrays, axis=-1) for arrays in zip(*clouds, strict=True)))

    def _sample_piece(self, piece: Piece, axis: int | None, spread: list[int], where: Formula, count: int) -> Cloud:
        """Sample a piece at Gauss points along the axes `spread`, projected onto its level along `axis`."""
        leaves, boxes = self._clip_cells(piece.lower, piece.upper)
        where_symbols = {symbol.name for symbol in where.program.inputs}
        has_static_where = where_symbols and not any(
            c.name in where_symbols for a, c in enumerate(self._layout.coordinates) if a not in self._axes
        )

        def project(lines: np.ndarray, indices: np.ndarray) -> tuple[Cloud, np.ndarray]:
            points, line_indices = lines, np.arange(len(indices))
            if piece.level and axis is not None:
                points, line_indices = self._intersect(piece.level, axis, lines, boxes[:, axis, indices])
            points = self._expand(points)
            normals = unit_normals(np, piece.level, points) if piece.level else np.zeros_like(points)
            points, normals, line_indices = self._layout.kept(piece, Cloud(points, normals, line_indices))
            mask = where.value(np, {}, points, normals) != 0 if has_static_where else True
            points, normals = points[self._axes], normals[self._axes]
            mask &= self.tree.locate(points - self._nudges * normals) == leaves[indices[line_indices]]
            return Cloud(points[:, mask], normals[:, mask], mask[mask]), line_indices[mask]

        def has_point(lines: np.ndarray, indices: np.ndarray) -> np.ndarray:
            return np.bincount(project(lines, indices)[1], minlength=len(indices)) > 0

        needs_probe = np.full(len(leaves), bool(piece.level or has_static_where or self.is_cut.any()))
        lines, indices, weights = _sample_boxes(boxes, spread, count, has_point, needs_probe)
        cloud, line_indices = project(lines, indices)
        widths = np.diff(self.tree.corners[:, :, leaves[indices[line_indices]]], axis=0)[0]
        weights = weights[line_indices] / widths[spread].prod(axis=0)
        if axis is not None:  # Over all axes, these shares of the surface add up to all of it.
            weights = weights * abs(cloud.normals * widths)[axis] / np.linalg.norm(cloud.normals * widths, axis=0)
        return cloud._replace(weights=weights).only(weights > 0)

    def shift_inward(self, cloud: Cloud, faces: Sequence[Face]) -> np.ndarray:
        """Return the points just inside the domain, where they identify their elements."""
        is_wall = not any(isinstance(face.surface, Interface) for face in faces)
        return cloud.positions - is_wall * self._nudges * cloud.normals


def _place_points(boxes: np.ndarray, axes: list[int], nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the tensor grid of `nodes` along `axes` in each box, and each point's box. Other axes are centred."""
    local = np.zeros((boxes.shape[1], len(nodes) ** len(axes)))
    local[axes] = tensor([nodes] * len(axes))
    points = boxes[0, :, :, None] + (boxes[1] - boxes[0])[:, :, None] * (local[:, None] + 1) / 2
    return points.reshape(len(local), -1), np.arange(boxes.shape[2]).repeat(local.shape[1])


def _place_gauss_points(boxes: np.ndarray, axes: list[int], count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_place_points`, and also the length, area or volume that each point stands for."""
    nodes, weights = get_gauss_rule(count)
    measures = (boxes[1] - boxes[0])[axes].prod(axis=0)
    return *_place_points(boxes, axes, nodes), np.outer(measures, tensor([weights] * len(axes)).prod(axis=0)).ravel()


def _bound_points(points: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
    bounds = np.full((2, len(points), group_count), np.inf) * np.array([1, -1])[:, None, None]
    for axis, row in enumerate(points):
        np.minimum.at(bounds[0, axis], groups, row)
        np.maximum.at(bounds[1, axis], groups, row)
    return bounds


def _sample_boxes(
    boxes: np.ndarray, axes: list[int], count: int, predicate: Predicate, needs_probe: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Gauss points along `axes`, their boxes and their measures, in the part of each box that meets `predicate`.

    Boxes for which `needs_probe` is false meet it everywhere.
    """
    boxes, probed = boxes.copy(), np.flatnonzero(needs_probe & (boxes[1] > boxes[0])[axes].all(axis=0))
    if len(probed) and axes:
        probe_count = _PROBE_COUNTS[len(axes)]
        points, indices = _place_points(boxes[:, :, probed], axes, np.linspace(-1, 1, probe_count) * (1 - 1e-6))
        mask = predicate(points, probed[indices])
        bounds, corners = _bound_points(points[:, mask], indices[mask], len(probed)), boxes[:, :, probed]
        margins = np.array([-0.5, 0.5])[:, None, None] * (corners[1] - corners[0]) / (probe_count - 1)
        boxes[np.ix_([0, 1], axes, probed)] = (bounds + margins).clip(*corners)[:, axes]
    present = np.flatnonzero((boxes[1] > boxes[0])[axes].all(axis=0))
    points, indices, measures = _place_gauss_points(boxes[:, :, present], axes, count)
    indices = present[indices]
    mask = ~needs_probe[indices]
    if not mask.all():
        mask[~mask] = predicate(points[:, ~mask], indices[~mask])
    return points[:, mask], indices[mask], measures[mask]
