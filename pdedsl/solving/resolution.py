"""How many features each axis needs, and where, judged from the spectrum of an earlier solution."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pdedsl.lowering.fields import Field
from pdedsl.lowering.terrain import Terrain
from pdedsl.networks.ansatz import Units
from pdedsl.networks.warps import Focus, Warp
from pdedsl.solving.profile import AxisResolution, Profile, Resolution

_MOST_FOCI, _NARROWEST = 6, 1e-11
_MOST_TRIALS, _UNEXPLAINED = 60, 10
_WORTH = {1: 0.9, 0: 0.985, -1: 1.03}
"""The factor on the features at which a change of a warp pays, if it adds foci, keeps them or drops one."""

_Change = Callable[[Warp], Warp]


def needed_resolution(
    field: Field,
    units: Units,
    resolution: Resolution,
    misfit: float,
    goal: float,
    rng: np.random.Generator,
    terrain: Terrain | None = None,
) -> Resolution:
    """What should bring the misfit of a solution, which was found at `resolution`, to `goal`."""
    profiles = [Profile(field, units, resolution, axis, rng, terrain) for axis in range(len(resolution))]
    left_out = [profile.left_out(0.95) for profile in profiles]
    # The misfit is some multiple of what the worst axis leaves out.
    level = goal / np.clip(misfit / max(*left_out, 1e-16), 1, 100)
    needed, digits = [], 14.0 if len(resolution) == 1 else float(np.clip(-np.log10(goal), 5, 14))
    for axis, (own, profile) in enumerate(zip(resolution, profiles, strict=True)):
        if terrain and axis in terrain.fixed_axes:  # Lines say nothing here: it is to blame for what no other axis is.
            is_short = misfit > max(goal, _UNEXPLAINED * max(left_out))
            needed.append(replace(own, features=own.features * (1.15 if is_short else 1)))
            continue
        # Below this, the spectrum shows the layer's own limits rather than the solution.
        trusted = max(level, profile.left_out(0.8), 3 * left_out[axis], 1e-14)
        may_warp = own.features >= 14
        warp = _best_warp(profile, trusted, is_rough=misfit > 30 * goal) if may_warp else own.warp
        features = profile.need(trusted, warp)
        per_decade = max((features - profile.need(30 * trusted, warp)) / np.log10(30), features / 10)
        features += per_decade * np.log10(trusted / level)
        if misfit > 2 * goal and left_out[axis] == max(left_out) and warp == own.warp:
            features = max(features, 1.15 * own.features)
        needed.append(AxisResolution(float(np.clip(1.05 * features + 1, 6, 2 * own.features)), warp, digits))
    return tuple(needed)


def _best_warp(profile: Profile, level: float, is_rough: bool) -> Warp:
    """The warp that needs the fewest features, by repeating each change for as long as it helps."""
    best, trials, before = profile.own.warp, 0, None
    least = profile.need(level, best)
    while best != before:
        before = best
        for change in _changes(profile, level, is_rough):
            while trials < _MOST_TRIALS and (changed := change(best)) != best:
                trials += 1
                worth = _WORTH[int(np.sign(len(changed.foci) - len(best.foci)))]
                if not (need := profile.need(level, changed)) < worth * least:
                    break
                best, least = changed, need
    return best


def _changes(profile: Profile, level: float, is_rough: bool) -> Iterator[_Change]:
    """A rough solution hides faint singularities, so it is no ground for widening or dropping a focus."""
    yield lambda warp: _with_foci(warp, profile.peaks(level, warp))
    for number in range(_MOST_FOCI):
        for shift, factor in ((0, 0.5), (0.5, 1), (-0.5, 1), *(() if is_rough else ((0, 2),))):
            yield partial(_refocused, number, shift, factor)
    for factor in (2, 0.5):
        yield partial(_evened, factor)
    for number in range(0 if is_rough else _MOST_FOCI):
        yield partial(_without_focus, number)


def _with_foci(warp: Warp, peaks: list[Focus]) -> Warp:
    """All peaks come together: of two equal ones, neither alone would help."""
    foci = list(warp.foci)
    for centre, width in peaks:
        foci = [focus for focus in foci if abs(focus.centre - centre) > focus.width + width]
        foci.append(Focus(centre, max(width, _NARROWEST)))
    return replace(warp, foci=tuple(foci)) if len(foci) <= _MOST_FOCI else warp


def _refocused(number: int, shift: float, factor: float, warp: Warp) -> Warp:
    if number >= len(warp.foci):
        return warp
    centre, width = warp.foci[number]
    if (shift and abs(centre) == 1 and not warp.periodic) or not _NARROWEST < factor * width < 1:
        return warp
    moved = Focus(centre + shift * width, factor * width)
    return replace(warp, foci=(*warp.foci[:number], moved, *warp.foci[number + 1 :]))


def _evened(factor: float, warp: Warp) -> Warp:
    return replace(warp, evenness=max(factor * warp.evenness, 0.5)) if warp.foci else warp


def _without_focus(number: int, warp: Warp) -> Warp:
    foci = warp.foci[:number] + warp.foci[number + 1 :]
    return replace(warp, foci=foci, evenness=warp.evenness if foci else 1.0)
