"""The data, split so that no step that is forecast in a check is ever trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from pdedsl.data.series import DataSet
from pdedsl.diagnostics import SpecError
from pdedsl.lowering.rollout_windows import Stretches
from pdedsl.model.rollout import Rollout

_FAIR = (0.5, 1.75)
"""Whole trajectories are held out if that takes a share of all windows within these times the one asked for."""
_LONGEST_HORIZON = 100
_SEPARATE_FORECASTS = 4
"""A horizon is calibrated if the held-out data have room for this many forecasts that do not overlap."""


@dataclass(frozen=True)
class Sample:
    """Windows of all data sets together."""

    values: Mapping[str, np.ndarray]
    shares: np.ndarray
    """They sum to 1, and over each data set in proportion to its weight."""


class Split:
    def __init__(self, rollout: Rollout, data: Sequence[DataSet]) -> None:
        self.history = rollout.history
        self.weights = np.array([term.weight for term in rollout.terms])
        parts = [_split(each, self.history, rollout.settings.held_out) for each in data]
        self.training, self.held_out, words = zip(*parts, strict=True)
        for term, training in zip(rollout.terms, self.training, strict=True):
            if not training.count(self.history + 1):
                raise SpecError(
                    f"`{term.feeds[0].file}` is too short to train on one part and check on another",
                    f"give a trajectory of at least {self.history + 2} steps, or let the rule read fewer past steps",
                    term.feeds[0].span,
                )
        labelled = (f"{text} of `{term.label}`" for text, term in zip(words, rollout.terms, strict=True))
        self.description: str = words[0] if len(words) == 1 else "; ".join(labelled)
        self.entries = sum(map(prod, data[0].shapes.values()))
        """How many numbers one step holds."""
        horizons = np.arange(1, _LONGEST_HORIZON + 1)
        room = np.array([((each.lengths - self.history)[:, None] // horizons).sum(axis=0) for each in self.held_out])
        self.separate_forecasts = room.sum(axis=0)
        """By horizon, how many held-out forecasts there is room for without overlap."""
        self.horizon = int(horizons[room.min(axis=0) >= _SEPARATE_FORECASTS].max(initial=1))

    def training_pairs(self, count: int, rng: np.random.Generator) -> Sample:
        """About `count` random windows of one step."""
        length, most = self.history + 1, -(-count // len(self.training))
        totals = [each.count(length) for each in self.training]
        return self._sample(self.training, [rng.choice(n, min(n, most), replace=False) for n in totals], length)

    def held_out_windows(self, count: int, steps: int) -> Sample:
        """About `count` evenly spread windows, each with `steps` steps to forecast."""
        length, most = self.history + steps, -(-count // len(self.held_out))
        totals = [each.count(length) for each in self.held_out]
        return self._sample(self.held_out, [np.arange(min(n, most)) * n // min(n, most) for n in totals], length)

    def _sample(self, stretches: Sequence[Stretches], numbers: Sequence[np.ndarray], length: int) -> Sample:
        parts = [each.gather(own, length) for each, own in zip(stretches, numbers, strict=True)]
        counts = np.array([len(own) for own in numbers])
        values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Sample(values, np.repeat(self.weights / self.weights.sum() / counts, counts))


def _split(data: DataSet, history: int, share: float) -> tuple[Stretches, Stretches, str]:
    offsets, lengths = data.offsets, data.lengths
    count, targets = len(lengths), lengths - history
    held = max(1, min(round(count * share), count - 1))
    # Evenly spread, since trajectories often come sorted by some parameter.
    is_held = np.isin(np.arange(count), (2 * np.arange(held) + 1) * count // (2 * held))
    is_fair = _FAIR[0] <= targets[is_held].sum() / targets.sum() / share <= _FAIR[1]
    if count > 1 and (is_fair or targets.max() == 1):
        training, held_out = (Stretches(data, offsets[side], lengths[side]) for side in (~is_held, is_held))
        return training, held_out, f"{held} of the {count} trajectories"
    # The last steps of the training part start the first held-out forecast, but are not forecast themselves.
    ends = np.ceil(np.round(targets * share, 9)).astype(int)
    cuts = lengths - ends
    words = (
        f"the last {ends[0]} of the {lengths[0]} steps" if count == 1 else f"the last {share:.0%} of each trajectory"
    )
    return Stretches(data, offsets, cuts), Stretches(data, offsets + cuts - history, ends + history), words
