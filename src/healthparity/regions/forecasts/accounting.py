"""Every forecast is used or excluded, and every repair is counted, by group."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.groups import MISSING, OVERALL
from healthparity.regions.cohort import UNMATCHED, Cohort
from healthparity.regions.forecasts.hub import SERIES
from healthparity.regions.forecasts.scoring import REPAIRS
from healthparity.regions.labels import cohort_of
from healthparity.regions.sources.places import RegionTables

_COLUMNS = {
    **dict.fromkeys((*SERIES, "reason", "attribute", "group"), pl.String),
    "count": pl.Int64,
}


def cohorts_for(
    geographies: set[str],
    tables: RegionTables,
    specs: Sequence[str],
    references: Sequence[str],
    by: str | None,
) -> dict[str, Cohort]:
    """All the regions at each level. States are summed from the Census file."""
    levels = tables.geographies
    cohorts = {}
    for name in [name for name in levels if name in geographies] or levels[:1]:
        cohorts[name] = cohort_of(tables.at(name), specs, references, by)
    return cohorts


def placed(forecasts: pl.DataFrame, cohorts: Mapping[str, Cohort]) -> pl.DataFrame:
    """With each forecast's `row` in the cohort of its geography."""
    rows = pl.concat(
        pl.DataFrame({"geography": geography, "key": cohort.places.keys}).with_row_index("row")
        for geography, cohort in cohorts.items()
    ).with_columns(pl.col("geography", "key").cast(pl.Categorical))
    outside = (
        pl.when(geography="nation")
        .then(pl.lit("for the whole nation"))
        .when(pl.col("row").is_null())
        .then(pl.lit(UNMATCHED))
    )
    joined = forecasts.lazy().join(
        rows.lazy(), on=["geography", "key"], how="left", maintain_order="left"
    )
    return (
        joined.with_columns(problem=pl.coalesce(outside.cast(pl.Categorical), "problem"))
        .drop("key")
        .collect()
    )


def excluded_table(forecasts: pl.DataFrame, cohorts: Mapping[str, Cohort]) -> pl.DataFrame:
    """The forecasts that were left out, by series, reason and group."""
    dropped = forecasts.select(*SERIES, "row", reason="problem").drop_nulls("reason")
    return pl.DataFrame(list(_by_group(dropped, cohorts)), _COLUMNS, orient="row")


def adjusted_table(forecasts: pl.DataFrame, cohorts: Mapping[str, Cohort]) -> pl.DataFrame:
    """The forecasts that were used after a repair, or in spite of something odd."""
    rules = {reason: pl.col(flag) for flag, reason in REPAIRS.items()}
    rules |= {
        "extra quantile levels left out": pl.col("extra"),
        "negative truth kept": pl.col("observed") < 0,
    }
    used = forecasts.lazy().filter(pl.col("problem").is_null())
    marked = pl.concat(
        used.filter(rule).select(*SERIES, "row", reason=pl.lit(reason))
        for reason, rule in rules.items()
    )
    return pl.DataFrame(list(_by_group(marked.collect(), cohorts)), _COLUMNS, orient="row")


def _by_group(marked: pl.DataFrame, cohorts: Mapping[str, Cohort]) -> Iterator[tuple[object, ...]]:
    for labels, part in sorted(marked.partition_by(*SERIES, "reason", as_dict=True).items()):
        yield (*labels, OVERALL, "all", len(part))
        rows, strays = part["row"].drop_nulls().to_numpy(), part["row"].null_count()
        for grouping in cohorts[labels[2]].groupings if labels[2] in cohorts else ():
            counts = dict(
                zip(
                    grouping.names,
                    np.bincount(grouping.codes[rows], minlength=grouping.n_groups).tolist(),
                    strict=True,
                )
            )
            counts[MISSING] = counts.get(MISSING, 0) + strays
            yield from (
                (*labels, grouping.attribute, name, count)
                for name, count in counts.items()
                if count
            )
