"""What a network would have to return for its rules to hit the data, found entry by entry with Newton's method."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pdedsl.forecasting.split import Sample
from pdedsl.lowering.rollout_rules import Caller, Rules
from pdedsl.model.rollout import Network, NetworkCall

_ITERATIONS = 40
_NUDGE = 1e-6


@dataclass(frozen=True)
class Target:
    arguments: list[np.ndarray]
    values: np.ndarray
    weights: np.ndarray
    """How much the loss grows with each value's square error. Zero where the rules do not depend on it directly."""


@dataclass(frozen=True)
class Inversion:
    rules: Rules
    sample: Sample
    scales: Mapping[str, np.ndarray]
    constants: Mapping[str, float]

    def errors(self, call: Caller) -> dict[str, np.ndarray]:
        """The scaled errors of one step."""
        values = self.sample.values
        states = self.rules.step(
            np, {name: list(each.swapaxes(0, 1)) for name, each in values.items()}, self.constants, call
        )
        return {name: (state - values[name][:, -1]) / self.scales[name] for name, state in states.items()}

    def target(self, network: Network, others: Caller) -> Target:
        """`others` gives the other networks' outputs, and the first guess of this one's. Its calls share one value."""
        outputs: dict[NetworkCall, np.ndarray] = {}
        arguments: dict[NetworkCall, list[np.ndarray]] = {}

        def record(atom: NetworkCall, given: list[np.ndarray]) -> np.ndarray:
            outputs[atom], arguments[atom] = others(atom, given), given
            return outputs[atom]

        self.errors(record)
        last = next(atom for atom in reversed(outputs) if atom.network == network.name)
        values = np.array(outputs[last])

        def errors_at(values: np.ndarray) -> np.ndarray:
            """For each value, along a new first axis, the errors that it can change."""
            errors = self.errors(lambda atom, _: values if atom.network == network.name else outputs[atom]).values()
            if values.ndim == 1:
                return np.concatenate([each.reshape(len(values), -1).T for each in errors])
            return np.stack([each for each in errors if each.shape == values.shape])

        errors, reach = errors_at(values), np.ones_like(values)
        for _ in range(_ITERATIONS):
            nudge = _NUDGE * (abs(values) + self.scales[network.output])
            slopes = (errors_at(values + nudge) - errors) / nudge
            weights = np.nan_to_num(np.square(slopes).sum(axis=0), posinf=0)
            steps = np.where(weights > 0, -reach * (slopes * errors).sum(axis=0) / weights, 0)
            if np.max(steps**2 * weights) < 1e-18:
                break
            trial = errors_at(values + steps)
            is_better = np.square(trial).sum(axis=0) <= np.square(errors).sum(axis=0)
            values, errors = np.where(is_better, values + steps, values), np.where(is_better, trial, errors)
            reach = np.where(is_better, np.minimum(2 * reach, 1), reach / 4)
        return Target(arguments[last], values, weights * self.sample.shares.reshape(-1, *[1] * (values.ndim - 1)))
