"""A binary space partition of a box. Its leaves are the cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdedsl.networks.cells import descend_tree


@dataclass(frozen=True, eq=False)
class CellTree:
    """The arrays have an entry for each node, as `descend_tree` describes. Node 0 is the root."""

    split_axes: np.ndarray
    split_values: np.ndarray
    children: np.ndarray
    depths: np.ndarray
    corners: np.ndarray
    """Shaped `(2, axes, nodes)`: the lower and the upper corner."""

    @staticmethod
    def create_root(ends: np.ndarray) -> CellTree:
        zero = np.zeros(1, int)
        return CellTree(zero, np.full(1, np.inf), zero, zero, ends[:, :, None])

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return np.isinf(self.split_values)

    @cached_property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.is_leaf)

    def locate(self, points: np.ndarray) -> np.ndarray:
        """Return the leaf of each point. One beyond the box has the nearest leaf."""
        roots = np.zeros(points.shape[1], int)
        return descend_tree(np, self.split_axes, self.split_values, self.children, roots, points, self.depths.max())

    def split(self, leaves: np.ndarray, axis: int, values: np.ndarray | None = None) -> CellTree:
        """Split `leaves` along `axis` at `values`, or in the middle. Their children are appended in that order."""
        values = self.corners[:, axis, leaves].mean(axis=0) if values is None else values
        new_nodes = len(self.children) + np.arange(2 * len(leaves))
        corners = self.corners[:, :, leaves].repeat(2, axis=2)
        corners[1, axis, ::2] = corners[0, axis, 1::2] = values
        tree = CellTree(
            np.append(self.split_axes, 0 * new_nodes),
            np.append(self.split_values, np.full(len(new_nodes), np.inf)),
            np.append(self.children, new_nodes),
            np.append(self.depths, self.depths[leaves].repeat(2) + 1),
            np.concatenate([self.corners, corners], axis=2),
        )
        tree.split_axes[leaves], tree.split_values[leaves], tree.children[leaves] = axis, values, new_nodes[::2]
        return tree

    def bisect(self, leaves: np.ndarray, axis_masks: np.ndarray) -> CellTree:
        """Halve each of `leaves` along every axis for which its column of `axis_masks` is true."""
        tree = self
        for axis in range(len(axis_masks)):
            mask, first_child = axis_masks[axis], len(tree.children)
            tree = tree.split(leaves[mask], axis)
            leaves = np.append(leaves[~mask], np.arange(first_child, len(tree.children)))
            axis_masks = np.hstack([axis_masks[:, ~mask], axis_masks[:, mask].repeat(2, axis=1)])
        return tree

    def merge(self, parents: np.ndarray) -> CellTree:
        """Turn `parents`, whose children are leaves, into leaves."""
        is_kept, children, values = np.ones(len(self.children), bool), self.children.copy(), self.split_values.copy()
        is_kept[children[parents]] = is_kept[children[parents] + 1] = False
        children[parents], values[parents] = parents, np.inf
        return replace(
            self,
            split_axes=self.split_axes[is_kept],
            split_values=values[is_kept],
            children=(np.cumsum(is_kept) - 1)[children[is_kept]],
            depths=self.depths[is_kept],
            corners=self.corners[:, :, is_kept],
        )

    def find_overlaps(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs of a box, of those shaped `(axes, n)`, and a leaf that it overlaps.

        A box that is flat on a face between leaves overlaps those above that face.
        """
        boxes, nodes = np.arange(lower.shape[1]), np.zeros(lower.shape[1], int)
        for _ in range(self.depths.max()):
            axes, values = self.split_axes[nodes], self.split_values[nodes]
            is_below = lower[axes, boxes] < values
            is_above = ~is_below | (upper[axes, boxes] > values)
            boxes = np.append(boxes[is_below], boxes[is_above])
            nodes = np.append(self.children[nodes[is_below]], self.children[nodes[is_above]] + 1)
        return boxes, nodes

    def find_neighbours(self, axis: int, is_periodic: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs of leaves that share a part of a face across `axis`: those below it, and those above."""
        start, end = self.corners[:, axis, 0]
        leaves = self.leaves[is_periodic | (self.corners[1, axis, self.leaves] < end)]
        lower, upper = self.corners[:, :, leaves]
        lower[axis] = upper[axis] = np.where(upper[axis] < end, upper[axis], start)
        boxes, neighbours = self.find_overlaps(lower, upper)
        return leaves[boxes], neighbours
