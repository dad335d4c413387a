"""How much each data set counts, and how much of it is held out."""

import numpy as np
import pytest
from rollout_data import autoregression, plan_of

import pdedsl

RULE = "; fit a = 0; u[n+1] = a*u[n]"


@pytest.mark.parametrize(
    ("shape", "words"), [((10, 30), "4 of the 10 trajectories"), ((1, 101), "the last 40 of the 101 steps")]
)
def test_the_share_that_is_held_out(shape, words):
    assert plan_of('series u from "u.npy"' + RULE, {"u.npy": autoregression(*shape)}, held_out=0.4).held_out == words


def test_not_everything_can_be_held_out():
    with pytest.raises(pdedsl.SpecError, match="below 1"):
        plan_of('series u from "u.npy"' + RULE, {"u.npy": autoregression(10, 30)}, held_out=1)


@pytest.mark.filterwarnings("ignore::pdedsl.UnverifiedWarning")
def test_gradnorm_gives_data_sets_equal_pull_unless_a_weight_is_given():
    # Three times the values make nine times the gradient, while the constant stays at its guess.
    spec = 'small: series u from "a.npy"; large: series u from "b.npy"; given: series u from "c.npy" weight 1' + RULE
    values = autoregression(5, 30)
    data = {"a.npy": values, "b.npy": 3 * values, "c.npy": values}
    settings = {"weighting": "gradnorm", "optimizer": "sgd(1e-30, steps=8000)", "batch": 4 * 29}
    weights = pdedsl.solve(spec, data=data, progress=False, **settings).history.weights
    np.testing.assert_allclose([weights["small"][-1], weights["large"][-1]], [11, 11 / 9], rtol=0.01)
    assert set(weights["given"]) == {1}
