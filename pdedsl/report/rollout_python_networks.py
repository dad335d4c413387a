"""A rollout's networks as Python: each one's numbers as a dict, and plain functions of one window that read them."""

import numpy as np

from pdedsl.diagnostics import SpecError
from pdedsl.networks.bodies import FourierLayers, Layers
from pdedsl.networks.surrogate import Surrogate
from pdedsl.report.python_network import ACTIVATION_SOURCES
from pdedsl.report.python_source import literal

NETWORK_FUNCTIONS = '''def unflatten(params, shapes):
    parts = jnp.split(params, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes)]


def stencil(z, kernel):
    """At each point of a grid, the channels of its neighbours. The grid loses `kernel - 1` points along each axis."""
    shifts = itertools.product(*([slice(k, k + size - kernel + 1) for k in range(kernel)] for size in z.shape[:-1]))
    return jnp.concatenate([z[shift] for shift in shifts], axis=-1)


def by_mode(z, weights, modes=Ellipsis):
    """Mixes the channels of these Fourier modes, and drops the others."""
    axes = tuple(range(z.ndim - 1))
    spectrum = jnp.fft.rfftn(z, axes=axes)
    mixed = jnp.einsum("...i,...io->...o", spectrum[modes], weights)
    return jnp.fft.irfftn(jnp.zeros_like(mixed, shape=(*spectrum.shape[:-1], mixed.shape[-1])).at[modes].set(mixed),
                          z.shape[:-1], axes)


def potential(z):
    """Solves Poisson's equation on the periodic grid, for each channel."""
    grid = z.shape[:-1]
    wavenumbers = [*map(np.fft.fftfreq, grid[:-1]), np.fft.rfftfreq(grid[-1])]
    squares = sum((max(grid) * k) ** 2 for k in np.ix_(*wavenumbers))[..., None, None]
    return by_mode(z, np.eye(z.shape[-1]) / np.where(squares > 0, squares, np.inf))


def hidden_layers(net, arrays, z):
    if "wavenumbers" in net:
        z = z @ arrays[0]
        # A mode that does not vary along the last axis also stands for its conjugate.
        doubled = np.where(np.array(net["wavenumbers"][-1]) == 0, 2, 1)[:, None, None]
        for (real, imaginary), weights, biases in zip(arrays[1::3], arrays[2::3], arrays[3::3]):
            filtered = by_mode(z, doubled * (real + 1j * imaginary), np.ix_(*net["wavenumbers"]))
            z = z + net["activation"](filtered + z @ weights + biases)
        return z
    for layer, (weights, biases) in enumerate(zip(arrays[::2], arrays[1::2])):
        z = net["activation"](stencil(z, net["later_kernel"] if layer else 1) @ weights + biases)
    return z


def network(net, params, *arguments):
    """A linear map of the whitened arguments, beside hidden layers that read the same."""
    grid, along = net["grid"], tuple(range(len(net["grid"])))
    parts = [
        jnp.moveaxis(value, axes, along).reshape(*grid, -1) if axes else jnp.tile(value.ravel(), (*grid, 1))
        for value, axes in zip(map(jnp.asarray, arguments), net["argument_axes"])
    ]
    if net["potentials"]:
        parts += [potential(part) for part, axes in zip(parts, net["argument_axes"]) if axes]
    channels = (jnp.concatenate(parts, axis=-1) - net["centres"]) / net["spreads"]
    widths = [(net["radius"], net["radius"])] * len(grid) + [(0, 0)]
    z = stencil(jnp.pad(channels, widths, "wrap" if net["periodic"] else "edge"), net["kernel"])
    if "marks" in net:  # Where each point is, and how near to each edge.
        z = jnp.concatenate([z, net["marks"]], axis=-1)
    if "whitening" in net:
        z = z @ net["whitening"]
    *arrays, weights, linear, biases = unflatten(params, net["shapes"])
    inner = tuple(slice((has - size) // 2, (has + size) // 2) for has, size in zip(z.shape, grid))
    output = hidden_layers(net, arrays, z) @ weights + z[inner] @ linear + biases
    if "multipliers" in net:
        real, imaginary = net["multipliers"]
        output += by_mode(jnp.concatenate([channels, jnp.ones((*grid, 1))], axis=-1), real + 1j * imaginary)
    others = [size for axis, size in enumerate(net["shape"]) if axis not in net["axes"]]
    return jnp.moveaxis((net["sizes"] * output).reshape((*grid, *others)), along, net["axes"])


def start(net, normals):
    """Random hidden layers that nothing reads yet, and the best linear fit."""
    *hidden, weights, _, _ = unflatten(normals, net["shapes"])
    hidden = [spread * array.ravel() for spread, array in zip(net["start_spreads"], hidden)]
    return jnp.concatenate([*hidden, jnp.zeros(weights.size), net["linear"].ravel()])'''


def network_entry(network: Surrogate, indent: str) -> str:
    """The dict that `NETWORK_FUNCTIONS` call `net`."""
    reader, body, layout = network.reader, network.body, network.layout
    if not isinstance(body, Layers | FourierLayers):
        raise SpecError(
            "a network of your own cannot be printed as Python", "use the format `jaxpr`, or a built-in network"
        )
    firsts = np.cumsum([0, *map(np.prod, body.shapes[:-1])])
    plain = {
        "size": network.size,
        "shape": network.shape,
        "grid": layout.grid,
        "periodic": layout.periodic,
        "axes": tuple(axis - 1 for axis in layout.axes_in(network.shape)),
        "argument_axes": [tuple(axis - 1 for axis in layout.axes_in(shape)) for shape in reader.shapes],
        "potentials": reader.has_potentials,
        "radius": network.radius,
        "kernel": reader.kernel,
        "shapes": [*body.shapes, *network.shapes[1:]],
        "start_spreads": body.init(np.ones(body.size))[firsts].tolist(),
    }
    if isinstance(body, Layers):
        plain["later_kernel"] = body.kernel
    else:
        plain["wavenumbers"] = [each.tolist() for each in body.wavenumbers]
    arrays = {"centres": reader.centres, "spreads": reader.spreads, "sizes": network.sizes, "linear": network.linear}
    if reader.whitening is not None:
        arrays["whitening"] = reader.whitening
    if layout.grid and not layout.periodic:
        arrays["marks"] = layout.padded(np, layout.marks()[None], body.radius)[0]
    if network.multipliers is not None:
        arrays["multipliers"] = np.stack([network.multipliers.real, network.multipliers.imag])
    sources = {
        **{name: literal(value) for name, value in plain.items()},
        "activation": f"lambda z: {ACTIVATION_SOURCES[body.activation]}",
        **{name: f"np.array({literal(value.tolist())})" for name, value in arrays.items()},
    }
    return "{\n" + "".join(f'{indent}    "{name}": {source},\n' for name, source in sources.items()) + indent + "}"
