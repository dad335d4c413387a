"""Interval arithmetic on lowered programs. Rounding is not directed, since the bounds only steer the resolution."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy
from scipy import special

from pdedsl.lowering.program import Program, Step

type Interval = tuple[Any, Any]
"""The lower and the upper bounds. A truth value is 0 or 1."""

_UNBOUNDED = (-np.inf, np.inf)
_MONOTONE = {
    **{name: (getattr(np, name), _UNBOUNDED) for name in ("exp", "tanh", "sinh", "atan", "asinh", "sign")},
    **{name: (getattr(np, name), (-1, 1)) for name in ("asin", "acos", "atanh")},
    **{name: (getattr(np, name), (0, np.inf)) for name in ("log", "sqrt")},
    **{name: (getattr(special, name), _UNBOUNDED) for name in ("erf", "erfc")},
    "acosh": (np.acosh, (1, np.inf)),
    "logical_not": (lambda x: 1 - x, _UNBOUNDED),
}
"""Each function with its domain."""
_INCREASING_IN_BOTH = {
    "+": np.add,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "logical_and": np.minimum,
    "logical_or": np.maximum,
}


def enclose_program(program: Program, inputs: Mapping[sympy.Expr, Interval]) -> list[Interval]:
    """Return bounds on each output of `program` for all input values within `inputs`."""
    results: list[Interval] = []
    for step in program.steps:
        if step.operation == "input":
            results.append(inputs[step.value])
        elif step.operation == "number":
            results.append((np.float64(step.value),) * 2)
        else:
            lower, upper = _enclose_step(step, [results[index] for index in step.arguments])
            results.append((np.fmax(lower, -np.inf), np.fmin(upper, np.inf)))  # These replace NaN.
    return [results[index] for index in program.outputs]


def _enclose_step(step: Step, arguments: list[Interval]) -> Interval:
    operation, (a, b), (c, d) = step.operation, arguments[0], arguments[-1]
    if operation in _MONOTONE:
        function, domain = _MONOTONE[operation]
        return _sort_pair(function(np.clip(a, *domain)), function(np.clip(b, *domain)))
    if operation in _INCREASING_IN_BOTH:
        return _INCREASING_IN_BOTH[operation](a, c), _INCREASING_IN_BOTH[operation](b, d)
    match operation:
        case "-":
            return a - d, b - c
        case "*":
            return _multiply((a, b), (c, d))
        case "/":
            return _multiply((a, b), _invert((c, d)))
        case "**":
            return _raise_to_power((a, b), (c, d))
        case "abs":
            return _take_absolute((a, b))
        case "cosh":
            return tuple(map(np.cosh, _take_absolute((a, b))))
        case "cos":
            return _take_cosine((a, b))
        case "sin":
            return _take_cosine((a - np.pi / 2, b - np.pi / 2))
        case "tan":
            return _multiply(_take_cosine((a - np.pi / 2, b - np.pi / 2)), _invert(_take_cosine((a, b))))
        case "heaviside":
            return 1.0 * (a >= 0), 1.0 * (b > 0)
        case "less" | "less_equal":
            return 1.0 * (b <= c), 1.0 * (a < d)
        case "greater" | "greater_equal":
            return 1.0 * (a >= d), 1.0 * (b > c)
        case "where":
            taken, skipped = arguments[1:]
            lower = np.minimum(np.where(b > 0, taken[0], np.inf), np.where(a < 1, skipped[0], np.inf))
            return lower, np.maximum(np.where(b > 0, taken[1], -np.inf), np.where(a < 1, skipped[1], -np.inf))
        case "table":
            return _enclose_table(step.value, (a, b))
    return _UNBOUNDED


def _sort_pair(first: Any, second: Any) -> Interval:
    return np.minimum(first, second), np.maximum(first, second)


def _multiply(left: Interval, right: Interval) -> Interval:
    (a, b), (c, d) = left, right  # `fmin` and `fmax` skip the NaN of zero times infinity.
    return np.fmin(np.fmin(a * c, a * d), np.fmin(b * c, b * d)), np.fmax(np.fmax(a * c, a * d), np.fmax(b * c, b * d))


def _invert(interval: Interval) -> Interval:
    a, b = interval
    has_pole = (a < 0) & (b > 0)
    return np.where(has_pole | (b == 0), -np.inf, 1 / b), np.where(has_pole | (a == 0), np.inf, 1 / a)


def _take_absolute(interval: Interval) -> Interval:
    a, b = interval
    return np.maximum(np.maximum(a, -b), 0), np.maximum(-a, b)


def _raise_to_power(base: Interval, exponent: Interval) -> Interval:
    power = exponent[0]
    if np.ndim(power) or power != exponent[1] or not float(power).is_integer():
        logarithms = np.log(np.maximum(base[0], 0)), np.log(np.maximum(base[1], 0))
        return tuple(map(np.exp, _multiply(logarithms, exponent)))
    a, b = base if power % 2 else _take_absolute(base)
    return _invert((a**-power, b**-power)) if power < 0 else (a**power, b**power)


def _take_cosine(interval: Interval) -> Interval:
    a, b = interval
    lower, upper = _sort_pair(np.cos(a), np.cos(b))
    has_minimum = np.floor((b - np.pi) / (2 * np.pi)) >= np.ceil((a - np.pi) / (2 * np.pi))
    return np.where(has_minimum, -1, lower), np.where(np.floor(b / (2 * np.pi)) >= np.ceil(a / (2 * np.pi)), 1, upper)


def _enclose_table(curve: Any, interval: Interval) -> Interval:
    """Return the range of the interpolant over the ends of the interval and the rows between them."""
    a, b = np.broadcast_arrays(*interval)
    lower, upper = _sort_pair(curve.at(np, a), curve.at(np, b))
    firsts, stops = np.searchsorted(curve.knots, [a, b])
    values, bounds = np.append(curve.at(np, curve.knots), 0), np.stack([firsts, stops], axis=-1).ravel()
    smallest, largest = (fold.reduceat(values, bounds)[::2].reshape(a.shape) for fold in (np.minimum, np.maximum))
    has_rows = stops > firsts
    return np.where(has_rows, np.minimum(lower, smallest), lower), np.where(has_rows, np.maximum(upper, largest), upper)
