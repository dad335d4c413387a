"""The weights of a rollout's steps, which follow the running mean of each step's loss."""

from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np

from pdedsl.networks.base import Array


class RunningMean(NamedTuple):
    losses: Array
    """`(terms, unroll)`."""
    counts: Array
    """For each term, the batches that are in its mean."""


@dataclass(frozen=True)
class StepWeights:
    """With `C` the cumulative sum of the running mean, `unroll * softmax(eps * C)` or `exp(-causal * C)`."""

    eps: float = 0.0
    causal: float = 0.0
    resets: bool = True

    @property
    def is_uniform(self) -> bool:
        return not (self.eps or self.causal)

    @staticmethod
    def start(members: int, terms: int, unroll: int) -> RunningMean:
        """Empty means, with a leading member axis."""
        return RunningMean(np.zeros((members, terms, unroll)), np.zeros((members, terms)))

    def updated(self, xp: ModuleType, mean: RunningMean, losses: Array, opens_epoch: Array) -> RunningMean:
        """With one more batch in it, so that a batch's own loss counts in its weights."""
        counts = xp.where(opens_epoch & self.resets, 0, mean.counts) + 1
        before = xp.where(counts[:, None] > 1, mean.losses, 0)
        return RunningMean(before + (losses - before) / counts[:, None], counts)

    def of(self, xp: ModuleType, losses: Array) -> Array:
        if self.is_uniform:
            return xp.ones_like(losses)
        accumulated = xp.cumsum(losses, axis=-1)
        if self.causal:
            return xp.exp(-self.causal * accumulated)
        exponents = self.eps * accumulated
        powers = xp.exp(exponents - exponents.max(axis=-1, keepdims=True))
        return powers / powers.mean(axis=-1, keepdims=True)
