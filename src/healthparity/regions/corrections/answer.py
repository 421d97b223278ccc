"""The answer of an audit in real time: what became of each group's error, and who was scored."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.findings import Finding, note, warning
from healthparity.parity.measurement import Figure, Measurement
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.rounding import interval, ratio_text
from healthparity.regions.corrections.backtest.scoring import Backtest
from healthparity.regions.corrections.effects import TRUTH, cases_change, skill
from healthparity.regions.wording import regions_of
from healthparity.runtime.errors import listing

# Intervals that promise 90% and are shown to hold less than this are a fault.
_LEAST_COVERAGE = 0.8
_MOST_GROUPS, _MOST_NAMES = 3, 4


def errors_changed(test: Backtest, changes: Sequence[Measurement]) -> Finding:
    """What happened to everyone's error, and to each group's. It is against the truth if it can be.

    Scored against itself, a lower error is no help: a series of zeros would have none.
    """
    against, name = changes[0].keys["against"], test.method.name
    figures = (f for one in changes if one.keys["against"] == against for f in one.figures())
    overall, *groups = (figure for figure in figures if figure.n)
    if overall.estimate is None:
        lead = f"Reported cases are forecast with no error, so {name} can only add to it."
        return note("errors-changed", lead, method=name)
    error = "error against the true infections" if against == TRUTH else "forecast error"
    how = "the correction" if against == TRUTH else "with each series scored against itself,"
    lead = f"{how} {name} multiplies {error} by {ratio_text(overall.estimate)}"
    if test.method.trend:
        lead += ", against taking logs alone"
    elif against != TRUTH and (cases := cases_change(test)):
        lead += f", and error per case by {ratio_text(overall.estimate / cases)}"
    verbs = ("it helps", "it hurts") if against == TRUTH else ("error falls in", "error rises in")
    lead += f": {_who(overall, groups, *verbs)}."
    rest = (
        f"That is over all regions and horizons {interval(overall.low, overall.high, ratio_text)}."
    )
    return note("errors-changed", lead, rest, method=name, against=against, ratio=overall.estimate)


def _who(overall: Figure, groups: Sequence[Figure], falls: str, rises: str) -> str:
    def named(own: Sequence[Figure]) -> str:
        return listing(
            (f"{regions_of(f.attribute, f.group)} ({ratio_text(f.estimate)})" for f in own),
            _MOST_GROUPS,
        )

    ordered = sorted((f for f in groups if f.estimate is not None), key=lambda f: f.estimate or 0)
    lower = [figure for figure in ordered if figure.shown_below(1)]
    higher = [figure for figure in reversed(ordered) if figure.shown_above(1)]
    for verb, shown, same in (
        (falls, overall.shown_below(1), [f for f in ordered if (f.estimate or 0) < 1]),
        (rises, overall.shown_above(1), [f for f in reversed(ordered) if (f.estimate or 0) > 1]),
    ):
        if shown and len(same) == len(groups) > 1:
            return f"{verb} every group, from {named(same[-1:])} to {named(same[:1])}"
    told = [f"{verb} {named(own)}" for verb, own in ((rises, higher), (falls, lower)) if own]
    if not told:
        return "no group's is shown to change"
    if open_ := len(groups) - len(lower) - len(higher):
        told.append(f"{open_} of {len(groups)} groups could go either way")
    return "; ".join(told)


def burden_shifted(method: str, gaps: Sequence[Gap]) -> str:
    """Whose error the correction raised or lowered against the reference's, at any horizon."""
    own = [gap for gap in gaps if gap.keys["method"] == method]
    shifts: dict[tuple[str, str], list[str]] = {}
    for gap in (gap for gap in own if gap.real):
        way = "against" if (gap.estimate or 1) > 1 else "in favour of"
        reference = regions_of(gap.attribute, gap.reference)
        shifts.setdefault((way, reference), []).append(regions_of(gap.attribute, gap.group))
    if not shifts:
        return "It is not shown to shift error from one group to another."
    told = [
        f"{way} {listing(dict.fromkeys(names), _MOST_GROUPS)}, compared with {reference}"
        for (way, reference), names in sorted(shifts.items())
    ]
    return f"It shifts error {'; and '.join(told[:2])}."


def forecaster_skill(test: Backtest, series: str, forecaster: str) -> Finding:
    """Its error over that of persistence and its coverage, with the worst group on each."""
    (relative, coverage), *groups = skill(test, series)
    cases = "reported cases" if series == "reported" else f"cases corrected by {test.method.name}"
    lead = f"On {cases}, the {forecaster}"
    if relative.estimate is not None and forecaster != "persistence":
        lead += (
            f" has {ratio_text(relative.estimate)} times the error of repeating the last count "
            f"{interval(relative.low, relative.high, ratio_text)}, and its"
        )
    else:
        lead += " forecast's" if forecaster == "persistence" else "'s"
    lead += f" 90% intervals hold {coverage.estimate:.0%} of outcomes."
    rest = []
    if skills := [one for one, _ in groups if one.estimate and forecaster != "persistence"]:
        worst = max(skills, key=lambda one: one.estimate or 0)
        where = regions_of(worst.attribute, worst.group)
        rest.append(f"It adds least in {where} ({ratio_text(worst.estimate)}).")
    if coverages := [one for _, one in groups if one.estimate is not None]:
        worst = min(coverages, key=lambda one: one.estimate or 0)
        where = regions_of(worst.attribute, worst.group)
        rest.append(f"Coverage is lowest in {where} ({worst.estimate:.0%}).")
    poor = relative.shown_above(1) or coverage.shown_below(_LEAST_COVERAGE)
    return (warning if poor else note)(
        "against-persistence",
        lead,
        " ".join(rest),
        series=series,
        method=None if series == "reported" else test.method.name,
        ratio=relative.estimate,
        coverage=coverage.estimate,
    )


def not_scored(test: Backtest) -> list[Finding]:
    """Who is missing from each group, by name if they are few, and the origins that were missed."""
    findings, everyone, named = [], test.everyone, test.selection.named
    told = []
    for grouping, kept in zip(everyone.groupings, test.cohort.groupings, strict=True):
        for group in grouping.named:
            size, scored = int(grouping.counts[group]), int(kept.counts[group])
            if scored < size:
                own = everyone.places.labels["region"].filter(pl.Series(grouping.codes == group))
                lost = named.filter(pl.col("region").is_in(own.implode()))
                names = f" ({listing(lost['name'])})" if len(lost) <= _MOST_NAMES else ""
                whom = regions_of(grouping.attribute, grouping.names[group])
                told.append((scored / size, f"{size - scored:,} of {size:,} {whom}{names}"))
    if told:
        worst = listing((text for _, text in sorted(told)), 2 * _MOST_GROUPS)
        lead = f"With {test.method.subject}, nothing is said of {worst}."
        rest = "The table excluded_regions has each one's reason."
        findings.append(note("not-scored", lead, rest, method=test.method.name))
    if test.skipped:
        chances = len(test.cohort) * len(test.scores[0].forecasts.origins)
        lead = (
            f"With {test.method.subject}, the regions in the audit go unscored at "
            f"{sum(test.skipped.values()):,} of their {chances:,} origins: "
            f"{listing(f'{reason} ({n:,})' for reason, n in test.skipped.items())}."
        )
        rest = "Groups can then differ in when they are scored: see their ratios over time."
        findings.append(note("origins-skipped", lead, rest, method=test.method.name))
    return findings
