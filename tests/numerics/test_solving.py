"""Whole solves with no settings, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import pdedsl
from pdedsl.resources import bundled

SQUARE = "x in [0, 1]; y in [0, 1]; "
STRIP = "x in [0, 1]; t in [0, 1]; "
EXACT = {
    "robin": "x in [0, 2]; U = exp(sin(2x)); k = 1 + x^2; (k*u')' - u = (k*U')' - U; u'(0) - u(0) = 1"
    "; u(2) = exp(sin(4)); exact u = U",
    "singular coefficient": "x in [0, 4]; u'' + 2/x*u' + u^5 = 0; u(0) = 1; u'(0) = 0; exact u = 1/sqrt(1 + x^2/3)",
    "layer": "0.01u'' + u' = 0; u(0) = 0; u(1) = 1; exact u = 1 - exp(-100x)",
    "inner start": "x in [-2, 3]; u' = -2x*u^2; u(0) = 1; exact u = 1/(1 + x^2)",
    "surplus condition": "u' + u = 0; u(0) = 1; u(1) = exp(-1); exact u = exp(-x)",
    "tiny units": "x in [0, 1e-9]; u'' = -1e18*u; u(0) = 1e-20; u'(0) = 0; exact u = 1e-20*cos(1e9*x)",
    "undefined at zero": "U = 2 + cos(pi*x); u'' - log(u) = U'' - log(U); u'(0) = u'(1) = 0; exact u = U",
    "root": "t in [0, 1.5]; h' = -sqrt(h); h(0) = 1; exact h = (1 - t/2)^2",
    "periodic ode": "x in [0, 2pi]; periodic x; U = exp(cos(x)); u'' - u^3 - u = U'' - U^3 - U; exact u = U",
    "flux": SQUARE + "U = sin(3x + y); k = 1 + x^2 + y; div(k*grad(u)) = div(k*grad(U))"
    "; du/dn + u = dU/dn + U on boundary; exact u = U",
    "where": SQUARE + "U = exp(x)*sin(y); lap(u) = 0; u = U on boundary where y < 0.5"
    "; du/dn = dU/dn on boundary where y >= 0.5; exact u = U",
    "plate": SQUARE + "U = sin(pi*x)^2*sin(pi*y)^2; lap(lap(u)) = lap(lap(U)); u = 0 on boundary"
    "; du/dn = 0 on boundary; exact u = U",
    "nonlinear diffusion": SQUARE + "U = sin(2x)*cos(3y); div((1 + u^2)*grad(u)) = div((1 + U^2)*grad(U))"
    "; u = U on boundary; exact u = U",
    "an unknown that is zero": SQUARE + "p_x = lap(u); p_y = lap(v); u_x + v_y = 0; u = y*(1 - y) on boundary"
    "; v = 0 on boundary; p(1, 0) = 0; exact u = y*(1 - y); exact v = 0; exact p = 2 - 2x",
    "tied ends": STRIP + "u_t + u_x = 0; u(x, 0) = sin(2pi*x); u(0, t) = u(1, t); exact u = sin(2pi*(x - t))",
    "fewer arguments": STRIP + "unknown u(x, t), p(t); u_t = u_xx + p; p' = -p; p(0) = 1; u(x, 0) = x^2/2 - 1"
    "; u_x(0, t) = 0; u_x(1, t) = 1; exact p = exp(-t); exact u = x^2/2 + t - exp(-t)",
    "three axes": SQUARE + "z in [0, 1]; U = exp(x - y)*cos(2z); lap(u) = lap(U); u = U on boundary; exact u = U",
}


def solved(spec, tol, **settings):
    solution = pdedsl.solve(spec, tol=tol, time_limit=120, progress=False, **settings)
    assert solution.verdict == "verified"
    assert solution.error_estimate <= tol
    return solution


@pytest.mark.parametrize("spec", EXACT.values(), ids=EXACT)
def test_closed_forms(spec):
    assert max(solved(spec, 1e-7).exact_errors.values()) <= 1e-7


@pytest.mark.parametrize("name", ["decay", "beam", "poisson", "heat", "wave", "kovasznay"])
def test_examples(name):
    assert max(solved(bundled("examples") / f"{name}.pde", 1e-6).exact_errors.values()) <= 1e-6


def test_five_axes():
    ranges = "".join(f"{name} in [0, 1]; " for name in "abcxy")
    spec = ranges + "U = sin(a + b) + c*x*exp(y); lap(u) = lap(U); u = U on boundary; exact u = U"
    assert solved(spec, 1e-4).exact_errors["u"] <= 1e-4


@pytest.mark.parametrize(
    ("spec", "slopes", "start", "end"),
    [
        (bundled("examples") / "pendulum.pde", lambda t, s: [s[1], -9.81 / 1.5 * np.sin(s[0])], [2.5, 0], 5),
        (
            "t in [0, 10]; x' = 1.5x - x*y; y' = x*y - 3y; x(0) = y(0) = 1",
            lambda t, s: [1.5 * s[0] - s[0] * s[1], s[0] * s[1] - 3 * s[1]],
            [1, 1],
            10,
        ),
        ("t in [0, 10]; u' = 2u*(1 - u); u(0) = 1e-3", lambda t, s: 2 * s * (1 - s), [1e-3], 10),
    ],
    ids=["pendulum", "predator and prey", "logistic"],
)
def test_nonlinear_initial_value_problems_stay_on_their_trajectory(spec, slopes, start, end):
    solution, t = solved(spec, 1e-7), np.linspace(0, end, 300)
    truths = solve_ivp(slopes, (0, end), start, "DOP853", t, rtol=1e-12, atol=1e-14).y
    for name, truth in zip(solution.unknowns, truths, strict=True):
        assert np.linalg.norm(solution.eval(name, t=t) - truth) <= 1e-7 * np.linalg.norm(truth)


def test_the_lower_of_two_solutions_is_returned():
    assert solved("u'' + exp(u) = 0; u(0) = u(1) = 0", 1e-9)(x=0.5) == pytest.approx(0.1405392144004, abs=1e-9)


def test_a_far_condition_is_not_met_by_a_kink():
    blasius = solved("x in [0, 14]; f''' + f*f''/2 = 0; f(0) = f'(0) = 0; f'(14) = 1", 1e-8)
    assert blasius.eval("f''(0)") == pytest.approx(0.332057336215, rel=1e-6)


@pytest.mark.parametrize(("settings", "network"), [({}, "windows"), ({"weighting": "fixed"}, "mlp")])
def test_a_shock_is_solved_in_windows_or_else_by_the_deep_network(settings, network):
    solution = solved(bundled("examples") / "burgers.pde", 1e-3, **settings)
    assert network in solution.settings["network"]
    # The Cole-Hopf transform, by the trapezoidal rule.
    nu, x, t, y = 0.01 / np.pi, np.linspace(-1, 1, 801), 0.8, np.linspace(-2, 2, 8001)[:, None]
    exponent = -np.cos(np.pi * y) / (2 * np.pi * nu) - (x - y) ** 2 / (4 * nu * t)
    kernel = np.exp(exponent - exponent.max(axis=0))
    truth = -(np.sin(np.pi * y) * kernel).sum(axis=0) / kernel.sum(axis=0)
    assert np.linalg.norm(solution(x=x, t=t) - truth) <= 3e-3 * np.linalg.norm(truth)


def test_a_periodic_solution_is_periodic_to_rounding():
    spec = STRIP + "periodic x; u_t = 0.01u_xx; u(x, 0) = x*(1 - x)"
    for network in ("mlp(width=5, depth=2)", "fourier(features=60, depth=0)"):
        with pytest.warns(pdedsl.UnverifiedWarning):
            solution = pdedsl.solve(spec, network=network, optimizer="gauss_newton(steps=1)", progress=False)
        for expression in ("u", "u_x"):
            left, right = solution.eval(expression, x=[0, 1], t=0.3)
            assert left == pytest.approx(right, abs=1e-7)


def test_the_network_grows_until_tol_is_met():
    spec = "x in [0, 200]; u'' + 4u = 0; u(0) = 0; u(200) = sin(400); exact u = sin(2x)"
    solution = solved(spec, 1e-8)
    assert len(set(solution.history.network)) > 2
    assert solution.history.metrics["error"][0] > 0.1 > 1e-8 > solution.exact_errors["u"]


def test_the_seed_decides_the_result():
    first, again, other = (solved(EXACT["robin"], 1e-6, seed=seed).params for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_out_of_time_gives_the_best_so_far_with_an_honest_estimate():
    with pytest.warns(pdedsl.UnverifiedWarning, match="time limit"):
        solution = pdedsl.solve(EXACT["layer"], tol=1e-12, time_limit=1e-6, progress=False)
    assert len(solution.history) == 1
    assert 1 <= solution.error_estimate / solution.exact_errors["u"] <= 30
