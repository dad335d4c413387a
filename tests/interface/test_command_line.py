import io
import json
import math
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import pdedsl
from pdedsl.resources import bundled
from pdedsl.solving import structured

DECAY = "u' + u = 0; u(0) = 1"


@pytest.fixture
def saved(decay, ring):
    decay.save("decay.npz")
    ring.save("ring.npz")


def table(text):
    return text.partition("\n")[0], np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1, ndmin=2).T


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_solve_saves_beside_the_spec(command):
    Path("sub").mkdir()
    Path("sub/decay.pde").write_text(DECAY)
    status, out, err = command("solve", "sub/decay.pde", "--tol", "1e-8", "--seed", 2, "--set", "points=grid(90)")
    assert (status, out.partition(":")[0]) == (0, "verified")
    assert "[0, 1]" in err
    assert "\x1b" not in out + err
    solution = pdedsl.load("sub/decay.npz")
    assert solution(x=1) == pytest.approx(1 / math.e)
    assert [solution.settings[name] for name in ("tol", "seed", "points")] == [1e-8, 2, "grid(90)"]


def test_solve_takes_text_that_starts_with_a_minus(command):
    status, out, err = command("solve", "-e", "-exp(0)*u''=2;u(0)=u(1)=0;metric top=u(0.5)", "--json")
    summary = strict_json(out)
    assert (status, summary["verdict"], summary["constants"], summary["eigenvalues"]) == (0, "verified", {}, [])
    assert summary["error_estimate"] <= 1e-4
    assert summary["metrics"] == pytest.approx({"top": 0.25})
    assert "saved result.npz" in err


def test_an_unverified_result_is_saved_with_its_reason(command):
    status, out, _ = command("solve", "-e", DECAY, "--tol", "1e-30", "--time-limit", "1e-9", "--json")
    assert (status, strict_json(out)["verdict"]) == (1, "unverified")
    assert strict_json(out)["reason"] in command("eval", "result.npz", "--grid", 2).err


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["-o", "decay.pde"], "would overwrite"),
        (["-o", "link"], "would overwrite"),
        (["-o", "absent/r.npz"], "folder does not exist"),
        (["-o", "."], "it is a folder"),
        (["-o", "a.png", "--plot", "./a.png"], "would overwrite"),
        (["--plot", "a.docx"], "not a picture format"),
        (["--tol", "-1"], "above zero"),
        (["--set", "tol"], "needs a name"),
        (["--set", "tol=1", "--tol", "1"], "given twice"),
        (["-e", DECAY], "not allowed with"),
    ],
)
def test_solve_refuses_before_training(command, monkeypatch, options, said):
    monkeypatch.setattr(structured, "solve_structured", pytest.fail)
    Path("decay.pde").write_text(DECAY)
    Path("link").symlink_to("decay.pde")
    status, out, err = command("solve", "decay.pde", *options)
    assert (status, out) == (2, "")
    assert said in err
    assert sorted(path.name for path in Path().iterdir()) == ["decay.pde", "link"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "usage"),
        ("check bad.pde", "bad.pde:2:6: error"),
        ("inspect bad.pde", "bad.pde:2:6: error"),
        ("solve u'=u", "put `-e` before it"),
        ("solve burgers", "pdedsl examples burgers > burgers.pde"),
        ("examples ../x", "there is no example"),
        ("eval bad.pde --grid 2", "not a pdedsl result"),
        ("eval decay.npz", "--points --at --grid"),
        ("eval decay.npz --grid 1", "at least 2"),
        ("eval ring.npz --grid 100000", "limit of"),
        ("eval decay.npz --at x=2", "--extrapolate"),
        ("eval decay.npz --at x=nan", "not a finite number"),
        ("eval decay.npz --at x=0,5", "needs a name"),
        ("eval ring.npz --at x=1", "no value for `t`"),
        ("eval decay.npz --at y=1", "`y` is not a coordinate"),
        ("eval decay.npz --grid 2 --expr u+", "<expression>:1:"),
        ("eval decay.npz --grid 2 -o decay.npz", "would overwrite"),
        ("eval decay.npz --points bad.pde -o bad.pde", "would overwrite"),
        ("plot decay.npz -o decay.npz", "would overwrite"),
        ("plot decay.npz --extrapolate x=4", "not a range"),
        ("plot decay.npz --extrapolate y=0..4", "`y`"),
        ("plot decay.npz --extrapolate x=4..0", "fix:"),
    ],
)
def test_mistakes_exit_with_2_and_a_cause(command, saved, line, said):
    Path("bad.pde").write_text("u(0) = 1\nu' = k*u")
    status, out, err = command(*line.split())
    assert (status, out) == (2, "")
    assert said in err


def test_ctrl_c_is_quiet(command, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(structured, "solve_structured", interrupt)
    status, _, err = command("solve", "-e", DECAY)
    assert status == 130
    assert all(line.startswith("note:") for line in err.splitlines())


def test_eval_prints_a_grid_in_full_precision(command, saved, ring):
    header, (x, t, u) = table(command("eval", "ring.npz", "--grid", 5).out)
    assert header == "x,t,u"
    assert (x[-1], t[:5].tolist()) == (2 * math.pi, [0, 0.25, 0.5, 0.75, 1])
    assert (u == ring(x=x, t=t)).all()


def test_eval_gives_expressions_under_inert_headers(command, saved):
    out = command("eval", "ring.npz", "--at", "t=1, x=2", "--at", "x=0,t=0", "--expr", "-u_x", "--expr=max(x, t)").out
    header, (x, t, slope, larger) = table(out)
    assert header == 'x,t,(-u_x),"max(x, t)"'
    np.testing.assert_allclose(slope, -np.exp(-t) * np.cos(x), atol=1e-5)
    assert larger.tolist() == [2, 0]


def test_points_match_by_name(command, saved):
    Path("p.csv").write_bytes(b'\xef\xbb\xbft,note, x \r\n0.5,"a, b",1\r\n,,\r\n\r\n1e0,caf\xe9, 2\r\n')
    assert command("eval", "ring.npz", "--points", "p.csv", "-o", "out.csv") == (0, "", "")
    _, (x, t, u) = table(Path("out.csv").read_text())
    assert (x.tolist(), t.tolist()) == ([1, 2], [0.5, 1])
    np.testing.assert_allclose(u, np.exp(-t) * np.sin(x), atol=1e-5)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is empty"),
        (b"x\n", "no rows"),
        (b"0.5\n0.6\n", "row 1: there is no column `x`"),
        (b"x,x\n0,1\n", "more than one column"),
        (b"x,y\n0.1,1\n0,5,1\n", "row 3: the number of cells is 3"),
        (b"x,y\n\n,1\n", "row 3: the cell for `x` is empty"),
        (b"x\nNaN\n", "row 2: the cell for `x` is 'NaN'"),
        (b'x,y\n0,"open\n1,a\n', "row 2: this is not valid CSV"),
    ],
)
def test_unreadable_points_name_the_row_and_the_cause(command, saved, content, said):
    Path("p.csv").write_bytes(content)
    status, out, err = command("eval", "decay.npz", "--points", "p.csv")
    assert (status, out) == (2, "")
    assert said in err


def test_every_listed_example_passes_check(command):
    for line in command("examples").out.splitlines():
        name, description = line.split(maxsplit=1)
        _, text, said = command("examples", name)
        for file in re.findall(r"pdedsl examples (\S+) >", said):
            shutil.copy(bundled("examples") / file, file)
        assert description in text
        assert command("check", "-e", text).status == 0


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--version"], {"numpy"}),
        (["check", "-e", DECAY], {"jax", "scipy", "rich"}),
        (["eval", "decay.npz", "--grid", "3", "--expr", "u"], {"jax", "scipy", "sympy", "lark"}),
        (["solve", "-e", DECAY], {"matplotlib", "optax", "equinox"}),
    ],
)
def test_a_command_loads_only_what_it_needs(saved, words, unwanted):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "pdedsl", *words], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "argparse" in loaded
    assert not loaded & unwanted


def test_a_closed_pipe_is_quiet(saved):
    words = [sys.executable, "-m", "pdedsl", "eval", "decay.npz", "--grid", "100000"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"x,u\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_the_version_is_the_installed_one(command):
    assert command("--version") == (0, f"pdedsl {version('pdedsl')}\n", "")
