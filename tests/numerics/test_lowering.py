"""Residuals, their slopes and Jacobians, and the points that they are taken at."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import pdedsl
from pdedsl.lowering.sampler import Sampler

pytestmark = pytest.mark.usefixtures("x64")

U = np.array([0.3, 0.8])
FUNCTIONS = {
    "sqrt(u) + u^1.5 + 1/u - u^-2": lambda u: u**0.5 + u**1.5 + 1 / u - u**-2,
    "u^u + 2^u": lambda u: u**u + 2**u,
    "(u - 0.3)^2 + (u - 1)^3": lambda u: (u - 0.3) ** 2 + (u - 1) ** 3,
    "exp(u)*log(u) + tan(u + pi/2)": lambda u: np.exp(u) * np.log(u) - 1 / np.tan(u),
    "sin(u)*cos(u)*tan(u)": lambda u: np.sin(u) ** 2,
    "sinh(u) + cosh(u)*tanh(u)": lambda u: 2 * np.sinh(u),
    "asin(u) - acos(u) + atan(u)": lambda u: np.arcsin(u) - np.arccos(u) + np.arctan(u),
    "asinh(u) + acosh(1 + u) + atanh(u)": lambda u: np.arcsinh(u) + np.arccosh(1 + u) + np.arctanh(u),
    "atan2(u, 1 - 2u)": lambda u: np.arctan2(u, 1 - 2 * u),
    "erf(u) + 2erfc(u) + gamma(u)": lambda u: 2 - special.erf(u) + special.gamma(u),
    "abs(u - 0.5) + sign(u - 0.5) + step(u - 0.5)": lambda u: abs(u - 0.5) + np.sign(u - 0.5) + (u > 0.5),
    "min(u, 0.5) + max(u^2, 0.2, u - 1)": lambda u: np.minimum(u, 0.5) + np.maximum(u**2, 0.2),
    "if(u > 0.5, sqrt(u - 0.5), 3u)": lambda u: np.where(u > 0.5, np.sqrt(abs(u - 0.5)), 3 * u),
    "6.022e23*u/1e23": lambda u: 6.022 * u,
}


def right_side(text):
    formula = pdedsl.compile(f"u' = {text}; u(0) = 1").plan.system.formulas[0]
    slope, value = sorted(formula.reads, key=lambda read: -read.orders[0])
    return formula, value, lambda u: ({value: u, slope: 0 * u}, np.zeros((1, 2)), np.zeros((1, 2)))


@pytest.mark.parametrize(("text", "function"), FUNCTIONS.items())
def test_values_and_slopes(text, function):
    formula, read, at = right_side(text)
    slope = (function(U + 1e-6) - function(U - 1e-6)) / 2e-6
    for xp in (np, jnp):
        np.testing.assert_allclose(-formula.value(xp, *at(xp.asarray(U))), function(U), rtol=1e-12)
        np.testing.assert_allclose(-formula.slopes(xp, *at(xp.asarray(U)))[read], slope, rtol=1e-6)
    np.testing.assert_allclose(jax.grad(lambda u: -formula.value(jnp, *at(u)).sum())(U), slope, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "is_linear"),
    [("x^2*u/(1 + x) + sin(x)", True), ("if(x < 0.5, u, 2u)", True)]
    + [(text, False) for text in ("u^2", "u*u'", "1/u", "abs(u)", "sign(u)", "if(u > 0, u, 0)")],
)
def test_linearity(text, is_linear):
    assert pdedsl.compile(f"x in [0, 1]; u' = {text}; u(0) = 1").plan.system.is_linear is is_linear


def test_a_deeply_nested_residual_is_lowered():
    formula, _, at = right_side("sin(1 + " * 150 + "u" + ")" * 150)
    expected = U
    for _ in range(150):
        expected = np.sin(1 + expected)
    np.testing.assert_allclose(-formula.value(np, *at(U)), expected)


@pytest.mark.parametrize("network", ["mlp(width=3, depth=2)", "fourier(features=6, depth=0)"])
def test_the_jacobian_is_the_derivative_of_the_residuals(network):
    spec = """x in [0, 2]; t in [1, 3]; unknown u(x, t), p(t)
        u_t + u*u_x = p*u_xx; p' = -p^2; p(1) = 2; u(x, 1) = x
        u(0, t) = u(2, t)^2; du/dn = u on boundary where t > 2"""
    rng = np.random.default_rng(0)
    objective = pdedsl.compile(spec, network=network, points="adaptive(9)").plan.first_objective(rng)
    batch, params = objective.sample(rng, None), rng.normal(size=objective.ansatz.network.size)
    weights = [np.sqrt(shares) for shares in objective.shares(batch)]

    def rows(params):
        return jnp.concatenate(weights) * jnp.concatenate(objective.residuals(jnp, params, batch))

    jacobian = jax.jit(lambda: objective.jacobian(jnp, params, batch, weights))()
    np.testing.assert_allclose(jacobian.T, jax.jit(jax.jacfwd(rows))(params), atol=1e-11)


SQUARE = "x in [0, 1]; y in [0, 1]; lap(u) = 1; u = 0 on boundary"


def test_points_follow_the_residual_and_still_give_unbiased_means():
    system = pdedsl.compile(SQUARE).plan.system

    def residuals(batch):
        return [1.0 * (abs(points.positions[0] - 0.5) < 0.01) for points in batch]

    inside = Sampler(system, "adaptive", 1000).draw_by_residual(np.random.default_rng(0), residuals)[0]
    (in_strip,) = residuals([inside])
    assert in_strip.mean() > 0.5
    assert in_strip @ inside.shares == pytest.approx(0.02, rel=0.1)
    assert inside.positions[1] ** 2 @ inside.shares == pytest.approx(1 / 3, rel=0.05)


@pytest.mark.parametrize("kind", ["grid", "random", "sobol", "adaptive"])
def test_every_kind_of_points_covers_the_domain_and_its_sides(kind):
    inside, sides = Sampler(pdedsl.compile(SQUARE).plan.system, kind, 900).draw(np.random.default_rng(0))
    assert inside.positions.shape == (2, 900)
    assert np.sin(np.pi * inside.positions).prod(axis=0) @ inside.shares == pytest.approx(4 / math.pi**2, rel=0.1)
    np.testing.assert_array_equal(((sides.positions - 0.5) * sides.normals).sum(axis=0), 0.5)


def test_a_where_that_leaves_nothing_is_refused():
    with pytest.raises(pdedsl.SpecError, match=r"(?s):1:\d+.*where"):
        pdedsl.compile(f"{SQUARE}; u = 1 on boundary where x + y > 3")


def test_the_slope_of_a_constant_inside_an_integral_is_its_integral(x64):
    problem = pdedsl.compile("x in [0, 1]; fit k = 1; u' = -u; u(0) = 1; integral(exp(k*x)*u, x) = 1")
    formula, point = next(each for each in problem.plan.system.formulas if each.integrals), np.zeros((1, 1))
    slopes = formula.slopes(np, dict.fromkeys(formula.reads, np.float64(1)), point, point)
    assert [slope for read, slope in slopes.items() if not read.sweep] == [pytest.approx(1)]
