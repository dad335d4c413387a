import math
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import pdedsl
from pdedsl import SpecError, UnverifiedWarning

DECAY = "ode: u' + u = 0\nstart: u(0) = 1 weight 0.25"
LOGISTIC = "u' = u*(1 - u); u(0) = 0.5"
SMALL = {"network": "mlp(width=4, depth=1)", "points": "grid(20)"}


def test_a_spec_is_text_or_a_path():
    Path("decay.pde").write_text(DECAY)
    for spec in Path("decay.pde"), "decay.pde", f"{DECAY} # as in decay.pde":
        assert [term.label for term in pdedsl.compile(spec).terms] == ["ode", "start"]
    with pytest.raises(SpecError, match=r"cannot read absent\.pde"):
        pdedsl.compile("absent.pde")
    with pytest.raises(SpecError, match="cannot be this int"):
        pdedsl.compile(3)


def test_later_settings_win_and_leave_the_problem_alone():
    problem = pdedsl.compile(f"{DECAY}\nset tol = 1e-2, seed = 3, time_limit = 50", tol=1e-3, seed=4)
    settings = pdedsl.solve(problem, tol=1e-5, seed=None).settings
    assert (settings["tol"], settings["seed"], settings["time_limit"]) == (1e-5, 4, 50)
    assert problem.model.settings.tol == 1e-3


def test_what_was_inferred_is_printed_unless_progress_is_off(capsys):
    pdedsl.solve(DECAY, progress=False)
    assert capsys.readouterr() == ("", "")
    pdedsl.solve(DECAY)
    assert "[0, 1]" in capsys.readouterr().err


def test_terms_say_where_they_come_from():
    start = pdedsl.compile(DECAY).terms[1]
    assert (start.line, str(start.residual), start.region, start.weight) == (2, "u(0) - 1", "x = 0", 0.25)
    assert "u(0) = 1" in start.source


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_double", [False, True])
def test_the_loss_is_pure_jax_in_the_callers_precision(is_double):
    problem = pdedsl.compile(DECAY, scaling="none", **SMALL)
    with jax.enable_x64(is_double):
        key = jax.random.key(0)
        params = problem.init(key)
        loss, gradient = jax.jit(lambda p, k: jax.value_and_grad(problem.loss)(p, problem.sample(k)))(params, key)
    assert loss.dtype == gradient.dtype == params.dtype == (np.float64 if is_double else np.float32)
    x, (w, b, v, c) = np.linspace(0, 1, 20)[:, None], np.split(np.array(params, float), [4, 8, 12])
    hidden = np.tanh(w * x + b)
    u, slope = hidden @ v + c, (1 - hidden**2) @ (w * v)
    assert float(loss) == pytest.approx(np.mean((slope + u) ** 2) + 0.25 * (u[0] - 1) ** 2, rel=1e-5)
    assert float(np.array(gradient)[-1]) == pytest.approx(2 * np.mean(slope + u) + 0.5 * (u[0] - 1), rel=1e-4)
    np.testing.assert_allclose(problem.solution(params)(x=x[:, 0]), u, atol=1e-12)
    assert problem.solution(params).verdict == "unverified"
    with pytest.raises(SpecError, match="has 13 parameters"):
        problem.solution(np.zeros(3))


def test_residuals_tell_a_true_solution_from_a_wrong_one():
    problem = pdedsl.compile(
        "x in [0, pi]; t in [0, 1]; unknown u(t, x); heat: u_t = u_xx; start: u(0, x) = sin(x); ends: u = 0 on boundary"
    )
    assert max(problem.residuals_of(u=lambda t, x: jnp.exp(-t) * jnp.sin(x)).values()) < 1e-15
    wrong = problem.residuals_of(u=lambda t, x: jnp.sin(x))
    assert wrong == pytest.approx({"heat": math.sqrt(0.5), "start": 0, "ends": 0}, rel=1e-2, abs=1e-15)


@pytest.mark.parametrize(
    ("candidates", "said"),
    [({}, "needed for `u`"), ({"v": jnp.exp}, "given for `v`"), ({"u": np.exp}, "jax.numpy"), ({"u": 1}, "lambda x")],
)
def test_bad_candidates_are_refused(candidates, said):
    with pytest.raises(SpecError, match=said):
        pdedsl.compile(DECAY).residuals_of(**candidates)


def test_a_chain_of_optimisers_is_obeyed_and_leaves_jax_alone():
    before, seen = dict(jax.config.values), []
    with pytest.warns(UnverifiedWarning, match="above tol"):
        solution = pdedsl.solve(
            DECAY,
            optimizer=[(optax.set_to_zero(), 3), "sgd(1e-3, steps=2)"],
            callback=lambda record, so_far: seen.append(so_far.params),
            **SMALL,
        )
    assert solution.history.step.tolist() == [1, 2, 3, 4, 5]
    assert [name.partition("(")[0] for name in solution.history.optimizer] == ["optax"] * 3 + ["sgd"] * 2
    assert (seen[0] == seen[2]).all()
    assert (seen[2] != seen[3]).any()
    assert dict(jax.config.values) == before


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [
        (optax.adam(1e-3), [("optax", None)]),
        ((optax.adam(1e-3), 50), [("optax", 50)]),
        ([optax.adam(1e-3), ("lbfgs", 1e3)], [("optax", None), ("lbfgs", 1000)]),
        (["adam(steps=5) then lbfgs"], [("adam", 5), ("lbfgs", None)]),
    ],
)
def test_spellings_of_an_optimiser(optimizer, expected):
    stages = pdedsl.compile(DECAY, optimizer=optimizer).plan.stages
    assert [(stage.setting.name, stage.setting.steps) for stage in stages] == expected


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"toll": 1}, "did you mean `tol`"),
        ({"optimizer": optax.adam}, "cannot be this function"),
        ({"optimizer": []}, "cannot be this list"),
        ({"optimizer": [(optax.adam(1e-3), 0)]}, "cannot take 0 steps"),
        ({"optimizer": [("adam(steps=3)", 5)]}, "does not fit"),
        ({"metrics": [len]}, "functions by name"),
        ({"metrics": {"mass": len}}, "already has a metric"),
        ({"callback": 3}, "must be a function"),
    ],
)
def test_bad_options_are_refused(options, said):
    with pytest.raises(SpecError, match=said):
        pdedsl.solve(f"{DECAY}; metric mass = integral(u, x)", **options)


def test_metrics_see_the_solution_so_far_and_only_true_stops():
    solution = pdedsl.solve(LOGISTIC, tol=1e-8, metrics={"end": lambda sol: sol(x=1)}, callback=lambda *_: 1)
    assert solution.verdict == "verified"
    assert len(solution.history) > 1
    assert solution.history.metrics["end"][-1] == pytest.approx(1 / (1 + math.exp(-1)))
    with pytest.warns(UnverifiedWarning, match="callback"):
        stopped = pdedsl.solve(LOGISTIC, tol=1e-8, network="mlp", callback=lambda record, sol: sol(x=1) > 0)
    assert len(stopped.history) == 1
