"""Which dense network to train next.

A wide layer of sines solves a smooth problem in a few direct steps, and warps carry that over to thin layers. Failing
those, a deep network learns the solution.
"""

import time
from collections.abc import Iterator
from itertools import islice

import numpy as np

from pdedsl.lowering.fields import Field
from pdedsl.lowering.smoothed import weakness
from pdedsl.lowering.windows import evolution_of
from pdedsl.networks.mlp import Mlp
from pdedsl.networks.products import Products
from pdedsl.solving.attempt import Attempt
from pdedsl.solving.ladder import Ladder
from pdedsl.solving.plan import Plan
from pdedsl.solving.refinement import Refinement
from pdedsl.solving.shallow import GROWTH, shallow_attempts, whole_objective

_WEAK = 100
"""Highest derivatives that are outweighed this many times may make a layer."""
_PRELIMINARY_SHARE = 0.2
_WIDEST_PRELIMINARY = 1200
"""The features of the widest layer that is tried before a structured network, unless the next promises `tol`."""


class Attempts:
    """Each attempt is trained before the next is asked for, which builds on it."""

    is_preliminary = False

    def __init__(self, plan: Plan, rng: np.random.Generator, deadline: float) -> None:
        self._plan, self._system, self._rng, self._deadline = plan, plan.system, rng, deadline
        self.resumed: Attempt | None = None
        """What an earlier solve left, to go on from."""
        self._axes = len(plan.system.model.coordinates)
        self._ladder, self._refinement = Ladder(plan, rng, deadline), Refinement(plan, rng)
        self._untried = (
            {"corners", "spikes", "continuation", "foci", "ends"} if plan.adapts and self._axes <= 3 else set()
        )
        self._evolution = evolution_of(plan.system) if self._untried else None
        is_free = plan.may_grow and not plan.settings.network and plan.settings.weighting == "auto"
        if self._axes > 3 and is_free and not plan.system.model.materials:
            self._untried.add("shallow")

    def __iter__(self) -> Iterator[Attempt]:
        tried, resumed = [], self.resumed
        is_deep = resumed and not resumed.objective.is_last_layer
        for attempt in self._layers() if self._plan.tries_sines and not is_deep else ():
            yield attempt
            tried.append(attempt)
        if self._plan.tries_deep:
            yield from self._deep(min(tried, key=lambda attempt: attempt.misfit).rough if tried else None)

    def _layers(self) -> Iterator[Attempt]:
        ladder = self._ladder
        ladder.resumed = self.resumed
        if self._plan.corners.pins and self._takes("corners"):
            self._untried.clear()
            yield from self._refinement.toward_corners()
        for attempt in ladder:
            yield attempt
            if self._axes > 3:
                if not ladder.is_on_course(attempt) and self._takes("shallow"):
                    yield from shallow_attempts(self._plan, attempt.rough, attempt.misfit, self._rng)
            elif attempt.misfit < np.inf:
                yield from self._refined(attempt)

    def _takes(self, way: str) -> bool:
        """Each way is tried once."""
        is_untried = way in self._untried
        self._untried.discard(way)
        return is_untried

    def _refined(self, attempt: Attempt) -> Iterator[Attempt]:
        """Warped layers, where the latest plain one gives reason to try them."""
        ladder, refinement = self._ladder, self._refinement
        if not self._system.terrain and self._takes("spikes") and (spiked := refinement.spiked()):
            yield from refinement.attempts(spiked, attempt.rough)
        is_stuck = not (ladder.has_gained(attempt) or ladder.is_close(attempt))
        is_due = self._axes == 1 or not attempt.rough or (is_stuck and "foci" not in self._untried)
        is_due &= self._axes <= 2 and not self._evolution
        if is_due and self._takes("continuation") and weakness(self._system, self._plan.guessed) > _WEAK:
            if self._axes == 1 and self._system.is_linear:  # Most layers are at an end, where one solve finds them.
                yield from islice(refinement.attempts(refinement.graded(), None), 2)
            if layer := ladder.continued:
                yield from refinement.attempts(layer.resolution, layer.field)
        if (
            "foci" in self._untried
            and not ladder.is_on_course(attempt)
            and (suggested := refinement.suggested_by(attempt))
        ):
            self._takes("foci")
            yield from refinement.attempts(suggested, attempt.rough)
        if is_stuck and self._takes("ends"):
            yield from refinement.attempts(refinement.graded(), attempt.rough)

    def _deep(self, rough: Field | None) -> Iterator[Attempt]:
        plan, rng = self._plan, self._rng
        units = plan.units(rough)
        network = plan.deep_network(units, rng)
        params = network.init(rng.normal(size=network.size))
        if self.resumed and not self.resumed.objective.is_last_layer:
            ansatz, params = self.resumed.objective.ansatz, self.resumed.params
            network, units = ansatz.network, ansatz.units
        while plan.may_grow and isinstance(network, Mlp | Products) and network.size * GROWTH**2 <= plan.most_deep:
            yield (attempt := Attempt(whole_objective(plan, network, units), params))
            network, params = network.widened(attempt.params, round(network.width * GROWTH), rng)
        yield Attempt(whole_objective(plan, network, units), params, is_final=True)


class PreliminaryAttempts(Attempts):
    """The first layers of sines alone, for as long as they promise to reach `tol` sooner than a structured network."""

    is_preliminary = True

    def __iter__(self) -> Iterator[Attempt]:
        ladder = self._ladder
        for index, attempt in enumerate(ladder):
            is_late = self._deadline - time.perf_counter() < (1 - _PRELIMINARY_SHARE) * self._plan.settings.time_limit
            if index and (is_late or attempt.objective.ansatz.network.size > 4 * _WIDEST_PRELIMINARY):
                return
            yield attempt
            is_promising = self._system.is_linear or attempt.rough is not None
            is_promising = is_promising and attempt.objective.ansatz.network.size < _WIDEST_PRELIMINARY / 2
            if not (is_promising or ladder.is_on_course(attempt) or ladder.is_close(attempt)):
                return
