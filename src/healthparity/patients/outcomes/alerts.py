"""An onset that may come during an encounter, with what an alarm did before it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import OVERALL, Grouping, smallest_group
from healthparity.parity.measurement import Figure
from healthparity.parity.metrics import Metric, alerts
from healthparity.parity.wording.rounding import interval, points
from healthparity.patients.criteria import Criterion
from healthparity.patients.curves import curve_table
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.outcomes.interface import Measured, Outcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.steps import shown_steps
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates

_OF_BINARY = ("prevalence", "selection_rate", "sensitivity", "specificity", "ppv", "mcc", "auc")
_LEAD_STEPS = 12
_IF_REVERSED = (
    "If low scores mean danger, add --lower-is-positive. Check --window too: a case's alerts count "
    "only inside it, and a non-case's throughout the stay."
)


@dataclass(frozen=True)
class AlertOutcome(Outcome):
    """One entry an encounter. A case is watched in its window, and a non-case throughout.

    Attributes:
        case: Whether it has an onset.
        model: Its highest score while watched, and whether an alert was delivered then.
        scores: How many scores it had while watched.
        high: How many of them reach the threshold, silenced or not.
        lead: For a case that is found, the time from its first alert in the window to onset.
        window: The longest lead that counts.
        cuts: The thresholds of the explorer. The first is the one in use.
        sent: For each of them, the alerts delivered up to any onset.
        flagged: For each of them, whether one was delivered while it was watched.
        timed: Whether its lead counts in the mean and the median.
        counted: Whether its number of scores counts in the mean of its class.
    """

    case: Bools
    model: Predictions
    scores: Ints
    high: Ints
    lead: Floats
    window: float
    cuts: Floats
    sent: Ints
    flagged: Bools
    timed: Bools
    counted: Bools

    def take(self, rows: Ints | Bools | slice) -> Self:
        """Some of the encounters."""
        names = ("case", "scores", "high", "lead", "sent", "flagged", "timed", "counted")
        taken = {name: getattr(self, name)[..., rows] for name in names}
        return replace(self, model=self.model.take(rows), **taken)

    def protecting(self, exposed: Callable[[Bools], Bools]) -> Self:
        """Without the values that a mean over everyone, less those of groups, would give away."""
        counted = ~exposed(self.case) & ~exposed(~self.case)
        return replace(self, timed=self.timed & ~exposed(self.timed), counted=counted)

    @property
    def _binary(self) -> BinaryOutcome:
        advice = "Check --threshold and --window."
        return BinaryOutcome(self.case, self.model, Criterion.of(None), (), _IF_REVERSED, advice)

    def judged(self) -> Collection[str]:
        """Lead time by its mean: among tied times, a median moves by whole steps or not at all."""
        return ["sensitivity", "specificity", "auc", alerts.MEAN_LEAD_TIME.name]

    def measure(self, groupings: Sequence[Grouping], design: Design) -> Iterator[Measured]:
        """The rates by encounter, the lead time, the burden, and the chances of an alert."""
        scored, cases, others = self.scores > 0, self.case & self.counted, ~self.case & self.counted
        for grouping, binary, thresholds, leads in zip(
            groupings,
            self._binary.measure(groupings, design),
            self._thresholds(groupings, design),
            self._lead_times(groupings, design),
            strict=True,
        ):
            estimates = [one for one in binary.estimates if one.metric in _OF_BINARY]
            estimates += [
                _among(self.timed, alerts.LEAD_TIME, self.lead, grouping, design),
                _among(self.timed, alerts.MEAN_LEAD_TIME, self.lead, grouping, design),
                _among(slice(None), alerts.ALERTS_PER_100, 100.0 * self.sent[0], grouping, design),
                _among(cases, alerts.SCORES_PER_CASE, self.scores, grouping, design),
                _among(others, alerts.SCORES_PER_NON_CASE, self.scores, grouping, design),
            ]
            if grouping.attribute == OVERALL:
                share, case = self.high[scored] / self.scores[scored], self.case[scored]
                estimates.append(alerts.WINDOW_EXCESS.estimate(share, case, design.take(scored)))
            yield Measured(estimates, {"alert_thresholds": thresholds, "lead_times": leads})

    def doubts(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        """By encounter, even noise beats guessing if cases have more scores than non-cases."""
        unscored = np.count_nonzero(self.case & (self.scores == 0))
        if 2 * unscored > np.count_nonzero(self.case):
            lead = f"Most cases have no score in the window of {self.window:g} before their onset."
            return [doubt("unscored-cases", lead, "Check that --window is in the units of --time.")]
        doubts, excess = self._binary.doubts(subject, overall), overall[alerts.WINDOW_EXCESS.name]
        if doubts or excess.estimate is None or excess.shown_above(0):
            return doubts
        lead = (
            f"{subject} is not shown to reach the threshold more often before an onset than in a "
            f"non-case: the excess is {points(excess.estimate)} points "
            f"{interval(excess.low, excess.high, points)}."
        )
        rest = "It may flag more cases only because they have more scores."
        return [doubt("no-skill", lead, rest, window_excess=excess.estimate, low=excess.low)]

    def warnings(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        """Those of a classifier of encounters."""
        return self._binary.warnings(subject, overall)

    def _thresholds(self, groupings: Sequence[Grouping], design: Design) -> Iterator[pl.DataFrame]:
        assert self.model.score is not None
        shown = _shown_cuts(self.model.score, self.cuts, groupings)
        for grouping, places in zip(groupings, shown, strict=True):
            totals = partial(design.totals, grouping.codes, grouping.n_groups)
            others, cases = totals(~self.case), totals(self.case)
            false_alarms, found, sent = (
                np.array([totals(at_cut) for at_cut in each])
                for each in (self.flagged & ~self.case, self.flagged & self.case, self.sent)
            )
            columns = {
                "threshold": self.model.as_given(self.cuts)[:, None],
                "in_use": (self.cuts == self.cuts[0])[:, None],
                "sensitivity": ratio(found, cases),
                "specificity": 1 - ratio(false_alarms, others),
                "ppv": ratio(found, found + false_alarms),
                "alerts_per_100": 100 * ratio(sent, others + cases),
                "alerts_per_case_found": ratio(sent, found),
            }
            yield _table(grouping, places, columns)

    def _lead_times(self, groupings: Sequence[Grouping], design: Design) -> Iterator[pl.DataFrame]:
        leads = np.linspace(0, self.window, _LEAD_STEPS + 1).round(6)
        of_cases = [one.take(self.case) for one in groupings]
        lead, own = self.lead[self.case], design.take(self.case)
        for grouping, places in zip(of_cases, _shown_cuts(lead, leads, of_cases), strict=True):
            groups = (grouping.codes, grouping.n_groups)
            warned = np.array([own.totals(*groups, lead >= least) for least in leads])
            columns = {"lead": leads[:, None], "warned": ratio(warned, own.totals(*groups))}
            yield _table(grouping, places, columns)


def _among(
    rows: Bools | slice, metric: Metric[Any], values: Floats | Ints, whole: Grouping, design: Design
) -> Estimates:
    """Withheld where a group has too few of these rows, as it could be one patient's own value."""
    own = whole.take(rows)
    found = metric.estimate(values[rows].astype(float), own.codes, own.n_groups, design.take(rows))
    ends = [found.estimate, found.low, found.high]
    estimate, low, high = np.where(own.people < smallest_group(), np.nan, ends)
    why = f"fewer than {smallest_group()} {metric.unit}"
    return replace(found, estimate=estimate, low=low, high=high, undefined=why)


def _shown_cuts(
    values: Floats, cuts: Floats, groupings: Sequence[Grouping]
) -> list[dict[int, Ints]]:
    """For each group, the cuts that may be shown, in rising order. `metrics` shows the first."""
    falling = np.argsort(-cuts)
    reached = [values >= cut for cut in cuts[falling]]
    people = [
        np.column_stack([0 * one.counts, *(one.take(rows).counts for rows in reached), one.counts])
        for one in groupings
    ]
    places = (np.argsort(falling) + 1).tolist()
    return [
        {
            group: np.array(sorted({0, *falling[own[1:-1] - 1]}, key=cuts.__getitem__))
            for group, own in steps.items()
        }
        for steps in shown_steps(
            groupings, [one.astype(float) for one in people], places, places[:1]
        )
    ]


def _table(
    grouping: Grouping, shown: Mapping[int, Ints], columns: Mapping[str, Any]
) -> pl.DataFrame:
    """`columns` are by cut and group."""
    full = dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
    curves = {g: {name: x[cuts, g] for name, x in full.items()} for g, cuts in shown.items()}
    return curve_table(grouping, curves)
