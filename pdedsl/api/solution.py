"""The solution that users hold: a stored one that can also be saved, exported and drawn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from pdedsl.api.notebook import SummarisedSolution
from pdedsl.api.pictures import plot_solution
from pdedsl.diagnostics import SpecError
from pdedsl.results import solution as stored
from pdedsl.results.export import check_export, dataset, require, write_export
from pdedsl.results.file import decode_solution, read_result, write_result
from pdedsl.results.output import check_output
from pdedsl.results.places import name_places
from pdedsl.results.samples import Grid, Samples, at_points, on_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset

    from pdedsl.api.ensemble import Ensemble


@dataclass(frozen=True, eq=False, repr=False)
class Solution(stored.Solution, SummarisedSolution):
    """Call it for values, as in `solution(x=xs)`, and read `verdict` before trusting them."""

    _rebuild_module: Callable[[np.ndarray], Any] | None = None

    @property
    def module(self) -> Any:
        """The Equinox module that was given as `network`, with the trained weights. None once loaded from a file."""
        return self._rebuild_module(self.params) if self._rebuild_module else None

    def save(self, path: str | PathLike[str]) -> None:
        """Write one self-contained file, which `pdedsl.load` and `pdedsl eval` read."""
        check_output(Path(path), keep=[Path(self.source.name)])
        write_result(self, Path(path))

    def export(
        self,
        path: str | PathLike[str],
        grid: Grid | None = None,
        *,
        points: Mapping[str, Any] | None = None,
        expr: str | Sequence[str] = (),
        extrapolate: bool = False,
    ) -> None:
        """Write values to a `.csv`, `.npz`, `.nc`, `.vtu` or `.vtk` file: on a `grid`, or at `points` by coordinate.

        `grid=50` takes 50 values of each coordinate. In `grid={"x": 50, "y": ys, "t": 0.5}`, `t` is held still.
        """
        check_export(Path(path), [Path(self.source.name)])
        write_export(self._samples(grid, points, expr, extrapolate), Path(path))

    def to_xarray(
        self,
        grid: Grid | None = None,
        *,
        points: Mapping[str, Any] | None = None,
        expr: str | Sequence[str] = (),
        extrapolate: bool = False,
    ) -> Dataset:
        """The values that `export` writes, with the spec and the verdict as attributes."""
        require("`to_xarray`", ["xarray"])
        samples = self._samples(grid, points, expr, extrapolate)
        return dataset(samples, samples.values)

    def to_jax(self) -> Callable[..., Any]:
        """A pure function of the coordinates, for `jax.grad`, `jit` and `vmap` in float64. It checks no range."""
        from pdedsl.results.jax_function import jax_function

        return jax_function(self)

    def inspect(self, format: str = "text") -> str:
        """The loss that this network was trained on, as `text`, `latex`, `python`, `jaxpr` or `json`."""
        from pdedsl.report.inspection import render_result

        return render_result(self, format)

    def loss(self, params: Any) -> Any:
        """That loss, as a pure function of parameters shaped like `self.params`. JAX's transformations need float64."""
        return self._loss_function(params)

    @cached_property
    def _loss_function(self) -> Callable[[Any], Any]:
        from pdedsl.report.result_description import build_result_loss

        return build_result_loss(self)

    def _samples(self, grid: Grid | None, points: Any, expr: str | Sequence[str], extrapolate: bool) -> Samples:
        texts = [expr] if isinstance(expr, str) else list(expr)
        if (grid is None) == (points is None):
            raise SpecError("either `grid` or `points` must say where", "give one of them, such as `grid=101`")
        if grid is None:
            return at_points(self, name_places(self.coordinates, points, {}), texts, extrapolate)
        return on_grid(self, grid, texts, extrapolate)

    def plot(
        self,
        path: str | PathLike[str] | None = None,
        extrapolate: Mapping[str, tuple[float, float]] | None = None,
        *,
        at: Mapping[str, float] | None = None,
        checks: bool = True,
    ) -> Figure:
        """Draw the solution: into a picture, a `.gif` animation or an `.html` report, or else on the screen.

        `extrapolate={"x": (0, 4)}` draws a wider range, and `at={"t": 1}` holds coordinates still. `checks=False`
        leaves out the residuals and the history.
        """
        return plot_solution(self, path, extrapolate, at, checks)

    def forecast(self, *_: Any, **__: Any) -> NoReturn:
        raise SpecError(
            "this result solves an equation, and only a rollout (a spec with a `series`) has a forecast",
            "use `pdedsl eval RESULT --grid 10`, or call the solution; `--extrapolate` goes beyond its range",
        )


def load(path: str | PathLike[str]) -> Solution | Ensemble:
    """Read a result file. It needs no spec, and nothing in it is executed."""
    return read_result(Path(path), {"solution": partial(decode_solution, Solution), "rollout": _decode_ensemble})


def _decode_ensemble(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Ensemble:
    from pdedsl.api.ensemble import Ensemble
    from pdedsl.results.ensemble_file import decode_ensemble

    return decode_ensemble(Ensemble, header, arrays)
