"""The README and the docs: every snippet that no other test runs, and every link. A new page needs no entry here."""

import re
import runpy
import shlex
import shutil
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import pdedsl
from pdedsl.model.build import read_spec
from pdedsl.syntax.source import read_source, text_source

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)

RUN_ELSEWHERE = {
    "command-line.md": {"sh"},
    "plots.md": {"python", "sh"},
    "problems.md": {"python"},
    "python.md": {"python"},
    "result-file.md": {"python"},
    "rollouts.md": {"python", "sh", "pde"},
    "scale.md": {"sbatch"},
    "shapes.md": {"python"},
}
OTHER_LIBRARIES = {"py", "julia"}
"""The languages that mark a script for another library."""
LOOSER = {"examples/burgers.pde": 0.3, "examples/van_der_pol.pde": 0.05}
"""These take many seconds at the default `tol`. The benchmarks measure that."""

pytestmark = pytest.mark.filterwarnings("error::pdedsl.UnverifiedWarning")


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page):
    """Each block's language, its text, and the last spec file that the page names before it."""
    text = text_of(page)
    return [
        (found[1], found[2], ["", *re.findall(r"`(\w+\.pde)`", text[: found.start()])][-1])
        for found in BLOCK.finditer(text)
        if found[1] not in RUN_ELSEWHERE.get(page, set()) | OTHER_LIBRARIES | {"math"}
    ]


def run_line(command, line, expected_status=0):
    """What one line of a shell session prints."""
    if choices := re.search(r"\[(--\w+) ([\w|]+)\]", line):
        variants = (line.replace(choices[0], f"{choices[1]} {choice}") for choice in choices[2].split("|"))
        return "".join(run_line(command, variant) for variant in variants)
    match shlex.split(line.rpartition(" && ")[2].removeprefix(".venv/bin/"), comments=True):
        case ["echo", text, ">>", target]:
            with Path(target).open("a", encoding="utf-8") as file:
                print(text, file=file)
        case ["pdedsl", *words, ">", target]:
            status, out, err = command(*words)
            assert status == 0, err
            Path(target).write_text(out, encoding="utf-8")
        case ["pdedsl", *words]:
            if words[0] == "solve":
                words += ["--time-limit", 120, *(["--tol", LOOSER[words[1]]] if words[1] in LOOSER else [])]
            status, out, err = command(*words)
            assert status == expected_status, out + err
            return out + err
        case ["python", "-m", module, *_] if module.startswith("benchmarks"):
            assert find_spec(module)
        case ["python", script]:
            runpy.run_path(script, run_name="__main__")
        case words:
            assert not words or words[0] in (".", "pip", "pytest"), f"nothing runs `{line}`"
    return ""


def run_session(command, session):
    """Each line that is shown must be printed. `...` stands for any text."""
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        line, *shown = step.splitlines()
        status = 2 if "error: " in step else 1 if "unverified: " in step else 0
        printed = run_line(command, line, status).splitlines()
        for pattern in shown:
            assert any(fnmatchcase(each, pattern.replace("...", "*")) for each in printed), (pattern, printed)


def run_page(command, page):
    """Does what a reader would, from top to bottom in a clone. Gives the variables that the Python snippets leave."""
    shutil.copytree(ROOT / "examples", "examples")
    Path("docs").mkdir()
    variables = {}
    for language, text, spec_name in blocks(page):
        if language == "python":
            Path("snippet.py").write_text(text, encoding="utf-8")
            variables = runpy.run_path("snippet.py", variables)
        elif language == "console":
            run_session(command, text)
        elif language == "sh" or text.startswith("pdedsl "):
            for line in text.splitlines():
                run_line(command, line)
        elif page == "tutorial.md":
            Path(spec_name).write_text(text, encoding="utf-8")
        elif not text.startswith("Term 1"):
            assert read_spec(text_source(text))
    return variables


@pytest.fixture
def restored_precision():
    """A generated module turns on float64 when it is run as a script."""
    import jax

    before = jax.config.jax_enable_x64
    yield
    jax.config.update("jax_enable_x64", before)


@pytest.mark.usefixtures("restored_precision")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page not in ("tutorial.md", "coming-from.md")]
)
def test_the_snippets_run(command, page):
    run_page(command, page)


def test_the_tutorial_prints_what_it_shows_and_its_answers_are_right(command):
    rod = run_page(command, "tutorial.md")["rod"]
    x, t = np.linspace(0, 0.5, 11), np.linspace(0, 600, 11)[:, None]
    assert np.allclose(rod(x=x, t=t), 20 + 80 * np.sin(np.pi * x) * np.exp(-1.1e-4 * np.pi**2 * t), rtol=1e-4)
    assert np.allclose(pdedsl.load("plate.npz")(x=x, y=0.2), np.cos(np.pi * x) / np.pi**2, atol=1e-5)
    assert all(Path(name).read_bytes().startswith(b"%PDF") for name in ("rod.pdf", "profiles.pdf"))


def test_the_python_and_the_julia_state_the_same_rod(command):
    (script,) = (text for language, text in BLOCK.findall(text_of("coming-from.md")) if language == "julia")
    from_julia = pdedsl.solve(re.match(r".*PDESystem.*?\n", script, re.DOTALL)[0], time_limit=60)
    for solution in (run_page(command, "coming-from.md")["sol"], from_julia):
        assert np.isclose(solution(x=0.5, t=1.0), np.exp(-0.1 * np.pi**2), rtol=1e-3)


def test_the_term_that_is_shown_is_printed(command):
    (term,) = (text for _, text, _ in blocks("inspection.md") if text.startswith("Term 1"))
    with_any_figures = re.sub(r"[\d,]+(?= points)|[\d.]+\n$", "*", term)
    assert fnmatchcase(command("inspect", ROOT / "examples/burgers.pde").out, f"*{with_any_figures}")


def test_the_readme_opens_with_the_spec_that_it_solves():
    shown = text_source(blocks("README.md")[0][1]).text
    assert read_source(ROOT / "examples/burgers.pde").text.endswith(shown)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text_of(page)))
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", prose):
        file, _, anchor = link.partition("#")
        target = PAGES[page].parent / (file or page)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], link


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page != "README.md" and f"{page})" not in text_of("README.md")] == []
