"""A user's own Equinox module as a network.

The module is traced to a graph once. That graph is what is trained, checked and saved, so all three are one function.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from pdedsl.diagnostics import SpecError
from pdedsl.networks.base import Array
from pdedsl.networks.graph import GraphNetwork
from pdedsl.networks.graph_tracing import graph_of
from pdedsl.networks.inputs import Inputs


def adopt(module: Any, inputs: Inputs, outputs: int, fix: str = "") -> tuple[GraphNetwork, Callable[[np.ndarray], Any]]:
    """The network, and the function that puts flat parameters back into a copy of the module.

    `fix` says which sizes the module needs, if its inputs are not coordinates.
    """
    trained, fixed = eqx.partition(module, eqx.is_inexact_array)
    leaves, structure = jax.tree.flatten(trained)
    if not leaves or any(map(jnp.iscomplexobj, leaves)):
        raise SpecError(
            f"the network has {'complex' if leaves else 'no'} weights to train",
            "give an instance of an Equinox module with real weights, such as `eqx.nn.MLP(...)`",
        )
    weights = [np.asarray(leaf, float) for leaf in leaves]

    def assemble(leaves: list[Array]) -> Any:
        return eqx.combine(jax.tree.unflatten(structure, leaves), fixed)

    def rebuild(params: np.ndarray) -> Any:
        parts = np.split(params, np.cumsum([each.size for each in weights])[:-1])
        return assemble([jnp.asarray(part.reshape(each.shape)) for part, each in zip(parts, weights, strict=True)])

    with jax.enable_x64(True):
        graph = graph_of(_trace(assemble, weights, inputs, outputs, fix))
    start = np.concatenate([each.ravel() for each in weights])
    return GraphNetwork(type(module).__name__, inputs, graph, start), rebuild


def _trace(
    assemble: Callable[[list[Array]], Any], weights: list[np.ndarray], inputs: Inputs, outputs: int, fix: str
) -> Any:
    def call(shape: tuple[int, ...], leaves: list[Array], vector: Array) -> Array:
        return jnp.asarray(assemble(leaves)(vector.reshape(shape)))

    periodic = ", two for each periodic one" if len(inputs.frequencies) else ""
    fix = fix or (
        f"give it in_size={inputs.size} (one for each coordinate{periodic}) and out_size={outputs} "
        "(one for each unknown), and let it take one point's inputs as its only argument"
    )
    failures = []
    for shape in [(inputs.size,), ()] if inputs.size == 1 else [(inputs.size,)]:
        try:
            jaxpr = jax.make_jaxpr(partial(call, shape))(weights, np.zeros(inputs.size))
        except Exception as error:  # The module is a user's code, and may object in any way.
            failures.append(error)
            continue
        if (size := jaxpr.out_avals[0].size) != outputs:
            raise SpecError(f"the network's output has size {size}, and must have size {outputs}", fix)
        return jaxpr
    said = str(failures[0]).partition("\n")[0]
    raise SpecError(f"the network cannot be called on a vector of size {inputs.size}: {said}", fix) from failures[0]
