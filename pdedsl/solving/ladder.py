"""Ever wider layers of sines over the whole domain."""

import time
from collections.abc import Iterator
from functools import cached_property
from itertools import cycle

import numpy as np

from pdedsl.analysis.structure import analyze_structure
from pdedsl.lowering.evaluation import domain_points
from pdedsl.lowering.fields import Field
from pdedsl.lowering.scales import measured_units
from pdedsl.lowering.windows import evolution_of
from pdedsl.networks.sines import SineNetwork
from pdedsl.solving.attempt import Attempt
from pdedsl.solving.continuation import continued
from pdedsl.solving.layers import Layer
from pdedsl.solving.plan import Plan
from pdedsl.solving.sketch import imitate, start_within_bounds

_FAITHFUL = 1e-3
"""A layer that imitates a marched trajectory less closely than this would slide off it."""
_LEAST_WAVENUMBER = 12.0
"""Even a straight axis needs features as if it had waves like these."""


class Ladder:
    def __init__(self, plan: Plan, rng: np.random.Generator, deadline: float) -> None:
        self._plan, self._system, self._rng, self._deadline = plan, plan.system, rng, deadline
        self._axes = len(plan.system.model.coordinates)
        self._before: Attempt | None = None
        self.resumed: Attempt | None = None

    def __iter__(self) -> Iterator[Attempt]:
        plan, widths, is_linear = self._plan, self._plan.sine_widths, self._system.is_linear
        marched = None if is_linear else self._marched()
        is_boundary_value = self._axes == 1 and not (is_linear or marched)
        starts = cycle([self._eased(), None] if is_boundary_value else [marched or self._bounded()])
        guess, idle = next(starts), 0
        if self.resumed and self.resumed.error < 1:
            done = (
                self.resumed.objective.ansatz.network.width
                if isinstance(self.resumed.objective.ansatz.network, SineNetwork)
                else 0
            )
            guess, widths = self.resumed.field, [width for width in widths if width >= done] or widths[-1:]
        for width in widths:
            rough = marched or (self._before.rough if self._before else None)
            objective = plan.sine_objective(width, self.proportions(self._before), plan.units(rough), self._rng, rough)
            start = np.zeros(objective.ansatz.network.size)
            if guess and not is_linear:
                start, mismatch = imitate(objective, guess, self._rng)
                if marched and mismatch > _FAITHFUL and width != widths[-1]:
                    continue
            yield (attempt := Attempt(objective, start))
            idle = 0 if self.has_gained(attempt) else idle + 1
            # A wider layer that gains nothing on a poor fit has inherited a wrong minimum.
            is_trapped = is_boundary_value and idle and attempt.misfit > _FAITHFUL
            guess, self._before = (None if marched or is_trapped else attempt.rough) or next(starts), attempt
            # A linear solve is cheap, and may show nothing until it reaches the frequency of the solution.
            patience = 0 if not is_linear else 1 if attempt.rough else 3
            if self._axes > 1 and plan.tries_deep and idle > patience and not self.is_close(attempt):
                return

    def has_gained(self, latest: Attempt) -> bool:
        """Whether the width of the latest layer has paid."""
        return self._before is None or latest.misfit < self._before.misfit / 4

    def is_on_course(self, latest: Attempt) -> bool:
        """Whether a PDE's next plain layer, which is cheaper than a search for warps, may well meet `tol`."""
        if self._axes == 1:
            return False
        if self._before is None:
            return latest.error < 1e4 * self._plan.settings.tol and len(self._system.model.fields) == 1
        return latest.error * (latest.misfit / self._before.misfit) ** 2 < self._plan.settings.tol

    def is_close(self, attempt: Attempt) -> bool:
        return attempt.error < 5 * self._plan.settings.tol

    @cached_property
    def continued(self) -> Layer | None:
        return continued(self._plan.by_default, self._rng, self._deadline)

    def _marched(self) -> Field | None:
        """The trajectory of an ODE, for a single layer to start from."""
        structure = analyze_structure(self._plan.by_default.system) if self._axes == 1 else None
        if structure is None or structure.time_axis is None:
            return None
        from pdedsl.solvers.driver import Driver

        driver = Driver(structure, self._plan.guessed, lambda: self._deadline - time.perf_counter(), lambda *_: True)
        driver.run()
        return driver.best.level.field if driver.best and driver.best.level.stuck_at is None else None

    def _bounded(self) -> Field | None:
        is_bounded = np.isfinite([unknown.bounds for unknown in self._system.model.unknowns]).any()
        if not is_bounded or self._system.is_linear or evolution_of(self._system):
            return None
        return start_within_bounds(self._plan.by_default, self._rng)

    def _eased(self) -> Field | None:
        return self._bounded() or (self.continued.field if self.continued else None)

    def proportions(self, last: Attempt | None) -> np.ndarray:
        """How finely each axis needs resolving, from the wavenumbers that the fourth derivatives suggest."""
        if last is None or self._axes == 1:
            return np.ones(self._axes)
        units = measured_units(self._system, last.field, self._plan.guessed)
        orders = [tuple(row) for row in (4 * np.eye(self._axes, dtype=int)).tolist()]
        jets = last.field(domain_points(self._system.model, 1000), orders)
        squares = np.array([(jets[order] / units.factors(order)[:, None]) ** 2 for order in orders])
        if self._system.terrain and self._system.terrain.zooms:  # Corners and holes have features of their own.
            squares = np.median(squares, axis=2, keepdims=True)
        wavenumbers = squares.mean(axis=(1, 2)) ** (1 / 8)
        return _LEAST_WAVENUMBER + np.nan_to_num(wavenumbers, posinf=0)
