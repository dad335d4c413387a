"""Shorthands for the tests of the model."""

import pytest
import sympy

from pdedsl.diagnostics import SpecError
from pdedsl.model.build import build_model
from pdedsl.model.symbols import coordinate_symbol, probe_type
from pdedsl.syntax.source import text_source

x, y, t = map(coordinate_symbol, "xyt")


def read(text):
    return build_model(text_source(text))


def residuals(text):
    return [term.residual for term in read(text).terms]


def refusal(text):
    with pytest.raises(SpecError) as caught:
        read(text)
    return caught.value


def field(name, coordinates):
    """`u = field("u", "xt")` gives `u()` for the unknown, `u("xx")` for a derivative and `u("x", x=0)` at a place."""

    def probe(steps="", **place):
        reader = probe_type(name, tuple(coordinates), tuple(steps.count(each) for each in coordinates))
        return reader(*(place.get(each, coordinate_symbol(each)) for each in coordinates))

    return probe


def same(left, right):
    difference = sympy.expand(left - right)
    return all(abs(coefficient) < 1e-12 for coefficient in difference.as_coefficients_dict().values())
