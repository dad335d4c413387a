"""The problem as understood and the loss that is made of it, in the format asked for."""

import numpy as np

from pdedsl.diagnostics import SpecError, listing
from pdedsl.report.description import Description, description_of
from pdedsl.report.document import sections
from pdedsl.report.jaxpr_format import as_jaxpr
from pdedsl.report.json_format import as_json
from pdedsl.report.latex_format import latex_document
from pdedsl.report.python_format import as_python
from pdedsl.report.result_description import describe_result
from pdedsl.report.slab_document import list_slab_sections
from pdedsl.report.slab_objective import SlabObjective
from pdedsl.report.text_format import plain_document
from pdedsl.results.solution import Solution
from pdedsl.solving.plan import Plan
from pdedsl.syntax.limits import room_to_recurse

FORMATS = ("text", "latex", "json", "jaxpr", "python")


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise SpecError(f"`{format}` is not a format of inspection", f"use {listing(FORMATS, 'or')}")


def render(plan: Plan, format: str = "text") -> str:
    """Describes the loss that a solve starts with. The text ends in a newline."""
    check_format(format)
    with room_to_recurse(plan.system.model.source), np.errstate(all="ignore"):
        if plan.starts_structured:
            from pdedsl.report.slab_description import describe_first_slab

            if description := describe_first_slab(plan):
                return _format_description(description, format)
        return _format_description(description_of(plan), format)


def render_result(solution: Solution, format: str = "text") -> str:
    """Describes the loss that the network of `solution` was trained on."""
    check_format(format)
    with room_to_recurse(solution.source), np.errstate(all="ignore"):
        return _format_description(describe_result(solution), format)


def _format_description(description: Description, format: str) -> str:
    is_structured = isinstance(description.objective, SlabObjective)
    if format == "json":
        return as_json(description)
    if format in ("text", "latex"):
        parts = list_slab_sections(description) if is_structured else sections(description)
        return plain_document(parts) if format == "text" else latex_document(parts)
    if not is_structured:
        return as_python(description) if format == "python" else as_jaxpr(description)
    from pdedsl.report.slab_loss import format_slab_jaxpr
    from pdedsl.report.slab_python import format_slab_python

    return format_slab_python(description) if format == "python" else format_slab_jaxpr(description)
