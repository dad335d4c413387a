"""Where a forecast starts, and the known inputs that drive it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pdedsl.data.series import DataSet
from pdedsl.data.sources import read_data
from pdedsl.data.times import STEP_TOLERANCE, times_at
from pdedsl.diagnostics import SpecError, listing
from pdedsl.model.feeding import check_alike
from pdedsl.model.rollout import Past, Rollout

_SHOWN_STEPS, _SHOWN_VALUES = 200, 200_000
"""How much of the past is kept for pictures, beyond what a forecast needs."""


def recent_steps(rollout: Rollout, data: Sequence[DataSet]) -> DataSet:
    """The ends of all trajectories of all data sets, as one."""
    width = sum(each.lengths.size * values[0].size for each in data for values in each.values.values())
    ends = [_ends(each, max(rollout.history, min(_SHOWN_STEPS, _SHOWN_VALUES // width))) for each in data]
    if len(ends) == 1:
        return ends[0]
    axes = [each.time for each in ends if each.time]
    is_timed = len(axes) == len(ends) and len({axis.unit for axis in axes}) == 1
    return DataSet(
        {name: np.concatenate([each.values[name] for each in ends]) for name in ends[0].values},
        np.concatenate([each.lengths for each in ends]),
        replace(axes[0], starts=np.concatenate([axis.starts for axis in axes])) if is_timed else None,
        next((each.by for each in ends if each.by), "trajectory"),
        tuple(
            f"{term.label} {name}"
            for term, each in zip(rollout.terms, ends, strict=True)
            for name in each.names or range(len(each.lengths))
        ),
    )


def read_start(rollout: Rollout, recent: DataSet, given: Any) -> DataSet:
    data = _read(rollout, recent, given, "the start", recent.values, rollout.history)
    if data.time and not data.time.step:  # One row for each trajectory shows no step, so the trained one holds.
        is_alike = recent.time and recent.time.starts.dtype == data.time.starts.dtype
        time = replace(recent.time, starts=data.time.starts) if recent.time and is_alike else None
        data = replace(data, time=time)
    return recent_steps(rollout, [data])


def read_inputs(rollout: Rollout, start: DataSet, given: Any, steps: int) -> dict[str, np.ndarray] | None:
    """The known inputs at the forecast's steps, each shaped `[trajectories, steps, *features]`."""
    if not rollout.inputs:
        if given is not None:
            raise SpecError("this rollout has no known inputs", "leave out `--inputs` or `inputs=`")
        return None
    newest = min(it.lag for rule in rollout.rules for it in rule.value.atoms(Past) if it.series in rollout.inputs)
    needed = steps - 1 - newest
    if given is None and needed > 0:
        raise SpecError(
            f"this forecast needs {listing(rollout.inputs)} at the {needed} step{'s' * (needed > 1)} after its start",
            "give them with `--inputs FILE` or `inputs=`, in the form of the training data",
        )
    if given is None:
        return {name: start.last(name, 1).repeat(steps, axis=1) for name in rollout.inputs}
    data = _read(rollout, start, given, "the inputs", rollout.inputs, max(needed, 1))
    _check_follows(data, start)
    # Steps that no rule reads repeat the last one given.
    rows = data.offsets[:, None] + np.minimum(np.arange(steps), data.lengths[:, None] - 1)
    return {name: data.values[name][rows] for name in rollout.inputs}


def _ends(data: DataSet, most: int) -> DataSet:
    lengths = np.minimum(data.lengths, most)
    rows = np.arange(lengths.sum()) + np.repeat(np.cumsum(data.lengths - lengths), lengths)
    skipped = (data.lengths - lengths)[:, None]
    time = data.time and replace(data.time, starts=times_at(data.time, skipped)[:, 0])
    return replace(
        data, values={name: values[rows] for name, values in data.values.items()}, lengths=lengths, time=time
    )


def _read(rollout: Rollout, like: DataSet, given: Any, origin: str, series: Collection[str], least: int) -> DataSet:
    feeds = [feed for feed in rollout.terms[0].feeds if any(name in series for name in feed.columns)]
    columns = {name: each for feed in feeds for name, each in feed.columns.items() if name in series}
    along, by = (next(filter(None, names), None) for names in zip(*((it.along, it.by) for it in feeds), strict=True))
    data = read_data(given, origin, columns, along, by, least, like.shapes)
    check_alike(data, like, "the training data")
    return data


def _check_follows(inputs: DataSet, start: DataSet) -> None:
    if len(inputs.lengths) != len(start.lengths) or (inputs.by and start.by and inputs.names != start.names):
        shown = f" ({listing(start.names[:5])})" if start.by else ""
        cause = f"the inputs are not for the {len(start.lengths)} trajectories of the start{shown}"
        raise SpecError(cause, "give the inputs of each, in the same order")
    if inputs.time and start.time:
        wanted, found = times_at(start.time, start.lengths[:, None])[:, 0], inputs.time.starts
        slack = STEP_TOLERANCE * start.time.step
        if wanted.dtype != found.dtype or (np.abs((wanted - found).astype(float)) > slack).any():
            raise SpecError(
                f"the inputs begin at `{inputs.time.name}` = {found[0]}, not one step after the start ends",
                f"give them from the first forecast step on, which for the first trajectory is {wanted[0]}",
            )
