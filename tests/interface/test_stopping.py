"""Interrupts, checkpoints and resuming lose nothing; and solves leave the process as they found it."""

import gc
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest

import pdedsl
from pdedsl.api import keeping
from pdedsl.resources import bundled

SWING = "t in [0, 60]; x'' + sin(x) = 0; x(0) = 3; x'(0) = 0"
DECAY = "u' + u = 0; u(0) = 1; exact u = exp(-x)"
ENDLESS = ["-e", DECAY, "--set", "optimizer=adam(1e-3, steps=100000000)", "--time-limit", "100", "-o", "r.npz"]


def solve(spec, **options):
    return pdedsl.solve(spec, progress=False, **{"time_limit": 60} | options)


def interrupted(spec, checkpoints, **options):
    def press(record, so_far):
        if len(so_far.history) >= checkpoints:
            raise KeyboardInterrupt

    with pytest.warns(pdedsl.UnverifiedWarning, match="interrupted"):
        return solve(spec, callback=press, **options)


@pytest.mark.parametrize(
    "spec",
    [
        SWING,
        "x in [0, 1]; t in [0, 1]; periodic x; u_t + u*u_x = 0.05u_xx; u(x, 0) = sin(2pi*x)",
        "x in [0, 1]; t in [0, 1]; u_t = u_xx + step(x - 0.4); u(x, 0) = 0; u = 0 on boundary",
    ],
    ids=["ode", "separable", "cells"],
)
def test_a_finished_level_survives_an_interrupt_and_is_not_trained_again(spec):
    whole = solve(spec)
    interrupted(spec, 1).save("part.npz")
    part, resumed = pdedsl.load("part.npz"), solve(spec, resume="part.npz")
    assert resumed.verdict == "verified"
    assert resumed.history.step[-1] <= whole.history.step[-1] - part.history.step[-1] / 2
    point = {coordinate.name: 0.7 for coordinate in whole.coordinates}
    assert resumed(**point) == pytest.approx(whole(**point), abs=1e-5)


def test_a_result_that_meets_tol_is_only_checked_and_one_that_does_not_is_improved():
    spec = "x in [0, 1]; y in [0, 1]; U = 1/(1 + 60(x - y)^2); lap(u) = lap(U); u = U on boundary; exact u = U"
    rough = solve(spec, tol=1e-2)
    again, finer = solve(spec, resume=rough, tol=1e-2), solve(f"{spec}; set tol = 1e-9", resume=rough)
    assert (again.verdict, again.history.step.sum()) == ("verified", 0)
    np.testing.assert_array_equal(again.params, rough.params)
    assert finer.exact_errors["u"] < 1e-9 < rough.exact_errors["u"]


def test_a_deep_network_trains_on_from_its_weights():
    options = {"network": "mlp(width=6, depth=1)", "tol": 1e-7}
    part = interrupted(DECAY, 3, **options)
    resumed = solve(DECAY, resume=part, **options)
    assert resumed.history.metrics["error"][0] == pytest.approx(part.exact_errors["u"], rel=0.1)
    assert resumed.exact_errors["u"] < 1e-7
    with pytest.raises(pdedsl.SpecError, match="these settings do not train"):
        solve(DECAY, resume=part, network="mlp(width=7, depth=1)")


def test_a_fit_goes_on_from_its_estimates():
    spec, t = 't in [0, 2]; fit k = 100; u\' = -k*u; u(0) = 1; observe "u.csv"', np.linspace(0.1, 2, 9)
    data = {"u.csv": {"t": t, "u": np.exp(-1.5 * t)}}
    resumed = solve(spec, data=data, resume=solve(spec, data=data, tol=1e-2), tol=1e-8)
    assert resumed.constants["k"]["value"] == pytest.approx(1.5, rel=1e-7)


def test_an_ensemble_goes_on_from_its_members():
    spec = bundled("examples") / "van_der_pol.pde"
    part = interrupted(spec, 5, members=2)
    errors = solve(spec, members=2, resume=part).history.metrics["held-out error"]
    assert errors[0] < part.history.metrics["held-out error"][0] / 2
    with pytest.raises(pdedsl.SpecError, match="other members"):
        solve(spec, members=3, resume=part)


def test_another_problems_result_is_refused():
    with pytest.raises(pdedsl.SpecError, match="another spec"):
        solve("u' + 2u = 0; u(0) = 1", resume=solve(DECAY))


def test_checkpoints_hold_the_best_so_far(monkeypatch):
    monkeypatch.setattr(keeping, "CHECKPOINT_SECONDS", 0.0)
    seen = []
    solve(SWING, checkpoint="c.npz", callback=lambda *_: seen.append(pdedsl.load("c.npz")))
    assert {each.verdict for each in seen} == {"unverified"}
    assert pdedsl.load("c.npz").verdict == "verified"
    assert seen[len(seen) // 2](t=1.0) == pytest.approx(pdedsl.load("c.npz")(t=1.0), abs=1e-8)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_command_loses_nothing_to_a_signal(stop):
    solve(DECAY).save("r.npz")
    program = "from pdedsl.api import keeping; from pdedsl.cli import main; keeping.CHECKPOINT_SECONDS = 0; main()"
    heeding = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {program}"
    with subprocess.Popen([sys.executable, "-c", heeding, "solve", *ENDLESS], stdout=-1, stderr=-1) as process:
        while not Path("r.checkpoint.npz").exists() and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.3)
        process.send_signal(stop)
        process.communicate()
    if stop == signal.SIGKILL:
        assert pdedsl.load("r.npz").verdict == "verified"
        assert pdedsl.load("r.checkpoint.npz").settings["network"].startswith("mlp")
    else:
        assert process.returncode == 130
        assert "interrupted" in pdedsl.load("r.npz").reason
        assert not Path("r.checkpoint.npz").exists()


def test_solves_in_threads_agree_with_solves_in_turn_and_leave_jax_alone():
    jobs = [(SWING, {}), (DECAY, {"network": "mlp(width=6, depth=1)"}), (SWING, {"seed": 1}), (DECAY, {})]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: solve(job[0], **job[1]), jobs))
    for (spec, options), solution in zip(jobs, together, strict=True):
        np.testing.assert_array_equal(solution.params, solve(spec, **options).params)
    assert not jax.config.jax_enable_x64


def test_many_solves_keep_no_networks_alive():
    def held_after(numbers):
        for number in numbers:
            solve(f"x in [0, 1]; y in [0, 1]; lap(u) = {number}exp(x)*sin(pi*y); u = 0 on y = 0; u = sin(pi*y) on x = 0"
                  "; u = 0 on y = 1; u_x = 0 on x = 1")  # fmt: skip
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = held_after(range(1, 3)), held_after(range(3, 8))
    finally:
        tracemalloc.stop()
    assert after - before < 1e6  # One Jacobian alone takes twice that.
