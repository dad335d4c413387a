"""Point sets on the unit cube, and their placement on faces of a box. All are shaped `(axes, points)`."""

import warnings
from collections.abc import Sequence
from functools import cache
from math import prod
from types import ModuleType
from typing import Any

import numpy as np

from pdedsl.geometry.box import Coordinate, Face


@cache
def _golden_steps(axes: int) -> np.ndarray:
    """Powers of the root of `x^(axes + 1) = x + 1`, which generalises the golden ratio."""
    root = 2.0
    for _ in range(60):
        root = (1 + root) ** (1 / (axes + 1))
    return root ** -np.arange(1.0, axes + 1)


def lattice(rng: np.random.Generator, axes: int, count: int) -> np.ndarray:
    """Evenly spread points under a random shift: each draw is new, and has no clumps or gaps."""
    if axes > 4:  # Further up, the sequence shows stripes at the sizes used here.
        return random(rng, axes, count)
    evenly = np.vstack([np.arange(count) / count, _golden_steps(max(axes - 1, 1))[:, None] * np.arange(count)])
    return (evenly[:axes] + rng.random((axes, 1))) % 1


def random(rng: np.random.Generator, axes: int, count: int) -> np.ndarray:
    return rng.random((axes, count))


def sobol(rng: np.random.Generator, axes: int, count: int) -> np.ndarray:
    from scipy.stats import qmc

    with warnings.catch_warnings(action="ignore"):  # SciPy would like a power of two.
        return qmc.Sobol(axes, seed=rng).random(count).T


def grid(rng: np.random.Generator, axes: int, count: int) -> np.ndarray:
    """The regular grid, ends included, with the same number of points along each axis and about `count` in all."""
    return tensor([np.linspace(0, 1, max(2, round(count ** (1 / axes))))] * axes)


def tensor(lines: Sequence[np.ndarray]) -> np.ndarray:
    """Every combination of one value from each line."""
    combinations = np.array(np.meshgrid(*lines, indexing="ij"))
    return combinations.reshape(len(lines), prod(len(line) for line in lines))


def toward_ends(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Crowds numbers toward 0 and 1, where a fit is least constrained. Also gives the length that each stands for."""
    pull = 0.9
    return unit - pull * np.sin(2 * np.pi * unit) / (2 * np.pi), 1 - pull * np.cos(2 * np.pi * unit)


def free_axes(coordinates: Sequence[Coordinate], face: Face) -> list[int]:
    return [axis for axis, coordinate in enumerate(coordinates) if coordinate.name not in dict(face.pins)]


def place(xp: ModuleType, coordinates: Sequence[Coordinate], face: Face, unit: Any) -> tuple[Any, np.ndarray]:
    """Points and outward normals on a face, from unit points that have one row for each of its free axes."""
    pins, rows, count = dict(face.pins), iter(unit), unit.shape[1]
    points = [
        xp.full(count, float(pins[c.name])) if c.name in pins else c.lower + (c.upper - c.lower) * next(rows)
        for c in coordinates
    ]
    closed, outward = face.normal or (None, 0)
    return xp.stack(points), np.outer([outward * (c.name == closed) for c in coordinates], np.ones(count))
