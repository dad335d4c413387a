"""One layer of sines at a given resolution, trained by Newton's method from a good guess."""

from dataclasses import dataclass, replace

import numpy as np

from pdedsl.lowering.fields import Field, remembering
from pdedsl.lowering.objective import Collocation
from pdedsl.lowering.system import Batch, System
from pdedsl.networks.ansatz import Ansatz, OnOneBatch, Units
from pdedsl.solving.architectures import width_for
from pdedsl.solving.plan import Plan
from pdedsl.solving.profile import Resolution
from pdedsl.solving.resolved import resolved_objective
from pdedsl.training.gauss_newton import newton_step

_MOST_STEPS = 10
_CHEAP, _COARSE = 300, 0.6
"""A layer with more parameters first gets a better guess, from one with this share of its features along each axis."""


@dataclass(frozen=True, eq=False)
class Layer:
    objective: Collocation
    params: np.ndarray
    resolution: Resolution
    steps: int
    units: Units
    """As measured on the trained layer."""
    losses: np.ndarray
    """Each term's, on fresh points and in those units."""

    @property
    def field(self) -> Field:
        return self.objective.field(np, self.params)

    @property
    def misfit(self) -> float:
        return float(np.nan_to_num(np.sqrt(self.losses.sum()), nan=np.inf, posinf=np.inf))


@dataclass(frozen=True, eq=False)
class LayerTrainer:
    plan: Plan
    system: System
    units: Units
    """Only the offsets and sizes count."""
    least_sizes: np.ndarray
    goal: float
    """The misfit at which training may stop."""
    rng: np.random.Generator

    def trained(self, resolution: Resolution, guess: Field | None, is_close: bool = False) -> Layer:
        """Without a guess, each unknown starts flat at its offset."""
        is_cheap = width_for(resolution) * len(self.units.sizes) <= _CHEAP
        if not (is_cheap or is_close or self.system.is_linear):
            coarse = tuple(replace(axis, features=max(_COARSE * axis.features, 5)) for axis in resolution)
            guess = replace(self, goal=max(self.goal, 1e-3))._solved(coarse, guess, False).field
        return self._solved(resolution, guess, not is_cheap)

    def _solved(self, resolution: Resolution, guess: Field | None, is_close: bool) -> Layer:
        lower, upper = np.array([(c.lower, c.upper) for c in self.system.model.coordinates]).T
        units = replace(self.units, centres=(lower + upper) / 2, radii=(upper - lower) / 2)
        objective = resolved_objective(self.plan, self.system, resolution, units, self.rng)
        batch, losses = objective.sample(self.rng, None), [np.inf]
        params = np.zeros(objective.ansatz.network.size)
        trained = replace(objective, ansatz=OnOneBatch(objective.ansatz.network, objective.ansatz.units))
        for steps in range(1, _MOST_STEPS + 1):
            linearised = replace(trained, about=remembering(guess)) if guess and steps == 1 else trained
            trial, loss = newton_step(trained, linearised, params, batch, (self.goal / 300) ** 2)
            if steps > 1 and not loss < losses[-1]:
                break
            params = trial
            losses.append(loss)
            # Steps that reuse a factorisation have left nothing for a new one, unless the guess was far off.
            is_settled = loss > losses[-2] / 2 or (is_close and loss < 1e-3 * self.goal)
            if self.system.is_linear or is_settled or loss < self.goal**2 / 10:
                break
        return self._measured(objective, params, resolution, steps)

    def _measured(self, objective: Collocation, params: np.ndarray, resolution: Resolution, steps: int) -> Layer:
        fresh: Batch = objective.sample(self.rng, None)
        inside = np.argmax([site.dimension for site in objective.system.sites])
        points, zeroth = fresh[inside].positions, (0,) * len(resolution)
        values = objective.field(np, params)(points[:, :: 1 + points.shape[1] // 400], [zeroth])[zeroth]
        magnitudes = np.maximum(np.sqrt(np.mean(values**2, axis=1)), self.least_sizes)
        sizes = np.maximum(values.std(axis=1), 0.1 * magnitudes)
        units = replace(objective.ansatz.units, offsets=values.mean(axis=1), sizes=sizes)
        rescaled = replace(objective, ansatz=Ansatz(objective.ansatz.network, units))
        pairs = zip(rescaled.shares(fresh), objective.residuals(np, params, fresh), strict=True)
        return Layer(objective, params, resolution, steps, units, np.array([shares @ r**2 for shares, r in pairs]))
