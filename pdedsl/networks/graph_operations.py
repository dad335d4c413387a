"""A network as data: a list of nodes over one table of array operations, and its interpreter.

Result files hold these nodes, so an operation's name and meaning never change.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax, nn
from jax.scipy import special

from pdedsl.networks.base import Array

ELEMENTWISE: dict[str, Callable[..., Array]] = {
    "add": jnp.add,
    "sub": jnp.subtract,
    "mul": jnp.multiply,
    "div": jnp.divide,
    "pow": jnp.power,
    "neg": jnp.negative,
    "max": jnp.maximum,
    "min": jnp.minimum,
    "rsqrt": lax.rsqrt,
    "logistic": nn.sigmoid,
    "erf": special.erf,
    "erfc": special.erfc,
    "eq": jnp.equal,
    "ne": jnp.not_equal,
    "lt": jnp.less,
    "le": jnp.less_equal,
    "gt": jnp.greater,
    "ge": jnp.greater_equal,
    "and": jnp.logical_and,
    "or": jnp.logical_or,
    "not": jnp.logical_not,
    "is_finite": jnp.isfinite,
    **{name: getattr(jnp, name) for name in ("abs", "sign", "square", "sqrt", "cbrt", "logaddexp")},
    **{name: getattr(jnp, name) for name in ("exp", "exp2", "expm1", "log", "log1p")},
    **{name: getattr(jnp, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{name: getattr(jnp, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
}
REDUCTIONS = {"reduce_sum": jnp.sum, "reduce_prod": jnp.prod, "reduce_max": jnp.max, "reduce_min": jnp.min}

_OPERATIONS: dict[str, Callable[..., Array]] = {
    **ELEMENTWISE,
    **{name: lambda x, *, axes, reduce=reduce: reduce(x, tuple(axes)) for name, reduce in REDUCTIONS.items()},
    "integer_pow": lambda x, *, exponent: lax.integer_pow(x, exponent),
    "select": lambda which, if_false, if_true: jnp.where(which, if_true, if_false),
    "to_float": lambda x: jnp.asarray(x).astype(float),
    "freeze": lax.stop_gradient,
    "dot": lambda a, b, *, contract, batch: lax.dot_general(a, b, (contract, batch)),
    "reshape": lambda x, *, shape: jnp.reshape(x, shape),
    "broadcast": lambda x, *, shape, axes: lax.broadcast_in_dim(x, shape, axes),
    "transpose": lambda x, *, axes: jnp.transpose(x, axes),
    "concatenate": lambda *parts, axis: jnp.concatenate(parts, axis),
    "take": lambda positions, *parts: jnp.concatenate([jnp.ravel(part) for part in parts])[positions],
}


@dataclass(frozen=True)
class Node:
    """`operation` on the values of the earlier nodes numbered `arguments`. The `options` are JSON values."""

    operation: str
    arguments: tuple[int, ...]
    options: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Graph:
    """A function of flat parameters and one point's inputs. Its value is that of the last node."""

    nodes: tuple[Node, ...]
    constants: tuple[np.ndarray, ...]

    def __call__(self, params: Array, inputs: Array) -> Array:
        operations: dict[str, Callable[..., Array]] = {
            **_OPERATIONS,
            "input": lambda: inputs,
            "params": lambda *, start, stop, shape: params[start:stop].reshape(shape),
            "constant": lambda *, number: self.constants[number],
        }
        values: list[Array] = []
        for node in self.nodes:
            values.append(operations[node.operation](*(values[number] for number in node.arguments), **node.options))
        return values[-1]
