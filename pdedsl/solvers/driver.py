"""The driver for structured networks: train a level, compare it with the one before, and tighten the tolerance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice

import numpy as np

from pdedsl.analysis.features import find_feature_boxes
from pdedsl.analysis.structure import ProblemStructure
from pdedsl.discretization.cell_space import create_cell_space
from pdedsl.discretization.point_space import PointSpace
from pdedsl.discretization.separable_space import create_separable_space
from pdedsl.discretization.space import Space, StructuredNetwork, UnsuitableSpaceError
from pdedsl.networks.ansatz import Units
from pdedsl.solvers.check import LevelCheck, check_level, diagnose_posedness
from pdedsl.solvers.level import Level, LevelTrainer, restore_level
from pdedsl.solvers.marching import MarchingTrainer
from pdedsl.solvers.steady import SteadyTrainer
from pdedsl.verification.diagnosis import Diagnosis
from pdedsl.verification.estimate import Estimate

_FIRST_TOLERANCE = 1e-2
"""Of a PDE's first level, which must be quick."""
_ODE_TOLERANCE, _ODE_TIGHTENING = 1e-10, 1e3
"""An ODE's slabs are so cheap that its first level is accurate already."""
_MIN_TOLERANCE = 1e-14
_MIN_TIGHTENING, _MAX_TIGHTENING = 4.0, 1e4
"""The factor by which a PDE's tolerance falls from one level to the next."""
_STUCK_TOLERANCE = 1e-3
"""A coarser level may blow up only because it is not resolved."""
_GRACE_FRACTION, _MIN_GRACE_SECONDS = 0.25, 5.0
"""How far beyond the time limit the first level may run in order to cover the domain."""
_MAX_ILL_POSED_SLABS = 30
_REPORT_SECONDS = 2.0
"""Between two reports to the observer within one level."""


class Status(Enum):
    CONVERGED = auto()
    TIME_LIMIT = auto()
    STOPPED = auto()
    """By the observer."""
    DIAGNOSED = auto()
    """The estimate's diagnosis says why no level can be verified."""
    STUCK = auto()
    """Two levels could not get past the same time."""
    EXHAUSTED = auto()
    """No structured network can be refined further."""


@dataclass(frozen=True, eq=False)
class Iterate:
    level: Level
    estimate: Estimate | None = None
    """None for a first level, which has nothing to be compared with."""

    @property
    def error(self) -> float:
        return self.estimate.error if self.estimate else np.inf


type Observer = Callable[[Iterate, Iterate, int], bool]
"""Is given the latest iterate, the best one and the optimizer's step count, and stops the solve by returning True."""


class InterruptedLevelError(Exception):
    """Training ends in the middle of a level. The argument is the status."""


def list_spaces(structure: ProblemStructure) -> Iterator[Space]:
    """Yield the first space of each kind of network that suits the problem, the most efficient first."""
    if not structure.space_axes:
        yield PointSpace(structure)
        return
    if separable := create_separable_space(structure):
        yield separable
    yield create_cell_space(structure)


def get_first_tolerance(structure: ProblemStructure) -> float:
    return _FIRST_TOLERANCE if structure.space_axes else _ODE_TOLERANCE


class Driver:
    def __init__(
        self, structure: ProblemStructure, guessed: Units, get_time_left: Callable[[], float], observer: Observer
    ) -> None:
        """`get_time_left` gives the seconds until the time limit, which are negative beyond it."""
        self.structure, self.guessed, self._get_time_left, self._observer = structure, guessed, get_time_left, observer
        self._settings, self._reported_at = structure.system.model.settings, get_time_left()
        self.features = find_feature_boxes(structure.system, structure.layout)
        self.best: Iterate | None = None
        self.step_count = 0

    def run(self, resumed: tuple[StructuredNetwork, np.ndarray] | None = None) -> Status:
        """Train until the solve ends. A `resumed` network with its parameters takes the place of the first level."""
        if self.structure.system.is_linear and (diagnosis := diagnose_posedness(self.structure, lambda *_: {})[0]):
            return self._train_ill_posed(diagnosis)
        for space in list_spaces(self.structure):
            level = restore_level(self.structure, space, *resumed) if resumed else None
            if resumed and not level and not self.best:
                continue
            try:
                if (status := self._refine_levels(space, level)) is not Status.EXHAUSTED:
                    return status
            except UnsuitableSpaceError:
                continue
            except InterruptedLevelError as interruption:
                return interruption.args[0]
        return Status.EXHAUSTED

    def _train_ill_posed(self, diagnosis: Diagnosis) -> Status:
        """No refinement can help, so the result is the first level without any."""
        trainer = self.create_trainer(create_cell_space(self.structure), get_first_tolerance(self.structure), None)
        trainer.is_hurried = True
        for _ in islice(trainer, _MAX_ILL_POSED_SLABS):
            self.step_count = trainer.step_count
        if not trainer.solutions:
            return Status.EXHAUSTED
        estimate = Estimate(np.full(len(self.guessed.sizes), np.inf), loose=0, diagnosis=diagnosis)
        self.best = Iterate(trainer.build_level(), estimate)
        self._report(self.best, self.best)
        return Status.DIAGNOSED

    def create_trainer(self, space: Space, tolerance: float, coarser: Level | None) -> LevelTrainer:
        trainer_type = SteadyTrainer if self.structure.time_axis is None else MarchingTrainer
        return trainer_type(self.structure, self.features, self.guessed, space, tolerance, coarser)

    def train_level(self, space: Space, tolerance: float, coarser: Level | None) -> Level:
        trainer, first_step = self.create_trainer(space, tolerance, coarser), self.step_count
        grace = max(_GRACE_FRACTION * self._settings.time_limit, _MIN_GRACE_SECONDS)
        for _ in trainer:
            self.step_count = first_step + trainer.step_count
            time_left = self.poll(trainer)
            trainer.is_hurried, trainer.is_aborted = time_left < -grace / 5, time_left < -grace
        self.step_count = first_step + trainer.step_count
        return trainer.build_level()

    def poll(self, trainer: LevelTrainer | None) -> float:
        """Report if that is due, and return the seconds left. At the time limit, end the level if one is complete."""
        time_left = self._get_time_left()
        if self.best and time_left < 0:
            raise InterruptedLevelError(Status.TIME_LIMIT)
        if self._reported_at - time_left > _REPORT_SECONDS and (self.best or (trainer and trainer.solutions)):
            iterate = self.best or Iterate(trainer.build_level())  # type: ignore[union-attr]
            if self._report(iterate, iterate):
                self.best = iterate
                raise InterruptedLevelError(Status.STOPPED)
        return time_left

    def _report(self, iterate: Iterate, best: Iterate) -> bool:
        is_stopped = self._observer(iterate, best, self.step_count)
        self._reported_at = self._get_time_left()
        return is_stopped

    def check_level(self, coarser: Level, level: Level, earlier: LevelCheck | None) -> LevelCheck:
        check = check_level(coarser, level, self.guessed, earlier)
        if self.features.unresolved and check.is_converged:
            estimate = Estimate(np.full(len(check.estimate.errors), np.inf), unresolved=self.features.unresolved[0])
            return replace(check, estimate=estimate, is_converged=False, is_diagnosed=True)
        return check

    def _refine_levels(self, space: Space, level: Level | None) -> Status:
        tolerance, coarser, check, stuck_at = get_first_tolerance(self.structure), None, None, None
        while True:
            level = level or self.train_level(space, tolerance, coarser)
            status, tolerance = None, level.tolerance
            check = self.check_level(coarser, level, check) if coarser and level.stuck_at is None else None
            if level.stuck_at is not None and stuck_at is not None and tolerance <= _STUCK_TOLERANCE:
                status = Status.STUCK if abs(level.stuck_at - stuck_at) < np.ptp(level.edges) / 100 else None
            elif check and (check.is_converged or check.is_diagnosed):
                status = Status.CONVERGED if check.is_converged else Status.DIAGNOSED
            elif level.is_singular:
                status = Status.EXHAUSTED
            iterate = Iterate(level, check.estimate if check else None)
            if self.best is None or iterate.error <= self.best.error or status not in (None, Status.EXHAUSTED):
                self.best = iterate
            if self._report(iterate, self.best):
                return Status.STOPPED
            if status or self._get_time_left() < 0:
                return status or Status.TIME_LIMIT
            if tolerance <= _MIN_TOLERANCE:
                return Status.EXHAUSTED
            tolerance, space, stuck_at = (
                self._choose_tolerance(level, check),
                level.first_space,
                level.stuck_at,
            )
            space = space.enrich(tolerance)
            coarser, level = level if stuck_at is None else None, None

    def _choose_tolerance(self, level: Level, check: LevelCheck | None) -> float:
        """Aim the next level below `tol`, or just far enough below this one to check it if it is there already."""
        if not self.structure.space_axes:
            return max(level.tolerance / _ODE_TIGHTENING, _MIN_TOLERANCE)
        achieved = float(np.clip(level.measure_indicators(level.scales).max(), level.tolerance / 1e3, level.tolerance))
        tightening = (check.predicted_error if check else achieved) / (self._settings.tol / 2.5)
        tightening = _MIN_TIGHTENING**2 if level.stuck_at is not None else tightening
        return max(achieved / float(np.clip(tightening, _MIN_TIGHTENING, _MAX_TIGHTENING)), _MIN_TOLERANCE)
