import json
import runpy
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import pdedsl
from pdedsl.model.rollout import fit_symbol, past

# One trajectory, many times over, so that every window of two steps goes from 2 to 3 or from 3 to 2.
FLIPS = np.tile([2.0, 3.0], (8, 5))
WAVES = np.sin(np.arange(40) * 0.4 + np.arange(6)[:, None])
LEARNED = 'series u from "u.npy"; u[n+1] = net(u[n], u[n-1]); set members = 2'
AWKWARD = (
    'a_b: series θ_1, f from "50% $#.csv" weight 0.5  # a comment\n'
    'series θ_1, f from "b.csv"\n'
    "fit alpha = 0.5 in [0, 1]\n"
    "θ_1[n+1] = alpha*θ_1[n] + net(θ_1[n-1], f[n+1])^2\n"
    "set members = 2, unroll = 3, causal = 0.5, loss = huber, network = mlp(width=3, depth=1)"
)


@pytest.fixture(scope="module")
def awkward():
    table = {"θ_1": WAVES, "f": WAVES**2}
    return pdedsl.compile(AWKWARD, data={"50% $#.csv": table, "b.csv": table})


def test_the_terms_and_loss_of_a_compiled_rollout():
    spec = 'flips: series u from "u.npy" weight 3\nfit k = 6; u[n+1] = k - u[n]; set unroll = 1, scaling = none'
    problem = pdedsl.compile(spec, data={"u.npy": FLIPS})
    (term,) = problem.terms
    assert (term.label, term.line, term.weight) == ("flips", 1, 3)
    assert term.residual == fit_symbol("k") - past("u", 0) - past("u", -1)
    key = jax.random.key(0)
    assert jax.jit(problem.loss)(problem.init(key), problem.sample(key)) == pytest.approx(3 * (6 - 5) ** 2)
    unchecked = problem.solution(problem.init(key))
    assert unchecked.verdict == "unverified"
    np.testing.assert_allclose(unchecked.forecast(1, [2.0]).mean, [[4]], rtol=1e-6)
    unchecked.save("unchecked.npz")
    assert pdedsl.load("unchecked.npz").error_estimate == np.inf


def test_settings_given_to_solve_win_over_those_compiled():
    problem = pdedsl.compile(LEARNED, data={"u": WAVES}, unroll=2).with_settings(members=3)
    assert (problem.plan.members, problem.plan.unroll) == (3, 2)


def test_a_list_is_by_member_and_a_tuple_is_a_chain():
    chain = ((optax.adam(1e-3), 5), "lbfgs(steps=5)")
    first, second = pdedsl.compile(LEARNED, data={"u": WAVES}, optimizer=[chain, "auto"]).plan.optimizers
    assert (first, second) == ("optax(steps=5) then lbfgs(steps=5)", "gauss_newton")


@pytest.mark.filterwarnings("ignore::pdedsl.UnverifiedWarning")
def test_own_networks_optimisers_loss_and_hooks():
    module = eqx.nn.MLP(2, 1, 4, 1, activation=jax.nn.tanh, key=jax.random.key(0))
    seen = []
    ensemble = pdedsl.solve(
        LEARNED,
        data={"u": WAVES},
        network=[module, "mlp(width=3)"],
        optimizer=[(optax.adam(1e-2), 20), "adam(1e-3, steps=20)"],
        loss=lambda error: jnp.log1p(error**2),
        metrics={"first": lambda ensemble: float(ensemble.forecast(1).mean[0, 0])},
        callback=lambda record, ensemble: seen.append((record.metrics["first"], ensemble.forecast(1).mean[0, 0])),
    )
    assert seen and all(metric == value for metric, value in seen)
    assert "width=3" in ensemble.settings["network"][1]
    ensemble.save("own.npz")
    np.testing.assert_array_equal(pdedsl.load("own.npz").forecast(3).members, ensemble.forecast(3).members)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"optimizer": [optax.adam(1e-3)] * 3}, "2 by `members`, 3 by `optimizer`"),
        ({"optimizer": 3}, "cannot be"),
        ({"network": 3}, "not a choice"),
        ({"loss": "mape"}, "not a choice"),
        ({"loss": lambda forecast, data: forecast - data}, "one argument"),
        ({"data": [WAVES]}, "must map file names"),
    ],
)
def test_bad_choices_are_refused(settings, said):
    with pytest.raises(pdedsl.SpecError, match=said):
        pdedsl.compile(LEARNED, **{"data": {"u": WAVES}, **settings})


def test_inspection_as_text(awkward):
    text = awkward.inspect()
    for line in [
        'a_b: series θ_1, f from "50% $#.csv" weight 0.5\n',
        "θ_1[n+1] = ",
        "net(θ_1[n-1], f[n+1])^2",
        "alpha = 0.5 at the start, within [0, 1]",
        "w = exp(-0.5*cumsum(L))",
        "= 0.5*mean(w[k]*l_1[k])",
        "+ 1*mean(w[k]*l_2[k])",
    ]:
        assert line in text


def test_inspection_as_latex_escapes_what_was_typed(awkward):
    latex = awkward.inspect("latex")
    assert latex.isascii() and latex.count("{") == latex.count("}")
    assert r"50\% \$\#.csv" in latex and r"\theta_{1}[n-1]" in latex


def test_inspection_as_json_and_jaxpr(awkward):
    facts = json.loads(awkward.inspect("json"))
    assert [(it["label"], it["weight"], it["steps"]) for it in facts["terms"]] == [("a_b", 0.5, 240), ("b", 1, 240)]
    assert (facts["history"], facts["settings"]["unroll"], facts["fits"][0]["upper"]) == (2, 3, 1)
    assert "# Term 1: a_b, weight 0.5" in (jaxpr := awkward.inspect("jaxpr")) and "scan" in jaxpr


def test_the_generated_module_computes_the_loss_that_is_trained(awkward):
    Path("module.py").write_text(source := awkward.inspect("python"), encoding="utf-8")
    assert "import pdedsl" not in source and "from pdedsl" not in source
    with jax.enable_x64(True):
        key = jax.random.key(1)
        params = jax.tree.map(lambda p: p + 0.1 * jax.random.normal(key, p.shape), awkward.init(key))
        batch = awkward.sample(key)
        np.testing.assert_allclose(
            runpy.run_path("module.py")["loss"](params, batch), awkward.loss(params, batch), 1e-10
        )
