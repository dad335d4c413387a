"""A lowered formula as the source of a function of one point."""

from collections.abc import Iterable, Mapping
from textwrap import indent
from typing import Any

import sympy

from pdedsl.diagnostics import SpecError
from pdedsl.lowering.cubature import Cubature
from pdedsl.lowering.formula import Formula, Read
from pdedsl.lowering.program import Program
from pdedsl.lowering.quadrature import LARGEST_PANEL
from pdedsl.model.problem import Model
from pdedsl.model.symbols import Probe, coordinate_symbol, normal_symbol
from pdedsl.model.tabulated import Tabulated
from pdedsl.report.notation import number
from pdedsl.report.python_source import Namespace, array, comment, listed, literal

_IN_USE = ("params", "values", "point", "normal", "read", "jnp", "special", "integrate", "interpolate", "TABLES")
"""What the body of such a function refers to, besides its own variables."""

_HELPERS = {
    "integrate(": f'''def integrate(integrand, lower, upper, breaks, count, is_crowded):
    """Gauss-Legendre panels between the breaks; crowded toward them if the integrand may be singular there."""
    panels = -(-count // {LARGEST_PANEL})
    nodes, weights = np.polynomial.legendre.leggauss(-(-count // panels))
    nodes = (np.arange(panels)[:, None] + (nodes + 1) / 2).ravel() / panels
    weights = np.tile(weights, panels) / 2 / panels
    if is_crowded:
        nodes, weights = np.sin(np.pi / 2 * nodes) ** 2, weights * np.pi / 2 * np.sin(np.pi * nodes)
    inner = [jnp.clip((each - lower) / jnp.where(upper == lower, 1, upper - lower), 0, 1) for each in breaks]
    edges = lower + (upper - lower) * jnp.sort(jnp.array([0.0, *inner, 1.0]))
    places = (edges[:-1, None] + jnp.outer(jnp.diff(edges), nodes)).ravel()
    weights = jnp.outer(jnp.diff(edges), weights).ravel()
    return jnp.sum(jnp.where(weights == 0, 0, weights * jax.vmap(integrand)(places)))''',
    "interpolate(": '''def interpolate(table, x):
    """Polynomial pieces, each about its left knot; the first and the last lie beyond the knots."""
    knots, coefficients = map(jnp.asarray, table)
    piece = jnp.searchsorted(knots, x, side="right")
    return jnp.polyval(coefficients[:, piece], x - knots[jnp.maximum(piece - 1, 0)])''',
}


def helper_sources(model: Model, functions: str) -> list[str]:
    """What those functions call, and the tables that they read."""
    curves = {each.curve.name: each.curve for term in model.terms for each in term.residual.atoms(Tabulated)}
    entries = [f"{literal(name)}: ({array(c.knots)}, {array(c.coefficients)})" for name, c in sorted(curves.items())]
    tables = ["TABLES = {\n" + "".join(indent(f"{entry},\n", "    ") for entry in entries) + "}"] * bool(curves)
    return [*tables, *(source for call, source in _HELPERS.items() if call in functions)]


def function_source(model: Model, formula: Formula, signature: str, remarks: Iterable[str]) -> str:
    """The body takes `point` and, where the formula needs them, `normal` and `params` from the `signature`."""
    namespace, names, body = _bind_point(model, formula)
    lines = [f"    {line}".rstrip() for line in (*body, *_statements(model, formula, names, namespace))]
    return "\n".join([f"def {signature}:", *(comment(remark, "    ") for remark in remarks), *lines])


def format_formula(model: Model, formula: Formula, name: str) -> str:
    """Return a function of the `values` of `formula.reads`, a point and a normal. The formula has no integrals."""
    namespace, names, body = _bind_point(model, formula)
    for probe, read in sorted(formula.probes.items(), key=lambda item: formula.reads.index(item[1])):
        names[probe] = namespace.fresh(_wish(probe))
        body.append(f"{names[probe]} = values[{formula.reads.index(read)}]")
    assignments, (result,) = formula.program.source(names)
    return "\n    ".join([f"def {name}(values, point, normal):", *body, *assignments, f"return {result}"])


def _bind_point(model: Model, formula: Formula) -> tuple[Namespace, dict[Any, str], list[str]]:
    """Return the identifiers of the coordinates, the normal and the tables, and the statements that assign them."""
    namespace, axes = Namespace(_IN_USE), [coordinate.name for coordinate in model.coordinates]
    variables = [namespace.fresh(axis) for axis in axes]
    names: dict[Any, str] = dict(zip(map(coordinate_symbol, axes), variables, strict=True))
    body = [f"({listed(variables)}) = point" if len(axes) == 1 else f"{listed(variables)} = point"]
    for index, axis in enumerate(axes):
        if formula.expression.has(symbol := normal_symbol(axis)):
            names[symbol] = namespace.fresh(f"n_{axis}")
            body.append(f"{names[symbol]} = normal[{index}]")
    names |= {each.curve: f"TABLES[{literal(each.curve.name)}]" for each in formula.expression.atoms(Tabulated)}
    return namespace, names, body


def _statements(model: Model, formula: Formula, outside: Mapping[Any, str], namespace: Namespace) -> list[str]:
    """They read the unknowns, take the integrals, and return the formula's value."""
    names, body, axes = dict(outside), list[str](), [coordinate.name for coordinate in model.coordinates]

    def value(program: Program, wish: str) -> str:
        assignments, (result,) = program.source(names)
        if assignments:
            body.extend([*assignments, f"{(name := namespace.fresh(wish))} = {result}"])
        return name if assignments else result

    for probe, read in sorted(formula.probes.items(), key=lambda item: _reading_order(item[1])):
        names[probe] = namespace.fresh(_wish(probe))
        along = [axis for axis, order in zip(axes, read.orders, strict=True) for _ in range(order)]
        pins = zip(axes, read.place, strict=True)
        at = [names[coordinate_symbol(axis)] if pin is None else literal(float(pin)) for axis, pin in pins]
        at = [value(each, "place") for each in read.sweep.arguments] if read.sweep else at
        place = f"beside(({listed(at)}), normal, {probe.side.sign})" if probe.side else f"({listed(at)})"
        derivative = f", along={literal(along)}" if along else ""
        body.append(f"{names[probe]} = read(params, {literal(probe.unknown)}, at={place}{derivative})")
    for node, (rule, inner) in formula.integrals.items():
        if isinstance(rule, Cubature):
            raise SpecError("an integral over a shape cannot be printed as Python", "use the format `jaxpr`")
        function, variable = namespace.fresh("integrand"), namespace.fresh(rule.variable.name)
        within = _statements(model, inner, {**names, rule.variable: variable}, namespace)
        body += ["", f"def {function}({variable}):", *(f"    {line}".rstrip() for line in within), ""]
        lower, upper, *breaks = (value(edge, "edge") for edge in rule.edges)
        names[node] = namespace.fresh("integral")
        arguments = f"{function}, {lower}, {upper}, [{', '.join(breaks)}], {rule.count}, {rule.is_crowded}"
        body.append(f"{names[node]} = integrate({arguments})")
    assignments, (result,) = formula.program.source(names)
    return [*body, *assignments, f"return {result}"]


def _reading_order(read: Read) -> tuple[int, int]:
    return read.unknown, sum(read.orders)


def _wish(probe: Probe) -> str:
    """`u_x_at_minus_1` for `u_x(-1, t)`."""
    pins: Iterable[sympy.Expr] = probe.pins.values()
    place = "_".join(number(float(pin)).replace("-", "_minus_") for pin in pins)
    return type(probe).__name__.replace("⁺", "_plus").replace("⁻", "_minus") + (f"_at_{place}" if place else "")
