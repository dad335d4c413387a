"""A rollout and its loss laid out for people to read, once for both plain text and LaTeX."""

from collections.abc import Iterator

import numpy as np
import sympy

from pdedsl.forecasting.plan import Plan
from pdedsl.model.rollout import Fit, Rule, past
from pdedsl.model.shapes import shape_text
from pdedsl.report.document import (
    PENALTIES,
    Phrase,
    Row,
    Section,
    code,
    equality,
    figure,
    filled,
    maths,
    penalty_definition,
    words,
)
from pdedsl.report.notation import PlainPrinter, number, statement_text
from pdedsl.report.rollout_summary import data_text, settings_in_force
from pdedsl.report.typesetting import TypesetPrinter, typeset_name, typeset_number

_OWN_PENALTY = "penalty({})", r"\operatorname{{penalty}}\left({}\right)"
_MOST_SCALES = 12


def rollout_sections(plan: Plan) -> list[Section]:
    model = plan.rollout
    return filled(
        [
            ("Problem", _problem(plan)),
            ("Method", _method(plan)),
            *((f"Rule for {rule.series}", _rule(plan, rule)) for rule in model.rules),
            *((f"Term {index + 1}: {term.label}", _term(plan, index)) for index, term in enumerate(model.terms)),
            ("Loss", _loss(plan)),
        ]
    )


def _problem(plan: Plan) -> Iterator[Row]:
    model, shapes = plan.rollout, plan.data[0].shapes
    yield "spec", [code(model.source.name)]
    lines = []
    for series in model.series:
        marks = [shape_text(shapes[series.name]), *["periodic"] * series.periodic]
        marks += ["a known input"] * (series.name in model.inputs)
        parts = f" ({', '.join(series.components)})" if series.components else ""
        lines.append(maths(series.name, typeset_name(series.name)) + words(f"is {', '.join(marks)}{parts}"))
    yield "series", lines
    yield "history", [words(f"{model.history} step{'s' * (model.history > 1)}")]
    yield "constants", [equality(model, name, sympy.Float(value)) for name, value in model.constants.items()]
    yield "fitted", [equality(model, fit.name, sympy.Float(fit.guess)) + words(_bounds(fit)) for fit in model.fits]
    yield "inferred", [words(note) for note in (*model.notes, *plan.notes)]


def _bounds(fit: Fit) -> str:
    is_bounded = np.isfinite([fit.lower, fit.upper]).any()
    return f"at the start, within [{fit.lower:g}, {fit.upper:g}]" if is_bounded else "at the start"


def _method(plan: Plan) -> Iterator[Row]:
    settings = settings_in_force(plan)
    for name in ("network", "optimizer"):
        setting = settings.pop(name)
        each = [words(f"member {index}:") + code(text) for index, text in enumerate(setting)]
        yield name, [code(setting)] if isinstance(setting, str) else each
    shown = {name: number(it) if isinstance(it, float) else str(it).lower() for name, it in settings.items()}
    yield "settings", [code(", ".join(f"{name} = {text}" for name, text in shown.items()))]
    yield "held out", [words(plan.held_out)]


def _rule(plan: Plan, rule: Rule) -> Iterator[Row]:
    plain, typeset = (
        " = ".join(map(printer(plan.rollout), (past(rule.series, -1), rule.value)))
        for printer in (PlainPrinter, TypesetPrinter)
    )
    yield f"line {rule.span.line}", [code(statement_text(rule.span.text))]
    yield "update", [maths(plain, typeset)]
    scales = np.ravel(plan.scales[rule.series])
    is_short = len(scales) <= _MOST_SCALES
    shown = ", ".join(map(number, scales)) if is_short else f"{number(scales.min())} to {number(scales.max())}"
    yield "scale", [words(shown)]


def _term(plan: Plan, index: int) -> Iterator[Row]:
    term = plan.rollout.terms[index]
    for feed in term.feeds:
        yield f"line {feed.span.line}", [code(statement_text(feed.span.text))]
    yield "data", [words(data_text(plan.data[index]))]
    yield "windows", [words(f"{plan.windows[index]:,} in an epoch, {plan.batch[index]:,} in a batch")]
    yield "weight", [figure(term.weight)]


def _loss(plan: Plan) -> Iterator[Row]:
    model, settings = plan.rollout, plan.rollout.settings
    plain, typeset = _OWN_PENALTY if plan.choices.loss else PENALTIES[settings.loss]
    plain = plain.format("(forecast[k] - data[k])/scale")
    typeset = typeset.format(r"\frac{\mathrm{forecast}[k] - \mathrm{data}[k]}{\mathrm{scale}}")
    yield (
        "step loss",
        [
            maths(f"l[k] = mean({plain})", rf"l[k] = \operatorname{{mean}}\left[{typeset}\right]"),
            words(
                "The mean is over a term's windows, the series that have a rule, and their entries. A member starts "
                f"from the data and applies the rules to its own forecasts for each step k up to {plan.unroll}."
            ),
        ],
    )
    yield "with", [] if plan.choices.loss else penalty_definition(settings.loss)
    yield "weights", _step_weights(plan)
    summands = [
        maths(
            f"{sign} {number(term.weight)}*mean(w[k]*l_{index}[k])",
            rf"{{}}{sign} {typeset_number(term.weight)} \cdot \operatorname{{mean}}(w[k]\,l_{{{index}}}[k])",
        )
        for index, term in enumerate(model.terms, 1)
        for sign in ["+" if index > 1 else "="]
    ]
    yield "loss", [*summands, words("Each mean is over the steps and the members.")]


def _step_weights(plan: Plan) -> list[Phrase]:
    settings = plan.rollout.settings
    if settings.eps:
        formula = maths(
            f"w = {plan.unroll}*softmax({number(settings.eps)}*cumsum(L))",
            rf"w = {plan.unroll} \operatorname{{softmax}}({typeset_number(settings.eps)} \operatorname{{cumsum}} L)",
        )
    elif settings.causal:
        formula = maths(
            f"w = exp(-{number(settings.causal)}*cumsum(L))",
            rf"w = \exp(-{typeset_number(settings.causal)} \operatorname{{cumsum}} L)",
        )
    else:
        return [maths("w[k] = 1", "w[k] = 1")]
    cleared = "cleared at each epoch" if settings.reset_weights else "never cleared"
    return [formula, words(f"L[k] is a member's running mean of l[k], {cleared}. Weights carry no gradient.")]
