"""The error estimate of a level, with the tests that a comparison of two levels cannot make."""

from dataclasses import dataclass, replace

import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.analysis.symbol import compute_growth_rates, count_wall_conditions
from pdedsl.lowering.evaluation import domain_points
from pdedsl.lowering.fields import Field
from pdedsl.lowering.formula import read_field
from pdedsl.lowering.sampler import Sampler
from pdedsl.lowering.scales import pull
from pdedsl.networks.ansatz import Units
from pdedsl.solvers.comparison import Comparison, compare_levels
from pdedsl.solvers.level import Level
from pdedsl.verification.diagnosis import Diagnosis
from pdedsl.verification.estimate import Estimate

_ZERO = 1e-8
"""An unknown this much smaller than its terms suggest, and no larger than its own error, is zero."""
_SAMPLE_COUNT = 2000
_MAX_STABILITY_DROP = 8.0
"""A steady problem whose stability falls by this factor from one level to the next may be singular."""
_TELLING_ERROR = 0.1
"""A level that is less accurate than this does not show the coefficients of a nonlinear problem."""


@dataclass(frozen=True)
class LevelCheck:
    estimate: Estimate
    predicted_error: float
    """The likely error of the level relative to the variation of its unknowns, which steers the next tolerance."""
    contraction: float
    is_converged: bool = False
    is_diagnosed: bool = False
    """Whether no finer level could be verified."""
    unmet_residual: float = np.inf


def check_level(coarser: Level, level: Level, guessed: Units, earlier: LevelCheck | None) -> LevelCheck:
    """Estimate the error of `level`. `earlier` is the check of `coarser`, if it had one."""
    structure, comparison = level.structure, compare_levels(coarser, level)
    tol, (sizes, is_zero) = structure.system.model.settings.tol, compute_reference_sizes(level, comparison, guessed)
    errors = np.nan_to_num(comparison.error_bounds / sizes, nan=np.inf, posinf=np.inf)
    # Training aims at `tol` times the variation, so that an offset such as that of kelvin hides nothing.
    is_varying = ~is_zero & (comparison.deviations > np.maximum(2 * comparison.error_bounds, 1e-13 / tol * sizes))
    variations = np.where(is_varying, np.minimum(comparison.deviations, sizes), sizes)
    error = float(np.max(errors * sizes / variations))
    predicted_error = float((comparison.differences / variations).max()) * min(comparison.contraction, 1)
    estimate, unbounded = Estimate(errors, zeros=tuple(np.flatnonzero(is_zero).tolist())), np.full(len(errors), np.inf)
    check = LevelCheck(estimate, predicted_error, comparison.contraction)
    if level.is_singular or level.stability * _MAX_STABILITY_DROP < coarser.stability < np.inf:
        return replace(check, estimate=Estimate(unbounded, loose=0))
    diagnosis, has_surplus = (
        diagnose_posedness(structure, level.field)
        if structure.system.is_linear or error < _TELLING_ERROR
        else (None, False)
    )
    if diagnosis:
        estimate = Estimate(unbounded, loose=0, diagnosis=diagnosis)
        return replace(check, estimate=estimate, is_diagnosed=diagnosis.is_certain or error <= tol)
    unmet = measure_unmet_terms(level, sizes, guessed, has_surplus)
    if (largest := max(unmet.values(), default=0.0)) > tol:
        # Refinement meets such a term only if it is compatible with the others.
        is_lasting = earlier and earlier.unmet_residual / 1.5 < largest < 1.5 * earlier.unmet_residual
        if (is_lasting or not structure.space_axes) and largest > 3 * error:
            enforced = structure.slab_terms if structure.time_axis is None else structure.equations
            terms = {*enforced, *(term for term, value in unmet.items() if value > largest / 5)}
            diagnosis = Diagnosis("inconsistent", True, terms=tuple(sorted(terms)))
        estimate = replace(estimate, errors=np.maximum(errors, largest), diagnosis=diagnosis)
        return replace(check, estimate=estimate, is_diagnosed=diagnosis is not None, unmet_residual=largest)
    if error <= tol and structure.space_axes:
        estimate = replace(estimate, errors=np.maximum(comparison.expected_errors / sizes, largest))
    estimate = add_overshoots(level, estimate, sizes, tol)
    is_converged = error <= tol and estimate.error <= tol
    return replace(check, estimate=estimate, is_converged=is_converged, is_diagnosed=estimate.diagnosis is not None)


def compute_reference_sizes(level: Level, comparison: Comparison, guessed: Units) -> tuple[np.ndarray, np.ndarray]:
    """Return what each unknown's error is relative to, and whether the unknown is zero. Complex parts share a size."""
    wholes = np.array([unknown.whole or unknown.name for unknown in level.structure.system.model.unknowns])
    norms = np.array([np.sqrt(np.mean(comparison.norms[wholes == whole] ** 2)) for whole in wholes])
    is_zero = (norms <= _ZERO * guessed.sizes) & (norms <= 3 * comparison.error_bounds)
    return np.where(is_zero, guessed.sizes, norms), is_zero


def diagnose_posedness(structure: ProblemStructure, field: Field) -> tuple[Diagnosis | None, bool]:
    """Return why an initial value problem is ill-posed about `field`, and whether a wall has surplus conditions."""
    if structure.time_axis is None or not structure.space_axes:
        return None, False
    coordinates, time = structure.system.model.coordinates, structure.system.model.coordinates[structure.time_axis]
    times = np.linspace(time.lower, time.upper, 9)[1::2]
    if compute_growth_rates(structure, field, times)[1]:
        end = time.upper if structure.start < time.upper else time.lower
        return Diagnosis("sensitive", structure.system.is_linear, peak=((time.name, end),)), False
    count = count_wall_conditions(structure, field)
    if count and count.surplus < 0:
        peak = tuple((c.name, float(f"{value:.3g}") + 0) for c, value in zip(coordinates, count.point, strict=True))
        return Diagnosis("free", structure.system.is_linear, peak=peak), False
    return None, count is not None


def measure_unmet_terms(level: Level, sizes: np.ndarray, guessed: Units, has_surplus: bool) -> dict[int, float]:
    """Return the relative residual of each term that training does not enforce, or that it may trade against another.

    Those are initial conditions beyond the state, conditions at a point and, if `has_surplus`, all others.
    """
    structure, system = level.structure, level.structure.system
    terms = [
        index
        for index, site in enumerate(system.sites[site] for site in system.site_of)
        if index not in structure.state_terms and index not in structure.equations
        if index in structure.initial_terms or has_surplus or site.dimension < len(guessed.radii) - 1
    ]
    if not terms:
        return {}
    batch, unmet = system.by_term(Sampler(system, "adaptive", _SAMPLE_COUNT).draw(np.random.default_rng(0))), {}
    for index in terms:
        formula, (positions, normals, shares) = system.formulas[index], batch[index]
        (values,) = read_field(np, level.field, [(formula.reads, positions)])
        residuals = formula.value(np, values, positions, normals)
        slopes = formula.slopes(np, values, positions, normals)
        scale = pull(replace(guessed, sizes=sizes), slopes) + sum(abs(slopes[r] * values[r]) for r in slopes)
        unmet[index] = float(np.sqrt(shares @ np.nan_to_num(residuals / scale) ** 2))
    return unmet


def add_overshoots(level: Level, estimate: Estimate, sizes: np.ndarray, tol: float) -> Estimate:
    """The answer is held within its bounds, which moves it away from the solution by as much as that overshoots."""
    model = level.structure.system.model
    bounds = np.array([unknown.bounds for unknown in model.unknowns])
    if np.isinf(bounds).all():
        return estimate
    points, zeroth = domain_points(model, _SAMPLE_COUNT), (0,) * len(model.coordinates)
    values = level.field(points, [zeroth])[zeroth]
    excesses = abs(values - values.clip(bounds[:, :1], bounds[:, 1:])) / sizes[:, None]
    overshoots, diagnosis = np.sqrt((excesses**2).mean(axis=1)), estimate.diagnosis
    if overshoots.max() > 2 * max(tol, estimate.error):
        point = points[:, excesses[unknown := int(overshoots.argmax())].argmax()]
        peak = tuple((c.name, float(f"{value:.3g}")) for c, value in zip(model.coordinates, point, strict=True))
        diagnosis = Diagnosis("outside", True, unknown, peak=peak)
    return replace(estimate, errors=np.hypot(estimate.errors, overshoots), diagnosis=diagnosis)
