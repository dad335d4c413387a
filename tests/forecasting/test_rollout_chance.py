"""A win over persistence must be more than luck."""

import numpy as np
import pytest
from scipy.signal import lfilter

import pdedsl


def verified(memory, seed):
    series = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=500))
    spec = 'series u from "u.csv"; fit a = 1, b = 0; u[n+1] = a*u[n] + b'
    return pdedsl.solve(spec, data={"u.csv": {"u": series}}, progress=False).verdict == "verified"


@pytest.mark.filterwarnings("ignore::pdedsl.UnverifiedWarning")
def test_random_walks_are_not_verified_but_series_that_return_to_their_mean_are():
    assert sum(verified(1.0, seed) for seed in range(10)) <= 1
    assert all(verified(0.8, seed) for seed in range(5))
