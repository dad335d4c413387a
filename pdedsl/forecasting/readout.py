"""The last layer of a network on a grid, solved afresh for each Fourier mode, or each point of a grid with edges.

A stencil cannot keep a mean, cut a spectrum off or leave alone the wavenumbers that the data never excite, and what it
does to those instead makes a rollout blow up. One small least-squares problem per mode does all three.
"""

from dataclasses import replace

import numpy as np

from pdedsl.forecasting.linear_start import fit_by_mode
from pdedsl.forecasting.split import Sample
from pdedsl.forecasting.targets import Inversion, Target
from pdedsl.lowering.rollout_dynamics import Dynamics
from pdedsl.model.rollout import NetworkCall
from pdedsl.networks.surrogate import Surrogate, with_ones

_EVEN = 30.0
"""A fit by mode cannot weigh points, so it needs their weights to lie within this factor."""
_DETERMINED = 1e-3


def readout_targets(dynamics: Dynamics, inversion: Inversion) -> dict[str, Target]:
    """For the networks on a grid that have a rule to themselves."""
    rollout, targets = dynamics.rules.rollout, {}
    calls = [rule.value.atoms(NetworkCall) for rule in rollout.rules]
    for network in rollout.networks:
        own = [each for each in calls if any(call.network == network.name for call in each)]
        if dynamics.networks[network.name].layout.grid and len(set().union(*own)) == 1:
            target = inversion.target(network, lambda atom, _: _zeros(dynamics, inversion.sample, atom))
            surrogate = dynamics.networks[network.name]
            weights = _channels(surrogate, target.weights).swapaxes(0, -1) / inversion.sample.shares
            if all(0 < each.max() < _EVEN * each.min() for each in weights):
                targets[network.name] = target
    return targets


def with_readouts(dynamics: Dynamics, params: np.ndarray, targets: dict[str, Target], shares: np.ndarray) -> Dynamics:
    own = dynamics.split(params)[1]
    solved = {name: _solved(dynamics.networks[name], own[name], target, shares) for name, target in targets.items()}
    return replace(dynamics, networks={**dynamics.networks, **solved})


def has_known_mean(network: Surrogate, target: Target) -> bool:
    """Whether the mean over the grid of what it must return is linear in those of its arguments, as if conserved."""
    axes, values = network.layout.axes, _channels(network, target.values) / network.sizes
    columns = with_ones(np, network.reader.channels(np, target.arguments).mean(axes))
    if not network.layout.periodic or len(columns) < 4 * columns.shape[1]:
        return False
    return bool(
        np.abs(columns @ np.linalg.lstsq(columns, values.mean(axes))[0] - values.mean(axes)).max() < _DETERMINED
    )


def _zeros(dynamics: Dynamics, sample: Sample, atom: NetworkCall) -> np.ndarray:
    return np.zeros((len(sample.shares), *dynamics.networks[atom.network].shape))


def _channels(network: Surrogate, values: np.ndarray) -> np.ndarray:
    return network.layout.to_channels(np, [values], [network.shape])


def _solved(network: Surrogate, params: np.ndarray, target: Target, shares: np.ndarray) -> Surrogate:
    channels = network.reader.channels(np, target.arguments)
    roots = np.sqrt(shares).reshape(-1, *[1] * (channels.ndim - 1))
    values = roots * _channels(network, target.values) / network.sizes

    def sources(block: slice) -> np.ndarray:
        return roots[block] * network.sources(np, params, channels[block])

    return replace(network, readout=fit_by_mode(network.layout, sources, values))
