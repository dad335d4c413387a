"""The rows of a cell network's loss, in blocks of equal size that each read one element or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.compiler.kernels import PointwiseKernel
from pdedsl.discretization.cell_mesh import CellMesh
from pdedsl.geometry.sampling import tensor
from pdedsl.lowering.fields import Beside
from pdedsl.networks.base import Orders
from pdedsl.networks.polynomials import evaluate_features, get_gauss_rule

CONTINUITY = -1
"""In place of a term's index, for the jumps across faces."""
MEAN_WEIGHT = 30.0
"""The factor on the mean of a residual over a cell or a face. That mean is a source whose effect reaches the whole
domain, while the rest acts within a cell's width. Without it, a fine mesh loses mass and load."""
_CHUNK_LENGTHS = 1024, 8192
"""Of a kernel: for few points, and for the interior of a plane or a solid."""


@dataclass(frozen=True)
class CellRead:
    side: int
    """Which of a block's elements is read."""
    unknown: int
    space_orders: Orders
    time_order: int


class JumpKernel:
    """The jumps across a face of each unknown and of its normal derivatives below those in the equations."""

    def __init__(self, structure: ProblemStructure, axis: int) -> None:
        directions = np.eye(len(structure.space_axes), dtype=int)
        self.reads = [
            CellRead(side, unknown, tuple((order * directions[axis]).tolist()), 0)
            for unknown, count in enumerate(structure.space_orders[:, axis])
            for order in range(count)
            for side in (0, 1)
        ]
        self.terms = [CONTINUITY] * (len(self.reads) // 2)
        self.entries = [(index // 2, index) for index in range(len(self.reads))]

    def linearize(self, inputs: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, signs = inputs[: len(self.reads)], np.resize([1.0, -1.0], (len(self.reads), 1, 1, 1))
        return values[::2] - values[1::2], np.broadcast_to(signs, values.shape)


class CellKernels:
    """The compiled kernels of a problem, which all its meshes share."""

    def __init__(self, structure: ProblemStructure) -> None:
        self.structure, site_of = structure, structure.system.site_of
        conditions = [term for term in structure.slab_terms if term not in structure.equations]
        self.interior = PointwiseKernel(structure, structure.equations, _CHUNK_LENGTHS[len(structure.space_axes) > 1])
        self.conditions = {
            site: PointwiseKernel(structure, [term for term in conditions if site_of[term] == site], _CHUNK_LENGTHS[0])
            for site in dict.fromkeys(site_of[term] for term in conditions)
        }
        self.jumps = [JumpKernel(structure, axis) for axis in range(len(structure.space_axes))]


@dataclass(frozen=True, eq=False)
class RowGroup:
    """Blocks with the same kernel, ordered by their first element. Point arrays are shaped `(..., blocks, points)`."""

    mesh: CellMesh
    exponents: np.ndarray
    kernel: PointwiseKernel | JumpKernel
    reads: Sequence[CellRead]
    elements: np.ndarray
    """Shaped `(sides, blocks)`."""
    local_points: np.ndarray
    """Shaped `(sides, axes, blocks, points)`, in [-1, 1]. It has one block if they are the same in all."""
    positions: np.ndarray
    normals: np.ndarray
    weights: np.ndarray
    """Zero for the points that pad a block."""

    @cached_property
    def _tables(self) -> dict[tuple[int, Orders], tuple[np.ndarray, np.ndarray]]:
        return {}

    def get_table(self, side: int, orders: Orders) -> tuple[np.ndarray, np.ndarray]:
        """Return a derivative of the features: `(blocks or 1, points, features)` values, and each block's factor."""
        if (side, orders) not in self._tables:
            lower, upper = self.mesh.bounds[:, :, self.elements[side]]
            factors = ((2 / (upper - lower)) ** np.array(orders)[:, None]).prod(axis=0)
            self._tables[side, orders] = evaluate_features(np, self.local_points[side], self.exponents, orders), factors
        return self._tables[side, orders]

    def evaluate(self, side: int, orders: Orders, coefficients: np.ndarray) -> np.ndarray:
        """Map `coefficients`, shaped `(k, elements, features)`, to a derivative shaped `(blocks, k, points)`."""
        table, factors = self.get_table(side, orders)
        local = coefficients.swapaxes(0, 1)[self.elements[side]] * factors[:, None, None]
        if len(table) > 1:
            return local @ table.mT
        return (local.reshape(-1, local.shape[2]) @ table[0].T).reshape(*local.shape[:2], -1)

    def pull_back(self, side: int, orders: Orders, cotangents: np.ndarray) -> np.ndarray:
        """Apply the transpose of `evaluate` block by block, which gives `(blocks, k, features)`."""
        table, factors = self.get_table(side, orders)
        if len(table) > 1:
            return cotangents @ table * factors[:, None, None]
        products = cotangents.reshape(-1, cotangents.shape[2]) @ table[0]
        return products.reshape(*cotangents.shape[:2], -1) * factors[:, None, None]

    @cached_property
    def _mean_vectors(self) -> np.ndarray:
        return np.sqrt(self.weights / (self.weights.sum(axis=1, keepdims=True) + 1e-300))

    def emphasize_means(self, rows: np.ndarray) -> np.ndarray:
        """Multiply each block's mean by `MEAN_WEIGHT`, in weighted residuals shaped `(..., blocks, nodes, points)`."""
        vectors = self._mean_vectors[:, None]
        return rows + ((MEAN_WEIGHT - 1) * np.vecdot(rows, vectors))[..., None] * vectors

    def emphasize_jacobian_means(self, blocks: slice, jacobians: np.ndarray) -> None:
        """Do the same in place, in an array shaped `(..., blocks, points, columns)`."""
        vectors = self._mean_vectors[blocks]
        jacobians += vectors[:, :, None] * ((MEAN_WEIGHT - 1) * vectors[:, None] @ jacobians)

    @cached_property
    def _scatter_matrices(self) -> list:
        from scipy.sparse import csr_array

        blocks, shape = np.arange(self.elements.shape[1]), (len(self.mesh.leaves), self.elements.shape[1])
        return [csr_array((np.ones(len(blocks)), (elements, blocks)), shape) for elements in self.elements]

    def sum_by_element(self, side: int, values: np.ndarray) -> np.ndarray:
        """Sum `values`, shaped `(blocks, ...)`, into `(elements, ...)`."""
        return (self._scatter_matrices[side] @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


def create_interior_groups(kernels: CellKernels, mesh: CellMesh, exponents: np.ndarray) -> list[RowGroup]:
    """Return the rows of the equations: one group for the uncut cells, and one for the cut ones."""
    structure, kernel, axis_count = mesh.structure, kernels.interior, exponents.shape[1]
    count, groups = int(exponents.max()) + (2 if axis_count < 3 else 1), []
    is_local = all(pin is None for read in kernel.reads for pin in read.place)
    for is_cut in np.unique(mesh.is_cut).tolist():
        elements = np.flatnonzero(mesh.is_cut == is_cut)
        points, owners, weights = mesh.sample_interior(elements, count + 2 * is_cut)
        if is_cut or not is_local:
            arrays = points, np.zeros_like(points), weights
            groups += _create_term_group(mesh, exponents, kernel, *arrays, owners)
            continue
        local_points = tensor([get_gauss_rule(count)[0]] * axis_count)[None, :, None]
        reads = [
            CellRead(0, r.unknown, structure.get_space_orders(r), structure.get_time_order(r)) for r in kernel.reads
        ]
        positions, weights = points.reshape(axis_count, len(elements), -1), weights.reshape(len(elements), -1)
        arrays = positions, np.zeros((axis_count, 1, 1)), weights
        groups.append(RowGroup(mesh, exponents, kernel, reads, elements[None], local_points, *arrays))
    return groups


def create_surface_groups(kernels: CellKernels, mesh: CellMesh, exponents: np.ndarray) -> list[RowGroup]:
    """Return the rows of the conditions, and of the jumps across faces."""
    degree, groups = int(exponents.max()), []
    for index, kernel in kernels.conditions.items():
        site = mesh.structure.system.sites[index]
        cloud = mesh.sample_region(site.faces, site.where, degree + 2)
        owners = mesh.locate(mesh.shift_inward(cloud, site.faces))
        groups += _create_term_group(mesh, exponents, kernel, *cloud, owners)
    for axis, jumps in enumerate(kernels.jumps):
        faces = mesh.sample_faces(axis, degree + 1)
        if jumps.reads and len(faces.weights):
            arrays = faces.elements, np.array([faces.below, faces.above]), faces.below, 0 * faces.below, faces.weights
            groups.append(_pack_blocks(mesh, exponents, jumps, jumps.reads, *arrays))
    return groups


def _create_term_group(
    mesh: CellMesh,
    exponents: np.ndarray,
    kernel: PointwiseKernel,
    positions: np.ndarray,
    normals: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
) -> list[RowGroup]:
    """Return the group of `kernel` at points that lie in the elements `owners`, or none if there are no points."""
    structure, reads, sides = mesh.structure, [], list[tuple[np.ndarray, np.ndarray]]()
    if not len(weights):
        return []
    if kernel.terms[0] in structure.equations:
        sides.append((positions, owners))
    for read in kernel.reads:
        points = structure.locate_read(read, structure.insert_time(positions, structure.start))[structure.space_axes]
        is_moved = isinstance(read.place, Beside) or not np.array_equal(points, positions)
        if (side := next((i for i, (known, _) in enumerate(sides) if np.array_equal(known, points)), None)) is None:
            side = len(sides)
            sides.append((points, mesh.locate(points) if is_moved else owners))
        reads.append(CellRead(side, read.unknown, structure.get_space_orders(read), structure.get_time_order(read)))
    read_points, elements = map(np.array, zip(*sides, strict=True))
    arrays = elements, read_points, positions, normals, weights
    return [_pack_blocks(mesh, exponents, kernel, reads, *arrays)]


def _pack_blocks(
    mesh: CellMesh,
    exponents: np.ndarray,
    kernel: PointwiseKernel | JumpKernel,
    reads: Sequence[CellRead],
    elements: np.ndarray,
    read_points: np.ndarray,
    positions: np.ndarray,
    normals: np.ndarray,
    weights: np.ndarray,
) -> RowGroup:
    """Arrange listed points in one block for each element or pair of them. A block is padded with its last point."""
    keys = elements[0] * len(mesh.leaves) + elements[-1]
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    indices, stops = starts[:, None] + np.arange(counts.max()), (starts + counts)[:, None]
    columns = order[np.minimum(indices, stops - 1)]
    block_elements, points = elements[:, columns[:, 0]], read_points[:, :, columns]
    lower, upper = mesh.bounds[:, :, block_elements, None].swapaxes(1, 2)
    arrays = positions[:, columns], normals[:, columns], weights[columns] * (indices < stops)
    local_points = ((points - lower) - (upper - points)) / (upper - lower)
    return RowGroup(mesh, exponents, kernel, reads, block_elements, local_points, *arrays)
