"""The trainer on an objective that is no differential equation."""

from dataclasses import dataclass

import jax
import numpy as np
import optax
import pytest
import threadpoolctl
from scipy.optimize import least_squares

from pdedsl.training.first_order import FirstOrder, named_optimizer
from pdedsl.training.gauss_newton import GaussNewton
from pdedsl.training.least_squares import NormalEquations, OrthogonalFactors
from pdedsl.training.loop import train
from pdedsl.training.threads import single_threaded
from pdedsl.training.weighting import Balance, influence_by

X = np.linspace(0, 2, 9)
Y = 3 * np.exp(-1.5 * X) + 0.1 * np.cos(9 * X) + 4.0 * (X == 1)
START = np.array([1.0, 0.0])


@dataclass
class CurveFit:
    """`a*exp(b*x)` through the data, with a second term that pulls `b` toward -1."""

    penalty: str = "mse"
    weights = np.array([1.0, 0.01])
    is_last_layer = is_linear = resamples = False

    def sample(self, rng, params):
        return X

    def shares(self, batch):
        return [np.full(9, 1 / 9), np.ones(1)]

    def residuals(self, xp, params, batch):
        return [params[0] * xp.exp(params[1] * batch) - Y, params[1:] + 1]

    def jacobian(self, xp, params, batch, row_weights):
        rows = jax.jacfwd(lambda p: xp.concatenate(self.residuals(xp, p, batch)))(params)
        return rows.T * xp.concatenate(row_weights)


def run(method, steps, objective=None, params=START, balance=None):
    objective = objective or CurveFit()
    return list(train(objective, method, params, X, objective.weights, np.random.default_rng(0), steps, balance))


def rows(params):
    return np.append((params[0] * np.exp(params[1] * X) - Y) / 3, 0.1 * (params[1] + 1))


OPTIMUM = least_squares(rows, START, xtol=1e-15, ftol=1e-15, gtol=1e-15).x


def test_gauss_newton_finds_the_least_squares_fit_and_stops_there():
    checkpoints = run(GaussNewton(CurveFit()), None)
    np.testing.assert_allclose(checkpoints[-1].params, OPTIMUM, rtol=1e-6)
    assert checkpoints[-1].losses @ CurveFit.weights == pytest.approx(np.sum(rows(OPTIMUM) ** 2))


@pytest.mark.parametrize("penalty", ["huber", "mae"])
def test_gauss_newton_and_adam_agree_on_other_penalties_and_mind_an_outlier_less(penalty):
    objective = CurveFit(penalty)
    second = run(GaussNewton(objective), 150, objective)[-1].params
    first = run(FirstOrder(objective, named_optimizer("adam", 0.03, "cosine", 5000), 5000), 5000, objective)[-1].params
    np.testing.assert_allclose(second, first, rtol=0.01)
    assert abs(second[1] + 1.5) < abs(OPTIMUM[1] + 1.5)


def test_adam_then_lbfgs():
    rough = run(FirstOrder(CurveFit(), optax.adam(0.01), 20), 50)
    assert [checkpoint.step for checkpoint in rough] == [20, 40, 50]
    lbfgs = FirstOrder(CurveFit(), named_optimizer("lbfgs", None, "constant", 40), 20)
    np.testing.assert_allclose(run(lbfgs, 40, params=rough[-1].params)[-1].params, OPTIMUM, rtol=1e-6)


def gradient(params):
    return np.array([(np.sum(rows(params + h) ** 2) - np.sum(rows(params - h) ** 2)) / 2e-6 for h in 1e-6 * np.eye(2)])


@pytest.mark.parametrize(
    ("schedule", "factor"),
    [
        ("constant", lambda done: 1),
        ("cosine", lambda done: (1 + np.cos(np.pi * done)) / 2),
        ("linear", lambda done: 1 - done),
        ("exponential", lambda done: 0.01**done),
    ],
)
def test_a_schedule_runs_on_across_chunks(schedule, factor):
    expected = START
    for step in range(10):
        expected = expected - 0.05 * factor(step / 10) * gradient(expected)
    method = FirstOrder(CurveFit(), named_optimizer("sgd", 0.05, schedule, 10), 3)
    np.testing.assert_allclose(run(method, 10)[-1].params, expected, rtol=1e-6)


@pytest.mark.parametrize("rule", ["gradnorm", "ntk"])
def test_weights_move_to_equal_influence_unless_pinned(rule):
    jacobian = np.stack([np.ones(9), X]) / 3
    influence = np.array(
        [np.linalg.norm(2 * jacobian @ rows(START)[:9]), 2] if rule == "gradnorm" else [np.sum(jacobian**2), 1]
    )
    still = FirstOrder(CurveFit(), optax.sgd(0.0), 1)
    weights = run(still, 150, balance=Balance(influence_by(rule, CurveFit()), np.array([False, False])))[-1].weights
    np.testing.assert_allclose(weights * influence, influence.sum(), rtol=1e-5)
    assert (
        run(still, 3, balance=Balance(influence_by(rule, CurveFit()), np.array([False, True])))[-1].weights[1] == 0.01
    )


@pytest.mark.parametrize("factorise", [NormalEquations, OrthogonalFactors])
@pytest.mark.parametrize("count", [30, 200])
def test_damped_least_squares(factorise, count):
    rng = np.random.default_rng(0)
    jacobian, residuals = rng.normal(size=(count, 70)), rng.normal(size=count)
    expected = -np.linalg.solve(jacobian.T @ jacobian + 0.3 * np.eye(70), jacobian.T @ residuals)
    np.testing.assert_allclose(factorise(jacobian.T.copy()).damped(0.3)(residuals), expected, atol=1e-12)


def test_the_callers_blas_threads_come_back():
    def counts():
        return {library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"}

    with threadpoolctl.threadpool_limits(2):
        with single_threaded():
            with single_threaded():
                pass
            assert counts() == {1}
        assert counts() == {2}
