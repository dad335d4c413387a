"""Solving any kind of problem, by as many runs as its kind takes, with one clock and one history."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pdedsl.diagnostics import SpecError
from pdedsl.lowering.evaluation import evaluate
from pdedsl.lowering.fields import Field
from pdedsl.lowering.objective import is_layer
from pdedsl.lowering.pencil import Pencil
from pdedsl.lowering.system import System
from pdedsl.model.problem import Model
from pdedsl.networks.base import Jets, Network, Orders
from pdedsl.networks.cells import CellNetwork
from pdedsl.networks.separable import SeparableNetwork
from pdedsl.solving import run
from pdedsl.solving.answer import Answer, answer_of, with_settings
from pdedsl.solving.attempts import Attempts, PreliminaryAttempts
from pdedsl.solving.history import Record
from pdedsl.solving.plan import Plan
from pdedsl.solving.stages import Stage
from pdedsl.solving.verdict import Verdict
from pdedsl.training.threads import single_threaded

if TYPE_CHECKING:
    from pdedsl.solving.structured import Report

Metric = Callable[[Answer], float]
Observer = Callable[[Record, Answer, Answer], object]
"""Sees each checkpoint with its own answer and the best so far, and stops the solve by returning True."""

_SEARCH_SHARE = 0.4


def plan_for(system: System, network: Network | None = None, stages: tuple[Stage, ...] = ()) -> Plan:
    model = system.model
    if model.eigenvalue:
        _check_eigen_settings(model, bool(network or stages))
        Pencil(model)
    elif model.settings.modes:
        raise SpecError("`modes` is a setting of eigenproblems, and this spec has no `eigenvalue`", "leave it out")
    if model.observations and model.settings.loss != "mse":
        raise SpecError("`observe` cannot be combined with `loss`: a fit is by least squares", "leave `loss` out")
    if not model.fitted:
        return Plan(system, network, stages)
    from pdedsl.solving.fit_plan import FitPlan

    plan = FitPlan(system, network, stages)
    plan.tries_deep &= not model.eigenvalue
    return plan


def _check_eigen_settings(model: Model, has_own_objects: bool) -> None:
    settings = model.settings
    is_deep = settings.network and settings.network.depth != 0
    if has_own_objects or is_deep or settings.optimizer or settings.loss != "mse" or (settings.members or 1) > 1:
        raise SpecError(
            "`eigenvalue` cannot be combined with `members`, `optimizer`, `loss` or a deep `network`: modes are found "
            "directly, on a layer of sines",
            "leave that setting out",
        )


class Solve:
    def __init__(self, plan: Plan, metrics: Mapping[str, Metric], observer: Observer, resumed: Answer | None) -> None:
        self._plan, self._metrics, self._observer, self._resumed = plan, metrics, observer, resumed
        self._finished: Answer | None = None
        """The first member, once there is one."""
        self._started, self._steps, self._is_stopped = time.perf_counter(), 0, False

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def answer(self) -> Answer:
        model = self._plan.system.model
        count, limit = model.settings.members or 1, model.settings.time_limit
        with np.errstate(all="ignore"), single_threaded():
            members = [first := self._whole(with_settings(model, time_limit=limit / count) if count > 1 else model)]
            self._finished, self._resumed = first, None
            while len(members) < count and not self._is_stopped:
                left = max(limit - self.seconds, 1e-3) / (count - len(members))
                seed = (model.settings.seed + len(members) * 1_000_003) % 2**32
                variant = _with_fresh_noise(first, np.random.default_rng(seed))
                members.append(
                    self._single(
                        with_settings(variant, seed=seed, time_limit=left, tol=first.model.settings.tol), first
                    )
                )
        if count == 1:
            return first
        failed = next((number for number, each in enumerate(members) if not each.verdict.is_verified), 0)
        if failed:
            first = first.refused(f"for member {failed + 1}, {members[failed].verdict.reason}", is_bounded=True)
        return replace(first, members=tuple(members))

    def _plan_for(self, model: Model) -> Plan:
        return plan_for(System(model), *self._plan.given)

    def _deadline(self, model: Model, started: float | None = None) -> float:
        return (started or time.perf_counter()) + model.settings.time_limit

    def _whole(self, model: Model) -> Answer:
        if not any(any(c.infinite) for c in model.coordinates):
            return self._cut(model, self._resumed if model.fitted else None)
        self._resumed = None  # It holds on a cut of the range that is not known yet.
        from pdedsl.solving.unbounded import solve_unbounded

        return solve_unbounded(model, self._cut, self._deadline(model))

    def _cut(self, model: Model, near: Answer | None) -> Answer:
        if not any(each.role == "coefficient" for each in model.fitted):
            return self._single(model, near)
        from pdedsl.solving.series import solve_series

        return solve_series(model, self._single, self._deadline(model))

    def _single(self, model: Model, near: Answer | None) -> Answer:
        if self._is_stopped and near:
            return near.refused("The callback stopped the training.")
        before = self._steps

        def report(record: Record, answer: Answer, best: Answer | None = None) -> bool:
            self._steps = before + record.step
            metrics = {**record.metrics, **{name: float(metric(answer)) for name, metric in self._metrics.items()}}
            record = replace(record, step=self._steps, seconds=self.seconds, metrics=metrics)
            self._is_stopped |= bool(self._observer(record, answer, self._finished or best or answer))
            return self._is_stopped

        def observe(record: Record, *trained: run.Trained) -> bool:
            return report(record, *(answer_of(model, *each, Verdict(False, "", {})) for each in trained))

        if model.eigenvalue:
            from pdedsl.solving.eigen import Modes

            pencil = Pencil(model)
            return Modes(pencil, Plan(pencil.a, is_pencil=True), report).solve()
        if model.fitted:
            started, fitted = time.perf_counter(), self._fit_structured(model, near, report)
            if fitted and (
                fitted.verdict.is_verified or self._is_stopped or self._deadline(model, started) < time.perf_counter()
            ):
                return fitted
            before = self._steps
            return _choose_better(self._fit(model, near, observe, started), fitted)
        plan = self._plan if model is self._plan.system.model else self._plan_for(model)
        plan = self._plan_for(model.at({})) if model.observations else plan
        started, resumed = time.perf_counter(), self._resumed

        def train_dense(attempts: type[Attempts], start: Answer | None) -> Answer | None:
            nonlocal before
            before, trained = self._steps, (start.ansatz, start.params) if start else None
            outcome = run.solve(plan, None, observe, attempts, started, trained)
            return answer_of(model, outcome.ansatz, outcome.params, outcome.verdict) if outcome else None

        network = resumed.ansatz.network if resumed else None
        is_structured = isinstance(network, CellNetwork | SeparableNetwork)
        fallback = None
        if plan.structure and (network is None or is_structured or is_layer(network)):
            from pdedsl.solving.structured import solve_structured

            if is_structured and resumed and resumed.verdict.is_verified:
                return resumed
            if not (plan.starts_structured or is_structured) and (answer := train_dense(PreliminaryAttempts, resumed)):
                return answer
            before, deadline = self._steps, started + model.settings.time_limit
            is_complete = isinstance(network, CellNetwork | SeparableNetwork) and network.training.min() >= 0
            start = (network, resumed.params) if resumed and is_complete else None
            result = solve_structured(model, plan.structure, plan.guessed, deadline, report, start)  # type: ignore[arg-type]
            if result.answer and (result.is_final or result.answer.verdict.is_verified):
                return result.answer
            fallback, resumed = result.answer, None
        answer = train_dense(Attempts, resumed)
        assert answer
        return _choose_better(answer, fallback)

    def _fit_structured(self, model: Model, near: Answer | None, report: Report) -> Answer | None:
        """In three or more coordinates, where a dense layer is too small for most solutions."""
        if (
            len(model.coordinates) < 3
            or not self._plan_for(model.at({c.name: c.guess for c in model.fitted})).structure
        ):
            return None
        from pdedsl.solvers.inverse import analyze_inverse_problem
        from pdedsl.solving.structured import solve_structured

        guesses = near.estimates if near else {}
        start = replace(model, fitted=tuple(replace(c, guess=guesses.get(c.name, c.guess)) for c in model.fitted))
        if (structure := analyze_inverse_problem(start)) is None:
            return None
        answer = solve_structured(start, structure, None, self._deadline(model), report).answer
        return _refuse_poor_fit(replace(answer, model=model)) if answer else None

    def _fit(self, model: Model, near: Answer | None, observe: run.Observer, started: float) -> Answer:
        from pdedsl.solving.fit_attempts import FitAttempts
        from pdedsl.solving.fit_plan import FitPlan
        from pdedsl.solving.fit_search import Search

        settings = model.settings
        if near and near is self._resumed:
            model = replace(
                model, fitted=tuple(replace(c, guess=near.estimates.get(c.name, c.guess)) for c in model.fitted)
            )
        searching = FitPlan(System(replace(model, settings=type(settings)(tol=settings.tol, loss=settings.loss))))
        searching.start = _with_constants(near, model) if near else None
        rng = np.random.default_rng([settings.seed, 1])
        trial = Search(searching, rng, started + _SEARCH_SHARE * settings.time_limit).best()
        values = trial.objective.values(trial.params) if np.isfinite(trial.score) else [c.guess for c in model.fitted]
        fitted = tuple(replace(c, guess=float(value)) for c, value in zip(model.fitted, values, strict=True))
        plan = self._plan_for(replace(model, fitted=fitted))
        assert isinstance(plan, FitPlan)
        plan.start = trial.field
        outcome = run.solve(plan, observer=observe, attempts=FitAttempts, started=started)
        assert outcome
        return _refuse_poor_fit(answer_of(model, outcome.ansatz, outcome.params, outcome.verdict))


def _refuse_poor_fit(answer: Answer) -> Answer:
    from pdedsl.solving.fit_search import is_poor

    if answer.verdict.is_verified and is_poor(answer.model.at(answer.estimates, keeps_data=True), answer.field):
        return answer.refused(
            "the best fit that was found misses most of the pattern in the data, so it may be a false minimum. "
            "Give closer guesses, or check the equations and the units of the data.",
            is_bounded=True,
        )
    return answer


def _choose_better(answer: Answer, other: Answer | None) -> Answer:
    """Return `answer`, unless it is unverified and `other` has a smaller estimate."""
    if other is None or answer.verdict.is_verified:
        return answer
    return other if max(other.verdict.errors.values()) < max(answer.verdict.errors.values()) else answer


def _with_constants(near: Answer, model: Model) -> Field:
    """An earlier answer as a field of the model's unknowns. Constants that it lacks are zero."""
    field, values = near.field, np.array([[near.estimates.get(each.name, 0.0)] for each in model.fitted])

    def extended(points: np.ndarray, orders: Iterable[Orders]) -> Jets:
        jets = field(points, orders)
        return {o: np.vstack([jet, values * (not any(o)) + 0 * points[0]]) for o, jet in jets.items()}

    return extended


def _with_fresh_noise(answer: Answer, rng: np.random.Generator) -> Model:
    """The model with other data that might have been measured: its own fit, plus its misses with random signs."""
    model, terms = answer.model, []
    known = model.at(answer.estimates)
    for term in model.terms:
        if measured := term.region.measured:
            fit = evaluate(known, known.resolved(term.quantity), answer.field, measured.positions)
            values = fit + (measured.values - fit) * rng.choice([-1, 1], len(fit))
            term = replace(term, region=replace(term.region, measured=replace(measured, values=values)))
        terms.append(term)
    return replace(model, terms=tuple(terms))
