"""The shapes of the parts of an update rule, once the data has given those of the series."""

from collections.abc import Mapping
from functools import cache

import sympy

from pdedsl.diagnostics import SpecError, located
from pdedsl.model.rollout import NetworkCall, Past, Rollout, Stack

Shape = tuple[int, ...]


def shape_text(shape: Shape) -> str:
    if not shape:
        return "a number"
    return f"a vector of {shape[0]}" if len(shape) == 1 else f"a field of {' x '.join(map(str, shape))}"


def shape_of(expr: sympy.Basic, rollout: Rollout, shapes: Mapping[str, Shape]) -> Shape:
    """The feature shape of any part of a rule. `shapes` has those of the series."""
    outputs = {network.name: shapes[network.output] for network in rollout.networks}

    @cache
    def visit(node: sympy.Basic) -> Shape:
        if isinstance(node, Past):
            return shapes[node.series] if node.component is None else ()
        parts = list(dict.fromkeys(filter(None, map(visit, node.args))))
        if isinstance(node, NetworkCall):
            return outputs[node.network]
        if isinstance(node, Stack):
            if parts:
                cause = f"an entry of a vector in brackets is {shape_text(parts[0])}, and must be a number"
                raise SpecError(cause, "use the components, as in `x[n]`; a network has the shape of the left side")
            return (len(node.args),)
        if len(parts) > 1:
            raise SpecError(
                f"this rule combines {shape_text(parts[0])} with {shape_text(parts[1])}",
                "arithmetic is entry by entry, on equal shapes or with numbers; only a network takes different shapes",
            )
        return parts[0] if parts else ()

    return visit(expr)


def check_shapes(rollout: Rollout, shapes: Mapping[str, Shape]) -> None:
    for series in rollout.series:
        if series.periodic and not shapes[series.name]:
            raise SpecError(
                f"`{series.name}` is one number at each step, so it has no grid that could be periodic",
                "an array is read as `[trajectories, steps, *features]`: give one trajectory as `array[None]`",
                series.span,
            )
    arguments: dict[str, list[Shape]] = {}
    for rule in rollout.rules:
        with located(rule.span):
            if (found := shape_of(rule.value, rollout, shapes)) != shapes[rule.series]:
                raise SpecError(
                    f"`{rule.series}` is {shape_text(shapes[rule.series])}, but its rule gives {shape_text(found)}",
                    "make the two sides alike; a network has the shape of the first series whose rule uses it",
                )
            for call in rule.value.atoms(NetworkCall):
                given = [shape_of(argument, rollout, shapes) for argument in call.args]
                if arguments.setdefault(call.network, given) != given:
                    raise SpecError(
                        f"the network `{call.network}` is called with arguments of different shapes",
                        "it is one function: declare a second with `network g = mlp`",
                    )
