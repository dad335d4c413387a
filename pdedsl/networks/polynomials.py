"""Legendre polynomials, normalized to a mean square of 1 on [-1, 1]."""

from functools import cache
from itertools import product
from types import ModuleType

import numpy as np
from numpy.polynomial import legendre

from pdedsl.networks.base import Array


def evaluate_legendre(xp: ModuleType, x: Array, count: int, order: int = 0) -> Array:
    """Return derivative `order` of the first `count` polynomials at `x`, shaped `(*x.shape, count)`."""
    table = legendre.legvander(x, count - 1).reshape(*np.shape(x), count) if xp is np else _scan_recurrence(x, count)
    table = table * np.sqrt(2 * np.arange(count) + 1)
    return table @ get_derivative_matrix(count, order) if order else table


def _scan_recurrence(x: Array, count: int) -> Array:
    """Bonnet's recurrence as one JAX loop, so that the trace does not grow with `count`."""
    import jax
    import jax.numpy as jnp

    def advance(pair: tuple[Array, Array], degree: Array) -> tuple[tuple[Array, Array], Array]:
        previous, current = pair
        return (current, ((2 * degree + 1) * x * current - degree * previous) / (degree + 1)), current

    _, table = jax.lax.scan(advance, (jnp.zeros_like(x), jnp.ones_like(x)), jnp.arange(count, dtype=x.dtype))
    return jnp.moveaxis(table, 0, -1)


@cache
def get_derivative_matrix(count: int, order: int) -> np.ndarray:
    """Return the `(count, count)` matrix from the coefficients of a series to those of its derivative `order`."""
    rows, columns = np.indices((count, count))
    first = np.sqrt((2 * rows + 1) * (2 * columns + 1)) * ((columns > rows) & ((columns - rows) % 2 == 1))
    return np.linalg.matrix_power(first, order)


@cache
def get_gauss_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the Gauss-Legendre nodes on [-1, 1], and weights that sum to 1."""
    nodes, weights = legendre.leggauss(count)
    return nodes, weights / 2


@cache
def get_lobatto_transform(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the Gauss-Lobatto nodes on [-1, 1], and the matrices from coefficients to values there, and back."""
    index = np.arange(1, count - 2)
    off_diagonal = np.sqrt(index * (index + 2) / ((2 * index + 1) * (2 * index + 3)))
    nodes = np.concatenate([[-1], np.linalg.eigvalsh(np.diag(off_diagonal, -1)), [1]])
    to_values = evaluate_legendre(np, nodes, count)
    return nodes, to_values, np.linalg.inv(to_values)


@cache
def get_total_degree_exponents(axis_count: int, degree: int) -> np.ndarray:
    """Return the multi-indices of total degree at most `degree`, shaped `(features, axis_count)`, by degree."""
    indices = [index for index in product(range(degree + 1), repeat=axis_count) if sum(index) <= degree]
    return np.array(sorted(indices, key=sum), int).reshape(len(indices), axis_count)


def evaluate_features(xp: ModuleType, local_points: Array, exponents: np.ndarray, orders: tuple[int, ...]) -> Array:
    """Return a derivative of products of polynomials at `local_points`, shaped `(axes, ...)`, as `(..., features)`."""
    features = xp.ones((*local_points.shape[1:], len(exponents)))
    for row, column, order in zip(local_points, exponents.T, orders, strict=True):
        features = features * evaluate_legendre(xp, row, int(column.max()) + 1, order)[..., column]
    return features
