"""The findings of a forecast audit that are not about one gap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from healthparity.parity.exclusions import exclusion_findings, reasons_text
from healthparity.parity.findings import MOST_TOLD, Finding, note, warning
from healthparity.parity.groups import BY, FEWEST, OVERALL
from healthparity.parity.measurement import Figure, Measurement
from healthparity.parity.metrics.forecasts import COMPLETENESS, RELATIVE_LOSS
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import data_steps, parts_of
from healthparity.parity.wording.rounding import interval, plural, ratio_text
from healthparity.parity.wording.vocabulary import shown
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.coverage import NOMINAL, widest
from healthparity.regions.forecasts.describer import sides_of
from healthparity.regions.forecasts.doubts import forecasts_of
from healthparity.regions.forecasts.measures import Scores, series_in
from healthparity.regions.wording import regions_of
from healthparity.runtime.errors import listing


@dataclass(frozen=True)
class Overall:
    """One series over all its regions and horizons, by metric."""

    scores: Scores
    figures: Mapping[str, Figure]
    # The coverage of its widest interval, overall and in each group.
    coverages: Sequence[Figure]

    @classmethod
    def of(cls, scores: Scores, measured: Sequence[Measurement]) -> "Overall":
        """From its measurements over all horizons."""
        everyone = [one for one in measured if one.of_everyone and one.listed]
        figures = {name: f for one in everyone for name, f in one.by_metric().items()}
        groups = (f for one in measured if one.listed and BY not in one.keys for f in one.figures())
        name = widest(scores)
        return cls(scores, figures, [figure for figure in groups if figure.metric == name])

    @property
    def coverage(self) -> Figure | None:
        """That of its widest interval."""
        return self.figures.get(widest(self.scores) or "")

    def shortfall(self, margin: float) -> Figure | None:
        """Coverage that is well under its level: the lowest group's if it stands out, or all's."""

        def is_short(held: Figure) -> bool:
            level = NOMINAL[held.metric]
            likely = held.shown_below(level) and (held.estimate or 0) < level - 2 * margin
            return held.shown_below(level - margin) or (likely and self.scores.units.runs.enough)

        def rank(held: Figure) -> float:
            return (held.estimate or 0) + (0 if held.attribute == OVERALL else margin)

        large = (f for f in self.coverages if f.attribute == OVERALL or (f.n or 0) >= FEWEST)
        return min(filter(is_short, large), key=rank, default=None)

    def sentence(self) -> str:
        """How it does against the baseline, and in its widest interval."""
        parts = []
        if (skill := self.figures.get(RELATIVE_LOSS.name)) and skill.estimate is not None:
            parts.append(f"{ratio_text(skill.estimate)} times the error of {self.scores.baseline}")
        else:
            parts.append("no baseline to be compared with")
        if held := self.coverage:
            parts.append(
                f"{NOMINAL[held.metric]:.0%} intervals that hold the truth "
                f"{shown(held.metric, held.estimate)} of the time"
            )
        subject = forecasts_of(self.scores.series)
        return f"Overall, {subject} have {', and '.join(parts)}."


def overviews(overall: Sequence[Overall]) -> list[Finding]:
    """For the series with the most forecasts, but for the baseline's."""
    largest = sorted(overall, key=lambda one: -len(one.scores.forecasts))
    return [
        note("overview", one.sentence(), **one.scores.labels)
        for one in largest
        if one.scores.baseline
    ][:MOST_TOLD]


def too_sure(overall: Sequence[Overall], gaps: Sequence[Gap], margin: float) -> list[Finding]:
    """Intervals that fell well short on these dates, where no verdict says so."""
    told = {series_in(gap.keys) for gap in gaps if gap.metric in NOMINAL and gap.of_concern}
    short = [
        (one, held)
        for one in overall
        if one.scores.baseline and one.scores.series not in told
        if (held := one.shortfall(margin))
    ]
    if not short:
        return []
    (first, held), *others = sorted(short, key=lambda pair: _weight(*pair), reverse=True)
    scores, where = first.scores, where_of(first.scores, held)
    lead = (
        f"{scores.periods.when}, the {NOMINAL[held.metric]:.0%} intervals of "
        f"{forecasts_of(scores.series)} held the truth only {shown(held.metric, held.estimate)} "
        f"of the time{where}"
    )
    if where and first.coverage:
        lead += f", and {shown(held.metric, first.coverage.estimate)} overall"
    rounds = plural(scores.forecasts["origin"].n_unique(), "round")
    rest = f"That has no verdict: in {rounds} of forecasts, one missed wave could do as much."
    if others:
        names = (
            f"{forecasts_of(one.scores.series)} "
            f"({shown(f.metric, f.estimate)}{where_of(one.scores, f)})"
            for one, f in others
        )
        rest += f" The same goes for {listing(names, MOST_TOLD)}."
    parts = {"metric": held.metric, "estimate": held.estimate, "group": held.group}
    return [warning("low-coverage", f"{lead}.", rest, **scores.labels, **parts)]


def _weight(one: Overall, held: Figure) -> tuple[bool, bool, float]:
    """First comes one that allows for runs of dates, then one group's, then the most misses."""
    units = one.scores.units
    misses = (held.n or 0) * units.counts.mean() * (NOMINAL[held.metric] - (held.estimate or 0))
    return units.runs.enough, held.attribute != OVERALL, misses


def where_of(scores: Scores, held: Figure) -> str:
    """As in " in small regions", or nothing for a figure over all of them."""
    if held.attribute == OVERALL:
        return ""
    of_strata = held.attribute == scores.everywhere.stratum
    return f" in {regions_of(held.attribute, held.group, of_strata=of_strata)}"


def nearest_gaps(gaps: Sequence[Gap], stratum: str | None) -> list[Finding]:
    """Where a model shows no real gap in error, the widest that it has."""
    errors = [gap for gap in gaps if gap.measure == "ratio"]
    told = {series_in(gap.keys) for gap in errors if gap.of_concern}
    pooled = [g for g in errors if not g.note and g.keys["horizon"] is None and BY not in g.keys]
    findings = []
    for gap in sorted(pooled, key=lambda gap: -gap.in_margins(gap.estimate)):
        if (series := series_in(gap.keys)) not in told:
            told.add(series)
            own, theirs = sides_of(gap, stratum)
            lead = (
                f"Over all horizons, the error ratio of {forecasts_of(series)} that is farthest "
                f"from 1, of those tested, is {ratio_text(gap.estimate)} "
                f"{interval(gap.low, gap.high, ratio_text)}, "
                f"for {own} against {theirs}."
            )
            rest = "Allowing for the number of comparisons, none is shown to be real."
            findings.append(note("highest-ratio", lead, rest, **parts_of(gap)))
    return findings[:MOST_TOLD]


def accounting(excluded: pl.DataFrame, adjusted: pl.DataFrame, used: int) -> list[Finding]:
    """What was left out, and what was repaired."""
    findings = exclusion_findings(excluded, used, "forecasts")
    if len(adjusted):
        findings.append(note("repaired", f"Among the forecasts used: {reasons_text(adjusted)}."))
    return findings


def next_steps(gaps: Sequence[Gap], cohort: Cohort) -> list[str]:
    """From the judged gaps."""
    real, steps = {gap.metric for gap in gaps if gap.of_concern}, []
    if COMPLETENESS.name in real:
        steps.append("Ask why a model leaves some regions out: no forecast is the worst forecast.")
    if real & NOMINAL.keys():
        steps.append("Where a model's intervals fall short, plan for a wider range than they give.")
    if real - {COMPLETENESS.name, *NOMINAL}:
        steps.append(
            "Look under Each ratio over time at whether a gap lasts, before you act on it."
            if cohort.stratum
            else "Check each gap against the baseline and under Robustness before you act on it."
        )
    if any(gap.verdict == "inconclusive" for gap in gaps):
        remedy = (
            "Runs of weeks are the units here, so another season of forecasts would narrow it."
            if cohort.by_round
            else "It allows for states and for waves, so only more of both would narrow it much."
        )
        steps.append(f"Treat an inconclusive gap as open. {remedy}")
        if len({(*series_in(gap.keys), gap.keys["horizon"]) for gap in gaps}) > 1:
            steps.append(
                f"The allowance for chance is shared among {len(gaps):,} gaps. For one question, "
                "chosen beforehand, give one model's folder, a --target or --where horizon=1."
            )
    return steps or data_steps(gaps)
