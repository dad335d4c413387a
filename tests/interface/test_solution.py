import math

import numpy as np
import pytest

import pdedsl
from pdedsl import SpecError

XS = np.linspace(0, 1, 7)


def test_values_and_expressions_match_the_closed_form(decay):
    assert decay(x=XS).dtype == np.float64
    np.testing.assert_allclose(decay(x=XS), np.exp(-XS), atol=1e-9)
    np.testing.assert_allclose(decay.eval("x*u''", x=XS), XS * np.exp(-XS), atol=1e-7)
    assert decay.eval("integral(u, x)") == pytest.approx(1 - 1 / math.e)
    assert decay(0.5) == decay({"x": 0.5}) == decay(x=0.5)
    assert isinstance(decay(x=1), float)
    assert decay(x=[]).shape == decay.eval("u'", x=[]).shape == (0,)


def test_it_says_what_is_known(decay):
    assert (decay.verdict, decay.unknowns, decay.constants, decay.eigenvalues) == ("verified", ("u",), {}, [])
    assert decay.error_estimate == decay.error_estimates["u"] <= decay.settings["tol"] == 1e-9
    assert decay.exact_errors["u"] < 1e-9
    assert "u(x) for x in [0, 1]: verified" in repr(decay)
    history = decay.history
    np.testing.assert_allclose(history.loss, sum(history.weights[k] * history.terms[k] for k in history.terms))
    assert history.metrics["mass"][-1] == pytest.approx(1 - 1 / math.e)
    assert history.network[-1] == decay.settings["network"]


def test_coordinates_broadcast_and_a_periodic_one_has_no_ends(ring):
    x, t = np.linspace(-20, 20, 9)[:, None], np.array([0, 0.3, 1])
    np.testing.assert_allclose(ring(t=t, x=x), np.exp(-t) * np.sin(x), atol=1e-5)


def test_outside_the_domain_needs_extrapolation(decay):
    assert decay(x=0.1 * 3 / 0.3) == pytest.approx(1 / math.e)
    assert decay(x=1.01, extrapolate=True) == pytest.approx(math.exp(-1.01))
    for evaluate in (decay, lambda x: decay.eval("u'", x=x)):
        with pytest.raises(SpecError, match=r"x = 1\.01 is outside"):
            evaluate(x=[0.5, 1.01])


def test_several_unknowns_come_by_name():
    solution = pdedsl.solve("p' = q; q' = -p; p(0) = 0; q(0) = 1", tol=1e-8)
    assert solution(x=0.5) == pytest.approx({"p": math.sin(0.5), "q": math.cos(0.5)})


def test_an_unknown_of_fewer_coordinates_ignores_the_others():
    spec = "x in [0, 1]; t in [0, 1]; unknown u(x, t), g(t); u_x = g; g_t = 1; g(0) = 0; u(0, t) = 0"
    solution = pdedsl.solve(spec)
    assert solution(x=0.25, t=0.8) == pytest.approx({"u": 0.2, "g": 0.8}, abs=1e-4)
    assert solution(x=0.25, t=0.8)["g"] == solution.eval("g", t=0.8)


@pytest.mark.parametrize("name", ["lambda", "extrapolate", "self", "places"])
def test_a_coordinate_may_have_any_name(name):
    solution = pdedsl.solve(f"{name} in [0, 1]; u' = 2; u(0) = 0")
    assert solution({name: 0.25}) == pytest.approx(0.5)
    assert solution.eval(f"u/{name}", {name: 1.01}, extrapolate=True) == pytest.approx(2)


@pytest.mark.parametrize(
    ("places", "said"),
    [
        ({"x": 1}, "no value for `t`"),
        ({"x": 1, "t": 0, "y": 0}, "`y` is not a coordinate"),
        ({"x": np.inf, "t": 0, "extrapolate": True}, "`x` cannot be inf"),
        ({"x": 1, "t": [0, np.nan]}, "`t` cannot be nan"),
        ({"x": "1", "t": 0}, "not real numbers"),
        ({"x": 1j, "t": 0}, "not real numbers"),
        ({"x": [[1], [1, 2]], "t": 0}, "not real numbers"),
        ({"x": [1, 2], "t": [0, 0, 0]}, "do not broadcast"),
    ],
)
def test_bad_places_are_refused(ring, places, said):
    with pytest.raises(SpecError, match=said):
        ring(**places)


def test_bad_requests_are_refused(ring):
    with pytest.raises(SpecError, match="need their names"):
        ring(0.5)
    with pytest.raises(SpecError, match="given twice"):
        ring({"x": 1, "t": 0}, t=1)
    with pytest.raises(SpecError, match="`v` is not defined"):
        ring.eval("v", x=0, t=0)


def test_a_plot_without_a_path_gives_the_figure(decay):
    import matplotlib

    matplotlib.use("agg")
    assert decay.plot().axes
