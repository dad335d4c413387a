"""The description of a structured network's loss: the first slab of a solve, or all the slabs of a result."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pdedsl.analysis.features import find_feature_boxes
from pdedsl.analysis.structure import ProblemStructure, analyze_structure
from pdedsl.diagnostics import SpecError
from pdedsl.discretization.space import UNTRAINED, SlabSolution, UnsuitableSpaceError
from pdedsl.lowering.system import System
from pdedsl.networks.separable import SeparableNetwork
from pdedsl.report.description import Description, LossTerm, explain_cuts, get_plain_settings
from pdedsl.report.slab_objective import SlabObjective
from pdedsl.results.solution import Solution
from pdedsl.solvers.driver import get_first_tolerance, list_spaces
from pdedsl.solvers.level import Level, LevelTrainer
from pdedsl.solvers.marching import MarchingTrainer
from pdedsl.solvers.steady import SteadyTrainer
from pdedsl.solving.plan import Plan


def describe_first_slab(plan: Plan) -> Description[SlabObjective] | None:
    """Return None if no structured network can start, in which case a solve goes on to dense networks."""
    structure = plan.structure
    assert structure
    features = find_feature_boxes(structure.system, structure.layout)
    trainer_type = SteadyTrainer if structure.time_axis is None else MarchingTrainer
    try:
        for space in list_spaces(structure):
            trainer = trainer_type(structure, features, plan.guessed, space, get_first_tolerance(structure), None)
            try:
                objective, point_count = _build_first_objective(trainer, *trainer.prepare_first_slab())
            except UnsuitableSpaceError:
                continue
            network = objective.network.describe()
            chosen = {"network": network, "points": f"adaptive({point_count})", "optimizer": "gauss_newton"}
            caveats = [*_explain_solve(objective), *filter(None, [explain_cuts(plan)])]
            return _describe(objective, get_plain_settings(plan.settings) | chosen, caveats, is_trained=False)
    except UnsuitableSpaceError:
        pass
    return None


def _build_first_objective(
    trainer: LevelTrainer, slab: Any, space: Any, state: np.ndarray, scales: np.ndarray
) -> tuple[SlabObjective, int]:
    """Return the objective of one slab in which the unknowns keep the values of `state`, and its number of points."""
    structure = trainer.structure
    series = np.zeros(
        (state.shape[1], slab.node_count + (structure.time_axis is not None), *state.shape[2:]), state.dtype
    )
    series[:, 0] = state[0]
    slab = replace(slab, start=min(slab.start, slab.end), end=max(slab.start, slab.end))

    def build_network(coefficients: np.ndarray) -> Any:
        solution = SlabSolution(slab, space, coefficients, scales, 0.0, 0.0, {})
        return Level(structure, trainer.tolerance, [solution], space, may_prune=False).trained

    ansatz, params = build_network(series)
    if isinstance(ansatz.network, SeparableNetwork):  # It omits zeros, so its parameters are found from a full series.
        ansatz, params = build_network((0 * series + (1 + 1j if np.iscomplexobj(series) else 1)) * space.resolved_modes)
        ((_, indices),) = space.split_network(ansatz.network, np.arange(1.0, len(params) + 1))
        padded = np.zeros(len(params) + 1)
        for get_part in (np.real, np.imag):
            padded[get_part(indices).astype(int)] = get_part(series)
        params = padded[1:]
    return SlabObjective(structure, ansatz, params), space.point_count * slab.node_count


def _explain_solve(objective: SlabObjective) -> Iterator[str]:
    structure = objective.structure
    if structure.time_axis is None:
        yield (
            "This is the first network of a solve, which refines it where the error indicators are large, and measures "
            "the scales of the unknowns again each time."
        )
        yield "If the nonlinear terms dominate, a solve strengthens the highest derivatives, and relaxes them in steps."
    else:
        adapted = "length, features in space" if structure.space_axes else "length"
        yield (
            "This is the first time slab that a solve tries. It trains one slab after another, each from the state at "
            f"the end of the one before, and adapts the {adapted} and scales of each."
        )
    yield "The solve is then repeated at tighter local tolerances, until two successive networks agree to tol."
    successors = "cells follow, and then dense networks" if objective.kind == "separable" else "dense networks follow"
    yield f"If this kind of network cannot meet tol, {successors}."


def describe_trained_slabs(solution: Solution) -> Description[SlabObjective]:
    structure = analyze_structure(System(solution.model))
    if structure is None:
        raise SpecError("the spec in this result does not fit its structured network", "solve the spec again")
    objective = SlabObjective(structure, solution.ansatz, solution.params)
    training = objective.network.training
    if not training.size or (training[:, 2] == UNTRAINED).any():
        raise SpecError(
            "this result has a time slab that was not trained, so no loss was minimised there",
            "solve again with a longer `time_limit` or a shorter range of time, or inspect the spec",
        )
    return _describe(objective, dict(solution.settings), _explain_result(solution, structure), is_trained=True)


def _explain_result(solution: Solution, structure: ProblemStructure) -> Iterator[str]:
    if structure.time_axis is not None:
        yield "Each slab's loss was minimised by itself, from the state that the slab before it handed on."
    elif solution.verdict != "verified":
        yield "This solve is unverified, and may have ended while its highest derivatives were still strengthened."
    yield (
        "The points follow from the stored network. The row scales are recomputed at the trained parameters and then "
        "held constant; the trainer computed them at the guess that it started from."
    )
    if solution.findings.estimates:
        yield "The constants are held at their estimates. They were fitted to the data in a loop around this loss."


def _describe(
    objective: SlabObjective, settings: dict[str, Any], caveats: Iterable[str], is_trained: bool
) -> Description[SlabObjective]:
    model = objective.system.model
    terms = tuple(LossTerm(term, objective.get_weight(index), None, None) for index, term in enumerate(model.terms))
    return Description(model, objective, terms, settings, tuple(caveats), objective.params if is_trained else None)
