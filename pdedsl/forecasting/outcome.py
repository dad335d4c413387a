"""What training and forecasting return, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Prediction:
    """By series that has a rule, float64 `[trajectories, steps, *features]` without the start."""

    mean: Mapping[str, np.ndarray]
    """Over the members that did not diverge. NaN from the step at which the last one does."""
    lower: Mapping[str, np.ndarray]
    upper: Mapping[str, np.ndarray]
    members: Mapping[str, np.ndarray]
    """With a leading member axis. A member is NaN from the step at which it diverges."""
    diverged: np.ndarray
    """`[members, trajectories]`: the step, counted from 1, at which that member diverged, or 0 if it did not."""


@dataclass(frozen=True)
class Skill:
    """Root-mean-square errors on held-out data, in standard deviations. Entry `k` is `k + 1` steps ahead."""

    ensemble: np.ndarray
    persistence: np.ndarray
    linear: np.ndarray
    """Of a linear autoregression on the same past, fitted to the same training data."""


@dataclass(frozen=True)
class Constant:
    value: float
    stderr: float


@dataclass(frozen=True)
class Assessment:
    is_verified: bool
    reason: str
    error: float
    """The ensemble's error over all series and horizons of `skill`, as their root mean square."""
    skill: Mapping[str, Skill]
    """By series that has a rule."""
    held_out: str
    """Which data were held out, in words."""
    diverged: tuple[int, ...]
    """The members, counted from 0, that diverged on some held-out forecast."""
