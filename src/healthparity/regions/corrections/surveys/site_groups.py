"""The groups that a survey can speak for."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.regions.cohort import Cohort
from healthparity.regions.corrections.surveys.agreement import FEWEST_SITES
from healthparity.regions.corrections.surveys.placing import Placed
from healthparity.regions.labels import label_regions
from healthparity.regions.places import Places
from healthparity.stats.design import ratio

# A site speaks for a group if this share of its people live in the group's regions.
_MOSTLY = 0.8


def site_groupings(survey: Placed, cohort: Cohort) -> list[Grouping]:
    """With a code for each site, which is -1 for one of no single group.

    A state seldom lies in one group of its regions, so states are also grouped by their people.
    """
    found = [own for grouping in cohort.groupings if (own := _inherited(survey, grouping))]
    if cohort.places.shares and np.diff(survey.members.indptr).max() > 1:
        found += [own for own in _by_their_people(survey, cohort.places) if _divides(own, survey)]
    return list({grouping.attribute: grouping for grouping in reversed(found)}.values())[::-1]


def _inherited(survey: Placed, grouping: Grouping) -> Grouping | None:
    within = grouping.codes[:, None] == np.arange(grouping.n_groups)
    people = survey.members @ (within * survey.population[:, None])
    mostly = people.max(axis=1) >= _MOSTLY * people.sum(axis=1)
    codes = np.where(mostly, people.argmax(axis=1), -1)
    own = Grouping(grouping.attribute, grouping.names, codes, grouping.names[grouping.reference])
    surveyed = mostly[np.unique(survey.site)]
    return own if surveyed.mean() >= _MOSTLY and _divides(own, survey) else None


def _by_their_people(survey: Placed, places: Places) -> Sequence[Grouping]:
    people = survey.members @ survey.population
    shares = {
        name: ratio(survey.members @ (share * survey.population), people)
        for name, share in places.shares.items()
    }
    labels = pl.DataFrame({"key": np.arange(len(people))})
    sites = Places(labels, people, shares, attributes=places.attributes, census=places.census)
    return label_regions(sites, ["above-average"], [])


def _divides(grouping: Grouping, survey: Placed) -> bool:
    """Whether two groups have several surveyed sites, or every site is a region with its group."""
    codes = grouping.codes[np.unique(survey.site)]
    fewest = FEWEST_SITES if np.diff(survey.members.indptr).max() > 1 else 1
    return int(np.count_nonzero(np.bincount(codes[codes >= 0]) >= fewest)) > 1
