"""An expression in the unknowns, lowered: what it reads from the solution, and what it computes from that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from types import ModuleType

import numpy as np
import sympy

from pdedsl.diagnostics import Span, SpecError
from pdedsl.geometry.box import Coordinate
from pdedsl.geometry.solids import touches
from pdedsl.lowering.cubature import Cubature, over_shape
from pdedsl.lowering.fields import Beside, Field, Place, moved, slice_of
from pdedsl.lowering.program import Builder, Program, lower
from pdedsl.lowering.quadrature import Quadrature, Variables, outermost
from pdedsl.lowering.slopes import differentiate
from pdedsl.model.problem import Model
from pdedsl.model.symbols import Probe, coordinate_symbol, normal_symbol
from pdedsl.networks.base import Array, Orders
from pdedsl.syntax.limits import room_to_recurse

NODES = 48
"""Of an integral along one variable, unless a network or a mesh calls for another number."""

Rule = Quadrature | Cubature


@dataclass(frozen=True, eq=False)
class Sweep:
    """The places at which an unknown is read inside integrals."""

    coordinates: tuple[Coordinate, ...]
    rules: tuple[Rule, ...]
    """Outermost first."""
    arguments: tuple[Program, ...]
    """For each axis."""

    def positions(self, xp: ModuleType, points: Array) -> Array:
        variables: Variables = {coordinate_symbol(c.name): row for c, row in zip(self.coordinates, points, strict=True)}
        like = points[0]
        for rule in self.rules:
            variables, like = rule.nodes(xp, variables, like)
        rows = [argument.run(xp, variables)[0] + xp.zeros_like(like) for argument in self.arguments]
        pairs = zip(self.coordinates, rows, strict=True)
        return xp.stack([c.lower + (row - c.lower) % (c.upper - c.lower) if c.periodic else row for c, row in pairs])


@dataclass(frozen=True)
class Read:
    """A probe in terms of the model's axes. Inside integrals, its values have a leading axis for each of them."""

    unknown: int
    orders: Orders
    place: Place
    sweep: Sweep | None = None

    @property
    def route(self) -> Place | Sweep:
        """What leads from a point to the places that are read for it."""
        return self.sweep or self.place


def positions_of(xp: ModuleType, points: Array, route: Place | Sweep) -> Array:
    return route.positions(xp, points) if isinstance(route, Sweep) else moved(xp, points, route)


def summed(values: Array) -> Array:
    """One number for each point, from an array that may have the axes of integrals."""
    return values.sum(axis=tuple(range(values.ndim - 1))) if values.ndim > 1 else values


def read_field(
    xp: ModuleType, field: Field, requests: Sequence[tuple[Iterable[Read], Array]]
) -> list[dict[Read, Array]]:
    """The values of each request's reads at its points, from a single call of the field, which compiles once."""
    wanted = [(list(reads), points) for reads, points in requests]
    spans, shapes, blocks, start = {}, {}, [], 0
    for number, (reads, points) in enumerate(wanted):
        for route in dict.fromkeys(read.route for read in reads):
            positions = positions_of(xp, points, route)
            blocks.append(positions.reshape(len(points), -1))
            shapes[number, route] = positions.shape[1:]
            spans[number, route] = slice(start, start := start + prod(positions.shape[1:]))
    orders = sorted({read.orders for reads, _ in wanted for read in reads})
    jets = field(xp.concatenate(blocks, axis=1), orders) if blocks else {}
    return [
        {r: jets[r.orders][r.unknown, spans[number, r.route]].reshape(shapes[number, r.route]) for r in reads}
        for number, (reads, _) in enumerate(wanted)
    ]


class Formula:
    def __init__(
        self,
        model: Model,
        expression: sympy.Basic,
        nodes: int = NODES,
        given: Variables | None = None,
        within: tuple[Rule, ...] = (),
    ) -> None:
        """`given` has the values of further symbols, and `within` the rules of the integrals around it."""
        self.expression, self.coordinates, self.given = expression, model.coordinates, given or {}
        self.integrals: dict[sympy.Expr, tuple[Rule, Formula]] = {}
        """The rule and the integrand of each."""
        with room_to_recurse(model.source):
            self.program = lower(expression)
            for node in self.program.inputs:
                if isinstance(node, sympy.Integral):
                    rule, integrand = over_shape(node, nodes, model) or outermost(node, nodes, model)
                    self.integrals[node] = rule, Formula(model, integrand, nodes, given, (*within, rule))
        sweeps: dict[tuple[sympy.Expr, ...], Sweep] = {}
        inputs = self.program.inputs
        self.probes = {node: _locate(model, node, within, sweeps) for node in inputs if isinstance(node, Probe)}

    @cached_property
    def _moving(self) -> list[sympy.Expr]:
        return [*self.probes, *(node for node, (_, inner) in self.integrals.items() if inner.reads)]

    @cached_property
    def _derivative(self) -> tuple[Program, bool]:
        """Made on demand: metrics and `eval` lower an expression at every call, and need no slopes."""
        return differentiate(self.program, self._moving)

    @property
    def is_linear(self) -> bool:
        return self._derivative[1] and all(inner.is_linear for _, inner in self.integrals.values())

    @cached_property
    def uniform_reads(self) -> set[Read]:
        """The reads whose partial derivative is a number. Only for a formula without integrals."""
        program = self._derivative[0]
        builder, outputs = Builder(program.steps), zip(self._moving, program.outputs, strict=True)
        varying = (probe for probe, output in outputs if set(builder.program([output]).inputs) - set(self.given))
        return set(self.reads) - {self.probes[probe] for probe in varying}

    @cached_property
    def reads(self) -> list[Read]:
        within = (read for _, inner in self.integrals.values() for read in inner.reads)
        return list(dict.fromkeys((*self.probes.values(), *within)))

    def value(self, xp: ModuleType, values: Mapping[Read, Array], points: Array, normals: Array) -> Array:
        return self._value(xp, values, self._variables(points, normals), points[0])

    def slopes(self, xp: ModuleType, values: Mapping[Read, Array], points: Array, normals: Array) -> dict[Read, Array]:
        """The partial derivative by each read: the coefficients of the linearised equation."""
        return self._slopes(xp, values, self._variables(points, normals), points[0])

    def inputs(self, values: Mapping[Read, Array], points: Array, normals: Array) -> Variables:
        """What the program needs, in NumPy."""
        return self._inputs(np, values, self._variables(points, normals), points[0])

    def _variables(self, points: Array, normals: Array) -> Variables:
        variables = dict(self.given)
        for axis, coordinate in enumerate(self.coordinates):
            variables[coordinate_symbol(coordinate.name)] = points[axis]
            variables[normal_symbol(coordinate.name)] = normals[axis]
        return variables

    def _inputs(self, xp: ModuleType, values: Mapping[Read, Array], variables: Variables, like: Array) -> Variables:
        inputs = {**variables, **{probe: values[read] for probe, read in self.probes.items()}}
        for node, (rule, inner) in self.integrals.items():
            inside, weights = rule.nodes(xp, variables, like)
            inputs[node] = _weighted(xp, weights, inner._value(xp, values, inside, weights)).sum(axis=0)
        return inputs

    def _value(self, xp: ModuleType, values: Mapping[Read, Array], variables: Variables, like: Array) -> Array:
        return self.program.run(xp, self._inputs(xp, values, variables, like))[0] + xp.zeros_like(like)

    def _slopes(
        self, xp: ModuleType, values: Mapping[Read, Array], variables: Variables, like: Array
    ) -> dict[Read, Array]:
        slopes: dict[Read, Array] = {}
        outer = self._derivative[0].run(xp, self._inputs(xp, values, variables, like))
        for node, slope in zip(self._moving, outer, strict=True):
            if node in self.probes:
                parts = {self.probes[node]: slope + xp.zeros_like(like)}
            else:
                rule, inner = self.integrals[node]
                inside, weights = rule.nodes(xp, variables, like)
                by_read = inner._slopes(xp, values, inside, weights)
                parts = {read: _weighted(xp, slope * weights, each) for read, each in by_read.items()}
                parts = {read: part if read.sweep else part.sum(axis=0) for read, part in parts.items()}
            for read, part in parts.items():
                slopes[read] = slopes[read] + part if read in slopes else part
        return slopes


def check_within_shape(model: Model, formula: Formula, points: Array, span: Span | None = None) -> None:
    """An integral over some of a shape's coordinates, or a place in brackets, may lead out of it."""
    if not model.shape or not points.size:
        return
    axes, slack = model.shape.axes, 1e-7 * max(upper - lower for _, lower, upper in model.shape.extent)
    names = [model.coordinates[axis].name for axis in axes]
    for read in (read for read in formula.reads if set(names) <= set(model.unknowns[read.unknown].coordinates)):
        if read.sweep or any(read.place[axis] is not None for axis in axes):
            places = positions_of(np, points[:, :: 1 + points.shape[1] // 16], read.route).reshape(len(points), -1)
            if not touches(model.shape, places, slack).all():
                fix = f"integrate over all of it, as in `integral(u, {', '.join(names)})`, or keep to places inside it"
                raise SpecError(f"this reads `{model.unknowns[read.unknown].name}` outside the shape", fix, span)


def _weighted(xp: ModuleType, weights: Array, values: Array) -> Array:
    """A stretch of no length adds nothing, even at a singularity."""
    return xp.where(weights == 0, 0, weights * values)


def _locate(model: Model, probe: Probe, within: tuple[Rule, ...], sweeps: dict[tuple[sympy.Expr, ...], Sweep]) -> Read:
    arguments = dict(zip(probe.coordinates, probe.args, strict=True))
    orders = dict(zip(probe.coordinates, probe.orders, strict=True))

    pins = {name: float(argument) for name, argument in probe.pins.items()}
    place = tuple(
        pins.get(c.name, pin) for c, pin in zip(model.coordinates, slice_of(model.coordinates, arguments), strict=True)
    )
    unknown = [unknown.name for unknown in model.unknowns].index(probe.unknown)
    sweep = None
    if probe.has(*(variable for rule in within for variable in rule.variables)):
        at = tuple(
            arguments[c.name] if pin is None else sympy.Float(pin)
            for c, pin in zip(model.coordinates, place, strict=True)
        )
        sweep = sweeps.setdefault(at, Sweep(model.coordinates, within, tuple(map(lower, at))))
    return Read(
        unknown,
        tuple(orders.get(c.name, 0) for c in model.coordinates),
        Beside(place, probe.side) if probe.side else place,
        sweep,
    )
