"""Layers of sines at a given resolution: their size, points and weights."""

from dataclasses import replace

import numpy as np

from pdedsl.lowering.emphasis import Emphasis
from pdedsl.lowering.objective import Collocation
from pdedsl.lowering.sampler import Sampler
from pdedsl.lowering.system import System
from pdedsl.networks.ansatz import Ansatz, Units
from pdedsl.networks.sines import SineNetwork
from pdedsl.networks.warps import Focus, Warp
from pdedsl.posedness.levels import emphasis_around, holding_points
from pdedsl.solving import architectures
from pdedsl.solving.patches import copies, patchwork
from pdedsl.solving.plan import Plan
from pdedsl.solving.profile import AxisResolution, Resolution

_ROWS_PER_PARAMETER, _ROWS_IN_A_CUBE = 2.0, 3.2
"""With fewer, a layer swings between the points near the edges of a cube. A shape has points of its own for those."""


def cornered(plan: Plan, tol: float, features: float) -> Resolution:
    """Foci on the corners where the solution jumps, and half as many features again for each."""
    resolution = []
    for axis, (c, share) in enumerate(zip(plan.system.model.coordinates, plan.corners.unresolved(tol), strict=True)):
        places = {place for pins in plan.corners.pins if axis in pins for place in _inner(plan, axis, pins[axis])}
        foci = tuple(Focus(place, float(share)) for place in sorted(places))
        resolution.append(AxisResolution(features * (1 + len(foci) / 2), Warp(foci, periodic=c.periodic)))
    return tuple(resolution)


def _inner(plan: Plan, axis: int, at: float) -> list[float]:
    """A place along an axis as the layer of each material that holds it sees it."""
    terrain, coordinate = plan.system.terrain, plan.system.model.coordinates[axis]
    if not terrain:
        return [2 * (at - coordinate.lower) / (coordinate.upper - coordinate.lower) - 1]
    places = [round((at - centres[axis]) / radii[axis], 6) for centres, radii in map(terrain.box_of, terrain.materials)]
    return [float(place) for place in places if abs(place) <= 1]


def affordable(plan: Plan, resolution: Resolution) -> Resolution:
    """The resolution, lowered if need be until its layer can be factorised."""
    excess = (
        architectures.width_for(resolution) * len(plan.system.model.unknowns) * copies(plan.system) / plan.most_dense
    )
    shrink = max(excess, 1) ** (-1 / len(resolution))
    return tuple(replace(each, features=shrink * each.features) for each in resolution)


def resolved_objective(
    plan: Plan, system: System, resolution: Resolution, units: Units, rng: np.random.Generator
) -> Collocation:
    """A sine layer for the system, with residuals scaled to the detail that is resolved there."""
    dimensions, warps = architectures.dimensions(resolution), tuple(axis.warp for axis in resolution)
    width = architectures.width_for(resolution)
    bandwidth = architectures.bandwidths(system, width, dimensions, [axis.digits for axis in resolution])
    sines = SineNetwork(architectures.waves(system, width, bandwidth, rng), len(units.sizes), warps)
    network = patchwork(system, units, sines) if system.terrain else sines
    rows = _ROWS_IN_A_CUBE if len(resolution) == 3 and not system.terrain else _ROWS_PER_PARAMETER
    count = round(rows * width * (len(system.terrain.materials) if system.terrain else 1)) + 50
    emphasis = Emphasis(system, units, None, is_by_material=False) if system.terrain else None
    sampler = Sampler(system, "adaptive", count, crowds_ends=True, warps=warps, proportions=tuple(dimensions))
    wavenumbers = np.array([warp.length / 2 if warp.foci else np.pi / 2 for warp in warps])
    defaults = {"equation": 1.0, "condition": max(1.0, float((bandwidth / wavenumbers).max()))}
    weights = np.array([term.weight or defaults[term.kind] for term in system.model.terms])
    # In a strip along a wall, the viscous terms would otherwise be scaled so that they hide the pressure.
    held = holding_points(plan.system)

    def discount(points: np.ndarray) -> np.ndarray:
        return plan.corners.distance(points) * emphasis_around(plan.system, held, points)

    is_isotropic = bool(held)
    ansatz, scales = Ansatz(network, units), np.ones(len(weights))
    return Collocation(
        system,
        ansatz,
        sampler,
        scales,
        weights,
        wavenumbers,
        discount,
        is_isotropic=is_isotropic,
        emphasis=emphasis,
    )
