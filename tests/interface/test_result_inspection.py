"""`pdedsl inspect` on a result file."""

import shutil
from pathlib import Path

import pytest

import pdedsl


@pytest.fixture
def solution():
    solved = pdedsl.solve("u' + u = 0; u(0) = 1", progress=False)
    solved.save("result.npz")
    return solved


@pytest.mark.parametrize("format", ["text", "json"])
def test_command_prints_what_the_solution_does(solution, command, format):
    shutil.copy("result.npz", "renamed.result")
    for path in ("result.npz", "renamed.result"):
        status, out, _ = command("inspect", path, "--format", format)
        assert (status, out) == (0, solution.inspect(format))


def test_settings_are_refused_for_a_result(solution, command):
    status, _, err = command("inspect", "result.npz", "--tol", "1e-3")
    assert status != 0 and "`tol` cannot be set for a result" in err


def test_missing_result_is_reported(command):
    status, _, err = command("inspect", "missing.npz")
    assert status != 0 and "cannot read missing.npz" in err


@pytest.mark.parametrize(("name", "cause"), [("windows", "in time windows"), ("rollout", "a trained rollout")])
def test_loss_that_cannot_be_rebuilt_is_refused(command, name, cause):
    status, _, err = command("inspect", Path(__file__).parent / "saved" / f"{name}.npz")
    assert status != 0 and cause in err
