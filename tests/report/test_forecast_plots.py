import io

import numpy as np
import pytest

import pdedsl


def halving(*features):
    """Fields that halve at each step, and the ensemble that has learned so."""
    starts = np.random.default_rng(0).normal(size=(4, *features))
    values = np.stack([starts * 0.5**step for step in range(10)], axis=1)
    spec = 'series u from "u.npy"; fit k = 1; u[n+1] = k*u[n]'
    return values, pdedsl.solve(spec, data={"u.npy": values}, progress=False)


def titles(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return [axes.get_title() for axes in figure.axes if axes.get_title()]


def test_a_fan_chart_joins_the_data_to_the_forecast(tmp_path):
    values, ensemble = halving()
    axes = ensemble.forecast(3).plot(tmp_path / "fan.png", trajectory=2).axes[0]
    lines = {line.get_label(): line for line in axes.lines}
    np.testing.assert_array_equal(lines["data"].get_ydata(), values[2])
    np.testing.assert_allclose(lines["mean"].get_ydata(), values[2, -1] * 0.5 ** np.arange(4), rtol=1e-4)
    assert lines["mean"].get_xdata().tolist() == [0, 1, 2, 3]
    assert "90% band" in axes.get_legend_handles_labels()[1]
    assert "Held-out error of $u$" in titles(ensemble.plot(tmp_path / "all.png"))
    with pytest.raises(pdedsl.SpecError, match="no trajectory 4"):
        ensemble.forecast(3).plot(tmp_path / "fan.png", trajectory=4)


@pytest.mark.parametrize(
    ("features", "first"),
    [
        ((2,), "$u$, entry 0"),
        ((16,), "Mean of $u$"),
        ((8, 6), "$u$ at the start"),
        ((8, 6, 4), "$u$[:, :, 2] at the start"),
    ],
)
def test_fields_are_drawn_by_their_shape(tmp_path, features, first):
    assert titles(halving(*features)[1].forecast(2).plot(tmp_path / "field.png"))[0] == first


def test_a_diverged_forecast_says_so(tmp_path):
    values = np.outer([1, 2, 3, 4], 2 ** np.arange(12.0))
    ensemble = pdedsl.solve('series u from "u.npy"; fit k = 1; u[n+1] = k*u[n]', data={"u": values})
    with pytest.warns(pdedsl.DivergenceWarning):
        forecast = ensemble.forecast(2000)
    assert "diverged" in forecast.plot(tmp_path / "fan.png").get_supxlabel()
