"""A network's layers, from its setting and from the shape of what it reads and returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pdedsl.model.options import describe
from pdedsl.model.settings import NetworkSetting
from pdedsl.networks.bodies import Body, Borrowed, FourierLayers, Layers
from pdedsl.networks.grids import Layout
from pdedsl.networks.inputs import Inputs

_ACTIVATION = "silu"
_WIDEST_KERNEL = 15
_STENCIL_ENTRIES = 50


@dataclass(frozen=True)
class Design:
    """Its setting has no gaps. With none, there is a user's `module`, or else only the linear map."""

    setting: NetworkSetting | None
    first_kernel: int = 1
    module: Any = None
    has_potentials: bool = False

    @property
    def is_operator(self) -> bool:
        return self.setting is not None and self.setting.kind == "fno"

    def body(self, layout: Layout, inputs: int, outputs: int) -> tuple[Body | None, str]:
        """The hidden layers, and the network in the words of a spec."""
        if self.module is not None:
            from pdedsl.networks.foreign import adopt

            fix = (
                f"give it in_size={inputs} (all arguments of `net`, flattened and joined) and out_size={outputs} "
                "(the entries of the series), and let it take that one vector as its only argument"
            )
            network, _ = adopt(self.module, Inputs(tuple(range(inputs)), np.empty((0, inputs))), outputs, fix)
            return Borrowed(network, outputs), network.describe()
        if (setting := self.setting) is None:
            return None, "linear"
        assert setting.width and setting.depth and setting.activation
        sizes, words = (inputs, setting.width, setting.depth, setting.activation), describe(setting)
        if setting.modes:
            return FourierLayers(*sizes, setting.modes, layout.grid), words
        if layout.grid and not setting.kernel:
            words += f" on a stencil of {self.first_kernel}" + " with potentials" * self.has_potentials
        return Layers(*sizes, setting.kernel or 1, len(layout.grid)), words


def stencil_width(layout: Layout, channels: int) -> int:
    """As wide as a small first layer allows: a step of the data spreads information over many points."""
    widths = range(3, min([_WIDEST_KERNEL, *layout.grid]) + 1, 2)
    return max((k for k in widths if k ** len(layout.grid) * channels <= _STENCIL_ENTRIES), default=3)


def design(setting: NetworkSetting, layout: Layout, inputs: int, outputs: int, is_narrow: bool) -> Design:
    """Fills the gaps of `setting`. Gauss-Newton gets further with a narrow network, and Adam with a wide one."""
    width, depth, first_kernel = max(16, 3 * outputs) if is_narrow else min(max(64, 4 * outputs), 256), 2, 1
    if setting.kind == "conv":
        width, first_kernel = max(16, 8 * outputs) * (1 if is_narrow else 2), stencil_width(layout, inputs)
    elif setting.kind == "fno":
        width, depth = (4, 2) if is_narrow else (16 if len(layout.grid) == 1 else 12, 3)
        setting = replace(setting, modes=setting.modes or (16 if len(layout.grid) == 1 else 8))
    filled = replace(
        setting,
        width=setting.width or width,
        depth=setting.depth or depth,
        activation=setting.activation or _ACTIVATION,
    )
    return Design(filled, setting.kernel or first_kernel)
