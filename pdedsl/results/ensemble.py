"""A trained rollout, with all that is known about it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

from pdedsl.data.series import DataSet
from pdedsl.diagnostics import Source
from pdedsl.forecasting.forecaster import Forecaster
from pdedsl.forecasting.outcome import Assessment, Constant, Skill
from pdedsl.model.rollout import Rollout
from pdedsl.results.history import History, tabulate
from pdedsl.solving.history import Record


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    forecaster: Forecaster
    assessment: Assessment
    estimates: Mapping[str, Constant]
    recent: DataSet
    """The last steps of every training trajectory, from which a forecast starts by default."""
    settings: Mapping[str, Any]
    """The settings in force, with what was chosen in place of `auto`."""
    records: tuple[Record, ...]
    seconds: float

    @property
    def model(self) -> Rollout:
        return self.forecaster.rollout

    @property
    def source(self) -> Source:
        return self.model.source

    @property
    def verdict(self) -> Literal["verified", "unverified"]:
        return "verified" if self.assessment.is_verified else "unverified"

    @property
    def reason(self) -> str:
        return self.assessment.reason

    @property
    def error_estimate(self) -> float:
        """The root-mean-square error of forecasts of held-out data, in standard deviations of the series."""
        return self.assessment.error

    @property
    def skill(self) -> Mapping[str, Skill]:
        """That error by series and horizon, beside those of persistence and of a linear autoregression."""
        return self.assessment.skill

    @property
    def constants(self) -> dict[str, dict[str, float]]:
        """The value and standard error of each `fit` constant."""
        return {name: asdict(constant) for name, constant in self.estimates.items()}

    @cached_property
    def history(self) -> History:
        return tabulate(self.records)

    def __repr__(self) -> str:
        states, members = ", ".join(self.model.states), self.settings["members"]
        return f"<Ensemble of {members} for {states}: {self.verdict}, held-out error {self.error_estimate:.1e}>"
