"""Animations, reports, and pictures for print."""

import base64
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from drawn import cells, solved
from PIL import Image

import pdedsl
from pdedsl import cli
from pdedsl.api.pictures import plot_ensemble, plot_forecast, plot_solution
from pdedsl.diagnostics import Source
from pdedsl.report.html_parts import formula
from pdedsl.report.plot_animation import solution_film
from pdedsl.report.plot_forecast_animation import forecast_film
from pdedsl.report.plot_view import Viewer
from pdedsl.report.statements import statements_of

pytestmark = pytest.mark.filterwarnings("error")

MARKUP = "</pre><script>alert(1)</script><img src=x onerror='y'>&amp;"
TAGS = {"html", "head", "meta", "title", "style", "body", "h1", "h2", "p", "b", "code", "pre", "div", "img"}
TAGS |= {"table", "tr", "th", "td"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not {name for name, _ in attributes} & {"href", "onerror"}
        if tag == "img":
            kind, data = dict(attributes)["src"].removeprefix("data:image/").split(";base64,")
            self.images.append((kind, dict(attributes)["alt"], base64.b64decode(data, validate=True)))

    def handle_data(self, data):
        self.texts += [data] * bool(data.strip())

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]


@pytest.fixture(scope="module")
def fading():
    return solved("x in [0, 2]; y in [0, 1]; t in [0, 1]; u_t = -u; u(x, y, 0) = x + y", tol=1e-3)


@pytest.fixture(scope="module")
def halving():
    starts = np.random.default_rng(0).normal(size=(4, 8, 6))
    values = np.stack([starts * 0.5**step for step in range(10)], axis=1)
    return values, solved(f'series u from "u.npy"; fit k = 1; u[n+1] = k*u[n] # {MARKUP}', data={"u.npy": values})


def test_frames_hold_the_field_on_one_scale(fading):
    film = solution_film(Viewer(fading))
    (axes,) = film.figure.axes
    for frame, time in ((0, 0), (film.frames // 2, 0.5), (film.frames - 1, 1)):
        film.show(frame)
        x, y, u = cells(axes)
        np.testing.assert_allclose(u, (x + y) * np.exp(-time), atol=1e-2)
        assert axes.get_title() == f"$u$ at $t$ = {time}"
        assert axes.collections[0].get_clim() == pytest.approx((0, 3), abs=1e-2)


def test_the_command_writes_a_gif_of_a_moving_curve(fading, tmp_path):
    film = solution_film(Viewer(fading, at={"y": 1}))
    film.show(film.frames - 1)
    x, u = film.figure.axes[0].lines[0].get_data()
    np.testing.assert_allclose(u, (x + 1) / np.e, atol=1e-2)
    (solution := solved("x in [0, 1]; t in [0, 1]; u_t = -u; u(x, 0) = x")).save(tmp_path / "r.npz")
    assert cli.run(["plot", str(tmp_path / "r.npz"), "-o", str(tmp_path / "r.gif")]) == 0
    with Image.open(tmp_path / "r.gif") as gif:
        assert (
            gif.n_frames == solution_film(Viewer(solution)).frames >= 41
        )  # Pillow would merge frames that were alike.


def test_what_does_not_move_is_refused_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "old.gif").write_text("old")
    with pytest.raises(pdedsl.SpecError, match="an animation needs a field"):
        plot_solution(solved("t in [0, 1]; u' = u; u(0) = 1"), path)
    assert path.read_text() == "old"


def test_a_forecast_of_a_field_moves_step_by_step(halving, tmp_path):
    values, ensemble = halving
    film = forecast_film(forecast := ensemble.forecast(3), 1)
    film.show(2)
    np.testing.assert_allclose(film.figure.axes[0].images[0].get_array(), values[1, -1].T / 4, rtol=1e-3)
    plot_forecast(forecast, tmp_path / "f.gif")
    with Image.open(tmp_path / "f.gif") as gif:
        assert gif.n_frames == 4
    with pytest.raises(pdedsl.SpecError, match="no report of its own"):
        plot_forecast(forecast, tmp_path / "f.html")


def test_a_pdf_has_no_type_3_fonts(fading, tmp_path):
    plot_solution(fading, tmp_path / "u.pdf", at={"t": 1}, checks=False)
    content = (tmp_path / "u.pdf").read_bytes()
    assert b"/FontFile2" in content and b"/Type3" not in content


def test_a_report_stands_alone_and_holds_the_result(tmp_path):
    solution = solved("x in [0, pi]; eigenvalue E; -u'' = E*u; ends: u(0) = 0; u(pi) = 0; set modes = 2", tol=1e-7)
    solution.save(tmp_path / "r.npz")
    assert cli.run(["plot", str(tmp_path / "r.npz"), "-o", str(tmp_path / "r.html")]) == 0
    page = Page(tmp_path / "r.html")
    assert page.tags <= TAGS and page.after("verified").startswith(": ")
    assert float(page.after("E of mode 2")) == pytest.approx(4)
    assert page.after("ends") == "ends: u(0) = 0"
    assert f"{solution.records[-1].terms['ends']:.2e}" in page.texts
    formulas = {text: content for kind, text, content in page.images if kind == "svg+xml"}
    assert b"<path" in formulas["-u'' = E*u"] and "x in [0, 3.14159]" in formulas
    assert [content[:4] for kind, _, content in page.images if kind == "png"] == [b"\x89PNG"] * 2


def test_a_report_shows_users_text_as_text(tmp_path):
    t, name = np.linspace(0, 1, 9), "<b>$\\d&.csv"
    spec = f"""# {MARKUP}\nt in [0, 1]; fit k = 1; u' = -k*u; u(0) = 1; observe "{name}" with u = "<i>" """
    solution = solved(spec, data={name: {"t": t, "<i>": np.exp(-2 * t)}})
    record = replace(solution.records[-1], terms={MARKUP: 1.0}, weights={MARKUP: 1.0})
    source, settings = Source("a<u>&\udc80.pde", spec), {**solution.settings, "network": MARKUP}
    odd = replace(solution, source=source, reason=f"`{MARKUP}` {MARKUP}", records=(record,), settings=settings)
    plot_solution(odd, tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert page.tags <= TAGS and len([kind for kind, *_ in page.images if kind == "png"]) == 2
    assert page.texts[0] == "a<u>&?.pde" and page.texts[-1] == spec and page.texts.count(MARKUP) == 2
    assert page.after("k").startswith("2") and page.after("network").startswith(MARKUP)


def test_a_rollout_has_a_report(halving, tmp_path):
    plot_ensemble(halving[1], tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert page.tags <= TAGS and page.texts[-1].endswith(MARKUP) and "verified" in page.texts
    assert float(page.after("k").split()[0]) == pytest.approx(0.5)
    assert [text for kind, text, _ in page.images if kind == "svg+xml"] == ["u[n+1] = k*u[n]"]
    assert any(text.startswith("held-out error of u") for text in page.texts)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("nu = 0.1; u' = -nu*u; u(0) = 1", [r"u'=-\nuu", "u(0)=1", r"x\in[0,1]", r"\nu=0.1"]),
        ("L = 2; u'' = 1; u(0) = 0; u(L) = L", ["u(2)=L"]),
        ("x in [0, inf]; u'' = u; u(0) = 1; u(inf) = 0", [r"u(\infty)=0", r"x\in[0,\infty)"]),
        ("x in [0, 1]; p'' = p; p'(0) = 0; integral(p, x) = 1", [r"\int_{0}^{1}pdx=1"]),
        ("unknown complex z(t); z' = im*abs(z)^2*z; z(0) = 1", [r"z'=\mathrm{i}|z|^{2}z"]),
        ("unknown complex z(t); z' = conj(z); z(0) = 1", [r"z'=\operatorname{Re}z-\mathrm{i}\operatorname{Im}z"]),
        ("u' = if(x < 0.3, 1, u); u(0) = 1", [r"u'=\left(1\\text{if}\x<0.3,\\text{else}\u\right)"]),
        (
            "x in [0, 1]; y in [0, 1]; lap(u) = 1; u = 0 on boundary where y^2 >= 0",
            [r"u=0\quad\text{on}\\mathrm{boundary}\quad\text{where}\y{}^{2}\geq0"],
        ),
    ],
)
def test_statements_are_typeset_as_on_paper(spec, expected):
    statements = statements_of(pdedsl.compile(spec).model)
    assert set(expected) <= {each.latex.replace(r"\,", "").replace(" ", "") for each in statements}
    assert all("<img" in formula(each) for each in statements)


def test_a_name_without_a_font_is_shown_as_typed():
    assert "<code>Ж(0) = 1</code>" in formula(statements_of(pdedsl.compile("Ж' = Ж; Ж(0) = 1").model)[1])
