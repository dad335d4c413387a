"""The source of fixed layers: sines on stretched axes or in each material, and features for corners and holes."""

import numpy as np

from pdedsl.networks.patchwork import Patch, Patchwork
from pdedsl.networks.powers import Powers
from pdedsl.networks.sines import SineNetwork
from pdedsl.networks.singular import SingularNetwork
from pdedsl.networks.warps import Warp
from pdedsl.report.python_materials import format_material_functions
from pdedsl.report.python_source import array, literal

_WARP = '''def warp_axis(x, evenness, is_periodic, centres, widths):
    """A rising map of [-1, 1] onto itself, which is steep around the centres."""

    def sum_arctangents(x):
        away = x - centres
        if is_periodic:
            turns = jnp.round(away / 2)
            angles = jnp.arctan(jnp.tan(np.pi / 2 * (away - 2 * turns)) / np.tanh(np.pi / 2 * widths)) + np.pi * turns
        else:
            angles = jnp.arctan(away / widths)
        return evenness * x + 2 / np.pi * np.log(3) * angles.sum()

    return 2 * (sum_arctangents(x) - sum_arctangents(-1.0)) / (sum_arctangents(1.0) - sum_arctangents(-1.0)) - 1'''

_SINES = """def evaluate_sines(inputs, frequencies):
    angles = frequencies @ inputs
    return jnp.concatenate([jnp.cos(angles), jnp.sin(angles)])"""

_SINGULAR = '''def evaluate_singular(inputs, evaluate_functions, axes, gains, frequencies, features, *arguments):
    """Each row of `features` names a function of `axes`, a wave along the other axes, and the imaginary part if 1."""
    function, wave, is_imaginary = features.T
    functions = gains * evaluate_functions(inputs[axes], *arguments)
    return (functions[function] * jnp.exp(1j * (frequencies @ inputs))[wave] * (-1j) ** is_imaginary).real'''

_POWERS = '''def evaluate_powers(inputs, exponents, logarithms, turns, bend, core):
    """w^a conj(w)^b, some of them times alpha log(w) + beta log(conj(w)), for w = z / (1 + bend z)."""
    z = inputs @ turns[0] + 1j * (inputs @ turns[1])
    is_core = (abs(z) <= core) | (abs(1 + bend * z) <= core)
    z = jnp.where(is_core, 1, z)
    log, (a, b), (alpha, beta) = jnp.log(z / (1 + bend * z)), exponents.T, (logarithms[0] + 1j * logarithms[1]).T
    powers = jnp.exp(jnp.minimum((a + b) * log.real, 60) + 1j * (a - b) * log.imag) * ~is_core
    return powers * (alpha * log + beta * log.conj() + ((alpha == 0) & (beta == 0)))'''

_SOURCES = '''def evaluate_sources(inputs, centres, exponents, core):
    """Powers of the distances from the centres."""
    is_core = (inputs**2).sum() <= core**2
    squares = ((jnp.where(is_core, 1, inputs) - centres) ** 2).sum(axis=1)
    return jnp.exp(exponents / 2 * jnp.log(squares)) * ~is_core'''

_NETWORK = '''{helpers}


# For each layer: its range of the parameters, its outputs, its material or None for all, the centres and the radii of
# its inputs, its warps by axis, and the function that gives its features, with the further arguments of that.
PATCHES = [
{patches}]


def init(key):
    """The features are fixed, and their amplitudes start at zero."""
    return jnp.zeros({size})


def network(params, inputs):
    point, total = {point}, jnp.zeros({output_count})
    for (start, stop), outputs, own_material, centres, radii, warps, evaluate_features, arguments in PATCHES:
        local = (point - centres) / radii
        for axis, warp in warps.items():
            local = local.at[axis].set(warp_axis(local[axis], *warp))
        values = params[start:stop].reshape(len(outputs), -1) @ evaluate_features(local, *arguments)
        total = total.at[np.array(outputs)].add({served})
    return total'''


def format_layers(network: Patchwork) -> str:
    """Return the source of `init` and `network` for a patchwork of sines and of features for corners and holes."""
    patches = "".join(_format_patch(*pair) for pair in zip(network.patches, network.spans, strict=True))
    has_warps = any(warp.foci for patch in network.patches for warp in getattr(patch.ansatz.network, "warps", ()))
    needs = {"evaluate_singular": _SINGULAR, "evaluate_powers": _POWERS, "evaluate_sources": _SOURCES}
    helpers = [_SINES, *[_WARP] * has_warps, *(source for name, source in needs.items() if name in patches)]
    served = "values"
    if materials := network.materials:
        magnitude = float((np.abs(network.centres) + network.radii)[list(materials.axes)].max())
        helpers.insert(0, format_material_functions(materials, magnitude))
        served = "values if own_material is None else jnp.where(material(point) == own_material, values, 0)"
    return _NETWORK.format(
        helpers="\n\n\n".join(helpers),
        patches=patches,
        size=network.size,
        point=f"{array(network.centres)} + {array(network.radii)} * inputs",
        output_count=network.outputs,
        served=served,
    )


def _format_patch(patch: Patch, span: slice) -> str:
    layer, units = patch.ansatz.network, patch.ansatz.units
    assert isinstance(layer, SineNetwork | SingularNetwork)
    if isinstance(layer, SineNetwork):
        function, arguments = "evaluate_sines", [array(layer.frequencies)]
    else:
        function, arguments = "evaluate_singular", _list_singular_arguments(layer)
    warps = ", ".join(f"{axis}: {_format_warp(warp)}" for axis, warp in enumerate(layer.warps) if warp.foci)
    material = "None" if patch.material is None else literal(patch.material)
    fields = [literal((span.start, span.stop)), literal(patch.outputs), material, array(units.centres)]
    fields += [array(units.radii), f"{{{warps}}}", function, f"[{', '.join(arguments)}]"]
    return f"    ({', '.join(fields).replace('\n', '\n    ')}),\n"


def _format_warp(warp: Warp) -> str:
    centres, widths = warp.rungs[:, :, 0]
    return f"({literal(float(warp.evenness))}, {bool(warp.periodic)}, {array(centres)}, {array(widths)})"


def _list_singular_arguments(layer: SingularNetwork) -> list[str]:
    functions = layer.functions
    shared = list(map(array, (np.array(layer.axes), layer.gains, layer.frequencies, layer.features)))
    if not isinstance(functions, Powers):
        own = [array(functions.centres), array(functions.exponents), literal(float(functions.core))]
        return ["evaluate_sources", *shared, *own]
    parts = [array(np.array([each.real, each.imag])) for each in (functions.logarithms, functions.turns)]
    own = [array(functions.exponents), *parts, literal(float(functions.bend)), literal(float(functions.core))]
    return ["evaluate_powers", *shared, *own]
