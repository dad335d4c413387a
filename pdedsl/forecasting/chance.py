"""Whether a win over persistence is more than luck. On a random walk, about every second model wins by some percent."""

import numpy as np

_CLEAR_RATIO = 0.7
_CLEAR_SCORE = 2.5


def is_beyond_chance(ratio: float, held_out: np.ndarray, training: np.ndarray, coefficients: int) -> bool:
    """The win must be wide, or borne out one step ahead, where errors are nearly independent.

    `held_out` holds the squared one-step errors of the ensemble and of persistence, shaped `(2, windows)`. `training`
    holds those of a linear fit with so many `coefficients` and of persistence: they are many more, and a likelihood
    ratio allows for the fitting.
    """
    gains = held_out[1] - held_out[0]
    is_borne_out = len(gains) > 4 and gains.mean() * np.sqrt(len(gains)) > _CLEAR_SCORE * gains.std(ddof=1)
    likelihood_ratio = training.shape[1] * np.log(training[1].mean() / training[0].mean())
    # The mean of chi-squared and three deviations, with 2 more for the bias of a fit to a random walk.
    is_predictable = likelihood_ratio > coefficients + 3 * np.sqrt(2 * coefficients) + 2
    return bool(ratio < _CLEAR_RATIO or is_borne_out or is_predictable)
