"""The loss and its step weights, against plain NumPy."""

import jax
import numpy as np
import optax
import pytest
from rollout_data import plan_of

from pdedsl.training.ensemble import Ensemble, Separately
from pdedsl.training.first_order import Together
from pdedsl.training.loop import train

SPEC = """
series u from "u.npy"
fit a = 0.5
u[n+1] = a*u[n] + 0.2*u[n-1]
set members = 2, unroll = 3, windows = 10, batch = 4, scaling = none
"""
DATA = {"u.npy": np.random.default_rng(0).normal(size=(5, 12))}
PENALTIES = {"mse": np.square, "mae": np.abs, "huber": lambda e: np.where(abs(e) < 1, e * e / 2, abs(e) - 0.5)}
WEIGHTINGS = [
    ({}, lambda c: np.ones(3)),
    ({"eps": 0.7}, lambda c: 3 * np.exp(0.7 * c) / np.exp(0.7 * c).sum()),
    ({"causal": 0.4}, lambda c: np.exp(-0.4 * c)),
]


def step_losses(a, windows, penalty=np.square):
    before, now, losses = windows[:, 0], windows[:, 1], []
    for k in range(3):
        before, now = now, a * now + 0.2 * before
        losses.append(penalty(now - windows[:, 2 + k]).mean())
    return np.array(losses)


class Recording(Ensemble):
    """Keeps the real windows of every minibatch, by member."""

    def sample(self, rng, params):
        (batch,) = super().sample(rng, params)
        for own, values, shares in zip(self.seen, batch.values["u"], batch.shares, strict=True):
            own += [windows[share > 0] for windows, share in zip(values, shares, strict=True)]
        return (batch,)


def trained(plan, method_for, steps):
    """Chunks of two steps, so that neither an epoch of three nor the run ends with a chunk."""
    ensemble, rng = Recording(plan.teams[0].losses[0], 2, 2, np.float64), np.random.default_rng(1)
    ensemble.seen = [[], []]
    method, start = method_for(ensemble, plan.step_weights.start(2, 1, 3)), np.array([[0.0], [0.6]])
    *_, last = train(ensemble, method, start, ensemble.sample(rng, None), np.ones(1), rng, steps)
    return 0.5 + 0.5 * last.params[:, 0], ensemble.seen


@pytest.mark.parametrize("resets", [True, False])
@pytest.mark.parametrize(("setting", "weights_of"), WEIGHTINGS[1:])
@pytest.mark.parametrize("method", ["sgd", "gauss_newton"])
def test_weights_follow_each_members_running_mean_across_epochs(method, setting, weights_of, resets):
    plan, means = plan_of(SPEC, DATA, reset_weights=resets, **setting), []

    def method_for(ensemble, start):
        if method == "sgd":
            means.append(Together(ensemble, optax.sgd(0.3), plan.step_weights, start))
        else:
            means.append(Separately(ensemble, plan.step_weights, start, np.zeros(2, bool), np.inf))
        return means[0]

    found, seen = trained(plan, method_for, 7)
    for member, (a, batches) in enumerate(zip((0.5, 0.8), seen, strict=True)):
        assert [len(batch) for batch in batches[:7]] == [4, 4, 2, 4, 4, 2, 4]
        history, caution = [], 1.0
        for step, windows in enumerate(batches[:7]):
            history = [] if resets and step % 3 == 0 else history
            history.append(step_losses(a, windows))
            w = weights_of(np.cumsum(np.mean(history, axis=0)))
            if method == "sgd":
                a -= 0.3 * 0.25 * (w * (step_losses(a + 1e-6, windows) - step_losses(a - 1e-6, windows))).mean() / 2e-6
            else:
                a, caution = marquardt_step(a, caution, windows, w)
        assert found[member] == pytest.approx(a, rel=1e-7)
        assert means[0].means.losses[member, 0] == pytest.approx(np.mean(history, axis=0), rel=1e-6)


def marquardt_step(a, caution, windows, w):
    """The trainer's step on one parameter, whose unit is the guess of 0.5."""

    def rows(move):
        errors = []
        step_losses(a + 0.5 * move, windows, lambda error: errors.append(error) or error)
        return (np.sqrt(w / 3 / len(windows))[:, None] * errors).ravel()

    slope, loss = (rows(1e-6) - rows(-1e-6)) / 2e-6, rows(0) @ rows(0)
    while True:
        inverse = -slope / (slope @ slope + caution * loss)
        move = inverse @ rows(0)
        bend = inverse @ (rows(0.1 * move) - 2 * rows(0) + rows(-0.1 * move)) / 0.01
        move += bend / 2 * (abs(bend) < abs(move))
        if rows(move) @ rows(move) < loss:
            return a + 0.5 * move, caution / 2
        caution *= 3


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(("setting", "weights_of"), WEIGHTINGS)
def test_pure_loss_is_the_mean_over_members_and_steps(penalty, setting, weights_of):
    plan = plan_of(SPEC, DATA, loss=penalty, **setting)
    windows = np.random.default_rng(2).normal(size=(2, 4, 5))
    losses = [step_losses(a, own, PENALTIES[penalty]) for a, own in zip((0.5, 0.8), windows, strict=True)]
    with jax.enable_x64(True):
        found = float(jax.jit(plan.loss)((np.zeros(1), np.full(1, 0.6)), ({"u": windows},)))
    assert found == pytest.approx(np.mean([weights_of(np.cumsum(each)) * each for each in losses]), rel=1e-12)


def test_a_users_loss_sees_each_scaled_error():
    plan = plan_of(SPEC, DATA, loss=lambda error: error**4, scaling="auto")
    windows, scale = np.random.default_rng(2).normal(size=(2, 4, 5)), plan.scales["u"]
    expected = np.mean([step_losses(0.5, own, lambda error: (error / scale) ** 4) for own in windows])
    assert float(plan.loss((np.zeros(1),) * 2, ({"u": windows},))) == pytest.approx(expected, rel=1e-5)
    assert plan.optimizers[0].startswith("adam")
    assert scale == pytest.approx(DATA["u.npy"].std(), rel=0.15)
