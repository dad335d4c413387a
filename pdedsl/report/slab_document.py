"""The loss of a structured network as the sections of a document, and as JSON fields."""

from collections.abc import Iterator
from typing import Any

from pdedsl.report.description import Description
from pdedsl.report.document import (
    Phrase,
    Row,
    Section,
    code,
    describe_region,
    figure,
    filled,
    list_method_rows,
    list_problem_rows,
    list_residual_rows,
    maths,
    words,
)
from pdedsl.report.notation import number
from pdedsl.report.slab_objective import JUMP_LABEL, SlabObjective
from pdedsl.report.typesetting import typeset_number

_MAX_LISTED_EDGES = 9
_FEATURES = {
    "ode": "none: the unknowns depend on time alone",
    "separable": "a tensor product of Fourier features on periodic axes and Legendre polynomials on the others, on an "
    "even or a Gauss-Lobatto grid. On a side of the box, a condition replaces the equation",
    "cells": "Legendre polynomials of one total degree in each cell, at Gauss points in the cells and on their faces",
}
_ROW_SCALES = {
    "ode": "for each residual at each node, its largest derivative by a value at a node, times that unknown's scale",
    "separable": "for each equation and each side of the box, the change of the residual when the unknowns change "
    "smoothly by their scales",
    "cells": "for each cell or face, the change of the residual when the unknowns change by their scales within a cell",
}
_ROLES = {
    "state": "gives the state that the first slab starts from; it is not in the loss",
    "check": "is checked after training; it is not in the loss",
}


def list_slab_sections(description: Description[SlabObjective]) -> list[Section]:
    terms = enumerate(description.terms)
    parts = [
        ("Problem", list_problem_rows(description)),
        ("Method", list_method_rows(description)),
        ("Discretization", _list_discretization_rows(description.objective)),
        ("Scales", _list_scale_rows(description.objective)),
        *((f"Term {index + 1}: {each.term.label}", _list_term_rows(description, index)) for index, each in terms),
        ("Continuity", _list_continuity_rows(description.objective)),
        ("Loss", _list_loss_rows(description)),
    ]
    return [section for section in filled(parts) if section.rows]


def _list_discretization_rows(objective: SlabObjective) -> Iterator[Row]:
    if (axis := objective.structure.time_axis) is not None:
        edges, name = list(map(number, objective.edges.tolist())), objective.system.model.coordinates[axis].name
        listed = edges if len(edges) <= _MAX_LISTED_EDGES else [*edges[:4], "...", *edges[-3:]]
        yield "slabs", [words(f"{len(edges) - 1:,}, with edges at {name} = {', '.join(listed)}")]
        count = objective.node_count
        yield "in time", [words(f"a polynomial of degree {count} in each slab, at {count} Radau nodes")]
    yield "in space", [words(_FEATURES[objective.kind])]


def _list_scale_rows(objective: SlabObjective) -> Iterator[Row]:
    lines = []
    for unknown, scales in zip(objective.system.model.unknowns, objective.unknown_scales.T, strict=True):
        ends = dict.fromkeys(map(number, (float(scales.min()), float(scales.max()))))
        lines.append(words(f"{unknown.name}: {' to '.join(ends)}{', by slab' * (len(ends) > 1)}"))
    yield "unknowns", lines
    yield "row scale", [words(_ROW_SCALES[objective.kind])]


def _list_term_rows(description: Description[SlabObjective], index: int) -> Iterator[Row]:
    objective, each = description.objective, description.terms[index]
    yield from list_residual_rows(description.model, index + 1, each)
    yield "region", [words(describe_region(each.term.region))]
    if (role := objective.get_role(index)) != "loss":
        yield "role", [words(_ROLES[role])]
    elif not each.term.weight:
        yield "weight", [figure(each.weight)]
    elif objective.kind == "cells":
        yield "weight", [figure(each.weight) + words("(from the spec)")]
    else:
        yield "weight", [figure(each.weight) + words("(the spec's is not used: all residuals can vanish together)")]


def _list_continuity_rows(objective: SlabObjective) -> Iterator[Row]:
    structure, model = objective.structure, objective.system.model
    if structure.time_axis is not None:
        time = model.coordinates[structure.time_axis].name
        pairs = zip(model.unknowns, structure.time_orders, strict=True)
        names = [_name_derivative(unknown.name, time, order) for unknown, count in pairs for order in range(count)]
        projected = ", projected on the features of that slab" * bool(structure.space_axes)
        text = f"at the end of a slab starts the next{projected}. This is a constraint, and has no weight"
        yield "state handed on", [code(", ".join(names)) + words(text)]
    if jumps := objective.jumps:
        names = list(dict.fromkeys(_name_derivative(*jump) for jump in jumps))
        text = "are residuals of weight 1, each on the faces across which the equations differentiate it"
        yield JUMP_LABEL, [words("the jumps of") + code(", ".join(names)) + words(text)]
    if objective.mean_weight != 1:
        text = f"the mean of each residual over a cell or a face is multiplied by {number(objective.mean_weight)}"
        yield "block means", [words(text)]


def _name_derivative(unknown: str, coordinate: str, order: int) -> str:
    return f"{unknown}_{coordinate * order}" if order else unknown


def _list_loss_rows(description: Description[SlabObjective]) -> Iterator[Row]:
    objective, summands = description.objective, list[Phrase]()
    terms = [(f"r_{n}", f"r_{{{n}}}", each.weight) for n, each in enumerate(description.terms, 1) if each.weight]
    for plain, typeset, weight in terms + [("jump", r"\mathrm{jump}", 1.0)] * bool(objective.jumps):
        sign = "+" if summands else "="
        latex = rf"{{}}{sign} {typeset_number(weight)} \cdot \sum Q\left({typeset} / \text{{row scale}}\right)"
        summands.append(maths(f"{sign} {number(weight)}*sum(Q({plain}/row_scale))", latex))
    yield "loss", summands
    slabs = ["slabs"] * (objective.structure.time_axis is not None)
    if objective.kind == "cells":
        excess = objective.mean_weight**2 - 1
        plain = f"Q(r) = mean(r^2) + {number(excess)}*mean(block_mean(r)^2)"
        typeset = rf"Q(r) = \overline{{r^2}} + {typeset_number(excess)}\,\overline{{\operatorname{{blockmean}}(r)^2}}"
        remark = "Means are by quadrature, so a cut cell counts by its part in the domain."
        yield (
            "with",
            [maths(plain, typeset), words(f"Sums are over the {', '.join([*slabs, 'cells'])} and faces. {remark}")],
        )
    elif objective.kind == "separable":
        parts = " and ".join([*slabs, "parts of the grid (its interior, and each side)"])
        yield "with", [maths("Q(r) = mean(r^2)", r"Q(r) = \overline{r^2}"), words(f"Sums are over the {parts}.")]
    else:
        yield "with", [maths("Q(r) = r^2", "Q(r) = r^2"), words("Sums are over the slabs and their nodes.")]


def list_slab_facts(objective: SlabObjective) -> dict[str, Any]:
    """Return the JSON object `discretization`."""
    names = [unknown.name for unknown in objective.system.model.unknowns]
    return {
        "kind": objective.kind,
        "slab_edges": objective.edges.tolist(),
        "node_count": objective.node_count,
        "unknown_scales": dict(zip(names, objective.unknown_scales.T.tolist(), strict=True)),
        "row_scale": _ROW_SCALES[objective.kind],
        "state_orders": dict(zip(names, objective.structure.time_orders, strict=True)),
        "jumps": [dict(zip(("unknown", "coordinate", "order"), jump, strict=True)) for jump in objective.jumps],
        "mean_weight": objective.mean_weight,
    }
