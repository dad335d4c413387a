"""What a run records at each checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pdedsl.lowering.fields import Field
    from pdedsl.model.problem import Model


@dataclass(frozen=True)
class Record:
    step: int
    """Optimiser steps so far, over all networks and stages."""
    seconds: float
    network: str
    optimizer: str
    points: str
    """These three are spelled as in a `set` statement."""
    loss: float
    """The sum of `weights` times `terms`."""
    terms: Mapping[str, float]
    """Each term's mean penalty on its scaled residual, by label."""
    weights: Mapping[str, float]
    metrics: Mapping[str, float]
    """The spec's and the caller's metrics, and `error` or `error u` where there is an `exact` answer."""
    error_estimate: float | None
    """From the latest check of this network, if any."""


def measure_metrics(model: Model, field: Field) -> dict[str, float]:
    """Return the errors against the spec's `exact` answers, and the values of its metrics."""
    from pdedsl.lowering.evaluation import exact_errors, mean_value

    errors = exact_errors(model, field, count=500)
    return {
        **{"error" if len(model.unknowns) == 1 else f"error {name}": error for name, error in errors.items()},
        **{name: mean_value(model, expression, field) for name, expression in model.metrics.items()},
    }
