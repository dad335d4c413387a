"""A trained ensemble as fields of a result file. These names are part of the format, and never change."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from pdedsl.forecasting.calibration import Calibration
from pdedsl.forecasting.forecaster import Forecaster, Member
from pdedsl.lowering.rollout_dynamics import Dynamics
from pdedsl.lowering.rollout_rules import Rules
from pdedsl.model.rollout import Rollout
from pdedsl.networks.bodies import Body, Borrowed, FourierLayers, Layers
from pdedsl.networks.grids import Layout
from pdedsl.networks.surrogate import Reader, Surrogate
from pdedsl.results.network_format import decode_network, encode_network

Arrays = Mapping[str, np.ndarray]

_READER = ("centres", "spreads", "whitening")
_SURROGATE = ("sizes", "linear", "multipliers", "readout")
_CALIBRATION = ("floors", "factors", "ceiling")


def encode(forecaster: Forecaster) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The ensemble's entry in the header, and its arrays."""
    members, arrays = [], {}
    for number, member in enumerate(forecaster.members):
        arrays[f"member_{number}_params"], entries = member.params, []
        for index, network in enumerate(member.dynamics.networks.values()):
            entry, own = _encode_surrogate(network)
            entries.append(entry)
            arrays |= _prefixed(f"member_{number}_network_{index}_", own)
        members.append(entries)
    for index, name in enumerate(forecaster.rollout.states):
        own = {"range": np.array(forecaster.ranges[name]), **_fields(forecaster.calibrations[name], _CALIBRATION)}
        arrays |= _prefixed(f"series_{index}_", own)
    return {"members": members}, arrays


def decode(header: Mapping[str, Any], arrays: Arrays, rollout: Rollout) -> Forecaster:
    rules, members = Rules(rollout), []
    for number, entries in enumerate(header["members"]):
        networks = {
            network.name: _decode_surrogate(entry, _under(f"member_{number}_network_{index}_", arrays))
            for index, (network, entry) in enumerate(zip(rollout.networks, entries, strict=True))
        }
        members.append(Member(Dynamics(rules, networks), arrays[f"member_{number}_params"]))
        if members[-1].params.shape != (members[-1].dynamics.size,):
            raise ValueError("the parameters do not fit the networks")
    series = {name: _under(f"series_{index}_", arrays) for index, name in enumerate(rollout.states)}
    ranges = {name: (own["range"][0], own["range"][1]) for name, own in series.items()}
    calibrations = {name: Calibration(*(own[field] for field in _CALIBRATION)) for name, own in series.items()}
    return Forecaster(rollout, tuple(members), ranges, calibrations)


def _encode_surrogate(network: Surrogate) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    reader, body = network.reader, network.body
    arrays = _fields(reader, _READER) | _fields(network, _SURROGATE)
    if isinstance(body, Borrowed):
        layers, own = encode_network(body.network)
        arrays |= _prefixed("module_", {**own, "params": body.network.init(np.zeros(body.size))})
    else:
        assert isinstance(body, Layers | FourierLayers)
        layers = {"kind": "layers" if isinstance(body, Layers) else "fno", **asdict(body)}
    entry = {"description": network.description, "arguments": reader.shapes, "output": network.shape}
    return {
        **entry,
        **asdict(network.layout),
        "kernel": reader.kernel,
        "potentials": reader.has_potentials,
        "body": layers,
    }, arrays


def _decode_surrogate(entry: Mapping[str, Any], arrays: Arrays) -> Surrogate:
    layout, shapes = Layout(tuple(entry["grid"]), entry["periodic"]), tuple(map(tuple, entry["arguments"]))
    reader = Reader(
        layout,
        shapes,
        entry["kernel"],
        arrays["centres"],
        arrays["spreads"],
        arrays.get("whitening"),
        entry["potentials"],
    )
    layers, sizes = dict(entry["body"]), arrays["sizes"]
    body: Body
    if (kind := layers.pop("kind")) == "layers":
        body = Layers(**layers)
    elif kind == "fno":
        layers["grid"] = layout.grid
        body = FourierLayers(**layers)
    else:
        body = Borrowed(decode_network(entry["body"], _under("module_", arrays), len(sizes)), len(sizes))
    by_mode = arrays.get("multipliers"), arrays.get("readout")
    return Surrogate(entry["description"], reader, body, tuple(entry["output"]), sizes, arrays["linear"], *by_mode)


def _fields(holder: Any, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    return {name: np.asarray(value) for name in names if (value := getattr(holder, name)) is not None}


def _prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
