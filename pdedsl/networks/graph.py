"""A graph as a network, differentiated by JAX."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np

from pdedsl.networks.base import Array, Jets, Orders
from pdedsl.networks.graph_operations import Graph
from pdedsl.networks.inputs import Inputs

_BLOCK = 1024
"""NumPy's points are padded to whole blocks of this many, so that each derivative compiles once."""


def pointwise_jets(function: Callable[[Array], Array], points: Array, orders: Iterable[Orders]) -> Jets:
    """The derivatives of a function from one point to a vector, at `points` shaped `(axes, n)`."""
    return {order: jax.vmap(_derivative(function, order), in_axes=1, out_axes=1)(points) for order in orders}


def _derivative(function: Callable[[Array], Array], orders: Orders) -> Callable[[Array], Array]:
    def along(axis: int, inner: Callable[[Array], Array]) -> Callable[[Array], Array]:
        return lambda point: jax.jvp(inner, (point,), (np.eye(len(orders), dtype=point.dtype)[axis],))[1]

    for axis, order in enumerate(orders):
        for _ in range(order):
            function = along(axis, function)
    return function


@dataclass(frozen=True, eq=False)
class GraphNetwork:
    name: str
    inputs: Inputs
    graph: Graph
    start: np.ndarray
    """The parameters that it came with."""

    width = 32
    """Not the graph's own: with this, an `Ansatz` passes on one whole block at a time."""

    @property
    def size(self) -> int:
        return len(self.start)

    def describe(self) -> str:
        return f"module({self.name})"

    def init(self, normals: Array) -> Array:
        return self.start.copy()

    def jets(self, xp: ModuleType, params: Array, points: Array, orders: Iterable[Orders]) -> Jets:
        if xp is not np:
            return pointwise_jets(partial(self._at, params), points, orders)
        count = points.shape[1]
        padded = np.zeros((len(points), -(-max(count, 1) // _BLOCK) * _BLOCK))
        padded[:, :count] = points
        blocks = np.hsplit(padded, padded.shape[1] // _BLOCK)
        with jax.enable_x64(True):
            return {o: np.hstack([self._block_jet(params, block, o) for block in blocks])[:, :count] for o in orders}

    def row_gradients(self, xp: ModuleType, params: Array, points: Array, cotangents: Jets) -> Array:
        def weighted_sum(params: Array, point: Array, weights: Jets) -> Array:
            return sum(_derivative(partial(self._at, params), order)(point) @ weights[order] for order in weights)

        return jax.vmap(jax.grad(weighted_sum), in_axes=(None, 1, 1), out_axes=1)(params, points, dict(cotangents))

    @cached_property
    def _block_jet(self) -> Callable[[Array, Array, Orders], Array]:
        return jax.jit(lambda params, block, order: self.jets(jnp, params, block, [order])[order], static_argnums=2)

    def _at(self, params: Array, point: Array) -> Array:
        zeroth = (0,) * len(point)
        return self.graph(params, self.inputs.jets(jnp, point[:, None], [zeroth])[zeroth][:, 0])
