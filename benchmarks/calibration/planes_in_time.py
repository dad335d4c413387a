"""Families in two space dimensions and time.

Most have a component that two successive levels can both miss, so that their difference understates the error.
"""

import numpy as np
import sympy
from scipy.fft import dst
from sympy import Derivative, erfc, exp, log, pi, sin, sqrt, tanh

from benchmarks.calibration import shapes
from benchmarks.calibration.draft import Draft, t, x, y
from benchmarks.calibration.units import outward

_SINE_MODE_COUNT, _SINE_SAMPLE_COUNT = 768, 2**14
_IMAGE_COUNT = 4
"""Pairs of images in the 1D heat series. The first omitted term is below 1e-17 for diffusivities up to 0.1."""


def _declare_box(d: Draft, periodic: bool = False) -> None:
    for axis in (x, y):
        d.coordinate(axis, periodic=periodic)
    d.coordinate(t)


def _refine_quadrature(d: Draft, space_cell_count: int = 24, time_cell_count: int = 6) -> None:
    for axis, cell_count in ((x, space_cell_count), (y, space_cell_count), (t, time_cell_count)):
        d.breaks[axis] = np.linspace(*d.axes[axis], cell_count + 1)


def _compute_laplacian(expression):
    return expression.diff(x, 2) + expression.diff(y, 2)


def _draw_fourier_mode(d: Draft, x_wavenumber: int, y_wavenumber: int):
    return sin(2 * pi * (x_wavenumber * x + y_wavenumber * y) + d.number(0, 6))


def _impose_zero_dirichlet(d: Draft, u) -> None:
    for axis in (x, y):
        for end in (0, 1):
            d.condition(u, 0, {axis: end})


def draw_periodic_reaction(d: Draft):
    """One or two species. The source may excite a weak, isolated Fourier mode that the initial condition lacks."""
    _declare_box(d, periodic=True)
    _refine_quadrature(d)
    unknowns = [d.unknown(name) for name in d.pick("u", "uv")]
    for unknown in unknowns:
        weak_mode = d.size(1e-3, 1e-2) * t**2 * _draw_fourier_mode(d, d.pick(8, 11, 13, 16), d.pick(0, 1, -5, 8))
        d.answer(unknown, d.smooth(x, y, t, rate=2, periodic=[x, y]) + d.pick(0, 1, 1) * weak_mode)
    if len(unknowns) == 1:
        (u,) = unknowns
        reactions = [d.number(1, 4) * (u - u**3)]
    else:
        u, v = unknowns
        feed_rate = d.number(0.5, 2)
        reactions = [feed_rate * (1 - u) - u * v**2, u * v**2 - (feed_rate + d.number(0.5, 2)) * v]
    for unknown, reaction in zip(unknowns, reactions, strict=True):
        d.forced(unknown.diff(t) - d.size(1e-3, 0.1) * _compute_laplacian(unknown) - reaction)
        d.given(t, 0, unknown)


def draw_mixed_boundaries(d: Draft):
    """Dirichlet, Neumann and Robin sides, and a diffusivity that varies in space and time by a factor of up to 55."""
    _declare_box(d)
    _refine_quadrature(d, 12)
    u = d.unknown()
    d.answer(u, d.smooth(x, y, t, rate=3))
    phase = d.number(2, 6) * x + d.number(-6, 6) * y + d.pick(0, d.number(1, 4)) * t
    diffusivity = d.size(0.01, 0.5) * exp(d.number(0.5, 2) * sin(phase))
    d.forced(u.diff(t) - sum(Derivative(diffusivity * u.diff(axis), axis) for axis in (x, y)) + d.monotone(u))
    d.given(t, 0, u)
    for axis in (x, y):
        d.faces(u, axis)


def _compute_sine_coefficients(profile, axis) -> np.ndarray:
    """Return the coefficients of `sin(k*pi*axis)`, from k = 1, of a `profile` that is zero at 0 and 1."""
    samples = sympy.lambdify(axis, profile)(np.arange(1, _SINE_SAMPLE_COUNT) / _SINE_SAMPLE_COUNT)
    return dst(samples, type=1) / _SINE_SAMPLE_COUNT


def draw_membrane_modes(d: Draft):
    """An unforced wave equation. Its sine series decays algebraically, and phase errors accumulate in every mode."""
    _declare_box(d)
    _refine_quadrature(d, 18, 12)
    u, speed, has_pulse = d.unknown(), d.size(0.3, 1.5), d.chance()
    profiles = [
        4 * axis * (1 - axis) * exp(-(((axis - d.number(0.35, 0.65)) / d.size(0.1, 0.2)) ** 2))
        if has_pulse
        else (4 * axis * (1 - axis)) ** d.pick(1, 2) * (1 + d.number(-0.5, 0.5) * axis)
        for axis in (x, y)
    ]
    d.equation(u.diff(t, 2), speed**2 * _compute_laplacian(u))
    d.condition(u, sympy.prod(profiles), {t: 0})
    d.condition(u.diff(t), 0, {t: 0})
    _impose_zero_dirichlet(d, u)

    spectra = [_compute_sine_coefficients(profile, axis) for profile, axis in zip(profiles, (x, y), strict=True)]
    d.doubt = float(2 * sum(np.linalg.norm(each[_SINE_MODE_COUNT:]) / np.linalg.norm(each) for each in spectra))
    coefficients = np.outer(*(spectrum[:_SINE_MODE_COUNT] for spectrum in spectra))
    wavenumbers = np.pi * np.arange(1, _SINE_MODE_COUNT + 1)
    frequencies = speed * np.hypot.outer(wavenumbers, wavenumbers)

    def sum_series(*points: np.ndarray) -> np.ndarray:
        """Sum on the tensor grid of the distinct coordinates, which is the grid of the quadrature."""
        (xs, x_indices), (ys, y_indices), (times, time_indices) = map(np.unique_inverse, points)
        x_basis, y_basis = np.sin(np.outer(xs, wavenumbers)), np.sin(np.outer(wavenumbers, ys))
        values = np.array([x_basis @ (coefficients * np.cos(frequencies * time)) @ y_basis for time in times])
        return values[time_indices, x_indices, y_indices]

    d.truths[u.name] = sum_series


def draw_taylor_green(d: Draft):
    """Decaying vortices, at rest or translating. Modes of equal wavenumber magnitude solve Navier-Stokes together."""
    _declare_box(d, periodic=True)
    _refine_quadrature(d, 12)
    u, v, p = map(d.unknown, "uvp")
    viscosity, x_wavenumber = d.size(2e-3, 3e-2), d.pick(1, 1, 2)
    eigenvalue = 4 * pi**2 * (x_wavenumber**2 + 1)
    weight = d.pick(1, d.number(0.3, 1))
    modes = _draw_fourier_mode(d, x_wavenumber, 1) + weight * _draw_fourier_mode(d, -1, x_wavenumber)
    x_speed, y_speed = d.pick((0, 0), (d.number(-1, 1), d.number(-1, 1)))
    modes = modes.subs({x: x - x_speed * t, y: y - y_speed * t})
    stream = d.number(0.02, 0.07) * exp(-viscosity * eigenvalue * t) * modes
    d.answer(u, x_speed + stream.diff(y))
    d.answer(v, y_speed - stream.diff(x))
    d.answer(p, -(stream.diff(x) ** 2 + stream.diff(y) ** 2 + eigenvalue * stream**2) / 2)
    for velocity, axis in ((u, x), (v, y)):
        acceleration = velocity.diff(t) + u * velocity.diff(x) + v * velocity.diff(y)
        d.equation(acceleration + p.diff(axis), viscosity * _compute_laplacian(velocity))
    d.equation(u.diff(x) + v.diff(y))
    d.given(t, 0, u, v)
    d.condition(p, d.true(p), {x: 0, y: 0})


def draw_moving_source(d: Draft):
    """A narrow Gaussian crosses a smooth background. It may be weak, and it may exist only for a short time."""
    _declare_box(d)
    _refine_quadrature(d, 24, 12)
    u, width = d.unknown(), d.size(0.04, 0.12)
    squared_distance = sum((axis - d.number(0.3, 0.7) - d.number(-0.4, 0.4) * (t - 0.5)) ** 2 for axis in (x, y))
    envelope = d.pick(t, exp(-(((t - d.number(0.3, 0.7)) / d.size(0.05, 0.15)) ** 2)))
    d.answer(u, d.smooth(x, y, t, rate=1.5) + d.size(0.03, 2) * envelope * exp(-squared_distance / width**2))
    d.forced(u.diff(t) - d.size(3e-3, 0.1) * _compute_laplacian(u))
    d.given(t, 0, u)
    for axis in (x, y):
        d.faces(u, axis)


def draw_oblique_front(d: Draft):
    """The travelling front of the unforced Nagumo equation. An error in its speed accumulates."""
    _declare_box(d)
    _refine_quadrature(d)
    u, width, speed, threshold = d.unknown(), d.size(0.03, 0.1), d.number(0.1, 0.5), d.number(0.1, 0.35)
    angle = d.number(0, 6.28)
    distance = np.cos(angle) * (x - 0.5) + np.sin(angle) * (y - 0.5) - speed * (t - 0.5)
    d.answer(u, (1 - tanh(distance / (2 * width))) / 2)
    rate = speed / (width * (0.5 - threshold))
    d.equation(u.diff(t), rate * width**2 / 2 * _compute_laplacian(u) + rate * u * (1 - u) * (u - threshold))
    d.given(t, 0, u)
    for axis in (x, y):
        d.faces(u, axis)


def _sum_heat_images(axis, diffusivity: float):
    """Return the solution of the heat equation on [0, 1] with initial value 1 and boundary values 0."""
    length = 2 * sqrt(diffusivity * t)
    return 1 - sum((-1) ** n * (erfc((n + axis) / length) + erfc((n + 1 - axis) / length)) for n in range(_IMAGE_COUNT))


def draw_incompatible_start(d: Draft):
    """The initial value differs from the boundary value by `jump`, which may be small relative to a smooth mode."""
    _declare_box(d)
    d.grading_level_count = 5
    u, jump, amplitude = d.unknown(), d.size(3e-3, 1), d.pick(0, 1, 1)
    x_diffusivity, y_diffusivity = d.size(0.01, 0.1), d.size(0.01, 0.1)
    mode = amplitude * sin(pi * x) * sin(pi * y)
    series = _sum_heat_images(x, x_diffusivity) * _sum_heat_images(y, y_diffusivity)
    d.answer(u, jump * series + mode * exp(-(x_diffusivity + y_diffusivity) * pi**2 * t))
    d.equation(u.diff(t), x_diffusivity * u.diff(x, 2) + y_diffusivity * u.diff(y, 2))
    d.condition(u, jump + mode, {t: 0})
    _impose_zero_dirichlet(d, u)


def draw_heat_around_hole(d: Draft):
    """Unforced heat flow: a heat kernel, plus a logarithm whose singularity is off-centre inside the hole."""
    shapes.frame(d, x, y)
    radius, is_square = d.number(0.15, 0.5), d.chance()
    corners = [f"({d.units['x'].text(end)}, {d.units['y'].text(end)})" for end in (-1, 1)]
    plate = f"rectangle({', '.join(corners)})" if is_square else shapes.round_shape(d)
    d.lines += [f"plate = {plate}", f"hole = {shapes.round_shape(d, radius)}", "(x, y) in plate - hole"]
    d.inside = lambda xs, ys, _: (np.hypot(xs, ys) > radius) & (is_square | (np.hypot(xs, ys) < 1))
    d.coordinate(t)
    _refine_quadrature(d)
    u, diffusivity, initial_spread = d.unknown(), d.size(0.03, 0.5), d.size(0.05, 0.3)
    spread = initial_spread + 4 * diffusivity * t
    kernel = initial_spread / spread * exp(-((x - d.number(-0.7, 0.7)) ** 2 + (y - d.number(-0.7, 0.7)) ** 2) / spread)
    logarithm = log(sum((axis - radius * d.number(-0.5, 0.5)) ** 2 for axis in (x, y)))
    d.answer(u, kernel + d.size(0.003, 0.3) * logarithm)
    d.equation(u.diff(t), diffusivity * _compute_laplacian(u))
    d.given(t, 0, u)
    shapes.on(d, "plate", u, d.true(u))
    flux_weight, value_weight = d.pick((0, 1), (1, 0), (1, d.size(0.3, 10)))
    normal_derivative = -(x * u.diff(x) + y * u.diff(y)) / radius
    expected = d.true(flux_weight * normal_derivative + value_weight * u)
    shapes.on(d, "hole", flux_weight * outward(u) + value_weight * u, expected)


def draw_growing_mode(d: Draft):
    """A Fourier mode starts at 2e-8 to 7e-3 of a neutral one, and grows to between 0.003 and 1 of it.

    The neutral mode has the higher wavenumber under diffusion, and the lower under the Swift-Hohenberg operator.
    """
    _declare_box(d, periodic=True)
    _refine_quadrature(d, 18, 12)
    u, rate, has_fourth_order = d.unknown(), d.number(5, 12), d.chance()
    low, high = (1, d.pick(0, 1)), (d.pick(3, 4, 6), d.pick(-3, 2, 5))
    neutral, growing = (low, high) if has_fourth_order else (high, low)
    neutral_eigenvalue, eigenvalue = (4 * np.pi**2 * (a**2 + b**2) for a, b in (neutral, growing))
    laplacian = _compute_laplacian(u)
    if has_fourth_order:
        squared_operator = _compute_laplacian(laplacian) + 2 * eigenvalue * laplacian + eigenvalue**2 * u
        d.equation(u.diff(t), rate * u - rate / (eigenvalue - neutral_eigenvalue) ** 2 * squared_operator)
    else:
        d.equation(u.diff(t), rate / (neutral_eigenvalue - eigenvalue) * (laplacian + neutral_eigenvalue * u))
    perturbation = d.size(3e-3, 1) * exp(rate * (t - 1)) * _draw_fourier_mode(d, *growing)
    d.answer(u, _draw_fourier_mode(d, *neutral) + perturbation)
    d.given(t, 0, u)


def draw_ill_posed_plane(d: Draft):
    """The data are smooth and consistent, so two levels can agree on one of many solutions or on an unstable one."""
    d.pick(_omit_inflow, _omit_side, _reverse_diffusion)(d)
    d.formulas.clear()
    d.truths.clear()


def _declare_manufactured_unknown(d: Draft):
    _declare_box(d)
    u = d.unknown()
    d.answer(u, d.smooth(x, y, t, rate=2))
    d.given(t, 0, u)
    return u


def _omit_inflow(d: Draft):
    """Transport enters through x = 0 and y = 0. The condition at y = 0 is missing, or is at the outflow y = 1."""
    u = _declare_manufactured_unknown(d)
    d.forced(u.diff(t) + d.size(0.3, 2) * u.diff(x) + d.size(0.05, 1) * u.diff(y))
    d.given(x, 0, u)
    if d.chance():
        d.given(y, 1, u)


def _omit_side(d: Draft):
    """The heat equation has no condition at y = 1."""
    u = _declare_manufactured_unknown(d)
    d.forced(u.diff(t) - d.size(0.01, 0.3) * _compute_laplacian(u))
    d.faces(u, x)
    d.given(y, 0, u)


def _reverse_diffusion(d: Draft):
    """The diffusivity along y is negative, and may be so small that the resolved modes hardly grow."""
    periodic = d.chance()
    _declare_box(d, periodic)
    u = d.unknown()
    d.equation(u.diff(t), d.size(0.02, 0.3) * u.diff(x, 2) - d.size(1e-4, 0.03) * u.diff(y, 2))
    d.condition(u, sin(2 * pi * x) * sin(2 * pi * y), {t: 0})
    if not periodic:
        _impose_zero_dirichlet(d, u)


FAMILIES = (
    draw_periodic_reaction,
    draw_mixed_boundaries,
    draw_membrane_modes,
    draw_taylor_green,
    draw_moving_source,
    draw_oblique_front,
    draw_incompatible_start,
    draw_heat_around_hole,
    draw_growing_mode,
    draw_ill_posed_plane,
)
