"""The answer of an audit in real time: what became of each group's error, and who was scored."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.findings import Finding, doubt, note, warning
from healthparity.parity.measurement import Figure, Measurement
from healthparity.parity.wording.rounding import interval, plural, ratio_text
from healthparity.regions.corrections.backtest.records import Backtest
from healthparity.regions.corrections.effects import TRUTH, cases_change, skill
from healthparity.regions.wording import regions_of
from healthparity.runtime.errors import listing
from healthparity.tables.periods import Step

# Intervals that promise 90% and are shown to hold less than this are a fault.
_LEAST_COVERAGE = 0.8
_MOST_GROUPS, _MOST_NAMES = 3, 4


def errors_changed(test: Backtest, changes: Sequence[Measurement], *, skilful: bool) -> Finding:
    """What happened to everyone's error, and to each group's. It is against the truth if it can be.

    Only the truth shows help or harm, and only with forecasts that are better than chance. Scored
    against itself, error grows with the counts, and a series of zeros would have none.
    """
    against, name = changes[0].keys["against"], test.method.name
    figures = (f for one in changes if one.keys["against"] == against for f in one.figures())
    overall, *groups = (figure for figure in figures if figure.n)
    if overall.estimate is None:
        lead = f"Reported cases are forecast with no error, so {name} can only add to it."
        return note("errors-changed", lead, method=name)
    error = "error against the true infections" if against == TRUTH else "forecast error"
    when = test.periods.opening if test.periods else ""
    lead = f"{when}the correction {name} multiplies {error} by {ratio_text(overall.estimate)}"
    rest = (
        f"That is over all regions and horizons {interval(overall.low, overall.high, ratio_text)}."
    )
    if test.method.trend:
        lead += ", against taking logs alone"
    kind = note
    if against != TRUTH:
        if not test.method.trend and (cases := cases_change(test)):
            lead += f", and error per case by {ratio_text(overall.estimate / cases)}"
            rest += " Error grows with the counts, so a rise is no sign of harm."
        rest += f" By group, {_who(groups, 'it falls in', 'it rises in')}."
        rest += "" if test.method.trend else _per_case(test, groups)
    elif skilful:
        lead += f": {_who(groups, 'it helps', 'it hurts')}"
        kind = doubt if any(figure.shown_above(1) for figure in (overall, *groups)) else note
    else:
        lead += ", but forecasts that may be no better than chance cannot show whom it serves"
    return kind(
        "errors-changed", f"{lead}.", rest, method=name, against=against, ratio=overall.estimate
    )


def _who(groups: Sequence[Figure], falls: str, rises: str) -> str:
    """A group's error is said to fall or rise only if its own interval shows it."""

    def named(own: Sequence[Figure]) -> str:
        return listing(
            (f"{regions_of(f.attribute, f.group)} ({ratio_text(f.estimate)})" for f in own),
            _MOST_GROUPS,
        )

    ordered = sorted(groups, key=lambda f: f.estimate or 0)
    lower = [figure for figure in ordered if figure.shown_below(1)]
    higher = [figure for figure in reversed(ordered) if figure.shown_above(1)]
    told = []
    for verb, own in ((rises, higher), (falls, lower)):
        if len(own) == len(groups) > 1:
            if ratio_text(own[0].estimate) == ratio_text(own[-1].estimate):
                return f"{verb} every group alike"
            return f"{verb} every group, from {named(own[-1:])} to {named(own[:1])}"
        told += [f"{verb} {named(own)}"] if own else []
    if unsettled := [figure for figure in ordered if figure not in lower + higher]:
        worst = unsettled[-1]
        whom = regions_of(worst.attribute, worst.group)
        if unsettled[1:]:
            some = f"{len(unsettled)} of {len(groups)} groups" if told else "every group"
            whom = f"{some}, and looks worst for {whom}"
        if worst.estimate is not None:
            whom += (
                f", at {ratio_text(worst.estimate)} {interval(worst.low, worst.high, ratio_text)}"
            )
        told.append(f"it could go either way for {whom}")
    return "; ".join(told)


def _per_case(test: Backtest, groups: Sequence[Figure]) -> str:
    """Each group's change in error over its change in cases, from the largest."""
    members = {
        (grouping.attribute, name): grouping.codes == code
        for grouping in test.cohort.groupings
        for code, name in enumerate(grouping.names)
    }
    changes = [
        (figure.estimate / cases, regions_of(figure.attribute, figure.group))
        for figure in groups
        if figure.estimate
        and (cases := cases_change(test, members[figure.attribute, figure.group]))
    ]
    told = (f"{ratio_text(change)} in {whom}" for change, whom in sorted(changes, reverse=True))
    return f" Per case, it is multiplied by {listing(told, 2 * _MOST_GROUPS)}." if changes else ""


def ratio_shifted(changes: pl.DataFrame, step: Step, *, truth: bool) -> str:
    """The gravest of one method's `changes`. Against the truth, one is always told."""
    tested = changes.filter(pl.col("p").is_not_null())
    if len(moved := tested.filter("moved")):
        row = moved.sort(pl.col("direction") != "farther", "p").row(0, named=True)
        way = "towards parity" if row["direction"] == "closer" else "away from parity"
        way += ", on its other side" if row["crossed"] else ""
        if others := moved.n_unique(["attribute", "group"]) - 1:
            way += f"; the ratio of {plural(others, 'other group')} moves too"
    elif truth and len(tested):
        row = tested.sort(pl.col("ratio_corrected").log().abs()).row(-1, named=True)
        way = "a change that could be chance"
    else:
        return "It is not shown to move any group's error ratio."
    error = "error against the truth" if truth else "error"
    own, theirs = (regions_of(row["attribute"], row[name]) for name in ("group", "reference"))
    return (
        f"At {plural(row['horizon'], step)}, {error} in {own} goes from "
        f"{ratio_text(row['ratio_reported'])} to {ratio_text(row['ratio_corrected'])} times that "
        f"in {theirs}: {way}."
    )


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
