"""The hierarchical error estimate: the difference between two levels that share no features and no points."""

from dataclasses import dataclass

import numpy as np

from pdedsl.discretization.space import measure_moments, sum_squares
from pdedsl.networks.polynomials import get_gauss_rule
from pdedsl.solvers.level import Level

_SAFETY_FACTOR = 1.25
_MAX_CONTRACTION = 0.9
"""If the indicators fall by less than this from one level to the next, the levels are not converging."""
_STAGNANT_CONTRACTION, _STAGNATION_FACTOR = 0.7, 30.0
"""Two levels of an inconsistent problem agree on a compromise. Its residual then counts this many times."""
_ROUNDING_INDICATOR = 1e-11
_ROUNDING_ERROR, _NOISE = 2e-15, 1e-11
_EXTRAPOLATION_FACTOR = 5.0


@dataclass(frozen=True)
class Comparison:
    """The arrays have an entry for each unknown, in its physical units."""

    differences: np.ndarray
    """The root mean square of the difference between the levels."""
    norms: np.ndarray
    """The root mean square of the finer level."""
    deviations: np.ndarray
    """Its standard deviation."""
    allowances: np.ndarray
    """For errors that no difference shows: dropped coefficients, and a residual that refinement does not lower."""
    contraction: float
    """The ratio of the finer level's error indicator to the coarser one's. It is 0 if that is near rounding."""
    indicator_ratio: float
    """The same ratio for the largest indicators, however small they are."""

    @property
    def error_bounds(self) -> np.ndarray:
        """If the error falls by `q`, the finer one is at most `q / (1 - q)` of the difference. This is twice that."""
        ratio = min(self.contraction, _MAX_CONTRACTION)
        factor = max(_SAFETY_FACTOR, 2 * ratio / (1 - ratio))
        return factor * self.differences + self.allowances + _ROUNDING_ERROR * self.norms

    @property
    def expected_errors(self) -> np.ndarray:
        """The error if it fell about as the indicators did. It is at most the bound, which decides the verdict."""
        extrapolated = _EXTRAPOLATION_FACTOR * max(self.contraction, self.indicator_ratio) * self.differences
        return np.minimum(extrapolated + self.allowances + _NOISE * self.norms, self.error_bounds)


def compare_levels(coarser: Level, finer: Level) -> Comparison:
    squares, means, variances = [], [], []
    nodes, weights = get_gauss_rule(finer.solutions[0].series.shape[1])
    for solution in finer.solutions:
        slab, space = solution.slab, solution.space
        times = slab.start + (slab.end - slab.start) * (nodes + 1) / 2
        values = slab.evaluate_series(solution.series, times)
        squares.append(
            sum(
                sum_squares(space.embed(space, values[:, mask]) - space.embed(source, other)) @ weights[mask]
                for mask, source, other in coarser.evaluate_slabs(times)
            )
        )
        mean, deviation = measure_moments(space, values, weights)
        means.append(mean)
        variances.append(deviation**2)
    fractions = np.diff(finer.edges) / np.ptp(finer.edges)
    mean = fractions @ means
    variance = fractions @ (variances + (means - mean) ** 2)
    coarser_indicators, indicators = (level.measure_indicators(finer.scales) for level in (coarser, finer))
    # Either indicator may be the one that governs the error, unless it is far below the other.
    matters = indicators > max(indicators.max() / 5, _ROUNDING_INDICATOR)
    contraction = np.max(
        (indicators / np.maximum(coarser_indicators, coarser_indicators.max() / 3))[matters], initial=0
    )
    stagnation = _STAGNATION_FACTOR * indicators.max() * (contraction > _STAGNANT_CONTRACTION)
    allowances = (finer.storage_error + stagnation) * np.sqrt(
        fractions @ [solution.scales**2 for solution in finer.solutions]
    )
    ratio = max(indicators.max(), _ROUNDING_ERROR) / max(coarser_indicators.max(), _ROUNDING_ERROR)
    return Comparison(
        np.sqrt(fractions @ squares),
        np.sqrt(variance + mean**2),
        np.sqrt(variance),
        allowances,
        float(contraction),
        float(ratio),
    )
