"""A level of an initial value problem: one slab after another, each adapted in its length and in space."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pdedsl.discretization.space import SlabSolution, Space, UnsuitableSpaceError, measure_moments, sum_squares
from pdedsl.discretization.time_slab import TimeSlab, get_radau_rule
from pdedsl.optimization.levenberg_marquardt import minimize
from pdedsl.solvers.level import LevelTrainer
from pdedsl.solvers.slab_length import ACCEPTED_RATIO, SlabLengthController

_TRAINING_FRACTION = 0.03
"""Of the tolerance, for the optimizer. Its errors add up over the slabs, where those of Radau collocation do not."""
_MAX_STEPS = 10
_MAX_FAILURES = 5
"""From one time, before a space that needs convergent training is given up."""
_MAX_FORCED_SLABS = 3
"""So many of the shortest slabs in a row are accepted whatever their indicators, to pass a jump."""
_HURRIED_TOLERANCE = 0.3
_SCALE_MEMORY = {False: 1e-6, True: 0.3}
"""An unknown's scale is at least this fraction of its largest so far: in an ODE, and in a PDE."""
_ROUNDING_NOISE = float(np.finfo(float).eps)
"""Perturbs an ODE's state after each slab, so that two levels differ wherever the problem amplifies rounding."""
_MAX_GUESS_DISTANCE = 0.05
"""The coarser level is a good guess while its state is this close, relative to the scales."""


@dataclass(eq=False)
class MarchState:
    """What the next slab starts from."""

    time: float
    space: Space
    state: np.ndarray
    """The coefficients of the unknowns' time derivatives, shaped `(orders, unknowns, *features)`."""
    scales: np.ndarray
    largest_sizes: np.ndarray
    previous: SlabSolution | None = None
    """The slab before. Without one, the state is projected from the initial conditions in each new space."""
    rejected: SlabSolution | None = None
    """The last try from this time, as a guess for the next."""

    def change_space(self, space: Space) -> None:
        self.space, self.state = space, space.transfer(self.space, self.state) if self.previous else self.state


class MarchingTrainer(LevelTrainer):
    @cached_property
    def _is_pde(self) -> bool:
        return bool(self.structure.space_axes)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(round(-100 * np.log10(self.tolerance)) % 2**32)

    @cached_property
    def _has_state(self) -> np.ndarray:
        return np.array(self.structure.time_orders) > 0

    def __iter__(self) -> Iterator[None]:
        structure, rule = self.structure, get_radau_rule(self.space.choose_node_count(self.tolerance))
        for end in structure.layout.ends[::-1, structure.time_axis].tolist():
            controller = SlabLengthController(structure, self.features, self.coarser, rule, self.tolerance, end)
            march = MarchState(structure.start, self.space, np.zeros(0), self.guessed.sizes, 0 * self.guessed.sizes)
            forced_count = 0
            while march.time != end and forced_count <= _MAX_FORCED_SLABS and not (self.is_aborted and self.solutions):
                slab = controller.propose_slab(march.time)
                tolerance = _HURRIED_TOLERANCE if self.is_hurried else controller.get_tolerance(slab)
                self._prepare_space(march, slab, tolerance)
                solution = self._try_slab(march, slab, tolerance, controller)
                if controller.is_shortest(slab) and controller.failure_count:
                    break
                if solution:
                    is_forced = controller.is_shortest(slab) and solution.time_error > ACCEPTED_RATIO * tolerance
                    forced_count = forced_count + 1 if is_forced else 0
                    self.solutions.append(solution)
                yield

    def prepare_first_slab(self) -> tuple[TimeSlab, Space, np.ndarray, np.ndarray]:
        """Return the slab that is tried first, with its space, state and scales. Nothing is trained or compiled."""
        structure, rule = self.structure, get_radau_rule(self.space.choose_node_count(self.tolerance))
        end = next(end for end in structure.layout.ends[::-1, structure.time_axis].tolist() if end != structure.start)
        controller = SlabLengthController(structure, self.features, self.coarser, rule, self.tolerance, end)
        march = MarchState(structure.start, self.space, np.zeros(0), self.guessed.sizes, 0 * self.guessed.sizes)
        self._prepare_space(march, slab := controller.propose_slab(march.time), controller.get_tolerance(slab))
        return slab, march.space, march.state, march.scales

    def _prepare_space(self, march: MarchState, slab: TimeSlab, tolerance: float) -> None:
        """Refine the space for the data in `slab`, and for the initial state if the slab is the first."""
        if self._is_pde and not self.is_hurried:
            assert self.structure.time_axis is not None
            features = self.features.select_interval(self.structure.time_axis, slab.start, slab.end)
            times = np.linspace(slab.start, slab.end, 5)[1:-1]
            coarser = [self.coarser.solutions[i].space for i in self.coarser.find_slabs(times)] if self.coarser else []
            march.change_space(march.space.resolve_features(features, coarser))
        if march.previous:
            return
        compute_state = partial(self.structure.compute_initial_state, guesses=self.guessed.offsets)
        rates, scales = (
            (slab.node_count / slab.length) ** np.arange(max(self.structure.time_orders)),
            self.guessed.sizes,
        )
        while True:
            march.state, adaptation = march.space.project(compute_state, np.outer(rates, scales), tolerance)
            if not np.isfinite(march.state).all():
                raise UnsuitableSpaceError
            means, deviations = measure_moments(march.space, march.state[0][:, None], np.ones(1))
            sizes = deviations if self._is_pde else abs(means)
            is_uniform = sizes <= min(max(1e-11 / tolerance, 1e-9), 1e-3) * abs(means) * self._is_pde
            earlier_scales, scales = scales, np.where(is_uniform, self.guessed.sizes, sizes)
            if (scales > earlier_scales / 2).all() or not self._is_pde:
                if adaptation.space is march.space or self.is_hurried:
                    break
                march.space = adaptation.space
        self.space = march.space
        if self.coarser and self._is_pde:  # A uniform start says nothing about the size of what follows.
            scales = np.where(is_uniform, self.coarser.scales, scales)
            march.largest_sizes = is_uniform * scales / _SCALE_MEMORY[True]
        elif march.rejected and self._is_pde:
            march.largest_sizes = np.maximum(march.largest_sizes, is_uniform * march.scales / _SCALE_MEMORY[True])
        march.scales = march.scales if march.rejected else scales

    def _try_slab(
        self, march: MarchState, slab: TimeSlab, tolerance: float, controller: SlabLengthController
    ) -> SlabSolution | None:
        """Train `slab`. If it is accepted, advance `march` and return its solution; otherwise prepare another try."""
        space, state, scales = march.space, march.state, march.scales
        problem = space.create_problem(slab, state, scales, 1.0)
        guess = self._guess_increments(march, slab, may_extrapolate=not controller.failure_count)
        minimum = minimize(problem, problem.encode(guess), _TRAINING_FRACTION * min(tolerance, 1e-2), _MAX_STEPS)
        self.step_count += minimum.step_count
        if not minimum.is_converged:
            controller.record_failure(slab)
            if controller.failure_count > _MAX_FAILURES and not space.tolerates_inexact_steps:
                raise UnsuitableSpaceError
            march.rejected = None
            return None

        increments = problem.decode(minimum.params)
        derivatives = slab.compute_derivatives(state, increments, len(state) - 1)
        series = slab.convert_to_series(state[0], increments, self._has_state)
        means, deviations = measure_moments(space, derivatives[0], slab.rule.weights)
        sizes = deviations if self._is_pde else np.hypot(means, deviations)
        new_scales = np.maximum(sizes, _SCALE_MEMORY[self._is_pde] * march.largest_sizes)
        new_scales = self.floor_scales(new_scales, means) if self._is_pde else new_scales + 1e-9 * self.guessed.sizes
        time_error = _measure_time_error(space, series, new_scales)
        if not self._is_pde:
            time_error = max(time_error, self._measure_state_error(slab, state, derivatives, new_scales))
        ratio = float(np.exp(np.log(new_scales / scales).mean()))  # The indicators are stored relative to `scales`.
        solution = SlabSolution(slab, space, series, scales, 0.0, ratio * time_error, minimum.linearization.term_losses)
        is_repeated = march.rejected and march.rejected.slab.end == slab.end
        is_rescaled = (new_scales < scales / 10).any() or (self._is_pde and (new_scales > 10 * scales).any())
        march.scales, march.rejected = new_scales, solution
        if controller.reject_if_too_long(slab, time_error, tolerance) or (is_rescaled and not is_repeated):
            return None

        max_error = np.inf if self.is_hurried else ACCEPTED_RATIO * tolerance * ratio
        adaptation = space.adapt(minimum.linearization, derivatives[0], scales, max_error)
        if adaptation.error > max_error and adaptation.space is not space:
            march.change_space(adaptation.space)
            return None
        effort = minimum.linearization.effort if len(self.structure.space_axes) > 1 else 0.0
        is_length_kept = controller.record_success(slab, time_error, tolerance, effort, space.min_slab_growth)
        march.time, march.state, march.rejected = slab.end, derivatives[:, :, -1], None
        if not self._is_pde:
            march.state = march.state * (1 + self._rng.choice([-_ROUNDING_NOISE, _ROUNDING_NOISE], march.state.shape))
        march.previous = replace(solution, space_error=adaptation.error)
        march.largest_sizes = np.maximum(march.largest_sizes, sizes)
        if not (is_length_kept and space.min_slab_growth > 2):  # Coarsening alone is not worth a dear factorization.
            march.change_space(adaptation.space)
        return march.previous

    def _guess_increments(self, march: MarchState, slab: TimeSlab, may_extrapolate: bool) -> np.ndarray:
        """Take the increments of the last try, of the coarser level if that is close, or of the last slab."""
        space, start_values, times = march.space, march.state[0], np.append(slab.start, slab.times)
        if (rejected := march.rejected) and slab.length <= rejected.slab.length:
            values = rejected.slab.evaluate_series(rejected.series, slab.times)
            return space.transfer(rejected.space, values) - start_values[:, None]
        guess = np.zeros((len(start_values), len(times), *start_values.shape[1:]), start_values.dtype)
        if self.coarser and (self._is_pde or not self.structure.system.is_linear):
            for mask, source, values in self.coarser.evaluate_slabs(times):
                guess[:, mask] = space.transfer(source, values)
            distances = np.sqrt(sum_squares(space.embed(space, guess[:, 0] - start_values))) / march.scales
            if distances[self._has_state].max() < _MAX_GUESS_DISTANCE:
                guess[~self._has_state, 0] = start_values[~self._has_state]
                return guess[:, 1:] - guess[:, :1]
        if not (march.previous and may_extrapolate and self._is_pde):
            return 0 * guess[:, 1:]
        quadratic = march.previous.slab.evaluate_series(march.previous.series[:, :3], times)
        return space.transfer(march.previous.space, quadratic[:, 1:] - quadratic[:, :1])

    def _measure_state_error(
        self, slab: TimeSlab, state: np.ndarray, derivatives: np.ndarray, scales: np.ndarray
    ) -> float:
        """In a short slab, an error in a derivative that belongs to the state hardly shows in the unknown itself."""
        errors, duration = [0.0], self.structure.layout.lengths[0]
        for order in range(1, len(state)):
            mask = np.array(self.structure.time_orders) > order
            series = slab.convert_to_series(state[order], derivatives[order] - state[order][:, None], self._has_state)
            sizes = np.maximum(abs(derivatives[order]).max(axis=(1, 2)), scales / duration**order)
            errors.append(_measure_time_error(self.space, series[mask], sizes[mask]) / slab.node_count**order)
        return max(errors)


def _measure_time_error(space: Space, series: np.ndarray, scales: np.ndarray) -> float:
    """Extrapolate the Legendre coefficients in time to the first that is left out."""
    fourth_last, second_last, last = np.sqrt(sum_squares(space.embed(space, series[:, [-4, -2, -1]]))).T
    decay = np.minimum(np.sqrt(second_last / (fourth_last + 1e-300)), 1)
    return float((np.hypot(last, decay * second_last) / scales).max() / 3)
