"""The options of every subcommand."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from pdedsl import __version__

_TAKE_MATHS = {"-e": "--text", "--text": "--text", "--expr": "--expr"}


def parse(words: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        prog="pdedsl",
        description="Type a differential equation, get a trained network and a verdict on its error.",
        epilog="""Start with: pdedsl solve -e "u' + u = 0; u(0) = 1". """
        "Exit status: 0 verified, 1 unverified, 2 bad spec, data or usage.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"pdedsl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose, add_options in [
        ("solve", "train, check, print a summary and save the result", _solve),
        ("eval", "print a result's values as CSV, or export them", _eval),
        ("forecast", "continue trajectories with a trained rollout", _forecast),
        ("inspect", "show the problem as understood, and every term of its loss", _inspect),
        ("check", "look for mistakes in a spec, without training", _spec),
        ("plot", "draw a result as a picture, an animation or a report", _plot),
        ("examples", "list the bundled specs, or print one", _examples),
    ]:
        add_options(commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False))
    return parser.parse_args(list(_joined(words)))


def _joined(words: Sequence[str]) -> Iterator[str]:
    """Mathematics may start with a minus sign, which argparse takes for an option unless it follows an `=`."""
    rest = iter(words)
    for word in rest:
        value = next(rest, None) if word in _TAKE_MATHS else None
        yield word if value is None else f"{_TAKE_MATHS[word]}={value}"


def _spec(parser: ArgumentParser, file_help: str = "a spec file") -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("spec", nargs="?", type=Path, metavar="SPEC", help=file_help)
    source.add_argument("-e", "--text", help="the spec itself, in place of a file")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a setting, which wins over the spec's"
    )
    parser.add_argument(
        "--data", action="append", default=[], metavar="NAME=FILE", help="read FILE where the spec names the file NAME"
    )
    parser.add_argument("--tol", metavar="T", help="the relative L2 error to reach (default: 1e-4)")
    parser.add_argument("--time-limit", metavar="S", help="seconds to train at most (default: 300)")
    parser.add_argument("--seed", metavar="N", help="the seed of all random choices (default: 0)")


def _result(parser: ArgumentParser, output_help: str) -> None:
    parser.add_argument("result", type=Path, metavar="RESULT", help="a file that `pdedsl solve` saved")
    _output(parser, output_help)


def _output(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=help)


def _solve(parser: ArgumentParser) -> None:
    _spec(parser)
    _output(parser, "the result file (default: beside the spec, or result.npz with -e)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the result into this picture")
    parser.add_argument("--resume", type=Path, metavar="FILE", help="go on from an earlier result of the same spec")
    parser.add_argument("--json", action="store_true", help="print the summary as one JSON object")
    parser.add_argument("--distributed", action="store_true", help="share the work among the processes of this job")


def _eval(parser: ArgumentParser) -> None:
    _result(parser, "a .csv, .npz, .nc, .vtu or .vtk file (default: CSV on standard output)")
    places = parser.add_mutually_exclusive_group()
    places.add_argument(
        "--points", type=Path, metavar="FILE", help="a CSV or .xlsx table with a column for each coordinate"
    )
    places.add_argument(
        "--grid", type=int, metavar="N", help="N evenly spaced values of each coordinate, ends included"
    )
    parser.add_argument(
        "--at", action="append", metavar="x=0.5,t=1", help="one point; may be repeated. With --grid, what to hold still"
    )
    parser.add_argument(
        "--expr",
        action="append",
        metavar="E",
        help="an expression for a column; may be repeated (default: the unknowns)",
    )
    parser.add_argument("--extrapolate", action="store_true", help="allow points outside the domain")
    parser.add_argument("--mode", type=int, metavar="N", help="of an eigenproblem, the mode to evaluate, from 1")


def _forecast(parser: ArgumentParser) -> None:
    _result(parser, "a .npz of arrays, or a CSV file (default: CSV on standard output)")
    parser.add_argument("--steps", type=int, required=True, metavar="N", help="how many steps to take")
    parser.add_argument(
        "--from", type=Path, dest="start", metavar="FILE", help="the trajectories to continue (default: training data)"
    )
    parser.add_argument("--inputs", type=Path, metavar="FILE", help="the known inputs, from the first forecast step on")
    parser.add_argument("--level", type=float, default=0.9, help="the share that the band holds (default: 0.9)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the first trajectory into this picture")


def _inspect(parser: ArgumentParser) -> None:
    _spec(parser, "a spec file, or a result file for the loss that was minimised")
    formats = ("text", "latex", "python", "jaxpr", "json")
    parser.add_argument("--format", choices=formats, default="text", help="`python` is a standalone JAX module")


def _plot(parser: ArgumentParser) -> None:
    _result(parser, "a .png, .pdf, .svg, .gif or .html file (default: a .png beside the result)")
    parser.add_argument(
        "--extrapolate", action="append", default=[], metavar="x=0..4", help="draw a wider range; may be repeated"
    )
    parser.add_argument("--at", action="append", default=[], metavar="z=0.2,t=1", help="coordinates to hold still")
    parser.add_argument("--no-checks", action="store_true", help="leave out the residuals and the history")


def _examples(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="the example to print")
