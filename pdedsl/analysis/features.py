"""The places where a formula of the problem varies on a short scale, found by interval branch and bound.

Error indicators see only what the collocation points see. A source that falls between all of them leaves no residual,
so the discretization must be fine enough there from the start.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sympy

from pdedsl.analysis.intervals import enclose_program
from pdedsl.geometry.layout import Layout
from pdedsl.lowering.program import Builder, Program
from pdedsl.lowering.system import System
from pdedsl.model.symbols import coordinate_symbol

_LINEAR = ("input", "number", "+", "-", "*")
_DISCONTINUOUS = ("sign", "heaviside", "less", "less_equal", "greater", "greater_equal", "logical_and", "logical_or")
_SKIPPED = ("where", "logical_not", "equal", "not_equal", "atan2", "gamma", "polygamma")
"""`where` has the features of its arguments, and the others have no useful bounds."""
_MAX_VARIATION = 0.6
"""A box is split while a function varies over it by more than this fraction of its whole range."""
_SPACING_RATIO = 2.0
"""Points this many box widths apart see enough of a feature for the error indicators to respond."""
_MIN_WIDTH = 1e-11
"""Relative to the axis. A function that still varies over a box this small is singular, which the residual shows."""
_MAX_BOX_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class FeatureBoxes:
    """Boxes within which the spacing of the collocation points must be at most `spacings`. All are `(axes, boxes)`."""

    lower: np.ndarray
    upper: np.ndarray
    spacings: np.ndarray
    unresolved: tuple[int, ...] = ()
    """The terms with more features than the search can list."""

    def select_interval(self, axis: int, first: float, second: float) -> FeatureBoxes:
        """Return the boxes that overlap the interval between two values along `axis`."""
        mask = (self.lower[axis] < max(first, second)) & (self.upper[axis] > min(first, second))
        return FeatureBoxes(self.lower[:, mask], self.upper[:, mask], self.spacings[:, mask])


def find_feature_boxes(system: System, layout: Layout) -> FeatureBoxes:
    symbols = [coordinate_symbol(coordinate.name) for coordinate in layout.coordinates]
    found, unresolved, searched = [np.zeros((3, len(symbols), 0))], [], set()
    for index, (term, formula) in enumerate(zip(system.model.terms, system.formulas, strict=True)):
        where = system.sites[system.site_of[index]].where
        data_programs = list(_list_data_functions(formula.program, symbols))
        programs = [*data_programs, *_list_data_functions(where.program, symbols)]
        for face in term.region.faces:
            ends = layout.ends.copy()
            for name, value in face.pins:
                ends[:, symbols.index(coordinate_symbol(name))] = value
            for program in programs:
                if (program, face.pins) not in searched:
                    searched.add((program, face.pins))
                    boxes, open_boxes = _search_boxes(program, symbols, ends, layout)
                    found.append(boxes)
                    # A predicate that selects a wall jumps on that wall, where no search can end.
                    is_wall_selector = program not in data_programs and _may_touch_wall(open_boxes, layout, 4).all()
                    unresolved += [index] if open_boxes.size and not is_wall_selector else []
    lower, upper, spacings = np.concatenate(found, axis=2)
    return FeatureBoxes(lower, upper, spacings, tuple(dict.fromkeys(unresolved)))


def _list_data_functions(program: Program, symbols: list[sympy.Symbol]) -> Iterator[Program]:
    """Yield each nonlinear step of `program` that depends on the coordinates alone, as a program of its own."""
    builder, dependencies = Builder(program.steps), list[frozenset]()
    for index, step in enumerate(program.steps):
        direct = frozenset([step.value] if step.operation == "input" else [])
        direct |= frozenset([None] if step.operation in _SKIPPED[2:] else [])
        dependencies.append(direct.union(*(dependencies[argument] for argument in step.arguments)))
        if step.operation not in (*_LINEAR, *_SKIPPED) and frozenset() < dependencies[-1] <= set(symbols):
            yield builder.program([index])


def _search_boxes(
    program: Program, symbols: list[sympy.Symbol], ends: np.ndarray, layout: Layout
) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners and spacings of the boxes of one function, and the boxes that were too many to search."""
    axes = [axis for axis, symbol in enumerate(symbols) if symbol in program.inputs and ends[0, axis] < ends[1, axis]]
    operation, extents = program.steps[-1].operation, np.where(ends[1] > ends[0], ends[1] - ends[0], 1)[:, None]

    def measure_variation(boxes: np.ndarray) -> np.ndarray:
        (bounds,) = enclose_program(program, dict(zip(symbols, zip(*boxes, strict=True), strict=True)))
        return np.fmin(np.broadcast_to(bounds[1] - bounds[0], boxes.shape[2]), 1e300)

    boxes, leaves, smallest, largest = ends[:, :, None].copy(), [], np.inf, -np.inf
    while axes and 0 < boxes.shape[2] <= _MAX_BOX_COUNT:
        # The samples are off centre, since formulas are often singular at round values.
        samples = np.hstack([boxes[0] + fraction * (boxes[1] - boxes[0]) for fraction in (0.0137, 0.4861, 0.9859)])
        values = np.asarray(program.run(np, dict(zip(symbols, samples, strict=True)))[0], float)
        is_inside = layout.contains(samples) if layout.shape and set(layout.shape.axes) <= set(axes) else True
        mask = np.isfinite(values) & is_inside
        smallest, largest = values.min(initial=smallest, where=mask), values.max(initial=largest, where=mask)
        variations = measure_variation(boxes)
        if operation in _DISCONTINUOUS and largest > smallest:  # Both sides of the jump are in sight.
            leaves.append((boxes, variations))
            break
        is_open = (variations > _MAX_VARIATION * max(largest - smallest, 0)) & _may_touch_domain(boxes, layout)
        leaves.append((boxes[:, :, ~is_open], variations[~is_open]))
        boxes = boxes[:, :, is_open]
        halves = [_halve_boxes(boxes, axis) for axis in axes]
        widths = ((boxes[1] - boxes[0]) / extents)[axes]
        remainders = np.array([measure_variation(half).reshape(2, -1).sum(axis=0) for half in halves])
        is_candidate = (remainders <= 1.2 * remainders.min(axis=0)) | (widths > 1e3 * widths.min(axis=0))
        choices = np.where(is_candidate, widths, 0).argmax(axis=0)
        is_divisible = widths[choices, np.arange(len(choices))] > _MIN_WIDTH
        if not is_divisible.all():
            return np.zeros((3, len(symbols), 0)), boxes[:, :, :0]
        boxes = np.concatenate([half[:, :, np.tile(choices == i, 2)] for i, half in enumerate(halves)], axis=2)
    is_complete = boxes.shape[2] <= _MAX_BOX_COUNT or operation in ("sin", "cos")
    open_boxes = boxes[:, :, :0] if is_complete else boxes
    if not leaves:
        return np.zeros((3, len(symbols), 0)), open_boxes
    boxes, variations = (np.concatenate(arrays, axis=-1) for arrays in zip(*leaves, strict=True))
    boxes = boxes[:, :, (variations > (largest - smallest) * _MAX_VARIATION / 3) & _may_touch_domain(boxes, layout)]
    spacings = np.full(boxes.shape[1:], np.inf)
    for axis in axes:  # Along an axis on which the function is nearly constant, any spacing will do.
        line = boxes.mean(axis=0, keepdims=True).repeat(2, axis=0)
        line[:, axis] = boxes[:, axis]
        fractions = np.clip(measure_variation(line) / (_MAX_VARIATION / 3 * (largest - smallest)), 0.25, 1)
        spacings[axis] = _SPACING_RATIO * (boxes[1, axis] - boxes[0, axis]) / fractions
    return np.array([*boxes, spacings]), open_boxes


def _halve_boxes(boxes: np.ndarray, axis: int) -> np.ndarray:
    """Return the lower halves of `boxes`, shaped `(2, axes, n)`, followed by the upper halves."""
    halves, count = np.tile(boxes, 2), boxes.shape[2]
    halves[1, axis, :count] = halves[0, axis, count:] = boxes[:, axis].mean(axis=0)
    return halves


def _may_touch_domain(boxes: np.ndarray, layout: Layout) -> np.ndarray:
    if not layout.shape:
        return np.ones(boxes.shape[2], bool)
    return layout.shape.contains(boxes.mean(axis=0)) | _may_touch_wall(boxes, layout)


def _may_touch_wall(boxes: np.ndarray, layout: Layout, margin: float = 1.0) -> np.ndarray:
    """Whether the centre of each box is within `margin` half diagonals of a wall of the shape."""
    if not layout.shape:
        return np.zeros(boxes.shape[2], bool)
    centres, radii = boxes.mean(axis=0), np.linalg.norm((boxes[1] - boxes[0])[list(layout.shape.axes)], axis=0) / 2
    distances = np.min([abs(wall.value(np, centres)) for wall in layout.shape.walls], axis=0)
    return distances <= margin * radii
