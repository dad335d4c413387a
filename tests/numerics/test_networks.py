"""Hand-propagated derivatives against JAX's own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pdedsl.model.settings import ACTIVATIONS
from pdedsl.networks.inputs import Inputs
from pdedsl.networks.mlp import Mlp
from pdedsl.networks.sines import SineNetwork

pytestmark = pytest.mark.usefixtures("x64")

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-1, 1, (2, 5))
WRAPPED = Inputs((1,), np.array([[np.pi, 0.0]]))
PLAIN = {"tanh": jnp.tanh, "sin": jnp.sin, "gelu": lambda z: jax.nn.gelu(z, approximate=False)}


def along(function, axis):
    return lambda x: jax.jvp(function, (x,), (jnp.eye(2)[axis],))[1]


def derivative(function, orders):
    for axis in np.repeat([0, 1], orders):
        function = along(function, axis)
    return jax.jit(jax.vmap(function, in_axes=1, out_axes=1))(POINTS)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_mlp_derivatives(activation):
    network = Mlp(WRAPPED, 4, 2, activation, 2)
    params = RNG.normal(size=network.size)

    def plain(x):
        z = jnp.array([x[1], jnp.cos(np.pi * x[0]), jnp.sin(np.pi * x[0])])
        for weights, biases in network.layers(params)[:-1]:
            z = (PLAIN.get(activation) or getattr(jax.nn, activation))(weights @ z + biases)
        weights, biases = network.layers(params)[-1]
        return weights @ z + biases

    orders = [(0, 0), (2, 2), (3, 0)]
    traced = jax.jit(lambda: network.jets(jnp, params, POINTS, orders))()
    for order in orders:
        truth = derivative(plain, order)
        np.testing.assert_allclose(network.jets(np, params, POINTS, orders)[order], truth, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(traced[order], truth, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("order", [(0, 0), (1, 0), (1, 1), (0, 3), (2, 2)])
def test_sine_derivatives(order):
    network = SineNetwork(RNG.normal(size=(3, 2)), 2)
    params = RNG.normal(size=network.size)

    def plain(x):
        angles = network.frequencies @ x
        return params.reshape(2, -1) @ jnp.concatenate([jnp.cos(angles), jnp.sin(angles)])

    np.testing.assert_allclose(network.jets(np, params, POINTS, [order])[order], derivative(plain, order), atol=1e-13)


def test_a_widened_network_gives_the_same_output_and_can_use_its_new_units():
    network = Mlp(WRAPPED, 4, 3, "tanh", 1)
    params = RNG.normal(size=network.size)
    wider, grown = network.widened(params, 7, RNG)
    before, after = (n.jets(np, p, POINTS, [(1, 0)])[1, 0] for n, p in [(network, params), (wider, grown)])
    np.testing.assert_allclose(after, before, atol=1e-14)
    gradient = jax.grad(lambda p: wider.jets(jnp, p, POINTS, [(0, 0)])[0, 0].sum())(grown)
    assert np.all(wider.layers(gradient)[-1][0] != 0)
