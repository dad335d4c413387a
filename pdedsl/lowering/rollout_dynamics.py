"""One member of an ensemble: rules, networks and constants as a function of a flat parameter vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from types import ModuleType

import numpy as np

from pdedsl.lowering.rollout_rules import Recent, Rules
from pdedsl.model.rollout import Fit, NetworkCall
from pdedsl.networks.base import Array
from pdedsl.networks.bodies import unflatten
from pdedsl.networks.grids import crop_alike
from pdedsl.networks.surrogate import Surrogate

_CLEARANCE = 1e-2
"""How far from a bound, in units of the constant, a guess that lies on it starts."""


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The parameters are one for each `fit` constant, and then each network's. With no networks, all calls give 0."""

    rules: Rules
    networks: Mapping[str, Surrogate]

    @property
    def size(self) -> int:
        return len(self.rules.rollout.fits) + sum(network.size for network in self.networks.values())

    def split(self, params: Array) -> tuple[Array, dict[str, Array]]:
        sizes = [len(self.rules.rollout.fits), *(network.size for network in self.networks.values())]
        constants, *own = unflatten(params, [(size,) for size in sizes])
        return constants, dict(zip(self.networks, own, strict=True))

    def constants(self, xp: ModuleType, params: Array) -> dict[str, Array]:
        return {fit.name: constant(xp, fit, params[number]) for number, fit in enumerate(self.rules.rollout.fits)}

    def init(self, xp: ModuleType, normals: Array, constants: np.ndarray) -> Array:
        own = self.split(normals)[1]
        return xp.concatenate([constants, *(network.init(xp, own[name]) for name, network in self.networks.items())])

    def roll(
        self, xp: ModuleType, params: Array, windows: Mapping[str, Array], steps: int, places: Array | None = None
    ) -> dict[str, Array]:
        """The `steps` values that follow the first `history` of `windows`, each shaped `(batch, steps, *features)`.

        Only known inputs are read after that. With `places`, the windows hold patches of a grid, centred at those.
        """
        rollout, history = self.rules.rollout, self.rules.history
        constants, own = self.constants(xp, params), self.split(params)[1]

        def call(atom: NetworkCall, arguments: list[Array]) -> Array:
            if not self.networks:
                output = next(each.output for each in rollout.networks if each.name == atom.network)
                return xp.zeros_like(windows[output][:, 0])
            network = self.networks[atom.network]
            if places is not None and network.reader.has_potentials:
                brought = [each for each in atom.args if potential_of(each.series) in windows]
                arguments = [*arguments, *(windows[potential_of(p.series)][:, history - 1 - p.lag] for p in brought)]
            return network(xp, own[atom.network], arguments, places)

        def advance(recent: Recent, inputs: Mapping[str, Array]) -> tuple[Recent, dict[str, Array]]:
            known = {name: (*values, inputs[name]) if name in inputs else values for name, values in recent.items()}
            states = self.rules.step(xp, known, constants, call)
            return {name: (*values[1:], (states | dict(inputs))[name]) for name, values in recent.items()}, states

        recent: Recent = {s.name: tuple(windows[s.name][:, k] for k in range(history)) for s in rollout.series}
        inputs = {name: windows[name][:, history : history + steps].swapaxes(0, 1) for name in rollout.inputs}
        if xp is not np and places is None and steps > 1:
            import jax

            scanned = jax.lax.scan(advance, recent, inputs, steps)[1]
            return {name: scanned[name].swapaxes(0, 1) for name in rollout.states}
        path = []
        for step in range(steps):  # Patches shrink with every step, which `scan` cannot carry.
            recent, states = advance(recent, {name: values[step] for name, values in inputs.items()})
            path.append(states)
        return {name: xp.stack(crop_alike([states[name] for states in path]), axis=1) for name in rollout.states}


def potential_of(series: str) -> str:
    """The name under which patches bring a field's potential. No user can type it."""
    return f"potential of {series}"


def constant(xp: ModuleType, fit: Fit, param: Array) -> Array:
    """A parameter of zero gives the guess, and none gives a value beyond the bounds."""
    operation, offset, factor, shift = constant_form(fit)
    return offset + factor * (getattr(xp, operation)(param + shift) if operation else param)


def constant_form(fit: Fit) -> tuple[str, float, float, float]:
    """`f`, `a`, `b` and `c` of the constant's value `a + b * f(parameter + c)`."""
    unit = abs(fit.guess) or 1.0
    if isfinite(fit.lower) and isfinite(fit.upper):
        middle, radius = (fit.lower + fit.upper) / 2, (fit.upper - fit.lower) / 2
        inside = fit.lower < fit.guess < fit.upper
        guess = fit.guess if inside else fit.guess + np.sign(middle - fit.guess) * _CLEARANCE * min(unit, radius)
        return "tanh", middle, radius, float(np.arctanh((guess - middle) / radius))
    for bound, side in ((fit.lower, 1.0), (fit.upper, -1.0)):
        if isfinite(bound):
            return "exp", bound, side * (abs(fit.guess - bound) or _CLEARANCE * unit), 0.0
    return "", fit.guess, unit, 0.0
