"""The regions in an audit, with their groups, and an account of those left out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.parity.exclusions import EXCLUDED, exclude, reasons_text, require_references
from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import FEWEST, MISSING, OVERALL, Grouping
from healthparity.parity.levels import Level, levels
from healthparity.regions.counts import Counts
from healthparity.regions.places import Places
from healthparity.regions.sources.census import with_new_york_city
from healthparity.regions.sources.new_york import BOROUGHS, NEW_YORK_CITY
from healthparity.regions.sources.places import read_regions
from healthparity.runtime.arrays import Bools, Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.tables.table import Conventions

UNMATCHED = "not in the table of regions"


@dataclass(frozen=True)
class Cohort:
    """Some regions, with a grouping for each `--group`, and the levels of `--by`.

    With a `stratum`, such as age group, a region has a row for each value of it, in the order of
    the first grouping. Rows are then paired by region or, where those are few, `by_round`.
    """

    places: Places
    groupings: Sequence[Grouping]
    by: Grouping | None = None
    stratum: str | None = None
    by_round: bool = False

    def __len__(self) -> int:
        return len(self.places)

    @property
    def with_overall(self) -> list[Grouping]:
        """All the regions as one group, and then each attribute."""
        return [Grouping.overall(len(self)), *self.groupings]

    def levels(self) -> Iterator[Level]:
        """All the regions, and then each level of `--by`."""
        return levels(self.with_overall, self.by)

    def table(self) -> pl.DataFrame:
        """Each region with its name, population and groups."""
        groups = {
            g.attribute: pl.Series(g.names).gather(g.codes)
            for g in (*self.groupings, *filter(None, [self.by]))
        }
        own = self.places.labels.drop("key").with_columns(population=self.places.population)
        return own.with_columns(
            **{name: column for name, column in groups.items() if name not in own}
        )

    def identities(self) -> pl.DataFrame:
        """The columns that tell the rows apart: `region`, and the `stratum` if there is one."""
        regions = self.places.labels.select("region")
        if self.stratum is None:
            return regions
        strata = self.groupings[0]
        return regions.with_columns(stratum=pl.Series(strata.names).gather(strata.codes))

    def thin_groups(self, used: Ints, excluded: pl.DataFrame, subject: str) -> list[Finding]:
        """Groups that lose far more than the others. `used` has a region's row for each score."""
        doubts = []
        for grouping in self.groupings:
            scores = np.bincount(grouping.codes[used], minlength=grouping.n_groups)
            for group in grouping.named:
                keys = {"attribute": grouping.attribute, "group": grouping.names[group]}
                size, own = grouping.counts[group], scores[group]
                usual = size * (len(used) - own) / max(len(self) - size, 1)
                if (
                    size >= FEWEST
                    and own < usual / 2
                    and own < excluded.filter(**keys)["count"].sum()
                ):
                    lead = (
                        f"{subject}, the {size:,} regions of {' '.join(keys.values())} are scored "
                        f"{own / usual:.0%} as often as the others, for "
                        f"{reasons_text(excluded, **keys)}."
                    )
                    rest = "Until that is mended, the audit cannot speak for them."
                    doubts.append(doubt("group-lost", lead, rest, **keys))
        return doubts

    def take(self, rows: Ints) -> "Cohort":
        """Some of the regions, with every group's name."""
        groupings = [grouping.take(rows) for grouping in self.groupings]
        by = self.by and self.by.take(rows)
        return replace(self, places=self.places.take(rows), groupings=groupings, by=by)


@dataclass(frozen=True)
class Selection:
    """The rows of a cohort that are used, and the rest by group and by name."""

    rows: Ints
    excluded: pl.DataFrame
    named: pl.DataFrame


def places_for(
    counts: Counts,
    sources: Sequence[Source],
    columns: Sequence[str],
    conventions: Conventions,
    *,
    as_in_paper: bool = False,
) -> Places:
    """The regions of the level that the counts have most of, with New York City as they have it."""
    tables = read_regions(sources, columns, conventions)
    places, keys = tables.places, set(counts.keys)
    if places.census and NEW_YORK_CITY in keys and keys.isdisjoint(BOROUGHS) and not as_in_paper:
        return tables.with_attributes(with_new_york_city(places))
    levels = Counter(pl.select(places.geography_of(pl.lit(pl.Series(counts.keys)))).to_series())
    return tables.at(max(tables.geographies, key=levels.__getitem__))


def matched(counts: Counts, places: Places) -> tuple[Counts, list[str]]:
    """The counts with a row for each place, NaN where it has none, and the codes with no place."""
    if set(counts.keys).isdisjoint(places.keys):
        raise InputError(
            f"The counts and the table of regions share no code. The counts have "
            f"{listing(map(quoted, counts.keys), 3)}; the regions have "
            f"{listing(map(quoted, places.labels['region']), 3)}.",
            "Use the same codes in both.",
        )
    strays = sorted(set(counts.keys) - set(places.keys))
    return counts.on(places.keys), [counts.spellings.get(key, key) for key in strays]


def select(cohort: Cohort, reasons: Mapping[str, Bools], unmatched: Sequence[str]) -> Selection:
    """Leave out each region that has one of the `reasons`, and the codes with no place."""
    kept, excluded = exclude(reasons, cohort.groupings or [Grouping.overall(len(cohort))])
    why = (
        np.select(list(reasons.values()), list(reasons), "") if reasons else np.full(len(kept), "")
    )
    named = cohort.places.labels.select("region", "name", reason=pl.Series(why)).filter(~kept)
    if unmatched:
        rows = [(UNMATCHED, OVERALL, "all", len(unmatched))]
        rows += [(UNMATCHED, g.attribute, MISSING, len(unmatched)) for g in cohort.groupings]
        excluded = pl.concat([pl.DataFrame(rows, EXCLUDED, orient="row"), excluded])
        strays = pl.DataFrame({"region": unmatched, "reason": [UNMATCHED] * len(unmatched)})
        named = pl.concat([named, strays], how="diagonal")
    if not kept.any():
        raise InputError(
            f"No region can be used: {reasons_text(excluded)}.",
            "Check the files, or choose a later window with --start and --end.",
        )
    require_references(cohort.groupings, kept, excluded)
    return Selection(np.flatnonzero(kept), excluded, named)
