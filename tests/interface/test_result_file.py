import json
import math
import os
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pdedsl
from pdedsl import SpecError

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())
XS = np.linspace(0, 1, 50)


def rewrite(path, header=None, **changed):
    with np.load(path) as file:
        arrays = dict(file)
    arrays["header"] = np.array(json.dumps(json.loads(arrays["header"].item()) | (header or {})).encode())
    np.savez(path, **arrays | changed)


@pytest.mark.parametrize("kind", ["sines", "mlp", "graph"])
def test_files_of_version_1_still_load(kind):
    """These files are the promise of the format: never write them again."""
    solution, expected = pdedsl.load(SAVED / f"{kind}.npz"), EXPECTED[kind]
    x = np.array(EXPECTED["x"])
    np.testing.assert_allclose(solution(x=x), expected["u"], rtol=1e-11)
    np.testing.assert_allclose(solution.eval("u'", x=x), expected["u'"], rtol=1e-9)
    np.testing.assert_allclose(solution(x=x), 2 + np.sin(x), rtol=1e-3)
    assert solution.verdict == "verified"
    assert solution.history.step[-1] == expected["steps"]


@pytest.mark.parametrize(
    ("kind", "compute_expected"),
    [
        ("cells", lambda x, y, t: np.exp(-2 * t) * np.sin(x + y)),
        ("separable", lambda x, y, t: np.exp(-t) * np.sin(x) * np.cos(y)),
    ],
)
def test_files_of_version_3_still_load(kind, compute_expected):
    solution, (x, y, t) = (
        pdedsl.load(SAVED / f"{kind}.npz"),
        np.random.default_rng(0).random((3, 50)) * [[0.7], [0.7], [0.2]],
    )
    np.testing.assert_allclose(solution(x=x, y=y, t=t), compute_expected(x, y, t), atol=1e-4)
    assert (solution.verdict, solution.ansatz.network.describe().split("(")[0]) == ("verified", kind)


def test_a_file_of_version_2_with_windows_warps_and_bounds_still_loads():
    solution, x, t = pdedsl.load(SAVED / "windows.npz"), np.linspace(-1, 1, 201), np.linspace(0, 2, 25)[:, None]
    np.testing.assert_allclose(solution(x=x, t=t), 2 + np.tanh(40 * x - np.sin(t)), atol=1e-3)
    assert solution.bounds == {"u": (0, math.inf)}


def test_a_file_of_version_2_with_products_still_loads():
    solution, points = pdedsl.load(SAVED / "products.npz"), np.random.default_rng(0).random((5, 40))
    assert solution.settings["network"].startswith("products")
    found = solution(dict(zip("abxyz", points, strict=True)))
    np.testing.assert_allclose(found, np.sin(3 * points).prod(axis=0), atol=1e-3)


def test_a_result_reloads_identically(decay):
    decay.save("exactly.this")
    assert [path.name for path in Path().iterdir()] == ["exactly.this"]
    loaded = pdedsl.load("exactly.this")
    assert (loaded(x=XS) == decay(x=XS)).all()
    assert (loaded.eval("u'' + x", x=XS) == decay.eval("u'' + x", x=XS)).all()
    for member in ("verdict", "reason", "error_estimates", "exact_errors", "settings", "records", "seconds"):
        assert getattr(loaded, member) == getattr(decay, member)
    assert loaded.model.settings.tol == 1e-9


def test_it_needs_no_spec_and_holds_no_path(tmp_path):
    spec = tmp_path / "growth.pde"
    spec.write_text("k = 2; u' = k*u; u(0) = 1")
    solution = pdedsl.solve(spec)
    with pytest.raises(SpecError, match="would overwrite"):
        solution.save("growth.pde")
    solution.save("growth.npz")
    spec.unlink()
    assert pdedsl.load("growth.npz").eval("u'/k", x=0.5) == pytest.approx(math.e)
    assert str(tmp_path).encode() not in Path("growth.npz").read_bytes()


def test_an_infinite_estimate_is_strict_json(decay):
    replace(decay, error_estimates={"u": math.inf}, records=()).save("r.npz")
    with np.load("r.npz", allow_pickle=False) as file:
        assert json.loads(file["header"].item())["error_estimates"] == {"u": None}
    assert pdedsl.load("r.npz").error_estimate == math.inf


def test_a_failed_write_leaves_the_earlier_file(decay, monkeypatch):
    Path("r.npz").write_text("earlier")

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(SpecError, match="No space left"):
        decay.save("r.npz")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"r.npz": "earlier"}


def test_saving_keeps_a_link_and_the_permissions(decay):
    Path("r.npz").touch(0o600)
    Path("link.npz").symlink_to("r.npz")
    decay.save("link.npz")
    assert Path("link.npz").is_symlink()
    assert stat.S_IMODE(Path("r.npz").stat().st_mode) == 0o600
    assert pdedsl.load("r.npz")(x=0.5) == decay(x=0.5)


def test_a_pipe_is_written_to_and_not_replaced(decay):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    decay.save("pipe")
    Path("copy.npz").write_bytes(os.read(reader, 2**16))
    os.close(reader)
    assert Path("pipe").is_fifo()
    assert pdedsl.load("copy.npz")(x=0.5) == decay(x=0.5)


def test_other_files_are_refused():
    np.savez("arrays.npz", a=[1.0])
    np.savez("titled.npz", header="mine")
    np.save("array.npy", [1.0])
    Path("spec.pde").write_text("u' = u")
    Path("empty.npz").touch()
    for path in Path().iterdir():
        with pytest.raises(SpecError, match="is not a pdedsl result"):
            pdedsl.load(path)
    with pytest.raises(SpecError, match="cannot read"):
        pdedsl.load("absent.npz")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"header": {"version": 99}}, "newer pdedsl"),
        ({"header": {"network": {"kind": "other", "plain_axes": [0]}}}, "damaged"),
        ({"header": {"coordinates": None}}, "damaged"),
        ({"params": np.zeros(3)}, "damaged"),
        ({"sizes": np.ones(2)}, "damaged"),
        ({"params": np.array([{}], object)}, "damaged.*allow_pickle"),
    ],
)
def test_changed_files_are_refused(decay, change, said):
    decay.save("r.npz")
    rewrite("r.npz", **change)
    with pytest.raises(SpecError, match=said):
        pdedsl.load("r.npz")


def test_a_graph_runs_only_its_own_operations():
    Path("r.npz").write_bytes((SAVED / "graph.npz").read_bytes())
    nodes = [{"op": "load", "args": [], "with": {"file": "x.npy"}}]
    rewrite("r.npz", {"network": {"kind": "graph", "name": "M", "plain_axes": [], "constants": 0, "nodes": nodes}})
    with pytest.raises(SpecError, match="damaged"):
        pdedsl.load("r.npz")


def test_damaged_bytes_never_give_other_values(decay):
    decay.save("r.npz")
    whole = Path("r.npz").read_bytes()
    for place in range(0, len(whole), 97):
        for damaged in whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]:
            Path("r.npz").write_bytes(damaged)
            try:
                loaded = pdedsl.load("r.npz")
            except SpecError:
                continue
            assert loaded(x=0.5) == decay(x=0.5)
