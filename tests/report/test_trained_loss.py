"""`Solution.loss` and the generated module of a result compute what a default solve minimised."""

import json
import runpy
from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pytest

import pdedsl
from pdedsl.analysis.structure import analyze_structure
from pdedsl.discretization.space import UNTRAINED
from pdedsl.lowering.evaluation import domain_points
from pdedsl.lowering.system import System
from pdedsl.report import slab_python
from pdedsl.solvers import marching
from pdedsl.solvers.driver import list_spaces
from pdedsl.solvers.level import list_slab_states, restore_level

SPECS = {
    "ode in both directions": ("t in [-3, 9]; x'' + sin(x) = 0; x(0) = 2; x'(0) = 0.3", "legendre"),
    "periodic": ("x in [0, 2]; t in [0, 0.2]; periodic x; u_t + u*u_x = 0.1*u_xx; u(x, 0) = sin(pi*x)", "separable"),
    "boundary conditions": (
        "x in [0, 1]; t in [0, 0.3]; u_tt = u_xx; u(x, 0) = sin(pi*x/2); u_t(x, 0) = 0; u(0, t) = 0; u_x(1, t) = 0",
        "separable",
    ),
    "cells in time": (
        "x in [0, 1]; t in [0, 0.01]; u_t = 0.1*u_xx + u^2; u(x, 0) = abs(x - 0.5); u_x = 0 on boundary weight 3",
        "cells",
    ),
    "flow in a shape": (
        "(x, y) in disk((0, 0), 1); u*u_x + v*u_y + p_x = lap(u); u*v_x + v*v_y + p_y = lap(v); u_x + v_y = 0\n"
        "u = -y on boundary; v = x on boundary; p(0, 0) = 0",
        "cells",
    ),
}


@cache
def solve_spec(name):
    return pdedsl.solve(SPECS[name][0], tol=1e-2, time_limit=60, progress=False)


def run_module(source, directory):
    (directory / "generated.py").write_text(source, encoding="utf-8")
    return runpy.run_path(str(directory / "generated.py"))


def create_trainer_loss(solution):
    """Return the sum of the trainer's losses of the slabs, weighted as at the trained parameters."""
    structure, network = analyze_structure(System(solution.model)), solution.ansatz.network
    space = next(each for each in list_spaces(structure) if restore_level(structure, each, network, solution.params))

    def linearize_slabs(params, references):
        slabs = list_slab_states(restore_level(structure, space, network, params))
        for (slab, state, increments), reference in zip(slabs, references, strict=True):
            problem = slab.space.create_problem(slab.slab, state, slab.scales, 1.0)
            yield problem.linearize(problem.encode(increments), reference)

    references = list(linearize_slabs(solution.params, [None] * len(network.training)))
    return lambda params: sum(each.loss for each in linearize_slabs(params, references))


def assert_trainer_loss(solution, loss):
    trainer_loss, rng = create_trainer_loss(solution), np.random.default_rng(0)
    offset, direction = 1e-3 * rng.normal(size=(2, len(solution.params)))
    params = solution.params + offset
    with jax.enable_x64(True):
        value, gradient = map(np.asarray, jax.jit(jax.value_and_grad(loss))(params))
    assert value == pytest.approx(trainer_loss(params), rel=1e-8)
    difference = (trainer_loss(params + 1e-2 * direction) - trainer_loss(params - 1e-2 * direction)) / 2e-2
    assert gradient @ direction == pytest.approx(difference, rel=1e-5)
    assert trainer_loss(solution.params) < value / 10


@pytest.mark.parametrize("name", SPECS)
def test_module_has_the_trainers_loss_and_gradient(name, tmp_path):
    solution = solve_spec(name)
    assert solution.settings["network"].startswith(SPECS[name][1])
    module = run_module(solution.inspect("python"), tmp_path)
    assert_trainer_loss(solution, lambda params: module["loss"](params, module["sample"](None)))
    points = domain_points(solution.model, 20)
    with jax.enable_x64(True):
        params = module["init"](None)
        assert np.array_equal(params, solution.params)
        values = jax.jit(jax.vmap(module["solution"], (None, 1), 1))(params, points)
    zeroth = (0,) * len(points)
    np.testing.assert_allclose(values, solution.field(points, [zeroth])[zeroth], atol=1e-6)


def test_loaded_solution_has_the_trainers_loss_and_gradient(tmp_path):
    solve_spec("periodic").save(tmp_path / "result.npz")
    loaded = pdedsl.load(tmp_path / "result.npz")
    assert_trainer_loss(loaded, loaded.loss)
    params = 1.001 * loaded.params
    assert loaded.loss(params) == pytest.approx(create_trainer_loss(loaded)(params), rel=1e-8)
    with pytest.raises(pdedsl.SpecError, match="needs float64"):
        jax.grad(loaded.loss)(params)
    with pytest.raises(pdedsl.SpecError, match=r"shaped \(3,\)"):
        loaded.loss(np.zeros(3))


def test_formats_name_the_terms_that_join_slabs_and_cells():
    solution = solve_spec("cells in time")
    text, facts = " ".join(solution.inspect().split()), json.loads(solution.inspect("json"))
    assert f"network {solution.settings['network']} with {len(solution.params):,} parameters" in text
    assert "state handed on u at the end of a slab" in text and "the jumps of u, u_x are residuals" in text
    assert "= 1*sum(Q(r_1/row_scale)) + 3*sum(Q(r_3/row_scale)) + 1*sum(Q(jump/row_scale))" in text
    assert [(term["role"], term["weight"]) for term in facts["terms"]] == [("loss", 1), ("state", 0), ("loss", 3)]
    assert facts["trained"] and facts["discretization"]["mean_weight"] == 30
    assert facts["discretization"]["slab_edges"][1:-1] == solution.ansatz.network.edges.tolist()
    assert r"\item[\textit{block means}]" in solution.inspect("latex")
    jaxpr = solve_spec("periodic").inspect("jaxpr")
    assert "not in the loss" in jaxpr and "scan" in jaxpr and "f32" not in jaxpr


@pytest.mark.parametrize("limit", ["MAX_PARAMETER_COUNT", "MAX_NUMBER_COUNT"])
def test_large_module_is_refused(limit, monkeypatch):
    monkeypatch.setattr(slab_python, limit, 10)
    with pytest.raises(pdedsl.SpecError, match=r"(?s)limit for a Python module is 10\b.*`text` or `json`"):
        solve_spec("periodic").inspect("python")


def test_untrained_slab_is_refused():
    solution = solve_spec("periodic")
    training = solution.ansatz.network.training.copy()
    training[-1, 2] = UNTRAINED
    ansatz = replace(solution.ansatz, network=replace(solution.ansatz.network, training=training))
    with pytest.raises(pdedsl.SpecError, match="was not trained"):
        replace(solution, ansatz=ansatz).inspect()


class FirstSlabReachedError(Exception):
    """Its arguments are the problem and the starting parameters that the optimizer was given."""


@pytest.mark.parametrize("name", ["periodic", "cells in time"])
def test_spec_shows_the_loss_that_a_solve_starts_with(name, monkeypatch, tmp_path):
    def stop_solve(problem, params, *_):
        raise FirstSlabReachedError(problem, params)

    monkeypatch.setattr(marching, "minimize", stop_solve)
    with pytest.raises(FirstSlabReachedError) as reached:
        pdedsl.solve(SPECS[name][0], progress=False)
    problem, params = reached.value.args
    module = run_module(pdedsl.compile(SPECS[name][0]).inspect("python"), tmp_path)
    with jax.enable_x64(True):
        value = float(jax.jit(module["loss"])(module["init"](jax.random.key(0)), module["sample"](jax.random.key(1))))
    assert value == pytest.approx(problem.linearize(params, None).loss, rel=1e-8)


def test_residual_functions_of_a_structured_module_read_the_solution(tmp_path):
    module = run_module(pdedsl.compile("ode: u' + 2u = x; start: u(0) = 3").inspect("python"), tmp_path)
    with jax.enable_x64(True):
        arguments = module["init"](None), np.array([0.1]), np.zeros(1)
        residuals = jax.jit(lambda *each: [module[f"residual_{label}"](*each) for label in ("ode", "start")])(
            *arguments
        )
        assert list(map(float, residuals)) == pytest.approx([5.9, 0], abs=1e-9)


def test_dense_result_has_its_own_network_and_recorded_weights(tmp_path):
    solution = pdedsl.solve("x in [0, 1]; 1e-4*u'' + u' = 1; u(0) = 0; u(1) = 0", progress=False)
    facts = json.loads(solution.inspect("json"))
    assert "refined at" in solution.settings["network"] == facts["settings"]["network"]
    record = [each for each in solution.records if each.network == solution.settings["network"]][-1]
    assert {term["label"]: term["weight"] for term in facts["terms"]} == record.weights
    assert "That is not re-created" in " ".join(facts["caveats"])
    module, params = run_module(solution.inspect("python"), tmp_path), solution.params.copy()
    params[0] += 1e-3 * abs(params).max()
    with jax.enable_x64(True):
        assert np.array_equal(module["init"](None), solution.params)
        value = float(jax.jit(module["loss"])(params, module["sample"](jax.random.key(0))))
    assert value == pytest.approx(solution.loss(params), rel=1e-7)
    assert solution.loss(solution.params) < 1e-3 * value


def test_pinned_result_on_a_grid_has_the_loss_in_its_history():
    recipe = {"network": "mlp(width=3, depth=1)", "points": "grid(9)", "optimizer": "gauss_newton(steps=2)"}
    with pytest.warns(pdedsl.UnverifiedWarning):
        solution = pdedsl.solve("u' + 3u = 0; u(0) = 1 weight 4", tol=1e-9, progress=False, **recipe)
    assert solution.loss(solution.params) == pytest.approx(solution.history.loss[-1], rel=1e-9)
