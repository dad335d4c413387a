"""A solve on a structured network, as records and a verdict."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.discretization.cell_rows import CONTINUITY
from pdedsl.discretization.space import StructuredNetwork
from pdedsl.lowering.formula import read_field
from pdedsl.lowering.sampler import Sampler
from pdedsl.model.problem import Model
from pdedsl.networks.ansatz import Units
from pdedsl.solvers.driver import Driver, Iterate, Status
from pdedsl.solvers.level import Level
from pdedsl.solving.answer import Answer
from pdedsl.solving.history import Record, measure_metrics
from pdedsl.solving.verdict import ENDINGS, Verdict, judge
from pdedsl.verification.diagnosis import Diagnosis
from pdedsl.verification.estimate import Estimate
from pdedsl.verification.undefined import find_offence

type Report = Callable[[Record, Answer, Answer], bool]
"""Is given a record, its answer and the best answer so far, and stops the solve by returning True."""

_BLOW_UP_GROWTH = 10.0
"""A solution that is stuck after growing by this factor in the latter half of its time blows up."""


@dataclass(frozen=True)
class StructuredResult:
    answer: Answer | None
    """None if not even one level could be trained."""
    is_final: bool
    """False if a network of another kind may still do better."""


def solve_structured(
    model: Model,
    structure: ProblemStructure,
    guessed: Units | None,
    deadline: float,
    report: Report,
    resumed: tuple[StructuredNetwork, np.ndarray] | None = None,
) -> StructuredResult:
    """Solve `model`, whose forward problem has `structure`. Without `guessed` units, its constants are fitted."""

    def get_time_left() -> float:
        return deadline - time.perf_counter()

    def observe(iterate: Iterate, best: Iterate, step_count: int) -> bool:
        answer = _build_answer(model, iterate.level)
        return report(_build_record(answer, iterate, step_count), answer, _build_answer(model, best.level))

    if guessed:
        driver = Driver(structure, guessed, get_time_left, observe)
    else:
        from pdedsl.solvers.inverse import InverseDriver

        driver = InverseDriver(model, structure, get_time_left, observe)
    status = driver.run(resumed)
    if driver.best is None:
        return StructuredResult(None, False)
    verdict, is_final = _judge_iterate(model, driver.best, status)
    return StructuredResult(replace(_build_answer(model, driver.best.level), verdict=verdict), is_final)


def _build_answer(model: Model, level: Level) -> Answer:
    estimates = dict(zip((constant.name for constant in model.fitted), level.constants.tolist(), strict=False))
    return Answer(model, *level.trained, Verdict(False, "", {}), estimates)


def _build_record(answer: Answer, iterate: Iterate, step_count: int) -> Record:
    """A term's loss is its mean over the slabs. The jumps across faces are in the loss, and belong to no term."""
    solutions, terms = iterate.level.solutions, iterate.level.structure.system.model.terms
    losses = {term.label: 0.0 for term in answer.model.terms} | {
        term.label: float(np.mean([solution.term_losses.get(index, 0.0) for solution in solutions]))
        for index, term in enumerate(terms)
    }
    jumps = float(np.mean([solution.term_losses.get(CONTINUITY, 0.0) for solution in solutions]))
    weights = {term.label: term.weight or 1.0 for term in answer.model.terms}
    point_count = sum(solution.space.point_count * solution.slab.node_count for solution in solutions)
    known = answer.model.at(answer.estimates) if answer.model.fitted else answer.model
    return Record(
        step=max(step_count, 1),
        seconds=0.0,
        network=answer.ansatz.network.describe(),
        optimizer="gauss_newton",
        points=f"adaptive({point_count})",
        loss=sum(losses.values()) + jumps,
        terms={label: loss / weights[label] for label, loss in losses.items()},
        weights=weights,
        metrics=measure_metrics(known, answer.field),
        error_estimate=iterate.error if np.isfinite(iterate.error) else None,
    )


def _judge_iterate(model: Model, iterate: Iterate, status: Status) -> tuple[Verdict, bool]:
    """Return the verdict, and whether the solve ends with it."""
    level, unknown = iterate.level, Estimate(np.full(len(model.unknowns), np.inf))
    endings = {Status.TIME_LIMIT: "time", Status.STOPPED: "callback", Status.EXHAUSTED: "stalled"}
    ending = ENDINGS[endings[status]].format(model.settings.time_limit) if status in endings else ""
    structure, is_final = level.structure, status is not Status.EXHAUSTED
    if level.stuck_at is not None and status is not Status.DIAGNOSED:
        cause, is_final = (ending, is_final) if ending else _explain_stuck_level(level, unknown)
        name, (first, last) = model.coordinates[structure.time_axis or 0].name, level.reach
        reason = f"the network holds only from {name} = {first:.4g} to {last:.4g}, and is constant elsewhere. {cause}"
        return replace(judge(model, unknown, ""), reason=reason), is_final
    if iterate.estimate is None:
        reason = f"only the coarsest network was trained, and there is none to compare it with. {ending}"
        return replace(judge(model, unknown, ""), reason=reason), is_final
    estimate = iterate.estimate
    if status is Status.EXHAUSTED and not structure.space_axes and estimate.error > model.settings.tol > 1e-12:
        coordinate = model.coordinates[0]
        end = max((coordinate.lower, coordinate.upper), key=lambda end: abs(end - structure.start))
        estimate, is_final = (
            replace(estimate, diagnosis=Diagnosis("sensitive", True, peak=((coordinate.name, end),))),
            True,
        )
    return judge(model, estimate, ending), is_final


def _explain_stuck_level(level: Level, unknown: Estimate) -> tuple[str, bool]:
    """Return why no slab could be trained beyond a time, and whether that would stop any other network too."""
    structure, system, time_axis = level.structure, level.structure.system, level.structure.time_axis
    assert level.stuck_at is not None and time_axis is not None
    time, coordinate = level.stuck_at, system.model.coordinates[time_axis]
    end = coordinate.upper if time == level.reach[1] < coordinate.upper else coordinate.lower
    place = f"near {coordinate.name} = {time:.4g}: end the range before that."
    halfway, last = level.find_slabs(np.array([(structure.start + time) / 2, np.nextafter(time, structure.start)]))
    growth = (level.solutions[last].scales / level.solutions[halfway].scales).max()
    if growth > _BLOW_UP_GROWTH and not system.is_linear:
        return f"The solution blows up {place}", True
    batch = system.by_term(Sampler(system, "adaptive", 200).draw(np.random.default_rng(0)))
    for index in structure.slab_terms:
        formula, points = system.formulas[index], batch[index]
        points.positions[time_axis] = time + 1e-9 * (end - time)
        (values,) = read_field(np, level.field, [(formula.reads, points.positions)])
        if not np.isfinite(formula.value(np, values, points.positions, points.normals)[points.shares > 0]).all():
            estimate = replace(unknown, undefined=find_offence(system, index, values, points))
            return f"Beyond that, {judge(system.model, estimate, '').reason}", True
    # At a singular end, the condition that holds there by itself may be one that a single network can meet.
    is_inside = min(time - coordinate.lower, coordinate.upper - time) > 1e-6 * (coordinate.upper - coordinate.lower)
    return f"The solution or its slope blows up, or it leaves the domain of a function, {place}", is_inside
