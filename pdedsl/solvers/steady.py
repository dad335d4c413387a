"""A level of a steady problem: train, refine, and train again, after continuation in the viscosity if need be."""

from collections.abc import Iterator

import numpy as np

from pdedsl.analysis.symbol import estimate_peclet_number
from pdedsl.discretization.space import SlabSolution, Space, UnsuitableSpaceError, measure_moments
from pdedsl.discretization.time_slab import TimeSlab, get_radau_rule
from pdedsl.optimization.levenberg_marquardt import minimize
from pdedsl.solvers.level import LevelTrainer

_FIRST_PECLET_NUMBER = 100.0
"""Continuation starts with the highest derivatives strengthened until the other terms outweigh them only this much."""
_MAX_RATIO, _MIN_RATIO = 3.0, 1.05
"""Between the viscosity factors of consecutive stages."""
_MAX_STEPS = 12
_MAX_STAGNANT_ROUNDS, _MAX_STAGNANT_GROWTH = 6, 12
"""The refinements in a row, and the factor on the points, that may fail to lower the indicator by a fifth."""


class SteadyTrainer(LevelTrainer):
    def prepare_first_slab(self) -> tuple[TimeSlab, Space, np.ndarray, np.ndarray]:
        """Return the one slab of a first level, with the space, the guess and the scales that it starts from."""
        space, offsets = self.space.resolve_features(self.features, []), self.guessed.offsets[None, :, None]
        state = space.project(lambda points: offsets + 0 * points[0], self.guessed.sizes[None], np.inf)[0]
        return TimeSlab(0.0, 1.0, get_radau_rule(1)), space, state, self.guessed.sizes

    def __iter__(self) -> Iterator[None]:
        slab, system = TimeSlab(0.0, 1.0, get_radau_rule(1)), self.structure.system
        coarser = self.coarser.solutions[0] if self.coarser else None
        space = self.space.resolve_features(self.features, [coarser.space] if coarser else [])
        factor, solved_factor, ratio = 1.0, np.inf, _MAX_RATIO
        if coarser:
            state, scales = space.transfer(coarser.space, coarser.series[None, :, 0]), coarser.scales
        else:
            _, space, state, scales = self.prepare_first_slab()
            if not system.is_linear:
                factor = max(estimate_peclet_number(self.structure, self.guessed) / _FIRST_PECLET_NUMBER, 1.0)
        best_error, best_size, stagnant_count, stage_rounds = np.inf, 0, 0, 0
        while True:
            problem = space.create_problem(slab, state, scales, factor)
            previous_error = self.solutions[0].space_error if self.solutions else 0.0
            # Training need not be more accurate than the discretization, nor than the next stage's first step.
            tolerance = max(self.tolerance / 20, min(previous_error, 0.3) / 30) if factor == 1 else 1e-2
            tolerance = self.tolerance / 20 if system.is_linear else tolerance
            minimum = minimize(problem, problem.encode(0 * state[0, :, None]), tolerance, _MAX_STEPS)
            self.step_count += minimum.step_count
            values = state[0, :, None] + problem.decode(minimum.params)
            if not np.isfinite(minimum.linearization.loss):
                raise UnsuitableSpaceError
            if not minimum.is_converged and factor < solved_factor < np.inf and ratio > _MIN_RATIO:
                ratio = np.sqrt(solved_factor / factor)
                factor = max(solved_factor / ratio, 1.0)
                yield
                continue
            if not minimum.is_converged and not space.tolerates_inexact_steps:
                raise UnsuitableSpaceError
            means, deviations = measure_moments(space, values, np.ones(1))
            earlier_scales, scales = scales, self.floor_scales(deviations, means)
            adaptation = space.adapt(minimum.linearization, values, earlier_scales, self.tolerance)
            losses = minimum.linearization.term_losses
            error = adaptation.error if minimum.is_converged and factor == 1 else max(adaptation.error, 1.0)
            self.solutions, self.space = [SlabSolution(slab, space, values, scales, error, 0.0, losses)], space
            is_rescaled = abs(np.log(scales / earlier_scales)).max() > np.log(5) and stage_rounds < 3
            is_resolved = adaptation.error <= self.tolerance or adaptation.space is space
            stagnant_count = (
                stagnant_count + 1 if adaptation.error > 0.8 * best_error or not minimum.is_converged else 0
            )
            best_error, stage_rounds = best_error if stagnant_count else adaptation.error, stage_rounds + 1
            best_size = space.point_count if not stagnant_count or not best_size else best_size
            is_stagnant = stagnant_count > _MAX_STAGNANT_ROUNDS or space.point_count > _MAX_STAGNANT_GROWTH * best_size
            is_finished = is_resolved and minimum.is_converged and tolerance <= self.tolerance / 3 and not is_rescaled
            if self.is_hurried or (factor == 1 and (is_finished or is_stagnant)):
                if not is_finished and not self.is_hurried and error >= 1:
                    raise UnsuitableSpaceError
                self.stability = minimum.linearization.estimate_stability(np.random.default_rng(0))
                return
            refined = space if is_resolved or is_rescaled else adaptation.space
            space, state = refined, refined.transfer(space, values.swapaxes(0, 1))
            if factor > 1 and (adaptation.error < 3 * self.tolerance or stage_rounds > 3):
                ratio = min(ratio**1.5, _MAX_RATIO) if minimum.step_count <= 3 else ratio
                solved_factor, factor = factor, factor / ratio if factor > 1.2 * ratio else 1.0
                best_error, stagnant_count, stage_rounds = np.inf, 0, 0
            elif minimum.is_converged:
                solved_factor = factor
            del problem, minimum
            yield
