"""Layers of sines over the whole domain, each one warped to where the last shows that the solution needs it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdedsl.lowering.fields import Field
from pdedsl.lowering.spikes import find_spikes
from pdedsl.networks.patchwork import leading
from pdedsl.networks.sines import SineNetwork
from pdedsl.networks.warps import Focus, Warp
from pdedsl.solving import architectures
from pdedsl.solving.attempt import Attempt
from pdedsl.solving.plan import Plan
from pdedsl.solving.profile import AxisResolution, Resolution
from pdedsl.solving.resolution import needed_resolution
from pdedsl.solving.resolved import affordable, cornered, resolved_objective
from pdedsl.solving.sketch import imitate
from pdedsl.training.gauss_newton import newton_step

_MOST_ROUNDS = 14
_NEAR = 0.2
_PATIENCE = {1: 4, 2: 2, 3: 1}
"""Rounds without gain, by the number of axes."""
_GRADED = {1: (1e-7, 160), 2: (1e-3, 36), 3: (1e-2, 14)}
"""By the number of axes: the width and the features with which every end is searched for a layer."""


class Refinement:
    def __init__(self, plan: Plan, rng: np.random.Generator) -> None:
        self._plan, self._system, self._rng = plan, plan.system, rng
        self._kind = min(len(plan.guessed.radii), 3)
        self._goal = plan.settings.tol / 10
        self._is_near = False
        """Whether the last solution was so close that one Newton step from it will do."""

    def suggested_by(self, attempt: Attempt) -> Resolution | None:
        """What an unwarped layer shows to be needed, if that is a warp."""
        network = leading(attempt.objective.ansatz.network)
        assert isinstance(network, SineNetwork)
        needed = self._needed(attempt, architectures.resolution_of(self._system, network))
        return needed if any(axis.warp.foci for axis in needed) else None

    def spiked(self) -> Resolution | None:
        """Foci on the narrow features of the data, if there are any."""
        spikes, resolution = find_spikes(self._system), []
        for axis, c in enumerate(self._system.model.coordinates):
            radius = (c.upper - c.lower) / 2
            foci = [Focus((at - c.lower) / radius - 1, width / radius) for of, at, width in spikes if of == axis]
            warp = Warp(tuple(foci), periodic=c.periodic)
            resolution.append(AxisResolution(16 + (8 if self._kind == 1 else 2) * warp.length, warp))
        return tuple(resolution) if spikes else None

    def graded(self) -> Resolution:
        """A layer far thinner than a network resolves leaves no trace in it, so all ends are tried on suspicion."""
        width, features = _GRADED[self._kind]
        ends = Warp((Focus(-1.0, width), Focus(1.0, width)), evenness=2.0)
        fixed = self._system.terrain.fixed_axes if self._system.terrain else ()
        return tuple(
            AxisResolution(
                features, Warp(periodic=coordinate.periodic) if coordinate.periodic or axis in fixed else ends
            )
            for axis, coordinate in enumerate(self._system.model.coordinates)
        )

    def toward_corners(self) -> Iterator[Attempt]:
        """The spectrum of a jump never ends, so it cannot guide these: each is simply finer than the last."""
        plan, guide, before = self._plan, None, None
        for fineness in 1.25 ** np.arange(6):
            resolution = affordable(plan, cornered(plan, plan.settings.tol / fineness**2, 22 * fineness))
            yield (attempt := self._attempt(resolution, guide))
            if before and attempt.misfit > before.misfit / 1.2:
                return
            guide, before = attempt.rough, attempt

    def _attempt(self, resolution: Resolution, guide: Field | None) -> Attempt:
        objective = resolved_objective(self._plan, self._system, resolution, self._plan.units(guide), self._rng)
        if guide and self._is_near and not self._system.is_linear:
            start, batch = np.zeros(objective.ansatz.network.size), objective.sample(self._rng, None)
            params, _ = newton_step(objective, replace(objective, about=guide), start, batch, (self._goal / 300) ** 2)
            return Attempt(objective, params, is_trained=True)
        if guide and not self._system.is_linear:
            return Attempt(objective, imitate(objective, guide, self._rng)[0])
        return Attempt(objective, np.zeros(objective.ansatz.network.size))

    def attempts(self, resolution: Resolution, guide: Field | None) -> Iterator[Attempt]:
        plan, idle = self._plan, 0
        least_misfit = least_error = np.inf
        for _ in range(_MOST_ROUNDS):
            resolution = affordable(plan, resolution)
            yield (attempt := self._attempt(resolution, guide))
            has_gained = attempt.misfit < least_misfit / 2 or attempt.error < least_error / 1.5
            idle = 0 if has_gained else idle + 1
            if idle >= _PATIENCE[self._kind] or attempt.misfit == np.inf or (idle and least_error > 0.3):
                return
            least_misfit, least_error = min(least_misfit, attempt.misfit), min(least_error, attempt.error)
            if attempt.misfit < 10 * self._goal:  # Then errors are a larger multiple of the misfit than was thought.
                self._goal = max(attempt.misfit * max(plan.settings.tol / attempt.error, 1e-2) / 10, 1e-15)
            needed, guide = self._needed(attempt, resolution), attempt.rough
            resolution = tuple(
                new if new.warp != old.warp else replace(new, features=max(new.features, old.features))
                for new, old in zip(needed, resolution, strict=True)
            )

    def _needed(self, attempt: Attempt, resolution: Resolution) -> Resolution:
        units, self._is_near = self._plan.units(attempt.field), attempt.error < _NEAR and len(resolution) > 1
        return needed_resolution(
            attempt.field, units, resolution, attempt.misfit, self._goal, self._rng, terrain=self._system.terrain
        )
