"""A forecast, and the tables and archives that it is written as."""

import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pdedsl.data.series import DataSet
from pdedsl.data.tables import write_columns
from pdedsl.data.times import times_at
from pdedsl.diagnostics import SpecError
from pdedsl.forecasting.outcome import Prediction
from pdedsl.model.rollout import Rollout
from pdedsl.results.output import replacing

_SUFFIXES = {"mean": "", "lower": "_lower", "upper": "_upper"}


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """`mean`, `lower` and `upper` are shaped `[trajectories, steps, *features]`, without the start.

    Where several series have a rule, each of them, and `members`, is a dict by series.
    """

    model: Rollout
    prediction: Prediction
    start: DataSet
    level: float
    calibrated_steps: int
    """The horizon up to which held-out data calibrated the band."""

    @property
    def mean(self) -> Any:
        return _bare(self.prediction.mean)

    @property
    def lower(self) -> Any:
        return _bare(self.prediction.lower)

    @property
    def upper(self) -> Any:
        return _bare(self.prediction.upper)

    @property
    def members(self) -> Any:
        """With a leading member axis."""
        return _bare(self.prediction.members)

    @property
    def diverged(self) -> np.ndarray:
        """`[members, trajectories]`: the step, from 1, at which a member diverged and left the mean, or 0."""
        return self.prediction.diverged

    @property
    def steps(self) -> int:
        return next(iter(self.prediction.mean.values())).shape[1]

    @property
    def times(self) -> np.ndarray | None:
        """Numbers or dates shaped `[trajectories, steps]`, if the start has a time column."""
        time = self.start.time
        return times_at(time, self.start.lengths[:, None] + np.arange(self.steps)) if time else None

    @property
    def divergence(self) -> str | None:
        """Which members diverged, in words."""
        members, trajectories = (np.flatnonzero(self.diverged.any(axis)) for axis in (1, 0))
        if not len(members):
            return None
        is_total = self.diverged.all(axis=0).any()
        return (
            f"member{'s' * (len(members) > 1)} {', '.join(map(str, members))} (from 0) diverged on {len(trajectories)} "
            f"of {self.diverged.shape[1]} trajectories, first at step {self.diverged[self.diverged > 0].min()}. "
            f"The mean leaves them out{', and is NaN once no member is left' * int(is_total)}."
        )

    def __repr__(self) -> str:
        states, count = ", ".join(self.model.states), len(self.start.lengths)
        return f"<Forecast of {states}: {self.steps} steps, {count} trajectories, {self.level:.0%} band>"


def write_forecast(forecast: Forecast, path: Path) -> None:
    with replacing(path) as file:
        (_write_archive if path.suffix.lower() == ".npz" else write_table)(forecast, file)


def write_table(forecast: Forecast, file: BinaryIO) -> None:
    """A row for each trajectory, step and, for a field, grid point."""
    start, entries = forecast.start, list(_entries(forecast))
    grids = {values.shape[2:] for _, values in entries} - {()}
    if len(grids) > 1:
        raise SpecError("fields on different grids do not fit in one table", "write them with `-o forecast.npz`")
    shape = (len(start.lengths), forecast.steps, *next(iter(grids), ()))
    trajectory, step, *point = np.indices(shape, sparse=True)
    keys = [(start.by or "trajectory", np.array(start.names)[trajectory] if start.by else trajectory)]
    keys = [*keys * bool(start.by or shape[0] > 1), ("step", step + 1)]
    if start.time and (times := forecast.times) is not None:
        keys.append((start.time.name, _shown(times)))
    keys += [(f"index_{axis}", index) for axis, index in enumerate(point, 1)]

    def column(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values.reshape(values.shape + (1,) * (len(shape) - values.ndim)), shape).ravel()

    titles = _distinct([title for title, _ in (*keys, *entries)][::-1])[::-1]
    write_columns(file, [(title, column(it)) for title, (_, it) in zip(titles, (*keys, *entries), strict=True)])


def _entries(forecast: Forecast) -> Iterator[tuple[str, np.ndarray]]:
    components = {series.name: series.components for series in forecast.model.series}
    for name in forecast.model.states:
        for index, title in enumerate(components[name] or (name,)):
            for field, suffix in _SUFFIXES.items():
                values = getattr(forecast.prediction, field)[name]
                yield title + suffix, values[..., index] if components[name] else values


def _write_archive(forecast: Forecast, file: BinaryIO) -> None:
    suffixes = {**_SUFFIXES, "members": "_members"}
    arrays = [
        (name + suffix, values)
        for field, suffix in suffixes.items()
        for name, values in getattr(forecast.prediction, field).items()
    ]
    arrays.append(("diverged", forecast.diverged))
    if forecast.times is not None:
        arrays.append(("times", forecast.times))
    # `numpy.savez` takes names as keywords, so it could not save a series called `file`.
    with zipfile.ZipFile(file, "w") as archive:
        for name, (_, values) in zip(_distinct([name for name, _ in arrays]), arrays, strict=True):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def _distinct(names: list[str]) -> list[str]:
    """A name that an earlier one has taken gets an underscore."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def _shown(times: np.ndarray) -> np.ndarray:
    """Dates no finer than they need be, and numbers without the rounding of `start + k * step`."""
    if times.dtype.kind == "f":
        return np.strings.mod("%.14g", times)
    unit = next(unit for unit in ("D", "s", "us") if (times.astype(f"datetime64[{unit}]") == times).all())
    return times.astype(f"datetime64[{unit}]").astype(str)


def _bare(by_series: Mapping[str, np.ndarray]) -> Any:
    return next(iter(by_series.values())) if len(by_series) == 1 else dict(by_series)
