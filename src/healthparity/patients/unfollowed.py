"""Groups, and combinations of them, of whom so few stay in follow-up that a fault may not show."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from math import prod

import numpy as np

from healthparity.parity.findings import MOST_TOLD, Finding, doubt
from healthparity.parity.groups import FEWEST, Grouping
from healthparity.parity.wording.gaps import group_text, in_level
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import listing
from healthparity.stats.blocks import counted
from healthparity.stats.censoring import Censoring
from healthparity.stats.design import Design

# A part of a group needs weights of its own from this size.
LARGE_PART = 50
# If fewer than this many each stand for so many, intervals are too narrow. Found by simulation.
_ENOUGH, _STOOD_FOR = 30, 10
# Parts that are this much less likely to stay than their group matter from this share of it.
_LESS_LIKELY, _LARGE_SHARE = 0.25, 0.1
_MOST_PARTS = 1 << 22


def staying(time: Floats, censored: Bools, parts: Ints, design: Design) -> Floats:
    """Each part's probability of staying uncensored up to the horizon."""
    return Censoring.of(time, censored, parts, 1, design).staying_to_the_end


def unfollowed(cohort: Sample, time: Floats, censored: Bools, horizon: float) -> list[Finding]:
    """Among everyone and in each level of `--by`, for up to three attributes at once, and all."""

    def each() -> Iterator[Finding]:
        for level in cohort.levels():
            attributes, rows = level.groupings[cohort.grouped :], level.rows
            own = time[rows], censored[rows], cohort.design.take(rows)
            where = in_level(cohort.by.attribute, level.keys) if cohort.by else ""
            # What two attributes show, three would only repeat.
            for size in sorted({1, 2, 3, len(attributes)}):
                found = (_left(some, horizon, *own) for some in combinations(attributes, size))
                if leads := list(filter(None, found)):
                    rest = "Choose an earlier horizon, with a model for it."
                    yield from (doubt("unfollowed", where + lead, rest) for lead in leads)
                    break

    return list(islice(each(), MOST_TOLD))


def _left(
    attributes: Sequence[Grouping], horizon: float, time: Floats, censored: Bools, design: Design
) -> str:
    """A sentence, if the combinations that have all but left make up much of some group."""
    shape = [one.n_groups for one in attributes]
    if (size := prod(shape)) > _MOST_PARTS:
        return ""
    parts = attributes[0].codes
    for one in attributes[1:]:
        parts = parts.astype(np.int32) * one.n_groups + one.codes
    people, followed = counted(parts, size), counted(parts.compress(time >= horizon), size)
    needed = (people // _STOOD_FOR).clip(FEWEST, _ENOUGH)
    if not len(thin := np.flatnonzero((people >= LARGE_PART) & (followed < needed))):
        return ""
    rows = np.flatnonzero(np.isin(parts, thin))
    stay = staying(time[rows], censored[rows], thin.searchsorted(parts[rows]), design.take(rows))
    weights, places = design.totals(parts, size)[thin], np.unravel_index(thin, shape)
    for one, groups in zip(attributes, places, strict=True):
        usual = staying(time, censored, one.codes, design)[groups] if len(attributes) > 1 else 1
        gone = stay < _LESS_LIKELY * usual
        lost = np.bincount(groups[gone], weights[gone], one.n_groups)
        much = lost >= _LARGE_SHARE * design.totals(one.codes, one.n_groups)
        if len(told := np.flatnonzero(gone & much[groups])):
            worst = told[weights[told].argmax()]
            who = listing(
                group_text(own.attribute, own.names[place[worst]])
                for own, place in zip(attributes, places, strict=True)
            )
            return (
                f"for {who}, under {needed[thin[worst]]} people are followed to the horizon, so a "
                "fault among the rest may not show."
            )
    return ""
