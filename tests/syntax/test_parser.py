import pytest

from pdedsl.diagnostics import SpecError
from pdedsl.syntax import tree
from pdedsl.syntax.parser import make_parser, parse_expression, parse_spec
from pdedsl.syntax.source import text_source


def test_the_grammar_has_no_conflicts():
    make_parser(strict=True)


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("a = 1; b = 2, c = 3\nd = 4 # e = 5", ["a = 1", "b = 2", "c = 3", "d = 4"]),
        ("set a = 1,\n b = 2\nc = 3,\nd = 4", ["set a = 1, b = 2", "c = 3", "d = 4"]),
        ("a = 1, periodic x, y", ["a = 1", "periodic x, y"]),
        ("a = f(1,\n 2) +\n\n 3", ["a = f(1, 2) + 3"]),
        ("a = 1\n - b\n - c", ["a = 1 - b - c"]),
        ("a\n + b\n = c", ["a + b = c"]),
        ("a = 1\n-b = 2", ["a = 1", "-b = 2"]),
        ("a = 1\n-if(x < 1, 1, 2)", ["a = 1 -if(x < 1, 1, 2)"]),
        ("a = 1;\n-b", ["a = 1", "-b"]),
        ("periodic x\n-b = 2", ["periodic x", "-b = 2"]),
        ("\n;; # nothing\n", []),
    ],
)
def test_where_statements_end(text, statements):
    assert [each.span.brief for each in parse_spec(text_source(text))] == statements


@pytest.mark.parametrize("text", ["time in [0, 1]", "set = 1", "fit(x) = x", "u = on + where*weight", "exact' = 1"])
def test_keywords_are_names_where_no_statement_needs_them(text):
    (statement,) = parse_spec(text_source(text))
    assert isinstance(statement, tree.Claim)
    assert not statement.clauses


@pytest.mark.parametrize(
    ("text", "known", "steps"),
    [
        ("du/dx", (), ("x",)),
        ("du/dx", ("dx",), ("x",)),
        ("du/dx2", (), ("x2",)),
        ("d2u/dx2", (), ("x", "x")),
        ("d2u/dx1dx2", (), ("x1", "x2")),
        ("dT/dradius", (), ("radius",)),
        ("d^2T/dradius^2", (), ("radius", "radius")),
        ("dp/dx", ("dp", "dx"), None),
        ("d/dx", ("d", "dx"), None),
    ],
)
def test_leibniz_or_quotient(text, known, steps):
    assert getattr(parse_expression(text_source(text), known), "steps", None) == steps


@pytest.mark.parametrize(
    ("text", "column", "says"),
    [
        ("u' = (1 + u\nu(0) = 1", 6, "never closed"),
        ("u' = 1)", 7, "closes nothing"),
        ("u' = (1]", 8, "does not match"),
        ("u' = 1 +", 8, "missing after `\\+`"),
        ("u' = * 2", 6, "cannot stand after `=`"),
        ("u' = \\frac{1}{2}", 6, "LaTeX"),
        ("u' = |u|", 6, "abs"),
        ("u' = ½u", 6, "fraction one half"),
        ("u' = eˣ", 7, "no meaning"),
        ("u' = \x07", 6, "U\\+0007"),
        ('u\' = __import__("os").getpid()', 22, "no meaning"),
        ("d^2u/dx = 1", 1, "orders"),
        ("u = 0 on a on b", 12, "second `on`"),
        ("left wall: u = 0", 10, "one name"),
    ],
)
def test_syntax_error(text, column, says):
    with pytest.raises(SpecError, match=says) as caught:
        parse_spec(text_source(text))
    assert (caught.value.span.line, caught.value.span.column) == (1, column)


def test_the_caret_stands_under_the_mistake_in_a_long_line():
    with pytest.raises(SpecError) as caught:
        parse_spec(text_source("# first\n\tu' = " + "1 + " * 200 + "$ + 1", "long.pde"))
    heading, line, caret, _ = str(caught.value).split("\n")
    assert heading.startswith("long.pde:2:807: error:")
    assert len(line) < 170
    assert line[caret.index("^")] == "$"
