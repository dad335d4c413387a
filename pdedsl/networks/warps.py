"""A fixed layer of arctangents that stretches an axis around some places, so that what follows resolves them finely."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb, prod
from types import ModuleType
from typing import NamedTuple

import numpy as np

from pdedsl.networks.base import Array, Jets, Orders, lower_orders

_RUNG = 3.0
"""Arctangents whose widths grow by this factor add up to a logarithm. Saved results depend on it."""


class Focus(NamedTuple):
    centre: float
    width: float


@dataclass(frozen=True)
class Warp:
    """A rising map of [-1, 1] onto itself.

    Up to a factor, its slope is `evenness` plus, for each focus, one over the distance from it, or over its width
    when nearer than that. Layers and singularities of any width are smooth functions of such a coordinate.
    """

    foci: tuple[Focus, ...] = ()
    evenness: float = 1.0
    periodic: bool = False

    @cached_property
    def rungs(self) -> np.ndarray:
        rungs = [
            (centre, width * _RUNG**rung)
            for centre, width in self.foci
            for rung in range(max(1, int(np.log(3 / self.evenness / width) / np.log(_RUNG)) + 1))
        ]
        return np.array(rungs).reshape(-1, 2).T[:, :, None]

    @cached_property
    def _ends(self) -> np.ndarray:
        return self._unscaled(np, np.array([-1.0, 1.0]), 0)[0]

    @cached_property
    def length(self) -> float:
        """The range before it is scaled back to [-1, 1]: a unit for each factor of e in the distance from a focus."""
        return float(np.ptp(self._ends))

    def derivatives(self, xp: ModuleType, x: Array, highest: int) -> list[Array]:
        """The map and its derivatives."""
        value, *slopes = (2 / self.length * each for each in self._unscaled(xp, x, highest))
        return [value - (2 / self.length * self._ends[0] + 1), *slopes]

    def _unscaled(self, xp: ModuleType, x: Array, highest: int) -> list[Array]:
        """An arctangent's slope is the imaginary part of a pole `1/z`, or of a cotangent if it repeats."""
        centres, widths = self.rungs
        away, rate = x - centres, np.pi / 2 * self.periodic
        if self.periodic:
            turns = xp.round(away / 2)
            away, widths = xp.tan(rate * (away - 2 * turns)), np.tanh(rate * widths)
        angles = xp.arctan(away / widths) + (np.pi * turns if self.periodic else 0)
        poles = []
        if highest:  # The cotangent comes from the addition theorem, since NumPy's complex one is slow.
            poles.append((rate + 1j * rate * widths * away if self.periodic else 1) / (away - 1j * widths))
        for order in range(highest - 1):
            square = sum(comb(order, part) * poles[part] * poles[order - part] for part in range(order + 1))
            poles.append(-square - rate**2 * (order == 0))
        sums = [2 / np.pi * np.log(_RUNG) * each.sum(axis=0) for each in (angles, *(pole.imag for pole in poles))]
        return [each + self.evenness * even for each, even in zip(sums, [x, 1, *[0] * highest], strict=False)]

    def inverse(self, warped: np.ndarray) -> np.ndarray:
        if not self.foci:
            return warped
        x = np.interp(warped, *self._table)
        for _ in range(3):
            value, slope = self.derivatives(np, x, 1)
            x = x - (value - warped) / slope
        return x.clip(-1, 1)

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        nodes = [np.linspace(-1, 1, 33)]
        for centre, width in self.foci:
            reach = np.arcsinh(1 / width)
            nodes.append((centre + width * np.sinh(np.linspace(-reach, reach, 2 * int(3 * reach) + 3)) + 1) % 2 - 1)
        x = np.unique(np.concatenate(nodes))
        return self.derivatives(np, x, 0)[0], x


def stretching(warps: Sequence[Warp], points: np.ndarray) -> np.ndarray:
    """Each warp's slope at each point."""
    slopes = np.ones_like(points)
    for axis, warp in enumerate(warps):
        if warp.foci:
            slopes[axis] = warp.derivatives(np, points[axis], 1)[1]
    return slopes


class Warped:
    """Points after one warp for each axis, and the chain rule back from derivatives along the warped axes."""

    def __init__(self, xp: ModuleType, warps: Sequence[Warp], points: Array, orders: Iterable[Orders]) -> None:
        self._factors: dict[int, dict[tuple[int, int], Array]] = {}
        rows = list(points)
        for axis, (warp, highest) in enumerate(zip(warps, map(max, zip(*orders, strict=True)), strict=False)):
            if warp.foci:
                derivatives = warp.derivatives(xp, points[axis], highest)
                rows[axis], self._factors[axis] = derivatives[0], _bell_polynomials(derivatives)
        self.points = xp.stack(rows) if self._factors else points

    def chain(self, orders: Orders) -> Iterator[tuple[Orders, Array]]:
        """The derivatives along the warped axes that make up this one, each with its factor."""
        for inner in lower_orders(orders) if self._factors else [orders]:
            pairs = list(enumerate(zip(orders, inner, strict=True)))
            if all(
                pair in self._factors[axis] if axis in self._factors else len(set(pair)) == 1 for axis, pair in pairs
            ):
                yield inner, prod(self._factors[axis][pair] for axis, pair in pairs if axis in self._factors)


class WarpedLayer(ABC):
    """A layer behind one warp for each axis or none at all."""

    warps: tuple[Warp, ...]

    def init(self, normals: Array) -> Array:
        return 0 * normals

    def jets(self, xp: ModuleType, params: Array, points: Array, orders: Iterable[Orders]) -> Jets:
        if not self.warps:
            return self._plain_jets(xp, params, points, orders)
        warped = Warped(xp, self.warps, points, orders := list(orders))
        chains = {order: dict(warped.chain(order)) for order in orders}
        jets = self._plain_jets(xp, params, warped.points, sorted(set().union(*chains.values())))
        return {order: sum(by * jets[inner] for inner, by in chain.items()) for order, chain in chains.items()}

    def row_gradients(self, xp: ModuleType, params: Array, points: Array, cotangents: Jets) -> Array:
        warped, pulled = Warped(xp, self.warps, points, cotangents), dict[Orders, Array]()
        for order, weights in cotangents.items():
            for inner, by in warped.chain(order):
                pulled[inner] = pulled.get(inner, 0) + by * weights
        return self._plain_gradients(xp, params, warped.points, pulled)

    @abstractmethod
    def _plain_jets(self, xp: ModuleType, params: Array, points: Array, orders: Iterable[Orders]) -> Jets: ...

    @abstractmethod
    def _plain_gradients(self, xp: ModuleType, params: Array, points: Array, cotangents: Jets) -> Array: ...


def _bell_polynomials(derivatives: Sequence[Array]) -> dict[tuple[int, int], Array]:
    """At `(n, k)`, the factor of the outer function's k-th derivative in the n-th derivative of a composition."""
    bell: dict[tuple[int, int], Array] = {(0, 0): 1.0}
    for n in range(1, len(derivatives)):
        for k in range(1, n + 1):
            bell[n, k] = sum(
                comb(n - 1, i - 1) * derivatives[i] * bell[n - i, k - 1]
                for i in range(1, n + 1)
                if (n - i, k - 1) in bell
            )
    return bell
