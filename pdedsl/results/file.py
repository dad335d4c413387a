"""The result file: an `.npz` with a JSON header, as docs/result-file.md defines it.

Every field is named here, apart from the classes that hold it in memory, so that those can change and old files load.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pdedsl.diagnostics import Source, SpecError
from pdedsl.geometry.box import Coordinate
from pdedsl.networks.ansatz import Ansatz, Units
from pdedsl.results.findings import Findings, decode_findings, encode_findings
from pdedsl.results.geometry_format import decode_solid, encode_solid
from pdedsl.results.history import History, records_of
from pdedsl.results.network_format import UNITS, decode_network, encode_network
from pdedsl.results.output import replacing
from pdedsl.results.solution import PLAIN_SETTINGS, Solution
from pdedsl.solving.history import Record

if TYPE_CHECKING:
    from pdedsl.results.ensemble import Ensemble

FORMAT, VERSION = "pdedsl-result", 3
_ZIP_MARK = b"PK\x03\x04"
_COLUMNS = ("step", "seconds", "network", "optimizer", "points", "loss", "error_estimate")
_TABLES = ("terms", "weights", "metrics")
_SOLVE_AGAIN = "give a file that `pdedsl solve` or `Solution.save` wrote"

Decoder = Callable[[Mapping[str, Any], Mapping[str, np.ndarray]], Any]


def finite_or_none(number: float) -> float | None:
    """JSON has no infinity and no NaN."""
    return number if math.isfinite(number) else None


def write_result(solution: Solution, path: Path) -> None:
    header, arrays = _own_fields(solution)
    for number, sibling in enumerate(solution.siblings, 1):
        entry, its_arrays = _own_fields(sibling, has_data=False)
        header.setdefault("siblings", []).append(entry)
        arrays |= {f"sibling_{number}_{name}": array for name, array in its_arrays.items()}
    write_archive(path, "solution", solution, header, arrays)


def _own_fields(solution: Solution, has_data: bool = True) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What tells one mode or member from another."""
    network, arrays = encode_network(solution.ansatz.network)
    header = {
        "coordinates": [
            {"name": c.name, "lower": c.lower, "upper": c.upper, "time": c.is_time, "periodic": c.periodic}
            | ({"parameter": True} if c.is_parameter else {})
            | ({"infinite": c.infinite} if any(c.infinite) else {})
            for c in solution.coordinates
        ],
        "unknowns": [{"name": name, "arguments": arguments} for name, arguments in solution.arguments.items()],
        "error_estimates": {name: finite_or_none(error) for name, error in solution.error_estimates.items()},
        "bounds": {name: list(map(finite_or_none, bounds)) for name, bounds in solution.bounds.items()},
        "network": network,
        **({"shape": encode_solid(solution.shape)} if solution.shape else {}),
    }
    arrays |= {
        "params": _narrow_losslessly(solution.params),
        **{name: getattr(solution.ansatz.units, name) for name in UNITS},
    }
    if solution.findings.is_needed or any(any(c.infinite) for c in solution.coordinates):
        header["findings"], more = encode_findings(
            solution.findings if has_data else replace(solution.findings, data={})
        )
        arrays |= more
    return header, arrays


def _narrow_losslessly(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow if np.array_equal(narrow, values) else values


def write_archive(
    path: Path, kind: str, result: Solution | Ensemble, own: Mapping[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    """What every kind of result has, with the header fields and the arrays that are its `own`."""
    history = result.history
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "spec": {"name": Path(result.source.name).name, "text": result.source.text},
        "verdict": result.verdict,
        "reason": result.reason,
        "seconds": result.seconds,
        "settings": dict(result.settings),
        "history": {table: list(getattr(history, table)) for table in _TABLES},
        **own,
    }
    arrays = arrays | {f"history_{column}": getattr(history, column) for column in _COLUMNS}
    for table in _TABLES:
        rows = list(getattr(history, table).values())
        arrays[f"history_{table}"] = np.array(rows, float).reshape(len(rows), len(history))
    with replacing(path) as file:
        np.savez(file, header=np.array(json.dumps(header, allow_nan=False).encode()), **arrays)  # type: ignore[arg-type]


def read_result(path: Path, decoders: Mapping[str, Decoder]) -> Any:
    """`decoders` has a function of the header and the arrays for each kind of result."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise SpecError(f"cannot read {path}: {error.strerror}", _SOLVE_AGAIN) from None
    with file:
        try:
            is_archive = file.read(len(_ZIP_MARK)) == _ZIP_MARK
            file.seek(0)
            arrays = np.load(file, allow_pickle=False) if is_archive else {}
            header = _header(path, arrays, decoders)
            return decoders[header["kind"]](header, arrays)
        except SpecError:
            raise
        except Exception as error:  # Changed bytes can trip any of zipfile, NumPy, json and the network.
            cause = f"{path} is damaged ({type(error).__name__}: {str(error)[:200]})"
            raise SpecError(cause, "copy it again, or solve the spec again") from None


def _header(path: Path, arrays: Mapping[str, np.ndarray], kinds: Mapping[str, Decoder]) -> dict[str, Any]:
    stored = arrays["header"].tobytes() if "header" in arrays else b""
    if FORMAT.encode() not in stored:
        raise SpecError(f"{path} is not a pdedsl result file", _SOLVE_AGAIN)
    header = json.loads(stored)
    if header["version"] > VERSION or header["kind"] not in kinds:
        raise SpecError(
            f"{path} was written by a newer pdedsl: it has format version {header['version']}, and this one reads "
            f"solutions and rollouts up to version {VERSION}",
            "upgrade pdedsl",
        )
    return header


def stored_source(header: Mapping[str, Any]) -> Source:
    return Source(str(header["spec"]["name"]), str(header["spec"]["text"]))


def stored_records(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> tuple[Record, ...]:
    columns: dict[str, Any] = {column: arrays[f"history_{column}"] for column in _COLUMNS}
    for table in _TABLES:
        columns[table] = dict(zip(header["history"][table], arrays[f"history_{table}"], strict=True))
    return records_of(History(**columns))


def decode_solution[Loaded: Solution](
    kind: type[Loaded], header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Loaded:
    first, siblings = _decode_one(kind, header, arrays), []
    for number, entry in enumerate(header.get("siblings", ()), 1):
        prefix = f"sibling_{number}_"
        own = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith((prefix, "history_"))}
        sibling = _decode_one(kind, {**header, **entry}, own)
        siblings.append(replace(sibling, findings=replace(sibling.findings, data=first.findings.data)))
    return replace(first, siblings=tuple(siblings))


def _decode_one[Loaded: Solution](
    kind: type[Loaded], header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Loaded:
    network = decode_network(header["network"], arrays, len(header["unknowns"]))
    solution = kind(
        source=stored_source(header),
        coordinates=tuple(map(_coordinate, header["coordinates"])),
        findings=decode_findings(header["findings"], arrays) if "findings" in header else Findings(),
        arguments={str(unknown["name"]): tuple(unknown["arguments"]) for unknown in header["unknowns"]},
        bounds={
            name: (-math.inf if lower is None else float(lower), math.inf if upper is None else float(upper))
            for name, (lower, upper) in header.get("bounds", {}).items()
        },
        shape=decode_solid(header["shape"]) if "shape" in header else None,
        ansatz=Ansatz(network, Units(**{name: arrays[name] for name in UNITS})),
        params=arrays["params"].astype(float, copy=False),
        verdict=header["verdict"],
        reason=header["reason"],
        error_estimates={name: math.inf if e is None else float(e) for name, e in header["error_estimates"].items()},
        settings={name: header["settings"][name] for name in (*PLAIN_SETTINGS, "network", "optimizer", "points")},
        records=stored_records(header, arrays),
        seconds=float(header["seconds"]),
    )
    return _checked(solution)


def _coordinate(entry: Mapping[str, Any]) -> Coordinate:
    lower, upper = map(bool, entry.get("infinite", (False, False)))
    marks = entry["time"], entry["periodic"], bool(entry.get("parameter"))
    return Coordinate(str(entry["name"]), float(entry["lower"]), float(entry["upper"]), *marks, (lower, upper))


def _checked[Loaded: Solution](solution: Loaded) -> Loaded:
    """Parts that do not fit together fail here, on one point, and not at some later use."""
    zeroth = (0,) * len(solution.coordinates)
    if solution.params.shape != (solution.ansatz.network.size,):
        raise ValueError("the parameters do not fit the network")
    values = solution.field(solution.ansatz.units.centres[:, None], [zeroth])[zeroth]
    solution.contains(solution.ansatz.units.centres[:, None])
    if values.shape != (len(solution.arguments), 1) or not set(solution.unknowns) <= set(solution.error_estimates):
        raise ValueError("the network does not fit the unknowns")
    return solution
