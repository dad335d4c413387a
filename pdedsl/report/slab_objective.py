"""The loss of a structured network, as far as it is known without building its points."""

from dataclasses import dataclass

import numpy as np

from pdedsl.analysis.structure import ProblemStructure
from pdedsl.lowering.system import System
from pdedsl.networks.ansatz import Ansatz
from pdedsl.networks.cells import CellNetwork
from pdedsl.networks.separable import SeparableNetwork

JUMP_LABEL = "jumps across faces"
"""Of the part of the loss that joins neighbouring cells."""


@dataclass(frozen=True, eq=False)
class SlabObjective:
    """The sum over the slabs of the trainer's loss of each, with the row scales that it has at `params`."""

    structure: ProblemStructure
    ansatz: Ansatz
    params: np.ndarray

    @property
    def system(self) -> System:
        return self.structure.system

    @property
    def network(self) -> CellNetwork | SeparableNetwork:
        assert isinstance(self.ansatz.network, CellNetwork | SeparableNetwork)
        return self.ansatz.network

    @property
    def kind(self) -> str:
        """`ode`, `cells` or `separable`."""
        if not self.structure.space_axes:
            return "ode"
        return "cells" if isinstance(self.network, CellNetwork) else "separable"

    @property
    def edges(self) -> np.ndarray:
        """The ends of the slabs, ascending. A steady problem has none."""
        axis, network = self.structure.time_axis, self.network
        return np.zeros(0) if axis is None else np.unique([network.lower[:, axis], network.upper[:, axis]])

    @property
    def node_count(self) -> int:
        """The Radau nodes of each slab."""
        axis, network = self.structure.time_axis, self.network
        if axis is None:
            return 1
        return int(
            network.exponents[:, axis].max() if isinstance(network, CellNetwork) else network.shapes[0, axis] - 1
        )

    @property
    def unknown_scales(self) -> np.ndarray:
        """Shaped `(slabs, unknowns)`."""
        return self.network.training[:, 3:]

    @property
    def mean_weight(self) -> float:
        """The factor on the mean of a residual over a cell or a face."""
        from pdedsl.discretization.cell_rows import MEAN_WEIGHT

        return MEAN_WEIGHT if self.kind == "cells" else 1.0

    @property
    def jumps(self) -> list[tuple[str, str, int]]:
        """The unknown, the coordinate normal to the face, and the order of each derivative whose jump is a residual."""
        structure = self.structure
        return [
            (unknown.name, coordinate.name, order)
            for unknown, counts in zip(self.system.model.unknowns, structure.space_orders.tolist(), strict=True)
            for coordinate, count in zip(structure.space_coordinates, counts, strict=True)
            for order in range(count * (self.kind == "cells"))
        ]

    def get_role(self, term: int) -> str:
        """Return `loss`, `state` for a term that sets the first slab's state, or `check` for another initial term."""
        if term in self.structure.slab_terms:
            return "loss"
        return "state" if term in self.structure.state_terms else "check"

    def get_weight(self, term: int) -> float:
        """Only cells have more residuals than parameters. Elsewhere a weight would not move the minimum."""
        if self.get_role(term) != "loss":
            return 0.0
        return (self.kind == "cells" and self.system.model.terms[term].weight) or 1.0
