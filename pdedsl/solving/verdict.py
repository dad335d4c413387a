"""The verdict on an estimate, in words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pdedsl.diagnostics import listing
from pdedsl.model.problem import Model
from pdedsl.posedness.wording import cite, place_text, reading, spelled
from pdedsl.verification.diagnosis import Diagnosis
from pdedsl.verification.estimate import Estimate
from pdedsl.verification.undefined import Offence

ENDINGS = {
    "time": "The time limit of {:g} s is up: raise `time_limit` or `tol`.",
    "callback": "The callback stopped the training.",
    "stalled": "Training stopped improving: raise `tol`, or leave out any settings that are pinned.",
}
"""Why training ended without a verdict."""


@dataclass(frozen=True)
class Verdict:
    is_verified: bool
    reason: str
    errors: Mapping[str, float]
    """The estimated relative L2 error of each unknown; infinite where nothing can be said."""
    standard_errors: Mapping[str, float] = field(default_factory=dict)
    """Of the estimated constants; NaN where there is none."""


def judge(model: Model, estimate: Estimate, ending: str) -> Verdict:
    """`ending` says why training stopped, if not because the verdict was in."""
    verdict, found = _on_fields(model, estimate, ending), estimate.constants
    errors: dict[str, float] = {}
    hidden = {each.name for each in model.fitted if each.owner}
    for unknown in (each for each in model.unknowns if each.name not in hidden):
        name = unknown.whole or unknown.name
        errors[name] = max(errors.get(name, 0.0), verdict.errors[unknown.name])
    if found is None or not model.fitted:
        return replace(verdict, errors=errors)
    names = [each.name for each in model.fitted]
    verdict = replace(
        verdict, errors=errors, standard_errors=dict(zip(names, found.standard_errors.tolist(), strict=True))
    )
    if found.undetermined:
        loose = list(dict.fromkeys(model.fitted[each].owner or names[each] for each in found.undetermined))
        reason = f"{_unidentifiable(model, loose)} {ending}".strip()
        return replace(
            verdict, is_verified=False, reason=reason, errors=errors | dict.fromkeys(errors.keys() & loose, math.inf)
        )
    remarks = [f"`{names[each]}` is on its bound, and has no standard error." for each in found.at_bound]
    remarks += [f"`{name}` is learned from the data, and holds only where they lie." for name in model.network_inputs]
    return replace(verdict, reason=" ".join([verdict.reason, *remarks]))


def _unidentifiable(model: Model, names: list[str]) -> str:
    means, more = (
        ("data", "Measure more, or something else")
        if model.observations
        else ("conditions", "Add `observe` or a further condition")
    )
    if len(names) == 1:
        return f"`{names[0]}` is not identifiable: the {means} do not determine it. {more}, or give it a value."
    return (
        f"{listing(names)} are not identifiable: the {means} cannot tell them apart, since they can change together "
        f"with no effect that would show. {more}, give one of them a value, or fit their combination."
    )


def _on_fields(model: Model, estimate: Estimate, ending: str) -> Verdict:
    names, tol, diagnosis = [unknown.name for unknown in model.unknowns], model.settings.tol, estimate.diagnosis
    errors = dict(zip(names, map(float, estimate.errors), strict=True))
    is_zero = len(estimate.zeros) >= len(model.fields)
    if estimate.undefined is not None:
        reason = f"{_undefined(model, estimate.undefined)} {ending}"
    elif estimate.unresolved is not None:
        reason = (
            f"the data of {cite(model.terms[estimate.unresolved])} have features that are too narrow or too many to "
            "resolve. Widen them, or narrow the domain to where they are."
        )
    elif diagnosis and (diagnosis.is_certain or not ending):
        reason = _explained(model, diagnosis)
    elif is_zero and estimate.error <= tol:
        reason = (
            "training found only the trivial solution, zero, which meets every equation and condition. "
            "If you expect another, add a source or a condition that is not zero."
        )
    elif estimate.error <= tol:
        zeros = "".join(f"; `{names[zero]}` is zero, so its error is relative to its terms" for zero in estimate.zeros)
        return Verdict(True, f"the estimated error {estimate.error:.1e} is within tol = {tol:g}{zeros}.", errors)
    else:
        worst = f" of `{names[estimate.errors.argmax()]}`" if len(names) > 1 else ""
        reason = f"the estimated error{worst} is {estimate.error:.1e}, above tol = {tol:g}. {ending}".strip()
        if estimate.loose is not None:
            reason = f"the error of `{names[estimate.loose]}` cannot be bounded. {ending}"
        if is_zero:
            reason += " The network has collapsed to zero, which is not a solution."
        elif diagnosis:
            reason += f" Judging by the best network found, {_explained(model, diagnosis)}"
        elif estimate.unmet is not None:
            reason += (
                f" No nearby function meets {cite(model.terms[estimate.unmet])} together with the rest: "
                "they may be inconsistent, or the solution may be singular."
            )
    return Verdict(False, reason.strip(), errors)


def _explained(model: Model, diagnosis: Diagnosis) -> str:
    unknown = model.unknowns[diagnosis.unknown]
    name, near = f"`{unknown.name}`", f" near {place_text(diagnosis.peak)}" * bool(diagnosis.peak)
    match diagnosis.kind:
        case "free" if diagnosis.is_level:
            corner = reading(
                model, unknown, {}, {c.name: c.lower for c in model.coordinates if c.name not in diagnosis.varies}
            )
            added = f"function of {listing(diagnosis.varies)}" if diagnosis.varies else "constant"
            return (
                f"the solution is not unique: any {added} can be added to {name}. "
                f"Fix its level at one point, as in `{corner} = 0`."
            )
        case "free" if diagnosis.peak:
            return (
                f"the solution is not unique: no condition reaches {name}{near}. "
                "Give it on every side where the flow enters."
            )
        case "free":
            return (
                f"the solution is not unique: {name} can change in a way that no equation or condition notices. "
                "Add a condition that fixes this change or, at a resonance, move a coefficient or an end."
            )
        case "incompatible" if diagnosis.is_level:
            return (
                f"there is no solution: the data are incompatible. Nothing holds the level of {name}, so its sources "
                "and the flux through the boundary must cancel, and they do not. Balance them, or give "
                f"{name} itself on a side."
            )
        case "incompatible":
            return (
                f"there is no solution: the data are incompatible, since they drive a mode of {name} that nothing "
                "resists, as at a resonance. Move a coefficient or an end, add damping, or change the source."
            )
        case "inconsistent":
            *others, last = (cite(model.terms[term]) for term in diagnosis.terms)
            terms = f"{', '.join(others)} and {last} cannot be met together" if others else f"{last} cannot be met"
            return (
                f"the conditions are inconsistent, so there is no solution: {terms}. "
                "Remove a surplus one, or correct its value; sources and fluxes must balance."
            )
        case "sensitive":
            return (
                f"the problem is too sensitive to check: {name} can change{near} with next to no effect on the "
                "equations and conditions, as in chaos, steep growth or diffusion run backward. Shorten the range, "
                "and check the signs, and that each side has the conditions that it needs."
            )
        case "stuck":
            return (
                "there is no solution nearby: training settled in a local minimum of the residual. Either the problem "
                "has none, as past a fold, or it lies on another branch. Weaken the source or the nonlinear term "
                "until it solves, to see which."
            )
        case "outside":
            return (
                f"the solution that was found leaves the bounds of {name}, by most{near}. "
                "Check the bounds and the signs, or end the range before it gets there."
            )
        case "astray":
            return (
                "the residual is small but the solution is far away: the network has collapsed toward a steady state, "
                "or is on a wrong branch. Shorten the range, or leave out any settings that are pinned."
            )


def _undefined(model: Model, offence: Offence) -> str:
    point = place_text(zip((c.name for c in model.coordinates), offence.point, strict=True))
    values = " and ".join(f"`{spelled(model, part)}` is {value:.6g}" for part, value in offence.arguments.items())
    return (
        f"in {cite(model.terms[offence.term])}, `{spelled(model, offence.expression)}` is not a finite number at "
        f"{point}{', where ' * bool(values)}{values}. Check the ranges and conditions, or guard it with `max` or `if`."
    )
