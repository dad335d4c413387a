"""A rollout's plan, from settings among which networks, optimisers and the loss may be a user's own objects."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pdedsl.api.recipe import has_steps, stages_of
from pdedsl.data.series import DataSet
from pdedsl.diagnostics import SpecError
from pdedsl.forecasting.choices import Choices
from pdedsl.forecasting.plan import Plan
from pdedsl.model.options import override
from pdedsl.model.rollout import Rollout
from pdedsl.model.settings import Settings


def make_rollout_plan(model: Rollout, data: tuple[DataSet, ...], choices: Mapping[str, Any]) -> Plan:
    """As in a spec, a list for `network` or `optimizer` has one entry for each member."""
    values = {name: value for name, value in choices.items() if value is not None}
    loss = _of_one_error(values.pop("loss")) if callable(values.get("loss")) else None
    networks = _take_objects(values, "network")
    optimizers = _take_objects(values, "optimizer")
    rollout = replace(model, settings=override(model.settings, values, "rollout"))
    own_networks = tuple(
        it if callable(it) else override(Settings(), {"network": it}, "rollout").network for it in networks
    )
    if networks and all(network.setting for network in model.networks):
        raise SpecError("`network` takes the place of `net`, which no rule uses", "write `net(...)` in a rule")
    stages = tuple(() if isinstance(each, str) and each == "auto" else stages_of(each) for each in optimizers)
    return Plan(rollout, data, Choices(own_networks, stages, loss))


def _of_one_error(loss: Callable[..., Any]) -> Callable[..., Any]:
    """Elsewhere a loss takes a prediction and a target."""
    try:
        with suppress(ValueError):  # A built-in function may have no signature.
            inspect.signature(loss).bind(None)
    except TypeError:
        fix = "write, for example, `loss=lambda error: jnp.log1p(error**2)`"
        raise SpecError("`loss` takes one argument, the normalised error", fix) from None
    return loss


def _take_objects(values: dict[str, Any], name: str) -> list[Any]:
    """If a setting holds more than text, its entries. `auto` stays in their place, so that members are counted."""
    given = values.get(name, "auto")
    is_list = isinstance(given, list) and not has_steps(given)
    entries = given if is_list else [given]
    if all(isinstance(each, str) for each in entries):
        return []
    values[name] = ["auto"] * len(entries) if is_list else "auto"
    return entries
