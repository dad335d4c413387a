"""The module that `inspect --format python` prints computes what the trainer minimises."""

import ast
import runpy
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy

from pdedsl.lowering.program import lower
from pdedsl.model.settings import ACTIVATIONS
from pdedsl.report.description import description_of
from pdedsl.report.inspection import render
from pdedsl.report.python_source import Namespace
from pdedsl.training.objective import term_losses

SMALL = "set network = mlp(width=4, depth=2), points = adaptive(20)"
SQUARE = "x in [0, 1]; y in [-1, 2]"
SPECS = {
    "first layer of sines": "u'' + u = 0; u(0) = 1; u(1) = 0",
    "sines with corner features": """(x, y) in rectangle((-1, -1), (1, 1)) - rectangle((0, -1), (1, 0))
        lap(u) = 1; u = 0 on boundary; set network = fourier(features=24, depth=0), points = random(20)""",
    "sines in materials": "x in [0, 2]; k = if(x < 1, 1, 30); (k*u')' = 1; u(0) = 0; u(2) = 4",
    "system with weights": f"t in [0, 5]; a' = b weight 2; b' = -6.54*sin(a); a(0) = 2.5 weight 0.1; b(0) = 0; {SMALL}",
    "periodic": f"x in [-1, 3]; t in [0, 1]; periodic x; u_t = 1e-2*u_xx + 5u - 5u^3; u(x, 0) = cos(pi*x); {SMALL}",
    "normals and where": f"""{SQUARE}; lap(u) + u_xy = x
        -2*du/dn = 3u - y on boundary where y > 0.3
        u = 1 on boundary where y <= 0.3; {SMALL}""",
    "two places on a grid": """x in [0, 1]; t in [0, 2]; u_t = u_xx; u(0, t) = 2*u(1, t); u_x(0, t) = u_x(0.5, t)
        u(0.5, 1) = 3; set network = mlp(width=4, depth=1), points = grid(30)""",
    "fewer coordinates": f"{SQUARE}; unknown u(x, y), p(x); u_y = p_x; p_x = u(x, 2); u(x, 0) = x; p(0) = 1; {SMALL}",
    "piecewise and special": f"""x in [0.5, 2]; u(1) = 0; {SMALL}
        u' = if(u > 0 and x < 1.5, sqrt(u), erf(u)) + gamma(x)*max(u, x - 1) - abs(u)^1.5/(1 + x) + step(x - 1)""",
    "fourth order": f"x in [0, 2]; 1.7e6*w'''' = -770; w(0) = w'(0) = 0; w''(2) = w'''(2) = 0; {SMALL}",
    "sines alone": f"""{SQUARE}; u_xx + v_y = 1; v_x = u*u_yyy; u = 0 on boundary; v(0, y) = y
        set network = fourier(features=12, depth=0), points = random(20)""",
    "sines under layers": """x in [0, 1]; t in [0, 3]; periodic x; u_tt = u_xx; u(x, 0) = sin(2*pi*x); u_t(x, 0) = 0
        set network = fourier(features=6, width=4, depth=1), points = random(20)""",
    "mae": f"u' = u^2; u(0) = 0.5; set loss = mae; {SMALL}",
    "huber without scaling": f"x in [2, 5]; u' = 3x - 9; u(2) = 0.1; set loss = huber, scaling = none; {SMALL}",
    **{
        name: f"u''' = u*u'; u(0) = 1; set network = mlp(width=4, depth=1, activation={name}), points = grid(9)"
        for name in ACTIVATIONS
    },
}


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def run_module(plan, folder):
    path = folder / "generated.py"
    path.write_text(render(plan, "python"), encoding="utf-8")
    return runpy.run_path(str(path))


def first_objective(plan):
    return description_of(plan).objective


def quickly(function, *arguments):
    """Each function runs once, so optimising it would take longer than it saves."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})(*arguments)


def assert_same_loss_and_gradient(plan, folder):
    module, objective, rng = run_module(plan, folder), first_objective(plan), np.random.default_rng(1)
    params, batch = 0.5 * rng.normal(size=objective.ansatz.network.size), objective.sample(rng, None)
    batch = description_of(plan).batch or batch

    def both(params, batch):
        trained = jax.value_and_grad(lambda p: jnp.dot(objective.weights, term_losses(objective, jnp, p, batch)))
        return trained(params), jax.value_and_grad(module["loss"])(params, batch), module["term_losses"](params, batch)

    (loss, gradient), (printed_loss, printed_gradient), parts = quickly(both, params, batch)
    assert 0 < np.linalg.norm(gradient) < np.inf
    assert float(printed_loss) == pytest.approx(float(loss), rel=1e-12, abs=0)
    assert np.linalg.norm(printed_gradient - np.asarray(gradient)) <= 1e-11 * np.linalg.norm(gradient)
    # One large term must not hide a wrong small one.
    expected = objective.weights * term_losses(objective, np, params, batch)
    np.testing.assert_allclose([parts[term.label] for term in plan.system.model.terms], expected, rtol=1e-10)


@pytest.mark.parametrize("name", SPECS)
def test_loss_and_gradient_are_the_trainers(name, plan_of, tmp_path):
    assert_same_loss_and_gradient(plan_of(SPECS[name]), tmp_path)


@pytest.mark.parametrize("name", ["normals and where", "two places on a grid", "sines alone"])
def test_init_and_sample_are_the_trainers(name, plan_of, tmp_path):
    plan = plan_of(SPECS[name])
    module, objective = run_module(plan, tmp_path), first_objective(plan)
    network = objective.ansatz.network

    def both(key):
        ours = network.init(jax.random.normal(key, (network.size,))), objective.sampler.draw_traced(key)
        return ours, (module["init"](key), module["sample"](key))

    for ours, printed in zip(*map(jax.tree.leaves, quickly(both, jax.random.key(3))), strict=True):
        np.testing.assert_allclose(printed, ours, rtol=1e-14, atol=1e-15, strict=True)


def test_it_runs_alone_and_prints_each_term(plan_of, tmp_path):
    source = render(plan_of(f"decay: u' + u = 0; start: u(0) = 1; {SMALL}"), "python")
    (tmp_path / "generated.py").write_text(source, encoding="utf-8")
    printed = subprocess.run([sys.executable, "generated.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    decay, start, total = (line.split() for line in printed.stdout.splitlines())
    assert (decay[1], start[1]) == ("decay", "start")
    assert float(decay[0]) + float(start[0]) == pytest.approx(float(total[0]), rel=1e-5)
    assert "    # Line 1: decay: u' + u = 0\n" in source
    assert "    return u + u_x\n" in source


def test_users_text_stays_text(awkward_plan, tmp_path):
    assert_same_loss_and_gradient(awkward_plan, tmp_path)
    source = render(awkward_plan, "python")
    nodes = list(ast.walk(ast.parse(source)))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert imported == {"jax", "jax.numpy", "jax.scipy", "numpy"}
    assert not any(isinstance(node, ast.Raise) for node in nodes)
    assert all(line.isprintable() for line in source.split("\n"))


def test_identifiers_stay_apart_in_pythons_normal_form():
    namespace = Namespace(["jnp"])
    wishes = ["µ", "μ", "ﬁ", "fi", "ｊｎｐ", "lambda", "None", "_1", "__debug__", "a b", "a_b", "a_b_2", "'", "௰"]
    names = [namespace.fresh(wish) for wish in wishes]
    as_python_reads_them = [ast.parse(f"{name} = 0").body[0].targets[0].id for name in names]
    assert len({"jnp", *as_python_reads_them}) == len(wishes) + 1
    assert not any(name.startswith("_") for name in names)


def test_a_program_prints_only_the_brackets_that_it_needs():
    a, b = sympy.symbols("a b")
    expressions = [a - (a + b) ** 3 * b, (a**b) ** a, 2 ** (a * b), (-2) ** a, sympy.sin(a + 1)]
    printed = [lower(each).source({a: "a", b: "b"})[1][0] for each in expressions]
    assert printed == ["a - b * (a + b) ** 3", "(a ** b) ** a", "2.0 ** (a * b)", "(-2.0) ** a", "jnp.sin(1.0 + a)"]


FURTHER_KINDS = {
    "constants and data": 'fit k = 2 in [0, 5], a = 1; u\' = -k*u; u(0) = a; observe "d.csv"',
    "learned term": 'network f = mlp(width=2); u\' = f(u); u(0) = 1; observe "d.csv"',
    "table": "unknown u(x); k(x) = table(\"k.csv\"); (k*u')' = k(u); u(0) = u(1) = 1",
    "integrals": "u' = integral(u(s)*u'(x - s)/sqrt(x - s), s in [0, x]); integral(abs(x - 0.3)*u^2, x) = 1",
    "nested integrals": "u' = integral(u(s)*integral(u(r), r in [0, s]), s in [0, 1]); u(0) = 1",
    "complex": "unknown complex u(x); im*u' = abs(u)^2*u; u(0) = 1",
}


@pytest.mark.parametrize("text", FURTHER_KINDS.values(), ids=FURTHER_KINDS)
def test_further_kinds_of_problem(plan_of, tmp_path, text):
    (tmp_path / "d.csv").write_text("x,u\n0.2,1\n0.2,1.5\n0.9,3\n")
    (tmp_path / "k.csv").write_text("x,k\n0,1\n0.3,2\n0.5,1.5\n1,3\n")
    plan = plan_of(f"x in [0, 1]; {text}; {SMALL}", str(tmp_path / "spec.pde"))
    assert_same_loss_and_gradient(plan, tmp_path)
    assert "lambda" in render(plan, "jaxpr")
