from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pdedsl.data.times import times_at
from pdedsl.diagnostics import SpecError
from pdedsl.model.build import read_spec
from pdedsl.model.feeding import load_data
from pdedsl.syntax.source import text_source

SCALAR = 'series u from "d.csv" along t; u[n+1] = net(u[n])'
RUNS = 'series u from "d.csv" along t by run; u[n+1] = net(u[n])'
VECTOR = 'series s = (x, y) from "d.csv" along t by run; s[n+1] = net(s[n])'
FIELD = 'series u from "d.csv" periodic; u[n+1] = net(u[n])'
PAIR = 'series a, b from "d.csv"; a[n+1] = net(a[n], b[n])'
STEPS = np.arange(24.0).reshape(2, 6, 2)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(spec, given):
    """Text is written to the spec's file, with `|` between rows. Anything else takes its place."""
    if isinstance(given, str):
        Path("d.csv").write_text(given.replace("|", "\n"), encoding="utf-8")
    return load_data(read_spec(text_source(spec)), Path(), None if isinstance(given, str) else {"d.csv": given})[0]


def test_interleaved_trajectories_of_unequal_length():
    data = load(VECTOR, "y,note,t,run,x|1,é,0,b,2|3,,5,a,4|5,,0.5,b,6|7,,5.5,a,8||9,,1,b,10")
    assert (data.names, data.lengths.tolist()) == (("b", "a"), [3, 2])
    assert [each.tolist() for each in data.trajectories("s")] == [[[2, 1], [6, 5], [10, 9]], [[4, 3], [8, 7]]]
    assert (data.time.starts.tolist(), data.time.step) == ([0, 5], 0.5)


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ("2023-11-15 2023-12-15 2024-01-15", "2024-02-15"),
        ("2024-01 2024-02 2024-03", "2024-04-01"),
        ("2023-11-30 2023-12-31 2024-01-31", "2024-02-29"),
        ("2023-06-30 2023-09-30 2023-12-31", "2024-03-31"),
        ("2019-01-01 2020-01-01 2021-01-01", "2022-01-01"),
        ("2024-02-27 2024-02-28 2024-02-29", "2024-03-01"),
        ("2024-01-04 2024-02-01 2024-02-29", "2024-03-28"),
        ("2024-01-01T00:00 2024-01-01T06:00 2024-01-01T12:00 2024-01-01T18:00", "2024-01-02"),
        ("2024-03-31T00:00+01:00 2024-03-31T01:00+01:00 2024-03-31T03:00+02:00", "2024-03-31T02:00"),
    ],
)
def test_dates_continue_on_the_calendar(times, following):
    data = load(SCALAR, "t,u|" + "|".join(f"{time},1" for time in times.split()))
    assert times_at(data.time, data.lengths[:, None])[0, 0] == np.datetime64(following)


def test_rounded_times_are_even():
    assert load(SCALAR, "t,u|0,1|0.333,1|0.667,1|1,1").time.step == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("spec", "table", "said"),
    [
        (SCALAR, "t,u|0,1|1,1|2,1|4,1", "row 5: `t` goes from 2 to 4, but the usual step is 1"),
        (SCALAR, "t,u|0,1|2,1|1,1|3,1", "row 4: .* not in the order of time"),
        (SCALAR, "t,u|0,1|1,1|0,1|1,1", "(?s)row 4: .*`by`"),
        (SCALAR, "t,u|0,1|1,1|1,1", "row 4: .* repeated"),
        (SCALAR, "t,u|0,1||1,|2,1", "row 4: the cell for `u` is empty"),
        (SCALAR, "t,u|0,1|1,NaN", "row 3: .* not a finite number"),
        (SCALAR, "t,u|0,1|,1", "row 3: the cell for `t` is empty"),
        (SCALAR, "t,u|0,1", "row 2: .* too short"),
        (SCALAR, "time,u|0,1|1,1", "no column `t`"),
        (SCALAR, "t,u|2024-01,1|2024-02,1|2024-03,1|2024-05,1", "row 5: .* usual step is 1 month"),
        (SCALAR, "t,u|2024-01-01,1|2024-02-01,1|2024-03-01,1|2024-04-09,1|2024-05-01,1", "row 5: "),
        (SCALAR, "t,u|2024-01-04,1|2024-01-05,1|2024-01-08,1", "row 4: .* usual step is 1 day"),
        (SCALAR, "t,u|01/02/2024,1|01/03/2024,1", "(?s)row 2: .*year first"),
        (SCALAR, "t,u|2024-02-28,1|2024-02-29,1|2024-02-30,1", "row 4: .* not a time"),
        (SCALAR, "t,u|2024-02-28,1|,1", "row 3: .* not a time"),
        (RUNS, "run,t,u|a,0,1|a,1,1|b,0,1", "row 4: the trajectory with `run` = 'b' is too short"),
        (RUNS, "run,t,u|a,0,1|,1,1", "row 3: the cell for `run` is empty"),
        (RUNS, "run,t,u|a,0,1|a,1,1|a,2,1|b,0,1|b,2,1", "row 6: "),
        (FIELD, "u|1|2", "no grid"),
    ],
)
def test_a_bad_table_is_refused_at_its_row(spec, table, said):
    with pytest.raises(SpecError, match=said) as caught:
        load(spec, table)
    assert caught.value.span.line == 1


def test_a_row_is_named_far_down_a_long_table():
    with pytest.raises(SpecError, match="row 2002: the cell for `u` is 'x'"):
        load(SCALAR, "t,u|" + "".join(f"{step},1|" for step in range(2000)) + "2000,x")


def test_a_data_frame_reads_as_its_csv_does():
    frame = pd.DataFrame({"run": [1, 1, 2, 2], "t": pd.date_range("2024-01-31", periods=4, freq="ME"), "u": range(4)})
    from_text = load(RUNS, frame.to_csv(index=False))
    indexed = frame.set_index(["run", "t"])
    for given in (frame, indexed, indexed["u"], frame.to_dict("list"), frame.convert_dtypes()):
        data = load(RUNS, given)
        assert (data.values["u"].tolist(), data.names) == ([0, 1, 2, 3], from_text.names)
        assert (data.time.starts.tolist(), data.time.unit) == (from_text.time.starts.tolist(), "month end")


@pytest.mark.parametrize(
    "given", [STEPS, list(STEPS), STEPS.astype(int), {"s": STEPS}, {"x": STEPS[..., 0], "y": STEPS[..., 1]}]
)
def test_the_forms_of_arrays(given):
    np.testing.assert_array_equal(load(VECTOR, given).trajectories("s"), STEPS)


def test_array_files():
    np.save("fields.npy", fields := np.arange(48.0).reshape(2, 2, 3, 4))
    np.testing.assert_array_equal(load(FIELD, Path("fields.npy")).trajectories("u"), fields)
    np.savez("unequal.npz", STEPS[0], STEPS[1, :3])
    assert load(FIELD, Path("unequal.npz")).lengths.tolist() == [6, 3]
    np.savez("named.npz", t=np.arange(6), b=STEPS[..., 1], a=STEPS[..., 0])
    for given in (Path("named.npz"), STEPS):
        np.testing.assert_array_equal(load(PAIR, given).trajectories("b"), STEPS[..., 1])


@pytest.mark.parametrize(
    ("spec", "given", "said"),
    [
        (FIELD, np.where(STEPS == 19, np.nan, STEPS), "step 3 of trajectory 1"),
        (FIELD, np.ma.masked_equal(STEPS, 19), "step 3 of trajectory 1"),
        (FIELD, STEPS * 1j, "real numbers"),
        (FIELD, STEPS[:, :1], "too short"),
        (FIELD, [STEPS[0], STEPS[1, :, :1]], "more than their length"),
        (FIELD, None, "real numbers"),
        (FIELD, Path("absent.npy"), "cannot read"),
        (VECTOR, np.ones((2, 6, 3)), r"\(2,\) is needed"),
        (VECTOR, {"x": STEPS[..., 0]}, r"\(2,\) is needed"),
        (PAIR, {"a": STEPS, "c": STEPS}, "no array `b`"),
        (PAIR, {"a": STEPS, "b": STEPS[:, 1:]}, "differ"),
        (PAIR, {"a": [1, 2], "b": [1, 2, 3]}, "shaped"),
        (SCALAR, pd.DataFrame({"t": [0, 1], "u": [1, None]}), "row 1: the cell for `u`"),
        (SCALAR, pd.DataFrame({"t": [0, 1]}), "no column `u`"),
    ],
)
def test_bad_arrays_are_refused(spec, given, said):
    with pytest.raises(SpecError, match=said):
        load(spec, given)


def test_a_pickle_is_never_loaded():
    np.save("objects.npy", np.array([{}, {}], object))
    with pytest.raises(SpecError, match="does not hold NumPy arrays of numbers"):
        load(FIELD, Path("objects.npy"))


@pytest.mark.parametrize(
    ("second", "given", "said"),
    [
        ("u", {"t": [0, 2], "u": [1, 1]}, "time step is 2 here, but 1"),
        ("u", STEPS, "a vector of 2 here, but a number"),
        ("f", {"t": [0, 1, 2], "f": [1, 1, 1]}, "not as long"),
        ("f", {"t": [1, 2], "f": [1, 1]}, "times here are not those of line 1"),
    ],
)
def test_two_files_must_agree(second, given, said):
    spec = f'series u from "a" along t\nseries {second} from "b" along t\nu[n+1] = net({second}[n])'
    with pytest.raises(SpecError, match=said) as caught:
        load_data(read_spec(text_source(spec)), Path(), {"a": {"t": [0, 1], "u": [1, 1]}, "b": given})
    assert caught.value.span.line == 2


def test_data_is_given_by_file_or_by_series():
    rollout = read_spec(text_source(FIELD))
    assert load_data(rollout, Path(), {"u": STEPS})[0].shapes == {"u": (2,)}
    with pytest.raises(SpecError, match=r"use `d\.csv`"):
        load_data(rollout, Path(), {"e.csv": STEPS})
