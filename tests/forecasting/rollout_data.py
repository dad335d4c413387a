"""Small data sets with known dynamics, and a short way to a plan."""

import numpy as np

import pdedsl
from pdedsl.forecasting.plan import Plan


def plan_of(spec: str, arrays: dict[str, np.ndarray], **settings: object) -> Plan:
    return pdedsl.compile(spec, data=arrays, **settings).plan


def henon(trajectories: int, steps: int, seed: int = 0) -> np.ndarray:
    state = np.random.default_rng(seed).uniform(-0.1, 0.1, (trajectories, 2))
    path = []
    for _ in range(20 + steps):
        state = np.stack([1 - 1.4 * state[:, 0] ** 2 + state[:, 1], 0.3 * state[:, 0]], axis=1)
        path.append(state)
    return np.stack(path[20:], axis=1)


def autoregression(trajectories: int, steps: int, seed: int = 0) -> np.ndarray:
    """`x[n+1] = 1.2 x[n] - 0.7 x[n-1] + noise`, with noise of size 1."""
    path = np.random.default_rng(seed).normal(size=(trajectories, 50 + steps))
    for n in range(2, path.shape[1]):
        path[:, n] += 1.2 * path[:, n - 1] - 0.7 * path[:, n - 2]
    return path[:, 50:]


def smooth_fields(count: int, grid: tuple[int, ...], seed: int = 0) -> np.ndarray:
    axes = tuple(range(1, len(grid) + 1))
    squares = sum(k**2 for k in np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in grid), indexing="ij"))
    noise = np.random.default_rng(seed).normal(size=(count, *grid))
    fields = np.fft.ifftn(np.fft.fftn(noise, axes=axes) * np.exp(-squares / 9), axes=axes).real
    return fields / abs(fields).max(axis=axes, keepdims=True)


def reaction_diffusion(count: int, steps: int, grid: tuple[int, ...], seed: int = 0, edges: str = "wrap") -> np.ndarray:
    """Explicit steps of the Allen-Cahn equation."""
    path = [smooth_fields(count, grid, seed)]
    inner = (slice(None), *[slice(1, -1)] * len(grid))
    for _ in range(steps - 1):
        u = path[-1]
        padded = np.pad(u, [(0, 0), *[(1, 1)] * len(grid)], edges)
        bend = sum(np.roll(padded, side, axis + 1)[inner] - u for axis in range(len(grid)) for side in (1, -1))
        path.append(u + 0.15 * bend + 0.2 * (u - u**3))
    return np.stack(path, axis=1)


def burgers(count: int, steps: int, points: int, seed: int = 0) -> np.ndarray:
    """A scheme in flux form, which keeps the mean."""
    path = [smooth_fields(count, (points,), seed)]
    for _ in range(steps - 1):
        u, right = path[-1], np.roll(path[-1], -1, 1)
        flux = 0.1 * (u**2 + right**2) - 0.2 * (right - u)
        path.append(u - flux + np.roll(flux, 1, 1))
    return np.stack(path, axis=1)


def vorticity(count: int, steps: int, points: int, seed: int = 0) -> np.ndarray:
    """Euler steps of two-dimensional incompressible flow."""
    kx, ky = np.ix_(np.fft.fftfreq(points, 1 / points), np.fft.rfftfreq(points, 1 / points))
    squares, path = kx**2 + ky**2, [smooth_fields(count, (points, points), seed)]
    for _ in range(steps - 1):
        w = np.fft.rfft2(path[-1])
        stream = w / np.maximum(squares, 1)
        wx, wy, sx, sy, bend = np.fft.irfft2(
            [1j * kx * w, 1j * ky * w, 1j * kx * stream, 1j * ky * stream, squares * w]
        )
        path.append(path[-1] + 0.5 * (sx * wy - sy * wx) - 0.003 * bend)
    return np.stack(path, axis=1)
