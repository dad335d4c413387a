"""Polynomials of one total degree on the cells of an adaptive tree, refined where the loss is largest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pdedsl.analysis.features import FeatureBoxes
from pdedsl.analysis.structure import ProblemStructure
from pdedsl.discretization.cell_mesh import CellMesh
from pdedsl.discretization.cell_network import build_cell_network, extract_trees
from pdedsl.discretization.cell_problem import CellLinearization, CellProblem, Factorization
from pdedsl.discretization.cell_rows import CellKernels, RowGroup, create_interior_groups, create_surface_groups
from pdedsl.discretization.cell_tree import CellTree
from pdedsl.discretization.space import (
    Adaptation,
    SlabSolution,
    Space,
    SpaceFunction,
    StructuredNetwork,
    UnsuitableSpaceError,
)
from pdedsl.discretization.time_slab import TimeSlab
from pdedsl.geometry.levels import Sphere
from pdedsl.networks.cells import CellNetwork
from pdedsl.networks.polynomials import evaluate_features, get_total_degree_exponents
from pdedsl.optimization.linear_solvers.multifrontal import EliminationTree

_FIRST_DEGREES, _DEGREE_STEPS, _MAX_DEGREES = (8, 6, 4), (2, 2, 1), (24, 16, 9)
"""By the number of axes, for equations of order 2 or less."""
_MIN_CELL_COUNTS = (4, 4, 2)
"""Along each axis."""
_MAX_BREAKPOINTS = (200, 8, 4)
_MAX_ASPECT_RATIO = 30
"""A box that is longer than this is taken to have unlike units along its axes."""
_MAX_MATRIX_SIZE = 4e7
"""The elements times their squared parameter count. A factorization takes about 100 bytes for each."""
_MIN_WIDTH = 1e-9
"""Of a cell, relative to the largest value of the coordinate."""
_MARKED_FRACTION = 0.9
"""Each refinement splits the cells that hold at most this fraction of the squared indicator (Dörfler marking)."""


def create_cell_space(structure: ProblemStructure) -> CellSpace:
    """Return the first space: cells that are about as long as wide, with faces on the jumps in the data."""
    layout, axes, kind = structure.layout, structure.space_axes, len(structure.space_axes) - 1
    tree = CellTree.create_root(layout.ends[:, axes])
    levels = (*(layout.shape.walls if layout.shape else ()), *(layout.materials.levels if layout.materials else ()))
    for index, axis in enumerate(axes):
        planes = [
            value
            for level in levels
            if level.axes == (axis,)
            for value in level.roots(layout.ends[:1].T, axis, *layout.ends[:, axis])[1].tolist()
        ]
        tree = _split_at(
            tree, index, list(dict.fromkeys(planes + structure.breakpoints[axis]))[: _MAX_BREAKPOINTS[kind]]
        )
    max_widths = layout.lengths[axes] / _MIN_CELL_COUNTS[kind]
    has_length = structure.space_orders.any(axis=0)
    if has_length.any() and max_widths[has_length].max() < _MAX_ASPECT_RATIO * max_widths[has_length].min():
        max_widths[has_length] = np.minimum(max_widths[has_length], 2 * max_widths[has_length].min())
    boxes = [(*layout.ends[:, axes], 1.001 * max_widths)]
    for sphere in (level for level in levels if isinstance(level, Sphere)):
        widths = np.where(np.isin(axes, sphere.axes), 1.5 * sphere.radius, np.inf)
        boxes.append((*np.array(layout.box(sphere.extent))[:, axes], widths))
    degree = _FIRST_DEGREES[kind] + max(int(structure.space_orders.max()) - 2, 0)
    lower, upper, max_widths = np.transpose(boxes, (1, 2, 0))
    tree = _limit_widths(tree, lower, upper, max_widths, max_leaf_count=10_000)
    return CellSpace(CellKernels(structure), CellMesh(structure, tree), degree, len(tree.children))


def _split_at(tree: CellTree, axis: int, values: list[float]) -> CellTree:
    """Put faces at `values` along `axis`, the middle one first so that the tree stays shallow."""
    if not values:
        return tree
    values, middle = sorted(values), len(values) // 2
    lower, upper = tree.corners[:, axis, tree.leaves]
    margin = _MIN_WIDTH * abs(tree.corners[:, axis, 0]).max()
    leaves = tree.leaves[(lower + margin < values[middle]) & (values[middle] < upper - margin)]
    tree = tree.split(leaves, axis, np.full(len(leaves), values[middle]))
    return _split_at(_split_at(tree, axis, values[:middle]), axis, values[middle + 1 :])


def _limit_widths(
    tree: CellTree, lower: np.ndarray, upper: np.ndarray, max_widths: np.ndarray, max_leaf_count: float
) -> CellTree:
    """Halve the cells that overlap each box until they are no wider than its column of `max_widths`."""
    while True:
        boxes, leaves = tree.find_overlaps(lower, upper)
        masks = np.zeros(tree.corners.shape[1:], bool)
        axes, pairs = np.nonzero(np.diff(tree.corners[:, :, leaves], axis=0)[0] > max_widths[:, boxes])
        masks[axes, leaves[pairs]] = True
        if not len(marked := np.flatnonzero(masks.any(axis=0))):
            return tree
        tree = tree.bisect(marked, masks[:, marked])
        if len(tree.leaves) > max_leaf_count:
            raise UnsuitableSpaceError


@dataclass(frozen=True, eq=False)
class CellSpace:
    """Coefficients are shaped `(..., elements, features)`."""

    kernels: CellKernels
    mesh: CellMesh
    degree: int
    first_node_count: int
    """The nodes of the first tree, which are never merged."""
    factorization_cache: list[Factorization] = field(default_factory=list)
    """The latest factorization in this space. A space that is refined releases it."""
    tolerates_inexact_steps = True

    @property
    def structure(self) -> ProblemStructure:
        return self.kernels.structure

    @cached_property
    def exponents(self) -> np.ndarray:
        return get_total_degree_exponents(len(self.structure.space_axes), self.degree)

    @cached_property
    def interior_groups(self) -> list[RowGroup]:
        return create_interior_groups(self.kernels, self.mesh, self.exponents)

    @cached_property
    def groups(self) -> list[RowGroup]:
        return self.interior_groups + create_surface_groups(self.kernels, self.mesh, self.exponents)

    @property
    def point_count(self) -> int:
        return sum(int(np.count_nonzero(group.weights)) for group in self.interior_groups)

    @property
    def min_slab_growth(self) -> float:
        return 2.5 if self.structure.system.is_linear and len(self.mesh.widths) > 1 else 1.3

    @property
    def jump_wavenumber(self) -> float:
        """The normal derivative of a polynomial grows with the square of its degree."""
        return self.degree**2 / 4

    @cached_property
    def _elimination_trees(self) -> dict[int, EliminationTree]:
        return {}

    def get_elimination_tree(self, node_count: int) -> EliminationTree:
        if node_count not in self._elimination_trees:
            pairs = [
                group.elements.repeat(np.count_nonzero(group.weights, axis=1) * len(group.kernel.terms) * node_count, 1)
                for group in self.groups
                if len(group.elements) == 2
            ]
            row_pairs, centres = np.hstack([np.zeros((2, 0), int), *pairs]), self.mesh.corners.mean(axis=0).T
            self._elimination_trees[node_count] = EliminationTree(row_pairs, centres)
        return self._elimination_trees[node_count]

    @property
    def _max_element_count(self) -> float:
        structure = self.structure
        time_factor = 1 if structure.time_axis is None else 36 if len(structure.space_axes) == 1 else 9
        size = time_factor * (structure.unknown_count * len(self.exponents)) ** 2
        return min(_MAX_MATRIX_SIZE / size / (8 if len(structure.space_axes) == 3 else 1), 20_000)

    def _replace(self, tree: CellTree, degree: int) -> CellSpace:
        if tree is self.mesh.tree and degree == self.degree:
            return self
        self.factorization_cache.clear()
        mesh = self.mesh if tree is self.mesh.tree else CellMesh(self.structure, tree)
        return replace(self, mesh=mesh, degree=degree, factorization_cache=[])

    def choose_node_count(self, tolerance: float) -> int:
        digits = -np.log10(tolerance)
        return int(np.clip(round(0.6 * digits + 2.4 if len(self.mesh.widths) == 1 else 0.5 * digits + 1.1), 3, 8))

    def enrich(self, tolerance: float) -> CellSpace:
        kind = len(self.structure.space_axes) - 1
        step = _DEGREE_STEPS[kind] if self.structure.time_axis is None or not kind else 1
        # More digits are cheaper by a higher degree than by more cells.
        suited_degree = min(_FIRST_DEGREES[kind] + round(-np.log10(tolerance)) - 3, _MAX_DEGREES[kind] - 3 * step)
        space = self._replace(self.mesh.tree, max(self.degree + step, suited_degree))
        if space.degree > _MAX_DEGREES[kind] or len(space.mesh.leaves) > 2 * space._max_element_count:
            raise UnsuitableSpaceError
        return space

    def resolve_features(self, features: FeatureBoxes, coarser: Sequence[CellSpace]) -> CellSpace:
        axes = self.structure.space_axes
        arrays = features.lower[axes], features.upper[axes], features.spacings[axes] * self.degree
        return self._replace(_limit_widths(self.mesh.tree, *arrays, 4 * self._max_element_count), self.degree)

    @cached_property
    def _roots(self) -> list[np.ndarray]:
        """For each interior group, the square root of the fraction of the domain that each point stands for."""
        volumes = [g.weights * self.mesh.widths[:, g.elements[0], None].prod(axis=0) for g in self.interior_groups]
        return [np.sqrt(volume / sum(volume.sum() for volume in volumes)) for volume in volumes]

    @cached_property
    def unit_vector(self) -> np.ndarray:
        return np.concatenate([roots.ravel() for roots in self._roots])

    def _sample(self, source: CellSpace, coefficients: np.ndarray) -> list[np.ndarray]:
        """Return the values of a function in `source` at the interior points, shaped `(blocks, k, points)`."""
        flat, zeroth = coefficients.reshape(-1, *coefficients.shape[-2:]), (0,) * self.exponents.shape[1]
        if source.mesh is self.mesh and source.degree <= self.degree:
            flat = flat if source is self else np.pad(flat, ((0, 0), (0, 0), (0, len(self.exponents) - flat.shape[2])))
            return [group.evaluate(0, zeroth, flat) for group in self.interior_groups]
        if self._source_tables.get("source") is not source:
            self._source_tables.update(
                source=source, tables=[source._tabulate(g.positions) for g in self.interior_groups]
            )
        pairs = zip(self._source_tables["tables"], self.interior_groups, strict=True)
        return [(table @ flat.reshape(len(flat), -1).T).reshape(*g.weights.shape, -1).mT for table, g in pairs]

    @cached_property
    def _source_tables(self) -> dict:
        return {}

    def _tabulate(self, positions: np.ndarray) -> object:
        """Return the sparse matrix from coefficients to the values at `positions`."""
        from scipy.sparse import csr_array

        points, count = positions.reshape(len(positions), -1), len(self.exponents)
        lower, upper = self.mesh.bounds[:, :, elements := self.mesh.locate(points)]
        features = evaluate_features(
            np, (2 * points - lower - upper) / (upper - lower), self.exponents, (0,) * len(points)
        )
        columns, starts = elements[:, None] * count + np.arange(count), np.arange(len(elements) + 1) * count
        return csr_array((features.ravel(), columns.ravel(), starts), (len(elements), len(self.mesh.leaves) * count))

    def embed(self, source: CellSpace, coefficients: np.ndarray) -> np.ndarray:
        pairs = zip(self._sample(source, coefficients), self._roots, strict=True)
        vectors = [(values.swapaxes(0, 1) * roots).reshape(values.shape[1], -1) for values, roots in pairs]
        return np.hstack(vectors).reshape(*coefficients.shape[:-2], -1)

    def _integrate(self, values: list[np.ndarray], weights: list[np.ndarray]) -> np.ndarray:
        """Return the weighted sums of `values` times each feature, shaped `(elements, k, features)`."""
        zeroth, triples = (0,) * self.exponents.shape[1], zip(self.interior_groups, values, weights, strict=True)
        parts = [group.sum_by_element(0, group.pull_back(0, zeroth, v * w[:, None])) for group, v, w in triples]
        return np.sum(parts, axis=0)

    def multiply_mass(self, coefficients: np.ndarray) -> np.ndarray:
        moments = self._integrate(self._sample(self, coefficients), [roots**2 for roots in self._roots])
        return moments.swapaxes(0, 1).reshape(coefficients.shape)

    @cached_property
    def _cut_mass_inverses(self) -> np.ndarray:
        """On an uncut cell the features are orthonormal, and on a cut one nearly dependent."""
        group = self.interior_groups[-1]
        rows = group.get_table(0, (0,) * self.exponents.shape[1])[0] * np.sqrt(group.weights)[:, :, None]
        masses = group.sum_by_element(0, rows.mT @ rows)[self.mesh.is_cut]
        return np.linalg.inv(masses + (1e-12 * masses[:, :1, :1] + 1e-100) * np.eye(len(self.exponents)))

    def _fit(self, values: list[np.ndarray]) -> np.ndarray:
        """Return the L2 projection of values at the interior points, shaped `(k, elements, features)`."""
        coefficients, weights = np.zeros(()), [group.weights for group in self.interior_groups]
        for iteration in range(3 if self.mesh.is_cut.any() else 1):  # Iterative refinement undoes the damping.
            fitted = self._sample(self, coefficients) if iteration else [0] * len(values)
            moments = self._integrate([given - known for given, known in zip(values, fitted, strict=True)], weights)
            if self.mesh.is_cut.any():
                moments[self.mesh.is_cut] = moments[self.mesh.is_cut] @ self._cut_mass_inverses
            coefficients = coefficients + moments.swapaxes(0, 1)
        return coefficients

    def transfer(self, source: CellSpace, coefficients: np.ndarray) -> np.ndarray:
        if source.mesh is self.mesh and source.degree <= self.degree:
            padding = [(0, 0)] * (coefficients.ndim - 1) + [(0, len(self.exponents) - len(source.exponents))]
            return coefficients if source is self else np.pad(coefficients, padding)
        fitted = self._fit(self._sample(source, coefficients))
        return fitted.reshape(*coefficients.shape[:-2], *fitted.shape[1:])

    def project(self, function: SpaceFunction, scales: np.ndarray, tolerance: float) -> tuple[np.ndarray, Adaptation]:
        samples = [function(group.positions.reshape(len(group.positions), -1)) for group in self.interior_groups]
        pairs = zip(samples, self.interior_groups, strict=True)
        values = [sample.reshape(-1, *group.weights.shape).swapaxes(0, 1) for sample, group in pairs]
        coefficients, losses = self._fit(values), np.zeros(len(self.mesh.leaves))
        for group, given, fitted in zip(self.interior_groups, values, self._sample(self, coefficients), strict=True):
            squares = (((given - fitted) / scales.reshape(-1, 1)) ** 2).sum(axis=1)
            losses += group.sum_by_element(0, (squares * group.weights).sum(axis=1))
        relative = coefficients / scales.reshape(-1, 1, 1)
        adaptation = self._adapt(losses * self._volume_fractions, relative, tolerance, may_coarsen=False)
        return coefficients.reshape(*scales.shape, *coefficients.shape[1:]), adaptation

    def create_problem(
        self, slab: TimeSlab, state: np.ndarray, scales: np.ndarray, viscosity_factor: float
    ) -> CellProblem:
        return CellProblem(self, slab, state, scales, viscosity_factor)

    @property
    def _volume_fractions(self) -> np.ndarray:
        return self.mesh.widths.prod(axis=0) / self.structure.layout.lengths[self.structure.space_axes].prod()

    def adapt(
        self, linearization: CellLinearization, values: np.ndarray, scales: np.ndarray, tolerance: float
    ) -> Adaptation:
        # A residual causes a local error, which counts by the cell's volume, and a distant one, which counts more.
        squares = linearization.element_losses * self._volume_fractions ** (
            0.5 if self.structure.time_axis is None else 0.7
        )
        relative = (values / scales[:, None, None, None]).reshape(-1, *values.shape[2:])
        return self._adapt(squares, relative, tolerance, may_coarsen=self.structure.time_axis is not None)

    def _adapt(self, squares: np.ndarray, coefficients: np.ndarray, tolerance: float, may_coarsen: bool) -> Adaptation:
        """Adapt to each element's squared indicator. `coefficients` show along which axes a cell needs splitting."""
        mesh, tree, total = self.mesh, self.mesh.tree, float(squares.sum())
        by_leaf, degrees = np.bincount(mesh.leaves, squares, len(tree.children)), self.exponents.sum(axis=1)
        marked = np.zeros(0, int)
        if total > tolerance**2:
            order = np.argsort(-by_leaf)
            excess = min(_MARKED_FRACTION * total, total - tolerance**2 / 6)
            room = int(self._max_element_count - len(mesh.leaves)) // (2 ** len(mesh.widths) - 1)
            # Cells that are alike, as by symmetry, are split together.
            threshold = by_leaf[order[np.searchsorted(np.cumsum(by_leaf[order]), excess)]] * 0.9
            marked = order[: min(np.count_nonzero(by_leaf >= threshold), room if room > len(mesh.leaves) / 50 else 0)]
        energies = (coefficients[..., degrees >= self.degree - 1] ** 2).sum(axis=0)
        tails = energies @ (self.exponents[degrees >= self.degree - 1] / self.degree) ** 4
        masks = np.zeros(tree.corners.shape[1:], bool)
        np.logical_or.at(masks.T, mesh.leaves, (tails >= tails.max(axis=1, keepdims=True) / 30) | mesh.is_cut[:, None])
        masks &= np.diff(tree.corners, axis=0)[0] > _MIN_WIDTH * abs(tree.corners[:, :, :1]).max(axis=0)
        marked = marked[masks[:, marked].any(axis=0)]
        parents = np.zeros(0, int)
        if may_coarsen and total < tolerance**2:
            parents = np.flatnonzero(~tree.is_leaf & (tree.children >= self.first_node_count))
            parents = parents[tree.is_leaf[tree.children[parents]] & tree.is_leaf[tree.children[parents] + 1]]
            # Twice the width has about 2 ** degree times the error.
            predictions = (by_leaf[tree.children[parents]] + by_leaf[tree.children[parents] + 1]) * 4 ** (
                self.degree - 1
            )
            order = np.argsort(predictions)
            parents = parents[order[total + np.cumsum(predictions[order]) < tolerance**2 / 2]]
        if len(marked):
            tree = tree.bisect(marked, masks[:, marked])
        if len(parents) > len(squares) / 10:
            tree = tree.merge(parents)
        return Adaptation(np.sqrt(total), self._replace(tree, self.degree))

    def build_network(
        self, solutions: Sequence[SlabSolution], storage_error: float
    ) -> tuple[StructuredNetwork, np.ndarray]:
        meshes = [solution.space.mesh for solution in solutions if isinstance(solution.space, CellSpace)]
        partitions = [(mesh.tree, mesh.table, mesh.bounds) for mesh in meshes]
        return build_cell_network(self.structure, solutions, partitions, self.exponents)

    def split_network(self, network: StructuredNetwork, params: np.ndarray) -> list[tuple[Space, np.ndarray]] | None:
        if not isinstance(network, CellNetwork):
            return None
        degree, space = int(network.exponents[:, self.structure.space_axes].max()), self
        coefficients, first = params.reshape(len(network.lower), network.outputs, -1), 0
        slabs: list[tuple[Space, np.ndarray]] = []
        for tree in extract_trees(self.structure, network):
            is_same = np.array_equal(tree.corners, space.mesh.tree.corners)
            space = space._replace(space.mesh.tree if is_same else tree, degree)
            count = len(space.mesh.leaves)
            series = coefficients[first : first + count].reshape(count, network.outputs, -1, len(space.exponents))
            slabs.append((space, np.moveaxis(series, 0, 2)))
            first += count
        return slabs
