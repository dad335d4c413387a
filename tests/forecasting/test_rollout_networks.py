"""Networks: their choice, their linear start, their symmetry, and the same loss by three routes."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from rollout_data import autoregression, henon, plan_of, reaction_diffusion, smooth_fields, vorticity

import pdedsl
from pdedsl.forecasting.forecaster import Member

RULE = "u[n+1] = u[n] + net(u[n])"
LINE, SQUARE = reaction_diffusion(5, 8, (24,)), reaction_diffusion(5, 6, (8, 10))
FLOW = vorticity(20, 4, 24)
PAIR = np.stack([LINE, LINE[::-1] ** 2], axis=-1)


def member(plan, shake=0.0):
    dynamics, rng = plan.teams[0].dynamics, np.random.default_rng(0)
    params = dynamics.init(np, rng.normal(size=dynamics.size), plan.ground.constants)
    return Member(dynamics, params + shake * rng.normal(size=dynamics.size))


def test_net_starts_as_the_least_squares_autoregression():
    data = autoregression(1, 502)
    plan = plan_of('series u from "u.npy"\nu[n+1] = net(u[n], u[n-1])', {"u.npy": data})
    columns = np.stack([data[0, :400], data[0, 1:401], np.ones(400)], axis=1)
    expected = columns @ np.linalg.lstsq(columns, data[0, 2:402])[0]
    assert member(plan).roll({"u": columns[:, :2]}, 1)["u"][:, 0] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("rule", "step"),
    [
        ("u[n]*exp(net(log(u[n])))", lambda u: 2 * u**0.7),
        ("u[n]/net(u[n])", lambda u: u / (0.2 + 0.3 * u)),
        ("u[n] + u[n]*net(u[n])", lambda u: u + u * (0.5 - 0.1 * u)),
    ],
)
def test_the_linear_start_is_found_through_the_rules_transforms(rule, step):
    first = np.linspace(0.5, 4, 30)
    data = np.stack([first, step(first), step(step(first))], axis=1)
    plan = plan_of(f'series u from "u.npy"\nu[n+1] = {rule}', {"u.npy": data})
    assert member(plan).roll({"u": data}, 2)["u"] == pytest.approx(data[:, 1:], rel=1e-6)


def test_the_network_follows_the_datas_shape():
    shifted = np.stack([np.roll(smooth_fields(10, (64,)) + np.eye(10, 64), 23 * k, 1) for k in range(8)], axis=1)
    noise = np.random.default_rng(0).normal(size=(5, 20, 30))
    cases = [(henon(5, 9), "", "mlp"), (noise, "", "mlp"), (LINE, "", "conv"), (SQUARE, "periodic", "conv")]
    for data, flag, kind in [*cases, (shifted, "periodic", "fno")]:
        assert plan_of(f'series u from "u.npy" {flag}\n{RULE}', {"u.npy": data}).networks[0]["net"].startswith(kind)
    with pytest.raises(pdedsl.SpecError, match="field"):
        plan_of(f'series u from "u.npy"\n{RULE}', {"u.npy": henon(5, 9)}, network="conv")


def test_only_a_flow_gets_potentials_and_its_patches_bring_them():
    heat, plan = (plan_of(f'series u from "u.npy" periodic\n{RULE}', {"u.npy": data}) for data in (SQUARE, FLOW))
    assert ["potentials" in each.networks[0]["net"] for each in (heat, plan)] == [False, True]
    loss, shaken = replace(plan.teams[0].losses[0], centred=frozenset()), member(plan, 0.1)
    (batch,) = loss.sample(np.random.default_rng(0), None)
    (rows, columns), centre = batch.places[0], batch.values["u"].shape[-1] // 2
    ((run, step),) = np.argwhere(FLOW[..., rows, columns] == batch.values["u"][0, 0, centre, centre])
    whole = shaken.roll({"u": FLOW[run, step][None, None]}, 1)["u"][0, 0] - FLOW[run, step + 1]
    assert loss.residuals(np, shaken.params, (batch,))[0][0] * plan.scales["u"].item() == pytest.approx(
        whole[rows, columns]
    )


@pytest.mark.parametrize("data", [LINE, SQUARE, PAIR])
@pytest.mark.parametrize("network", ["conv", "conv(kernel=3, depth=3, width=4)", "fno(width=4, modes=3)"])
def test_a_periodic_network_has_no_seam(data, network):
    shaken = member(plan_of(f'series u from "u.npy" periodic\n{RULE}', {"u.npy": data}, network=network), 0.3)
    moved = shaken.roll({"u": np.roll(data, 3, axis=2)}, 2)["u"]
    assert moved == pytest.approx(np.roll(shaken.roll({"u": data}, 2)["u"], 3, axis=2), abs=1e-10)


@pytest.mark.parametrize(
    ("data", "flag", "settings"),
    [
        (LINE, "periodic", {"unroll": 2}),
        (PAIR, "periodic", {}),
        (SQUARE, "periodic", {"network": "conv(kernel=3, width=3)"}),
        (SQUARE, "", {"network": "conv(kernel=3, width=3)"}),
    ],
)
def test_patches_have_the_errors_of_the_whole_grid_and_the_jacobian_their_slopes(data, flag, settings):
    data = np.broadcast_to(
        data[:1, : 1 + settings.get("unroll", 1)], (5, 1 + settings.get("unroll", 1), *data.shape[2:])
    )
    plan = plan_of(
        f'series u from "u.npy" {flag}\n{RULE}', {"u.npy": data.copy()}, optimizer="gauss_newton", **settings
    )
    loss, shaken = replace(plan.teams[0].losses[0], centred=frozenset()), member(plan, 0.1)
    batch = loss.sample(np.random.default_rng(0), None)
    whole = (shaken.roll({"u": data}, plan.unroll)["u"][0] - data[0, 1:]) / plan.scales["u"]
    (found,) = loss.residuals(np, shaken.params, batch)
    assert found == pytest.approx(whole[:, *batch[0].places.T].swapaxes(0, 1).ravel(), abs=1e-9)
    nudge = 1e-6 * np.random.default_rng(1).normal(size=shaken.params.size)
    with jax.enable_x64(True):
        slopes = jax.jit(lambda params: loss.jacobian(jax.numpy, params, batch, [np.ones(found.size)]))(shaken.params)
    above, below = (loss.residuals(np, shaken.params + side * nudge, batch)[0] for side in (1, -1))
    assert nudge @ np.asarray(slopes) == pytest.approx((above - below) / 2, abs=1e-11)


MIXED = """
series u from "u.npy"; series f from "f.npy"
fit k = 0.5 in [0, 2]; network g = mlp(width=3, activation=gelu)
u[n+1] = if(u[n] > 0, k*sqrt(u[n]), u[n-1]) + net(u[n] + g(u[n-1]), f[n+1])*f[n]
"""


@pytest.mark.parametrize(
    ("spec", "data", "settings"),
    [
        (MIXED, henon(5, 9), {"eps": 0.5, "loss": "huber", "network": ["mlp(width=3)", "mlp(depth=1)"]}),
        (f'series u from "u.npy" periodic\n{RULE}', PAIR, {"causal": 2.0}),
        (f'series u from "u.npy" periodic\n{RULE}', FLOW, {}),
        (f'series u from "u.npy"\n{RULE}', SQUARE, {"network": "conv(kernel=3, width=3)"}),
        (f'series u from "u.npy" periodic\n{RULE}', SQUARE, {"network": "fno(width=3, modes=3, depth=1)"}),
    ],
)
def test_the_printed_module_computes_the_same_loss(spec, data, settings):
    arrays = {"u.npy": data, **({"f.npy": autoregression(5, 9)} if "f.npy" in spec else {})}
    problem, module = pdedsl.compile(spec, data=arrays, members=2, unroll=2, batch=3, **settings), {}
    exec(problem.inspect("python"), module)  # noqa: S102
    with jax.enable_x64(True):
        key = jax.random.key(0)
        params, batch = jax.jit(problem.init)(key), jax.jit(problem.sample)(key)
        assert np.concatenate(jax.jit(module["init"])(key)) == pytest.approx(np.concatenate(params), rel=1e-12)
        params = tuple(np.asarray(each) + 0.1 * np.cos(np.arange(each.size)) for each in params)
        value, slopes = jax.jit(jax.value_and_grad(problem.loss))(params, batch)
        assert float(jax.jit(module["loss"])(params, batch)) == pytest.approx(float(value), rel=1e-9)
    assert all(np.isfinite(each).all() for each in slopes)
