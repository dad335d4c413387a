"""Default solves on cells and separable layers, against closed forms."""

import jax
import numpy as np
import pytest
import sympy

import pdedsl
from pdedsl.analysis.intervals import enclose_program
from pdedsl.lowering.program import lower
from pdedsl.optimization.linear_solvers.multifrontal import EliminationTree, MultifrontalCholesky
from pdedsl.solvers import level

SQUARE = "x in [0, 1]; y in [0, 1]; "
STRIP = "x in [0, 1]; t in [0, 1]; "
TORUS = "x in [0, 2pi]; y in [0, 2pi]; t in [0, 1]; periodic x, y; "
FLOW = "u_t + u*u_x + v*u_y = -p_x + 0.1lap(u); v_t + u*v_x + v*v_y = -p_y + 0.1lap(v); u_x + v_y = 0; "
VORTEX = (
    "E = exp(-0.2t); U = sin(x)*cos(y)*E; V = -cos(x)*sin(y)*E; P = (cos(2x) + cos(2y))/4*E^2; p(0, 0, t) = P(0, 0, t)"
    "; u(t=0) = U(t=0); v(t=0) = V(t=0); exact u = U; exact v = V; exact p = P"
)
CASES = {
    "periodic flow": ("separable", TORUS + FLOW + VORTEX),
    "flow between walls": ("cells", SQUARE + "t in [0, 1]; u = U on boundary; v = V on boundary; " + FLOW + VORTEX),
    "channel": (
        "separable",
        "x in [0, 2pi]; y in [0, 1]; t in [0, 1]; periodic x; U = exp(-2t)*sin(x - t)*cos(y); u_t + u_x = lap(u)"
        "; u(t=0) = U(t=0); u_y = 0 on y = 0; u = U on y = 1; exact u = U",
    ),
    "three dimensions and time": (
        "separable",
        SQUARE + "z in [0, 1]; t in [0, 0.1]; U = exp(-6pi^2*t)*sin(pi*x)*sin(2pi*y)*sin(pi*z); u_t = lap(u)"
        "; u = 0 on boundary; u(t=0) = U(t=0); exact u = U",
    ),
    "a strongly varying coefficient": (
        "cells",
        SQUARE + "t in [0, 1]; U = sin(3x + y - t); k = exp(6x*y); u_t - div(k*grad(u)) = U_t - div(k*grad(U))"
        "; u = U on boundary; u(t=0) = U(t=0); exact u = U",
    ),
    "a lumped unknown": (
        "separable",
        STRIP + "unknown u(x, t), p(t); u_t = u_xx; u_x(0, t) = 0; u(1, t) = p; p' = -p; p(0) = cos(1)"
        "; u(x, 0) = cos(x); exact u = exp(-t)*cos(x); exact p = cos(1)*exp(-t)",
    ),
    "an unbounded range without conditions": (
        "windows",
        "x in [-inf, inf]; t in [0, 0.2]; u_t = u_xx; u(x, 0) = exp(-x^2); exact u = exp(-x^2/(1 + 4t))/sqrt(1 + 4t)",
    ),
    "steep growth": ("legendre", "u' = 40u; u(0) = 1; exact u = exp(40x)"),
    "a perturbation that a long slab would damp": (
        "legendre",
        "u' = 25(u - sin(x)) + cos(x); u(0) = 1e-9; exact u = sin(x) + 1e-9exp(25x)",
    ),
    "a nonlinear initial condition": ("legendre", "u' = -u; u(0)^3 = 8; exact u = 2exp(-x)"),
}


def solve_verified(spec, tol=1e-4, **settings):
    solution = pdedsl.solve(spec, tol=tol, time_limit=120, progress=False, **settings)
    assert solution.verdict == "verified"
    return solution


@pytest.mark.parametrize(("network", "spec"), CASES.values(), ids=CASES)
def test_closed_forms(network, spec):
    solution = solve_verified(spec)
    assert network in solution.settings["network"]
    assert max(solution.exact_errors.values()) <= 1e-4


def test_a_start_that_breaks_the_wall_conditions():
    solution = solve_verified(SQUARE + "t in [0, 0.1]; u_t = lap(u); u = 0 on boundary; u(t=0) = 1", 1e-3)
    x, k = np.linspace(0, 1, 21), np.pi * np.arange(1, 200, 2)[:, None]
    profile = (4 / k * np.sin(k * x) * np.exp(-0.01 * k**2)).sum(axis=0)
    np.testing.assert_allclose(solution(x=x[:, None], y=x, t=0.01), np.outer(profile, profile), atol=1e-3)


def test_a_narrow_oblique_source_is_not_missed():
    spec = (
        STRIP + "u_t = 0.01u_xx + 1 + exp(-((x - 0.3 - 0.2t)/1e-3)^2)/(1e-3sqrt(pi)); u(x, 0) = 0; u_x = 0 on boundary"
    )
    x = np.linspace(0, 1, 20_001)
    assert np.trapezoid(solve_verified(spec, 1e-3)(x=x, t=1.0), x) == pytest.approx(2, rel=1e-3)


def test_a_fine_mesh_loses_no_load():
    """The support bears the block's whole weight, although the stress is singular at its ends."""
    spec = SQUARE + (
        "a = 3u_x + v_y; b = u_x + 3v_y; s = u_y + v_x; Dx(a) + Dy(s) = 0; Dx(s) + Dy(b) = 1"
        "; u = v = 0 on y = 0; a = s = 0 on x = 0 or x = 1; b = s = 0 on y = 1"
    )
    assert solve_verified(spec, 1e-3).eval("integral(b, x)", y=0.25) == pytest.approx(-0.75, rel=1e-3)


def test_constants_are_fitted_in_a_plane_and_time():
    x, y, t = np.random.default_rng(0).uniform(0.05, 0.95, (3, 40))
    modes = [
        np.sin(n * np.pi * x) * np.sin(np.pi * y) * np.exp(-(0.02 * (n**2 + 1) * np.pi**2 + 0.7) * t) for n in (1, 3)
    ]
    spec = SQUARE + (
        "t in [0, 1]; fit D = 0.3, k = 2; u_t = D*lap(u) - k*u; u = 0 on boundary"
        '; u(t=0) = (sin(pi*x) + sin(3pi*x))*sin(pi*y); observe "u.csv"'
    )
    solution = solve_verified(spec, data={"u.csv": {"x": x, "y": y, "t": t, "u": sum(modes)}})
    assert "separable" in solution.settings["network"]
    assert [constant["value"] for constant in solution.constants.values()] == pytest.approx([0.02, 0.7], rel=1e-4)


def test_a_large_result_drops_coefficients_within_its_estimate(monkeypatch, tmp_path):
    monkeypatch.setattr(level, "_MAX_EXACT_BYTES", 0)
    spec = STRIP + "periodic x; u_t + u_x = 0; u(x, 0) = exp(sin(2pi*x)); exact u = exp(sin(2pi*(x - t)))"
    solution = solve_verified(spec, 1e-3)
    assert solution.exact_errors["u"] <= solution.error_estimate
    assert len(solution.params) < 8 * len(solution.ansatz.network.mask) / 10
    solution.save(tmp_path / "small.npz")
    np.testing.assert_array_equal(pdedsl.load(tmp_path / "small.npz").params, solution.params)


def test_cells_on_a_shape_reload_and_trace_identically(tmp_path, x64):
    solution = solve_verified("(x, y) in disk((0, 0), 1); -lap(u) = 4; u = 0 on boundary")
    solution.save(tmp_path / "disk.npz")
    x, y = np.array([[0.3, 1, 0, -0.6], [0.1, 0, -1, 0.8]])
    np.testing.assert_array_equal(pdedsl.load(tmp_path / "disk.npz")(x=x, y=y), solution(x=x, y=y))
    np.testing.assert_allclose(jax.jit(solution.to_jax())(x, y), 1 - x**2 - y**2, atol=1e-8)


def test_the_multifrontal_factorization_solves_the_normal_equations():
    rng, side, size = np.random.default_rng(0), 7, 4
    grid = np.arange(side**2).reshape(side, side)
    pairs = np.hstack([[grid.ravel(), np.roll(grid, 1, axis).ravel()] for axis in (0, 1)]).repeat(9, axis=1)
    local_rows, pair_rows = rng.normal(size=(side**2, 3, size)), rng.normal(size=(2, pairs.shape[1], size))
    jacobian = np.zeros((pairs.shape[1] + 3 * side**2, side**2, size))
    for elements, rows in zip(pairs, pair_rows, strict=True):
        jacobian[np.arange(pairs.shape[1]), elements] = rows
    jacobian[pairs.shape[1] + np.arange(3 * side**2), np.arange(side**2).repeat(3)] = local_rows.reshape(-1, size)
    jacobian, right_side = jacobian.reshape(len(jacobian), -1), rng.normal(size=(side**2, size))
    half_rows = np.vstack([np.sqrt(2) * pair_rows[0], -np.sqrt(2) * pair_rows[1], np.zeros(size)])
    tree = EliminationTree(pairs, np.indices(grid.shape).reshape(2, -1).T.astype(float))
    solution = MultifrontalCholesky(tree, local_rows.mT @ local_rows, half_rows).solve(right_side)
    assert len(tree.fronts) > 3
    np.testing.assert_allclose(jacobian.T @ jacobian @ solution.ravel(), right_side.ravel(), atol=1e-9)


X = sympy.Symbol("x", real=True)


@pytest.mark.parametrize(
    "expression",
    [
        sympy.exp(-(X**2)) * sympy.cos(7 * X) - sympy.sin(3 * X) ** 3,
        1 / (X**2 - 2) + sympy.tan(X) / X**2,
        sympy.Piecewise((sympy.cosh(X), X < 0.3), (sympy.sqrt(abs(X)), True)) + sympy.Heaviside(X),
        sympy.Max(sympy.atan(X), sympy.erfc(X)) * (1 + X**2) ** 0.3,
    ],
    ids=range(4),
)
def test_an_enclosure_holds_every_sample(expression):
    program, rng = lower(expression), np.random.default_rng(0)
    starts, widths = rng.uniform(-4, 4, 300), 10 ** rng.uniform(-3, 0.5, 300)
    with np.errstate(all="ignore"):
        ((smallest, largest),) = enclose_program(program, {X: (starts, starts + widths)})
    (values,) = program.run(np, {X: starts + widths * np.linspace(0, 1, 101)[:, None]})
    slack = 1e-10 * (1 + abs(values))
    assert ((smallest <= values + slack) & (values - slack <= largest)).all()
    assert np.median(largest - smallest) < 10 * np.median(np.ptp(values, axis=0))


@pytest.mark.filterwarnings("ignore::pdedsl.UnverifiedWarning")
@pytest.mark.parametrize("rate", ["20", "33", "40", "50", "400(x - 0.5)"])
def test_amplified_rounding_is_in_the_estimate(rate):
    solution = pdedsl.solve(
        f"x in [0, 1]; u' = {rate}*(u - sin(x)) + cos(x); u(0) = 0; exact u = sin(x)", progress=False
    )
    assert solution.verdict == ("verified" if rate == "20" else "unverified")
    assert solution.exact_errors["u"] < 1e-4 or solution.verdict == "unverified"


def test_cells_find_a_constant_that_nothing_fixes():
    spec = "(x, y) in disk((0, 0), 1); div((1 + u_x^2)*grad(u)) = 0; du/dn = 0.1x on boundary"
    with pytest.warns(pdedsl.UnverifiedWarning, match="not unique"):
        pdedsl.solve(spec, time_limit=60, progress=False)


def test_a_predicate_that_selects_an_oblique_wall_is_no_narrow_feature():
    spec = (
        "(x, y) in polygon((0, 0), (1, 0), (0, 1)); U = exp(x)*sin(y); lap(u) = u^2 - U^2"
        "; du/dn = dU/dn on x + y = 1; u = U on boundary where x + y < 1; exact u = U"
    )
    solution = pdedsl.solve(spec, progress=False)
    assert (solution.verdict, solution.history.network[-1][:5]) == ("verified", "cells")
    assert solution.exact_errors["u"] < 1e-4
