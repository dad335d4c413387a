"""Inspection as JAX's own trace of the loss that the trainer computes."""

import numpy as np

from pdedsl.lowering.system import Batch
from pdedsl.networks.base import Array
from pdedsl.report.description import Description
from pdedsl.report.notation import number, one_line
from pdedsl.training.objective import term_losses


def as_jaxpr(description: Description) -> str:
    import jax
    import jax.numpy as jnp

    objective = description.objective

    def loss(params: Array, batch: Batch) -> Array:
        return jnp.dot(objective.weights, term_losses(objective, jnp, params, batch))

    batch = description.batch or objective.sample(np.random.default_rng(0), None)
    with jax.enable_x64(True):
        jaxpr = jax.make_jaxpr(loss)(np.zeros(objective.ansatz.network.size), batch)
    header = [
        f"loss(params, batch) of {description.settings['network']}.",
        "After the constants come the parameters, then the positions, normals and shares on each region.",
        *(
            f"Term {index}: {each.term.label}, line {each.term.line}: {each.statement} "
            f"(on {each.term.region.description}, weight {number(each.weight)}, scale {number(scale)})"
            for index, (each, scale) in enumerate(zip(description.terms, objective.scales.tolist(), strict=True), 1)
        ),
        *description.caveats,
    ]
    return "".join(f"# {one_line(line)}\n" for line in header) + f"{jaxpr}\n"
