"""The regions of each geography with their groups, and each forecast's place among them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from healthparity.parity.groups import with_references
from healthparity.regions.cohort import UNMATCHED, Cohort
from healthparity.regions.forecasts.strata import Strata, stratified
from healthparity.regions.geography import NATION
from healthparity.regions.labels import cohort_of, label_regions, levels_by
from healthparity.regions.places import IMPLAUSIBLE
from healthparity.regions.sources.places import RegionTables
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.record import assume


def cohorts_for(
    forecasts: pl.DataFrame,
    tables: RegionTables,
    specs: Sequence[str],
    references: Sequence[str],
    by: str | None,
    strata: Strata | None,
) -> dict[str, Cohort]:
    """All the regions at each level. States are summed from the Census file."""
    geographies = set(forecasts["geography"].unique())
    levels = tables.geographies
    # A nation is no region among others, but it may be the only one that has strata.
    if strata and tables.places.geographies is not None and NATION in tables.places.geographies:
        levels = list(dict.fromkeys([*levels, NATION]))
    cohorts = {}
    for name in [name for name in levels if name in geographies] or levels[:1]:
        places = tables.at(name)
        if strata is None:
            cohorts[name] = cohort_of(places, specs, references, by)
            continue
        if name == NATION and cohorts:
            break
        others = [spec for spec in specs if spec != strata.column]
        groupings = label_regions(places, others, []) if others else []
        regions = Cohort(places, groupings, levels_by(places, by))
        if cohort := stratified(regions, strata, forecasts):
            cohorts[name] = replace(cohort, groupings=with_references(cohort.groupings, references))
    if strata and not cohorts:
        raise InputError(
            f"No region in --regions has forecasts by {strata.column}.",
            f"Check the regions' codes, or leave out --group {strata.column}.",
        )
    return cohorts


def placed(forecasts: pl.DataFrame, cohorts: Mapping[str, Cohort]) -> pl.DataFrame:
    """With each forecast's `row` in the cohort of its geography."""
    rows = pl.concat(
        cohort.identities()
        .select(pl.exclude("region"), geography=pl.lit(geography), key=cohort.places.labels["key"])
        .cast(pl.Categorical)
        .with_row_index("row")
        for geography, cohort in cohorts.items()
    )
    unmatched = pl.col("row").is_null()
    if "stratum" in rows:  # A total has no row either, and has its own reason.
        unmatched &= pl.col("problem").is_null()
    outside = (
        pl.when(unmatched, geography=NATION)
        .then(pl.lit("for the whole nation"))
        .when(unmatched)
        .then(pl.lit(UNMATCHED))
    )
    joined = forecasts.lazy().join(
        rows.lazy(), on=rows.drop("row").columns, how="left", maintain_order="left"
    )
    return (
        joined.with_columns(problem=pl.coalesce(outside.cast(pl.Categorical), "problem"))
        .drop("key", "stratum")
        .collect()
    )


def without_implausible(
    forecasts: pl.DataFrame, cohorts: Mapping[str, Cohort], per_person: Sequence[str]
) -> pl.DataFrame:
    """A population that is far too small would make its region's errors outweigh all the rest."""
    for geography, cohort in cohorts.items():
        places = cohort.places
        if per_person and not cohort.stratum and (odd := places.implausible).any():
            names = listing(places.labels["name"].filter(odd))
            assume(f"The population of {names} is implausible, so it has no error per person.")
            theirs = pl.col("row").is_in(odd.nonzero()[0].tolist())
            reason = pl.when(theirs, pl.col("target").is_in(per_person), geography=geography)
            forecasts = forecasts.with_columns(
                pl.coalesce("problem", reason.then(pl.lit(IMPLAUSIBLE, pl.Categorical)))
            )
    return forecasts
