"""Loading the data that a rollout names, and checking it against the rules."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pdedsl.data.series import DataSet
from pdedsl.data.sources import read_data
from pdedsl.data.times import same_step, step_text
from pdedsl.diagnostics import SpecError, listing, located
from pdedsl.model.rollout import DataTerm, Feed, Rollout
from pdedsl.model.shapes import check_shapes, shape_text
from pdedsl.syntax.limits import room_to_recurse


def load_data(rollout: Rollout, folder: Path, given: Mapping[str, Any] | None = None) -> tuple[DataSet, ...]:
    """One data set for each term. `given` has paths, arrays or DataFrames in place of the spec's files."""
    sources = _sources(rollout, folder, {} if given is None else given)
    data = tuple(_load_term(term, sources, rollout.history + 1) for term in rollout.terms)
    for term, each in zip(rollout.terms, data, strict=True):
        with located(term.feeds[0].span):
            check_alike(each, data[0], f"the data set `{rollout.terms[0].label}`")
    with room_to_recurse(rollout.source):
        check_shapes(rollout, data[0].shapes)
    return data


def _sources(rollout: Rollout, folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """What to read for each file name of the spec. A series that has one file may stand for that name."""
    feeds = [feed for term in rollout.terms for feed in term.feeds]
    sources: dict[str, Any] = rollout.files(folder)
    if not isinstance(given, Mapping):
        raise SpecError("`data` must map file names to their contents", f"write `data={{{feeds[0].file!r}: ...}}`")
    for name, value in given.items():
        files = {name} if name in sources else {feed.file for feed in feeds if name in feed.columns}
        if len(files) != 1:
            raise SpecError(f"`{name}` is not a file that the spec reads", f"use {listing(sources, 'or')}")
        sources[files.pop()] = Path(value) if isinstance(value, str | PathLike) else value
    return sources


def check_alike(data: DataSet, model: DataSet, which: str) -> None:
    """One rule fits one shape and one time step."""
    for name, shape in data.shapes.items():
        if shape != model.shapes[name]:
            cause = f"`{name}` is {shape_text(shape)} here, but {shape_text(model.shapes[name])} in {which}"
            raise SpecError(cause, "give it the same shape")
    if data.time and model.time and not same_step(model.time, data.time):
        here, there = (step_text(each.step, each.unit) for each in (data.time, model.time))
        raise SpecError(f"the time step is {here} here, but {there} in {which}", "resample it to the same step")


def _load_term(term: DataTerm, sources: Mapping[str, Any], least: int) -> DataSet:
    joined: DataSet | None = None
    for feed in term.feeds:
        with located(feed.span):
            data = read_data(sources[feed.file], f"data[{feed.file!r}]", feed.columns, feed.along, feed.by, least)
            joined = _joined(joined, data, term.feeds[0]) if joined else data
    assert joined is not None
    return joined


def _joined(first: DataSet, second: DataSet, feed: Feed) -> DataSet:
    fix = "series of one data set go step for step: give both files the same trajectories and times, in the same order"
    if not np.array_equal(first.lengths, second.lengths) or (first.by and second.by and first.names != second.names):
        raise SpecError(f"the trajectories here are not those of line {feed.span.line}, or not as long", fix)
    if first.time and second.time:
        is_same = first.time.unit == second.time.unit and np.array_equal(first.time.starts, second.time.starts)
        if not (is_same and same_step(first.time, second.time)):
            raise SpecError(f"the times here are not those of line {feed.span.line}", fix)
    named = first if first.by else second
    return replace(named, values={**first.values, **second.values}, time=first.time or second.time)
