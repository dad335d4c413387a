"""The values of options that several subcommands share."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from pdedsl.diagnostics import Source, SpecError
from pdedsl.resources import bundled
from pdedsl.syntax.source import read_source, text_source


def source_of(arguments: Namespace) -> Source:
    if arguments.text is not None:
        return text_source(arguments.text)
    path = arguments.spec
    try:
        return read_source(path)
    except SpecError as error:
        if not error.cause.startswith("cannot read"):
            raise
        if "=" in str(path):
            raise SpecError(error.cause, "to give the spec itself and not a file, put `-e` before it") from None
        if path.stem in {example.stem for example in bundled("examples").glob("*.pde")}:
            fix = f"for the bundled example, first run `pdedsl examples {path.stem} > {path.stem}.pde`"
            raise SpecError(error.cause, fix) from None
        raise


def settings_of(arguments: Namespace) -> dict[str, Any]:
    """As the keywords of `pdedsl.solve`, so with `data` if there is any."""
    flags = {"tol": arguments.tol, "time_limit": arguments.time_limit, "seed": arguments.seed}
    given = [f"{name}={value}" for name, value in flags.items() if value is not None]
    data = {"data": assignments(arguments.data, "--data lorenz.csv=other.csv")} if arguments.data else {}
    return {**assignments([*arguments.set, *given], "--set tol=1e-6"), **data}


def warn_if_unverified(verdict: str, reason: str) -> None:
    if verdict != "verified":
        print(f"warning: this result is unverified: {reason}", file=sys.stderr)


def assignments(items: Iterable[str], example: str) -> dict[str, str]:
    """Values by name, from items of the form `name=value`."""
    values = {}
    for item in items:
        name, _, value = map(str.strip, item.partition("="))
        if not (name and value):
            raise SpecError(f"`{item}` needs a name, `=` and a value", f"write it like `{example}`")
        if name in values:
            raise SpecError(f"`{name}` is given twice", "give it once")
        values[name] = value
    return values
