"""Each kind of network as fields of a result file. These names are part of the format, and never change."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pdedsl.networks.ansatz import Ansatz, Units
from pdedsl.networks.base import Network
from pdedsl.networks.cells import CellNetwork
from pdedsl.networks.inputs import Inputs
from pdedsl.networks.mlp import Mlp
from pdedsl.networks.patchwork import Patch, Patchwork
from pdedsl.networks.powers import Powers, Sources
from pdedsl.networks.products import Products
from pdedsl.networks.separable import SeparableNetwork
from pdedsl.networks.sines import SineNetwork
from pdedsl.networks.singular import SingularNetwork
from pdedsl.networks.warps import Focus, Warp
from pdedsl.networks.windows import Windows
from pdedsl.results.geometry_format import decode_materials, encode_materials

UNITS = ("centres", "radii", "offsets", "sizes")
_STRUCTURED: Mapping[str, tuple[type, tuple[str, ...], tuple[str, ...]]] = {
    "cells": (
        CellNetwork,
        ("time_axis", "depth"),
        (
            "edges",
            "roots",
            "split_axes",
            "split_values",
            "children",
            "elements",
            "lower",
            "upper",
            "exponents",
            "periods",
            "training",
        ),
    ),
    "separable": (SeparableNetwork, ("time_axis",), ("lower", "upper", "kinds", "shapes", "mask", "training")),
}
"""For each kind: its class, its fields in the header, and its arrays."""


def encode_network(network: Network) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The network's entry in the header, and its arrays."""
    if isinstance(network, CellNetwork | SeparableNetwork):
        return _encode_structured(network)
    if isinstance(network, SineNetwork):
        return {"kind": "sines", "warps": _encode_warps(network.warps)}, {"frequencies": network.frequencies}
    if isinstance(network, Windows):
        return _encode_windows(network)
    if isinstance(network, Patchwork):
        return _encode_patchwork(network)
    if isinstance(network, SingularNetwork):
        return _encode_singular(network)
    if isinstance(network, Products):
        sizes = {"periodic": network.periodic, "rank": network.rank, "terms": network.terms}
        return {"kind": "products", "warps": _encode_warps(network.warps), **sizes}, {}
    if isinstance(network, Mlp):
        entry = {"kind": "mlp", "width": network.width, "depth": network.depth, "activation": network.activation}
        return entry | {"plain_axes": network.inputs.plain}, {"frequencies": network.inputs.frequencies}
    from pdedsl.networks.graph import GraphNetwork

    assert isinstance(network, GraphNetwork)
    nodes = [{"op": node.operation, "args": node.arguments, "with": node.options} for node in network.graph.nodes]
    constants = {f"constant_{number}": constant for number, constant in enumerate(network.graph.constants)}
    entry = {"kind": "graph", "name": network.name, "nodes": nodes, "constants": len(constants)}
    return entry | {"plain_axes": network.inputs.plain}, {"frequencies": network.inputs.frequencies, **constants}


def decode_network(entry: Mapping[str, Any], arrays: Mapping[str, np.ndarray], outputs: int) -> Network:
    if entry["kind"] in _STRUCTURED:
        return _decode_structured(entry, arrays, outputs)
    if entry["kind"] == "sines":
        return SineNetwork(arrays["frequencies"], outputs, _decode_warps(entry))
    if entry["kind"] == "windows":
        return _decode_windows(entry, arrays, outputs)
    if entry["kind"] == "patchwork":
        return _decode_patchwork(entry, arrays, outputs)
    if entry["kind"] in ("powers", "sources"):
        return _decode_singular(entry, arrays, outputs)
    if entry["kind"] == "products":
        return Products(tuple(entry["periodic"]), entry["rank"], entry["terms"], outputs, _decode_warps(entry))
    inputs = Inputs(tuple(entry["plain_axes"]), arrays["frequencies"])
    if entry["kind"] == "mlp":
        return Mlp(inputs, entry["width"], entry["depth"], entry["activation"], outputs)
    from pdedsl.networks.graph import GraphNetwork
    from pdedsl.networks.graph_operations import Graph, Node

    nodes = tuple(Node(node["op"], tuple(node["args"]), node["with"]) for node in entry["nodes"])
    constants = tuple(arrays[f"constant_{number}"] for number in range(entry["constants"]))
    return GraphNetwork(entry["name"], inputs, Graph(nodes, constants), arrays["params"])


def _encode_structured(network: CellNetwork | SeparableNetwork) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    kind = "cells" if isinstance(network, CellNetwork) else "separable"
    _, numbers, names = _STRUCTURED[kind]
    entry = {"kind": kind, **{name: getattr(network, name) for name in numbers}}
    if isinstance(network, CellNetwork):
        entry["materials"] = network.materials and encode_materials(network.materials)
    return entry, {f"{kind}_{name}": getattr(network, name) for name in names}


def _decode_structured(entry: Mapping[str, Any], arrays: Mapping[str, np.ndarray], outputs: int) -> Network:
    network_type, numbers, names = _STRUCTURED[entry["kind"]]
    fields: dict[str, Any] = {name: int(entry[name]) for name in numbers}
    fields |= {name: arrays[f"{entry['kind']}_{name}"] for name in names}
    if network_type is CellNetwork:
        fields["materials"] = entry["materials"] and decode_materials(entry["materials"])
    return network_type(outputs=outputs, **fields)


def _encode_windows(network: Windows) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The pieces' arrays are joined by name, since thousands of small ones would be slow to store and to read."""
    entries, own = zip(*(encode_network(piece.network) for piece in network.pieces), strict=True)
    pieces = [entry | {"rows": {k: len(v) for k, v in each.items()}} for entry, each in zip(entries, own, strict=True)]
    arrays = {name: np.concatenate([each[name] for each in own if name in each]) for name in set().union(*own)}
    arrays |= {f"window_{name}": np.array([getattr(piece.units, name) for piece in network.pieces]) for name in UNITS}
    entry = {"kind": "windows", "axis": network.axis, "continuity": network.continuity, "pieces": pieces}
    return entry, arrays | {"window_edges": network.edges}


def _decode_windows(entry: Mapping[str, Any], arrays: Mapping[str, np.ndarray], outputs: int) -> Windows:
    unread = {name: arrays[name] for name in set().union(*(piece["rows"] for piece in entry["pieces"]))}
    pieces = []
    for piece, *units in zip(entry["pieces"], *(arrays[f"window_{name}"] for name in UNITS), strict=True):
        own = {name: unread[name][:rows] for name, rows in piece["rows"].items()}
        unread |= {name: unread[name][rows:] for name, rows in piece["rows"].items()}
        pieces.append(Ansatz(decode_network(piece, own, outputs), Units(*units)))
    return Windows(entry["axis"], arrays["window_edges"], tuple(pieces), tuple(entry["continuity"]))


def _encode_warps(warps: tuple[Warp, ...]) -> list[dict[str, Any]]:
    return [{"foci": warp.foci, "evenness": warp.evenness, "periodic": warp.periodic} for warp in warps]


def _decode_warps(entry: Mapping[str, Any]) -> tuple[Warp, ...]:
    warps = entry.get("warps", ())
    return tuple(Warp(tuple(Focus(*focus) for focus in w["foci"]), w["evenness"], w["periodic"]) for w in warps)


def _encode_patchwork(network: Patchwork) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    patches, arrays = [], dict[str, np.ndarray]()
    for number, patch in enumerate(network.patches):
        (entry, own), units = encode_network(patch.ansatz.network), patch.ansatz.units
        place = {"centres": units.centres.tolist(), "radii": units.radii.tolist(), "material": patch.material}
        patches.append(entry | place | {"outputs": patch.outputs, "arrays": list(own)})
        arrays |= {f"patch_{number}_{entry['kind']}_{name}": array for name, array in own.items()}
    materials = network.materials and encode_materials(network.materials)
    place = {"centres": network.centres.tolist(), "radii": network.radii.tolist()}
    return {"kind": "patchwork", "patches": patches, "materials": materials, **place}, arrays


def _decode_patchwork(entry: Mapping[str, Any], arrays: Mapping[str, np.ndarray], outputs: int) -> Patchwork:
    patches = []
    for number, each in enumerate(entry["patches"]):
        own, count = (
            {name: arrays[f"patch_{number}_{each['kind']}_{name}"] for name in each["arrays"]},
            len(each["outputs"]),
        )
        units = Units(np.array(each["centres"]), np.array(each["radii"]), np.zeros(count), np.ones(count))
        patches.append(Patch(Ansatz(decode_network(each, own, count), units), tuple(each["outputs"]), each["material"]))
    materials = entry["materials"] and decode_materials(entry["materials"])
    return Patchwork(tuple(patches), materials, np.array(entry["centres"]), np.array(entry["radii"]), outputs)


def _encode_singular(network: SingularNetwork) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    functions = network.functions
    entry: dict[str, Any] = {"axes": network.axes, "core": functions.core, "warps": _encode_warps(network.warps)}
    arrays = {
        "frequencies": network.frequencies,
        "features": network.features,
        "gains": network.gains,
        "exponents": functions.exponents,
    }
    if isinstance(functions, Sources):
        return entry | {"kind": "sources"}, arrays | {"places": functions.centres}
    return entry | {"kind": "powers", "bend": functions.bend}, arrays | {
        "logarithms": functions.logarithms,
        "turns": functions.turns,
    }


def _decode_singular(entry: Mapping[str, Any], arrays: Mapping[str, np.ndarray], outputs: int) -> SingularNetwork:
    functions: Powers | Sources
    if entry["kind"] == "sources":
        functions = Sources(arrays["places"], arrays["exponents"], entry["core"])
    else:
        functions = Powers(arrays["exponents"], arrays["logarithms"], arrays["turns"], entry["bend"], entry["core"])
    frequencies, features, gains = (arrays[name] for name in ("frequencies", "features", "gains"))
    return SingularNetwork(tuple(entry["axes"]), functions, frequencies, features, gains, outputs, _decode_warps(entry))
