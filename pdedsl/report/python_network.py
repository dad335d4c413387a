"""A network as the source of `init(key)` and `network(params, inputs)`, written for one point and no derivatives."""

import numpy as np

from pdedsl.diagnostics import SpecError
from pdedsl.networks.ansatz import Ansatz, Units
from pdedsl.networks.base import Network
from pdedsl.networks.constants import WithConstants
from pdedsl.networks.mlp import Mlp
from pdedsl.networks.patchwork import Patch, Patchwork, leading
from pdedsl.networks.products import Products
from pdedsl.networks.sines import SineNetwork
from pdedsl.report.python_layers import format_layers
from pdedsl.report.python_materials import patchwork_source
from pdedsl.report.python_source import array, literal

ACTIVATION_SOURCES = {
    "tanh": "jnp.tanh(z)",
    "sin": "jnp.sin(z)",
    "sigmoid": "jax.nn.sigmoid(z)",
    "softplus": "jax.nn.softplus(z)",
    "silu": "jax.nn.silu(z)",
    "gelu": "jax.nn.gelu(z, approximate=False)",
    "relu": "jax.nn.relu(z)",
}

_SINES = '''FREQUENCIES = {frequencies}


def init(key):
    """The sines are fixed, and their amplitudes start at zero."""
    return jnp.zeros({size})


def network(params, inputs):
    angles = FREQUENCIES @ inputs
    return params.reshape({outputs}, -1) @ jnp.concatenate([jnp.cos(angles), jnp.sin(angles)])'''

_MLP = '''# For each layer: its outputs, its inputs, and the spreads of its starting weights and biases.
LAYERS = [
{layers}]
{frequencies}

def init(key):
    """One flat vector: layer by layer, the weights and then the biases."""
    spreads = [np.repeat([weights, biases], [rows * columns, rows]) for rows, columns, weights, biases in LAYERS]
    return jax.random.normal(key, ({size},)) * np.concatenate(spreads)


def network(params, inputs):
{first}
    for layer, (rows, columns, _, _) in enumerate(LAYERS):
        weights, biases, params = jnp.split(params, [rows * columns, rows * columns + rows])
        z = weights.reshape(rows, columns) @ z + biases
        if layer < len(LAYERS) - 1:
            z = {activation}
    return z'''

_WAVES = """    # Periodic coordinates enter only through whole waves, which makes the solution exactly periodic.
    angles = FREQUENCIES @ inputs
    z = jnp.concatenate([inputs[np.array({plain}, int)], jnp.cos(angles), jnp.sin(angles)])"""


_CONSTANTS = """{fields}


# The last parameters are the constants to estimate. Each is an output of its own, within these bounds.
LOWER = {lower}
UPPER = {upper}


def init(key):
    return jnp.concatenate([init_fields(key), jnp.zeros(len(LOWER))])


def network(params, inputs):
    return jnp.concatenate([fields(params[: -len(LOWER)], inputs), jnp.clip(params[-len(LOWER) :], LOWER, UPPER)])"""


def network_source(network: Network) -> str:
    if isinstance(network, WithConstants):
        fields = (
            network_source(network.inner)
            .replace("def init(", "def init_fields(")
            .replace("def network(", "def fields(")
        )
        return _CONSTANTS.format(fields=fields, lower=array(network.lower), upper=array(network.upper))
    if isinstance(network, SineNetwork) and network.warps:
        axes, outputs = np.zeros(network.frequencies.shape[1]), np.zeros(network.outputs)
        patch = Patch(Ansatz(network, Units(axes, axes + 1, outputs, outputs + 1)), tuple(range(network.outputs)))
        return format_layers(Patchwork((patch,), None, axes, axes + 1, network.outputs))
    if isinstance(network, Patchwork) and isinstance(leading(network), SineNetwork):
        return format_layers(network)
    if isinstance(network, Patchwork):
        return patchwork_source(network, network_source(leading(network)))
    if isinstance(network, Products):
        raise SpecError(f"the network {network.describe()} cannot be printed as Python", "use the format `jaxpr`")
    if isinstance(network, SineNetwork):
        return _SINES.format(frequencies=array(network.frequencies), size=network.size, outputs=network.outputs)
    if isinstance(network, Mlp):
        return _mlp_source(network)
    raise SpecError(
        "a network of your own cannot be printed as Python", "use the format `jaxpr`, or a built-in network"
    )


def _mlp_source(network: Mlp) -> str:
    spreads = network.layers(network.init(np.ones(network.size)))
    inputs = network.inputs
    has_waves = len(inputs.frequencies) > 0
    return _MLP.format(
        layers="".join(f"    {literal((*weights.shape, weights[0, 0], biases[0]))},\n" for weights, biases in spreads),
        frequencies=f"FREQUENCIES = {array(inputs.frequencies)}\n" if has_waves else "",
        size=network.size,
        first=_WAVES.format(plain=list(inputs.plain)) if has_waves else "    z = inputs",
        activation=ACTIVATION_SOURCES[network.activation],
    )
