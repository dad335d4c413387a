"""A solution along lines in the direction of one axis, and how compactly a warp of that axis would describe it."""

from dataclasses import dataclass

import numpy as np

from pdedsl.geometry.box import Face
from pdedsl.geometry.sampling import lattice, toward_ends
from pdedsl.lowering.fields import Field
from pdedsl.lowering.terrain import Terrain
from pdedsl.networks.ansatz import Units
from pdedsl.networks.trigonometry import cos_sin
from pdedsl.networks.warps import Focus, Warp

_LINES = 16
_PEAKED = 2.5
"""The finest part of a solution has a place only if it is this many times as large there as elsewhere."""


@dataclass(frozen=True)
class AxisResolution:
    features: float
    """The number of polynomials, or of waves if the axis is periodic, that a layer can stand in for."""
    warp: Warp
    digits: float = 14.0
    """How many it is to be good for. Each takes further features to serve the ends."""


Resolution = tuple[AxisResolution, ...]


class Profile:
    """The lines as series of Chebyshev polynomials in the warped coordinate, or of whole waves if it is periodic.

    Both are Fourier series in an angle: the coordinate is its cosine, or is proportional to it.
    """

    def __init__(
        self,
        field: Field,
        units: Units,
        resolution: Resolution,
        axis: int,
        rng: np.random.Generator,
        terrain: Terrain | None = None,
    ) -> None:
        self.own = resolution[axis]
        self._is_periodic = self.own.warp.periodic
        self._count = max(32, 2 * round(0.75 * self.own.features))
        across = (
            2 * toward_ends(lattice(rng, len(resolution) - 1, _LINES if len(resolution) > 1 or terrain else 1))[0] - 1
        )
        others = [each.warp for each in resolution[:axis] + resolution[axis + 1 :]]
        rows = [np.repeat(warp.inverse(row), self._count) for warp, row in zip(others, across, strict=True)]
        rows.insert(axis, np.tile(self._nodes(self.own.warp), across.shape[1]))
        zeroth = (0,) * len(resolution)
        points = units.centres[:, None] + units.radii[:, None] * np.array(rows)
        values = field(_in_materials(terrain, np.array(rows), self._count) if terrain else points, [zeroth])[zeroth]
        lines = np.nan_to_num(values / units.sizes[:, None]).reshape(-1, self._count)
        self._series = self._transform(lines / np.sqrt(across.shape[1]))

    def need(self, level: float, warp: Warp) -> float:
        """The features that leave out no more than `level`, after this warp."""
        tails = _tails(self._resampled(warp))
        counts = np.arange(len(tails)) * (1 + self._is_periodic)
        return float(np.interp(-np.log(level), -np.log(tails + 1e-300), counts))

    def left_out(self, share: float) -> float:
        """What the solution has beyond this share of its own features."""
        tails = _tails(self._series)
        return float(tails[min(round(share * self.own.features / (1 + self._is_periodic)), len(tails) - 1)])

    def peaks(self, level: float, warp: Warp) -> list[Focus]:
        """Where the part of the solution that is hardest to resolve down to `level` is concentrated, if anywhere."""
        series = self._resampled(warp)
        cut = max(3, int(0.7 * np.searchsorted(-_tails(series), -level)))
        finest = np.where(np.arange(series.shape[1]) >= cut, series, 0)
        envelope = np.linalg.norm(np.fft.ifft(finest, (2 if self._is_periodic else 4) * self._count), axis=0)
        if envelope.max() < _PEAKED * np.median(envelope):
            return []
        angles = np.linspace(0, 2 * np.pi, len(envelope), endpoint=False)
        is_peak = envelope >= np.max([np.roll(envelope, 1), np.roll(envelope, -1)], axis=0, initial=envelope.max() / 3)
        return [
            self._focus(warp, angle, 2 / cut) for angle in angles[is_peak] if self._is_periodic or angle < np.pi + 1e-9
        ]

    def _focus(self, warp: Warp, angle: float, blur: float) -> Focus:
        is_at_end = not self._is_periodic and min(angle, np.pi - angle) < 1.5 * blur
        around = (np.pi * round(angle / np.pi) if is_at_end else angle) + np.array([-blur, 0, blur])
        x = warp.inverse(np.clip(around / np.pi - 1, -1, 1) if self._is_periodic else np.cos(around))
        return Focus(float(np.round(x[1]) if is_at_end else x[1]), 2 * float(np.abs(x - x[1]).max()))

    def _nodes(self, warp: Warp) -> np.ndarray:
        steps = np.arange(self._count)
        if self._is_periodic:
            return warp.inverse(2 * steps / self._count - 1)
        return warp.inverse(np.cos(np.pi * steps / (self._count - 1)))

    def _transform(self, values: np.ndarray) -> np.ndarray:
        whole = values if self._is_periodic else np.hstack([values, values[:, -2:0:-1]])
        series = np.fft.rfft(whole) * 2 / whole.shape[1]
        series[:, [0, -1]] /= 2
        return series

    def _resampled(self, warp: Warp) -> np.ndarray:
        """The series after another warp."""
        if warp == self.own.warp:
            return self._series
        warped = self.own.warp.derivatives(np, self._nodes(warp), 0)[0].clip(-1, 1)
        angles = np.pi * (warped + 1) if self._is_periodic else np.arccos(warped)
        cos, sin = cos_sin(np, np.outer(np.arange(self._series.shape[1]), angles))
        return self._transform(self._series.real @ cos - self._series.imag @ sin)


def _in_materials(terrain: Terrain, rows: np.ndarray, count: int) -> np.ndarray:
    """Lines of `count` points, each within one material and through a point of the shape."""
    inside = terrain.layout.evenly(Face(), 8 * _LINES).positions
    lines = rows.shape[1] // count
    through = np.repeat(inside[:, np.arange(lines) * (inside.shape[1] - 1) // max(lines - 1, 1)], count, axis=1)
    centres, radii = terrain.boxes_at(through)
    return np.where(np.isin(np.arange(len(rows)), list(terrain.fixed_axes))[:, None], through, centres + radii * rows)


def _tails(series: np.ndarray) -> np.ndarray:
    """For each term of the series, the norm of it and all later ones."""
    return np.sqrt(np.cumsum((np.abs(series) ** 2).sum(axis=0)[::-1])[::-1] / 2)
