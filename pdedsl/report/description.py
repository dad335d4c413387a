"""The facts that every format of inspection shows, taken from the objective that is trained."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pdedsl.lowering.objective import Collocation
from pdedsl.lowering.system import Batch
from pdedsl.model.options import describe
from pdedsl.model.problem import Model, Term
from pdedsl.model.settings import Settings
from pdedsl.report.notation import statement_text
from pdedsl.results.solution import PLAIN_SETTINGS
from pdedsl.solving.plan import Plan


@dataclass(frozen=True)
class LossTerm:
    """It adds `weight * mean(penalty(residual / scale))` to the loss."""

    term: Term
    weight: float
    scale: float | None
    points: int | None
    """These two are None for a structured network, where they differ from slab to slab and from cell to cell."""

    @property
    def statement(self) -> str:
        return statement_text(self.term.source)


@dataclass(frozen=True)
class Description[Objective = Any]:
    model: Model
    objective: Objective
    """A `Collocation` for a dense network, and a `SlabObjective` for a structured one."""
    terms: tuple[LossTerm, ...]
    settings: dict[str, float | str]
    """Every setting, with what was left to `auto` as the plan fills it in."""
    caveats: tuple[str, ...]
    """How a solve departs, or departed, from this one objective."""
    params: np.ndarray | None = None
    """The trained parameters of a result. None for a spec."""
    batch: Batch | None = None
    """The points of a dense network's loss, if they are fixed."""


def description_of(plan: Plan) -> Description[Collocation]:
    """Describes the first dense network of a solve."""
    model, rng = plan.system.model, np.random.default_rng(plan.settings.seed)
    if plan.tries_sines and plan.tries_deep:  # A run draws its frequencies from the first child of the seed.
        proportions, rng = np.ones(len(model.coordinates)), rng.spawn(1)[0]
        objective = plan.sine_objective(plan.sine_widths[0], proportions, plan.units(None), rng)
    else:
        objective = plan.first_objective(rng)
    batch = objective.sample(rng, None)
    chosen = {
        "network": objective.ansatz.network.describe(),
        "points": f"{objective.sampler.kind}({objective.sampler.count})",
        "optimizer": describe(tuple(stage.setting for stage in plan.stages)),
    }
    topics = (_on_modes,) if model.eigenvalue else (_on_networks, _on_scales, _on_weights, _on_points, _on_data)
    caveats = tuple(filter(None, (*(caveat(plan, objective) for caveat in topics), explain_cuts(plan))))
    terms, settings = list_loss_terms(objective, batch), get_plain_settings(plan.settings) | chosen
    return Description(model, objective, terms, settings, caveats, batch=batch if objective.emphasis else None)


def list_loss_terms(objective: Collocation, batch: Batch) -> tuple[LossTerm, ...]:
    facts = zip(objective.system.model.terms, objective.weights, objective.scales, objective.shares(batch), strict=True)
    return tuple(LossTerm(term, float(weight), float(scale), len(shares)) for term, weight, scale, shares in facts)


def get_plain_settings(settings: Settings) -> dict[str, Any]:
    plain = {name: getattr(settings, name) for name in (*PLAIN_SETTINGS, "modes", "members")}
    return {name: value for name, value in plain.items() if value is not None}


def _on_networks(plan: Plan, objective: Collocation) -> str | None:
    if not plan.tries_sines:
        return None
    is_direct = plan.system.is_linear and objective.penalty == "mse"
    method = "direct least squares" if is_direct else "a few Gauss-Newton steps"
    if plan.tries_deep:
        adapted = ", on stretched axes where that helps" if plan.adapts else ""
        structured = "cells or separable layers follow, and then " if _may_turn_structured(plan) else ""
        return (
            f"This is the first of ever wider layers of fixed sines, each by {method}{adapted}. "
            f"If none of them meets tol, {structured}a deep network is trained, and widened when it stalls."
        )
    trained = f", by {method}" if all(stage.is_gauss_newton for stage in plan.stages) else ""
    return f"The sines are fixed and only the output layer is trained{trained}."


def _may_turn_structured(plan: Plan) -> bool:
    return plan.structure is not None and not plan.starts_structured


def _on_modes(plan: Plan, objective: Collocation) -> str:
    return "The lowest modes of unit norm that make this loss vanish are found directly, on ever wider layers of sines."


def _on_data(plan: Plan, objective: Collocation) -> str | None:
    if not plan.system.model.observations or not plan.system.model.fitted:
        return None
    weights = "The weights of the observations start as shown, and are lowered until the equations hold to tol."
    if len(plan.system.model.coordinates) < 3 or not plan.may_grow:
        return weights
    return (
        f"{weights} Before that, if the problem with known constants suits a structured network, a solve fits the "
        "constants in a loop around such a network, and stops there if that is verified."
    )


def explain_cuts(plan: Plan) -> str | None:
    if not any(any(each.infinite) for each in plan.system.model.coordinates):
        return None
    return "An unbounded range is cut further and further out, until the solution no longer depends on where."


def _on_scales(plan: Plan, objective: Collocation) -> str | None:
    if plan.settings.scaling == "none" or not plan.tries_sines:
        return None
    return "The scales shown are guessed from the spec. A solve measures them again on a rough solution."


def _on_weights(plan: Plan, objective: Collocation) -> str | None:
    free = {term.kind for term in plan.system.model.terms if term.weight is None}
    if plan.settings.weighting in ("gradnorm", "ntk") and free:
        return f"Weights that the spec does not fix start as shown, and {plan.settings.weighting} then adapts them."
    if plan.settings.weighting == "auto" and plan.tries_sines and "condition" in free:
        return "Weights of conditions depend on the network, unless the spec fixes them."
    return None


def _on_points(plan: Plan, objective: Collocation) -> str | None:
    if not objective.resamples:
        return None
    redrawn = "Points are redrawn where the residual is large, and weighted to keep each mean unbiased"
    system = plan.system
    has_start = any(c.is_time and system.starting_point(a) is not None for a, c in enumerate(system.model.coordinates))
    if has_start and objective.sampler.favours_start:
        return f"{redrawn}, except that times near the initial condition count for more."
    return f"{redrawn}."
