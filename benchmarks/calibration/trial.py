"""Drawing a problem by its number, solving it, and measuring the result against the truth."""

import time
import traceback
import warnings
from dataclasses import dataclass, replace

import numpy as np
import sympy

import pdedsl
from benchmarks.calibration import (
    dynamics,
    extensions,
    faults,
    features,
    fits,
    many_axes,
    odes,
    pdes,
    planes_in_time,
    shapes,
)
from benchmarks.calibration.draft import Draft, relative_error

_MODULES = (odes, dynamics, pdes, features, faults, shapes, extensions, fits, many_axes, planes_in_time)
_FAMILIES_BY_GROUP = {
    module.__name__.rpartition(".")[2]: {family.__name__.removeprefix("draw_"): family for family in module.FAMILIES}
    for module in _MODULES
}
FAMILIES = {name: family for families in _FAMILIES_BY_GROUP.values() for name, family in families.items()}
GROUPS = {group: list(families) for group, families in _FAMILIES_BY_GROUP.items()}
GROUPS["all"] = list(FAMILIES)
DEFAULT_GROUPS = ("odes", "dynamics", "pdes", "features", "faults", "planes_in_time")

DEFAULT_TOL = 1e-4
ROUNDING = 1e-12


@dataclass(frozen=True)
class Run:
    number: int
    family: str
    is_well_posed: bool
    is_hurried: bool
    tol: float
    floor: float
    """Errors below this are rounding, or beyond what the truth can tell."""
    verdict: str = "crashed"
    """Or `verified`, `unverified`, `refused`."""
    reason: str = ""
    estimate: float = np.nan
    error: float = np.nan
    seconds: float = 0.0


def draw(seed: int, number: int, family: str) -> Draft:
    draft = Draft(np.random.default_rng([seed, number]))
    FAMILIES[family](draft)
    return draft


def solve(draft: Draft, **settings):
    data = {"data": draft.data} if draft.data else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pdedsl.UnverifiedWarning)
        return pdedsl.solve(pdedsl.compile(draft.spec, **data), progress=False, **settings)


def run(seed: int, time_limit: float, number: int, family: str) -> Run:
    draft = draw(seed, number, family)
    settings, lot = {"seed": seed, "time_limit": time_limit}, draft.rng.random()
    if is_hurried := bool(lot < 0.2):
        settings["time_limit"] = min(time_limit, draft.size(0.01, 1))
    elif lot < 0.35:
        settings["tol"] = max(draft.pick(1e-2, 1e-3, 1e-5, 1e-6, 1e-8), 10 * draft.doubt)
    tol, floor = settings.get("tol", DEFAULT_TOL), max(ROUNDING, draft.doubt)
    result, started = Run(number, family, draft.is_well_posed, is_hurried, tol, floor), time.process_time()
    try:
        solution = solve(draft, **settings)
        result = replace(result, seconds=time.process_time() - started, estimate=solution.error_estimate)
        error = max(true_errors(draft, solution).values(), default=np.nan)
    except pdedsl.SpecError as refusal:
        return replace(result, verdict="refused", reason=str(refusal).partition("\n")[0])
    except Exception:
        return replace(result, reason=traceback.format_exc(limit=-2))
    return replace(result, verdict=solution.verdict, reason=solution.reason, error=error)


def true_errors(draft: Draft, solution) -> dict[str, float]:
    """Relative errors: of each unknown in L2, of each fitted constant, and of the worst eigenvalue."""
    errors = {}
    if draft.truths:
        points, weights = draft.quadrature()
        places = {axis.name: draft.units[axis.name].of(each) for axis, each in zip(draft.axes, points, strict=True)}
        found = solution(**places)
        for name, truth in draft.truths.items():
            values = found[name] if len(draft.truths) > 1 else found
            errors[name] = relative_error(values, draft.units[name].of(truth(*points)), weights)
    for constant, truth in draft.constants.items():
        name = constant.name
        errors[name] = abs(solution.constants[name]["value"] / draft.units[name].of(truth) - 1)
    if draft.eigenvalues:
        is_complete = len(solution.eigenvalues) == len(draft.eigenvalues)
        errors["E"] = np.abs(np.divide(solution.eigenvalues, draft.eigenvalues) - 1).max() if is_complete else np.inf
    return {name: np.inf if np.isnan(error) else float(error) for name, error in errors.items()}


def misfit_of_truth(draft: Draft) -> float:
    """The worst residual that a closed form leaves, relative to the terms; else the doubt in a numerical truth."""
    if not draft.formulas:
        return draft.doubt
    points, _ = draft.quadrature()
    sample = dict(zip(draft.axes, draft.rng.choice(np.column_stack(points), 40).T, strict=True))
    misfits = []
    for residual, place in draft.relations:
        terms = [draft.true(term).subs(draft.constants) for term in sympy.Add.make_args(residual)]
        evaluate = sympy.lambdify(list(draft.axes), terms, "scipy", cse=not residual.has(sympy.Integral))
        at = sample | {axis: np.full(40, min(value, 1e9), float) for axis, value in place.items()}
        with np.errstate(divide="ignore"):
            values = np.array([evaluate(*point) for point in zip(*at.values(), strict=True)])
        misfits.append(np.max(np.abs(values.sum(axis=1)) / (1 + np.abs(values).sum(axis=1))))
    return float(np.max(misfits))
