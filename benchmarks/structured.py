"""How structured networks scale: with the time span, with the cell count, and when a large result is read.

Run it from the repository's root as `python -m benchmarks.structured`. Each command runs in a fresh process, and the
seconds are those of the whole process. Prints Markdown tables. The exit status is 1 if a solve is unverified.
`cells` and `plate` solve the same steady problems: `cells` skips the layers of sines that a default solve tries first.
"""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.process import Finished, measure
from benchmarks.solves import print_table

PARTS = ("span", "cells", "plate", "gray_scott")
GRAY_SCOTT_SPEC = Path(__file__).parent / "pinnacle" / "gs.pde"
GRAY_SCOTT_END_TIME, GRAY_SCOTT_TOL = 200, 1e-3
SOLVE_COLUMNS = ["verdict", "estimate", "true error", "network", "parameters", "seconds", "MB"]
DEFAULT_LAUNCH = ("-m", "pdedsl")
STRUCTURED_LAUNCH = (
    "-c",
    """
import runpy
from pdedsl.solving.plan import Plan
assert isinstance(Plan.starts_structured, property)
Plan.starts_structured = True
runpy.run_module("pdedsl", run_name="__main__")
""",
)
"""The command line without the layers of sines that a steady solve tries first, so that every size uses cells."""


@dataclass(frozen=True)
class SolveRun:
    process: Finished
    summary: dict
    result_path: Path

    def format_cells(self) -> list[str]:
        """Return one table cell for each of `SOLVE_COLUMNS`."""
        true_errors = [math.inf if error is None else error for error in self.summary["exact_errors"].values()]
        estimate = self.summary["error_estimate"]
        return [
            self.summary["verdict"],
            "inf" if estimate is None else f"{estimate:.1e}",
            f"{max(true_errors):.1e}" if true_errors else "",
            f"`{self.summary['settings']['network']}`",
            f"{self.summary['parameters']:,}",
            f"{self.process.seconds:.2f}",
            f"{self.process.megabytes:.0f}",
        ]


def build_advection_spec(end_time: float) -> str:
    """Return oblique advection of a periodic profile, which is equally hard to resolve at all times."""
    return f"""x in [0, 1]; y in [0, 1]; t in [0, {end_time!r}]; periodic x, y
profile(a, b) = exp(sin(2*pi*a) + cos(2*pi*b))
u_t + u_x + 0.7*u_y = 0
u(x, y, 0) = profile(x, y)
exact u = profile(x - t, y - 0.7*t)"""


def build_plate_spec(hole_count: int) -> str:
    """Return a nonlinear problem on a near-square grid of `hole_count` unit squares, each with a central hole."""
    row_count = max(rows for rows in range(1, math.isqrt(hole_count) + 1) if hole_count % rows == 0)
    column_count = hole_count // row_count
    holes = [f"disk(({column + 0.5}, {row + 0.5}), 0.2)" for row in range(row_count) for column in range(column_count)]
    return f"""plate = rectangle((0, 0), ({column_count}, {row_count}))
holes = {" + ".join(holes)}
(x, y) in plate - holes
div((1 + u^2)*grad(u)) = 4*u
u = 1 on holes
du/dn = 0 on plate"""


def build_gray_scott_spec(end_time: float) -> str:
    spec, time_range = GRAY_SCOTT_SPEC.read_text(), f"t in [0, {GRAY_SCOTT_END_TIME}]"
    if time_range not in spec:
        raise ValueError(f"{GRAY_SCOTT_SPEC} does not contain `{time_range}`")
    return spec.replace(time_range, f"t in [0, {end_time!r}]")


def run_pdedsl(
    directory: Path, *arguments: object, launch: tuple[str, ...] = DEFAULT_LAUNCH, allowed: tuple[int, ...] = (0,)
) -> Finished:
    """Run one command with its compilation cache in `directory`."""
    variables = {"PDEDSL_CACHE": str(directory / "cache")}
    return measure(sys.executable, *launch, *arguments, allowed=allowed, variables=variables)


def run_solve(parent_directory: Path, spec: str, settings: dict, launch: tuple[str, ...] = DEFAULT_LAUNCH) -> SolveRun:
    """Solve `spec` in a new subdirectory of `parent_directory`, so that the compilation cache is empty."""
    directory = Path(tempfile.mkdtemp(dir=parent_directory))
    result_path, options = directory / "result.npz", [f"--set={name}={value}" for name, value in settings.items()]
    arguments = "solve", "-e", spec, "-o", result_path, "--json", *options
    process = run_pdedsl(directory, *arguments, launch=launch, allowed=(0, 1))
    if not process.output:
        raise SystemExit(f"`pdedsl solve` printed no summary for this spec:\n{spec}")
    return SolveRun(process, json.loads(process.output), result_path)


def measure_scaling(
    directory: Path, size_name: str, specs: dict[float, str], settings: dict, launch: tuple[str, ...] = DEFAULT_LAUNCH
) -> list[SolveRun]:
    """Print a row for each of `specs`, which are keyed by their size."""
    runs = []

    def generate_rows():
        for size, spec in specs.items():
            runs.append(run := run_solve(directory, spec, settings, launch))
            yield [f"{size:g}", *run.format_cells(), f"{run.process.seconds / runs[0].process.seconds:.1f}"]

    print_table([size_name, *SOLVE_COLUMNS, "seconds, relative to the first row"], generate_rows())
    return runs


def measure_gray_scott(directory: Path, end_time: float, settings: dict) -> SolveRun:
    """Print the solve, then the commands that read its result. They share the compilation cache of the solve."""
    run = run_solve(directory, build_gray_scott_spec(end_time), settings | {"tol": GRAY_SCOTT_TOL})
    file_megabytes = f"{run.result_path.stat().st_size / 2**20:.2f}"
    print_table(
        ["Gray-Scott, time span", *SOLVE_COLUMNS, "result file, MB"],
        [[f"{end_time:g}", *run.format_cells(), file_megabytes]],
    )
    output_directory, at_end = run.result_path.parent, f"t={end_time!r}"
    commands = {
        "`eval` at one point": ("eval", "--at", f"x=0.1,y=0.2,{at_end}"),
        "`eval` on a 200x200 grid": ("eval", "--grid", 200, "--at", at_end, "-o", output_directory / "grid.npz"),
        "`plot`": ("plot", "-o", output_directory / "plot.png"),
    }

    def generate_rows():
        for title, (command, *options) in commands.items():
            process = run_pdedsl(output_directory, command, run.result_path, *options)
            yield [title, f"{process.seconds:.2f}", f"{process.megabytes:.0f}"]

    print_table(["command", "seconds", "MB"], generate_rows())
    return run


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--spans", nargs="+", type=float, default=[2, 20], help="end times, for `span`")
    parser.add_argument("--holes", nargs="+", type=int, default=[4, 40], help="hole counts, for `cells` and `plate`")
    parser.add_argument("--end-time", type=float, default=GRAY_SCOTT_END_TIME, help="for `gray_scott`")
    parser.add_argument("--seed", type=int, default=0, help="of training")
    parser.add_argument("--time-limit", type=float, default=600, help="seconds of training for each solve")
    options = parser.parse_args()
    if unknown_parts := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown_parts))}")
    if not all(0 < size < math.inf for size in (*options.spans, *options.holes, options.end_time)):
        parser.error("--spans, --holes and --end-time must be positive and finite")
    return options


def main() -> int:
    options, runs = parse_options(), []
    settings = {"seed": options.seed, "time_limit": options.time_limit}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        run_solve(directory, "t in [0, 1]; u' = -u; u(0) = 1", {})  # Compiles the bytecode.
        if "span" in options.parts:
            specs = {span: build_advection_spec(span) for span in options.spans}
            runs += measure_scaling(directory, "advection, time span", specs, settings)
        specs = {hole_count: build_plate_spec(hole_count) for hole_count in options.holes}
        if "cells" in options.parts:
            runs += measure_scaling(directory, "plate on cells alone, holes", specs, settings, STRUCTURED_LAUNCH)
        if "plate" in options.parts:
            runs += measure_scaling(directory, "plate by default, holes", specs, settings)
        if "gray_scott" in options.parts:
            runs.append(measure_gray_scott(directory, options.end_time, settings))
    return int(any(run.summary["verdict"] != "verified" for run in runs))


if __name__ == "__main__":
    sys.exit(main())
