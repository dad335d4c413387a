"""Levenberg-Marquardt for any linear solver, with the metric `JᵀJ`.

With that metric, a damping of `mu` divides the Gauss-Newton step by `1 + mu`, so a rejected step needs no new
factorization or Krylov solve.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Linearization(Protocol):
    @property
    def loss(self) -> float: ...

    @property
    def effort(self) -> float:
        """The work of the last `solve`, relative to what is efficient. Above 1, a shorter slab would be cheaper."""

    def solve(self, absolute_tolerance: float, relative_tolerance: float) -> tuple[np.ndarray, float]:
        """Return the Gauss-Newton step and an estimate of its error, both in the norm `measure_step`."""


class LeastSquaresProblem[L: Linearization](Protocol):
    @property
    def is_linear(self) -> bool: ...

    def linearize(self, params: np.ndarray, previous: L | None) -> L:
        """Linearize the residuals at `params`. The loss is weighted as in `previous`, if given."""

    def measure_step(self, step: np.ndarray) -> float:
        """Return the L2 norm of a change of the parameters, relative to the scales of the unknowns."""


@dataclass(frozen=True)
class Minimum[L]:
    params: np.ndarray
    is_converged: bool
    step_count: int
    linearization: L
    """At the iterate before the last step."""


FORCING_TERM = 1e-2
"""The relative tolerance of the linear solve in a step of a nonlinear problem (inexact Newton)."""
_MAX_REJECTIONS = 4
_ROUNDING_LEVEL = 1e-9
"""Steps this short that stop shrinking are rounding errors."""


def minimize[L: Linearization](
    problem: LeastSquaresProblem[L], params: np.ndarray, tolerance: float, max_steps: int
) -> Minimum[L]:
    """Iterate from `params` until the estimated distance from the minimum is at most `tolerance`."""
    linearization, previous_norm, step_count = problem.linearize(params, None), np.inf, 0
    while step_count < max_steps and np.isfinite(linearization.loss):
        step, step_error = linearization.solve(tolerance / 2, 0.0 if problem.is_linear else FORCING_TERM)
        norm, step_count = problem.measure_step(step), step_count + 1
        if not np.isfinite(norm):
            break
        # Before two steps show the contraction, assume Newton's quadratic one with a constant of 10.
        contraction = 0.0 if problem.is_linear else min(10 * norm if step_count == 1 else norm / previous_norm, 0.9)
        if max(step_error, norm * contraction / (1 - contraction)) <= tolerance:
            return Minimum(params + step, True, step_count, linearization)
        if previous_norm / 2 < norm < _ROUNDING_LEVEL:
            return Minimum(params, True, step_count, linearization)
        if step_error > norm / 2 and norm > 10 * tolerance:
            break
        for damping in 3.0 ** np.arange(_MAX_REJECTIONS) - 1:
            trial = problem.linearize(params + step / (1 + damping), linearization)
            # Where rounding or the discretization error dominates the loss, a short step need not lower it.
            if trial.loss < linearization.loss or (norm < min(previous_norm / 2, 1e-2) and np.isfinite(trial.loss)):
                break
        else:
            return Minimum(params, norm <= 10 * tolerance, step_count, linearization)
        params, linearization, previous_norm = params + step / (1 + damping), trial, norm
    return Minimum(params, False, step_count, linearization)
