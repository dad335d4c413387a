"""The split of a problem into time and space, and of its terms into initial conditions and the rest."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from pdedsl.geometry.box import Coordinate, Face, Wall
from pdedsl.geometry.layout import Layout, Piece
from pdedsl.geometry.levels import Sphere
from pdedsl.lowering.fields import moved
from pdedsl.lowering.formula import Read
from pdedsl.lowering.switches import switches
from pdedsl.lowering.system import System
from pdedsl.lowering.windows import evolution_of
from pdedsl.model.problem import Model, Region
from pdedsl.model.symbols import Probe, coordinate_symbol, probe_type
from pdedsl.posedness.orders import balance, equations_of

MAX_SPACE_AXES = 3
_NEWTON_STEPS = 30


@dataclass(frozen=True, eq=False)
class ProblemStructure:
    system: System
    time_axis: int | None
    """The axis along which all conditions are at `start`, whatever its name. None for a steady problem."""
    start: float
    time_orders: tuple[int, ...]
    """For each unknown, its highest time derivative in the equations. The lower ones form the state."""

    @property
    def constants(self) -> dict[sympy.Expr, float]:
        """The current values of the constants that are being fitted."""
        return self.system.constants

    def get_coefficients(self, viscosity_factor: float) -> np.ndarray:
        """Return the numbers that are arguments of the kernels: the factor of continuation, and the constants."""
        return np.array([viscosity_factor, *self.constants.values()])

    @cached_property
    def space_axes(self) -> list[int]:
        """All other axes, including those of parameters."""
        return [axis for axis in range(len(self.system.model.coordinates)) if axis != self.time_axis]

    @cached_property
    def space_coordinates(self) -> list[Coordinate]:
        return [self.system.model.coordinates[axis] for axis in self.space_axes]

    @property
    def unknown_count(self) -> int:
        return len(self.time_orders)

    @cached_property
    def layout(self) -> Layout:
        model = self.system.model
        return Layout(model.coordinates, model.shape, model.materials)

    @cached_property
    def initial_terms(self) -> list[int]:
        """The indices of the terms that hold at `start` only."""
        if self.time_axis is None:
            return []
        name, terms = self.system.model.coordinates[self.time_axis].name, self.system.model.terms
        return [index for index, term in enumerate(terms) if any(name in dict(f.pins) for f in term.region.faces)]

    @cached_property
    def slab_terms(self) -> list[int]:
        """The indices of the terms that hold in every time slab."""
        return [index for index in range(len(self.system.formulas)) if index not in self.initial_terms]

    @cached_property
    def equations(self) -> list[int]:
        """The indices of the slab terms that hold in the whole domain."""
        terms = self.system.model.terms
        return [i for i in self.slab_terms if not any(face.pins or face.surface for face in terms[i].region.faces)]

    @cached_property
    def state_terms(self) -> list[int]:
        """The initial terms that determine the state point by point. The other initial terms are only checked."""
        system = self.system
        return [
            index
            for index in self.initial_terms
            for region in [system.model.terms[index].region]
            if region.where is sympy.true and all(len(face.pins) == 1 and not face.surface for face in region.faces)
            if all(map(self._is_state, system.formulas[index].reads))
        ]

    def _is_state(self, read: Read) -> bool:
        is_local = all(read.place[axis] is None for axis in self.space_axes) and not any(self.get_space_orders(read))
        return is_local and self.get_time_order(read) < self.time_orders[read.unknown]

    def get_time_order(self, read: Read) -> int:
        return 0 if self.time_axis is None else read.orders[self.time_axis]

    def get_space_orders(self, read: Read) -> tuple[int, ...]:
        return tuple(read.orders[axis] for axis in self.space_axes)

    def list_reads(self, terms: Iterable[int]) -> list[Read]:
        return list(dict.fromkeys(read for index in terms for read in self.system.formulas[index].reads))

    @cached_property
    def space_orders(self) -> np.ndarray:
        """The highest derivative of each unknown along each space axis in the equations: `(unknowns, axes)`."""
        orders = np.zeros((self.unknown_count, len(self.space_axes)), int)
        for read in self.list_reads(self.equations):
            orders[read.unknown] = np.maximum(orders[read.unknown], self.get_space_orders(read))
        return orders

    @cached_property
    def multipliers(self) -> list[int]:
        """The unknowns, such as a pressure, that have no time derivative and fewer space derivatives than others."""
        orders = self.space_orders.max(axis=1, initial=0)
        return np.flatnonzero((orders < orders.max()) & np.equal(self.time_orders, 0)).tolist()

    def list_principal_reads(self, term: int) -> list[Read]:
        """Return the reads that continuation strengthens: an equation's highest space derivatives, if of order 2 up."""
        orders = {read: sum(self.get_space_orders(read)) for read in self.system.formulas[term].reads}
        return [read for read, order in orders.items() if order == max(2, *orders.values()) and term in self.equations]

    @cached_property
    def breakpoints(self) -> list[list[float]]:
        """For each axis of the model, the values at which the data jump or have a kink."""
        system = self.system
        return [switches(system, axis, system.model.terms) for axis in range(len(system.model.coordinates))]

    @cached_property
    def _pieces(self) -> dict[Face, list[Piece]]:
        return {}

    def list_pieces(self, face: Face) -> list[Piece]:
        """Return the pieces of a face. Walls that other shapes own are left out."""
        if face not in self._pieces:
            owners = face.surface.owners if isinstance(face.surface, Wall) else ()
            spheres = {wall for owner in owners for wall in owner.walls}
            pieces = self.layout.pieces(face)
            self._pieces[face] = [
                p for p in pieces if not (owners and isinstance(p.level, Sphere)) or p.level in spheres
            ]
        return self._pieces[face]

    def insert_time(self, space_points: np.ndarray, time: float) -> np.ndarray:
        """Return `space_points`, shaped `(space axes, ...)`, with a row for `time` unless the problem is steady."""
        return space_points if self.time_axis is None else np.insert(space_points, self.time_axis, time, axis=0)

    def compute_initial_state(self, space_points: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """Solve the state terms at each point by Newton's method.

        Returns the time derivatives of the unknowns, shaped `(orders, unknowns, points)`. An unknown without a state
        has its value in `guesses`. Where the terms do not determine the state, it is NaN.
        """
        points = self.insert_time(space_points, self.start)
        state = np.zeros((max(*self.time_orders, 1), self.unknown_count, points.shape[1]))
        state[0] = guesses[:, None]
        formulas = [self.system.formulas[index] for index in self.state_terms]
        keys = {read: (self.get_time_order(read), read.unknown) for read in self.list_reads(self.state_terms)}
        if all(formula.is_linear and len(formula.reads) == 1 for formula in formulas):
            for formula in formulas:
                (read,) = formula.reads
                zeros: dict[Read, Any] = {read: np.float64(0)}
                arguments = np, zeros, points, np.zeros_like(points)
                state[keys[read]] = -formula.value(*arguments) / formula.slopes(*arguments)[read]
            return state
        columns = sorted(set(keys.values()))
        state[*zip(*columns, strict=True)] = 1.0  # At zero, a power has no slope.
        for _ in range(_NEWTON_STEPS):
            arguments = np, {read: state[key] for read, key in keys.items()}, points, np.zeros_like(points)
            jacobians = np.zeros((points.shape[1], len(formulas), len(columns)))
            for row, formula in enumerate(formulas):
                for read, partial in formula.slopes(*arguments).items():
                    jacobians[:, row, columns.index(keys[read])] += partial
            if not abs(np.linalg.det(jacobians)).min() > 0:
                break
            residuals = np.stack([formula.value(*arguments) for formula in formulas], axis=1)
            steps = np.linalg.solve(jacobians, residuals[..., None])[..., 0].T
            state[*zip(*columns, strict=True)] -= steps
            if abs(steps).max() <= 1e-13 * abs(state).max():
                return state
        return np.full_like(state, np.nan)

    def locate_read(self, read: Read, points: np.ndarray) -> np.ndarray:
        """Return the positions at which a term that holds at `points` evaluates `read`."""
        return moved(np, points, read.place)


def _extend_unknowns(model: Model) -> Model:
    """Give each unknown all the coordinates. One that had fewer has its equation along the whole of the others."""
    names = tuple(coordinate.name for coordinate in model.coordinates)
    time_names = {coordinate.name for coordinate in model.coordinates if coordinate.is_time}

    def extend_probe(probe: Probe) -> Probe:
        orders, arguments = (dict(zip(probe.coordinates, row, strict=True)) for row in (probe.orders, probe.args))
        extended = probe_type(probe.unknown, names, tuple(orders.get(name, 0) for name in names), probe.side)
        return extended(*(arguments.get(name, coordinate_symbol(name)) for name in names))

    terms = []
    for term in model.terms:
        probes = [probe for probe in term.probes if len(probe.coordinates) < len(names)]
        residual = term.residual.xreplace({probe: extend_probe(probe) for probe in probes})
        terms.append(replace(term, residual=residual))
        # As `m*T' = -u_x(0, t)` is: it reads a wall, and yet it is the equation of `T`.
        is_lasting = not any(name in time_names for face in term.region.faces for name, _ in face.pins)
        if is_lasting and any(any(probe.orders) and set(probe.coordinates) <= time_names for probe in probes):
            terms[-1] = replace(terms[-1], kind="equation", region=Region((Face(),), term.region.description))
    unknowns = tuple(replace(unknown, coordinates=names) for unknown in model.unknowns)
    return replace(model, unknowns=unknowns, terms=tuple(terms))


def analyze_structure(system: System) -> ProblemStructure | None:
    """Return the structure of a problem that structured networks can take, and otherwise None."""
    if system.has_integrals or system.model.fitted or system.model.observations:
        return None
    if any(len(unknown.coordinates) < len(system.model.coordinates) for unknown in system.model.unknowns):
        if evolution_of(system) is None:
            return None
        system = System(_extend_unknowns(system.model), constants=system.constants)
    model, evolution = system.model, evolution_of(system)
    if evolution:
        structure = ProblemStructure(system, evolution.axis, evolution.start, evolution.orders)
    else:
        structure = ProblemStructure(system, None, 0.0, (0,) * len(model.unknowns))
    if len(structure.space_axes) > MAX_SPACE_AXES or len(structure.equations) != structure.unknown_count:
        return None
    for index in structure.slab_terms:
        own_place = {(None,) * len(model.coordinates)} if index in structure.equations else set()
        reads = system.formulas[index].reads
        if len({read.place for read in system.sites[system.site_of[index]].reads} | own_place) > 2:
            return None
        if evolution and any(
            read.place[evolution.axis] is not None or read.orders[evolution.axis] > evolution.orders[read.unknown]
            for read in reads
        ):
            return None
    state_reads = {(read.unknown, read.orders) for read in structure.list_reads(structure.state_terms)}
    is_state_determined = len(structure.state_terms) == len(state_reads) == sum(structure.time_orders)
    has_surplus = (not evolution or len(equations_of(system)) > len(model.unknowns)) and any(
        balance(system, axis) > 0 for axis in structure.space_axes
    )
    return structure if is_state_determined and not has_surplus else None
