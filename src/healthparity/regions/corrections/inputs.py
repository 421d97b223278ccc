"""The regions of a table of counts, which need no table of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.regions.cohort import places_for
from healthparity.regions.corrections.backtest.protocols import FEWEST_EXAMPLES
from healthparity.regions.counts import Counts
from healthparity.regions.places import Places
from healthparity.regions.sources.places import RegionTables
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.stats.design import ratio
from healthparity.tables.table import Conventions

MEAN_CASES = "mean_cases"


def places_of(
    counts: Counts,
    files: Sequence[Source],
    regions: Sequence[Source],
    columns: Sequence[str],
    conventions: Conventions,
    *,
    as_in_paper: bool = False,
) -> Places:
    """From the tables of `regions`, or else from the `files` of counts, or else by code alone."""
    if not regions and counts.populated:
        regions = files
    # A publisher's file lists places that are no regions, which only a table can tell apart.
    if regions or counts.states:
        places = places_for(counts, regions, columns, conventions, as_in_paper=as_in_paper)
    else:
        codes = [counts.spellings.get(key, key) for key in counts.keys]
        labels = pl.DataFrame({"key": counts.keys, "region": codes, "name": codes})
        labels = labels.with_columns(state=pl.lit(None, pl.String))
        bare = Places(labels, np.full(len(codes), np.nan))
        places = RegionTables(bare, [], []).with_attributes(bare)
    conventions.roles.require_found()
    return places


def with_mean_cases(places: Places, counts: Counts, training: slice) -> Places:
    """Adds the column `mean_cases` to group by. Later periods would put the answer in the label.

    A region that starts late gets the mean of its first periods, which precede its own forecasts.
    """
    assert places.attributes is not None
    if places.attributes.has(MEAN_CASES):
        return places
    known = ~counts.unknown[:, training.start :]
    early = np.arange(known.shape[1]) < training.stop - training.start
    late = ~(known & early).any(axis=1, keepdims=True)
    known &= early | (late & (known.cumsum(axis=1) <= FEWEST_EXAMPLES))
    total = np.where(known, counts.new(counts.cases)[:, training.start :], 0).sum(axis=1)
    means = pl.Series(MEAN_CASES, ratio(total, known.sum(axis=1)), nan_to_null=True)
    attributes = replace(
        places.attributes,
        header=[*places.attributes.header, MEAN_CASES],
        frame=places.attributes.frame.with_columns(means),
    )
    return replace(places, attributes=attributes)


def default_groups(places: Places) -> list[str]:
    """With not even a population to go by, the regions are halved by how many cases they had."""
    if places.populated:
        return []
    assume(
        f"With no table of regions, they were halved by {MEAN_CASES}: their mean count before "
        "the first forecast."
    )
    return [f"{MEAN_CASES}:q2"]
