import math
import subprocess
import sys

import pytest
import sympy
from spec_reading import field, read, residuals, same, t, x, y
from sympy import Rational, cos, pi, sin

from pdedsl.geometry.box import Coordinate, Face
from pdedsl.model.problem import Unknown
from pdedsl.model.symbols import Integral, normal_symbol

SQUARE = "x in [0, 1]; y in [0, 2]; lap(u) = 1; "
SLAB = "x in [0, 1]; t in [0, 1]; u_t = u_xx; "


def test_burgers():
    model = read("""# Burgers' equation
x in [-1, 1]; t in [0, 1]
nu = 0.01/pi
u_t + u*u_x = nu*u_xx
u(x, 0) = -sin(pi*x)
u(-1, t) = u(1, t) = 0""")
    u = field("u", "xt")
    assert model.coordinates == (Coordinate("x", -1, 1), Coordinate("t", 0, 1, is_time=True))
    assert model.unknowns == (Unknown("u", ("x", "t")),)
    assert model.constants == {"nu": pytest.approx(0.01 / math.pi)}
    assert [(term.label, term.kind, term.line, term.residual, term.region.faces) for term in model.terms] == [
        ("equation", "equation", 4, u("t") + u() * u("x") - u("xx") / (100 * pi), (Face(),)),
        ("u(x, 0)", "condition", 5, u(t=0) + sin(pi * x), (Face((("t", 0),)),)),
        ("u(-1, t)", "condition", 6, u(x=-1), (Face((("x", -1),), ("x", -1)),)),
        ("u(1, t)", "condition", 6, u(x=1), (Face((("x", 1),), ("x", 1)),)),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "t in [0, 10]; y'' + 0.4y' + 4y = 0; y(0) = 1, y'(0) = 0",
        "y″ + 0.4·y′ + 2²y = 0, y(0) = 1, y’(0) = 0, 0 ≤ t ≤ 10",
        "y\" + 0.4 y' = −4 y; y(t=0) == 1; y'(t=0) == 0; t in 0..10",
        "10 > t > 0\nd^2y/dt^2\n  + 0.4*dy/dt\n  # damped\n  + 4*y = 0\ny(0) = 1\ndy/dt(t=0) = 0",
        "t ∈ (0, 10]; I = 1; gamma = .4; E = 4.\nI*d2y/dt2 + gamma*y_t +\n E*[y - 0] = 0\ny(0) = 1; y_t(0) = 0",
        "t > 0; t < 10; γ = 0.4\r\ny''\u00a0+ γ*y' + 4*y ~ 0\r\ny = 1 on t = 0\r\ny' = 0 on t = 0",
        "v' + 0.4v + 4y = 0; y(0) = 1; v(0) = 0; v = y'; t in [0, T]; T = 10; t > 0",
        "t in [0, 10]; weight = 4; time = 0.4; set = 0; y'' + time*y' + weight y = set; y(0) = 1; y'(0) = set",
    ],
)
def test_spellings_of_one_oscillator(text):
    model, f = read(text), field("y", "t")
    assert model.coordinates == (Coordinate("t", 0, 10, is_time=True),)
    assert [term.residual for term in model.terms] == [
        f("tt") + Rational(2, 5) * f("t") + 4 * f(),
        f(t=0) - 1,
        f("t", t=0),
    ]


def test_julia_block():
    model = read("""using NeuralPDE,
    ModelingToolkit
import ModelingToolkit: Interval
@parameters t x
@variables u(..)
Dt = Differential(t)
Dx = Differential(x)
D2 = Differential(x)^2
eq = Dt(u(t, x)) ~ 0.1 * D2(u(t, x))
eqs = [eq]
bcs = [u(0, x) ~ cos(π * x),
       Dx(u(t, 0)) ~ 0.0,
       u(t, 1) ~ 0.0,]
domains = [x ∈ Interval(0.0, 1.0), t ∈ (0.0, 2.0)]
@named pde_system = PDESystem(eqs, bcs, domains, [t, x], [u(t, x)])""")
    u = field("u", "tx")
    assert [term.residual for term in model.terms] == [u("t") - u("xx") / 10, u(t=0) - cos(pi * x), u("x", x=0), u(x=1)]
    assert [(term.label, term.line) for term in model.terms[:2]] == [("eq", 9), ("u(0, x)", 11)]


@pytest.mark.parametrize(
    ("text", "name", "lower", "upper"),
    [
        ("u' + u = 0; u(0) = 1", "x", 0, 1),
        ("u'' = 1; u(-2) = 1; u(3) = 0", "x", -2, 3),
        ("u' = t; u(2) = 1", "t", 2, 3),
        ("x' = -x; x(0) = 1", "t", 0, 1),
        ("du/dr = r; u(1) = 1", "r", 1, 2),
        ("u_s = -u; u(0) = 1", "s", 0, 1),
        ("Dt(u) = -u; u(0) = 1", "t", 0, 1),
        ("diff(u, z) = -u; u(0) = 1", "z", 0, 1),
        ("unknown u(r); u' = -u; u(0) = 1", "r", 0, 1),
        ("f(x) = x^2; u' = f(t); u(0) = 1", "t", 0, 1),
        ("T' = T_a - T; T_a = 20; T(0) = 1", "x", 0, 1),
        ("u' = -u, t > 0; u(0) = 1", "t", 0, 1),
    ],
)
def test_inferred_variable_and_range(text, name, lower, upper):
    model = read(text)
    assert model.coordinates == (Coordinate(name, lower, upper, is_time=name == "t"),)
    assert f"{name} runs over [{lower}, {upper}], from the conditions." in model.notes


@pytest.mark.parametrize(
    ("extra", "order"), [("", "xt"), ("u(0, x) = 1", "tx"), ("u(t, 0) = 1", "tx"), ("unknown u(t, x)", "tx")]
)
def test_argument_order(extra, order):
    model = read(SLAB + extra)
    assert model.unknowns == (Unknown("u", tuple(order)),)
    assert any(f"({', '.join(order)})" in note for note in model.notes) != extra.startswith("unknown")


def test_unknowns_come_in_the_order_written_and_share_an_argument_order():
    model = read("x in [0, 1]; y in [0, 1]; u*u_x + v*u_y + p_x = 0; v_x = p_y; u_x + v_y = 0; u(y, 0) = 1")
    assert model.unknowns == tuple(Unknown(name, ("y", "x")) for name in "uvp")


def test_names_with_underscores():
    u = field("u", "xt")
    text = "x in [0, 1]; t in [0, 1]; k_x = 2; c = 1; c_t = 3; u_0 = 4; ΔT = 5; u_t = k_x*u_xx + c_t*u_0*ΔT"
    assert residuals(text) == [u("t") - 2 * u("xx") - 60]
    model = read("x in [0, 1]; t in [0, 1]; u_t = 2; u(x, 0) = 0")
    assert model.terms[0].residual == u("t") - 2
    assert "u_t = 2 is an equation for a derivative, not a definition." in model.notes


@pytest.mark.parametrize("left", ["lap(u)", "Δu", "∇²u", "u_xx", "Dxx(u)", "diff(u, x, x)", "u_xx(x)"])
def test_a_left_side_that_looks_like_a_definition(left):
    assert residuals(f"x in [0, 1]; {left} = x; u = 0 on boundary")[0] == field("u", "x")("xx") - x


def test_defined_names_win_over_built_in_ones():
    u = field("u", "x")
    assert residuals("e = 2; im = 3; sin(s) = s^2; u' = e^x + im*sin(u); u(0) = 0")[0] == u("x") - 2**x - 3 * u() ** 2
    assert read("gamma' = beta; beta' = -gamma; gamma(0) = beta(0) = 1").unknowns[0].name == "gamma"


def test_declared_unknowns_allow_algebraic_equations_and_fewer_coordinates():
    found = residuals("x in [0, 1]; t in [0, 1]; unknown u(x, t), p(x); u_t = p'; p = x^2; p(0) = u(0, 0)")
    u, p = field("u", "xt"), field("p", "x")
    assert found == [u("t") - p("x"), p() - x**2, p(x=0) - u(x=0, t=0)]


def test_boundary_is_one_term_over_the_sides_that_exist():
    model = read("x in [0, 1]; y in [0, 2]; t in [0, 1]; periodic y; u_t = lap(u); du/dn + u = x on boundary")
    u, term = field("u", "xyt"), model.terms[1]
    assert model.coordinates[1].periodic
    assert term.region.faces == (Face((("x", 0),), ("x", -1)), Face((("x", 1),), ("x", 1)))
    assert term.residual == normal_symbol("x") * u("x") + normal_symbol("y") * u("y") + u() - x


@pytest.mark.parametrize(
    "condition",
    [
        "du/dn = u + x on x = 0",
        "du/dn(0, y) = u",
        "-u_x(0, y) = u + x",
        "n·∇u = u on boundary where x = 0",
        "dot(grad(u), n) = u on boundary where x <= 0",
    ],
)
def test_one_face_has_its_place_and_normal_substituted(condition):
    term, u = read(SQUARE + condition).terms[1], field("u", "xy")
    assert term.residual == -u("x", x=0) - u(x=0)
    assert (term.region.faces, term.region.where) == ((Face((("x", 0),), ("x", -1)),), sympy.true)


def test_where_keeps_the_faces_that_it_touches():
    region = read(SQUARE + "u = 0 on boundary where y > 1").terms[1].region
    assert [face.pins for face in region.faces] == [(("x", 0),), (("x", 1),), (("y", 2),)]
    assert region.where == (y > 1)
    assert len(read(SQUARE + "u = 0 on x = 0 or y = 2").terms[1].region.faces) == 2
    assert read(SLAB + "u(x, 0) = 1 where x < 0.5").terms[1].region.where == (x < Rational(1, 2))


def test_conditions_at_inner_points_and_between_places():
    u = field("u", "xt")
    inner, tied, corner = read(SLAB + "u(1/2, 1/4) = x*t; u(1, t) = 2u(0, t); u(0, 0) = u(x, 0)").terms[1:]
    assert inner.region.faces == (Face((("x", 0.5), ("t", 0.25))),)
    assert inner.residual == u(x=Rational(1, 2), t=Rational(1, 4)) - Rational(1, 8)
    assert (tied.residual, tied.region.faces[0].pins) == (u(x=1) - 2 * u(x=0), (("x", 1),))
    assert corner.region.faces == (Face((("t", 0),)),)


def test_a_place_that_misses_an_end_by_rounding_is_that_end():
    model = read("x in [1e9, 1e9 + 0.3]; u' = 1; u(1e9 + 0.1 + 0.2) = 0")
    assert model.terms[1].region.faces == (Face((("x", 1e9 + 0.3),), ("x", 1)),)


def test_a_guard_protects_a_pinned_place():
    assert residuals("u' = 1; u(0) = if(x == 0, 1, sin(x)/x)")[1] == field("u", "x")(x=0) - 1


def test_labels_and_weights():
    model = read("w = 2; u'' = v'; v' = 1; ends: u(0) = u(1) = 0 weight w/20; equation: v(0) = 1 weight 3")
    assert [(term.label, term.weight) for term in model.terms] == [
        ("equation 2", None),
        ("equation 3", None),
        ("ends", 0.1),
        ("ends 2", 0.1),
        ("equation", 3),
    ]


def test_time_exact_and_metric():
    model = read(
        "time s in [0, 1]; x in [0, 2]; u_s = lap(u); exact u = x; metric mass = integral(u, x), edge = u(x=0)"
    )
    u = field("u", "sx")
    assert [coordinate.is_time for coordinate in model.coordinates] == [True, False]
    assert model.terms[0].residual == u("s") - u("xx")
    assert model.exact == {"u": x}
    assert model.metrics == {"mass": Integral(u(), (x, 0, 2)), "edge": u(x=0)}


def test_many_coordinates_with_long_names():
    names = [f"x{index}" for index in range(1, 11)]
    model = read("".join(f"{name} in [0, 1]; " for name in names) + "lap(u) = u_x1x10 + d2u/dx1dx2; u = 0 on boundary")
    assert len(model.terms[0].residual.args) == 12
    assert len(model.terms[1].region.faces) == 20


def test_product_rule():
    u = field("u", "t")
    assert same(residuals("((1 + t^2)*u')' = 0; u(0) = 0")[0], (1 + t**2) * u("tt") + 2 * t * u("t"))


def test_reading_a_spec_loads_no_numerical_library():
    script = (
        "import sys; from pdedsl.model.build import build_model, text_source;"
        "build_model(text_source('du/dx = u; u(0) = 1')); assert not {'jax', 'numpy', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
