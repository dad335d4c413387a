"""The length of each time slab."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdedsl.analysis.features import FeatureBoxes
from pdedsl.analysis.structure import ProblemStructure
from pdedsl.analysis.symbol import compute_growth_rates
from pdedsl.discretization.time_slab import RadauRule, TimeSlab
from pdedsl.solvers.level import Level

ACCEPTED_RATIO = 2.0
"""A slab is accepted if its indicators are at most this multiple of the tolerance."""
_FIRST_FRACTIONS = {False: 1 / 4, True: 1 / 16}
_MIN_FRACTIONS = {False: 1e-40, True: 1e-10}
"""Of the range, for the first slab and for the shortest: in an ODE, and in a PDE."""
_MAX_GROWTH = 4.0
_TRANSIENT_FRACTION = 0.15
"""Within this fraction of the range from its start, a PDE's tolerance is eased: a short time counts little in L2."""
_MAX_EASED_TOLERANCE = 0.15
_MAX_NOISE = 1e-8
"""An indicator below this that a shorter slab does not lower is rounding."""


@dataclass(eq=False)
class SlabLengthController:
    """Proposes slabs from the start toward `end`, and learns from their indicators in time."""

    structure: ProblemStructure
    features: FeatureBoxes
    coarser: Level | None
    rule: RadauRule
    tolerance: float
    end: float

    def __post_init__(self) -> None:
        assert self.structure.time_axis is not None
        self._axis, self._is_pde = self.structure.time_axis, bool(self.structure.space_axes)
        self.duration = float(self.structure.layout.lengths[self._axis])
        self._length, self._max_growth, self._noise = self.duration * _FIRST_FRACTIONS[self._is_pde], _MAX_GROWTH, 0.0
        self._rejected: tuple[float, float] | None = None
        """The length and the indicator of the last slab from the current time that was too long."""
        self.failure_count = 0
        """The slabs from the current time whose training did not converge."""
        if self.coarser and self._is_pde:
            first = self.coarser.solutions[0 if self.end > self.structure.start else -1]
            if first.time_error > self.coarser.tolerance / 2:  # A rough start, which converges slowly with the length.
                self._length = first.slab.length * min(4 * self.tolerance / first.time_error, 1) ** 0.5

    @cached_property
    def _max_lengths(self) -> np.ndarray:
        """For each slab of the coarser level, the longest that resolves all growth there and is finer than it."""
        assert self.coarser
        edges, node_count = self.coarser.edges, len(self.rule.nodes)
        rates, _ = compute_growth_rates(self.structure, self.coarser.field, (edges[1:] + edges[:-1]) / 2)
        lengths = np.pad(np.diff(edges), 1)  # A slab that was cut short by a breakpoint sets no limit.
        lengths = np.max([lengths[:-2], lengths[1:-1], lengths[2:]], axis=0)
        ratio = 0.8 * node_count / self.coarser.solutions[0].slab.node_count
        return np.minimum(ratio * lengths if self._is_pde else np.inf, node_count / 2 / rates)

    def propose_slab(self, time: float) -> TimeSlab:
        """Return the next slab. It passes no jump in the data, and no narrow feature that its nodes would miss."""
        axis, direction, length = self._axis, np.sign(self.end - time), self._length
        if self.features.lower.size:
            ahead = self.features.select_interval(axis, time, time + direction * length)
            distances = np.maximum(ahead.lower[axis] - time, time - ahead.upper[axis])
            length = np.min(np.maximum(distances, ahead.spacings[axis] * len(self.rule.nodes) / 2), initial=length)
        if self.coarser:
            first, last = np.sort(self.coarser.find_slabs(time + direction * length * np.array([1e-3, 1])))
            edges = self.coarser.edges[first : last + 2]
            distances = np.maximum(edges[:-1] - time, time - edges[1:])
            length = min(length, np.maximum(distances, self._max_lengths[first : last + 1]).min())
        margin, remaining = 1e-11 * max(abs(time), abs(self.end)), abs(self.end - time)
        stops = [at for at in self.structure.breakpoints[axis] if margin < direction * (at - time) < remaining - margin]
        stop = min([*stops, self.end], key=lambda at: abs(at - time))
        count = np.ceil(abs(stop - time) / max(length, self._get_min_length(time)) - 0.05)
        return TimeSlab(time, float(stop if count <= 1 else time + (stop - time) / count), self.rule)

    def _get_min_length(self, time: float) -> float:
        return max(1e-12 * abs(time), _MIN_FRACTIONS[self._is_pde] * self.duration)

    def is_shortest(self, slab: TimeSlab) -> bool:
        return slab.length < 1.2 * self._get_min_length(slab.start)

    def get_tolerance(self, slab: TimeSlab) -> float:
        elapsed = abs(slab.end - self.structure.start) / self.duration
        easing = max(1.0, np.sqrt(_TRANSIENT_FRACTION / elapsed)) if self._is_pde else 1.0
        return max(min(easing * self.tolerance, _MAX_EASED_TOLERANCE), self.tolerance, self._noise)

    def _predict_factor(self, slab: TimeSlab, error: float, tolerance: float) -> float:
        """Return the factor on the length that should just meet `tolerance`."""
        order = float(slab.node_count)
        if self._rejected and slab.length < self._rejected[0] and error > tolerance:  # The data may not be smooth.
            observed = np.log(self._rejected[1] / error) / np.log(self._rejected[0] / slab.length)
            order = float(np.clip(observed + 0.5 * (tolerance > self.tolerance), 0.5, order))
        return float(np.clip(0.9 * (tolerance / (error + 1e-300)) ** (1 / order), 0.03, self._max_growth))

    def record_failure(self, slab: TimeSlab) -> None:
        self.failure_count, self._max_growth, self._rejected = self.failure_count + 1, 1.0, None
        self._length = slab.length / (3 if self.failure_count < 5 else 30)

    def reject_if_too_long(self, slab: TimeSlab, error: float, tolerance: float) -> bool:
        if error <= ACCEPTED_RATIO * tolerance or self.is_shortest(slab):
            self._length = max(self._length, slab.length)
            return False
        if self._rejected and self._rejected[1] / 1.5 < error < _MAX_NOISE:
            self._noise = 2 * error
            return False
        self._length = slab.length * min(self._predict_factor(slab, error, tolerance), 0.8)
        self._rejected = slab.length, error
        return True

    def record_success(self, slab: TimeSlab, error: float, tolerance: float, effort: float, min_growth: float) -> bool:
        """Plan the next length, and return whether it stays the same, which lets a factorization serve again.

        `effort` is that of the training, and `min_growth` the least factor that is worth a change.
        """
        factor = min(self._predict_factor(slab, error, max(tolerance, self._noise)), max(1 / (effort + 1e-9), 0.7))
        is_kept = 0.9 < factor < min_growth < self._max_growth
        was_cut_short = slab.length < self._length / 2 and factor >= 1
        self._length = max(slab.length * (1 if is_kept else factor), self._length * was_cut_short)
        self._max_growth, self._noise = min(1.3 * self._max_growth, _MAX_GROWTH), self._noise / 1.5
        self.failure_count, self._rejected = 0, None
        return is_kept
