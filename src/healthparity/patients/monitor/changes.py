"""How large each signalled change is, and whether the model or the patients changed.

This uses every row since the change began, so it can grow surer as outcomes come in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from healthparity.parity.verdicts import Margins
from healthparity.patients.monitor.charts import CALIBRATION, FOUND, Charts, Signal
from healthparity.patients.monitor.stream import BASELINE, Stream
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design
from healthparity.stats.means import ratio_influence

Cause: TypeAlias = Literal["model", "patients", "unclear"]
_COLUMNS = {
    **dict.fromkeys(("attribute", "group", "metric", "direction"), pl.String),
    **dict.fromkeys(("began", "ended"), pl.Date),
    **dict.fromkeys(("baseline", "since"), pl.Float64),
    "cause": pl.String,
}


@dataclass(frozen=True)
class Change:
    """A signal, with its measure in the baseline and since the change began."""

    signal: Signal
    baseline: float
    since: float
    cause: Cause

    @property
    def is_fault(self) -> bool:
        """Unless the patients are shown to have changed, or more cases are found."""
        better = (self.signal.chart.metric, self.signal.direction) == (FOUND, "up")
        return self.cause != "patients" and not better


def changes_of(stream: Stream, charts: Charts) -> list[Change]:
    """One for each chart and direction, from its first signal to the end of its last."""
    merged: dict[tuple[int, str], Signal] = {}
    for one in charts.signals():
        first = merged.get(key := (id(one.chart), one.direction), one)
        merged[key] = replace(first, ended=one.ended)
    return [_change(stream, charts, signal) for signal in merged.values()]


def changes_table(changes: Sequence[Change], stream: Stream) -> pl.DataFrame:
    """Its figures are rounded, as the totals of several runs of periods could be subtracted."""
    day, rows = dict(enumerate(stream.calendar.starts, 1)), []
    for one in changes:
        signal, figures = one.signal, (float(f"{value:.3g}") for value in (one.baseline, one.since))
        labels = (signal.chart.attribute, signal.chart.group, signal.chart.metric, signal.direction)
        rows.append((*labels, day[signal.began], day.get(signal.ended or 0), *figures, one.cause))
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _change(stream: Stream, charts: Charts, signal: Signal) -> Change:
    chart, model = signal.chart, stream.model
    looks = stream.looks[chart.rows]

    def during(own: Ints) -> Bools:
        return (own >= signal.began) & (own <= (signal.ended or np.inf))

    runs = _Runs(stream, chart.rows[looks == BASELINE], chart.rows[during(looks)])
    cases = stream.settled & stream.case
    own = (one for one in charts.each if one.rows is chart.rows and one.metric == CALIBRATION)
    calibration = next(own, None)
    # What each score meant in the baseline.
    risk: Floats = np.zeros(len(cases))
    if calibration:
        risk[chart.rows] = calibration.baseline.expected(charts.x[chart.rows])
    if chart.metric == CALIBRATION:
        stated = (
            model.risk_at(model.score) if model.probability and model.score is not None else risk
        )
        counted = stream.settled | (stream.pending & signal.early)
        then, now = runs.ratios(counted & stream.case, stated * counted)
        return Change(signal, then if len(runs.before) else 1, now, "model")
    assert model.flagged is not None
    among = cases if chart.metric == FOUND else np.ones(len(cases), dtype=bool)
    then, now = runs.ratios(model.flagged & among, among)
    if calibration is None:
        return Change(signal, then, now, "unclear")
    if calibration.cusum.evidence[:, during(calibration.looks)].max(initial=0) >= charts.limit:
        return Change(signal, then, now, "model")
    risk *= stream.settled
    cause = _did_outcomes_follow(runs, cases, risk)
    # Right risks would have given these patients this sensitivity, unless ranking has changed.
    foreseen = np.diff(runs.ratios(model.flagged * risk, risk))[0]
    if chart.metric == FOUND and foreseen / (now - then) < 0.5:
        cause = "model"
    if cause == "patients" and _has_moved_on(runs, model.flagged):
        cause = "unclear"
    return Change(signal, then, now, cause)


@dataclass(frozen=True)
class _Runs:
    """One group's rows in the baseline, and since a change began."""

    stream: Stream
    before: Ints
    since: Ints

    def measured(self, top: Floats | Bools, bottom: Floats | Bools) -> Floats:
        """A ratio of totals in each run, and under it its standard error."""
        design = self.stream.everyone.design
        both = (self.before, self.since)
        return np.array(
            [_ratio(top[rows], bottom[rows] * 1.0, design.take(rows)) for rows in both]
        ).T

    def ratios(self, top: Floats | Bools, bottom: Floats | Bools) -> list[float]:
        return list(self.measured(top, bottom)[0].tolist())


def _did_outcomes_follow(runs: _Runs, cases: Bools, risk: Floats) -> Cause:
    """If the patients changed, prevalence moved with the scores. If the model did, it stayed."""
    settled = runs.stream.settled
    (usual, seen), errors = runs.measured(cases, settled)
    foreseen, chance = runs.ratios(risk, settled)[1], 2 * np.hypot(*errors)
    # To blame the patients passes a gate, so it takes a likelihood ratio of 100.
    if (seen - usual) ** 2 - (seen - foreseen) ** 2 > 2 * np.log(100) * (chance / 2) ** 2:
        return "patients"
    return "model" if abs(seen - usual) < abs(seen - foreseen) > chance else "unclear"


def _has_moved_on(runs: _Runs, flagged: Bools) -> bool:
    """Outcomes explain only their own rows, and not a further change in those that are pending."""
    pending = runs.stream.pending[runs.since]
    parts = replace(runs, before=runs.since[~pending], since=runs.since[pending])
    (then, now), errors = parts.measured(flagged, np.ones(len(flagged)))
    return bool(abs(now - then) > max(Margins.difference, 3 * np.hypot(*errors)))


def _ratio(top: Floats | Bools, bottom: Floats, design: Design) -> tuple[float, float]:
    """With its standard error. It is NaN if there is nothing to divide by."""
    everyone = np.zeros(len(top), dtype=np.int16)
    estimate, influence = ratio_influence(top, bottom, everyone, 1, design)
    return float(estimate[0]), float(np.sqrt(design.products(everyone, 1, influence)[0, 0]))
