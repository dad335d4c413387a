"""The terms of a problem as pointwise JAX functions: residuals, and the coefficients of the linearized operator."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.lowering.formula import Read
from pdedsl.networks.base import Array


def jit_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `jax.jit(function)` in double precision. The caller's JAX settings are not changed."""
    jitted = jax.jit(function)

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return jitted(*arguments)

    return call


def to_device(tree: Any) -> Any:
    with jax.enable_x64(True):
        return jax.device_put(tree)


def linearize_term(
    structure: ProblemStructure,
    term: int,
    values: Mapping[Read, Array],
    positions: Sequence[Array],
    normals: Sequence[Array],
    coefficients: Array,
) -> tuple[Array, list[Array]]:
    """Return a term's residual, and its partial derivative by each of its reads.

    `values` all have one shape, to which `positions` and `normals`, with one entry for each axis, broadcast. An
    infinite partial derivative, as of `sqrt(u)` at 0, gives no direction and is replaced by 0. `coefficients` are those
    of `ProblemStructure.get_coefficients`; as an argument, they change without a new compilation.
    """
    system = structure.system
    formula, where = copy(system.formulas[term]), system.sites[system.site_of[term]].where
    formula.given = dict(zip(structure.constants, coefficients[1:], strict=True))
    factors = dict.fromkeys(structure.list_principal_reads(term), coefficients[0])
    values = {read: factors[read] * values[read] if read in factors else values[read] for read in formula.reads}
    shape = values[formula.reads[0]].shape
    positions = [jnp.broadcast_to(positions[0], shape), *positions[1:]]
    residual, partials = formula.value(jnp, values, positions, normals), formula.slopes(jnp, values, positions, normals)
    results = [
        jnp.where(jnp.isfinite(partials[read]), factors.get(read, 1) * partials[read], 0) for read in formula.reads
    ]
    if where.program.inputs:
        mask = where.value(jnp, {}, positions, normals) != 0
        return jnp.where(mask, residual, 0), [jnp.where(mask, partial, 0) for partial in results]
    return residual, results


class PointwiseKernel:
    """Some terms that share their points. It is compiled once, for chunks of `chunk_length` points."""

    def __init__(self, structure: ProblemStructure, terms: Sequence[int], chunk_length: int) -> None:
        self.terms, self.reads, self._chunk_length = list(terms), structure.list_reads(terms), chunk_length
        formulas = [structure.system.formulas[term] for term in terms]
        self.entries = [(row, self.reads.index(read)) for row, f in enumerate(formulas) for read in f.reads]
        """For each partial derivative, the index of its term in `terms` and of its read in `reads`."""

        def linearize_chunk(inputs: Array, coefficients: Array) -> Array:
            values = dict(zip(self.reads, inputs, strict=False))
            positions, normals = (list(rows) for rows in jnp.split(inputs[len(self.reads) :], 2))
            results = [linearize_term(structure, t, values, positions, normals, coefficients) for t in terms]
            return jnp.stack([residual for residual, _ in results] + [p for _, partials in results for p in partials])

        self._linearize_chunk = jit_float64(linearize_chunk)

    def linearize(self, inputs: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals, shaped `(terms, ...)`, and the partial derivatives, shaped `(entries, ...)`.

        `inputs`, shaped `(reads + 2 * axes, ...)`, has the values of the reads, the positions and the normals.
        """
        flat, length = inputs.reshape(len(inputs), -1), self._chunk_length
        outputs = np.empty((len(self.terms) + len(self.entries), flat.shape[1]))
        for start in range(0, flat.shape[1], length):
            chunk, count = np.empty((len(flat), length)), min(length, flat.shape[1] - start)
            chunk[:, :count], chunk[:, count:] = flat[:, start : start + count], flat[:, start, None]
            outputs[:, start : start + count] = np.asarray(self._linearize_chunk(chunk, coefficients))[:, :count]
        outputs = outputs.reshape(-1, *inputs.shape[1:])
        return outputs[: len(self.terms)], outputs[len(self.terms) :]
