"""One problem in the making. A family states it in pure numbers; its spec and its truth come out in random units."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import sympy
from sympy import cos, exp, pi, sin, tanh

from benchmarks.calibration.units import Printer, Unit

x, y, z, t = sympy.symbols("x y z t", real=True)

_CELLS = {1: 400, 2: 24, 3: 6}
"""Even quadrature cells along each axis, by the number of axes."""
_LEVELS = {1: 15, 2: 7, 3: 2}
"""How often the cells shrink fourfold toward an end or a layer."""


class Draft:
    def __init__(self, rng: np.random.Generator):
        self.rng = rng
        self._has_units = self.chance(0.6)
        self.units: dict[str, Unit] = {}
        self.lines: list[str] = []
        self.data: dict[str, object] = {}
        self.relations: list[tuple[sympy.Expr, dict]] = []
        """The residual of each equation and condition, and its place."""
        self.axes: dict[sympy.Symbol, tuple[float, float]] = {}
        """The range over which the error is measured."""
        self.layers: dict[sympy.Symbol, list[float]] = {}
        """Inner places where the solution is steep."""
        self.breaks: dict[sympy.Symbol, np.ndarray] = {}
        """Further ends of quadrature cells."""
        self.grading_level_count: int | None = None
        """Overrides `_LEVELS`, for a solution that is singular at an end."""
        self.inside: Callable[..., np.ndarray] | None = None
        """Which points of the bounding box belong to a shape."""
        self.formulas: dict[sympy.Expr, sympy.Expr] = {}
        self.truths: dict[str, Callable[..., np.ndarray]] = {}
        """Each unknown as a function of the axes."""
        self.constants: dict[sympy.Symbol, float] = {}
        self.eigenvalues: list[float] = []
        self.doubt = 0.0
        """An upper estimate of the relative error of the truth itself."""

    @property
    def spec(self) -> str:
        return "\n".join(self.lines)

    @property
    def is_well_posed(self) -> bool:
        return bool(self.truths or self.eigenvalues)

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def number(self, low: float, high: float) -> float:
        return float(f"{self.rng.uniform(low, high):.3g}")

    def size(self, low: float, high: float) -> float:
        """Even in the logarithm."""
        return float(f"{low * (high / low) ** self.rng.random():.3g}")

    def smooth(self, *arguments, rate: float = 4, periodic=()):
        """A random function of size about 1, which has period 1 in the arguments named `periodic`."""
        arguments = [sin(2 * pi * a + self.number(0, 6)) / 3 if a in periodic else a for a in arguments]
        p, q = (sum(self.number(rate / 4, rate) * self.pick(-1, 1) * a for a in arguments) for _ in range(2))
        p += self.number(-1, 1)
        return self.pick(sin(p), tanh(p), exp(cos(p)) / 2, 1 / (1 + p**2), sin(p) * cos(q)) + self.number(-1, 1)

    def monotone(self, u):
        """Nothing, or a term that grows with `u`. Beside a coercive operator it keeps the solution unique."""
        return self.pick(0, 0, 0, u**3, exp(u), sympy.sinh(u), tanh(2 * u)) * self.size(0.3, 5)

    def unit(self, name: str, reach: float = 0, scale: float | None = None) -> Unit:
        """Draws a unit, whose offset is at most `reach` times its scale."""
        scale = scale or (self.size(1e-9, 1e9) if self._has_units else 1.0)
        is_shifted = reach and self._has_units and self.chance(0.35)
        offset = float(f"{self.pick(-1, 1) * scale * self.size(0.1, reach):.3g}") if is_shifted else 0.0
        self.units[name] = Unit(scale, offset)
        return self.units[name]

    def coordinate(self, axis, low: float = 0, high: float = 1, periodic: bool = False, keyword: str = "") -> None:
        unit = self.unit(axis.name, reach=300)
        self.axes[axis] = (low, high)
        self.lines.append(f"{keyword} {axis} in [{unit.text(low)}, {unit.text(high)}]".strip())
        if periodic:
            self.lines.append(f"periodic {axis}")

    def unknown(self, name: str = "u", reach: float = 30):
        self.unit(name, reach)
        return sympy.Function(name)(*self.axes)

    def equation(self, left, right=0) -> None:
        sides = [self.text(left), self.text(right)]
        if self._has_units and self.chance():
            factor = self.size(1e-9, 1e9)
            sides = [f"{factor!r}*({side})" for side in sides]
        self.lines.append(" = ".join(sides))
        self.relations.append((left - right, {}))

    def condition(self, left, right, place: dict) -> None:
        right = sympy.sympify(right).subs(place)
        self.lines.append(f"{self.text(left, place)} = {self.text(right)}")
        self.relations.append((left - right, place))

    def text(self, expression, place: dict | None = None) -> str:
        return Printer(self.units, place).doprint(sympy.sympify(expression))

    def answer(self, unknown, formula) -> None:
        self.formulas[unknown] = formula
        self.truths[unknown.name] = sympy.lambdify(list(self.axes), formula.subs(self.constants), "scipy")

    def true(self, expression):
        """What an expression in the unknowns comes to, given their answers."""
        for unknown, formula in self.formulas.items():
            expression = expression.replace(unknown.func, sympy.Lambda(unknown.args, formula))
        return expression.doit(integrals=False)

    def forced(self, operator) -> None:
        """The equation whose source makes the answer true."""
        self.equation(operator, self.true(operator))

    def given(self, axis, value: float, *expressions) -> None:
        """Conditions that the answer meets."""
        for expression in expressions:
            self.condition(expression, self.true(expression), {axis: value})

    def faces(self, u, axis) -> None:
        """A Dirichlet, Neumann or Robin condition at each end, with the sign that the maximum principle needs."""
        for end, sign in zip(self.axes[axis], (-1, 1), strict=True):
            self.given(axis, end, self.pick(u, u, u.diff(axis), sign * u.diff(axis) + self.size(0.3, 10) * u))

    def quadrature(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Gauss points and weights, on cells that shrink toward every end and layer. Random ones above three axes."""
        if len(self.axes) > 3:
            rng = np.random.default_rng(0)
            return [rng.uniform(low, high, 20_000) for low, high in self.axes.values()], np.ones(20_000)
        nodes, shares = np.polynomial.legendre.leggauss(4)
        count, points, weights = len(self.axes), [], []
        for axis, (low, high) in self.axes.items():
            steps = (high - low) / _CELLS[count] * 0.25 ** np.arange(self.grading_level_count or _LEVELS[count])
            graded = np.add.outer([low, high, *self.layers.get(axis, ())], [0, *steps, *-steps]).ravel()
            ends = np.concatenate([np.linspace(low, high, _CELLS[count] + 1), graded, self.breaks.get(axis, ())])
            cells = [(a, b) for a, b in pairwise(np.unique(ends.clip(low, high))) if b - a > steps[-1] / 8]
            points.append(np.concatenate([a + (b - a) * (nodes + 1) / 2 for a, b in cells]))
            weights.append(np.concatenate([(b - a) * shares for a, b in cells]))
        points = [grid.ravel() for grid in np.meshgrid(*points)]
        weights = np.prod(np.meshgrid(*weights), axis=0).ravel()
        kept = self.inside(*points) if self.inside else slice(None)
        return [each[kept] for each in points], weights[kept]


def relative_error(found: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    error = np.sqrt(weights @ np.abs(found - truth) ** 2 / (weights @ np.abs(truth) ** 2))
    return float(error) if np.isfinite(error) else np.inf
