"""Inspection as text, LaTeX, JSON and jaxpr."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pdedsl.diagnostics import SpecError
from pdedsl.lowering.evaluation import domain_points, evaluate
from pdedsl.model.build import read_expression
from pdedsl.report.description import description_of
from pdedsl.report.inspection import render
from pdedsl.report.notation import number
from pdedsl.report.typesetting import escaped, typeset_name
from pdedsl.training.objective import term_losses

DEFAULT_BURGERS = """x in [-1, 1]; t in [0, 2]
nu = 0.01/pi
burgers: u_t + u*u_x = nu*u_xx
start: u(x, 0) = -sin(pi*x) weight 10
du/dn = 0 on boundary
"""
BURGERS = f"{DEFAULT_BURGERS}set network = mlp"
L_SHAPE = "(x, y) in rectangle((-1, -1), (1, 1)) - rectangle((0, -1), (1, 0)); lap(u) = 1; u = 0 on boundary"
VARIED = """x in [0.5, 2]; time tau in [0, 1e-5]; unknown theta(x, tau), p(x)
theta_tau = d/dx((1 + theta^2)*theta_x) + if(x < 1 and tau > 0 or x > 1.5, sqrt(abs(p)), erf(p_x^2)) + theta_xtau^2
p_xx = 9.81/1.5*max(p, x)*step(x - 1)^2 - gamma(x)/3 + (2e-7)^x + theta(x, 0)^2 + exp(-p)/x^2 + sign(p)*atan2(p, x)
metric mass = integral(theta, x)
set loss = huber
"""


def rows(text, title):
    """The rows of one section by key, with wrapped and further lines joined."""
    (section,) = [part for part in text.split("\n\n") if part.startswith(f"{title}\n")]
    return {key: " ".join(rest.split()) for key, rest in re.findall(r"\n  (\S.*?)  +(.*(?:\n   .*)*)", section)}


def test_text_shows_the_problem_as_understood(plan_of):
    text = render(plan_of(BURGERS, "burgers.pde"), "text")
    problem = rows(text, "Problem")
    assert problem["spec"] == "burgers.pde"
    assert problem["coordinates"] == "x in [-1, 1] t in [0, 2] (time)"
    assert (problem["unknowns"], problem["equations"]) == ("u(x, t)", "nonlinear")
    assert problem["constants"] == "nu = 0.0031831"
    assert "The unknown is u." in problem["inferred"]
    assert rows(text, "Scales")["coordinates"] == "x = 0 + 1*input_1 t = 1 + 1*input_2"


def test_text_shows_each_term_and_their_sum(plan_of):
    plan = plan_of(BURGERS)
    text, scales = render(plan, "text"), plan.first_objective(np.random.default_rng(0)).scales
    equation, start = rows(text, "Term 1: burgers"), rows(text, "Term 2: start")
    assert equation["line 3"] == "burgers: u_t + u*u_x = nu*u_xx"
    assert equation["residual"] == "r_1 = u_t + u*u_x - 0.01*u_xx/pi"
    assert float(equation["scale"]) == pytest.approx(scales[0], rel=1e-5)
    assert (start["residual"], start["weight"]) == ("r_2 = u(x, 0) + sin(pi*x)", "10 (from the spec)")
    assert start["region"].startswith("t = 0; ")
    sides = rows(text, "Term 3: du/dn on boundary")
    assert sides["residual"] == "r_3 = n_x*u_x where n is the outward unit normal"
    assert sides["region"].startswith("the boundary (x = -1 or x = 1); ")
    assert f"+ 10*mean((r_2/{start['scale']})^2) +" in rows(text, "Loss")["loss"]


def test_a_pinned_recipe_is_shown_as_given_and_without_caveats(plan_of):
    recipe = "network = mlp(width=16, depth=2, activation=softplus), points = grid(100), weighting = fixed"
    plan = plan_of(f"u' + u = 0; u(0) = 1; set {recipe}, optimizer = adam(1e-5, steps=1000), scaling = none")
    text = render(plan, "text")
    method = rows(text, "Method")
    assert method["network"] == "mlp(width=16, depth=2, activation=softplus) with 321 parameters"
    assert (method["points"], method["optimizer"]) == ("grid(100)", "adam(1e-05, steps=1000)")
    assert "in a solve" not in method
    assert rows(text, "Term 1: equation")["residual"] == "r_1 = u' + u"
    assert rows(text, "Loss")["loss"] == "= 1*mean((r_1/1)^2) + 1*mean((r_2/1)^2)"


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("u' = -u; u(0) = 1", "the first time slab that a solve tries"),
        (DEFAULT_BURGERS, "cannot meet tol, cells follow"),
        ("x in [0, 1]; y in [0, 1]; lap(u) = 0; u = x*y on boundary", "the first network of a solve"),
        (L_SHAPE, "cells or separable layers follow"),
        ("u'' = -u; u(0) = u(1) = 1", "fixed sines, each by direct least squares"),
        ("u'' = -u^2; u(0) = u(1) = 1", "fixed sines, each by a few Gauss-Newton steps"),
        ("u' = -u; u(0) = 1; set loss = mae", "fixed sines, each by a few Gauss-Newton steps"),
        ("u'' = -u; u(0) = u(1) = 1", "measures them again on a rough solution"),
        ("u'' = -u; u(0) = u(1) = 1", "Weights of conditions depend on the network"),
        ("u' = -u; u(0) = 1; set weighting = ntk", "ntk then adapts them"),
        ("u' = -u; u(0) = 1; set network = fourier(depth=0)", "only the output layer is trained"),
    ],
)
def test_it_says_how_a_solve_departs_from_what_is_shown(spec, said, plan_of):
    assert said in rows(render(plan_of(spec), "text"), "Method")["in a solve"]


def test_a_default_spec_shows_the_first_network_of_a_solve(plan_of):
    text = render(plan_of(DEFAULT_BURGERS), "text")
    assert rows(text, "Method")["network"].startswith("separable(features=")
    assert rows(text, "Discretization")["slabs"] == "1, with edges at t = 0, 0.125"
    assert "not in the loss" in rows(text, "Term 2: start")["role"]
    steady = render(plan_of("u'' = -u; u(0) = u(1) = 1"), "text")
    assert rows(steady, "Method")["network"].startswith("fourier(features=48, depth=0)")


def test_a_printed_residual_reads_back_as_the_same_function(plan_of):
    plan = plan_of(VARIED)
    model, objective = plan.system.model, plan.first_objective(np.random.default_rng(0))
    field = objective.field(np, np.random.default_rng(0).normal(size=objective.ansatz.network.size))
    points = domain_points(model, 50)
    for term, shown in zip(model.terms, json.loads(render(plan, "json"))["terms"], strict=True):
        reread = evaluate(model, read_expression(model, shown["residual"]), field, points)
        np.testing.assert_allclose(reread, evaluate(model, term.residual, field, points), rtol=1e-5)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.1 * 3, "0.3"),
        (np.pi, "3.14159"),
        (1.0000001, "1.0000001"),
        (2.1e11, "2.1e11"),
        (-1e-5, "-1e-5"),
        (100000.0, "100000"),
        (-0.0, "0"),
        (np.inf, "inf"),
    ],
)
def test_numbers_are_as_long_as_they_need_to_be(value, text):
    assert number(value) == text


def test_json_holds_enough_to_recompute_the_loss(plan_of):
    plan = plan_of("x in [0, 2]; u' + u = 0; start: u(0) = 3 weight 0.1; set points = grid(11)")
    facts, objective = json.loads(render(plan, "json")), description_of(plan).objective
    assert facts["linear"] is True
    equation, start = facts["terms"]
    assert (equation["points"], start["points"], start["faces"], start["line"]) == (11, 1, [{"x": 0}], 1)
    assert (start["source"], start["weight_from_spec"]) == ("start: u(0) = 3 weight 0.1", True)
    # With all parameters zero, the unknown is its offset.
    u = facts["unknowns"][0]["offset"]
    by_hand = equation["weight"] * (u / equation["scale"]) ** 2 + start["weight"] * ((u - 3) / start["scale"]) ** 2
    batch = objective.sample(np.random.default_rng(0), None)
    assert by_hand == pytest.approx(
        objective.weights @ term_losses(objective, np, np.zeros(facts["parameters"]), batch)
    )


def test_latex_has_derivatives_and_greek_as_on_paper(plan_of):
    burgers, varied = render(plan_of(BURGERS), "latex"), render(plan_of(VARIED), "latex")
    assert r"\frac{\partial u}{\partial t} + u \frac{\partial u}{\partial x}" in burgers
    assert r"\frac{\partial^{2} u}{\partial x^{2}}" in burgers
    assert r"\nu = 0.0031831" in burgers
    assert r"\left(\frac{\partial^{2} \theta}{\partial x\,\partial \tau}\right)^{2}" in varied
    assert r"\left(2 \cdot 10^{-7}\right)^{x}" in varied
    assert r"r_{1} = \theta'' + \sin" in render(plan_of("θ'' = -sin(θ); θ(0) = 1; θ'(0) = 0"), "latex")


def test_names_and_text_in_latex():
    names = ["lambda", "ω2", "u_max", "a_b_c", "Ж"]
    typeset = [r"\lambda", r"\omega_{2}", r"u_{\mathrm{max}}", r"\mathrm{a\_b\_c}", r"\text{[U+0416]}"]
    assert list(map(typeset_name, names)) == typeset
    assert escaped("5% é\n\\x²") == r"5\% \'{e} \texttt{\symbol{92}}x\textsuperscript{2}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(plan_of, awkward_plan, tmp_path):
    for plan in (plan_of(BURGERS), plan_of(DEFAULT_BURGERS.replace("sin", "step")), plan_of(VARIED), awkward_plan):
        (tmp_path / "problem.tex").write_text(render(plan, "latex"), encoding="ascii")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "problem.tex"]
        compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert compiled.returncode == 0, compiled.stdout


def test_users_text_stays_text(awkward_plan):
    model = awkward_plan.system.model
    facts = json.loads(render(awkward_plan, "json").encode("ascii"))
    assert facts["spec"] == model.source.name
    assert [term["source"] for term in facts["terms"]] == [term.source for term in model.terms]
    latex = render(awkward_plan, "latex")
    assert latex.isascii() and latex.count(r"\end{document}") == 1 and r"\oops" not in latex
    text = render(awkward_plan, "text")
    assert all(line.isprintable() for line in text.split("\n"))
    assert "jnp(0, point) = (1 + point)\n" in text


def test_jaxpr_traces_the_loss_in_double_precision(plan_of):
    import jax

    before = jax.config.jax_enable_x64
    text = render(plan_of("u' + u = 0; u(0) = 1; set network = mlp(width=3, depth=1), points = grid(7)"), "jaxpr")
    assert "# Term 2: u(0), line 1: u(0) = 1 (on x = 0, weight 1, scale " in text
    assert ":f64[10]" in text and ":f64[1,7]" in text and "tanh" in text and "f32" not in text
    assert jax.config.jax_enable_x64 == before


def test_only_jaxpr_loads_jax_for_a_dense_network():
    script = """
import sys, pdedsl
from pdedsl.report.inspection import render
for format in ("text", "latex", "json", "python"):
    render(pdedsl.compile("u'' + u^2 = 0; u(0) = u(1) = 1").plan, format)
sys.exit("jax" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_unknown_format_lists_the_known_ones(plan_of):
    with pytest.raises(SpecError, match=r"(?s)`html` is not a format.*`latex`"):
        render(plan_of(BURGERS), "html")
