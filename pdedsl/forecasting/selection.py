"""Early stopping: each member keeps the checkpoint that forecast held-out data best."""

from dataclasses import dataclass, field, replace

import numpy as np

from pdedsl.forecasting.assessment import errors_by_horizon, mean_by_horizon
from pdedsl.forecasting.forecaster import Member
from pdedsl.forecasting.ground import Ground
from pdedsl.forecasting.readout import readout_targets, with_readouts
from pdedsl.forecasting.split import Sample
from pdedsl.forecasting.teams import Team
from pdedsl.training.objective import Penalty, penalise

_LONGEST = 32
_NUMBERS = 40_000
_FORECASTS = (2, 128)
_READOUT_NUMBERS = 80_000
_READOUT_WINDOWS = 200
_SHAKE = 1.5
"""The noise under which a readout is fitted, in units of the member's error in one step."""
_FREE_STEPS, _FREE_RANGES = 200, 10
_HANDICAP = 10.0
"""A checkpoint that blows up later must be this many times as accurate as one that does not."""
_WORST = 1e3
"""An error counts for no more than this, so that a late divergence is still better than an early one."""
_EARLY = 12
"""For this many checks any gain is worth going on for: on noisy data, a few percent are all there is."""


@dataclass(frozen=True)
class Check:
    member: Member
    error: float
    """The root mean square over all series and horizons."""
    first_error: float
    losses: np.ndarray
    """By horizon, the root of the mean penalty: a user who asks for another loss must not get the best mean square."""
    handicap: float = 1.0

    @property
    def score(self) -> float:
        """A geometric mean in which each doubling of the horizon counts alike."""
        weights = 1 / np.arange(1, len(self.losses) + 1)
        return self.handicap * float(np.exp(np.average(np.log(self.losses.clip(1e-16, _WORST)), weights=weights)))


@dataclass
class Progress:
    best: Check
    figures: list[tuple[float, float]] = field(default_factory=list)
    """At each check of this stage, the score and the loss of one step."""

    def note(self, check: Check, is_kept: bool) -> None:
        self.figures.append((check.score, check.losses[0]))
        if is_kept or check.score < self.best.score:
            self.best = check

    def gains(self, patience: int) -> bool:
        """Whether either figure has fallen enough in the latest checks."""
        count = len(self.figures)
        window, factor = max(patience, count // 3), 0.99 if count <= _EARLY else 0.7
        if count <= window:
            return True
        return bool((np.min(self.figures[-window:], axis=0) < factor * np.min(self.figures[:-window], axis=0)).any())


class Examiner:
    def __init__(self, ground: Ground, penalty: Penalty, rng: np.random.Generator) -> None:
        self._ground, self._penalty, self._rng, split = ground, penalty, rng, ground.split
        self._steps = min(_LONGEST, max(min(split.horizon, 4), split.horizon // 2))
        count = int(np.clip(_NUMBERS // (split.entries * self._steps), *_FORECASTS))
        self._windows = split.held_out_windows(count, self._steps)

    def check(self, team: Team, params: np.ndarray, best: Check | None = None) -> Check:
        """The better of the network as it is trained and, if it may have them, with its readouts."""
        ground, candidates = self._ground, [team.dynamics]
        if team.has_readouts and np.isfinite(params).all():
            pairs = self._shaken_pairs(_SHAKE * min(best.first_error, 1.0) if best else 0.0)
            targets = readout_targets(team.dynamics, ground.inversion(ground.rules, params, pairs))
            candidates.append(with_readouts(team.dynamics, params, targets, pairs.shares))
        check = min((self._checked(Member(each, params)) for each in candidates), key=lambda check: check.score)
        if best and check.score < best.score and self._runs_off(check.member):
            return replace(check, handicap=_HANDICAP)
        return check

    def _shaken_pairs(self, size: float) -> Sample:
        """Noise in the fields that a step starts from teaches a readout to damp errors of that size."""
        ground = self._ground
        pairs = ground.split.training_pairs(max(_READOUT_WINDOWS, _READOUT_NUMBERS // ground.split.entries), self._rng)
        for name, spread in ground.spreads.items():
            past = pairs.values[name][:, :-1]
            if axes := tuple(axis + 1 for axis in ground.extents[name].layout.axes_in(past.shape[2:])):
                noise = self._rng.normal(size=past.shape)
                past += size * spread * (noise - noise.mean(axes, keepdims=True))  # A conserved mean stays so.
        return pairs

    def _runs_off(self, member: Member) -> bool:
        """Whether a field blows up when it is left to go on, as one unstable mode does long after the data end."""
        ground = self._ground
        if ground.rollout.inputs or not any(each.layout.grid for each in member.dynamics.networks.values()):
            return False
        paths = member.roll({name: values[:1] for name, values in self._windows.values.items()}, _FREE_STEPS)
        ranges = {name: np.max(extent.highest - extent.lowest) for name, extent in ground.extents.items()}
        return not all(np.ptp(path) <= _FREE_RANGES * ranges[name] for name, path in paths.items())

    def _checked(self, member: Member) -> Check:
        ground, windows = self._ground, self._windows
        forecasts, losses = member.roll(windows.values, self._steps), []
        for name, forecast in forecasts.items():
            errors = (forecast - windows.values[name][:, ground.split.history :]) / ground.scales[name]
            losses.append(mean_by_horizon(windows, penalise(np, self._penalty, errors)))
        squares = np.mean(np.square(list(errors_by_horizon(ground, windows, forecasts).values())), axis=0)
        return Check(
            member, float(np.sqrt(squares.mean())), float(np.sqrt(squares[0])), np.sqrt(np.mean(losses, axis=0).clip(0))
        )
