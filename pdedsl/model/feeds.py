"""Reading `series` statements: the series, and the data sets that feed them."""

from collections import Counter
from pathlib import PurePath

from pdedsl.diagnostics import SpecError, listing
from pdedsl.model.evaluator import Evaluator
from pdedsl.model.outline import add_once
from pdedsl.model.rollout import DataTerm, Feed, Series
from pdedsl.model.terms import read_weight
from pdedsl.syntax import tree

_FORM = 'write `series u from "u.csv" along t` or `series s = (x, y) from "s.csv" along t by run`'
_CLAUSES = ("from", "along", "by", "periodic", "weight")


def read_series(statements: list[tree.Directive]) -> dict[str, Series]:
    found: dict[str, Series] = {}
    for statement in statements:
        _check_clauses(statement)
        for name, columns in map(_named_columns, statement.items):
            series = Series(name.name, name.span, columns if len(columns) > 1 else (), "periodic" in statement.clauses)
            first = found.setdefault(name.name, series)
            if (len(first.components), first.periodic) != (len(series.components), series.periodic):
                raise SpecError(
                    f"line {first.span.line} gives the series `{name.name}` another form",
                    "give it the same number of columns in both statements, and `periodic` in both or neither",
                    name.span,
                )
    return found


def read_data_terms(statements: list[tree.Directive], evaluator: Evaluator) -> tuple[DataTerm, ...]:
    """The first statement of each series makes the first data set, the second of each the second, and so on."""
    groups: list[list[tuple[tree.Directive, Feed]]] = []
    seen = Counter[str]()
    for statement in statements:
        feed = _feed(statement)
        if (index := max(seen[name] for name in feed.columns)) == len(groups):
            groups.append([])
        groups[index].append((statement, feed))
        seen.update(feed.columns.keys())
    terms: dict[str, DataTerm] = {}
    for group in groups:
        members, feeds = zip(*group, strict=True)
        if missing := [name for name in seen if not any(name in feed.columns for feed in feeds)]:
            raise SpecError(
                f"this data set has no {listing(missing)}", "give every series once for each data set", feeds[0].span
            )
        label, weight = _label(members, feeds[0].file, terms), _weight(members, evaluator)
        add_once(terms, label, DataTerm(label.name, weight or 1.0, feeds, weight is not None), "the label")
    return tuple(terms.values())


def _label(statements: tuple[tree.Directive, ...], file: str, taken: dict[str, DataTerm]) -> tree.Name:
    stem = PurePath(file).stem
    default = tree.Name(statements[0].span, f"{stem} {len(taken) + 1}" if stem in taken else stem)
    return next((statement.label for statement in statements if statement.label), default)


def _weight(statements: tuple[tree.Directive, ...], evaluator: Evaluator) -> float | None:
    weights = {weight: each for each in statements if (weight := read_weight(each.clauses, evaluator))}
    if len(weights) > 1:
        span = list(weights.values())[-1].clauses["weight"].span
        raise SpecError("this data set already has another weight", "give it on one of its statements", span)
    return next(iter(weights), None)


def _check_clauses(statement: tree.Directive) -> None:
    for word, node in statement.clauses.items():
        if word not in _CLAUSES:
            raise SpecError(f"a `series` takes no `{word}`", f"use {listing(_CLAUSES, 'or')}", node.span)
    file = statement.clauses.get("from")
    if file is None:
        raise SpecError("this `series` does not say which file it comes `from`", _FORM, statement.span)
    if not isinstance(file, tree.String) or not file.content:
        raise SpecError("`from` takes one file name, in quotation marks", _FORM, file.span)


def _feed(statement: tree.Directive) -> Feed:
    columns: dict[str, tuple[str, ...]] = {}
    for item in statement.items:
        add_once(columns, *_named_columns(item), "the series")
    along, by = (_column(statement.clauses[word]) if word in statement.clauses else None for word in ("along", "by"))
    if by is not None and (by == along or any(by in each for each in columns.values())):
        cause = f"the column `{by}` tells the trajectories apart, so it cannot also be a series or the time"
        raise SpecError(cause, _FORM, statement.clauses["by"].span)
    return Feed(statement.span, _column(statement.clauses["from"]), columns, along, by)


def _named_columns(item: tree.Node) -> tuple[tree.Name, tuple[str, ...]]:
    if isinstance(item, tree.Name):
        return item, (item.name,)
    if (pair := tree.assignment(item)) is None:
        raise SpecError(f"`{item.span.brief}` is not the name of a series", _FORM, item.span)
    name, value = pair
    columns = tuple(map(_column, value.items if isinstance(value, tree.Group) else (value,)))
    if not columns or len(set(columns)) < len(columns):
        raise SpecError("a state is made of columns, each named once", _FORM, value.span)
    return name, columns


def _column(node: tree.Node) -> str:
    if isinstance(node, tree.String):
        return node.content
    if isinstance(node, tree.Name):
        return node.span.text
    raise SpecError(
        f"`{node.span.brief}` is not the name of a column",
        'put a name with spaces or signs in quotation marks, as in `along "time (s)"`',
        node.span,
    )
