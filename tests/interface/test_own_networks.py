import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pdedsl
from pdedsl import SpecError
from pdedsl.networks.foreign import adopt
from pdedsl.networks.inputs import Inputs

KEY = jax.random.key(0)
SECOND_ORDER = "u'' + u = 0; u(0) = 0; u(1) = sin(1)"
LINE = Inputs((0,), np.zeros((0, 1)))


class Formula(eqx.Module):
    weights: jax.Array
    function: object

    def __call__(self, x):
        return self.function(self.weights, x)


def mlp(activation, in_size=1, out_size=1):
    return eqx.nn.MLP(in_size, out_size, 6, 1, activation=activation, key=KEY)


def test_a_module_is_trained_saved_and_given_back():
    module = mlp(jax.nn.softplus, "scalar", "scalar")
    solution = pdedsl.solve(SECOND_ORDER, network=module, scaling="none")
    x = np.linspace(0, 1, 1500)
    assert solution.verdict == "verified"
    np.testing.assert_allclose(solution(x=x), np.sin(x), atol=3e-4)
    with jax.enable_x64(True):
        assert float(solution.module(jnp.array(0.5))) == pytest.approx(solution(x=0.5), abs=1e-12)
    solution.save("r.npz")
    loaded = pdedsl.load("r.npz")
    assert (loaded.eval("u + u'", x=x) == solution.eval("u + u'", x=x)).all()
    assert loaded.module is None


@pytest.mark.filterwarnings("error")
def test_a_module_starts_from_its_weights_and_a_periodic_axis_is_exact():
    module = Formula(jnp.array([2.0, 3.0, 5.0]), jnp.dot)
    spec = "x in [0, 2pi]; t in [0, 1]; periodic x; u_t = u_xx; u(x, 0) = sin(x)"
    problem = pdedsl.compile(spec, network=module, scaling="none")
    params = problem.init(KEY)
    assert problem.solution(params)(x=9, t=0.5) == pytest.approx(2 * 0.5 + 3 * np.cos(9) + 5 * np.sin(9))
    assert jax.jit(problem.loss)(params, problem.sample(KEY)).dtype == np.float32


def test_softplus_keeps_its_derivatives_at_zero():
    network, _ = adopt(Formula(jnp.ones(1), lambda w, x: jax.nn.softplus(w * x)), LINE, 1)
    jets = network.jets(np, network.start, np.zeros((1, 1)), [(0,), (1,), (2,)])
    assert [jet.item() for jet in jets.values()] == pytest.approx([np.log(2), 1 / 2, 1 / 4])


def test_stop_gradient_holds_weights_and_hides_no_slope():
    stop = jax.lax.stop_gradient
    network, _ = adopt(Formula(jnp.array([2.0, 3.0]), lambda w, x: stop(w[0]) * x + w[1] * stop(x) ** 2), LINE, 1)
    assert network.jets(np, network.start, np.ones((1, 1)), [(1,)])[1,].item() == 2 + 2 * 3
    assert network.row_gradients(jnp, network.start, jnp.ones((1, 1)), {(1,): jnp.ones((1, 1))}).tolist() == [[0], [2]]


def test_a_graph_computes_what_the_module_does():
    norm = eqx.nn.LayerNorm(4, use_weight=False, use_bias=False)

    def tangle(w, x):
        p, q = x
        hidden = jax.checkpoint(lambda h: norm(h))(w.T @ jnp.stack([p, q * p**2]))
        a, b = jnp.split(hidden, 2)
        parts = [a * jax.nn.softmax(b), hidden[::-1], hidden[np.array([3, 0])], jnp.pad(a, 1), jnp.tile(x, 2)]
        parts += [jax.nn.gelu(a, approximate=False), jax.nn.elu(b), jax.nn.silu(a) * (b > 0), jnp.outer(a, b).ravel()]
        joined = jnp.concatenate(parts)
        return (joined * jnp.arange(len(joined))).mean(), jnp.linalg.norm(joined)

    module = Formula(jax.random.normal(KEY, (2, 4)), tangle)
    network, _ = adopt(module, Inputs((0, 1), np.zeros((0, 2))), 2)
    point = np.array([0.3, -0.7])
    with jax.enable_x64(True):
        expected = jax.jit(lambda x: jnp.stack(module(x)))(point)
    np.testing.assert_allclose(network.jets(np, network.start, point[:, None], [(0, 0)])[0, 0][:, 0], expected, 1e-12)


@pytest.mark.parametrize(
    ("network", "said"),
    [
        (mlp(jnp.tanh, in_size=2), "(?s)vector of size 1.*in_size=1 .*out_size=1"),
        (mlp(jnp.tanh, out_size=3), "size 3, and must have size 1"),
        (jnp.tanh, "no weights"),
        (Formula(jnp.ones(2), lambda w, x: jnp.sort(w * x)[0]), "primitive `sort`"),
        (Formula(jnp.ones(1), lambda w, x: jnp.exp(1j * w * x).real), "complex128 numbers"),
        (mlp(jax.nn.relu), "(?s)not smooth enough.*tanh"),
        (Formula(jnp.array([0.0, 1.0]), lambda w, x: w[0] * jnp.sign(x) + w[1]), "its value jumps"),
        ("mlp(activation=relu)", "not smooth enough"),
    ],
)
def test_unfit_networks_are_refused_before_training(network, said):
    with pytest.raises(SpecError, match=said):
        pdedsl.compile(SECOND_ORDER, network=network)


def test_smoothness_is_asked_only_as_far_as_the_equation_needs():
    pdedsl.compile("u' + u = 0; u(0) = 1", network="mlp(activation=relu)")
    pdedsl.compile(SECOND_ORDER, network=mlp(jax.nn.elu))
    pdedsl.compile(SECOND_ORDER, network="fourier(scale=300, activation=sin, depth=6)")
    with pytest.raises(SpecError, match="by `xx` jumps"):
        pdedsl.compile("u''' = 1; u(0) = u'(0) = u(1) = 0", network=mlp(jax.nn.elu))
