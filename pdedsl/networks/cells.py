"""A network with one small layer of polynomial features in each cell of a space-time partition."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from types import ModuleType

import numpy as np

from pdedsl.geometry.materials import Materials
from pdedsl.networks.base import Array, Jets, Orders
from pdedsl.networks.polynomials import evaluate_features


def descend_tree(
    xp: ModuleType, split_axes: Array, split_values: Array, children: Array, nodes: Array, points: Array, depth: int
) -> Array:
    """Return the leaf below each of `nodes` that holds the matching column of `points`.

    Node `i` sends a point to `children[i]` if its coordinate `split_axes[i]` is below `split_values[i]`, and otherwise
    to `children[i] + 1`. A leaf is its own child and has an infinite split value.
    """
    columns = xp.arange(points.shape[1])

    def descend_level(_: object, current: Array) -> Array:
        return children[current] + (points[split_axes[current], columns] >= split_values[current])

    if xp is not np:
        import jax

        return jax.lax.fori_loop(0, depth, descend_level, nodes)
    for level in range(depth):
        nodes = descend_level(level, nodes)
    return nodes


@dataclass(frozen=True, eq=False)
class CellNetwork:
    """Each time slab has a binary space partition, and each leaf an element for each material in it.

    The parameters are `(elements, outputs, features)`, flattened. An ODE has one element in each slab.
    """

    time_axis: int
    """-1 for a steady problem, which has one slab."""
    edges: np.ndarray
    """The times between consecutive slabs."""
    roots: np.ndarray
    split_axes: np.ndarray
    split_values: np.ndarray
    children: np.ndarray
    depth: int
    elements: np.ndarray
    """Shaped `(nodes, materials)`. A leaf outside a material has `~index` of the nearest element in it. Any other
    node has the first element of its slab."""
    lower: np.ndarray
    upper: np.ndarray
    """The corners of each element, shaped `(elements, axes)`."""
    exponents: np.ndarray
    """The degree of each feature along each axis, shaped `(features, axes)`."""
    periods: np.ndarray
    """The start and the length of each axis, shaped `(2, axes)`. The length is 0 unless the axis is periodic."""
    materials: Materials | None
    outputs: int
    training: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    """A row for each slab: the local tolerance, the error indicators in space and time, and each unknown's scale."""

    @property
    def size(self) -> int:
        return len(self.lower) * self.outputs * len(self.exponents)

    @property
    def width(self) -> int:
        return max(2, len(self.exponents) // 8)

    def describe(self) -> str:
        space_exponents = self.exponents[:, np.arange(self.exponents.shape[1]) != self.time_axis]
        slabs = describe_slabs(len(self.roots)) if self.time_axis >= 0 else ""
        if not space_exponents.size:
            return f"legendre(degree={self.exponents.max()}){slabs}"
        first_elements = self.elements[self.roots, 0]
        count = np.diff(first_elements, append=len(self.lower)).max()
        return f"cells(count={count}, degree={space_exponents.max()}){slabs}"

    def init(self, normals: Array) -> Array:
        return 0 * normals

    def row_gradients(self, xp: ModuleType, params: Array, points: Array, cotangents: Jets) -> Array:
        raise NotImplementedError("the Jacobian of a cell network is assembled in blocks")

    def _locate(self, xp: ModuleType, roots: Array, points: Array) -> Array:
        """Return the element of each point. A point on a wall may be in a leaf outside, so its surroundings count."""
        split_axes, split_values, children = map(xp.asarray, (self.split_axes, self.split_values, self.children))
        materials = self.materials.at(xp, points) if self.materials else xp.zeros_like(roots)

        def find_elements(columns: Array, offset: np.ndarray) -> Array:
            shifted = points[:, columns] + offset[:, None]
            leaves = descend_tree(xp, split_axes, split_values, children, roots[columns], shifted, self.depth)
            return xp.asarray(self.elements)[leaves, materials[columns]]

        elements = find_elements(slice(None), np.zeros(len(points)))
        for offset in self._wall_offsets:
            if xp is not np:
                found = find_elements(slice(None), offset)
                elements = xp.where((elements < 0) & (found >= 0), found, elements)
            elif len(missing := np.flatnonzero(elements < 0)):
                found = find_elements(missing, offset)
                elements[missing] = np.where(found >= 0, found, elements[missing])
        return xp.where(elements < 0, ~elements, elements)

    @cached_property
    def _wall_offsets(self) -> list[np.ndarray]:
        extents = self.upper.max(axis=0) - self.lower.min(axis=0)
        signs = product(*([0] if axis == self.time_axis else [-1, 1] for axis in range(len(extents))))
        offsets = [size * extents * direction for size, direction in product((1e-12, 1e-6), signs)]
        return offsets if self.elements.min() < 0 else []

    def jets(self, xp: ModuleType, params: Array, points: Array, orders: Iterable[Orders]) -> Jets:
        starts, lengths = self.periods[:, :, None]
        if lengths.any():
            points = xp.where(lengths > 0, starts + (points - starts) % np.where(lengths > 0, lengths, 1), points)
        nodes = xp.asarray(self.roots)[xp.searchsorted(xp.asarray(self.edges), points[self.time_axis])]
        elements = self._locate(xp, nodes, points)
        lower, upper = xp.asarray(self.lower)[elements].T, xp.asarray(self.upper)[elements].T
        local_points, jets = ((points - lower) - (upper - points)) / (upper - lower), {}
        coefficients = params.reshape(len(self.lower), self.outputs, -1)[elements]
        for order in orders:
            features = evaluate_features(xp, local_points, self.exponents, order)
            factors = ((2 / (upper - lower)) ** np.array(order)[:, None]).prod(axis=0)
            jets[order] = factors * xp.einsum("puf,pf->up", coefficients, features)
        return jets


def describe_slabs(count: int) -> str:
    return f" in {count} window{'s' * (count > 1)}"
