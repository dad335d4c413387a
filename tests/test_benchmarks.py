"""What could make a benchmark mislead without failing: its references, its clock, and how it forms a ratio."""

import sys
from math import inf
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp
from scipy.special import kv

sys.path.insert(0, str(Path(__file__).parent.parent))

import pdedsl
from benchmarks import references, structured
from benchmarks.calibration import trial
from benchmarks.calibration.__main__ import TRUTH_MISFIT
from benchmarks.peers import watch
from benchmarks.peers.cases import CASES
from benchmarks.peers.ratios import Solve, best_of, race
from benchmarks.peers.truth import Truth, write_truth
from benchmarks.peers.with_classical import RUNGS
from benchmarks.pinnacle import plates
from benchmarks.references import TIMES, WAVES, periodic_wave, relative_error

CURVE = [[2, 1e-1], [10, 1.2e-3], [20, 1.05e-3], [50, 1e-3], [60, 5e-3]]


def test_a_peer_is_credited_with_its_best_error_from_when_it_came_near():
    assert best_of(CURVE) == (1e-3, 20)


def test_only_a_verified_and_right_answer_to_that_tolerance_is_raced():
    losers = [Solve(1e-2, 1, 1e-5, True), Solve(1e-3, 1, 1e-5, False), Solve(1e-3, 1, 2e-3, True)]
    assert (race(CURVE, losers).ours, race(CURVE, losers).ratio) == (inf, 0)
    assert race(CURVE, [*losers, Solve(5e-4, 4, 1e-4, True), Solve(1e-6, 2, 1e-7, True)]).ratio == 5


def test_the_clock_counts_start_up_and_not_the_measuring(tmp_path, monkeypatch, capsys):
    now = SimpleNamespace(seconds=103)
    monkeypatch.setattr(watch, "time", SimpleNamespace(time=lambda: now.seconds))
    write_truth("decay", tmp_path / "truth.npz")
    timer = watch.Watch("decay", tmp_path / "truth.npz", seed=0, budget=5, launched=100)

    def slow(points):
        now.seconds += 50
        return 1.5 * np.exp(-points)

    assert not timer.time_is_up(slow)
    now.seconds += 2
    assert timer.time_is_up(slow)
    assert np.allclose(watch.read_curve(capsys.readouterr().out), [[3, 0.5], [5, 0.5]])


def test_the_fourier_reference_follows_cole_hopf_a_soliton_and_logistic_growth():
    places, exact = references.burgers()
    x, t = places["x"], TIMES[:, None]
    assert relative_error(periodic_wave(**WAVES["burgers"], modes=2048, steps=50)(x), exact) < 2e-8

    def soliton(x):
        return 1.5 / np.cosh(np.sqrt(0.5) / 0.044 * ((x + 1) % 2 - 1)) ** 2

    travelled = periodic_wave(**WAVES["kdv"] | {"start": soliton}, modes=512, steps=200)(x)
    assert relative_error(travelled, soliton(x - 0.5 * t)) < 1e-8
    grown = periodic_wave(**WAVES["allen_cahn"] | {"start": lambda x: 0.1 + 0 * x}, modes=8, steps=50)(x)
    assert np.allclose(grown, (1 + 99 * np.exp(-10 * t)) ** -0.5, rtol=1e-9, atol=0)


@pytest.mark.parametrize("name", ["decay", "poisson", "kovasznay"])
def test_the_equations_that_peers_get_hold_for_the_answer_they_are_measured_against(name):
    case = CASES[name]
    symbols = {axis: sp.Symbol(axis) for axis in case.ranges}
    exact = dict(zip(case.unknowns, case.exact(sp, **symbols), strict=True))

    def d(unknown, axes=""):
        return exact[unknown].diff(*map(symbols.get, axes)) if axes else exact[unknown]

    at = dict(zip(symbols.values(), (0.3, 0.4), strict=False))
    assert all(abs(residual.subs(at)) < 1e-12 for residual in case.residuals(sp, d, **symbols))


@pytest.mark.parametrize("name", WAVES)
def test_the_waves_that_peers_get_are_those_of_the_reference(name):
    case, wave, x = CASES[name], WAVES[name], np.linspace(-1, 1, 9)
    assert np.allclose(case.constrained(np, 7, t=0, x=x), wave["start"](x))
    u, slope = 0.3, 2.0  # As for u = 0.3*exp(2*x) at x = 0, where every derivative is a factor.
    rate = wave["symbol"](slope) * u - wave.get("advection", 0) * slope * u**2 + wave.get("reaction", lambda u: 0)(u)
    (residual,) = case.residuals(np, lambda _, axes="": rate if axes == "t" else u * slope ** len(axes), t=0, x=0)
    assert abs(residual) < 1e-14


@pytest.mark.parametrize(("name", "rung"), [("decay", -1), ("poisson", -1), ("kovasznay", -2), ("kdv", -1)])
def test_a_classical_solver_meets_the_truth_point_for_point(name, rung, tmp_path):
    write_truth(name, tmp_path / "truth.npz")
    truth = Truth(tmp_path / "truth.npz")
    assert truth.error(RUNGS[name][rung][1]()(truth.points)) < 1e-7


def test_fundamental_solutions_recover_a_known_field():
    """With no boundary values to add, the fit must cancel a particular solution that solves the unforced equation."""
    plate = plates.Plate(1 + 1j, [(0.4 - 0.4j, 0.4)])
    _, values = plates.steady(plate, 48, 8, 0, 0, particular=lambda z: kv(0, 8 * np.abs(z - 0.5 + 0.4j)))
    assert np.abs(values["u"]).max() < 1e-8


def test_the_laplace_transform_is_inverted():
    times = np.linspace(0.3, 3, 10)
    s, weights = plates.laplace_contour(times, 18)
    assert np.allclose((weights @ (1 / (s * (s + 2)))).real, (1 - np.exp(-2 * times)) / 2, rtol=0, atol=1e-7)


@pytest.mark.parametrize("family", trial.GROUPS["planes_in_time"])
def test_truths_in_two_dimensions_and_time_satisfy_their_equations(family):
    draft = trial.draw(0, 0, family)
    assert draft.is_well_posed == (family != "ill_posed_plane")
    assert trial.misfit_of_truth(draft) <= TRUTH_MISFIT


def test_the_membrane_series_satisfies_its_initial_condition_and_equation():
    draft = trial.draw(0, 0, "membrane_modes")
    (equation, _), (initial_condition, _), *_ = draft.relations
    (unknown,) = initial_condition.atoms(sp.core.function.AppliedUndef)
    point, step = np.array([0.4, 0.55, 0.1]), 1e-4
    expected = float((unknown - initial_condition).subs(zip(draft.axes, point, strict=True)))
    assert draft.truths["u"](*(point * [1, 1, 0])[:, None]) == pytest.approx([expected], rel=1e-5)
    terms = []
    for axis, offset in zip(draft.axes, step * np.eye(3), strict=True):
        values = draft.truths["u"](*np.transpose([point - offset, point, point + offset]))
        terms.append(float(equation.coeff(unknown.diff(axis, 2))) * (values @ [1, -2, 1]) / step**2)
    assert abs(sum(terms)) < 1e-4 * np.abs(terms).sum()


def test_the_specs_of_the_structured_benchmark_compile_at_the_requested_sizes():
    plate_spec, gray_scott_spec = structured.build_plate_spec(40), structured.build_gray_scott_spec(3)
    assert plate_spec.count("disk(") == 40
    assert "t in [0, 3]" in gray_scott_spec
    for spec in (plate_spec, gray_scott_spec, structured.build_advection_spec(20)):
        pdedsl.compile(spec)
