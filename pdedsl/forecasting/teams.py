"""Members that share a network and an optimiser, and how such a team is trained unless the settings say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import sympy

from pdedsl.diagnostics import SpecError
from pdedsl.forecasting.ground import Ground
from pdedsl.forecasting.readout import has_known_mean, readout_targets
from pdedsl.lowering.rollout_dynamics import Dynamics, potential_of
from pdedsl.lowering.rollout_objective import RolloutLoss
from pdedsl.lowering.rollout_windows import Patches, Schedule, Stretches
from pdedsl.model.rollout import NetworkCall, Past
from pdedsl.model.settings import OptimizerSetting
from pdedsl.networks.bodies import FourierLayers
from pdedsl.networks.grids import Layout
from pdedsl.solving.stages import Stage
from pdedsl.training.objective import Penalty

_SMALL = 2000
"""Up to this many parameters, Gauss-Newton is the default."""
_LARGEST = 12_000
"""Beyond this many, its matrices need gigabytes."""
_ROW_WORK = 4e5
"""If a row of the Jacobian takes more multiplications than this, Adam gets further in the same time."""
_PATCH_POINTS = 8
_CONSTANT_ROWS = 200_000
_BATCH_WINDOWS, _BATCH_POINTS = 128, 2048
_STEADY = 32
"""L-BFGS learns curvature from the change between gradients, so its batches are this many times as large."""
_ADAM_RATE = 5e-3
_ADAM_STEPS = (300, 6000)
_ADAM_WORK = 1.5e9
"""Multiplications of forward passes that Adam may plan for each second of the time limit, over all members."""
_ADAM_SECONDS = 120


@dataclass(frozen=True, eq=False)
class Team:
    members: tuple[int, ...]
    dynamics: Dynamics
    stages: tuple[Stage, ...]
    losses: tuple[RolloutLoss, ...]
    """For each stage."""
    is_pinned: bool
    """Whether the user gave the optimiser."""
    has_readouts: bool


@dataclass(frozen=True, eq=False)
class Coach:
    ground: Ground
    members: int
    unroll: int
    penalty: Penalty

    def team(self, members: Sequence[int], network: Any, stages: tuple[Stage, ...]) -> Team:
        ground, is_pinned = self.ground, bool(stages)
        is_narrow = any(stage.is_gauss_newton for stage in stages) if stages else not callable(self.penalty)
        dynamics = ground.dynamics(ground.rules, network, is_narrow)
        if not stages and is_narrow and self._suits_gauss_newton(dynamics):
            stages = (Stage(OptimizerSetting("gauss_newton")),)
        elif not stages:
            dynamics = ground.dynamics(ground.rules, network, False) if is_narrow else dynamics
            stages = self._adam(dynamics)
        if any(stage.is_gauss_newton for stage in stages):
            self._check_gauss_newton(dynamics)
        # A readout is a step of least squares, which a user who names another optimiser has not asked for.
        allows_readouts = not is_pinned or stages[-1].is_gauss_newton
        inversion = ground.inversion(ground.rules, ground.constants, ground.pairs)
        targets = readout_targets(dynamics, inversion) if allows_readouts else {}
        outputs = {network.name: network.output for network in ground.rollout.networks}
        centred = frozenset(outputs[n] for n, target in targets.items() if has_known_mean(dynamics.networks[n], target))
        losses = tuple(replace(self.loss(dynamics, stage.setting.name), centred=centred) for stage in stages)
        return Team(tuple(members), dynamics, stages, losses, is_pinned, bool(targets))

    def loss(self, dynamics: Dynamics, optimizer: str = "adam") -> RolloutLoss:
        split = self.ground.split
        schedules = tuple(self._schedule(dynamics, each, optimizer) for each in split.training)
        return RolloutLoss(dynamics, schedules, self.ground.scales, split.weights, self.penalty)

    def _schedule(self, dynamics: Dynamics, stretches: Stretches, optimizer: str) -> Schedule:
        ground, settings = self.ground, self.ground.rollout.settings
        history, sets = ground.rules.history, len(ground.split.training)
        patches = self._patches(dynamics) if optimizer == "gauss_newton" else None
        if optimizer == "gauss_newton":
            rows = max(2000, min(7 * dynamics.size, 6000), 3 * dynamics.size) if dynamics.networks else _CONSTANT_ROWS
            points = max(1, rows // sets // self._rows_each(patches))
            wanted = max(1, points // _PATCH_POINTS) if patches else points
        else:
            grid = max(extent.layout.points for extent in ground.extents.values())
            wanted = min(_BATCH_WINDOWS, max(2, _BATCH_POINTS // grid)) * (_STEADY if optimizer == "lbfgs" else 1)
        windows = settings.windows or stretches.count(history + self.unroll)
        if settings.batch and not settings.windows:  # Whole batches: a small last one would be overfitted.
            windows = max(1, windows // settings.batch) * settings.batch
        batch = settings.batch or -(-windows // max(1, round(windows / wanted)))
        if patches and any(each.reader.has_potentials for each in dynamics.networks.values()):
            stretches = _with_potentials(stretches, patches.layout)
        if patches:
            patches = replace(patches, count=int(np.clip(points // batch, _PATCH_POINTS, patches.layout.points * 2)))
        return Schedule(stretches, history, self.unroll, windows, batch, patches)

    def _rows_each(self, patches: Patches | None) -> int:
        """The residuals of one patch, or one whole window."""
        entries = sum(prod(self.ground.shapes[name]) for name in self.ground.rollout.states)
        return self.unroll * entries // (patches.layout.points if patches else 1)

    def _patches(self, dynamics: Dynamics) -> Patches | None:
        """If all states lie on one grid, and each point's next value depends only on those near it."""
        ground, networks = self.ground, dynamics.networks
        layouts = {ground.extents[name].layout for name in ground.rollout.states}
        layout: Layout = next(iter(layouts))
        if layouts | {each.layout for each in networks.values()} != {layout} or not (layout.grid and networks):
            return None
        if any(isinstance(each.body, FourierLayers) for each in networks.values()):
            return None

        for call in ground.rules.calls:  # Only the data have potentials: a patch is too small to compute one.
            reads_data = self.unroll == 1 and all(isinstance(a, Past) and a.component is None for a in call.args)
            if networks[call.network].reader.has_potentials and not reads_data:
                return None

        def reach(node: sympy.Basic) -> int:
            inner = max(map(reach, node.args), default=0)
            return inner + networks[node.network].radius if isinstance(node, NetworkCall) else inner

        radius = self.unroll * max(reach(rule.value) for rule in ground.rollout.rules)
        is_one_pass = radius == max(each.radius for each in networks.values())
        # At an edge, a second pass would read a patch's own guesses where the grid repeats its last point.
        return Patches(layout, radius, _PATCH_POINTS) if layout.periodic or is_one_pass else None

    def _suits_gauss_newton(self, dynamics: Dynamics) -> bool:
        if any(isinstance(each.body, FourierLayers) for each in dynamics.networks.values()):
            return False
        if patches := self._patches(dynamics):
            points = (2 * patches.radius * (1 - 1 / self.unroll) + 1) ** len(patches.layout.grid)
            return dynamics.size <= _SMALL and self.unroll * points * dynamics.size <= _ROW_WORK
        return dynamics.size <= _SMALL and self.unroll * forward_work(dynamics) <= _ROW_WORK

    def _adam(self, dynamics: Dynamics) -> tuple[Stage, ...]:
        """Its length follows from counts alone, so that a seed gives the same result on a busy machine."""
        windows = sum(schedule.batch for schedule in self.loss(dynamics).schedules)
        work = self.members * windows * self.unroll * forward_work(dynamics)
        affordable = _ADAM_WORK * min(self.ground.rollout.settings.time_limit, _ADAM_SECONDS) / work
        steps = int(np.clip(affordable // 100 * 100, *_ADAM_STEPS))
        return (Stage(OptimizerSetting("adam", _ADAM_RATE, steps, "warmup_cosine")),)

    def _check_gauss_newton(self, dynamics: Dynamics) -> None:
        if callable(self.penalty):
            raise SpecError("`gauss_newton` cannot lower a loss of your own", "use `adam`, or leave `optimizer` out")
        if dynamics.size > _LARGEST:
            raise SpecError(
                f"a member has {dynamics.size:,} parameters, and `gauss_newton` takes at most {_LARGEST:,}",
                "choose a smaller network or `adam`, or leave `optimizer` out",
            )


def _with_potentials(stretches: Stretches, layout: Layout) -> Stretches:
    values = stretches.data.values
    fields = {name: each for name, each in values.items() if layout.axes_in(each.shape[1:])}
    potentials = {potential_of(name): layout.potential(np, each, each.shape[1:]) for name, each in fields.items()}
    return replace(stretches, data=replace(stretches.data, values={**values, **potentials}))


def forward_work(dynamics: Dynamics) -> float:
    """About how many multiplications one step of one window takes."""
    work = 100.0
    for call in dynamics.rules.calls:
        network = dynamics.networks[call.network]
        each, once = network.size, 0
        if isinstance(body := network.body, FourierLayers):
            each, once = body.depth * body.width * (body.width + 4 * body.modes + 20), 2 * network.size
        work += network.layout.points * each + once
    return work
