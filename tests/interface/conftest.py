from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import pdedsl
from pdedsl import cli


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys) -> Callable[..., Run]:
    def run(*words: object) -> Run:
        capsys.readouterr()
        try:
            status = cli.run([str(word) for word in words])
        except SystemExit as leaving:
            status = leaving.code
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def decay():
    return pdedsl.solve("u' + u = 0; u(0) = 1; exact u = exp(-x); metric mass = integral(u, x)", tol=1e-9)


@pytest.fixture(scope="session")
def ring():
    """Its solution is `exp(-t)*sin(x)`."""
    return pdedsl.solve("x in [0, 2pi]; t in [0, 1]; periodic x; u_t = u_xx; u(x, 0) = sin(x)", tol=1e-6)


@pytest.fixture(scope="session")
def spiral():
    """Each step turns `x + iy` by 0.3 and shrinks it by 0.98. The runs `a` to `f` last 30 to 35 months from 2020-01."""
    rows = [
        (run, np.datetime64("2020-01") + np.timedelta64(step, "M"), (1 + index + 2j) * (0.98 * np.exp(0.3j)) ** step)
        for index, run in enumerate("abcdef")
        for step in range(30 + index)
    ]
    runs, months, z = map(np.array, zip(*rows, strict=True))
    spec = 'series s = (x, y) from "spiral.csv" along month by run; s[n+1] = net(s[n]); set members = 2'
    return pdedsl.solve(spec, data={"spiral.csv": {"run": runs, "month": months, "x": z.real, "y": z.imag}})
