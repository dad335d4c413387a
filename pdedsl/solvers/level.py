"""One level: a solution over the whole domain whose error indicators meet one local tolerance."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pdedsl.analysis.features import FeatureBoxes
from pdedsl.analysis.structure import ProblemStructure
from pdedsl.discretization.space import UNTRAINED, SlabSolution, Space, StructuredNetwork, UnsuitableSpaceError
from pdedsl.discretization.time_slab import TimeSlab, get_radau_rule
from pdedsl.lowering.fields import Field
from pdedsl.networks.ansatz import Ansatz, Units

_SINGULAR_STABILITY = 1e-8
_MAX_EXACT_BYTES, _STORAGE_FRACTION = 2**23, 0.1
"""A level with more coefficients than this may spend this fraction of `tol` on storing fewer."""


@dataclass(frozen=True, eq=False)
class Level:
    structure: ProblemStructure
    tolerance: float
    solutions: list[SlabSolution]
    """Ascending in time, and each running forward."""
    first_space: Space
    """The space in which the next level starts, once it is enriched."""
    stuck_at: float | None = None
    """The time beyond which no slab could be trained. The solution is constant from there on."""
    stability: float = np.inf
    """Of a steady problem, as `SlabLinearization.estimate_stability` defines it."""
    constants: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))
    """The values of the fitted constants."""
    may_prune: bool = True

    @property
    def is_singular(self) -> bool:
        return self.stability < _SINGULAR_STABILITY

    @property
    def reach(self) -> tuple[float, float]:
        """The first and the last time that a trained slab covers."""
        slabs = [solution.slab for solution in self.solutions if solution.is_trained]
        return (slabs[0].start, slabs[-1].end) if slabs else (self.structure.start,) * 2

    @cached_property
    def edges(self) -> np.ndarray:
        return np.array([self.solutions[0].slab.start, *(solution.slab.end for solution in self.solutions)])

    def find_slabs(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], times)

    def evaluate_slabs(self, times: np.ndarray) -> Iterator[tuple[np.ndarray, Space, np.ndarray]]:
        """Yield, for each slab that holds some of `times`: their mask, its space, and the coefficients at them."""
        indices = self.find_slabs(times)
        for index in np.unique(indices).tolist():
            solution, mask = self.solutions[index], indices == index
            yield mask, solution.space, solution.slab.evaluate_series(solution.series, times[mask])

    def measure_indicators(self, scales: np.ndarray) -> np.ndarray:
        """Return the root mean square over time of the error indicators in space and in time, relative to `scales`."""
        errors = np.array([(solution.space_error, solution.time_error) for solution in self.solutions])
        errors *= np.exp(np.log([solution.scales / scales for solution in self.solutions]).mean(axis=1, keepdims=True))
        return np.sqrt(np.average(errors**2, axis=0, weights=np.diff(self.edges)))

    @cached_property
    def scales(self) -> np.ndarray:
        """The mean over time of the scales of the unknowns."""
        return np.average([solution.scales for solution in self.solutions], axis=0, weights=np.diff(self.edges))

    @property
    def storage_error(self) -> float:
        """The error, relative to the scales, that a large network may take on in order to drop coefficients."""
        is_large = sum(solution.series.nbytes for solution in self.solutions) > _MAX_EXACT_BYTES
        return _STORAGE_FRACTION * self.structure.system.model.settings.tol if is_large and self.may_prune else 0.0

    @cached_property
    def trained(self) -> tuple[Ansatz, np.ndarray]:
        network, params = self.solutions[0].space.build_network(self.solutions, self.storage_error)
        records = [[self.tolerance, each.space_error, each.time_error, *each.scales] for each in self.solutions]
        network = replace(network, training=np.array(records))
        axes, unknowns = np.zeros(len(self.structure.layout.lengths)), np.zeros(self.structure.unknown_count)
        return Ansatz(network, Units(axes, axes + 1, unknowns, unknowns + 1)), params

    @property
    def field(self) -> Field:
        ansatz, params = self.trained
        return partial(ansatz.jets, np, params)


def list_slab_states(level: Level) -> Iterator[tuple[SlabSolution, np.ndarray, np.ndarray]]:
    """Yield each trained slab as it was trained, in that order and direction, with its state and its increments.

    The first state in each direction is the projection of the initial conditions, at the current constants.
    """
    structure, has_state = level.structure, np.array(level.structure.time_orders) > 0
    if structure.time_axis is None:
        (solution,) = level.solutions
        yield solution, 0 * solution.series[None, :, 0], solution.series
        return
    forward = [each for each in level.solutions if each.slab.start >= structure.start]
    backward = [_reverse(each) for each in reversed(level.solutions) if each.slab.start < structure.start]
    for solutions in (forward, backward):
        previous: Space | None = None
        for solution in (each for each in solutions if each.is_trained):
            slab, space = solution.slab, solution.space
            values = slab.evaluate_series(solution.series, slab.start + (slab.end - slab.start) * slab.rule.nodes)
            if previous is None:
                compute_state = partial(structure.compute_initial_state, guesses=np.zeros(len(has_state)))
                state = space.project(compute_state, np.ones((max(structure.time_orders), len(has_state))), np.inf)[0]
            else:
                state = space.transfer(previous, state)
            yield solution, state, (increments := values - state[0][:, None])
            state, previous = slab.compute_derivatives(state, increments, len(state) - 1)[:, :, -1], space


def restore_level(
    structure: ProblemStructure, space: Space, network: StructuredNetwork, params: np.ndarray
) -> Level | None:
    """Return the level that a saved network was made of, or None if it is not of the kind of `space`."""
    if (slabs := space.split_network(network, params)) is None:
        return None
    axis, solutions = structure.time_axis, []
    edges = [0.0, 1.0] if axis is None else np.unique([network.lower[:, axis], network.upper[:, axis]]).tolist()
    for index, ((slab_space, series), record) in enumerate(zip(slabs, network.training, strict=True)):
        slab = TimeSlab(edges[index], edges[index + 1], get_radau_rule(max(series.shape[1] - 1, 1)))
        solutions.append(SlabSolution(slab, slab_space, series, record[3:], record[1], record[2], {}))
    first = min(solutions, key=lambda solution: abs(solution.slab.start - structure.start))
    return Level(structure, float(network.training[0, 0]), solutions, first.space)


@dataclass(eq=False)
class LevelTrainer:
    """Trains a level. Iterating over it gives control back after each slab or refinement."""

    structure: ProblemStructure
    features: FeatureBoxes
    guessed: Units
    space: Space
    tolerance: float
    coarser: Level | None
    is_hurried: bool = False
    """Set it to finish the domain as quickly as possible, whatever the error."""
    is_aborted: bool = False
    """Set it to stop at once. The solution is constant over the times that are left."""
    step_count: int = 0
    solutions: list[SlabSolution] = dataclasses.field(default_factory=list)
    stability: float = np.inf

    def __iter__(self) -> Iterator[None]:
        raise NotImplementedError

    def build_level(self) -> Level:
        """Return the level as far as it is trained. Over the times that are left, it is constant."""
        solutions = [_reverse(each) if each.slab.end < each.slab.start else each for each in self.solutions]
        solutions.sort(key=lambda solution: solution.slab.start)
        stuck_at, axis = None, self.structure.time_axis
        if not solutions:
            raise UnsuitableSpaceError
        for index, end in zip(
            (0, -1), () if axis is None else self.structure.layout.ends[:, axis].tolist(), strict=False
        ):
            slab, series = solutions[index].slab, solutions[index].series
            if (time := slab.end if index else slab.start) != end:
                constant, stuck_at = np.zeros_like(series), time
                constant[:, :1] = slab.evaluate_series(series, np.array([time]))
                gap = TimeSlab(min(time, end), max(time, end), slab.rule)
                filler = replace(solutions[index], slab=gap, series=constant, time_error=UNTRAINED, term_losses={})
                solutions.insert(len(solutions) if index else 0, filler)
        return Level(self.structure, self.tolerance, solutions, self.space, stuck_at, self.stability)

    def floor_scales(self, scales: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Raise the scale of an unknown that is constant or zero, so that it is not asked to resolve noise."""
        relative = min(float((scales / self.guessed.sizes).max()), 1.0)
        floors = max(1e-3 * relative, 1e-9) * self.guessed.sizes
        return np.maximum(np.maximum(scales, floors), max(1e-12 / self.tolerance, 1e-9) * abs(means))


def _reverse(solution: SlabSolution) -> SlabSolution:
    """Return the same function on the slab that runs the other way."""
    slab, series = solution.slab, solution.series
    signs = (-1.0) ** np.arange(series.shape[1]).reshape(-1, *[1] * (series.ndim - 2))
    return replace(solution, slab=TimeSlab(slab.end, slab.start, slab.rule), series=signs * series)
