"""The discretization of an ODE: no space coordinate, and a dense Jacobian."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pdedsl.analysis.features import FeatureBoxes
from pdedsl.analysis.structure import ProblemStructure
from pdedsl.compiler.kernels import PointwiseKernel
from pdedsl.discretization.cell_network import build_cell_network
from pdedsl.discretization.cell_tree import CellTree
from pdedsl.discretization.space import Adaptation, SlabSolution, Space, SpaceFunction, StructuredNetwork
from pdedsl.discretization.time_slab import TimeSlab
from pdedsl.networks.cells import CellNetwork
from pdedsl.optimization.linear_solvers.dense import solve_dense

_MAX_NODE_COUNT, _MIN_NODE_COUNT = 16, 6
_MAX_PARAMETER_COUNT = 400
"""Of one slab. Above it, shorter slabs of a lower degree are cheaper."""


class PointSpace:
    point_count = 1
    min_slab_growth = 1.0
    tolerates_inexact_steps = True
    unit_vector = np.ones(1)

    def __init__(self, structure: ProblemStructure) -> None:
        self.structure, self._omitted_node_count = structure, 1
        self._max_node_count = min(
            max(_MAX_PARAMETER_COUNT // structure.unknown_count, _MIN_NODE_COUNT), _MAX_NODE_COUNT
        )
        self.kernel = PointwiseKernel(structure, structure.slab_terms, self._max_node_count)

    @cached_property
    def read_indices(self) -> tuple[np.ndarray, np.ndarray]:
        """The time order and the unknown of each read of the kernel."""
        reads = self.kernel.reads
        return np.array([read.orders[0] for read in reads]), np.array([read.unknown for read in reads])

    def choose_node_count(self, tolerance: float) -> int:
        return self._max_node_count - self._omitted_node_count

    def enrich(self, tolerance: float) -> PointSpace:
        """Alternate between two degrees. Levels with the same slabs and nodes would agree whatever their error is."""
        space = copy(self)
        space._omitted_node_count = 1 - self._omitted_node_count
        return space

    def resolve_features(self, features: FeatureBoxes, coarser: Sequence[PointSpace]) -> PointSpace:
        return self

    def project(self, function: SpaceFunction, scales: np.ndarray, tolerance: float) -> tuple[np.ndarray, Adaptation]:
        return function(np.zeros((0, 1))), Adaptation(0.0, self)

    def transfer(self, source: PointSpace, coefficients: np.ndarray) -> np.ndarray:
        return coefficients

    embed = transfer

    def create_problem(
        self, slab: TimeSlab, state: np.ndarray, scales: np.ndarray, viscosity_factor: float
    ) -> PointProblem:
        return PointProblem(self, slab, state, scales)

    def adapt(self, linearization: Any, values: np.ndarray, scales: np.ndarray, tolerance: float) -> Adaptation:
        return Adaptation(0.0, self)

    def build_network(
        self, solutions: Sequence[SlabSolution], storage_error: float
    ) -> tuple[StructuredNetwork, np.ndarray]:
        partition = CellTree.create_root(np.zeros((2, 0))), np.zeros((1, 1), int), np.zeros((2, 0, 1))
        return build_cell_network(self.structure, solutions, [partition] * len(solutions), np.zeros((1, 0), int))

    def split_network(self, network: StructuredNetwork, params: np.ndarray) -> list[tuple[Space, np.ndarray]] | None:
        if not isinstance(network, CellNetwork):
            return None
        return [(self, series) for series in params.reshape(len(network.lower), network.outputs, -1, 1)]


class PointProblem:
    def __init__(self, space: PointSpace, slab: TimeSlab, state: np.ndarray, scales: np.ndarray) -> None:
        self._space, self._slab, self._state, self._scales = space, slab, state[..., 0], scales
        self._matrices = slab.get_derivative_matrices(max(space.structure.time_orders))
        self.is_linear = space.structure.system.is_linear

    def encode(self, increments: np.ndarray) -> np.ndarray:
        return increments[..., 0] / self._scales[:, None]

    def decode(self, params: np.ndarray) -> np.ndarray:
        return (params * self._scales[:, None])[..., None]

    def measure_step(self, step: np.ndarray) -> float:
        return float(np.abs(step).max())

    def linearize(self, params: np.ndarray, previous: PointLinearization | None) -> PointLinearization:
        kernel, (orders, unknowns), slab = self._space.kernel, self._space.read_indices, self._slab
        derivatives = slab.compute_derivatives(self._state, self.decode(params)[..., 0], len(self._matrices) - 1)
        inputs = np.vstack([derivatives[orders, unknowns], slab.times, 0 * slab.times])
        residuals, partials = kernel.linearize(inputs, self._space.structure.get_coefficients(1.0))
        rows, reads = np.transpose(kernel.entries)
        blocks = np.zeros((len(residuals), len(params), slab.node_count, slab.node_count))
        scaled_partials = partials * self._scales[unknowns[reads], None]
        np.add.at(blocks, (rows, unknowns[reads]), scaled_partials[:, :, None] * self._matrices[orders[reads]])
        jacobian = blocks.swapaxes(1, 2).reshape(residuals.size, -1)
        weights = previous.row_weights if previous else 1 / np.maximum(np.abs(jacobian).max(axis=1), 1e-150)
        return PointLinearization(kernel.terms, weights, weights * residuals.ravel(), weights[:, None] * jacobian)


@dataclass(frozen=True, eq=False)
class PointLinearization:
    terms: list[int]
    row_weights: np.ndarray
    residuals: np.ndarray
    jacobian: np.ndarray
    effort = 0.0

    @property
    def loss(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def term_losses(self) -> dict[int, float]:
        return dict(zip(self.terms, (self.residuals.reshape(len(self.terms), -1) ** 2).mean(axis=1), strict=True))

    def solve(self, absolute_tolerance: float, relative_tolerance: float) -> tuple[np.ndarray, float]:
        return solve_dense(self.jacobian, -self.residuals).reshape(len(self.terms), -1), 0.0
