"""A description laid out for people to read, once for both plain text and LaTeX."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sympy

from pdedsl.geometry.box import Coordinate, Interface
from pdedsl.model.problem import Model, Region
from pdedsl.model.rollout import Rollout
from pdedsl.model.symbols import normal_symbol
from pdedsl.report.description import Description, LossTerm
from pdedsl.report.notation import PlainPrinter, number, one_line
from pdedsl.report.typesetting import TypesetPrinter, escaped, typeset_name, typeset_number

PENALTIES = {
    "mse": ("({})^2", r"\left({}\right)^2"),
    "mae": ("abs({})", r"\left|{}\right|"),
    "huber": ("huber({})", r"\operatorname{{huber}}\left({}\right)"),
}
_OWN_ROW = ("network", "points", "optimizer")


@dataclass(frozen=True)
class Phrase:
    text: str
    latex: str

    def __add__(self, other: Phrase) -> Phrase:
        return Phrase(f"{self.text} {other.text}", f"{self.latex} {other.latex}")


Row = tuple[str, list[Phrase]]
"""A key, and the lines beside it."""


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[Row]


def sections(description: Description) -> list[Section]:
    model, numbered = description.model, list(enumerate(description.terms, 1))
    parts = [
        ("Problem", list_problem_rows(description)),
        ("Method", list_method_rows(description)),
        ("Scales", _scales(description)),
        *((f"Term {index}: {each.term.label}", _term(model, index, each)) for index, each in numbered),
        ("Loss", _loss(description)),
    ]
    return filled(parts)


def filled(parts: Iterable[tuple[str, Iterable[Row]]]) -> list[Section]:
    """Sections from titles and rows, without the rows that have nothing to say."""
    return [Section(title, [(key, lines) for key, lines in rows if lines]) for title, rows in parts]


def words(text: str) -> Phrase:
    return Phrase(one_line(text), escaped(text))


def code(text: str) -> Phrase:
    return Phrase(one_line(text), rf"\texttt{{{escaped(text)}}}")


def maths(text: str, latex: str) -> Phrase:
    return Phrase(text, rf"$\displaystyle {latex}$")


def figure(value: float) -> Phrase:
    return maths(number(value), typeset_number(value))


def equality(model: Model | Rollout, name: str, expression: sympy.Basic) -> Phrase:
    plain, typeset = PlainPrinter(model)(expression), TypesetPrinter(model)(expression)
    return maths(f"{name} = {plain}", f"{typeset_name(name)} = {typeset}")


def _function(name: str, arguments: Iterable[str]) -> Phrase:
    plain, typeset = ", ".join(arguments), ", ".join(map(typeset_name, arguments))
    return maths(f"{name}({plain})", f"{typeset_name(name)}({typeset})")


def _range(coordinate: Coordinate) -> Phrase:
    ends = coordinate.ends
    interval = maths(
        f"{coordinate.name} in [{', '.join(map(number, ends))}]",
        rf"{typeset_name(coordinate.name)} \in [{', '.join(map(typeset_number, ends))}]",
    )
    marks = ["time"] * coordinate.is_time + ["periodic"] * coordinate.periodic
    marks += ["a parameter"] * coordinate.is_parameter
    marks += [f"first cut to [{number(coordinate.lower)}, {number(coordinate.upper)}]"] * any(coordinate.infinite)
    return interval + words(f"({', '.join(marks)})") if marks else interval


def list_problem_rows(description: Description) -> Iterator[Row]:
    model = description.model
    yield "spec", [code(model.source.name)]
    yield "coordinates", [_range(coordinate) for coordinate in model.coordinates]
    names = ", ".join(model.coordinates[axis].name for axis in model.shape.axes) if model.shape else ""
    yield "shape", [code(f"({names}) in {model.shape}")] * bool(names)
    yield "materials", [words(str(len(model.materials.extents)))] if model.materials else []
    yield "unknowns", [_function(unknown.name, unknown.coordinates) for unknown in model.fields]
    yield "estimated", list(_estimated(model))
    yield "constants", [equality(model, name, sympy.Float(value)) for name, value in model.constants.items()]
    yield "equations", [words("linear" if description.objective.system.is_linear else "nonlinear")]
    yield "exact", [equality(model, name, answer) for name, answer in model.exact.items()]
    yield "metrics", [equality(model, name, metric) for name, metric in model.metrics.items()]
    yield "inferred", [words(note) for note in model.notes]


def _estimated(model: Model) -> Iterator[Phrase]:
    for each in model.fitted:
        name = maths(each.name, typeset_name(each.name))
        if each.role == "eigenvalue":
            yield name + words("is the eigenvalue")
        elif each.role == "fit":
            bounds = f", within [{number(each.lower)}, {number(each.upper)}]" * any(
                map(math.isfinite, (each.lower, each.upper))
            )
            yield name + words(f"from the guess {number(each.guess)}{bounds}")
    for owner, count in Counter(each.owner for each in model.fitted if each.owner).items():
        yield maths(owner, typeset_name(owner)) + words(f"through {count} numbers")


def list_method_rows(description: Description) -> Iterator[Row]:
    size = description.objective.ansatz.network.size
    for name in _OWN_ROW:
        setting = code(str(description.settings[name]))
        yield name, [setting + words(f"with {size:,} parameters") if name == "network" else setting]
    others = [
        f"{name} = {number(value) if isinstance(value, float) else value}"
        for name, value in description.settings.items()
        if name not in _OWN_ROW
    ]
    yield "settings", [code(", ".join(others))]
    yield (
        "in a solve" if description.params is None else "in training",
        [words(caveat) for caveat in description.caveats],
    )


def _scales(description: Description) -> Iterator[Row]:
    model, units = description.model, description.objective.ansatz.units

    def affine(name: str, offset: float, size: float, inner: str) -> Phrase:
        plain = f"{name} = {number(offset)} + {number(size)}*{inner}"
        typeset = rf"{typeset_name(name)} = {typeset_number(offset)} + {typeset_number(size)}\,{typeset_name(inner)}"
        return maths(plain, typeset)

    axes = enumerate(zip(model.coordinates, units.centres, units.radii, strict=True), 1)
    yield "coordinates", [affine(each.name, centre, radius, f"input_{i}") for i, (each, centre, radius) in axes]
    unknowns = enumerate(zip(model.unknowns, units.offsets, units.sizes, strict=True), 1)
    yield "unknowns", [affine(each.name, offset, size, f"output_{i}") for i, (each, offset, size) in unknowns]


def list_residual_rows(model: Model, index: int, each: LossTerm) -> Iterator[Row]:
    term = each.term
    yield f"line {term.line}", [code(each.statement)]
    has_normal = term.residual.has(*(normal_symbol(coordinate.name) for coordinate in model.coordinates))
    legend = [words("where") + maths("n", "n") + words("is the outward unit normal")] * has_normal
    if any(isinstance(face.surface, Interface) for face in term.region.faces):
        legend = [words("where + and - mark the two sides" + ", and n is the unit normal from - to +" * has_normal)]
    yield "residual", [equality(model, f"r_{index}", term.residual), *legend]


def _term(model: Model, index: int, each: LossTerm) -> Iterator[Row]:
    term = each.term
    assert each.scale is not None
    yield from list_residual_rows(model, index, each)
    yield "region", [words(f"{describe_region(term.region)}; {each.points:,} point{'s' * (each.points != 1)}")]
    yield "weight", [figure(each.weight) + words("(from the spec)") if term.weight else figure(each.weight)]
    yield "scale", [figure(each.scale)]


def describe_region(region: Region) -> str:
    """`the boundary` is spelled out, since it leaves out the ends of time and of periodic axes."""
    sides = [f"{name} = {number(value)}" for face in region.faces for name, value in face.pins]
    is_boundary = region.description.startswith("the boundary")
    return f"{region.description} ({' or '.join(sides)})" if is_boundary and sides else region.description


def _loss(description: Description) -> Iterator[Row]:
    penalty = description.objective.penalty
    plain, typeset = PENALTIES[penalty]
    summands: list[Phrase] = []
    for index, each in enumerate(description.terms, 1):
        assert each.scale is not None
        scaled = plain.format(f"r_{index}/{number(each.scale)}")
        fraction = typeset.format(rf"\frac{{r_{{{index}}}}}{{{typeset_number(each.scale)}}}")
        sign = "+" if summands else "="
        text = f"{sign} {number(each.weight)}*mean({scaled})"
        latex = rf"{{}}{sign} {typeset_number(each.weight)} \cdot \operatorname{{mean}}\left[{fraction}\right]"
        summands.append(maths(text, latex))
    yield "loss", summands
    yield "with", penalty_definition(penalty)


def penalty_definition(penalty: str) -> list[Phrase]:
    if penalty != "huber":
        return []
    plain = "huber(r) = if(abs(r) <= 1, r^2/2, abs(r) - 1/2)"
    typeset = r"\operatorname{huber}(r) = r^2/2 \text{ if } |r| \leq 1 \text{, else } |r| - 1/2"
    return [maths(plain, typeset)]
