"""The axis along which an initial value problem evolves, and its state."""

from pdedsl.lowering.formula import Formula
from pdedsl.lowering.system import System
from pdedsl.model.symbols import coordinate_symbol, probe_type


class Evolution:
    """A system whose state at one value of a coordinate determines all that follows, and all that went before."""

    def __init__(self, system: System, axis: int, start: float) -> None:
        self.system, self.axis, self.start = system, axis, start
        self.coordinate = system.model.coordinates[axis]
        self._lasting = [
            (term, formula)
            for term, formula in zip(system.model.terms, system.formulas, strict=True)
            if not any(self.coordinate.name in dict(face.pins) for face in term.region.faces)
        ]
        reads = [read for term, formula in self._lasting if term.kind == "equation" for read in formula.reads]
        self.orders = tuple(
            max((read.orders[axis] for read in reads if read.unknown == unknown), default=0)
            for unknown in range(len(system.model.unknowns))
        )
        """Each unknown's highest derivative along the axis in the equations. The lower ones make up the state."""
        self._state = [
            Formula(system.model, self._probe(unknown, order))
            for unknown, highest in enumerate(self.orders)
            for order in range(highest)
        ]

    def _probe(self, unknown: int, order: int) -> object:
        name, arguments = self.system.model.unknowns[unknown].name, self.system.model.unknowns[unknown].coordinates
        orders = tuple(order * (each == self.coordinate.name) for each in arguments)
        return probe_type(name, arguments, orders)(*map(coordinate_symbol, arguments))

    @property
    def has_whole_state(self) -> bool:
        """Whether its conditions give each part of the state by itself."""
        terms = zip(self.system.model.terms, self.system.formulas, strict=True)
        reads = [formula.reads for term, formula in terms if term.kind == "condition"]
        given = {(read.unknown, read.orders) for read, *others in reads if not others}
        return all((each.reads[0].unknown, each.reads[0].orders) in given for each in self._state)


def evolution_of(system: System) -> Evolution | None:
    """Time is tried first, but any coordinate with all its conditions in one place can play its part."""
    model = system.model
    for axis, coordinate in sorted(enumerate(model.coordinates), key=lambda pair: not pair[1].is_time):
        start = system.starting_point(axis)
        is_shared = all(coordinate.name in unknown.coordinates for unknown in model.unknowns)
        if system.terrain and (not coordinate.is_time or (model.materials and axis in model.materials.axes)):
            continue
        if start is not None and is_shared and any((evolution := Evolution(system, axis, start)).orders):
            return evolution
    return None
