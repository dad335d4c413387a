"""An earlier result as the start of a solve."""

from os import PathLike
from typing import TYPE_CHECKING

from pdedsl.api.solution import Solution, load
from pdedsl.diagnostics import Source, SpecError
from pdedsl.solving.answer import Answer
from pdedsl.solving.plan import Plan
from pdedsl.solving.verdict import Verdict
from pdedsl.syntax import tree
from pdedsl.syntax.parser import parse_spec

if TYPE_CHECKING:
    from pdedsl.api.ensemble import Ensemble

    Earlier = Solution | Ensemble | str | PathLike[str]


def earlier_result(earlier: Earlier, source: Source) -> Solution | Ensemble:
    """Only settings may have changed: a network has the periods, materials and joins of its own problem built in."""
    result = load(earlier) if isinstance(earlier, str | PathLike) else earlier
    if not hasattr(result, "verdict"):
        raise SpecError(f"`resume` cannot be this {type(result).__name__}", "give a result, or the path of one")
    if _statements(result.source) != _statements(source):
        raise SpecError(
            "the result to resume from was solved for another spec", "change only the settings, or solve afresh"
        )
    return result


def as_start(earlier: Solution, plan: Plan) -> Answer:
    model, network = plan.system.model, earlier.ansatz.network
    if not model.fitted and not plan.can_continue(network):
        raise SpecError(
            f"the result to resume from has the network {network.describe()}, which these settings do not train",
            "give the `network` and `optimizer` that it was solved with, or solve afresh",
        )
    error, tol = earlier.error_estimate, model.settings.tol
    reason = f"the estimated error {error:.1e} is within tol = {tol:g}."
    verdict = Verdict(
        earlier.verdict == "verified" and float(earlier.settings["tol"]) <= tol, reason, earlier.error_estimates
    )
    return Answer(model, earlier.ansatz, earlier.params, verdict, earlier.findings.estimates)


def _statements(source: Source) -> list[str]:
    kept = (each for each in parse_spec(source) if not (isinstance(each, tree.Directive) and each.keyword == "set"))
    return sorted("".join(each.span.text.split()) for each in kept)
