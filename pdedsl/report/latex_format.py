"""Inspection as a complete LaTeX document."""

from pdedsl.report.document import Section
from pdedsl.report.typesetting import escaped

# Rows are list items and formulas are inline, so that long ones break across lines and pages.
_OPENING = r"""% A complete document for pdflatex.
\documentclass{article}
\usepackage{amsmath}
\usepackage[margin=2cm]{geometry}
\newenvironment{facts}
  {\list{}{\labelwidth=6em \leftmargin=7em \labelsep=1em \itemsep=2pt \parsep=2pt \topsep=0pt}\raggedright\lineskip=4pt}
  {\endlist}
\begin{document}"""


def latex_document(parts: list[Section]) -> str:
    lines = [_OPENING]
    for section in parts:
        lines += ["", rf"\subsection*{{{escaped(section.title)}}}", r"\begin{facts}"]
        for key, phrases in section.rows:
            lines.append(rf"\item[\textit{{{key}}}] " + " \\par\n  ".join(phrase.latex for phrase in phrases))
        lines.append(r"\end{facts}")
    return "\n".join([*lines, "", r"\end{document}", ""])
