"""From a cohort to the people whose fate at the horizon is known, weighted to stand for all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.groups import FEWEST, Grouping
from healthparity.parity.wording.gaps import group_text
from healthparity.patients.events import Events
from healthparity.patients.leaving import informative_censoring
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.unfollowed import LARGE_PART, staying, unfollowed
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.stats.blocks import counted
from healthparity.stats.censoring import Censoring

# Fewer than FEWEST people may not stand for a group of whom less than this share stay uncensored.
_LEAST_STAYING = 0.25
# Of groups times levels, times groups. Past it, the variance would take gigabytes.
_MOST_CELLS = 250_000


def at_horizon(cohort: Sample, events: Events, models: Sequence[Predictions]) -> Sample:
    """Censoring is estimated within each group of an attribute, in each level of `--by`, and
    within the groups of the other attributes as far as there are people enough.

    Everyone together is weighted as the first attribute's groups are.
    """
    cohort = cohort.protecting(_exposed(cohort, events))
    time, censored = events.time[cohort.rows], events.censored[cohort.rows]
    known = np.flatnonzero(~censored)
    if not len(known):
        raise InputError("Too few people have a known outcome.", "Choose an earlier --horizon.")
    designs = {}
    for grouping in cohort.groupings:
        strata = _split_by_others(cohort, grouping, time, events.horizon)
        fit = Censoring.of(time, censored, strata, grouping.n_groups, cohort.design)
        designs[grouping.attribute] = fit.design(known)
    first = designs.pop(cohort.groupings[0].attribute)
    facts = {
        "Outcome": events.described,
        "Censoring": f"{len(time) - len(known):,} were censored before then. The others of their "
        "group are weighted to stand for them.",
    }
    sample = replace(
        cohort.take(known),
        design=replace(first, by_attribute=designs),
        rows=cohort.in_table(~censored),
        cohort=cohort,
        n_censored=len(time) - len(known),
        facts={**cohort.facts, **facts},
    )
    findings = [
        *events.findings(models, cohort),
        *unfollowed(cohort, time, censored, events.horizon),
        *informative_censoring(models, events.yes, sample, known),
    ]
    in_doubt = any(finding.blocks for finding in findings)
    return replace(sample, findings=[*cohort.findings, *findings], outcome_in_doubt=in_doubt)


def _strata(cohort: Sample, grouping: Grouping) -> Ints:
    if cohort.by is None:
        return grouping.codes
    if grouping.n_groups**2 * cohort.by.n_groups > _MOST_CELLS:
        raise InputError(
            f"{quoted(grouping.attribute)} and {quoted(cohort.by.attribute)} make too many groups "
            "to estimate censoring in each.",
            "Choose coarser groups, or leave --by out.",
        )
    return grouping.codes.astype(np.int32) * cohort.by.n_groups + cohort.by.codes


def _split_by_others(cohort: Sample, grouping: Grouping, time: Floats, horizon: float) -> Ints:
    """If women leave sooner and are at higher risk, that biases every ethnic group's figures too.

    A part that is small, or of which few reach the horizon, joins the one of which most do.
    """
    strata = _strata(cohort, grouping)
    for other in (one for one in cohort.groupings if one is not grouping):
        size = (int(strata.max()) + 1) * other.n_groups
        if size * grouping.n_groups > _MOST_CELLS:
            continue
        parts = strata.astype(np.int64) * other.n_groups + other.codes
        followed = counted(parts.compress(time >= horizon), size).reshape(-1, other.n_groups)
        places = np.arange(size).reshape(followed.shape)
        largest = np.take_along_axis(places, followed.argmax(axis=1, keepdims=True), axis=1)
        large = counted(parts, size).reshape(followed.shape) >= LARGE_PART
        joined = np.where(large & (followed >= FEWEST), places, largest).ravel()
        strata = np.unique(joined, return_inverse=True)[1].astype(np.int32).take(parts)
    return strata


def _exposed(cohort: Sample, events: Events) -> Bools:
    """Figures rest on the people whose fate is known, so it is they who must not be too few."""
    time, censored = events.time[cohort.rows], events.censored[cohort.rows]
    for grouping in cohort.groupings:
        _require_follow_up(cohort, grouping, time, censored, events)
    exposed = cohort.exposed(~censored)
    used = ~censored & ~exposed
    for strata in (_strata(cohort, grouping) for grouping in cohort.groupings):
        if not (stood_for := counted(strata.compress(used), int(strata.max()) + 1) > 0).all():
            exposed |= ~stood_for[strata]
    return exposed


def _require_follow_up(
    cohort: Sample, grouping: Grouping, time: Floats, censored: Bools, events: Events
) -> None:
    """Nobody can stand for a group that has all but left by the horizon."""
    strata = _strata(cohort, grouping)
    size = int(strata.max()) + 1
    followed, people = counted(strata.compress(time >= events.horizon), size), counted(strata, size)
    for stratum in np.flatnonzero((followed < FEWEST) & (people >= FEWEST)).tolist():
        rows = np.flatnonzero(strata == stratum)
        (stay,) = staying(time[rows], censored[rows], rows * 0, cohort.design.take(rows))
        if stay >= (_LEAST_STAYING if followed[stratum] else 1):
            continue
        who = group_text(grouping.attribute, grouping.names[grouping.codes[rows[0]]])
        if by := cohort.by:
            who += f" where {by.attribute} is {by.names[by.codes[rows[0]]]}"
        few = f"under {FEWEST}" if followed[stratum] else "none"
        raise InputError(
            f"--horizon {events.horizon:g} is beyond the follow-up of {who}: "
            f"{few} of {len(rows):,} are followed that long in "
            f"{quoted(events.column)}.",
            "Choose an earlier horizon, with a model for it, or merge that group with another.",
        )
