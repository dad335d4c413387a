"""What all members have in common: the split data, their scales, and each network's start."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from pdedsl.data.series import DataSet
from pdedsl.diagnostics import SpecError
from pdedsl.forecasting.designs import Design, design, stencil_width
from pdedsl.forecasting.linear_start import linear_start, quadratic_misfit
from pdedsl.forecasting.scales import extent_of
from pdedsl.forecasting.split import Sample, Split
from pdedsl.forecasting.targets import Inversion, Target
from pdedsl.lowering.rollout_dynamics import Dynamics
from pdedsl.lowering.rollout_objective import RolloutLoss
from pdedsl.lowering.rollout_rules import Rules
from pdedsl.lowering.rollout_windows import Schedule
from pdedsl.model.rollout import Network, NetworkCall, Rollout
from pdedsl.model.settings import NetworkSetting
from pdedsl.networks.grids import Layout
from pdedsl.networks.surrogate import Surrogate
from pdedsl.training.gauss_newton import GaussNewton
from pdedsl.training.loop import train

LINEAR = Design(None)
"""In place of a network setting: no hidden layers."""

_SAMPLE_NUMBERS = 200_000
_SAMPLE_WINDOWS = (200, 20_000)
_PHYSICS_STEPS = 24
_NONLOCAL = 0.5
"""A field needs an `fno` if a linear map of all of it leaves less than this share of what a stencil leaves."""
_FAR_REACHING = 0.7
"""A stencil also reads potentials if a quadratic then leaves less than this share of what it does without."""


class Ground:
    def __init__(self, rollout: Rollout, data: Sequence[DataSet], wants_grid: bool) -> None:
        self.rollout, self.rules, self.split = rollout, Rules(rollout), Split(rollout, data)
        self.shapes = data[0].shapes
        self._rng = np.random.default_rng(rollout.settings.seed)
        count = int(np.clip(_SAMPLE_NUMBERS // self.split.entries, *_SAMPLE_WINDOWS))
        pairs = self.split.training_pairs(count, self._rng)
        order = self._rng.permutation(len(pairs.shares))  # So that any first few are of all data sets.
        self.pairs = Sample({name: values[order] for name, values in pairs.values.items()}, pairs.shares[order])
        self.extents = {
            series.name: extent_of(series, np.concatenate(self.pairs.values[series.name][:, -2:]), wants_grid)
            for series in rollout.series
        }
        self.spreads = {name: self.extents[name].spread for name in rollout.states}
        self.is_scaled = rollout.settings.scaling == "auto"
        self.scales = {name: each if self.is_scaled else np.ones_like(each) for name, each in self.spreads.items()}

    @cached_property
    def constants(self) -> np.ndarray:
        """The starting parameters of the `fit` constants. Beside networks, known physics first explains what it can."""
        params = np.zeros(len(self.rollout.fits))
        if not (self.rollout.fits and self.rollout.networks):
            return params
        history = self.rules.history
        counts = [min(each.count(history + 1), len(self.pairs.shares)) for each in self.split.training]
        schedules = tuple(Schedule(each, history, 1, n, n) for each, n in zip(self.split.training, counts, strict=True))
        loss = RolloutLoss(Dynamics(self.rules, {}), schedules, self.scales, self.split.weights, "mse")
        batch = loss.sample(self._rng, None)
        *_, last = train(loss, GaussNewton(loss), params, batch, loss.weights, self._rng, _PHYSICS_STEPS)
        return last.params

    def inversion(self, rules: Rules, params: np.ndarray, sample: Sample) -> Inversion:
        return Inversion(rules, sample, self.scales, Dynamics(rules, {}).constants(np, params))

    def dynamics(self, rules: Rules, choice: Any, is_narrow: bool) -> Dynamics:
        """Networks at their best linear fit, each to what those before it leave. `choice` is for every `net`."""
        inversion, started = self.inversion(rules, self.constants, self.pairs), dict[str, Surrogate]()
        networks = {network.name: network for network in rules.rollout.networks}
        idle = self._idle_output(inversion, networks)

        def call(atom: NetworkCall, arguments: list[np.ndarray]) -> np.ndarray:
            if (surrogate := started.get(atom.network)) is None:
                return np.full((len(self.pairs.shares), *self.shapes[networks[atom.network].output]), idle)
            return surrogate(np, surrogate.init(np, np.zeros(surrogate.size)), arguments)

        for network in (networks[name] for name in dict.fromkeys(atom.network for atom in rules.calls)):
            target = inversion.target(network, call)
            if not all(np.isfinite(argument).all() for argument in target.arguments):
                raise self._undefined(f"an argument of `{network.name}`", network.output)
            if not target.weights.any():
                inner = {
                    each.network for atom in rules.calls for given in atom.args for each in given.atoms(NetworkCall)
                }
                target = self._arbitrary(target, is_inner=network.name in inner)
            started[network.name] = self._started(network, network.setting or choice, target, is_narrow)
        return Dynamics(rules, {name: started[name] for name in networks})

    def _idle_output(self, inversion: Inversion, networks: Mapping[str, Network]) -> float:
        """What networks return until they are fitted: 0, or 1 if a rule divides by one or multiplies two."""

        def constant(value: float) -> Any:
            count = len(self.pairs.shares)
            return lambda atom, _: np.full((count, *self.shapes[networks[atom.network].output]), value)

        usable = []
        for value in (0.0, 1.0):
            undefined = [
                name for name, each in inversion.errors(constant(value)).items() if not np.isfinite(each).all()
            ]
            if not undefined:
                usable.append(value)
                if len(networks) < 2 or all(
                    inversion.target(n, constant(value)).weights.any() for n in networks.values()
                ):
                    return value
        if not usable:
            raise self._undefined(f"the rule for `{undefined[0]}`", undefined[0])
        return usable[-1]

    def _undefined(self, what: str, series: str) -> SpecError:
        return SpecError(
            f"{what} is not a finite number at some steps of the data",
            "look for a division by zero, or a root or logarithm of a value that is not positive",
            next(rule.span for rule in self.rollout.rules if rule.series == series),
        )

    def _arbitrary(self, target: Target, is_inner: bool) -> Target:
        """A network that only feeds others starts as a mixture of its arguments; one whose calls cancel, near zero."""
        inputs = np.hstack([argument.reshape(len(argument), -1) for argument in target.arguments])
        if target.arguments[0].shape == target.values.shape:
            values = target.arguments[0]
        else:
            values = inputs @ self._rng.normal(size=(inputs.shape[1], target.values[0].size)) / inputs.shape[1]
        noise = 0.1 * values.std() * self._rng.normal(size=values.shape)  # It sets the size of the hidden layers' part.
        return replace(target, values=(is_inner * values + noise).reshape(target.values.shape))

    def _started(self, network: Network, choice: Any, target: Target, is_narrow: bool) -> Surrogate:
        layout, shapes = self.extents[network.output].layout, [argument.shape[1:] for argument in target.arguments]
        reads_grid = any(map(layout.axes_in, shapes))
        if isinstance(choice, NetworkSetting) and choice.kind != "mlp" and not reads_grid:
            raise SpecError(
                f"`{choice.kind}` maps a field to a field on the same grid, which `{network.name}` does not",
                "use `mlp`, or leave the network to be chosen",
                next(rule.span for rule in self.rollout.rules if rule.series == network.output),
            )
        if not reads_grid or callable(choice) or (isinstance(choice, NetworkSetting) and choice.kind == "mlp"):
            layout = Layout()
        inputs = sum(layout.channels(shape) if layout.grid else prod(shape) for shape in shapes)
        outputs = prod(target.values.shape[1:]) // layout.points

        def start(setting: NetworkSetting) -> Surrogate:
            return linear_start(design(setting, layout, inputs, outputs, is_narrow), layout, target, self.is_scaled)

        if choice is LINEAR:
            kernel = stencil_width(layout, inputs) if layout.grid and not layout.periodic else 1
            return linear_start(replace(LINEAR, first_kernel=kernel), layout, target, True)
        if callable(choice):
            return linear_start(Design(None, module=choice), layout, target, self.is_scaled)
        if choice is not None or not layout.grid:
            return start(choice or NetworkSetting("mlp"))
        local = start(NetworkSetting("conv"))
        if not (layout.periodic and self.is_scaled) or len(target.values) < 8 * inputs:
            return local
        operator = linear_start(design(NetworkSetting("fno"), layout, inputs, outputs, False), layout, target, True)
        if (operator.sizes < _NONLOCAL * local.sizes).any():
            return operator
        # In an incompressible flow or a plasma, what carries a field along comes from all of it, by a Poisson equation.
        wider = replace(design(NetworkSetting("conv"), layout, 2 * inputs, outputs, is_narrow), has_potentials=True)
        far = linear_start(wider, layout, target, True)
        return far if quadratic_misfit(far, target) < _FAR_REACHING * quadratic_misfit(local, target) else local
