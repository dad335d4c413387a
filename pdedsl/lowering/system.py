"""All terms of a model, lowered and grouped by the region that they hold on."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np
import sympy

from pdedsl.diagnostics import SpecError
from pdedsl.geometry.box import Face
from pdedsl.geometry.layout import Cloud, joined
from pdedsl.geometry.sampling import free_axes, lattice, place
from pdedsl.lowering.bounds import guarded
from pdedsl.lowering.fields import Field
from pdedsl.lowering.formula import NODES, Formula, Read, check_within_shape, read_field
from pdedsl.lowering.quadrature import Variables
from pdedsl.lowering.terrain import Terrain, is_plain
from pdedsl.model.problem import Measurements, Model, Term
from pdedsl.model.symbols import MEASURED
from pdedsl.networks.base import Array

_WHERE_POINTS = 10_000


class Points(NamedTuple):
    """Points on one region."""

    positions: Array
    """Shaped `(axes, n)`, like `normals`."""
    normals: Array
    shares: Array
    """The fraction of the region that each point stands for. They sum to one."""


Batch = tuple[Points, ...]
"""Points for each site."""


@dataclass(frozen=True)
class Site:
    """A region, and the terms that share its points."""

    faces: tuple[Face, ...]
    where: Formula
    reads: tuple[Read, ...]
    dimension: int
    measured: Measurements | None = None


def _formula(model: Model, term: Term, nodes: int, constants: Variables) -> Formula:
    """An integral that is wanted at one point only can afford many more nodes, and a multiple one fewer."""
    depth = max((len(each.limits) for each in term.residual.atoms(sympy.Integral)), default=1)
    if (measured := term.region.measured) or term.residual.free_symbols:
        nodes = nodes if depth == 1 else round(nodes**0.8)
    elif depth < 3:
        nodes *= 4 // depth**2
    return Formula(model, guarded(model, term.residual), nodes, {MEASURED: measured.values} if measured else constants)


class System:
    def __init__(
        self,
        model: Model,
        formulas: Sequence[Formula] = (),
        nodes: int = NODES,
        constants: dict[sympy.Expr, float] | None = None,
    ) -> None:
        """`formulas` are the terms, if they are already lowered. An integral has `nodes` along each variable.

        `constants` has the values of further symbols in the terms. The caller may change those values later.
        """
        self.model, self.nodes, self.constants = model, nodes, constants or {}
        self.formulas = list(formulas) or [_formula(model, term, nodes, self.constants) for term in model.terms]
        self.has_integrals = any(formula.integrals for formula in self.formulas)
        regions = [(term.region.faces, term.region.where, term.region.measured) for term in model.terms]
        distinct = list(dict.fromkeys(regions))
        self.site_of = [distinct.index(region) for region in regions]
        self.terrain = None if is_plain(model) else Terrain(self)
        self.sites = [self._site(number, *region) for number, region in enumerate(distinct)]
        self.is_linear = all(formula.is_linear for formula in self.formulas)
        for term, site in enumerate(self.site_of) if self.has_integrals else ():
            self._check_sweeps(term, self.sites[site])

    def with_nodes(self, count: float) -> System:
        """The same terms, with about this many nodes in each integral."""
        if not self.has_integrals:
            return self
        system = System(self.model, nodes=round(count))
        system.terrain = self.terrain
        return system

    def _check_sweeps(self, term: int, site: Site) -> None:
        unit = lattice(np.random.default_rng(0), max(site.dimension, 1), 16 if site.dimension else 1)
        if not self.terrain:
            points = self.points_on(np, site, [(unit, np.ones(unit.shape[1]))] * len(site.faces)).positions
        else:
            points = self.points_from(site, [self.terrain.layout.evenly(face, 16) for face in site.faces]).positions
            check_within_shape(self.model, self.formulas[term], points, self.model.terms[term].span)
        for sweep in {read.sweep for read in self.formulas[term].reads if read.sweep}:
            for c, row in zip(self.model.coordinates, sweep.positions(np, points), strict=True):
                if max(c.lower - row.min(), row.max() - c.upper) > 1e-9 * (c.upper - c.lower):
                    cause = f"this integral reads an unknown outside the range of `{c.name}`"
                    raise SpecError(cause, "check its limits, or widen the range", self.model.terms[term].span)

    def _site(self, number: int, faces: tuple[Face, ...], where: sympy.Basic, measured: Measurements | None) -> Site:
        formulas = [formula for formula, site in zip(self.formulas, self.site_of, strict=True) if site == number]
        reads = dict.fromkeys(read for formula in formulas for read in formula.reads)
        dimension = max(len(free_axes(self.model.coordinates, face)) for face in faces)
        dimension = max(map(self.terrain.dimension, faces)) if self.terrain else dimension
        site = Site(faces, Formula(self.model, where), tuple(reads), dimension, measured)
        if where is not sympy.true:
            unit = lattice(np.random.default_rng(0), max(dimension, 1), _WHERE_POINTS)
            if self.terrain:
                points = self.points_from(
                    site, [self.terrain.layout.evenly(face, _WHERE_POINTS // 10) for face in faces]
                )
            else:
                points = self.points_on(np, site, [(unit, np.ones(_WHERE_POINTS))] * len(faces))
            if not points.shares.any():
                span = self.model.terms[self.site_of.index(number)].span
                fix = "give it a stretch of the boundary, as in `where y > 0`; for one point, write `u(0, 0) = ...`"
                raise SpecError("`where` leaves none of the boundary, so this condition constrains nothing", fix, span)
        return site

    @property
    def orders(self) -> np.ndarray:
        """The highest derivative along each axis."""
        return np.max([read.orders for site in self.sites for read in site.reads], axis=0)

    def starting_point(self, axis: int) -> float | None:
        """The one value along an axis at which conditions are given, if there is just one: an initial time."""
        if self.has_integrals or self.model.fitted or self.model.observations:
            return None
        name = self.model.coordinates[axis].name
        pins = {dict(face.pins).get(name) for site in self.sites for face in site.faces}
        pins |= {
            read.place[axis]
            for site in self.sites
            for read in site.reads
            if name in self.model.unknowns[read.unknown].coordinates
        }
        pins -= {None}
        return pins.pop() if len(pins) == 1 and not self.model.coordinates[axis].periodic else None

    def points_on(self, xp: ModuleType, site: Site, faces: Sequence[tuple[Array, Array]]) -> Points:
        """Points on a site, from unit points and their relative shares for each of its faces.

        The faces count equally, whatever their extent, so that the loss does not depend on the units of an axis.
        """
        if site.measured:
            positions = xp.asarray(site.measured.positions)
            return Points(positions, xp.zeros_like(positions), xp.full(positions.shape[1], 1 / positions.shape[1]))
        placed = [
            place(xp, self.model.coordinates, face, unit) for face, (unit, _) in zip(site.faces, faces, strict=True)
        ]
        positions, normals = (xp.concatenate(arrays, axis=1) for arrays in zip(*placed, strict=True))
        shares = xp.concatenate([shares / shares.sum() for _, shares in faces])
        shares = shares * site.where.value(xp, {}, positions, normals)
        return Points(positions, normals, shares / xp.maximum(shares.sum(), 1e-30))

    def points_from(self, site: Site, clouds: Sequence[Cloud]) -> Points:
        """Points on a site of a domain with a terrain, from a cloud on each of its faces."""
        if site.measured:
            return self.points_on(np, site, [])
        positions, normals, shares = joined([c._replace(weights=c.weights / (c.weights.sum() or 1)) for c in clouds])
        shares = shares * site.where.value(np, {}, positions, normals)
        return Points(positions, normals, shares / max(shares.sum(), 1e-30))

    def read(self, xp: ModuleType, field: Field, batch: Batch) -> list[dict[Read, Array]]:
        """For each term, what it reads from the field at its points."""
        values = read_field(
            xp, field, [(site.reads, points.positions) for site, points in zip(self.sites, batch, strict=True)]
        )
        return [values[site] for site in self.site_of]

    def residuals(self, xp: ModuleType, values: Sequence[dict[Read, Array]], batch: Batch) -> list[Array]:
        """Each term's residual in physical units; zero at points that its `where` leaves out."""
        return [
            xp.where(points.shares > 0, formula.value(xp, read, points.positions, points.normals), 0)
            for formula, read, points in zip(self.formulas, values, self.by_term(batch), strict=True)
        ]

    def slopes(self, xp: ModuleType, values: Sequence[dict[Read, Array]], batch: Batch) -> list[dict[Read, Array]]:
        """Each term's linearisation. An infinite slope, as of `sqrt(u)` at 0, gives no direction and counts as none."""
        slopes = [
            formula.slopes(xp, read, points.positions, points.normals)
            for formula, read, points in zip(self.formulas, values, self.by_term(batch), strict=True)
        ]
        return [{read: xp.where(xp.isfinite(slope), slope, 0) for read, slope in term.items()} for term in slopes]

    def by_term(self, batch: Batch) -> list[Points]:
        return [batch[site] for site in self.site_of]
