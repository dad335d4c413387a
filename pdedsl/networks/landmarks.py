"""Where a network is able to vary faster than elsewhere. Whoever checks it must look that closely there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdedsl.networks.ansatz import Ansatz
from pdedsl.networks.cells import CellNetwork
from pdedsl.networks.patchwork import Patchwork
from pdedsl.networks.products import Products
from pdedsl.networks.separable import SeparableNetwork
from pdedsl.networks.sines import SineNetwork
from pdedsl.networks.warps import Warp
from pdedsl.networks.windows import Windows

Landmarks = Sequence[tuple[int, np.ndarray]]
"""Axes, each with rising places along it between which the network's scale of detail stays about the same."""


def landmarks_of(ansatz: Ansatz) -> Landmarks:
    network, units = ansatz.network, ansatz.units
    if isinstance(network, CellNetwork | SeparableNetwork):
        edges = [np.unique(pair) for pair in zip(network.lower.T, network.upper.T, strict=True)]
        return [(axis, places) for axis, places in enumerate(edges) if len(places) > 2]
    if isinstance(network, Windows):
        return [(network.axis, network.edges), *(each for piece in network.pieces for each in landmarks_of(piece))]
    if isinstance(network, Patchwork):
        return [each for patch in network.patches for each in landmarks_of(patch.ansatz)]
    return [
        (axis, units.centres[axis] + units.radii[axis] * _steps(warp))
        for axis, warp in enumerate(network.warps if isinstance(network, SineNetwork | Products) else ())
        if warp.foci
    ]


def _steps(warp: Warp) -> np.ndarray:
    """One for each factor of e in the distance from a focus. The even part of a warp changes no scale."""
    graded = replace(warp, evenness=min(warp.evenness, 2.0))
    return graded.inverse(np.linspace(-1, 1, round(graded.length) + 2))
