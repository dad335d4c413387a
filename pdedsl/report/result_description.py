"""The description of the loss that a result's network was trained on, and that loss as a JAX function."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pdedsl.diagnostics import SpecError
from pdedsl.lowering.objective import Collocation, is_layer
from pdedsl.lowering.system import System
from pdedsl.model.build import build_model
from pdedsl.model.options import override
from pdedsl.model.problem import Model, Setup
from pdedsl.model.settings import Settings
from pdedsl.networks.base import Array
from pdedsl.networks.cells import CellNetwork
from pdedsl.networks.patchwork import leading
from pdedsl.networks.separable import SeparableNetwork
from pdedsl.networks.windows import Windows
from pdedsl.report.description import Description, list_loss_terms
from pdedsl.results.solution import PLAIN_SETTINGS, Solution
from pdedsl.solving.plan import Plan
from pdedsl.solving.shallow import whole_objective
from pdedsl.training.objective import term_losses


def describe_result(solution: Solution) -> Description:
    network = solution.ansatz.network
    if isinstance(network, CellNetwork | SeparableNetwork):
        from pdedsl.report.slab_description import describe_trained_slabs

        return describe_trained_slabs(solution)
    if isinstance(leading(network), Windows):
        cause = "this result has layers of sines in time windows, whose losses cannot be rebuilt from the file"
        raise SpecError(cause, "solve the spec again, and inspect that result")
    objective, has_record = _rebuild_objective(solution)
    model, sampler = objective.system.model, objective.sampler
    batch = objective.sample(np.random.default_rng(model.settings.seed), None)
    settings = dict(solution.settings) | {"points": f"{sampler.kind}({sampler.count})"}
    caveats = tuple(_explain_result(solution, objective, has_record))
    return Description(model, objective, list_loss_terms(objective, batch), settings, caveats, solution.params, batch)


def _rebuild_model(solution: Solution) -> Model:
    """Return the model at the estimated constants, with the observations that were in the loss."""
    model, findings = solution.model, solution.findings
    if findings.estimates and findings.data:
        whole = build_model(solution.source, Setup(findings.data, (), findings.reach, findings.degree))
        model = whole.at(findings.estimates, keeps_data=True)
        model = replace(model, terms=tuple(term for term in model.terms if term.probes))
    return replace(model, settings=override(Settings(), {name: solution.settings[name] for name in PLAIN_SETTINGS}))


def _rebuild_objective(solution: Solution) -> tuple[Collocation, bool]:
    """Return the objective, and whether its weights and its number of points are those in the history."""
    model, network, units = _rebuild_model(solution), solution.ansatz.network, solution.ansatz.units
    record = next((each for each in reversed(solution.records) if each.network == network.describe()), None)
    points = str(solution.settings["points"])
    if points != "auto":
        model = replace(model, settings=override(model.settings, {"points": points}))
    plan = Plan(System(model))
    if is_layer(network):
        proportions, rng = np.ones(len(model.coordinates)), np.random.default_rng(0)
        objective = plan.sine_objective(leading(network).width, proportions, units, rng, solution.field)
    else:
        objective = whole_objective(plan, network, units)
    recorded = record.weights if record else {}
    pairs = zip(model.terms, objective.weights.tolist(), strict=True)
    weights = np.array(
        [w if np.isfinite(w := recorded.get(term.label, np.nan)) else planned for term, planned in pairs]
    )
    return replace(objective, ansatz=solution.ansatz, weights=weights), record is not None


def _explain_result(solution: Solution, objective: Collocation, has_record: bool) -> Iterator[str]:
    if not solution.records:
        yield "These parameters come from outside a solve. The loss is the one that a solve would give their network."
    origin = "are those of its last record in the history" if has_record else "are the defaults for such a network"
    yield f"The network and its units are stored. The weights and the number of points {origin}."
    yield (
        "The points and the scales are not stored. They are re-created from the spec, so the value of this loss "
        "differs from that in the history."
    )
    if any(warp.foci for warp in getattr(leading(objective.ansatz.network), "warps", ())):
        yield (
            "Where the axes are stretched, training also crowded the points and scaled each residual point by point. "
            "That is not re-created."
        )
    if solution.findings.eigenvalue:
        yield (
            "The mode was found by an eigensolver, among functions of unit norm. This is its residual at the "
            "eigenvalue that was found, without that constraint."
        )
    elif solution.findings.estimates:
        yield (
            "The constants are held at their estimates. In training they were parameters too, and their sizes entered "
            "the scales."
        )


def build_result_loss(solution: Solution) -> Callable[[Array], Array]:
    """Return the loss as a function of the parameters alone, which always computes in float64."""
    import jax

    with jax.ensure_compile_time_eval(), np.errstate(all="ignore"):  # The first call may be inside a trace.
        compute_loss = jax.jit(_bind_loss(describe_result(solution)))

    def call_loss(params: Array) -> Any:
        if np.shape(params) != solution.params.shape:
            cause = f"the network has {len(solution.params)} parameters, but these are shaped {np.shape(params)}"
            raise SpecError(cause, "start from `solution.params`")
        if jax.config.read("jax_enable_x64"):
            return compute_loss(jax.numpy.asarray(params, float))
        if isinstance(params, jax.Array):
            raise SpecError(
                "this loss needs float64: a network's terms cancel so far that float32 can lose all digits",
                'call it inside `with jax.enable_x64(True):`, or first run `jax.config.update("jax_enable_x64", True)`',
            )
        with jax.enable_x64(True):
            return np.float64(compute_loss(np.asarray(params, float)))

    return call_loss


def _bind_loss(description: Description) -> Callable[[Array], Array]:
    import jax.numpy as jnp

    objective = description.objective
    if isinstance(objective, Collocation):
        return lambda params: jnp.dot(objective.weights, term_losses(objective, jnp, params, description.batch))
    from pdedsl.report.slab_loss import build_slab_loss

    return build_slab_loss(objective)
