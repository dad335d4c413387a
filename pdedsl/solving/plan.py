"""The network, points, scales, weights and method for a system. Whatever the user pinned stays as it is."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pdedsl.analysis.structure import MAX_SPACE_AXES, ProblemStructure, analyze_structure
from pdedsl.diagnostics import SpecError
from pdedsl.discretization.separable_layout import find_separable_layout
from pdedsl.lowering.emphasis import Emphasis
from pdedsl.lowering.fields import Field
from pdedsl.lowering.objective import Collocation, is_layer
from pdedsl.lowering.sampler import Sampler
from pdedsl.lowering.scales import guessed_units, measured_units, term_scales, unscaled
from pdedsl.lowering.system import System
from pdedsl.model.settings import NetworkSetting, OptimizerSetting, Settings
from pdedsl.networks.ansatz import Ansatz, Units
from pdedsl.networks.base import Network
from pdedsl.networks.cells import CellNetwork
from pdedsl.networks.mlp import Mlp
from pdedsl.networks.products import Products
from pdedsl.networks.separable import SeparableNetwork
from pdedsl.networks.sines import SineNetwork
from pdedsl.posedness.corners import Corners
from pdedsl.solving import architectures, sizes
from pdedsl.solving.patches import copies, narrowing, patch_widths, patchwork
from pdedsl.solving.stages import Stage

_LEAST_DENSE = 1200
_MOST_PARAMETERS = 10**7
_WIDTHS = {1: (48, 80, 128, 200, 320, 500, 800, 1280), 2: (300, 600, 1200, 2400, 4000), 3: (600, 1200, 2400, 4800)}
"""The sine layers to try, by the number of axes."""
_ROWS_PER_PARAMETER = 2.5
_MOST_NODES = 256


class Plan:
    def __init__(
        self, system: System, network: Network | None = None, stages: tuple[Stage, ...] = (), is_pencil: bool = False
    ) -> None:
        self.system, self._own_network = system, network
        self.settings, self.given = system.model.settings, (network, stages)
        self._given_stages = stages or tuple(map(Stage, self.settings.optimizer))
        self._axes = len(system.model.coordinates)
        self._equations = sum(term.kind == "equation" for term in system.model.terms)
        self._holds_jacobian = is_pencil or bool(system.model.fitted) or self.settings.weighting in ("gradnorm", "ntk")
        """Whether it is needed whole. Otherwise a large one is taken in blocks."""
        pinned = None if network else self.settings.network
        is_open_ended = all(stage.is_gauss_newton and not stage.setting.steps for stage in self._given_stages)
        is_open_ended &= self.most_dense >= _LEAST_DENSE
        self.tries_deep = pinned is None or pinned.depth != 0
        self.tries_sines = not self.tries_deep or (is_open_ended and not network and not pinned)
        self.may_grow = is_open_ended and not network and not (pinned and (pinned.width or pinned.features))
        is_plain = (self.settings.loss, self.settings.weighting, self.settings.scaling) == ("mse", "auto", "auto")
        is_plain &= not (system.has_integrals or system.model.observations)
        self._is_default = self.may_grow and is_plain and not self.settings.points and not pinned and not is_pencil
        is_plain &= not (system.terrain and len(system.terrain.fixed_axes) == self._axes)
        self.adapts = self.may_grow and is_plain and not self.settings.points and not (pinned and pinned.scale)
        """Whether warps may be used, which choose their own points, scales and frequencies."""

    @cached_property
    def structure(self) -> ProblemStructure | None:
        """The problem's structure, if a solve may train a structured network."""
        structure = analyze_structure(self.system) if self._is_default else None
        return structure if structure and (structure.time_axis is not None or self._axes > 1) else None

    @property
    def starts_structured(self) -> bool:
        """Whether no layer of sines is tried first.

        Such a layer, with its features for corners and holes, beats cells in three dimensions, and on a steady linear
        problem with a shape or a singular corner.
        """
        if (structure := self.structure) is None:
            return False
        if len(structure.space_axes) == MAX_SPACE_AXES:
            return find_separable_layout(structure) is not None
        terrain = self.system.terrain if structure.time_axis is None and self.system.is_linear else None
        return not (terrain and (self.system.model.shape or any(corner.is_strong for corner in terrain.singularities)))

    @property
    def most_dense(self) -> int:
        """The most parameters that a layer of sines is given unasked."""
        return self._within_memory(sizes.MOST_DENSE)

    @property
    def most_deep(self) -> int:
        """Likewise for a deep network, which an accelerator may train."""
        return self._within_memory(sizes.MOST_DENSE if self._holds_jacobian else sizes.most_deep())

    def _within_memory(self, size: int) -> int:
        points = self.settings.points if self._holds_jacobian else None
        return min(size, int(sizes.MOST_HELD / (points.count * self._equations))) if points else size

    @cached_property
    def guessed(self) -> Units:
        return guessed_units(self.system)

    @cached_property
    def by_default(self) -> Plan:
        """The plan without the user's settings, which do not apply to a starting guess."""
        return Plan(System(replace(self.system.model, settings=Settings()), self.system.formulas))

    @cached_property
    def corners(self) -> Corners:
        return Corners(self.system)

    @cached_property
    def guessed_scales(self) -> np.ndarray:
        return term_scales(self.system, self.guessed)

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        if self._given_stages:
            return self._given_stages
        if not self.may_grow and not self._suits_gauss_newton(self.first_objective(np.random.default_rng(0))):
            return Stage(OptimizerSetting("adam", 1e-3, schedule="cosine")), Stage(OptimizerSetting("lbfgs"))
        return (Stage(OptimizerSetting("gauss_newton")),)

    def _suits_gauss_newton(self, objective: Collocation) -> bool:
        network = objective.ansatz.network
        if objective.is_last_layer and network.size > sizes.MOST_IN_LAYER:
            return False
        return self._entries_held(network, objective.sampler.count) <= sizes.MOST_HELD

    def _entries_held(self, network: Network, points: int) -> int:
        """Those of the largest matrix that Gauss-Newton, or a weighting by gradients, cannot take in blocks."""
        rows = points * self._equations
        if not self._holds_jacobian:
            is_wide = not is_layer(network) and network.size > sizes.most_deep()
            rows = sizes.rows_per_step(self.system, points) if is_wide else min(rows, network.size)
        return network.size * rows

    @property
    def step_counts(self) -> list[int | None]:
        """For each stage its steps, or None if it runs for as long as it takes."""
        return [stage.steps(is_last=number == len(self.stages)) for number, stage in enumerate(self.stages, 1)]

    @property
    def pinned_weights(self) -> np.ndarray:
        return np.array([term.weight is not None for term in self.system.model.terms])

    @property
    def sine_widths(self) -> list[int]:
        if self.settings.network and self.settings.network.features:
            return [self.settings.network.features]
        widths, affordable = _WIDTHS[min(self._axes, 3)], self.most_dense // len(self.system.model.fields)
        if self.system.terrain:
            return patch_widths(self.system.terrain, widths, affordable / copies(self.system, is_resolved=False))[
                : None if self.may_grow else 1
            ]
        return ([width for width in widths if width <= affordable] or [max(affordable, 16)])[
            : None if self.may_grow else 1
        ]

    def can_continue(self, network: Network) -> bool:
        """Whether the settings allow for a network that an earlier solve left."""
        if isinstance(network, CellNetwork | SeparableNetwork):
            return self.structure is not None
        if self.may_grow and not self.settings.network:
            return isinstance(network, Mlp | Products) or is_layer(network)
        own = self.first_objective(np.random.default_rng(0)).ansatz.network
        return own.describe() == network.describe() or (self.may_grow and type(own) is type(network))

    def first_objective(self, rng: np.random.Generator) -> Collocation:
        """The pinned network, or else the first deep one, in the guessed units."""
        units = self.units(None)
        if not self.tries_deep:
            return self.sine_objective(self.sine_widths[0], np.ones(self._axes), units, rng)
        return self.deep_objective(self.deep_network(units, rng), units)

    def units(self, rough: Field | None) -> Units:
        if self.settings.scaling == "none":
            return unscaled(self.system)
        return measured_units(self.system, rough, self.guessed) if rough else self.guessed

    def sine_objective(
        self, width: int, proportions: np.ndarray, units: Units, rng: np.random.Generator, rough: Field | None = None
    ) -> Collocation:
        scale = self.settings.network and self.settings.network.scale
        bandwidth = np.full(self._axes, scale) if scale else architectures.bandwidths(self.system, width, proportions)
        frequencies = architectures.waves(self.system, width, bandwidth, rng)
        network: Network = SineNetwork(frequencies * units.radii / self.guessed.radii, len(units.sizes))
        if self.system.terrain:
            network = patchwork(self.system, units, SineNetwork(frequencies, len(units.sizes)))
            width *= len(self.system.terrain.materials)
        sampler = Sampler(self.system, "adaptive", round(_ROWS_PER_PARAMETER * width) + 100, crowds_ends=True)
        # Residuals of the equations oscillate at the bandwidth, and so cause less error than those of the conditions.
        condition_weight = max(1.0, float((bandwidth * narrowing(self.system)).mean())) ** 2
        sampler = replace(sampler, system=self.system.with_nodes(min(0.6 * bandwidth.max() + 20, _MOST_NODES)))
        objective = self._objective(network, units, sampler, condition_weight)
        is_emphasised = self.system.terrain and self.settings.weighting == "auto"
        return replace(objective, emphasis=Emphasis(self.system, units, rough)) if is_emphasised else objective

    def deep_network(self, units: Units, rng: np.random.Generator) -> Network:
        """Narrow and deep for Gauss-Newton, whose step costs the cube of the parameters; wider for the others."""
        if self._own_network:
            return self._own_network
        given = self.settings.network or NetworkSetting("mlp")
        is_narrow = all(stage.is_gauss_newton for stage in self._given_stages)
        width, depth = (sizes.first_deep_width(self._axes), 5) if is_narrow else (32, 3)
        width, depth = (width, 3) if self._axes == 1 else (width, depth)
        setting = replace(
            given, width=given.width or width, depth=given.depth or depth, activation=given.activation or "tanh"
        )
        if not self.system.model.materials:
            return architectures.deep_network(self.system, setting, self.guessed.radii / units.radii, rng)
        network = architectures.deep_network(self.system, setting, np.ones(self._axes), rng)
        return patchwork(self.system, units, network)

    def deep_objective(self, network: Network, units: Units) -> Collocation:
        if network.size <= self.most_deep and all(stage.is_gauss_newton for stage in self._given_stages):
            count = max(round(_ROWS_PER_PARAMETER * network.size / self._equations), 500)
        else:
            count = 256 if self._axes == 1 else max(2000, 4 * sizes.points_per_step(self.system))
        sampler = Sampler(self.system, "adaptive", count, favours_start=self.settings.weighting == "auto")
        return self._objective(network, units, sampler, 1.0)

    def _objective(self, network: Network, units: Units, sampler: Sampler, condition_weight: float) -> Collocation:
        system, settings = sampler.system, self.settings
        if points := settings.points:
            sampler = (
                replace(sampler, count=points.count)
                if points.kind == "adaptive"
                else Sampler(system, points.kind, points.count)
            )
        self._check_size(network, sampler.count)
        scales = term_scales(system, units) if settings.scaling == "auto" else np.ones(len(system.formulas))
        defaults = {"condition": condition_weight if settings.weighting == "auto" else 1.0}
        weights = np.array([term.weight or defaults.get(term.kind, 1.0) for term in system.model.terms])
        return Collocation(system, Ansatz(network, units), sampler, scales, weights)

    def _check_size(self, network: Network, points: int) -> None:
        """Refuses settings that together would exhaust the memory."""
        is_dense = any(s.is_gauss_newton for s in self._given_stages) or self.settings.weighting in ("gradnorm", "ntk")
        for what, amount, limit in (
            ("parameters", network.size, _MOST_PARAMETERS),
            ("Jacobian entries", is_dense * self._entries_held(network, points), sizes.MOST_HELD),
        ):
            if amount > limit:
                raise SpecError(
                    f"{network.describe()} on {points:,} points has {amount:.1e} {what}; the limit is {limit:.1e}",
                    "use a smaller `network` or fewer `points`, or leave them out",
                )
