"""A time slab: polynomial features in time, collocated at the Radau nodes.

The parameters of a slab are the increments `u(t_j) - u(t_0)` at its nodes. Each higher time derivative is the
derivative of the polynomial through the next lower one, so the scheme is Radau IIA for the first-order form. A steady
problem has one slab with one node.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre

from pdedsl.networks.polynomials import evaluate_legendre


@dataclass(frozen=True, eq=False)
class RadauRule:
    nodes: np.ndarray
    """In (0, 1]."""
    weights: np.ndarray
    derivative: np.ndarray
    """From the increments at the nodes to the derivatives there."""
    to_legendre: np.ndarray
    """From the values at 0 and at the nodes to the Legendre coefficients of their interpolant."""
    to_start: np.ndarray
    """From the values at the nodes to the value of their interpolant at 0."""


@cache
def get_radau_rule(node_count: int) -> RadauRule:
    series = np.array([0] * (node_count - 1) + [-1, 1])
    x = np.sort(legendre.legroots(series).real)
    x -= legendre.legval(x, series) / legendre.legval(x, legendre.legder(series))
    x[-1] = 1
    to_legendre = np.linalg.inv(evaluate_legendre(np, np.append(-1, x), node_count + 1))
    derivative = 2 * evaluate_legendre(np, x, node_count + 1, 1) @ to_legendre[:, 1:]
    from_nodes = np.linalg.inv(evaluate_legendre(np, x, node_count))
    to_start = evaluate_legendre(np, np.array(-1.0), node_count) @ from_nodes
    return RadauRule((x + 1) / 2, from_nodes[0], derivative, to_legendre, to_start)


@dataclass(frozen=True, eq=False)
class TimeSlab:
    start: float
    end: float
    """Below `start` when marching backward."""
    rule: RadauRule

    @property
    def length(self) -> float:
        return abs(self.end - self.start)

    @property
    def node_count(self) -> int:
        return len(self.rule.nodes)

    @cached_property
    def times(self) -> np.ndarray:
        """The last is just inside the slab, so that data which jump at its end are read on its side."""
        times = self.start + (self.end - self.start) * self.rule.nodes
        times[-1] -= np.copysign(min(8 * np.spacing(abs(self.end)), abs(times[-1] - times[0])), self.end - self.start)
        return times

    def get_derivative_matrices(self, max_order: int) -> np.ndarray:
        """Return the matrices from the increments to each time derivative up to `max_order`."""
        first = self.rule.derivative / (self.end - self.start)
        return np.array([np.linalg.matrix_power(first, order) for order in range(max_order + 1)])

    def compute_derivatives(self, state: np.ndarray, increments: np.ndarray, max_order: int) -> np.ndarray:
        """Return the time derivatives at the nodes, shaped `(max_order + 1, unknowns, nodes, ...)`.

        `state` is `(orders, unknowns, ...)` and `increments` is `(unknowns, nodes, ...)`.
        """
        derivatives, matrix = [state[0][:, None] + increments], self.rule.derivative / (self.end - self.start)
        for order in range(max_order):
            derivatives.append(mix_nodes(matrix, derivatives[-1] - state[order][:, None] if order else increments))
        return np.array(derivatives)

    def convert_to_series(self, start_values: np.ndarray, increments: np.ndarray, has_state: np.ndarray) -> np.ndarray:
        """Return Legendre coefficients in time, shaped `(unknowns, nodes + 1, ...)`.

        An unknown for which `has_state` is false is algebraic: its polynomial is the one through the nodes alone.
        """
        series = mix_nodes(self.rule.to_legendre[:, 1:], increments)
        if not has_state.all():
            jumps = np.outer(self.rule.to_legendre[:, 0], self.rule.to_start)
            series[~has_state] += mix_nodes(jumps, increments[~has_state])
        series[:, 0] += start_values
        return series

    def evaluate_series(self, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the values of Legendre `series` at `times`, shaped `(unknowns, times, ...)`."""
        x = ((times - self.start) - (self.end - times)) / (self.end - self.start)
        return mix_nodes(evaluate_legendre(np, x, series.shape[1]), series)


def mix_nodes(matrix: np.ndarray, array: np.ndarray) -> np.ndarray:
    """Multiply `array`, shaped `(unknowns, nodes, ...)`, by a real `matrix` along its nodes."""
    flat = np.ascontiguousarray(array).reshape(*array.shape[:2], -1).view(float)
    return (matrix @ flat).view(array.dtype).reshape(len(array), len(matrix), *array.shape[2:])
