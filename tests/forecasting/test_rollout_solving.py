"""Whole solves, judged on fresh data from the same known dynamics."""

import equinox as eqx
import jax
import numpy as np
import pytest
from rollout_data import autoregression, burgers, henon, reaction_diffusion

import pdedsl

SERIES = 'series u from "u.npy"'
RULE = "u[n+1] = u[n] + net(u[n])"


def solved(spec, data, **settings):
    arrays = data if isinstance(data, dict) else {"u.npy": data}
    return pdedsl.solve(spec, data=arrays, progress=False, **settings)


def error(ensemble, fresh, history=1):
    mean = ensemble.forecast(fresh.shape[1] - history, start=fresh[:, :history]).mean
    return np.sqrt(np.mean((mean - fresh[:, history:]) ** 2))


def test_a_chaotic_map_is_learned_and_a_seed_repeats():
    first, again, other = (solved(f"{SERIES}\n{RULE}", henon(10, 40), members=2, seed=seed) for seed in (0, 0, 1))
    fresh = henon(50, 6, seed=1)
    assert first.verdict == "verified"
    assert error(first, fresh) == error(again, fresh) != error(other, fresh)
    assert error(first, fresh) < 1e-4
    assert not jax.config.jax_enable_x64


def test_the_baselines_have_their_known_errors():
    data = autoregression(200, 52)
    skill = solved(f"{SERIES}\nfit a = 1\nu[n+1] = a*u[n] - 0.7*u[n-1]", data).skill["u"]
    assert skill.linear[:2] * data.std() == pytest.approx([1, np.hypot(1, 1.2)], rel=0.25)
    assert skill.persistence[0] == pytest.approx(np.sqrt(2 * (1 - 1.2 / 1.7)), rel=0.25)


@pytest.mark.parametrize("optimizer", ["auto", "adam(1e-2, steps=600)"])
def test_a_short_noisy_series_is_not_overfitted(optimizer):
    spec = f"{SERIES}\nu[n+1] = net(u[n], u[n-1], u[n-2], u[n-3])"
    assert error(solved(spec, autoregression(1, 100), optimizer=optimizer), autoregression(2000, 5, 1), 4) < 1.12


def test_the_checkpoint_that_is_kept_is_the_best_by_the_loss_that_was_asked_for():
    skewed = np.random.default_rng(0).exponential(size=(200, 100))
    ensemble = solved(f"{SERIES}\nu[n+1] = net(u[n])", skewed, loss="mae", members=1)
    assert ensemble.forecast(1).mean.mean() == pytest.approx(np.log(2), abs=0.1)  # The median; the mean is 1.


def test_a_rule_that_is_worse_than_persistence_is_unverified():
    with pytest.warns(pdedsl.UnverifiedWarning, match="persistence"):
        solved(f"{SERIES}\nfit a = 1\nu[n+1] = a - u[n]", np.sin(0.01 * np.arange(200.0))[None])


def test_a_constant_has_the_estimate_and_standard_error_of_least_squares():
    data = autoregression(1, 501)
    found = solved(f"{SERIES}\nfit a = 0.1\nu[n+1] = a*u[n]", data).constants["a"]
    x, y = data[0, :400], data[0, 1:401]
    a = x @ y / (x @ x)
    assert found["value"] == pytest.approx(a, rel=1e-6)
    assert found["stderr"] == pytest.approx(np.sqrt(np.sum((y - a * x) ** 2) / 399 / (x @ x)), rel=1e-4)


def test_bounds_hold_and_constants_that_only_act_together_are_not_determined():
    found = solved(f"{SERIES}\nfit a = 0 in [0, 0.3]\nu[n+1] = a*u[n]", autoregression(1, 200)).constants
    assert 0.29 < found["a"]["value"] <= 0.3
    found = solved(f"{SERIES}\nfit a = 1, b = 2\nu[n+1] = a*b*u[n]", autoregression(1, 200)).constants
    assert found["a"]["stderr"] == found["b"]["stderr"] == np.inf


def test_data_sets_count_by_their_weights_and_not_their_sizes():
    spec = 'series u from "a.npy" weight 3; series u from "b.npy"; fit c = 1; u[n+1] = u[n] + c'
    data = {"a.npy": 1.0 * np.arange(20)[None], "b.npy": 2.0 * np.arange(300)[None]}
    assert solved(spec, data).constants["c"]["value"] == pytest.approx((3 * 1 + 2) / 4, rel=1e-6)


def test_a_constant_beside_a_network_of_a_known_input():
    push, level = np.random.default_rng(0).uniform(-2, 2, (2, 1, 330))
    for n in range(329):
        level[:, n + 1] = 0.8 * level[:, n] + np.sin(push[:, n + 1])
    spec = f'{SERIES}; series f from "f.npy"; fit a = 0.3; u[n+1] = a*u[n] + net(f[n+1])'
    ensemble = solved(
        spec, {"u.npy": level[:, :300], "f.npy": push[:, :300]}, members=2, unroll=2, optimizer="gauss_newton(steps=45)"
    )
    assert ensemble.constants["a"]["value"] == pytest.approx(0.8, abs=1e-4)
    assert ensemble.forecast(30, inputs=push[:, 300:]).mean == pytest.approx(level[:, 300:], abs=1e-3)


@pytest.mark.parametrize(
    ("generate", "flag"),
    [
        (lambda count, seed: burgers(count, 16, 32, seed), "periodic"),
        (lambda count, seed: reaction_diffusion(count, 11, (12, 12), seed), "periodic"),
        (lambda count, seed: reaction_diffusion(count, 16, (32,), seed, "constant"), ""),
    ],
)
def test_fields_are_forecast_and_reloaded(generate, flag, tmp_path):
    settings = {"members": 1, "network": "conv(width=6, depth=1, kernel=3)", "optimizer": "gauss_newton(steps=30)"}
    ensemble, fresh = solved(f"{SERIES} {flag}\n{RULE}", generate(20, 0), **settings), generate(5, 1)
    assert error(ensemble, fresh) < 0.2 * ensemble.skill["u"].linear.mean() * fresh.std()
    ensemble.save(tmp_path / "field.npz")
    assert error(pdedsl.load(tmp_path / "field.npz"), fresh) == error(ensemble, fresh)


def test_a_mean_that_the_data_keep_is_kept():
    ensemble = solved(f"{SERIES} periodic\n{RULE}", burgers(20, 16, 32), members=1, tol=1e-2)
    start = burgers(5, 1, 32, seed=1)
    means = ensemble.forecast(200, start=start).mean.mean(axis=2)
    assert means == pytest.approx(np.tile(start.mean(axis=2), 200), abs=1e-8)


def test_an_unstable_convolution_gives_way_to_an_operator(monkeypatch):
    monkeypatch.setattr("pdedsl.forecasting.run._is_unstable", lambda assessment: True)
    spec, data = f"{SERIES} periodic\n{RULE}", burgers(20, 16, 32)
    chosen, pinned = (solved(spec, data, members=1, tol=1, network=network) for network in ("auto", "conv"))
    assert [record.network[:3] for record in chosen.records] == ["con", "fno"]
    assert [record.network[:3] for record in pinned.records] == ["con"]
    assert chosen.error_estimate <= pinned.error_estimate
    assert chosen.forecaster.members[0].dynamics.networks["net"].description in chosen.settings["network"]


def test_an_operator_trains_and_reloads(tmp_path):
    settings = {"members": 2, "network": "fno(width=6, depth=1, modes=4)", "optimizer": "adam(1e-2, steps=1000)"}
    ensemble = solved(f"{SERIES} periodic\n{RULE}", reaction_diffusion(20, 11, (16,)), batch=16, **settings)
    assert ensemble.skill["u"].ensemble[0] < 0.5 * ensemble.skill["u"].linear[0]
    ensemble.save(tmp_path / "operator.npz")
    assert (pdedsl.load(tmp_path / "operator.npz").forecast(3).mean == ensemble.forecast(3).mean).all()


def test_members_differ_as_asked_and_take_all_their_steps(tmp_path):
    module = eqx.nn.MLP(2, 2, 8, 1, jax.nn.tanh, key=jax.random.key(0))
    networks = ["mlp(width=5, depth=1)", module, "mlp(width=4, activation=tanh)"]
    optimizers = ["adam(1e-2, steps=100, schedule=cosine) then lbfgs(steps=60)", "gauss_newton(steps=15)", "auto"]
    ensemble = solved(f"{SERIES}\n{RULE}", henon(10, 40), network=networks, optimizer=optimizers, tol=1e-2)
    assert [len(member.params) for member in ensemble.forecaster.members] == [15 + 10 + 6, 42 + 4 + 6, 32 + 8 + 6]
    assert ensemble.records[-1].step == 160
    fresh = henon(50, 2, seed=1)
    ensemble.save(tmp_path / "mixed.npz")
    members = pdedsl.load(tmp_path / "mixed.npz").forecast(1, start=fresh[:, :1]).members
    assert (abs(members - fresh[:, 1:]).mean(axis=(1, 2, 3)) < 0.05).all()


def test_with_no_time_the_linear_start_is_returned():
    ensemble = solved(f"{SERIES}\nu[n+1] = net(u[n], u[n-1])", autoregression(1, 300), time_limit=1e-6)
    assert ensemble.records[-1].step == 0
    assert ensemble.skill["u"].ensemble == pytest.approx(ensemble.skill["u"].linear, rel=0.03)
