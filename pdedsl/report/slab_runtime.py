"""The loss of a structured network in plain JAX. `Solution.loss` calls it, and generated modules include its source.

It must therefore import nothing from pdedsl. `slab_segments.py` builds its data.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import legendre

# A segment is a run of consecutive time slabs with the same features in space. A steady problem is one slab with one
# node. Coefficients are shaped (..., elements, features) in a space of cells, and (..., *features) on a grid.
Record = Mapping[str, Any]


def tabulate_legendre(x: np.ndarray, count: int, order: int) -> np.ndarray:
    """Return a derivative of the Legendre polynomials of mean square 1 on [-1, 1], shaped (*x.shape, count)."""
    series = legendre.legder(np.diag(np.sqrt(2 * np.arange(count) + 1.0)), order)
    return legendre.legvander(x, len(series) - 1) @ series


def evaluate_legendre(x: jax.Array, count: int) -> jax.Array:
    """Return the same polynomials at one traced point, by Bonnet's recurrence."""

    def advance(pair: tuple[jax.Array, jax.Array], degree: jax.Array) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
        previous, current = pair
        following = ((2 * degree + 1) * x * current - degree * previous) / (degree + 1)
        return (current, following), current * jnp.sqrt(2 * degree + 1)

    return jax.lax.scan(advance, (jnp.zeros_like(x), jnp.ones_like(x)), jnp.arange(count, dtype=x.dtype))[1]


def get_waves(kind: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rates and the amplitudes of the features `amplitude * exp(rate * (x + 1))` of a periodic axis."""
    if kind == "fourier":
        return 1j * np.pi * np.fft.ifftshift(np.arange(count) - count // 2), np.ones(count)
    return 1j * np.pi * np.arange(count), np.where(np.arange(count), np.sqrt(2), 1)


def read_cells(space: Record, group: Record, read: Record, coefficients: jax.Array) -> jax.Array:
    """Return a space derivative at the points of a group, shaped (nodes, blocks, points)."""
    elements, features = group["elements"][read["side"]], np.ones(1)
    for x, degrees, order in zip(
        group["local_points"][read["side"]], space["exponents"].T, read["orders"], strict=True
    ):
        features = features * tabulate_legendre(x, degrees.max() + 1, order)[..., degrees]
    widths = space["upper"][:, elements] - space["lower"][:, elements]
    factors = ((2 / widths) ** np.array(read["orders"])[:, None]).prod(axis=0)
    return jnp.einsum("nbf,bpf->nbp", coefficients[:, elements], features) * factors[:, None]


def read_grid(space: Record, group: Record, read: Record, coefficients: jax.Array) -> jax.Array:
    """Return a space derivative on the tensor grid of a group, shaped (nodes, *points along each axis)."""
    for axis, (kind, x, order) in enumerate(zip(space["kinds"], group["local_points"], read["orders"], strict=True)):
        series = jnp.moveaxis(coefficients, 1 + axis, -1) * (2 / (space["upper"][axis] - space["lower"][axis])) ** order
        if kind == "legendre":
            values = series @ tabulate_legendre(x, series.shape[-1], order).T.astype(series.dtype)
        else:
            rates, amplitudes = get_waves(kind, series.shape[-1])
            if len(x) == 1:
                values = (series * amplitudes * rates**order) @ np.exp(np.outer(rates, x + 1))
            else:
                amplitudes[-1] /= 2 if kind == "half_fourier" else 1  # An inverse real FFT counts this mode once.
                values = jnp.fft.ifft(series * (amplitudes * rates**order), len(x), -1, "forward")
        coefficients = jnp.moveaxis(values, -1, 1 + axis)
    return coefficients.real


def transfer_state(transfer: Record, state: jax.Array, shape: Sequence[int]) -> jax.Array:
    """Return the L2 projection of the state on the next space, by a block-sparse matrix."""
    matrices = transfer["matrices"]
    sources = state.reshape(*state.shape[:2], -1, matrices.shape[1])[:, :, transfer["sources"]]
    products = jnp.einsum("oubf,bfg->oubg", sources, jnp.asarray(matrices, state.dtype)[transfer["matrix_indices"]])
    targets = jnp.zeros((*state.shape[:2], *shape), products.dtype).reshape(*state.shape[:2], -1, matrices.shape[2])
    return targets.at[:, :, transfer["targets"]].add(products).reshape(*state.shape[:2], *shape)


def mix_nodes(matrix: Any, coefficients: jax.Array) -> jax.Array:
    return jnp.einsum("mn,un...->um...", jnp.asarray(matrix, coefficients.dtype), coefficients)


def march(segments: Sequence[Record], params: jax.Array) -> Iterator[tuple[Record, jax.Array, jax.Array]]:
    """Yield each segment with the states of its slabs, and the time derivatives of the unknowns at their nodes.

    A time derivative is that of the polynomial through the state and the nodes (Radau IIA). The last node is the end
    of the slab, and its derivatives are handed on as the state of the next.
    """
    padded, state = jnp.concatenate([jnp.zeros(1), params]), jnp.zeros(0)
    for segment in segments:
        parts = padded[segment["indices"]]
        series = parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0]
        if "initial_state" in segment:
            state = jnp.asarray(segment["initial_state"], series.dtype)
        else:
            state = transfer_state(segment["transfer"], state, series.shape[3:])

        def advance(state: jax.Array, slab: Any, segment: Record = segment) -> tuple[jax.Array, Any]:
            coefficients, length = slab
            derivatives = [mix_nodes(segment["to_nodes"], coefficients)]
            for order in range(segment["time_order"]):
                derivatives.append(mix_nodes(segment["derivative"] / length, derivatives[-1] - state[order][:, None]))
            stacked = jnp.stack(derivatives)
            return stacked[: len(state), :, -1], (state, stacked)

        state, (states, derivatives) = jax.lax.scan(advance, state, (series, segment["ends"] - segment["starts"]))
        yield segment, states, derivatives


def compute_row_loss(
    space: Record, group: Record, row: Record, formula: Callable, derivatives: jax.Array, times: Any, factors: Any
) -> jax.Array:
    """Return the loss of one residual on one group of points in one slab. `factors` are the inverse row scales."""
    evaluate = read_cells if "exponents" in space else read_grid
    values = [evaluate(space, group, read, derivatives[read["time_order"], read["unknown"]]) for read in row["reads"]]
    column = (-1, *[1] * (values[0].ndim - 1))
    point = [times.reshape(column) if position is None else position for position in group["positions"]]
    if group["is_gauge"]:  # The level of an unknown at one point counts in the units of that unknown.
        tangents = [jnp.ones_like(values[0])]
        residual = jnp.divide(*jax.jvp(lambda each: formula(each, point, group["normals"]), (values,), (tangents,)))
    else:
        residual = formula(values, point, group["normals"])
    weights = group["point_weights"]
    rows = jnp.where(factors > 0, residual, 0) * factors * np.sqrt(group["node_weights"].reshape(column) * weights)
    if group["mean_weight"] != 1:  # The mean over each block counts that many times.
        vectors = np.sqrt(weights / (weights.sum(axis=-1, keepdims=True) + 1e-300))
        rows += (group["mean_weight"] - 1) * (rows * vectors).sum(axis=-1, keepdims=True) * vectors
    return (rows**2).sum()


def compute_term_losses(
    segments: Sequence[Record], formulas: Mapping[str, Callable], params: jax.Array
) -> dict[str, jax.Array]:
    """Return each term's part of the loss, summed over the slabs."""
    losses: dict[str, Any] = {}
    for segment, _, derivatives in march(segments, params):
        for group in segment["groups"]:
            for row in group["rows"]:
                compute = partial(compute_row_loss, segment["space"], group, row, formulas[row["label"]])
                by_slab = jax.vmap(compute)(derivatives, segment["times"], row["factors"])
                losses[row["label"]] = losses.get(row["label"], 0) + by_slab.sum()
    return losses


def compute_jump(values: Sequence[jax.Array], point: Any, normal: Any) -> jax.Array:
    """Return the jump across a face between two cells."""
    return values[0] - values[1]


def evaluate_space(space: Record, coefficients: jax.Array, point: jax.Array, material: Any) -> jax.Array:
    """Return all unknowns at one point in space, from coefficients shaped (unknowns, *features)."""
    if "exponents" in space:
        local = (2 * point[:, None] - space["lower"] - space["upper"]) / (space["upper"] - space["lower"])
        element = jnp.argmin(jnp.where(space["materials"] == material, abs(local).max(axis=0), jnp.inf))
        pairs = zip(local[:, element], space["exponents"].T, strict=True)
        tables = [evaluate_legendre(x, degrees.max() + 1)[degrees] for x, degrees in pairs]
        return coefficients[:, element] @ jnp.stack(tables).prod(axis=0)
    local = (2 * point - space["lower"] - space["upper"]) / (space["upper"] - space["lower"])
    for axis, kind in reversed(list(enumerate(space["kinds"]))):
        if kind == "legendre":
            coefficients = coefficients @ evaluate_legendre(local[axis], coefficients.shape[-1]).astype(
                coefficients.dtype
            )
        else:
            rates, amplitudes = get_waves(kind, coefficients.shape[-1])
            coefficients = coefficients @ (amplitudes * jnp.exp(rates * (local[axis] + 1)))
    return coefficients.real


def evaluate_solution(
    segments: Sequence[Record], time_axis: int | None, params: jax.Array, point: jax.Array, material: Any
) -> jax.Array:
    """Return all unknowns at one point. In time, each is the polynomial through a slab's state and its nodes."""
    time = jnp.zeros(()) if time_axis is None else point[time_axis]
    space_point = point if time_axis is None else jnp.delete(point, time_axis)
    candidates, distances = [], []
    for segment, states, derivatives in march(segments, params):
        local = 2 * (time - segment["starts"]) / (segment["ends"] - segment["starts"]) - 1
        slab, to_series = jnp.argmin(abs(local)), segment["to_series"]
        values = jnp.concatenate([states[slab, 0][:, None], derivatives[slab, 0]], axis=1)
        polynomials = evaluate_legendre(local[slab], to_series.shape[1])
        coefficients = jnp.einsum("un,un...->u...", (polynomials @ to_series).astype(values.dtype), values)
        candidates.append(evaluate_space(segment["space"], coefficients, space_point, material))
        distances.append(abs(local[slab]))
    return jnp.stack(candidates)[jnp.argmin(jnp.stack(distances))]
