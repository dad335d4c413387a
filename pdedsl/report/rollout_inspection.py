"""A rollout as understood and the loss that is made of it, in the format asked for."""

import json
from collections.abc import Callable

import numpy as np

from pdedsl.forecasting.plan import Plan
from pdedsl.report.inspection import check_format
from pdedsl.report.latex_format import latex_document
from pdedsl.report.notation import PlainPrinter, number, one_line, statement_text
from pdedsl.report.rollout_document import rollout_sections
from pdedsl.report.rollout_python import rollout_module
from pdedsl.report.rollout_summary import settings_in_force
from pdedsl.report.text_format import plain_document
from pdedsl.report.typesetting import TypesetPrinter
from pdedsl.results.file import finite_or_none
from pdedsl.syntax.limits import room_to_recurse


def render_rollout(plan: Plan, format: str = "text") -> str:
    """The text ends in a newline."""
    check_format(format)
    with room_to_recurse(plan.rollout.source), np.errstate(all="ignore"):
        return _FORMATS[format](plan)


def _as_json(plan: Plan) -> str:
    model, shapes = plan.rollout, plan.data[0].shapes
    plain, typeset = PlainPrinter(model), TypesetPrinter(model)
    facts = {
        "spec": model.source.name,
        "series": [
            {
                "name": series.name,
                "shape": shapes[series.name],
                "components": series.components,
                "periodic": series.periodic,
                "known_input": series.name in model.inputs,
            }
            for series in model.series
        ],
        "history": model.history,
        "constants": dict(model.constants),
        "fits": [
            {"name": it.name, "guess": it.guess, "lower": finite_or_none(it.lower), "upper": finite_or_none(it.upper)}
            for it in model.fits
        ],
        "rules": [
            {
                "series": rule.series,
                "line": rule.span.line,
                "source": rule.span.text,
                "update": plain(rule.value),
                "update_latex": typeset(rule.value),
                "scale": np.asarray(plan.scales[rule.series]).tolist(),
            }
            for rule in model.rules
        ],
        "inferred": (*model.notes, *plan.notes),
        "settings": settings_in_force(plan),
        "held_out": plan.held_out,
        "terms": [
            {
                "label": term.label,
                "line": term.feeds[0].span.line,
                "files": [feed.file for feed in term.feeds],
                "trajectories": len(data.lengths),
                "steps": int(data.lengths.sum()),
                "windows": int(windows),
                "batch": int(batch),
                "weight": term.weight,
            }
            for term, data, windows, batch in zip(model.terms, plan.data, plan.windows, plan.batch, strict=True)
        ],
    }
    return json.dumps(facts, indent=2) + "\n"


def _as_jaxpr(plan: Plan) -> str:
    import jax

    with jax.enable_x64(True):
        key = jax.random.key(0)
        jaxpr = jax.make_jaxpr(plan.loss)(jax.eval_shape(plan.init, key), jax.eval_shape(plan.sample, key))
    header = [
        f"loss(params, batch) of {plan.members} members, each unrolled for {plan.unroll} steps.",
        "After the constants come each member's parameters, then the windows of each term.",
        *(f"Line {rule.span.line}: {statement_text(rule.span.text)}" for rule in plan.rollout.rules),
        *(f"Term {i}: {term.label}, weight {number(term.weight)}" for i, term in enumerate(plan.rollout.terms, 1)),
    ]
    return "".join(f"# {one_line(line)}\n" for line in header) + f"{jaxpr}\n"


_FORMATS: dict[str, Callable[[Plan], str]] = {
    "text": lambda plan: plain_document(rollout_sections(plan)),
    "latex": lambda plan: latex_document(rollout_sections(plan)),
    "json": _as_json,
    "jaxpr": _as_jaxpr,
    "python": rollout_module,
}
