"""The records of a run, as one array for each quantity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pdedsl.solving.history import Record


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Each array has one entry for each record, and means what the field of that name means there."""

    step: np.ndarray
    seconds: np.ndarray
    network: np.ndarray
    optimizer: np.ndarray
    points: np.ndarray
    loss: np.ndarray
    terms: Mapping[str, np.ndarray]
    weights: Mapping[str, np.ndarray]
    metrics: Mapping[str, np.ndarray]
    error_estimate: np.ndarray
    """NaN until a network has been checked."""

    def __len__(self) -> int:
        return len(self.step)

    def __repr__(self) -> str:
        return f"<History of {len(self)} records: terms {list(self.terms)}, metrics {list(self.metrics)}>"


def tabulate(records: Sequence[Record]) -> History:
    def by_name(rows: list[Mapping[str, float]]) -> dict[str, np.ndarray]:
        return {name: np.array([row[name] for row in rows], float) for name in (rows[0] if rows else ())}

    return History(
        step=np.array([record.step for record in records], np.int64),
        seconds=np.array([record.seconds for record in records], float),
        network=np.array([record.network for record in records], str),
        optimizer=np.array([record.optimizer for record in records], str),
        points=np.array([record.points for record in records], str),
        loss=np.array([record.loss for record in records], float),
        terms=by_name([record.terms for record in records]),
        weights=by_name([record.weights for record in records]),
        metrics=by_name([record.metrics for record in records]),
        error_estimate=np.array([record.error_estimate for record in records], float),
    )


def records_of(history: History) -> tuple[Record, ...]:
    def row(columns: Mapping[str, np.ndarray], index: int) -> dict[str, float]:
        return {name: float(column[index]) for name, column in columns.items()}

    return tuple(
        Record(
            step=int(history.step[index]),
            seconds=float(history.seconds[index]),
            network=str(history.network[index]),
            optimizer=str(history.optimizer[index]),
            points=str(history.points[index]),
            loss=float(history.loss[index]),
            terms=row(history.terms, index),
            weights=row(history.weights, index),
            metrics=row(history.metrics, index),
            error_estimate=None if np.isnan(estimate) else float(estimate),
        )
        for index, estimate in enumerate(history.error_estimate)
    )
