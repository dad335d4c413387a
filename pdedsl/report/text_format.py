"""Inspection as aligned plain text."""

import textwrap

from pdedsl.report.document import Section
from pdedsl.report.notation import one_line

_WIDTH = 110


def plain_document(parts: list[Section]) -> str:
    margin = 4 + max(len(key) for section in parts for key, _ in section.rows)
    lines = []
    for section in parts:
        lines += ["", one_line(section.title)]
        for key, phrases in section.rows:
            for index, phrase in enumerate(phrases):
                lines += textwrap.wrap(
                    phrase.text,
                    _WIDTH,
                    initial_indent=("" if index else f"  {key}").ljust(margin),
                    subsequent_indent=" " * (margin + 2),
                    break_long_words=False,
                    break_on_hyphens=False,
                )
    return "\n".join(lines[1:]) + "\n"
