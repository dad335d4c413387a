import pytest

from pdedsl.diagnostics import SpecError
from pdedsl.syntax.source import read_source

TEXT = "# Dämpfung\nγ = 0.4\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]
)
def test_encodings_and_line_ends(tmp_path, mark, encoding, newline):
    path = tmp_path / "spec.pde"
    path.write_bytes((mark + TEXT.replace("\n", newline)).encode(encoding))
    assert read_source(path).text == TEXT


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"a = 1\n# D\xe4mpfung", ":2:4: error: this character is not valid UTF-8"),
        (b"PK\x03\x04\0\0", "not a text file"),
        (TEXT.encode("utf-16-le"), "byte-order mark"),
        pytest.param(b" " * 500_000, "limit of 100,000 characters", id="oversized"),
    ],
)
def test_unreadable_content(tmp_path, content, says):
    path = tmp_path / "spec.pde"
    path.write_bytes(content)
    with pytest.raises(SpecError, match=says):
        read_source(path)


def test_missing_file_and_folder(tmp_path):
    for path in (tmp_path / "missing.pde", tmp_path):
        with pytest.raises(SpecError, match="cannot read"):
            read_source(path)
