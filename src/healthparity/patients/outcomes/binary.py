"""A yes-or-no outcome, with a model's scores or decisions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from healthparity.parity.findings import Finding, doubt, warning
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import Figure
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import NET_BENEFIT, PREVALENCE, RATES, decision_metrics
from healthparity.parity.metrics.scores import (
    AUC,
    AVERAGE_PRECISION,
    LOG_ODDS_METRICS,
    OBSERVED_EXPECTED,
    RISK_METRICS,
)
from healthparity.parity.wording.rounding import interval, number
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.criteria import Criterion
from healthparity.patients.curves import Curves, Running, cut_points
from healthparity.patients.outcomes.interface import Measured, Outcome
from healthparity.patients.predictions import Predictions
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import listing
from healthparity.runtime.parallel import parallel_map
from healthparity.stats.auc import auc_influence
from healthparity.stats.calibration_curve import Risks
from healthparity.stats.confusion import EVERYONE, FN, FP, TN, TP, Confusion, cell_of
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates
from healthparity.stats.overlap import Statistic, ratio_of
from healthparity.stats.ranking import Ranking

_NEARLY = {"specificity": "everybody", "sensitivity": "no case"}
LEAST_RATE, _LOW_RATE = 0.05, 0.25
_WORTH_THREADS = 2_000_000  # Rows.


@dataclass(frozen=True)
class BinaryOutcome(Outcome):
    """Who is a case, and what the model said.

    Attributes:
        case: For each person.
        model: Its scores or decisions.
        criterion: What is judged.
        curves: The tables of curves to draw, of `roc` and `calibration`.
        if_reversed: Advice for a model that is worse than guessing.
        if_one_sided: Advice for a model that flags nearly everybody or nobody.
        target: The prevalence at which to give decision curves too.
    """

    case: Bools
    model: Predictions
    criterion: Criterion
    curves: Collection[str] = ()
    if_reversed: str = ""
    if_one_sided: str = ""
    target: float | None = None

    def take(self, rows: Ints | slice) -> Self:
        """Some of the people."""
        return replace(self, case=self.case[rows], model=self.model.take(rows))

    def judged(self) -> Collection[str]:
        """What the criterion asks for."""
        return self.criterion.judged()

    def ideals(self) -> Mapping[str, float]:
        """What the criterion asks for."""
        return self.criterion.ideals()

    def measure(self, groupings: Sequence[Grouping], design: Design) -> Iterator[Measured]:
        """The rates of any decisions, the AUC of any score, and the calibration of any risk."""
        model = self.model
        cuts = cut_points(model) if self.curves and model.score is not None else None

        def measured(grouping: Grouping) -> tuple[list[Estimates], Running | None]:
            apart, groups = self._measured_apart(grouping, design), grouping.under(design)
            ranking = None if model.score is None else Ranking.of(model.score, self.case, *groups)
            decided = self._of_decisions(self._confusion(groups, ranking))
            estimates = [apart.get(one.metric, one) for one in decided]
            if ranking is None:
                return estimates, None
            estimates += [AUC.estimate(ranking), AVERAGE_PRECISION.estimate(ranking)]
            running = None if cuts is None else Running.of(model, grouping, ranking, cuts)
            if model.probability:
                ranking = replace(ranking, scores=model.risk_at(ranking.scores))
                estimates += [
                    apart.get(one.name) or one.estimate(*ranking.as_rows()) for one in RISK_METRICS
                ]
                risks = Risks(ranking)
                estimates += [one.estimate(risks) for one in LOG_ODDS_METRICS]
            return estimates, running

        large = len(self.case) >= _WORTH_THREADS and model.score is not None
        found = (
            parallel_map(measured, groupings, "Measuring") if large else map(measured, groupings)
        )
        each, running = zip(*found, strict=True)
        if cuts is None:
            return map(Measured, each)
        return map(Measured, each, map(self._tables, Curves.each(model, cuts, running)))

    def statistics(self) -> Sequence[Statistic]:
        """Those of `statistics_of`."""
        return list(statistics_of(self.model, self.case).values())

    def doubts(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        """A model must be shown to beat guessing, and not give nearly all one decision."""
        values = {name: one.estimate for name, one in overall.items() if one.estimate is not None}
        rates = {name: values[name] for name in _NEARLY if name in values}
        doubts = []
        if (area := overall.get("auc")) and area.estimate is not None and not area.shown_above(0.5):
            lead = (
                f"{subject} is not shown to rank cases above non-cases: its AUC is "
                f"{number(area.estimate)} {interval(area.low, area.high)}, "
                "against 0.5 for guessing."
            )
            advice = self.if_reversed if area.estimate < 0.5 else ""
            doubts.append(doubt("no-skill", lead, advice, auc=area.estimate, low=area.low))
        if (flagged := values.get("selection_rate")) in (0, 1):
            whom = "everybody" if flagged else "nobody"
            lead = f"{subject} flags {whom}, so equal rates say nothing for it."
            doubts.append(doubt("one-sided", lead, self.if_one_sided, selection_rate=flagged))
        else:
            for name, rate in ((name, rate) for name, rate in rates.items() if rate < LEAST_RATE):
                lead = (
                    f"{subject} flags almost {_NEARLY[name]}: its {name} is {shown(name, rate)}, "
                    "so equal rates say little for it."
                )
                doubts.append(doubt("one-sided", lead, self.if_one_sided, **{name: rate}))
        # MCC is above 0 exactly when a larger share of cases than of non-cases is flagged.
        if not doubts and len(rates) == 2 and not overall["mcc"].shown_above(0):
            cases, others = rates["sensitivity"], 1 - rates["specificity"]
            lead = (
                f"{subject} is not shown to be better than guessing: it flags "
                f"{shown('sensitivity', cases)} of cases and {shown('sensitivity', others)} of "
                "non-cases."
            )
            doubts.append(
                doubt("no-skill", lead, self.if_reversed if cases < others else "", **rates)
            )
        if (share := values.get("prevalence")) in (0, 1):
            lead = f"{'Everybody' if share else 'Nobody'} is a case, so {subject} cannot be judged."
            doubts.append(doubt("one-class", lead, "Check --outcome.", prevalence=share))
        return doubts

    def warnings(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        """To miss nearly all cases in every group is fair, and of little use."""
        return [
            warning(
                "low-rate",
                f"{subject} {verb} {shown(name, 1 - rate.estimate)} of {noun} over everyone.",
                "Equal rates do not make that tolerable. --floor sets a least rate.",
                metric=name,
                rate=rate.estimate,
            )
            for name, verb, noun in (
                ("sensitivity", "misses", "cases"),
                ("specificity", "flags", "non-cases"),
            )
            if (rate := overall.get(name)) and rate.estimate and rate.shown_below(_LOW_RATE)
        ]

    def overview(self, subject: str, overall: Mapping[str, Figure]) -> str:
        """Its sensitivity, specificity and AUC, as far as it has them."""
        parts = [
            f"{verb} {shown(name, overall[name].estimate)} of {noun}"
            for name, verb, noun in (
                ("sensitivity", "finds", "cases"),
                ("specificity", "clears", "non-cases"),
            )
            if name in overall and overall[name].estimate is not None
        ]
        if (area := overall.get("auc")) and area.low is not None:
            parts.append(
                f"has an AUC of {shown('auc', area.estimate)} {interval(area.low, area.high)}"
            )
        return f"{subject} {listing(parts)}." if parts else ""

    def _tables(self, curves: Curves) -> dict[str, pl.DataFrame]:
        tables = {"roc": curves.roc(self.target)} if "roc" in self.curves else {}
        if "calibration" in self.curves and self.model.probability:
            tables["calibration"] = curves.calibration()
            tables["calibration_curve"] = curves.smooth_calibration()
        return tables

    def _measured_apart(self, grouping: Grouping, design: Design) -> dict[str, Estimates]:
        """The metrics, by name, that a kind of outcome estimates in its own way."""
        return {}

    def _confusion(self, groups: tuple[Ints, int, Design], ranking: Ranking | None) -> Confusion:
        flagged = self.case if self.model.flagged is None else self.model.flagged
        if ranking is None or ranking.rows is None:
            return Confusion.of(self.case, flagged, *groups)
        # Ranked rows fall in long runs of one cell, whose weights are quick to add up.
        rows = ranking.as_rows()
        return Confusion.of(rows[1], flagged.take(ranking.rows), *rows[2:])

    def _of_decisions(self, confusion: Confusion) -> list[Estimates]:
        model = self.model
        if model.flagged is None:
            return [PREVALENCE.estimate(confusion)]
        estimates = decision_metrics(confusion)
        if model.risk_threshold is not None:
            estimates.append(NET_BENEFIT.estimate(confusion, model.risk_threshold))
        return estimates


def statistics_of(model: Predictions, case: Bools) -> dict[str, Statistic]:
    """Every metric that a criterion can judge, as far as the model has it, and the other rates."""
    cells = cell_of(case, case if model.flagged is None else model.flagged)
    score, found = model.score, []

    def among(*denominators: Floats) -> dict[str, Bools]:
        return {str(bottom): (bottom > 0)[cells] for bottom in denominators}

    if model.flagged is not None:
        found += [
            Statistic(name, "share", among(rate.bottom), ratio_of(rate.top[cells]))
            for name, rate in RATES.items()
        ]
    if score is not None:

        def area(rows: Ints, groups: Ints, design: Design) -> tuple[Floats, Floats]:
            return auc_influence(score[rows], case[rows], groups, 2, design)

        found.append(Statistic(AUC.name, "share", among(TN + FP, TP + FN), area))
        if model.probability:
            observed = ratio_of(case, model.risk_at(score))
            found.append(
                Statistic(OBSERVED_EXPECTED.name, "amount", among(EVERYONE), observed, case)
            )
    return {one.metric: one for one in found}


def one_metric(
    name: str, model: Predictions, case: Bools, grouping: Grouping, design: Design
) -> Estimates:
    """A rate, the AUC or a metric of risks, without the work of the others."""
    groups = grouping.under(design)
    if name in RATES and model.flagged is not None:
        return metric(name).estimate(Confusion.of(case, model.flagged, *groups))
    assert model.score is not None
    if name == AUC.name:
        return AUC.estimate(Ranking.of(model.score, case, *groups))
    return metric(name).estimate(model.risk_at(model.score), case, *groups)
