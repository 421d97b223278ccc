"""Sets the reported cases and each correction against the same survey estimates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import labelled
from healthparity.regions.corrections.methods.method import Method
from healthparity.regions.corrections.surveys import agreement
from healthparity.regions.corrections.surveys.placing import Placed
from healthparity.runtime.arrays import Floats
from healthparity.runtime.record import assume
from healthparity.stats.intervals import differ_from_zero

REPORTED = "reported"
# A level counts as right from 1 / MARGIN to MARGIN. Surveys are no more exact than that.
MARGIN = 1.25
_FOLDS = 10


@dataclass(frozen=True)
class Check:
    """A row of `survey_check`. What cannot be worked out is NaN."""

    method: str
    level: float
    level_low: float
    level_high: float
    rank_correlation: float
    rank_low: float
    rank_high: float
    rank_change: float
    rank_change_low: float
    rank_change_high: float
    rank_ceiling: float
    log_error: float
    within_interval: float
    estimates: int
    sites: int


@dataclass(frozen=True)
class GroupCheck:
    """A row of `survey_groups`. `relative` is the group's level over the reference's."""

    method: str
    attribute: str
    group: str
    reference: str
    sites: int
    level: float
    level_low: float
    level_high: float
    relative: float
    relative_low: float
    relative_high: float
    uneven: bool


def unseen_shares(method: Method, survey: Placed, cases: Floats) -> Floats:
    """What a method that learns from surveys makes of each estimate, without having seen it.

    It sees those that were published before the estimate's date. If none ever was, as with a single
    round, it sees those of other sites. That tests it only where there is no survey, so it is not
    done if most people live where there is one. What cannot be checked is NaN.
    """
    assert method.from_surveys is not None
    days, known, shares = survey["date"], survey["known"], np.full(len(survey), np.nan)
    surveyed = survey.members[np.unique(survey.site)].sum(axis=0) > 0
    if known.min() < days.max():
        trials = [(known < day, days == day) for day in np.unique(days)]
        seen_by_it = "those published before its date"
    elif np.average(surveyed, weights=survey.population) > 0.5:
        return shares
    else:
        fold = np.unique(survey.site, return_inverse=True)[1] % _FOLDS
        trials = [(fold != one, fold == one) for one in np.unique(fold)]
        seen_by_it = "those of other sites, since none was published before another's date"
    assume(f"To check {method.name} on an estimate, it was fitted only to {seen_by_it}.")
    for seen, unseen in trials:
        if seen.any():
            factors = method.from_surveys(survey.where(seen), cases)
            shares[unseen] = survey.where(unseen).shares(cases, factors)
    return shares


def checks(survey: Placed, series: Mapping[str, Floats]) -> list[Check]:
    """`series` has each method's share of people at each estimate, and that of `REPORTED`."""
    ceiling, found = agreement.rank_ceiling(survey), []
    bounded = np.isfinite(survey["error"])
    for method, shares in series.items():
        level = np.exp(agreement.log_level(survey, shares).ends)
        rank = agreement.rank_correlation(survey, shares)
        change = np.full(3, np.nan)
        if method != REPORTED:
            change = agreement.rank_change(survey, shares, series[REPORTED])
        within = ((shares >= survey["low"]) & (shares <= survey["high"]))[bounded]
        found.append(
            Check(
                method,
                *(level[0], level[1], level[2]),
                *(rank[0], rank[1], rank[2]),
                *(change[0], change[1], change[2]),
                rank_ceiling=ceiling,
                log_error=agreement.log_error(survey, shares),
                within_interval=within.mean() if bounded.any() else np.nan,
                estimates=len(survey),
                sites=len(np.unique(survey.site)),
            )
        )
    return found


def group_checks(
    survey: Placed, method: str, shares: Floats, groupings: Sequence[Grouping]
) -> list[GroupCheck]:
    """`uneven` is a level beyond the margin of the reference's, and not by chance."""
    groups = [one for grouping in groupings for one in _levels(survey, shares, grouping)]
    gaps = [one.relative for one in groups]
    real = differ_from_zero(*np.reshape([(g.value, g.error, g.df) for g in gaps], (-1, 3)).T)
    found = []
    for one, shown in zip(groups, real, strict=True):
        level, relative = np.exp(one.level.ends), np.exp(one.relative.ends)
        found.append(
            GroupCheck(
                method,
                *one.labels,
                one.sites,
                *(level[0], level[1], level[2]),
                *(relative[0], relative[1], relative[2]),
                uneven=bool(shown and abs(one.relative.value) > np.log(MARGIN)),
            )
        )
    return found


@dataclass(frozen=True)
class _Level:
    # The attribute, the group and its reference.
    labels: tuple[str, str, str]
    sites: int
    level: agreement.Estimate
    relative: agreement.Estimate


def _levels(survey: Placed, shares: Floats, grouping: Grouping) -> Iterator[_Level]:
    codes = grouping.codes[survey.site]
    own = {grouping.names[code]: codes == code for code in np.unique(codes[codes >= 0])}
    levels = {
        name: agreement.log_level(survey.where(has), shares[has]) for name, has in own.items()
    }
    reference = max(own, key=lambda name: (name == grouping.chosen_reference, own[name].sum()))
    for name, level in levels.items():
        gap = agreement.Estimate(np.nan) if name == reference else level.minus(levels[reference])
        # A few sites can be odd for reasons of their own, so they cannot speak for their group.
        if np.isinf(level.df) or np.isinf(levels[reference].df):
            gap = agreement.Estimate(gap.value)
        sites = len(np.unique(survey.site[own[name]]))
        yield _Level((grouping.attribute, name, reference), sites, level, gap)


def table_of(rows: Sequence[Check | GroupCheck]) -> pl.DataFrame:
    """With null for what is unknown or endless."""
    floats = pl.col(pl.Float64)
    return pl.DataFrame(map(asdict, rows)).with_columns(pl.when(floats.is_finite()).then(floats))


def points_table(survey: Placed, series: Mapping[str, Floats]) -> pl.DataFrame:
    """Each estimate, beside each series' share of the same people on the same date."""
    estimates = survey.rows.select(
        "date", "round", "prevalence", pl.col("low", "high").fill_nan(None), region="code"
    ).select("region", pl.exclude("region"))
    return pl.concat(
        labelled(estimates.with_columns(share=shares), method=method)
        for method, shares in series.items()
    )
