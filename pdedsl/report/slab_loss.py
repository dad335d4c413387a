"""The loss of a structured network as a JAX function, and as JAX's trace of it."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp

from pdedsl.lowering.formula import Formula
from pdedsl.networks.base import Array
from pdedsl.report.description import Description
from pdedsl.report.notation import number, one_line
from pdedsl.report.slab_objective import JUMP_LABEL, SlabObjective
from pdedsl.report.slab_runtime import compute_jump, compute_term_losses
from pdedsl.report.slab_segments import build_segments


def build_slab_loss(objective: SlabObjective) -> Callable[[Array], Array]:
    system, segments = objective.system, build_segments(objective)
    pairs = zip(system.model.terms, system.formulas, strict=True)
    formulas: dict[str, Callable] = {term.label: partial(_evaluate_formula, formula) for term, formula in pairs}
    formulas[JUMP_LABEL] = compute_jump
    return lambda params: sum(compute_term_losses(segments, formulas, params).values())


def _evaluate_formula(
    formula: Formula, values: Sequence[Array], point: Sequence[Array], normal: Sequence[Array]
) -> Array:
    return formula.value(jnp, dict(zip(formula.reads, values, strict=True)), point, normal)


def format_slab_jaxpr(description: Description[SlabObjective]) -> str:
    loss = build_slab_loss(description.objective)
    with jax.enable_x64(True):
        jaxpr = jax.make_jaxpr(loss)(description.objective.params)
    header = [
        f"loss(params) of {description.settings['network']}. The points and the row scales are constants.",
        *(
            f"Term {index}: {each.term.label}, line {each.term.line}: {each.statement} "
            f"(on {each.term.region.description}, "
            + (f"weight {number(each.weight)})" if each.weight else "not in the loss)")
            for index, each in enumerate(description.terms, 1)
        ),
        *description.caveats,
    ]
    return "".join(f"# {one_line(line)}\n" for line in header) + f"{jaxpr}\n"
