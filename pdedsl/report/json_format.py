"""Inspection as one JSON object, with numbers in full precision."""

import json
from dataclasses import asdict

from pdedsl.report.description import Description
from pdedsl.report.notation import PlainPrinter
from pdedsl.report.slab_document import list_slab_facts
from pdedsl.report.slab_objective import SlabObjective
from pdedsl.report.typesetting import TypesetPrinter
from pdedsl.results.file import finite_or_none
from pdedsl.results.geometry_format import encode_materials, encode_solid


def as_json(description: Description) -> str:
    model, ansatz = description.model, description.objective.ansatz
    plain, typeset, units = PlainPrinter(model), TypesetPrinter(model), ansatz.units
    slabs = description.objective if isinstance(description.objective, SlabObjective) else None
    facts = {
        "spec": model.source.name,
        "coordinates": [
            asdict(coordinate) | {"centre": finite_or_none(centre), "radius": finite_or_none(radius)}
            for coordinate, centre, radius in zip(model.coordinates, units.centres, units.radii, strict=True)
        ],
        "unknowns": [
            asdict(unknown) | {"offset": finite_or_none(offset), "size": finite_or_none(size)}
            for unknown, offset, size in zip(model.unknowns, units.offsets, units.sizes, strict=True)
        ],
        "shape": model.shape and encode_solid(model.shape),
        "materials": model.materials and encode_materials(model.materials),
        "constants": dict(model.constants),
        "estimated": [
            asdict(each) | {"lower": finite_or_none(each.lower), "upper": finite_or_none(each.upper)}
            for each in model.fitted
        ],
        "linear": description.objective.system.is_linear,
        "exact": {name: plain(answer) for name, answer in model.exact.items()},
        "metrics": {name: plain(metric) for name, metric in model.metrics.items()},
        "inferred": model.notes,
        "settings": description.settings,
        "parameters": ansatz.network.size,
        "caveats": description.caveats,
        "terms": [
            {
                "label": each.term.label,
                "kind": each.term.kind,
                "line": each.term.line,
                "source": each.term.source,
                "residual": plain(each.term.residual),
                "residual_latex": typeset(each.term.residual),
                "region": each.term.region.description,
                "faces": [dict(face.pins) for face in each.term.region.faces],
                "points": each.points,
                "weight": each.weight,
                "weight_from_spec": each.term.weight is not None,
                "scale": None if each.scale is None else finite_or_none(each.scale),
                "role": slabs.get_role(index) if slabs else "loss",
            }
            for index, each in enumerate(description.terms)
        ],
        "trained": description.params is not None,
        "discretization": list_slab_facts(slabs) if slabs else None,
    }
    return json.dumps(facts, indent=2) + "\n"
