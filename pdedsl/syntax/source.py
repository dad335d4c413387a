"""From a file or a string to the text that spans count in."""

import codecs
import re
from pathlib import Path

from pdedsl.diagnostics import Source, Span, SpecError
from pdedsl.syntax.limits import MAX_CHARACTERS

_MAX_BYTES = 4 * MAX_CHARACTERS
_SAVE_AS_TEXT = "save the spec as plain text in UTF-8"


def text_source(text: str, name: str = "<spec>") -> Source:
    if len(text) > MAX_CHARACTERS:
        raise _too_long(name)
    return Source(name, re.sub("\r\n?|[\x85\u2028\u2029]", "\n", text.removeprefix("\ufeff")))


def read_source(path: Path) -> Source:
    """Read UTF-8, or UTF-16 with a byte-order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise SpecError(f"cannot read {path}: {error.strerror}", "give the path of a spec file") from None
    if len(data) > _MAX_BYTES:
        raise _too_long(str(path))
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    readable = data.decode(encoding, "replace")
    if "\0" in readable:
        raise SpecError(f"{path} is not a text file in UTF-8, or in UTF-16 with a byte-order mark", _SAVE_AS_TEXT)
    source = text_source(readable, str(path))
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        start = source.text.index("\ufffd")
        raise SpecError(
            f"this character is not valid {encoding.upper()}", _SAVE_AS_TEXT, Span(source, start, start + 1)
        ) from None
    return source


def _too_long(name: str) -> SpecError:
    return SpecError(
        f"{name} is longer than the limit of {MAX_CHARACTERS:,} characters",
        "check that it is a spec, and give repeated expressions a name",
    )
