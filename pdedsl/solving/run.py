"""One solve: trains each attempt of a plan until the error is verified, or nothing more can be done."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pdedsl.lowering.objective import Collocation
from pdedsl.lowering.sampler import Sampler
from pdedsl.lowering.system import Batch
from pdedsl.model.options import describe
from pdedsl.networks.ansatz import Ansatz
from pdedsl.networks.windows import Windows
from pdedsl.solving.attempt import Attempt
from pdedsl.solving.attempts import Attempts
from pdedsl.solving.history import Record, measure_metrics
from pdedsl.solving.plan import Plan
from pdedsl.solving.referee import Candidate, Referee
from pdedsl.solving.stages import Stage
from pdedsl.solving.verdict import ENDINGS, Verdict, judge
from pdedsl.training.loop import Checkpoint, train
from pdedsl.training.objective import term_losses
from pdedsl.training.threads import single_threaded
from pdedsl.training.weighting import Balance, influence_by

Metric = Callable[[Ansatz, np.ndarray], float]
Trained = tuple[Ansatz, np.ndarray]
Observer = Callable[[Record, Trained, Trained], object]
"""Sees each checkpoint with its own network and the best so far, and stops the run by returning True."""


@dataclass(frozen=True)
class Outcome:
    ansatz: Ansatz
    params: np.ndarray
    verdict: Verdict
    history: tuple[Record, ...]
    seconds: float


class _Stopped(Exception):
    """Ends a run from within. The argument says why, and what to do about it."""


def solve(
    plan: Plan,
    metrics: Mapping[str, Metric] | None = None,
    observer: Observer | None = None,
    attempts: type[Attempts] = Attempts,
    started: float | None = None,
    resumed: Trained | None = None,
) -> Outcome | None:
    """`started` is when the clock of the time limit began, if that was earlier.

    The result is None only if preliminary `attempts` end without a verdict.
    """
    with np.errstate(all="ignore"), single_threaded():
        return _Run(plan, metrics or {}, observer, started or time.perf_counter()).outcome(attempts, resumed)


class _Run:
    def __init__(self, plan: Plan, metrics: Mapping[str, Metric], observer: Observer | None, started: float) -> None:
        self._started = started
        self._plan, self._metrics, self._observer = plan, metrics, observer
        self._model, self._settings = plan.system.model, plan.settings
        self._deadline = self._started + plan.settings.time_limit
        self._rng, checking = np.random.default_rng(plan.settings.seed).spawn(2)
        self._referee = Referee(plan.guessed, plan.settings.tol, self._deadline, checking)
        self._history: list[Record] = []
        self._pace = 0.0
        """A low guess at the seconds per cubed parameter of a step on a wider sine layer."""

    def outcome(self, kind: type[Attempts], resumed: Trained | None) -> Outcome | None:
        attempts = kind(self._plan, self._rng, self._deadline)
        try:
            attempts.resumed = self._resume(*resumed) if resumed else None
            for attempt in attempts:
                self._look_before(attempt.objective)
                self._train(attempt)
            if self._plan.step_counts[-1]:
                ending = "The steps that were asked for are done: give more, or leave `optimizer` out."
            else:
                ending = ENDINGS["stalled"]
            if attempts.is_preliminary:
                return None
        except _Stopped as stopped:
            (ending,) = stopped.args
        best = self._referee.best
        assert best is not None
        verdict = judge(self._model, self._referee.check(best, is_thorough=True), ending)
        if not np.isfinite(best.params).all():  # Then the equations are not to blame for their residuals.
            verdict = replace(verdict, reason=f"training diverged. {ending}")
        seconds = time.perf_counter() - self._started
        return Outcome(best.objective.ansatz, best.params, verdict, tuple(self._history), seconds)

    def _resume(self, ansatz: Ansatz, params: np.ndarray) -> Attempt:
        """Judges what an earlier solve left, which may already be good enough."""
        objective = replace(self._plan.first_objective(self._rng), ansatz=ansatz, emphasis=None)
        attempt, network = Attempt(objective, params), ansatz.network
        is_partial = isinstance(network, Windows) and not any(network.continuity)
        if not is_partial:
            batch = objective.sample(self._rng, None)
            checkpoint = Checkpoint(0, params, objective.weights, term_losses(objective, np, params, batch), False)
            self._referee.best = candidate = self._candidate(objective, checkpoint, batch)
            if not any(self._plan.step_counts):
                attempt.error = self._referee.check(candidate, is_thorough=False).error
            self._report(self._record(0, checkpoint, objective, self._plan.stages[0]), candidate, [])
        return attempt

    def _look_before(self, objective: Collocation) -> None:
        """Spares a long attempt that is not needed, cannot help, or whose one step would overrun the time limit."""
        best = self._referee.best
        if best and best.objective.is_last_layer and not objective.is_last_layer and objective.system.is_linear:
            self._referee.check(best, is_thorough=False)
        self._stop_if_due(self._pace * objective.ansatz.network.size**3 if objective.is_last_layer else 0.0)

    def _stop_if_due(self, ahead: float = 0.0) -> None:
        if self._referee.is_settled:
            raise _Stopped("")
        if self._history and time.perf_counter() + ahead > self._deadline:
            raise _Stopped(ENDINGS["time"].format(self._settings.time_limit))

    def _train(self, attempt: Attempt) -> None:
        objective, plan, rng = attempt.objective, self._plan, self._rng
        plain = Sampler(objective.system, "adaptive", min(max(objective.sampler.count, 500), 4000))
        unseen = (objective.sampler if objective.is_local else plain).draw(rng)
        batch, weights, rule = objective.sample(rng, None), objective.weights, self._settings.weighting
        balance = Balance(influence_by(rule, objective), plan.pinned_weights) if rule in ("gradnorm", "ntk") else None
        counts = plan.step_counts
        for number, (stage, steps) in enumerate(zip(plan.stages, counts, strict=True)):
            before, losses = self._history[-1].step if self._history else 0, list[float]()
            may_persist = attempt.is_final and number == len(counts) - 1
            method = stage.method(objective, rng)
            for checkpoint in self._timed(
                train(
                    objective, method, attempt.params, batch, weights, rng, 0 if attempt.is_trained else steps, balance
                )
            ):
                attempt.params, weights = checkpoint.params, checkpoint.weights
                losses.append(float(checkpoint.losses @ objective.weights))
                is_stalled = steps is None and _is_stalled(losses, attempt)
                candidate = self._candidate(objective, checkpoint, unseen)
                if any(counts[number:]):  # Steps that were asked for are all taken, and the last one counts.
                    self._referee.best = candidate
                else:
                    self._referee.consider(candidate, is_last=checkpoint.is_last or is_stalled)
                attempt.misfit = min(attempt.misfit, candidate.misfit)
                if objective.is_local and (checkpoint.is_last or is_stalled) and candidate.misfit < 1:
                    self._referee.check(candidate, is_thorough=False)
                attempt.error = min(attempt.error, candidate.estimate.error if candidate.estimate else np.inf)
                self._report(
                    self._record(before + max(checkpoint.step, 1), checkpoint, objective, stage), candidate, losses
                )
                if is_stalled and not (may_persist and _has_hope(losses)):
                    break

    def _timed(self, checkpoints: Iterator[Checkpoint]) -> Iterator[Checkpoint]:
        tick = time.perf_counter()
        for checkpoint in checkpoints:
            if len(checkpoint.params) >= 1000:  # Below that, a step is mostly overhead.
                self._pace = (time.perf_counter() - tick) / len(checkpoint.params) ** 3 / 2
            yield checkpoint
            tick = time.perf_counter()

    def _candidate(self, objective: Collocation, checkpoint: Checkpoint, unseen: Batch) -> Candidate:
        fresh = checkpoint.losses if objective.resamples else term_losses(objective, np, checkpoint.params, unseen)
        misfit = np.sqrt(
            (fresh * (1 if objective.is_local else objective.scales / self._plan.guessed_scales) ** 2).sum()
        )
        return Candidate(objective, checkpoint.params, float(misfit) if np.isfinite(misfit) else np.inf)

    def _report(self, record: Record, candidate: Candidate, losses: list[float]) -> None:
        """Passes a checkpoint on, and ends the run if it is the last."""
        self._history.append(record)
        best = self._referee.best or candidate
        if self._observer and self._observer(
            record, *((each.objective.ansatz, each.params) for each in (candidate, best))
        ):
            raise _Stopped(ENDINGS["callback"])
        self._stop_if_due()
        if not np.isfinite(candidate.params).all():
            raise _Stopped("The parameters are no longer finite numbers: lower the learning rate.")
        if len(losses) > 3 and not candidate.objective.is_last_layer and not np.isfinite(losses).any():
            raise _Stopped("Training cannot start from there.")

    def _record(self, step: int, checkpoint: Checkpoint, objective: Collocation, stage: Stage) -> Record:
        model, field = self._model, objective.field(np, checkpoint.params)
        labels = [term.label for term in model.terms]
        estimate = self._referee.latest_estimate(objective)
        return Record(
            step=step,
            seconds=time.perf_counter() - self._started,
            network=objective.ansatz.network.describe(),
            optimizer=describe((stage.setting,)),
            points=f"{objective.sampler.kind}({objective.sampler.count})",
            loss=float(checkpoint.losses @ checkpoint.weights),
            terms=dict(zip(labels, checkpoint.losses.tolist(), strict=True)),
            weights=dict(zip(labels, checkpoint.weights.tolist(), strict=True)),
            metrics={
                **measure_metrics(model, field),
                **{name: float(metric(objective.ansatz, checkpoint.params)) for name, metric in self._metrics.items()},
            },
            error_estimate=estimate.error if estimate else None,
        )


def _gains(losses: list[float], window: int, factor: float) -> bool:
    return len(losses) <= window or min(losses[-window:]) < factor * min(losses[:-window])


def _is_stalled(losses: list[float], attempt: Attempt) -> bool:
    """Whether a larger network would now get further in the same time."""
    if not attempt.objective.is_last_layer:
        return not _gains(losses, attempt.patience, 0.4)
    is_cheap = len(attempt.objective.system.model.coordinates) == 1
    return not (_gains(losses, 4, 0.8) if is_cheap else _gains(losses, 2, 0.6) or len(losses) < 5)


def _has_hope(losses: list[float]) -> bool:
    """Whether the latter half of a long training has still brought something."""
    return _gains(losses, max(100, len(losses) // 2), 0.8)
