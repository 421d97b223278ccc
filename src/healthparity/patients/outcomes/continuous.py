"""An outcome that is a number, with a model's predictions of it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import OVERALL, Grouping
from healthparity.parity.measurement import Figure
from healthparity.parity.metrics.continuous import BIAS, LIMITS, MAE, R_SQUARED, RMSE
from healthparity.parity.wording.rounding import interval
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.curves import binned_means
from healthparity.patients.outcomes.interface import Measured, Outcome
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design
from healthparity.stats.overlap import Statistic, ratio_of

_METRICS = (MAE, RMSE, BIAS)


@dataclass(frozen=True)
class ContinuousOutcome(Outcome):
    """Each person's outcome and prediction, in the same units.

    A model's errors are shown at each level of its prediction. A `device` is asked another
    question, what it reads at each true value, so its bins are those of the outcome.
    """

    observed: Floats
    predicted: Floats
    device: bool = False

    def take(self, rows: Ints | slice) -> Self:
        """Some of the people."""
        return replace(self, observed=self.observed[rows], predicted=self.predicted[rows])

    def judged(self) -> Collection[str]:
        """Both sizes of error, and the bias."""
        return [one.name for one in _METRICS]

    def measure(self, groupings: Sequence[Grouping], design: Design) -> Iterator[Measured]:
        """The errors, their limits of agreement, and their means in bins."""
        errors = self.predicted - self.observed
        tables = self._in_bins(groupings[1:] or groupings, design)
        for grouping in groupings:
            groups = (grouping.codes, grouping.n_groups, design)
            _, rmse, bias = estimates = [one.estimate(errors, *groups) for one in _METRICS]
            if grouping.attribute == OVERALL:
                estimates.append(R_SQUARED.estimate(errors, self.observed, *groups))
            estimates += [
                one.estimate(errors, bias, rmse, grouping.codes, design) for one in LIMITS
            ]
            yield Measured(estimates, tables.get(grouping.attribute, {}))

    def statistics(self) -> Sequence[Statistic]:
        """All that are judged."""
        errors = self.predicted - self.observed
        everyone = {"everyone": np.ones(len(errors), dtype=bool)}
        return [
            Statistic(MAE.name, "amount", everyone, ratio_of(np.abs(errors))),
            Statistic(RMSE.name, "amount", everyone, ratio_of(errors**2, power=0.5)),
            Statistic(BIAS.name, "level", everyone, ratio_of(errors)),
        ]

    def doubts(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        """A model must be shown to beat the outcome's mean."""
        if (fit := overall[R_SQUARED.name]).shown_above(0):
            return []
        lead = (
            f"{subject} is not shown to predict better than the outcome's mean: its R² is "
            f"{_with_interval(fit)}, and the mean's is 0."
        )
        advice = "Check that it predicts this outcome, in the same units."
        if self.device:  # It can follow the reference closely, and still be this far from it.
            lead = (
                f"{subject} may err by as much as the true values vary: it has an R² of "
                f"{_with_interval(fit)}{_offset(overall[BIAS.name])}."
            )
            advice = "Check the units, and that the true values span the range that matters."
        return [doubt("no-skill", lead, advice, r_squared=fit.estimate, low=fit.low)]

    def overview(self, subject: str, overall: Mapping[str, Figure]) -> str:
        """Its mean absolute error, its R², and any bias that is shown."""
        if (error := overall[MAE.name]).estimate is None:
            return ""
        return (
            f"{subject} has a mean absolute error of {shown(error.metric, error.estimate)} and an "
            f"R² of {_with_interval(overall[R_SQUARED.name])}{_offset(overall[BIAS.name])}."
        )

    def _in_bins(
        self, groupings: Sequence[Grouping], design: Design
    ) -> dict[str, dict[str, pl.DataFrame]]:
        """By attribute. All tables share one set of bins, as two sets could differ by one person,
        whom a subtraction would give away.
        """
        # The bins are those of whatever is passed as the prediction.
        by, other = ("outcome", "prediction") if self.device else ("prediction", "outcome")
        columns = {by: self.predicted, other: self.observed}
        tables = {}
        for grouping, bins in zip(groupings, binned_means(columns, groupings, design), strict=True):
            if bins.is_empty():
                continue
            agreement = bins.select(
                "attribute",
                "group",
                "n",
                mean=(pl.col(by) + pl.col(other)) / 2,
                difference=pl.col(by) - pl.col(other),
                binned_by=pl.lit(by),
            )
            tables[grouping.attribute] = {"agreement": agreement}
            if not self.device and grouping.attribute != OVERALL:
                tables[grouping.attribute]["binned"] = bins
        return tables


def _offset(bias: Figure) -> str:
    way = "low" if bias.shown_below(0) else "high" if bias.shown_above(0) else ""
    return way and f", and is {shown(bias.metric, abs(bias.estimate or 0))} too {way} on average"


def _with_interval(figure: Figure) -> str:
    if figure.estimate is None:
        return "unknown"
    return f"{shown(figure.metric, figure.estimate)} {interval(figure.low, figure.high)}"
