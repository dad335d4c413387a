"""The source of a network with one copy in each material."""

import numpy as np

from pdedsl.diagnostics import SpecError
from pdedsl.geometry.levels import Level, Plane, Sphere, Tree
from pdedsl.geometry.materials import Materials
from pdedsl.networks.patchwork import Patchwork
from pdedsl.report.python_source import array, literal

_MATERIALS = '''# The signs of the levels in each cell, and the material that it belongs to.
CELLS = {cells}
MATERIALS = np.array({numbers})


def material(point):
    levels = jnp.array([{levels}])
    return jnp.asarray(MATERIALS)[jnp.argmax(CELLS @ jnp.where(levels >= 0, 1.0, -1.0))]


def beside(at, normal, side):
    """A point that is clear of an interface by more than rounding."""
    at = jnp.array(at)
    return at + side * max(3e-14, 8 * jnp.finfo(at.dtype).eps) * {magnitude} * normal'''

_PATCHWORK = """{each}


# For each material, the centre and the half ranges that its copy of the network sees.
BOXES = {boxes}
{materials}


def init(key):
    return jnp.concatenate([init_one(each) for each in jax.random.split(key, len(BOXES))])


def network(params, inputs):
    point = CENTRES + RADII * inputs
    number = material(point)
    centres, radii = jnp.asarray(BOXES)[number]
    return one(params.reshape(len(BOXES), -1)[number], (point - centres) / radii)"""


def patchwork_source(network: Patchwork, each: str) -> str:
    """`each` is the source of the network that is repeated."""
    materials = network.materials
    if not materials or len(network.patches) > len(materials.extents):
        cause = "a deep network with an unknown that spans the materials cannot be printed as Python"
        raise SpecError(cause, "use the format `jaxpr`, or leave `network` out")
    magnitude = float((np.abs(network.centres) + network.radii)[list(materials.axes)].max())
    return _PATCHWORK.format(
        each=each.replace("def init(", "def init_one(").replace("def network(", "def one("),
        boxes=array(np.array([(patch.ansatz.units.centres, patch.ansatz.units.radii) for patch in network.patches])),
        materials=format_material_functions(materials, magnitude),
    )


def format_material_functions(materials: Materials, magnitude: float) -> str:
    """Return the source of `material(point)` and `beside`. `magnitude` is the largest value of a coordinate."""
    return _MATERIALS.format(
        cells=array(np.array(materials.cells, float)),
        numbers=list(materials.numbers),
        levels=", ".join(map(_level_source, materials.levels)),
        magnitude=literal(magnitude),
    )


def _level_source(level: Level) -> str:
    assert not isinstance(level, Sphere)
    if isinstance(level, Plane):
        products = (f"{literal(part)} * point[{axis}]" for axis, part in zip(level.axes, level.normal, strict=True))
        return f"{' + '.join(products)} - {literal(level.offset)}"
    return _tree_source(level.formula)


def _tree_source(tree: Tree) -> str:
    operation, *arguments = tree
    if operation in ("number", "axis"):
        return literal(arguments[0]) if operation == "number" else f"point[{arguments[0]}]"
    return f"jnp.{operation}({', '.join(map(_tree_source, arguments))})"
