"""Initial value problems that one network cannot take whole."""

import re

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import pdedsl
from pdedsl.networks.ansatz import Ansatz, Units
from pdedsl.networks.sines import SineNetwork
from pdedsl.networks.windows import Windows

RING = "x in [0, 2pi]; t in [0, 1]; periodic x; "
EXACT = {
    "both ways from an inner start": "x in [-200, 400]; y'' + y = 0; y(0) = 1; y'(0) = 0; exact y = cos(x)",
    "stiff": "t in [0, 1000]; u' = -1e6(u - cos(t/100)) - sin(t/100)/100; u(0) = 2; exact u = cos(t/100) + exp(-1e6t)",
    "infinite slope at the start": "x in [0, 1]; u' = 1/(2sqrt(x)); u(0) = 0; exact u = sqrt(x)",
    "a switch": "t in [0, 9]; u' + u = step(t - pi); u(0) = 0; exact u = step(t - pi)*(1 - exp(pi - t))",
    "fast advection": RING + "u_t + 60u_x = 0; u(x, 0) = exp(sin(x)); exact u = exp(sin(x - 60t))",
    "an unstable state": "x in [0, 1]; t in [0, 1]; periodic x; U = 1/(1.5 + sin(2pi*(x - 3t)))"
    "; u_t + 3u_x = 7(u - U) + (u - U)^2; u = U on t = 0; exact u = U",
    "a moving front": "x in [-1, 1]; t in [0, 1]; U = 0.5 - 0.5tanh((x + 0.3 - 0.5t)/0.04); u_t + u*u_x = 0.01u_xx"
    "; u = U on boundary; u = U on t = 0; exact u = U",
}


def solved(spec, tol):
    solution = pdedsl.solve(spec, tol=tol, time_limit=120, progress=False)
    assert solution.verdict == "verified"
    assert "windows" in solution.settings["network"]
    return solution


def unverified(spec, **settings):
    with pytest.warns(pdedsl.UnverifiedWarning):
        return pdedsl.solve(spec, progress=False, **{"time_limit": 60} | settings)


def test_a_membrane_with_fixed_edges_swings_for_long():
    spec = "x in [0, 1]; y in [0, 1]; t in [0, 8]; U = sin(pi*x)*sin(2pi*y); u_tt = 9/(5pi^2)*lap(u)"
    solution = solved(f"{spec}; u = 0 on boundary; u(t=0) = U; u_t(t=0) = 0; exact u = U*cos(3t)", 1e-3)
    assert solution.exact_errors["u"] < 1e-3


@pytest.mark.parametrize("spec", EXACT.values(), ids=EXACT)
def test_closed_forms(spec):
    assert max(solved(spec, 1e-5).exact_errors.values()) <= 1e-5


@pytest.mark.parametrize(
    ("spec", "slopes", "start", "times"),
    [
        (
            "t in [0, 1e6]; a' = -0.04a + 1e4b*c; b' = 0.04a - 1e4b*c - 3e7b^2; c' = 3e7b^2; a(0) = 1; b(0) = c(0) = 0",
            lambda t, s: (
                np.array([[-1, 1, 0], [1, -1, -1], [0, 0, 1]]) @ [0.04 * s[0], 1e4 * s[1] * s[2], 3e7 * s[1] ** 2]
            ),
            [1, 0, 0],
            np.geomspace(1e-6, 1e6, 200),
        ),
        (
            "t in [0, 8]; x' = 10(y - x); y' = x*(28 - z) - y; z' = x*y - 8z/3; x(0) = y(0) = z(0) = 1",
            lambda t, s: [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 * s[2] / 3],
            [1, 1, 1],
            np.linspace(0, 8, 200),
        ),
    ],
    ids=["stiff kinetics", "chaos"],
)
def test_systems_agree_with_scipy(spec, slopes, start, times):
    solution = solved(spec, 1e-6)
    truths = solve_ivp(slopes, (0, times[-1]), start, "LSODA", times, rtol=1e-12, atol=1e-18).y
    for name, truth in zip(solution.unknowns, truths, strict=True):
        assert np.linalg.norm(solution.eval(name, t=times) - truth) <= 1e-6 * np.linalg.norm(truth)


@pytest.mark.parametrize(
    ("slope", "start", "at"), [("u^2", 1, 1), ("exp(u)", 0, 1), ("1 + u^2", 0, np.pi / 2), ("-1/(2u)", 1, 1)]
)
def test_a_blow_up_is_placed(slope, start, at):
    reason = unverified(f"t in [0, 2]; u' = {slope}; u(0) = {start}").reason
    assert float(re.search(r"blows up.* near t = ([\d.]+):", reason)[1]) == pytest.approx(at, abs=1e-3)


def test_a_solve_without_time_covers_the_whole_range_and_is_not_verified():
    solution = unverified("t in [0, 50]; u' = u*(1 - u); u(0) = 0.5; exact u = 1/(1 + exp(-t))", time_limit=1e-6)
    assert solution.error_estimate == np.inf
    assert "time limit" in solution.reason
    assert solution.exact_errors["u"] < 1e-3


def test_windows_reload_identically(tmp_path):
    solution, x = solved(EXACT["a moving front"], 1e-3), np.linspace(-1, 1, 50)
    solution.save(tmp_path / "front.npz")
    loaded = pdedsl.load(tmp_path / "front.npz")
    np.testing.assert_array_equal(
        loaded.eval("u + u_x + u_t", x=x, t=abs(x)), solution.eval("u + u_x + u_t", x=x, t=abs(x))
    )


def test_unrelated_pieces_are_joined_exactly_and_alike_in_jax(x64):
    rng, units = np.random.default_rng(0), Units(np.zeros(2), np.ones(2), np.zeros(2), np.ones(2))
    pieces = tuple(Ansatz(SineNetwork(rng.normal(size=(3, 2)), 2), units) for _ in range(3))
    network = Windows(1, np.array([0, 0.3, 1, 2]), pieces, (2, 1))
    params, orders = rng.normal(size=network.size), [(0, 0), (1, 0), (0, 1)]
    for edge in (0.3, 1):
        points = np.array([[0.4, 0.4], [edge - 1e-10, edge]])
        jets, traced = network.jets(np, params, points, orders), network.jets(jnp, params, jnp.asarray(points), orders)
        jumps = np.array([np.diff(jets[order])[:, 0] for order in orders])
        assert (abs(jumps) < 1e-7).tolist() == [[True, True], [True, True], [True, False]]
        for order in orders:
            np.testing.assert_allclose(traced[order], jets[order], atol=1e-12)
