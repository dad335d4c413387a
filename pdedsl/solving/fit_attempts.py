"""Which network to train next, when constants are trained with it."""

import time
from collections.abc import Iterator

import numpy as np

from pdedsl.lowering.evaluation import domain_points
from pdedsl.lowering.fields import Field
from pdedsl.networks.mlp import Mlp
from pdedsl.solving.attempt import Attempt
from pdedsl.solving.attempts import Attempts
from pdedsl.solving.fit_plan import Estimation, FitPlan
from pdedsl.solving.fit_search import started
from pdedsl.solving.fit_steps import settle
from pdedsl.solving.plan import Plan
from pdedsl.solving.shallow import GROWTH
from pdedsl.training.objective import term_losses

_TRUSTS = tuple(10.0**-power for power in range(4, 23, 2))
_DEEP_TRUSTS = (1.0, 1e-2, 1e-4)
_STEPS, _NETWORK_STEPS = 20, 20
_NEARLY_STILL = 3e-3
_LEVEL = 4.0
"""Once a lower weight of the data does not cut the residuals by this factor, they are the layer's own."""


class FitAttempts(Attempts):
    def __init__(self, plan: Plan, rng: np.random.Generator, deadline: float) -> None:
        assert isinstance(plan, FitPlan)
        super().__init__(plan, rng, deadline)
        self._plan: FitPlan = plan
        self._rough: Field | None = plan.start

    def __iter__(self) -> Iterator[Attempt]:
        plan, last, idle = self._plan, None, 0
        for width in plan.sine_widths if plan.tries_sines else ():
            assert self._rough
            objective = plan.sine_objective(
                width, self._ladder.proportions(last), plan.units(self._rough), self._rng, self._rough
            )
            yield (attempt := Attempt(*self._tightened(objective, started(objective, self._rough, self._rng))))
            idle = 0 if last is None or attempt.misfit < last.misfit / 4 else idle + 1
            # A layer that cannot meet the equations has bent the constants to suit itself.
            self._rough, last = attempt.field if attempt.misfit < 1e-4 else self._rough, attempt
            if self._axes > 1 and plan.tries_deep and idle and not self._ladder.is_close(attempt):
                break
        if plan.tries_deep:
            yield from self._deep_fits()

    def _tightened(self, objective: Estimation, params: np.ndarray) -> tuple[Estimation, np.ndarray]:
        """Lowers the weight of the data until they no longer bend the solution, or the layer's own error would."""
        model, rng, tol = self._system.model, self._rng, self._plan.settings.tol
        if not model.observations:
            return objective, params
        points, zeroth, units = domain_points(model, 500), (0,) * self._axes, objective.ansatz.units
        is_hard, batch = np.array([term.kind != "observation" for term in model.terms]), objective.sample(rng, None)
        if model.network_inputs:
            params = settle(objective.trusting(_TRUSTS[0]), params, rng, self._deadline, _NETWORK_STEPS, tol)
            objective = objective.holding("weight", params)
        stages, values = list[tuple[float, Estimation, np.ndarray]](), np.inf
        change, patience = np.inf, 3 if self._axes == 1 else 2
        for trust in _TRUSTS:
            objective = objective.trusting(trust)
            params = settle(objective, params, rng, self._deadline, _STEPS, max(tol / 30, trust))
            before, values = values, objective.field(np, params)(points, [zeroth])[zeroth] / units.sizes[:, None]
            earlier, change = change, np.abs(values - before).max()
            if earlier < min(change, _NEARLY_STILL):  # From here on the constants would serve the layer, not the data.
                break
            unmet = term_losses(objective, np, params, batch) @ (objective.weights * is_hard)
            stages.append((float(np.nan_to_num(unmet, nan=np.inf)), objective, params))
            is_level = len(stages) > patience and not stages[-1][0] < stages[-1 - patience][0] / _LEVEL
            if is_level or change < tol or time.perf_counter() > self._deadline:
                break
        least = min(unmet for unmet, *_ in stages)
        return next(stage[1:] for stage in stages if stage[0] <= _LEVEL * least)

    def _deep_fits(self) -> Iterator[Attempt]:
        plan, rng = self._plan, self._rng
        units = plan.units(self._rough)
        objective = plan.deep_objective(plan.deep_network(units, rng), units)
        params = objective.network.init(rng.normal(size=objective.network.size))
        trusts = list(
            _DEEP_TRUSTS if self._system.model.observations and not any(plan.step_counts) else _DEEP_TRUSTS[:1]
        )
        while True:
            inner, trust = objective.network.inner, trusts.pop(0) if len(trusts) > 1 else trusts[0]
            may_grow = plan.may_grow and isinstance(inner, Mlp) and inner.size * GROWTH**2 <= plan.most_dense
            is_final = not may_grow and trust == trusts[-1]
            yield (attempt := Attempt(objective.trusting(trust), objective.released(params), is_final))
            params = attempt.params
            if is_final:
                return
            if isinstance(inner, Mlp) and trust == trusts[-1]:
                wider, own = inner.widened(params[: inner.size], round(inner.width * GROWTH), rng)
                objective = plan.deep_objective(wider, units)
                params = np.append(own, params[inner.size :])
