"""A user's own objects, in place of settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pdedsl.networks.base import Array
from pdedsl.solving.stages import Stage


@dataclass(frozen=True)
class Choices:
    """Each tuple is empty to follow the settings, or has one entry for all members, or one for each."""

    networks: tuple[Any, ...] = ()
    """For every `net`: an Equinox module from one flat vector to another, a `NetworkSetting`, or None to choose."""
    stages: tuple[tuple[Stage, ...], ...] = ()
    loss: Callable[[Array], Array] | None = None
    """A function of each entry of the normalised error."""
