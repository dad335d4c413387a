"""A compiled spec: its terms, and its loss as a pure JAX function."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from pdedsl.api.notebook import TypesetProblem
from pdedsl.api.recipe import make_plan
from pdedsl.api.solution import Solution
from pdedsl.diagnostics import Source, SpecError
from pdedsl.lowering.objective import Collocation
from pdedsl.lowering.system import Batch
from pdedsl.model.build import read_spec
from pdedsl.model.options import describe
from pdedsl.model.problem import Model
from pdedsl.networks.base import Array
from pdedsl.posedness.checks import check_posedness
from pdedsl.report.summary import outline_text
from pdedsl.results.findings import Findings
from pdedsl.results.solution import PLAIN_SETTINGS
from pdedsl.solving.answer import Answer, answer_of
from pdedsl.solving.history import Record
from pdedsl.solving.verdict import Verdict
from pdedsl.syntax.source import read_source, text_source
from pdedsl.training.objective import term_losses

if TYPE_CHECKING:
    from pdedsl.api.rollout_problem import RolloutProblem


@dataclass(frozen=True)
class LossTerm:
    """The loss holds `weight * mean(penalty(residual / scale))` over the region."""

    label: str
    line: int
    source: str
    residual: sympy.Expr
    region: str
    weight: float
    scale: float


class Problem(TypesetProblem):
    """What `pdedsl.compile` returns. `init`, `sample` and `loss` work in the precision that the caller's JAX has."""

    def __init__(self, model: Model, choices: Mapping[str, Any]) -> None:
        self._choices = choices
        self.plan, self._rebuild_module = make_plan(model, choices)
        self.model = self.plan.system.model
        self._remarks = check_posedness(self.plan.system)

    @property
    def terms(self) -> tuple[LossTerm, ...]:
        weighted = zip(self.model.terms, self._objective.weights.tolist(), self._objective.scales.tolist(), strict=True)
        return tuple(
            LossTerm(term.label, term.line, term.source, term.residual, term.region.description, weight, scale)
            for term, weight, scale in weighted
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What was inferred rather than stated, and where conditions clash at a corner."""
        return (*self.model.notes, *self._remarks)

    def init(self, key: Array) -> Array:
        """Starting parameters, as one flat vector."""
        import jax

        network = self._objective.ansatz.network
        return jax.numpy.asarray(network.init(jax.random.normal(key, (network.size,))))

    def sample(self, key: Array) -> Batch:
        """Points for every term."""
        return self._objective.sampler.draw_traced(key)

    def loss(self, params: Array, batch: Batch) -> Array:
        import jax.numpy as jnp

        return (term_losses(self._objective, jnp, params, batch) * self._objective.weights).sum()

    def solution(self, params: Array) -> Solution:
        """Parameters from a loop of your own, to evaluate, plot or save. Nothing has checked their error."""
        ansatz, params = self._objective.ansatz, np.array(params, float)
        if params.shape != (ansatz.network.size,):
            cause = f"the network has {ansatz.network.size} parameters, but these are shaped {params.shape}"
            raise SpecError(cause, "start from `problem.init(key)`")
        return self.unchecked(answer_of(self.model, ansatz, params, Verdict(False, "", {})))

    def residuals_of(self, /, **candidates: Callable[..., Array]) -> dict[str, float]:
        """Each term's root-mean-square residual, by label, if the unknowns were these JAX functions of numbers."""
        from pdedsl.api.candidates import residual_norms

        return residual_norms(self.plan.system, candidates)

    def inspect(self, format: str = "text") -> str:
        """The problem and the loss that a solve starts with, as `text`, `latex`, `python`, `jaxpr` or `json`."""
        from pdedsl.report.inspection import render

        return render(self.plan, format)

    def with_settings(self, /, **settings: Any) -> Problem:
        given = {name: value for name, value in settings.items() if value is not None}
        model = read_spec(self.model.source, given["data"]) if "data" in given else self.model
        assert isinstance(model, Model)
        return Problem(model, {**self._choices, **given}) if given else self

    def unchecked(self, answer: Answer, records: tuple[Record, ...] = ()) -> Solution:
        """Any network of this problem as a solution, before there is a verdict on it."""
        model, network, errors = answer.model, answer.ansatz.network.describe(), answer.verdict.standard_errors
        points = next((record.points for record in reversed(records) if record.network == network), None)
        findings = Findings(
            answer.estimates,
            {each.name: errors.get(each.name, math.nan) for each in model.fitted if each.role == "fit"},
            model.eigenvalue,
            {each.name: each.whole for each in model.fields if each.whole},
            model.setup.data,
            model.setup.reach,
            model.setup.degree,
        )
        known = model.at(answer.estimates) if model.fitted or model.observations else model
        return Solution(
            source=model.source,
            known_model=replace(known, settings=self.model.settings),
            findings=findings,
            coordinates=model.coordinates,
            arguments={unknown.name: unknown.coordinates for unknown in model.fields},
            bounds={each.name: each.bounds for each in model.fields if any(map(math.isfinite, each.bounds))},
            shape=model.shape,
            ansatz=answer.ansatz,
            params=answer.params,
            verdict="unverified",
            reason="the error of these parameters has not been checked.",
            error_estimates={unknown.whole or unknown.name: math.inf for unknown in model.fields},
            settings={
                **{name: getattr(self.model.settings, name) for name in PLAIN_SETTINGS},
                "network": network,
                "optimizer": describe(tuple(stage.setting for stage in self.plan.stages)),
                "points": points or describe(model.settings.points),
            },
            records=records,
            seconds=records[-1].seconds if records else 0.0,
            _rebuild_module=self._rebuild_module,
        )

    def checked(self, answer: Answer, records: tuple[Record, ...], seconds: float) -> Solution:
        def judged(each: Answer) -> Solution:
            word: Any = "verified" if answer.verdict.is_verified else "unverified"
            solution = self.unchecked(each, records)
            return replace(
                solution,
                verdict=word,
                reason=answer.verdict.reason,
                error_estimates=each.verdict.errors,
                seconds=seconds,
            )

        return replace(judged(answer), siblings=tuple(map(judged, (answer.modes or answer.members)[1:])))

    @cached_property
    def _objective(self) -> Collocation:
        return self.plan.first_objective(np.random.default_rng(self.model.settings.seed))

    def __repr__(self) -> str:
        return f"<Problem {outline_text(self.plan.system)}>"


def compile(spec: str | PathLike[str], /, **settings: Any) -> Problem | RolloutProblem:
    """Read and check a spec, given as text or as a path. `data` and the settings are as for `solve`."""
    return problem_of(_source(spec), settings)


def problem_of(source: Source, choices: Mapping[str, Any]) -> Problem | RolloutProblem:
    if isinstance(model := read_spec(source, choices.get("data")), Model):
        return Problem(model, choices)
    from pdedsl.api.rollout_problem import RolloutProblem

    return RolloutProblem(model, choices)


def _source(spec: str | PathLike[str]) -> Source:
    if isinstance(spec, PathLike):
        return read_source(Path(spec))
    if not isinstance(spec, str):
        raise SpecError(f"a spec cannot be this {type(spec).__name__}", "give its text, or the path of its file")
    # Outside a comment, no spec can end like this.
    return read_source(Path(spec)) if spec.endswith(".pde") and "#" not in spec else text_source(spec)
