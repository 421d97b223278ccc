"""The survey check from end to end: which estimates can be used, and what they show."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding, note
from healthparity.parity.groups import Grouping
from healthparity.regions.cohort import Cohort
from healthparity.regions.corrections.methods.method import Method
from healthparity.regions.corrections.surveys import check
from healthparity.regions.corrections.surveys import findings as words
from healthparity.regions.corrections.surveys.placing import (
    Placed,
    require_placed,
    sites,
    under_way,
)
from healthparity.regions.corrections.surveys.site_groups import site_groupings
from healthparity.regions.counts import Counts
from healthparity.regions.sources.surveys import Surveys
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.stats.design import ratio


def against_surveys(
    surveys: Surveys,
    totals: Sequence[tuple[Method, Floats]],
    cohort: Cohort,
    counts: Counts,
    window: slice,
) -> tuple[dict[str, pl.DataFrame], list[Finding]]:
    """The tables and findings. `totals` has each method's running totals in each region."""
    counts = counts.before(window.stop)
    survey = require_placed(surveys, cohort.places, counts)
    named = survey.rows["key"].unique()
    if wholes := int((~named.is_in(cohort.places.keys)).sum()):
        assume(
            f"{surveys.source}: {wholes:,} of its {len(named):,} places are states or the whole "
            "area. Each is taken to consist of the regions here that lie in it."
        )
    if changes := bool(survey["since"].any()):
        assume(
            f"The surveys show infections from before the counts begin, on {counts.start}. So a "
            "place's estimates are taken as changes since its first."
        )
    elif counts.from_zero:
        assume(
            f"The counts begin on {counts.start}. Earlier infections are taken to be none, except "
            "where a survey from before that day gives their share."
        )
    series = {check.REPORTED: survey.shares(counts.cases)}
    if not (shared := np.isfinite(series[check.REPORTED])).any() or not survey["prevalence"].any():
        raise InputError(
            f"{surveys.source} finds no infection in any place that has counts.",
            "Give a survey that the counts can be set against.",
        )
    # A place's only survey cannot tell infections before the counts from those that were missed.
    alone = not (survey["rebased"].any() or survey.rows["site"].is_duplicated().any())
    findings = []
    for method, own in totals:
        shares = _shares(method, own, survey, counts)
        if (shared & np.isfinite(shares)).any():
            series[method.name], shared = shares, shared & np.isfinite(shares)
        else:
            findings.append(_unchecked(method))
    findings += _left_out(surveys, cohort, len(survey), int(shared.sum()), changes=changes)
    survey, series = survey.where(shared), {name: own[shared] for name, own in series.items()}

    groupings = site_groupings(survey, cohort)
    groups = {
        name: check.group_checks(survey, name, own, groupings) for name, own in series.items()
    }
    reported, *corrected = checks = check.checks(survey, series)
    learners = {method.name for method, _ in totals if method.from_surveys}
    told = [
        words.late_start(one, counts.start)
        if alone and under_way(counts) and words.could_lack_earlier(one, groups[one.method])
        else words.survey_finding(one, groups[one.method], unseen=one.method in learners)
        for one in corrected
    ]
    findings = [*told, words.reported_finding(reported, groups[check.REPORTED]), *findings]
    findings += _limits(survey, groupings, cohort, counts, window)
    verdicts = [None, *(one.code.removeprefix("survey-") for one in told)]
    tables = {
        "survey_check": check.table_of(checks).with_columns(
            start=survey.rows["date"][0],
            end=survey.rows["date"][-1],
            verdict=pl.Series(verdicts, dtype=pl.String),
        ),
        "survey_points": check.points_table(survey, series),
    }
    if groupings:
        tables["survey_groups"] = check.table_of([one for own in groups.values() for one in own])
    return tables, findings


def _shares(method: Method, totals: Floats, survey: Placed, counts: Counts) -> Floats:
    if method.from_surveys:
        return check.unseen_shares(method, survey, counts.cases)
    # A user's file that starts late, and from nothing, lacks the infections that went before.
    begins = int(np.isfinite(totals).any(axis=0).argmax())
    if begins and np.nansum(totals[:, begins]) < np.nansum(counts.cases[:, begins - 1]):
        return np.full(len(survey), np.nan)
    return survey.shares(totals)


def _limits(
    survey: Placed, groupings: Sequence[Grouping], cohort: Cohort, counts: Counts, window: slice
) -> Iterator[Finding]:
    """What agreement with the surveys does not show. `limit` says it briefly, for the summary."""
    told_apart = {grouping.attribute for grouping in groupings}
    if blind := [one.attribute for one in cohort.groupings if one.attribute not in told_apart]:
        lead = f"The surveyed places do not tell the groups of {listing(blind)} apart."
        rest = "A correction can be right for every state and wrong for a community within each."
        yield note("survey-no-groups", lead, rest, limit=f"cannot check by {listing(blind)}")
    new, last = np.nansum(counts.new(counts.cases), axis=0), survey.rows["date"][-1]
    later = new[max(int(survey["period"].max()), window.start) :].sum()
    if (share := ratio(later, new[window].sum())) > 0.5:
        lead = f"{share:.0%} of the period's cases came after the last survey, on {last}."
        rest = "The share of infections that is reported may have changed since."
        yield note("survey-outdated", lead, rest, limit=f"end on {last}, before most cases")


def _unchecked(method: Method) -> Finding:
    why = (
        "it has seen them all, and needs a round that is later than their publication"
        if method.from_surveys
        else "it has no total from the start of the counts to any of their dates"
    )
    return note("survey-unchecked", f"The surveys cannot check {method.name}: {why}.")


def _left_out(
    surveys: Surveys, cohort: Cohort, dated: int, used: int, *, changes: bool
) -> list[Finding]:
    total = len(surveys.rows)
    strays = surveys.rows.filter(~pl.col("key").is_in(list(sites(cohort.places))))["code"]
    named = listing(map(quoted, strays.unique(maintain_order=True)), 3)
    undated = "outside the dates of the counts" + (", or a place's first" if changes else "")
    reasons = {
        f"of places that are not among the regions ({named})": len(strays),
        undated: total - len(strays) - dated,
        "for which some series has no value, or knew of no earlier survey": dated - used,
    }
    lead = f"The check uses {used:,} of {total:,} survey estimates, the same for every series."
    rest = f"It leaves out {listing(f'{n:,} {why}' for why, n in reasons.items() if n)}."
    return [note("survey-left-out", lead, rest, used=used, estimates=total)] if used < total else []
