"""The package as a user gets it: built, installed elsewhere, and run away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent


def test_an_installed_wheel_solves_a_bundled_example(tmp_path):
    def run(*arguments, cwd=tmp_path):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=CHECKOUT)
    run("-m", "zipfile", "--extract", *tmp_path.glob("*.whl"), "site")
    assert Path(run("-c", "import pdedsl; print(pdedsl.__file__)").strip()).is_relative_to(tmp_path)
    (tmp_path / "beam.pde").write_text(run("-m", "pdedsl", "examples", "beam"), encoding="utf-8")
    assert json.loads(run("-m", "pdedsl", "solve", "beam.pde", "--json"))["verdict"] == "verified"
