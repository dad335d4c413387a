import io
import sys
from dataclasses import replace

from pdedsl.model.settings import Settings
from pdedsl.report.progress import showing_progress
from pdedsl.solving.history import Record

RECORD = Record(7, 0.1, "mlp", "adam", "grid(9)", 0.5, {"[/ode]": 0.25}, {"[/ode]": 2.0}, {"[red]mass": 1.5}, 3e-3)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_shows_terms_metrics_and_the_estimate_as_they_are(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with showing_progress(Settings(), 20) as show:
        show(RECORD)
    for text in "step 7 of 20", "[/ode]", "2.50e-01", "[red]mass", "1.5", "3.0e-03":
        assert text in terminal.getvalue()


def test_a_log_gets_an_occasional_plain_line(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with showing_progress(Settings(), None) as show:
        for second in range(25):
            show(replace(RECORD, seconds=second))
    lines = [f"{second} s, step 7: loss 0.5, [red]mass 1.5, estimate 0.003" for second in (10, 20)]
    assert capsys.readouterr().err.splitlines() == lines
