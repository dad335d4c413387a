"""Names, values and comments for generated Python. Users' text enters the module only through these."""

import base64
import io
import keyword
import math
import textwrap
import unicodedata
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np

from pdedsl.report.notation import one_line

_WIDTH = 116


class Namespace:
    """Hands out identifiers that differ from each other and from the `reserved` ones."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = {*keyword.kwlist, *reserved}

    def fresh(self, wish: str) -> str:
        """An identifier like `wish`. None starts with an underscore: those are a program's temporaries."""
        kept = "".join(each if f"a{each}".isidentifier() else "_" for each in wish)
        # Python compares identifiers in this normal form.
        stem = unicodedata.normalize("NFKC", "_".join(filter(None, kept.split("_"))))
        stem = stem if stem.isidentifier() and not stem.startswith("_") else f"v{stem}"
        name = next(name for n in count(1) if (name := f"{stem}_{n}" if n > 1 else stem) not in self._taken)
        self._taken.add(name)
        return name


class ArrayArchive:
    """Collects arrays for a module that imports `base64` and `io`. Equal arrays are stored once."""

    def __init__(self) -> None:
        self._indices: dict[tuple[str, tuple[int, ...], bytes], int] = {}
        self._arrays: list[np.ndarray] = []

    @property
    def number_count(self) -> int:
        return sum(values.size for values in self._arrays)

    def add(self, values: np.ndarray) -> str:
        """Return the source that refers to `values`."""
        index = self._indices.setdefault((values.dtype.str, values.shape, values.tobytes()), len(self._arrays))
        if index == len(self._arrays):
            self._arrays.append(values)
        return f"ARRAYS[{index}]"

    def format_source(self) -> str:
        np.savez_compressed(file := io.BytesIO(), *self._arrays)
        return (
            "# The arrays, as an .npz file in Base64.\n"
            f'ARCHIVE = """\n{base64.encodebytes(file.getvalue()).decode()}"""\n'
            "ARRAYS = list(np.load(io.BytesIO(base64.b64decode(ARCHIVE)), allow_pickle=False).values())"
        )


def literal(value: Any) -> str:
    """Source for a string, a number, or tuples, lists and dicts of them. Floats keep every bit."""
    if isinstance(value, str):
        text = repr(value)
        return text if '"' in text else f'"{text[1:-1]}"'
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({listed(map(literal, value))})"
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    return repr(int(value))


def listed(items: Iterable[str]) -> str:
    """The inside of a tuple."""
    texts = list(items)
    return ", ".join(texts) + "," * (len(texts) == 1)


def array(values: np.ndarray) -> str:
    """A matrix gets a line for each row."""
    if values.ndim == 1:
        return f"np.array({literal(values.tolist())})"
    return "np.array([\n" + "".join(f"    {literal(row)},\n" for row in values.tolist()) + "])"


def comment(text: str, indent: str = "") -> str:
    return textwrap.fill(
        one_line(text), _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}#   ", break_on_hyphens=False
    )
