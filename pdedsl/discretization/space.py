"""What the time marching and the driver need from a discretization in space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from pdedsl.analysis.features import FeatureBoxes
from pdedsl.discretization.time_slab import TimeSlab
from pdedsl.networks.cells import CellNetwork
from pdedsl.networks.separable import SeparableNetwork
from pdedsl.optimization.levenberg_marquardt import LeastSquaresProblem, Linearization

type StructuredNetwork = CellNetwork | SeparableNetwork
type SpaceFunction = Callable[[np.ndarray], np.ndarray]
"""From points shaped `(space axes, n)` to values shaped `(..., n)`."""

UNTRAINED = -1.0
"""The `time_error` of a slab that only continues its neighbour's last value."""


class UnsuitableSpaceError(Exception):
    """This kind of network would be inefficient for the problem, and the next kind should be tried."""


class SlabLinearization(Linearization, Protocol):
    @property
    def term_losses(self) -> dict[int, float]:
        """The part of the loss that is due to each term, by its index in the model."""

    def estimate_stability(self, rng: np.random.Generator) -> float:
        """Return the smallest weighted residual that a change of the unknowns of relative size 1 causes."""


class SlabProblem(LeastSquaresProblem[Any], Protocol):
    """The loss of one time slab. Increments are coefficients shaped `(unknowns, nodes, *features)`."""

    def encode(self, increments: np.ndarray) -> np.ndarray: ...

    def decode(self, params: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Adaptation[S]:
    error: float
    """The error indicator in space, relative to the scales of the unknowns."""
    space: S
    """The space that should meet the tolerance. It is the same object if no change is needed or possible."""


@dataclass(frozen=True, eq=False)
class SlabSolution:
    slab: TimeSlab
    space: Space
    series: np.ndarray
    """Legendre coefficients in time, shaped `(unknowns, degree + 1, *features)`."""
    scales: np.ndarray
    """The size of each unknown, by which the loss was weighted."""
    space_error: float
    time_error: float
    term_losses: dict[int, float]

    @property
    def is_trained(self) -> bool:
        return self.time_error != UNTRAINED


class Space(Protocol):
    """Features of the space coordinates. Coefficient arrays are shaped `(..., *features)`."""

    @property
    def tolerates_inexact_steps(self) -> bool:
        """Whether training that fails to converge calls for refinement, rather than for another kind of network."""

    @property
    def min_slab_growth(self) -> float:
        """The factor by which a slab must be able to grow for that to be worth a new factorization."""

    @property
    def point_count(self) -> int:
        """The collocation points of an equation at one time."""

    def choose_node_count(self, tolerance: float) -> int:
        """Return the number of nodes in time that reaches `tolerance` at the least cost."""

    def enrich(self, tolerance: float) -> Self:
        """Return the first space of the next level, which has the local `tolerance`."""

    def resolve_features(self, features: FeatureBoxes, coarser: Sequence[Self]) -> Self:
        """Return a space that samples `features`, and is not the same as any of the previous level's `coarser`."""

    def project(self, function: SpaceFunction, scales: np.ndarray, tolerance: float) -> tuple[np.ndarray, Adaptation]:
        """Return the L2 projection of a function with values shaped `(orders, unknowns, n)`, and its error."""

    def transfer(self, source: Self, coefficients: np.ndarray) -> np.ndarray:
        """Return the L2 projection of a function in `source`."""

    def embed(self, source: Self, coefficients: np.ndarray) -> np.ndarray:
        """Map a function in `source` to a vector, shaped `(..., n)`, whose norm is its root mean square."""

    @property
    def unit_vector(self) -> np.ndarray:
        """What `embed` gives for the constant 1."""

    def create_problem(
        self, slab: TimeSlab, state: np.ndarray, scales: np.ndarray, viscosity_factor: float
    ) -> SlabProblem: ...

    def adapt(self, linearization: Any, values: np.ndarray, scales: np.ndarray, tolerance: float) -> Adaptation:
        """Assess a trained slab. `values` are the coefficients of the unknowns at its nodes."""

    def build_network(
        self, solutions: Sequence[SlabSolution], storage_error: float
    ) -> tuple[StructuredNetwork, np.ndarray]:
        """Join slabs, which ascend in time and run forward, into one network with its parameters.

        To save storage, each unknown may be changed by `storage_error` times its scale, in the root mean square.
        """

    def split_network(self, network: StructuredNetwork, params: np.ndarray) -> list[tuple[Space, np.ndarray]] | None:
        """Undo `build_network`: return each slab's space and series, or None for another kind of network."""


def measure_moments(space: Space, coefficients: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each unknown's mean and standard deviation over space and over times with these quadrature `weights`."""
    vectors, unit = space.embed(space, coefficients), space.unit_vector
    means = (vectors @ unit).real @ weights
    return means, np.sqrt(sum_squares(vectors - means[:, None, None] * unit) @ weights)


def sum_squares(vectors: np.ndarray) -> np.ndarray:
    """Return the squared norm along the last axis."""
    return np.vecdot(vectors, vectors).real
