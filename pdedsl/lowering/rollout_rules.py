"""Update rules as programs between their network calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType

import sympy

from pdedsl.lowering.program import Program, lower
from pdedsl.model.rollout import NetworkCall, Past, Rollout, Stack
from pdedsl.model.symbols import probe_type
from pdedsl.networks.base import Array
from pdedsl.networks.grids import crop_alike

Recent = Mapping[str, Sequence[Array]]
"""By series, a batch of its last `history` values, oldest first. A known input also has the value after them."""

Caller = Callable[[NetworkCall, list[Array]], Array]


@dataclass(frozen=True)
class Node:
    """A network call or a vector in brackets, with one program for each of its arguments."""

    atom: sympy.Expr
    arguments: tuple[Program, ...]


class Rules:
    def __init__(self, rollout: Rollout) -> None:
        self.rollout, self.history = rollout, rollout.history
        self.atoms: dict[sympy.Expr, sympy.Expr] = {}
        """What each input of the programs stands for."""
        self.nodes: list[Node] = []
        """Each comes after those that its arguments hold."""
        self._probes: dict[sympy.Expr, sympy.Expr] = {}
        self.programs = {rule.series: self._lower(rule.value) for rule in rollout.rules}

    @property
    def calls(self) -> list[NetworkCall]:
        return [node.atom for node in self.nodes if isinstance(node.atom, NetworkCall)]

    def _lower(self, expression: sympy.Expr) -> Program:
        """Atoms become probes, which a program masks in the branch not taken."""
        walk = sympy.preorder_traversal(expression)
        for atom in walk:
            if not isinstance(atom, sympy.Symbol | NetworkCall | Stack):
                continue
            walk.skip()
            if atom not in self._probes:
                if atom.args:
                    self.nodes.append(Node(atom, tuple(map(self._lower, atom.args))))
                probe = probe_type(f"atom {len(self.atoms)}", (), ())()
                self._probes[atom], self.atoms[probe] = probe, atom
        return lower(expression.xreplace(self._probes))

    def step(self, xp: ModuleType, recent: Recent, constants: Mapping[str, Array], call: Caller) -> dict[str, Array]:
        """The next value of each series that has a rule."""
        like = next(iter(recent.values()))[0]
        values = {}
        for atom in self.atoms.values():
            if isinstance(atom, Past):
                value = recent[atom.series][self.history - 1 - atom.lag]
                values[atom] = value if atom.component is None else value[:, atom.component]
            elif isinstance(atom, sympy.Symbol):
                values[atom] = xp.full(len(like), constants[atom.name], like.dtype)

        def run(program: Program) -> Array:
            inputs = crop_alike([values[self.atoms[probe]] for probe in program.inputs])
            shape = max((each.shape for each in inputs), key=len, default=(len(like),))
            inputs = [each.reshape(each.shape + (1,) * (len(shape) - each.ndim)) for each in inputs]
            (result,) = program.run(xp, dict(zip(program.inputs, inputs, strict=True)))
            return xp.broadcast_to(xp.asarray(result, like.dtype), shape)

        for node in self.nodes:
            arguments = [run(program) for program in node.arguments]
            values[node.atom] = xp.stack(arguments, 1) if isinstance(node.atom, Stack) else call(node.atom, arguments)
        return {series: run(program) for series, program in self.programs.items()}
