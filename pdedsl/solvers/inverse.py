"""Fitting constants to data through the trained network: a reduced-space Gauss-Newton method.

For given constants, the network is trained on the equations alone. Its values at the data are then a smooth function
of the constants, as long as the slabs and their spaces stay the same.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import sympy
from scipy.optimize import least_squares

from pdedsl.analysis.features import find_feature_boxes
from pdedsl.analysis.structure import ProblemStructure, analyze_structure
from pdedsl.discretization.space import Space, UnsuitableSpaceError
from pdedsl.lowering.evaluation import evaluate
from pdedsl.lowering.scales import guessed_units
from pdedsl.lowering.system import System
from pdedsl.model.problem import Model
from pdedsl.model.symbols import Probe, constant_probe
from pdedsl.optimization.levenberg_marquardt import minimize
from pdedsl.solvers.check import LevelCheck
from pdedsl.solvers.driver import Driver, Observer
from pdedsl.solvers.level import Level, list_slab_states
from pdedsl.verification.constants import Data, examine

_DIFFERENCE_STEP = 1e-5
"""Relative to each constant, for its forward difference."""
_TRAINING_TOLERANCE = 1e-10
_MAX_ROUNDS, _MAX_EVALUATIONS = 6, 12
_MAX_DRIFT = 0.3
"""If a constant changes by more than this fraction, the discretization is adapted again."""


def analyze_inverse_problem(model: Model) -> ProblemStructure | None:
    """Return the structure of the forward problem, if the data alone are to determine plain `fit` constants."""
    if not model.observations or any(constant.role != "fit" for constant in model.fitted):
        return None
    symbols = {constant_probe(each.name): sympy.Symbol(f"[{each.name}]", real=True) for each in model.fitted}
    terms = [replace(t, residual=t.residual.xreplace(symbols)) for t in model.terms if t.kind != "observation"]
    if not all(term.residual.has(Probe) for term in terms):
        return None
    constants = {symbol: each.guess for symbol, each in zip(symbols.values(), model.fitted, strict=True)}
    system = System(replace(model, unknowns=model.fields, fitted=(), terms=tuple(terms)), constants=constants)
    structure = analyze_structure(system)
    is_forward = structure and (
        structure.time_axis is None or structure.start == structure.layout.ends[0, structure.time_axis]
    )
    return structure if is_forward else None


def retrain_level(level: Level) -> Level | None:
    """Train the slabs of `level` again for the structure's current constants. None if a slab does not converge."""
    solutions, state, has_state = [], np.zeros(0), np.array(level.structure.time_orders) > 0
    for index, (solution, earlier_state, increments) in enumerate(list_slab_states(level)):
        slab, space = solution.slab, solution.space
        state = space.transfer(level.solutions[index - 1].space, state) if index else earlier_state
        problem = space.create_problem(slab, state, solution.scales, 1.0)
        minimum = minimize(problem, problem.encode(increments), _TRAINING_TOLERANCE, 20)
        if not minimum.is_converged:
            return None
        increments = problem.decode(minimum.params)
        derivatives = slab.compute_derivatives(state, increments, len(state) - 1)
        series = (
            slab.convert_to_series(np.asarray(state[0]), increments, has_state) if has_state.any() else derivatives[0]
        )
        solutions.append(replace(solution, series=series))
        state = derivatives[:, :, -1]
    return replace(level, solutions=solutions, constants=np.array(list(level.structure.constants.values())))


class InverseDriver(Driver):
    """Each level has the constants that fit the data best on its own discretization."""

    def __init__(
        self, model: Model, structure: ProblemStructure, get_time_left: Callable[[], float], observer: Observer
    ) -> None:
        self._model, self._values = model, np.array([constant.guess for constant in model.fitted])
        self._bounds = np.array([(constant.lower, constant.upper) for constant in model.fitted]).T
        self._sides = np.zeros((0, 0))
        """A row for each measurement: the latest level's data residual, and its derivative by each constant."""
        super().__init__(structure, guessed_units(System(self._substitute(self._values))), get_time_left, observer)

    def _substitute(self, values: np.ndarray, keeps_data: bool = False) -> Model:
        return self._model.at({c.name: v for c, v in zip(self._model.fitted, values.tolist(), strict=True)}, keeps_data)

    def _set_constants(self, values: np.ndarray) -> None:
        self.structure.constants.update(zip(self.structure.constants, values.tolist(), strict=True))

    def _get_sizes(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(abs(values), [1e-3 * abs(constant.guess) or 1e-3 for constant in self._model.fitted])

    def _compute_data_residuals(self, level: Level, values: np.ndarray) -> np.ndarray:
        self.poll(None)
        self._set_constants(values)
        try:
            retrained = retrain_level(level)
        except UnsuitableSpaceError:
            retrained = None
        self.step_count += 1
        known, residuals = self._substitute(values, keeps_data=True), []
        field = replace(retrained, may_prune=False).field if retrained else None
        for term in known.observations:
            measured = term.region.measured
            assert measured
            predicted = evaluate(known, term.quantity, field, measured.positions) if field else np.inf
            residuals.append(predicted - measured.values)
        return np.concatenate(residuals)

    def _fit_constants(self, level: Level, is_logarithmic: bool) -> None:
        """Lower the data residual. On a logarithmic scale, constants keep their signs and cross decades quickly."""
        start, sizes = self._values, self._get_sizes(self._values)
        mask = is_logarithmic & (start != 0)

        def to_constants(x: np.ndarray) -> np.ndarray:
            return np.where(mask, start * np.exp(x - 1), start + sizes * (x - 1)).clip(*self._bounds)

        ends = np.where(mask, np.log(np.maximum(self._bounds / start, 0)), (self._bounds - start) / sizes)
        result = least_squares(
            lambda x: self._compute_data_residuals(level, to_constants(x)),
            np.ones(len(start)),
            bounds=np.sort(ends, axis=0) + 1,
            method="dogbox",
            diff_step=_DIFFERENCE_STEP,
            xtol=level.tolerance / 10,
            ftol=None,
            gtol=None,
            max_nfev=_MAX_EVALUATIONS,
        )
        self._values = to_constants(result.x)
        self._sides = np.column_stack([result.fun, result.jac / np.where(mask, self._values, sizes)])

    def train_level(self, space: Space, tolerance: float, coarser: Level | None) -> Level:
        for round_index in range(_MAX_ROUNDS):
            self._set_constants(start := self._values)
            known = System(self._substitute(start))
            self.guessed, self.features = guessed_units(known), find_feature_boxes(known, self.structure.layout)
            level = super().train_level(space, tolerance, None if round_index else coarser)
            try:
                self._fit_constants(level, is_logarithmic=coarser is None)
            except ValueError, np.linalg.LinAlgError:  # The equations have no solution at or next to the start.
                raise UnsuitableSpaceError from None
            if (abs(self._values - start) <= _MAX_DRIFT * self._get_sizes(start)).all() or self._get_time_left() < 0:
                break
        self._set_constants(self._values)
        if (retrained := retrain_level(level)) is None:
            raise UnsuitableSpaceError
        return retrained

    def check_level(self, coarser: Level, level: Level, earlier: LevelCheck | None) -> LevelCheck:
        check, sizes, count = super().check_level(coarser, level, earlier), self._get_sizes(level.constants), 0
        data = []
        for measured in (term.region.measured for term in self._model.observations if term.region.measured):
            data.append(
                Data(measured.values, self._sides[count : (count := count + len(measured.values))] * [1, *sizes])
            )
        no_rests = np.zeros((1, 1 + len(sizes)))
        findings = examine(System(self._model), level.constants, sizes, np.ones(len(sizes)), no_rests, data, None)
        errors = 1.25 * abs(level.constants - coarser.constants) / sizes + abs(findings.changes)
        estimate = replace(check.estimate, errors=np.append(check.estimate.errors, errors), constants=findings)
        return replace(
            check,
            estimate=estimate,
            predicted_error=max(check.predicted_error, errors.max() * check.contraction),
            is_converged=check.is_converged and errors.max() <= self._model.settings.tol,
            is_diagnosed=check.is_diagnosed or (check.is_converged and bool(findings.undetermined)),
        )
