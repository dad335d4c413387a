"""`pdedsl inspect`."""

from argparse import Namespace
from pathlib import Path
from zipfile import is_zipfile

from pdedsl.api.problem import problem_of
from pdedsl.api.solution import Solution, load
from pdedsl.cli.values import settings_of, source_of
from pdedsl.diagnostics import SpecError


def run(arguments: Namespace) -> int:
    if arguments.text is None and _is_result_file(arguments.spec):
        text = _load_solution(arguments).inspect(arguments.format)
    else:
        text = problem_of(source_of(arguments), settings_of(arguments)).inspect(arguments.format)
    print(text.rstrip("\n"))
    return 0


def _is_result_file(path: Path) -> bool:
    """Only a regular file is opened, so that a spec can still be read from a pipe."""
    return path.suffix == ".npz" or (path.is_file() and is_zipfile(path))


def _load_solution(arguments: Namespace) -> Solution:
    if settings := settings_of(arguments):
        cause = f"`{next(iter(settings))}` cannot be set for a result, whose loss is the one that it was trained on"
        raise SpecError(cause, "leave the option out, or inspect the spec")
    if not isinstance(result := load(arguments.spec), Solution):
        raise SpecError("the loss of a trained rollout cannot be rebuilt from its result file", "inspect its spec")
    return result
