"""An estimate of the relative L2 error of each unknown, from the error equation on finer and finer meshes."""

import time
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from pdedsl.lowering.fields import Field
from pdedsl.lowering.scales import measured_units
from pdedsl.lowering.spikes import find_spikes, spike_landmarks
from pdedsl.lowering.system import System
from pdedsl.networks.ansatz import Units
from pdedsl.networks.landmarks import Landmarks
from pdedsl.posedness.corners import Corners
from pdedsl.posedness.levels import holding_points, landmarks_around
from pdedsl.verification.choice import space_for
from pdedsl.verification.constants import Findings
from pdedsl.verification.diagnosis import (
    Diagnosis,
    diagnose_inexact,
    diagnose_loose,
    diagnose_overshoot,
    diagnose_remote,
    diagnose_surplus,
)
from pdedsl.verification.error_equation import ErrorEquation, Undefined
from pdedsl.verification.mesh import survey
from pdedsl.verification.undefined import Offence, find_offence

_REFINEMENT = 1.5
_FINEST_LEVEL, _MOST_SIZE, _MOST_WORK = 7, {1: 30_000, 2: 40_000}, 1e10
"""No finer mesh follows one with this many functions, or whose factorisation took this many multiplications."""
_FAIR_LEVEL, _FAIR_WORK = 3, 1e9
"""Coarser meshes than these can be wrong by a small factor, so they only verify what is far within `tol`."""
_FAR_WITHIN = 5.0
_NEAR_MISS = 10.0
"""Up to this multiple of `tol`, an error on which two meshes do not agree at all may be the meshes' own."""
_SHARP, _SMALL, _CHEAP_WORK = 4.0, 1e-11, 5e8
"""An estimate above rounding that is mostly allowances is worth another mesh, while that costs next to nothing."""
_SETTLED, _STILL = 1.5, 1.1
"""The weakest mode is resolved once its residual falls by less than these between meshes: if firm, and if weak."""
_FIRM = 1e-3
"""A nonlinear problem's weakest mode may still be falling at this stability: a sharp front shifts almost freely."""
_SAFETY = 1.25
_MOST_REGROWTH = 5.0
TELLING = 0.3
"""Larger errors say only that a candidate is wrong."""
_CONTRACTION = 0.15
"""A second correction below a quarter of the first shows a solution nearby; below this, one within `_SAFETY`."""
_NEGLIGIBLE = 1e-6
"""An error this small beside the stability has a second correction that is mere rounding."""
_ZERO = 1e-8
"""An unknown this much smaller than its terms suggest, and no larger than its own error, is zero."""
_ROUNDING = 1e-15


@dataclass(frozen=True)
class Estimate:
    errors: np.ndarray
    """For each unknown; infinite where nothing can be said."""
    loose: int | None = None
    """An unknown that the equations and conditions do not pin down."""
    is_singular: bool = False
    """Whether that unknown can change with no effect beyond rounding."""
    undefined: Offence | None = None
    """The part of a term that is not finite."""
    unmet: int | None = None
    """The term that keeps the largest residual, if no correction on any mesh removes much of it."""
    zeros: tuple[int, ...] = ()
    """Unknowns that vanish. Their error is relative to the size that their terms suggest."""
    is_rough: bool = False
    """Whether a finer mesh might still lower it."""
    diagnosis: Diagnosis | None = None
    constants: Findings | None = None
    unresolved: int | None = None
    """A term whose data have more narrow features than could be listed."""

    @property
    def undetermined(self) -> tuple[int, ...]:
        return self.constants.undetermined if self.constants else ()

    @property
    def error(self) -> float:
        return float(self.errors.max())


def estimate_error(
    system: System,
    field: Field,
    guessed: Units,
    tol: float,
    rng: np.random.Generator,
    deadline: float = np.inf,
    is_thorough: bool = True,
    landmarks: Landmarks = (),
) -> Estimate:
    """Refines until the error is clearly within `tol` or clearly not. Unless thorough, a coarse mesh may say not."""
    units = measured_units(system, field, guessed)
    corners, held = Corners(system), holding_points(system)
    marks = [
        *landmarks,
        *corners.landmarks(tol),
        *landmarks_around(system, held),
        *spike_landmarks(system, find_spikes(system)),
    ]
    axes = survey(system, field, units.sizes, rng, marks) if len(units.radii) <= 3 else None
    unknown, coarse = np.full(len(units.sizes), np.inf), None
    stabilities: list[float] = []
    natural = float((guessed.sizes / units.sizes).min())
    for level in count():
        refinement = _REFINEMENT**level
        space = space_for(system, axes, units, refinement, rng, marks)
        try:
            fine = ErrorEquation(system, field, units, space, corners, coarse)
        except Undefined as undefined:
            return Estimate(unknown, undefined=find_offence(system, *undefined.args))
        stabilities.append(fine.weakest.stability)
        if coarse is not None:
            estimate, least = _combine(system, coarse, fine, guessed.sizes / units.sizes)
            is_settled = _has_settled(stabilities) or (fine.weakest.unknown in held and _falls_slowly(stabilities))
            is_fair = level >= _FAIR_LEVEL or fine.work > _FAIR_WORK
            is_finest = (
                level >= _FINEST_LEVEL
                or space.size > _MOST_SIZE.get(len(units.radii), 12_000)
                or (fine.cost if len(units.radii) == 2 else fine.work) > _MOST_WORK
            )
            is_hurried = is_fair and time.perf_counter() > deadline
            is_firm = is_settled or (not system.is_linear and fine.weakest.stability > _FIRM)
            is_missed = estimate.error > tol and not fine.weakest.is_singular
            if is_missed and (surplus := diagnose_surplus(system, coarse, fine, tol)):
                return replace(estimate, diagnosis=surplus)
            if fine.weakest.is_singular or (is_finest and not is_firm):
                mode, diagnosis = fine.weakest, diagnose_loose(system, coarse, fine, natural)
                return Estimate(unknown, loose=mode.unknown, is_singular=mode.is_singular, diagnosis=diagnosis)
            if estimate.error > tol:
                is_near = estimate.error < _NEAR_MISS * tol and (fine.errors < 1.2 * fine.differences(coarse)).all()
                is_clear = least > tol and (is_fair or not is_thorough) and not is_near
                if is_finest or (is_firm and (is_clear or is_hurried)):
                    cause = diagnose_inexact(system, fine, natural, estimate.error)
                    estimate = _with_growth(estimate, coarse, fine) if is_fair and least < TELLING else estimate
                    return replace(estimate, is_rough=not (is_finest or is_fair), diagnosis=cause)
            elif estimate.undetermined and not (is_fair or is_finest):
                pass  # A coarse mesh can hide the surplus condition that fixes a constant.
            elif is_finest or (is_settled and estimate.error * (1 if is_fair else _FAR_WITHIN) <= tol):
                if not (system.is_linear or _is_near_a_solution(fine)):
                    return Estimate(unknown, loose=fine.weakest.unknown, diagnosis=diagnose_remote(system))
                if is_finest or not _is_worth_sharpening(estimate, coarse, fine, space.size):
                    estimate = _with_growth(estimate, coarse, fine)
                    if estimate.error <= tol or is_finest or is_hurried or _has_grown_on_both(coarse, fine, tol):
                        return _with_bounds(system, estimate, fine, tol)
        coarse = fine
    raise AssertionError("the levels never run out")


def _has_settled(stabilities: list[float]) -> bool:
    """A weak stability that falls without end, as for backward heat flow, may pause for a mesh: it must hold still."""
    *_, before, last = stabilities
    if last > _FIRM:
        return before < _SETTLED * last
    return before < _STILL * last and all(each < _SETTLED**2 * last for each in stabilities[-3:])


def _falls_slowly(stabilities: list[float]) -> bool:
    return stabilities[-2] < _REFINEMENT**3 * stabilities[-1]


def _is_worth_sharpening(estimate: Estimate, coarse: ErrorEquation, fine: ErrorEquation, size: int) -> bool:
    agreed = (fine.errors - fine.differences(coarse) / 2) / np.maximum(fine.norms, 1e-300)
    return estimate.error > max(_SHARP * float(agreed.max()), _SMALL) and fine.cost + 1e5 * size < _CHEAP_WORK


def _with_growth(estimate: Estimate, coarse: ErrorEquation, fine: ErrorEquation) -> Estimate:
    """A coarser mesh damps an error that grows in time. What the finer one adds to it may well come again."""
    found, norms = fine.causal_errors, np.maximum(fine.norms, 1e-300)
    norms[list(estimate.zeros)] = np.inf
    errors = np.maximum(estimate.errors, grown := _SAFETY * found / norms)
    if (is_more := (found > 2 * fine.errors) & (2 * grown > estimate.errors)).any():
        regrowth = np.clip(found / np.maximum(coarse.causal_errors, 1e-300), 1, _MOST_REGROWTH)
        errors = np.where(is_more, estimate.errors + regrowth * grown, errors)
    return replace(estimate, errors=errors)


def _has_grown_on_both(coarse: ErrorEquation, fine: ErrorEquation, tol: float) -> bool:
    return bool((np.minimum(coarse.causal_errors, fine.causal_errors) > tol * fine.norms).any())


def _with_bounds(system: System, estimate: Estimate, equation: ErrorEquation, tol: float) -> Estimate:
    """The answer is held within its bounds, which moves it away from the solution by as much as that overshoots."""
    overshoots = equation.overshoots / np.maximum(equation.norms, 1e-300)
    overshoots[list(estimate.zeros)] = 0
    diagnosis = diagnose_overshoot(system, equation, int(overshoots.argmax())) if overshoots.max() > 2 * tol else None
    return replace(estimate, errors=np.hypot(estimate.errors, overshoots), diagnosis=diagnosis)


def _is_near_a_solution(equation: ErrorEquation) -> bool:
    """Kantorovich's test. Just past a fold there is no solution, though the residual and `e` are both small."""
    first = float(np.linalg.norm(equation.errors))
    return first < _NEGLIGIBLE * equation.weakest.stability or equation.second_correction() < _CONTRACTION * first


def _combine(system: System, coarse: ErrorEquation, fine: ErrorEquation, natural: np.ndarray) -> tuple[Estimate, float]:
    """The estimate, and the part of it that a finer mesh would not remove. `natural` are the guessed sizes."""
    differences = fine.differences(coarse)
    rounding = np.pad(fine.rounding, (0, len(fine.constants.changes)), mode="maximum")
    rest, coarse_rest = np.linalg.norm(fine.rest_errors), np.linalg.norm(coarse.rest_errors)
    # Two meshes that differ by about as much as they find have not converged, and both may find too little.
    doubt = 2 * np.maximum(differences - 0.7 * fine.errors, 0)
    allowance = np.full(len(differences), rest)
    if holding_points(system) and rest < 0.8 * coarse_rest:
        # A constraint's rest moves a pressure by a factor such as the viscosity. The part just resolved shows it.
        allowance = np.minimum(rest, 2 * differences * rest / np.sqrt(coarse_rest**2 - rest**2))
    errors = _SAFETY * np.hypot(fine.errors, differences) + doubt + fine.pollution + allowance + rounding
    is_zero = (fine.norms <= _ZERO * natural) & (fine.norms <= 3 * errors)
    # A network that is far off says little about the size of the solution.
    norms = np.where(is_zero, natural, np.where(fine.errors > fine.norms / 2, fine.corrected_norms, fine.norms))
    is_unmet = rest > 3 * fine.errors.max() and rest > 0.9 * coarse_rest
    estimate = Estimate(
        np.nan_to_num(errors / norms + _ROUNDING, nan=np.inf, posinf=np.inf),
        unmet=int(fine.rest_errors.argmax()) if is_unmet else None,
        zeros=tuple(np.flatnonzero(is_zero).tolist()),
        constants=fine.constants,
    )
    lasting = _SAFETY * (fine.errors - differences / 2) + rounding + is_unmet * rest
    return estimate, float((lasting / norms).max())
