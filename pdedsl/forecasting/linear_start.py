"""A network's normalisation and its best linear fit, from what it reads and what it ought to return."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from pdedsl.forecasting.designs import Design
from pdedsl.forecasting.ridge import Moments
from pdedsl.forecasting.targets import Target
from pdedsl.networks.grids import Layout
from pdedsl.networks.surrogate import Reader, Surrogate, to_modes, with_ones

_POINTS = 40_000
"""How many points of a grid a stencil is fitted to, at least."""
_BLOCK_POINTS = 8192
_MOST_FEATURES = 512
_PROBE_POINTS, _PROBE_FEATURES = 6000, 16
_FAINTEST = 1e-7
"""Directions in which the inputs vary less than this, beside the strongest, are not read at all."""
_FLOORS = (0.01, 0.1)
"""Whitening raises no direction by more than one over this: for vectors, and for the more redundant stencils."""


def linear_start(design: Design, layout: Layout, target: Target, is_scaled: bool) -> Surrogate:
    shape, shapes = target.values.shape[1:], tuple(argument.shape[1:] for argument in target.arguments)
    reader = Reader(layout, shapes, design.first_kernel, np.zeros(1), np.ones(1), None, design.has_potentials)
    channels = reader.channels(np, target.arguments)
    values, weights = (layout.to_channels(np, [each], [shape]) for each in (target.values, target.weights))
    axes, outputs = tuple(range(channels.ndim - 1)), values.shape[-1]
    centres, spreads = channels.mean(axes), np.where(np.ptp(channels, axes) > 0, channels.std(axes), 1.0)
    if not is_scaled:
        centres, spreads = np.zeros_like(centres), np.ones_like(spreads)
    reader = replace(reader, centres=centres, spreads=spreads)
    channels = (channels - centres) / spreads
    multipliers = None
    if design.is_operator and layout.periodic:
        multipliers = fit_by_mode(layout, lambda block: with_ones(np, channels[block]), values)
        mapped = to_modes(np, layout, with_ones(np, channels)) @ multipliers
        values = values - np.fft.irfftn(np.moveaxis(mapped, -2, 0), layout.grid, layout.axes)
    some = slice(max(32, _POINTS // layout.points))
    features = reader.features(np, channels[some])
    features, values, weights = (each.reshape(-1, each.shape[-1]) for each in (features, values[some], weights[some]))
    if is_scaled and design.module is None:
        reader = replace(reader, whitening=_whitening(features, _FLOORS[design.first_kernel > 1]))
        features = features @ reader.whitening
    linear, sizes = _weighted_fit(with_ones(np, features), values, weights)
    sizes = sizes if is_scaled else np.ones(outputs)
    body, description = design.body(layout, features.shape[1], outputs)
    scaled = None if multipliers is None else multipliers / sizes
    return Surrogate(description, reader, body, shape, sizes, linear / sizes, scaled)


def quadratic_misfit(network: Surrogate, target: Target) -> float:
    """What a quadratic in its strongest features leaves of the target: a quick look at whether those can tell it."""
    reader, layout = network.reader, network.layout
    some = slice(max(16, _PROBE_POINTS // layout.points))
    features = reader.features(np, reader.channels(np, [argument[some] for argument in target.arguments]))
    values = layout.to_channels(np, [target.values[some]], [network.shape])
    features, values = (each.reshape(-1, each.shape[-1]) for each in (features, values))
    rows = np.random.default_rng(0).permutation(len(values))[:_PROBE_POINTS]
    features, values = features[rows], values[rows]
    first, second = np.triu_indices(min(features.shape[1], _PROBE_FEATURES))
    columns = with_ones(np, features, features[:, first] * features[:, second])
    return float(np.linalg.norm((values - columns @ Moments.of(columns, values).solve()) / values.std(axis=0)))


def fit_by_mode(layout: Layout, sources: Callable[[slice], np.ndarray], values: np.ndarray) -> np.ndarray:
    """The best linear map from sources to values in each mode. Sources are made in blocks that stay in cache."""
    step = max(4, _BLOCK_POINTS // layout.points)
    blocks = [slice(start, start + step) for start in range(0, len(values), step)]
    moments = (Moments.of(to_modes(np, layout, sources(each)), to_modes(np, layout, values[each])) for each in blocks)
    return reduce(add, moments).solve()


def _whitening(features: np.ndarray, floor: float) -> np.ndarray:
    """To principal components of about equal size, whose mean square norm is 1."""
    rows = features[: max(_MOST_FEATURES, 2_000_000_000 // features.shape[1] ** 2)]
    _, sizes, directions = np.linalg.svd(np.linalg.qr(rows, "r") / np.sqrt(len(rows)), full_matrices=False)
    if not sizes[0]:
        return directions[:1].T
    sizes = sizes[sizes > _FAINTEST * sizes[0]][:_MOST_FEATURES]
    factors = 1 / np.hypot(sizes, floor * sizes[0])
    return directions[: len(sizes)].T * factors / np.linalg.norm(sizes * factors)


def _weighted_fit(columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The solution and the size of what it leaves, for each output."""
    weights = np.where(weights.any(axis=0), weights, 1.0)
    roots = np.sqrt(weights / weights.mean(axis=0))
    means = (roots**2 * values).mean(axis=0)
    is_alike = np.allclose(roots, roots[:, :1], rtol=1e-3)
    parts = [slice(None)] if is_alike else [slice(output, output + 1) for output in range(values.shape[1])]
    solution = np.hstack(
        [Moments.of(roots[:, part][:, :1] * columns, (roots * (values - means))[:, part]).solve() for part in parts]
    )
    solution[-1] += means
    left, whole = (np.sqrt(np.mean((roots * each) ** 2, axis=0)) for each in (values - columns @ solution, values))
    return solution, np.where(whole > 0, np.maximum(left, 1e-6 * whole), 1.0)
