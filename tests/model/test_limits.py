import sys

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from spec_reading import read, refusal, residuals

from pdedsl.diagnostics import SpecError
from pdedsl.model.functions import PRIMITIVES
from pdedsl.model.symbols import Probe


def chain(first, step, length):
    return first + "".join(step.format(new=index + 1, old=index) for index in range(length))


def test_long_sum():
    assert len(residuals("u(0) = 1; u' = " + " + ".join(f"x^{power}" for power in range(600)))[1].args) == 601


@pytest.mark.parametrize("opening", ["(", "sin(", "1 + x*(", "abs(1 - ", "if(x < 1, x, "])
def test_nesting_works_up_to_its_limit(opening):
    before = sys.getrecursionlimit()
    read(f"u(0) = 1; u' = {opening * 200}u{')' * 200}")
    assert "limit of 200" in refusal(f"u(0) = 1; u' = {opening * 201}u{')' * 201}").cause
    assert sys.getrecursionlimit() == before


@pytest.mark.parametrize(
    "text",
    [
        "u' = " + "-" * 2000 + "u",
        "u' = " + "u^" * 2000 + "u",
        "u' = 1" + "0" * 5000,
        "u' = (99999x)^99999",
        "u' = exp(99999*log(99991x))",
        "u' = gamma(1e300)",
        "u' = diff(exp(sin(u)*cos(u*x)/(1 + u^2)), x, 8)",
        chain("u' = a90; a0 = x;", "a{new} = sin(a{old}) + cos(a{old});", 90),
        chain("u' = a90; a0 = 2;", "a{new} = a{old}^2;", 90),
        chain("u' = a300; a0 = 2;", "a{new} = a{old} + 1;", 300),
        chain("u' = f60(1); f0(s) = s;", "f{new}(s) = f{old}(2s) + f{old}(2s + 1);", 60),
        "#" * 100_001,
    ],
    ids=lambda text: text[:24],
)
def test_what_would_blow_up_names_a_limit(text):
    assert "limit" in refusal(text).cause


SPECS = [
    "x in [ 0 , 1 ] ; t in 0 .. 1 \n k = 0.1 \n u_t + u u_x = k * d2u/dx2 \n u ( x , 0 ) = sin ( pi * x ) \n"
    " du/dn = - u on boundary where t < 0.5 weight 2",
    "f ( s ) = if ( s < 1 , s ^ 2 , abs ( s ) ) ; a : ( x * u ' ) ' = f ( u ) / 2 ; u ( 1 ) = u ' ( 2 ) = 0 ;"
    " exact u = x ; metric m = integral ( u , x ) ; set optimizer = adam ( 1e-3 ) then lbfgs , tol = 1e-3",
    "@parameters x , y \n @variables u ( .. ) \n D = Differential ( x ) ^ 2 \n eq = D ( u ( x , y ) ) ~ ∇ · ( y ∇ u )"
    " \n bcs = [ u ( 0 , y ) ~ 1 ] \n domains = [ x ∈ Interval ( 0 , 1 ) , y ∈ ( 0 , 1 ) ] \n periodic y",
]
WORDS = sorted(
    {word for spec in SPECS for word in spec.split(" ")}
    | {"", "()", "²", "Δ", "Δu", "d/dx", "d", "∂", "_x", "n", "e", "and", "or", "unknown", "time", "diff", "dot", '"'}
    | {"log", "sqrt", "max", "atan2", "grad", "0", "1e308", "v", "u(0)", "(u, 1)", ">", "!="}
)
EDITS = st.lists(st.tuples(st.integers(0, 90), st.integers(0, 2), st.sampled_from(WORDS)), max_size=3)
ALLOWED = (
    *(Probe, sympy.Symbol, sympy.Rational, sympy.Float, type(sympy.pi), sympy.Add, sympy.Mul, sympy.Pow, *PRIMITIVES),
    *(sympy.Piecewise, sympy.Tuple, sympy.logic.boolalg.Boolean),
)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(SPECS), EDITS)
def test_a_mutated_spec_gives_a_clean_model_or_a_located_error(spec, edits):
    words = spec.split(" ")
    for start, removed, inserted in edits:
        words[start : start + removed] = [inserted]
    try:
        found = residuals(" ".join(words))
    except SpecError as error:
        assert edits
        assert error.span is not None
        assert "^" in str(error)
    else:
        assert all(isinstance(node, ALLOWED) for each in found for node in sympy.preorder_traversal(each))
