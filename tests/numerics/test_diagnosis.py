"""The reasons given after training, for problems whose fault is known."""

from dataclasses import replace

import numpy as np
import pytest

import pdedsl
from pdedsl.lowering.scales import guessed_units
from pdedsl.lowering.system import System
from pdedsl.model.build import build_model
from pdedsl.solving import run
from pdedsl.solving.plan import Plan
from pdedsl.solving.verdict import judge
from pdedsl.syntax.source import text_source
from pdedsl.verification.estimate import estimate_error

SQUARE = "x in [0, 1]; y in [0, 1]; "
STRIP = "x in [0, 1]; t in [0, 1]; "
STOKES = SQUARE + "lap(u) = p_x; lap(v) = p_y; u_x + v_y = 0; v = 0 on boundary; "


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        (SQUARE + "-lap(u) = 1; du/dn = 0 on boundary", "^there is no solution: .* flux"),
        ("u'' = 1; u'(0) = u'(1) = 0", "^there is no solution: .* flux"),
        ("u'' + pi^2*u = 1; u(0) = u(1) = 0", "^there is no solution: .* resonance"),
        ("t in [0, 2pi]; periodic t; u'' + u = sin(t)", "^there is no solution: .* resonance"),
        ("u'' + 4exp(u) = 0; u(0) = u(1) = 0", "^there is no solution nearby: .* fold"),
        (SQUARE + "lap(u) = cos(pi*x); du/dn = 0 on boundary", r"^the solution is not unique: .*`u\(0, 0\) = 0`"),
        (STOKES + "u = y*(1 - y) on boundary", "^the solution is not unique: any constant can be added to `p`"),
        (STRIP + "u_xx = 2t; u_x(0, t) = 0; u_x(1, t) = 2t", r"any function of `t` can be added .*`u\(0, t\) = 0`"),
        ("u'' + u'^2 = 0; u'(0) = 1; u'(1) = 0.5", "^the solution is not unique: any constant"),
        ("t in [0, pi]; a' = b; b' = -a; a(pi/2) = 1; b(pi) = -1", "^the solution is not unique"),
        (
            SQUARE + "lap(u) + 5pi^2*u = sin(pi*x)*sin(pi*y); u = 0 on boundary",
            "^the solution is not unique.*resonance",
        ),
        (STRIP + "u_t + u_x = 0; u(x, 0) = sin(pi*x); u(1, t) = sin(pi*t)", "no condition reaches `u` near x = 0,"),
        ("u' + u = 0; u(0) = 1\nu(1) = 0.5", r"^the conditions are inconsistent.*`u\(1\)` \(line 2\)"),
        (SQUARE + "-lap(u) = 1; du/dn = 0 on boundary; u(0, 0) = 0", "^the conditions are inconsistent.*`du/dn"),
        (STOKES + "u = x*y*(1 - y) on boundary; p(0, 0) = 0", "^the conditions are inconsistent"),
        (STRIP + "u_t = 0.1u_xx; u = 0 on boundary; u(x, 0) = u(x, 1) = sin(pi*x)", r"inconsistent.*`u\(x, 1\)`"),
        (
            "u' = 40(u - sin(x)) + cos(x); u(0) = 0",
            "^the problem is too sensitive to check: `u` can change near x = 1 ",
        ),
        (STRIP + "u_t = -0.1u_xx; u(x, 0) = sin(pi*x) + 1e-9sin(5pi*x); u = 0 on boundary", "too sensitive.* t = 1 "),
        ("u'' + 12sin(u) = 0; u(0) = u(1) = 0", "only the trivial solution"),
        ("u' = 1 + exp(sqrt(u - 2)); u(0) = 1", r"`sqrt\(u - 2\)` is not a finite number at x = .*`u - 2` is -1\."),
        ("x in [0, 2]; u' = sqrt(1 - x); u(0) = 1", r"in `equation` \(line 1\), `sqrt\(1 - x\)` .* at x = 1\b"),
        ("x in [0, 1]; u' = if(x > 0.5, log(x - 0.7), sqrt(0.5 - x)); u(0) = 1", r"`log\(x - 0\.7\)` .* x = 0\.5"),
        (SQUARE + "lap(u) = exp(1000x); u = 0 on boundary", r"`exp\(1000\*x\)` .* x = 0\.7.*, y = .* is 7"),
    ],
)
def test_each_fault_has_its_reason_and_ends_the_run(spec, says):
    with pytest.warns(pdedsl.UnverifiedWarning, match=says):
        solution = pdedsl.solve(spec, time_limit=60, progress=False)
    assert "time limit" not in solution.reason


def test_a_local_minimum_does_not_end_the_search_for_a_solution():
    assert pdedsl.solve("u'' + u^3 = 50; u(0) = 0; u(3) = 1", time_limit=60, progress=False).verdict == "verified"


def system_of(spec):
    model = build_model(text_source(spec))
    return System(replace(model, settings=replace(model.settings, time_limit=60)))


@pytest.mark.parametrize(
    "spec",
    [
        "u'' + u = 0; u(0) = 1",
        "u'' + sin(u) = 0; u(0) = 1",
        "u'' + pi^2*u = 0; u(0) = u(1) = 0",
        STRIP + "u_tt = u_xx; u(x, 0) = sin(pi*x); u = 0 on boundary",
        STRIP + "u_t + u_x = 0; u(x, 0) = sin(pi*x)",
    ],
)
def test_the_verdict_does_not_rely_on_the_checks_before_training(spec):
    verdict = run.solve(Plan(system_of(spec))).verdict
    assert not verdict.is_verified
    assert "not unique" in verdict.reason


@pytest.mark.parametrize(
    ("spec", "level", "says"),
    [
        ("x in [0, 1]; u' = cos(20x); u(0) = 0", 0.0, "collapsed to zero"),
        # The solution stays at 1. This candidate leaves it, at the price of 3e-5 in the condition.
        ("x in [0, 1]; u' = 12u - 12; u(0) = 1", 1.0, "wrong branch"),
    ],
)
def test_a_collapsed_network_is_named(spec, level, says):
    def field(points, orders):
        return {(k,): level * ((k == 0) + 5 * 12**k * np.exp(12 * (points - 1))) for (k,) in orders}

    system = system_of(spec)
    estimate = estimate_error(system, field, guessed_units(system), 1e-4, np.random.default_rng(0))
    verdict = judge(system.model, estimate, "Time is up.")
    assert not verdict.is_verified
    assert says in verdict.reason
