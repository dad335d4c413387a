"""Whether a network has the derivatives that an equation takes of it.

Where a derivative jumps, the next one holds a spike that no collocation point sees.
"""

from collections.abc import Iterable

import numpy as np

from pdedsl.networks.base import Network, Orders, closure

_TRIALS, _ZOOMS, _CELLS = 3, 4, 255
_LEAST_JUMP = 1e-6
"""Relative to the size of what jumps. After the zooms, a continuous function is a thousand times below this."""


def first_jump(network: Network, box: np.ndarray, orders: Iterable[Orders]) -> Orders | None:
    """The lowest derivative below `orders` that jumps inside `box`, which holds the two ends of each axis."""
    rng = np.random.default_rng(0)
    start = network.init(rng.normal(size=network.size))
    # Training moves kinks into the domain, and wakes layers that start at zero.
    trials = [start + trial * (start.std() or 1.0) * rng.normal(size=network.size) for trial in range(_TRIALS)]
    for order in sorted(closure(orders), key=sum):
        for axis in np.flatnonzero(order).tolist():
            below = tuple(count - (each == axis) for each, count in enumerate(order))
            for params in trials:
                if _jumps(network, params, rng.uniform(*box.T), axis, box[axis], below, order):
                    return below
    return None


def _jumps(
    network: Network, params: np.ndarray, point: np.ndarray, axis: int, ends: np.ndarray, below: Orders, order: Orders
) -> bool:
    """Closes in on the cell of a line where the rise of `below` differs most from the integral of its slope."""
    points, size = np.repeat(point[:, None], _CELLS + 1, axis=1), 0.0
    for _ in range(_ZOOMS):
        points[axis] = line = np.linspace(ends[0], ends[1], _CELLS + 1)
        jets = network.jets(np, params, points, [below, order])
        values, slopes = jets[below], jets[order]
        size = max(size, np.abs(values).max())
        gaps = np.abs(np.diff(values) - np.diff(line) * (slopes[:, 1:] + slopes[:, :-1]) / 2).max(axis=0)
        ends = line[gaps.argmax() :]
    return bool(gaps.max() > _LEAST_JUMP * size)
