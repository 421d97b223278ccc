"""Every forecast is used or excluded, and every repair is counted, by group."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.groups import MISSING, OVERALL
from healthparity.parity.measurement import labelled
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.hub import SERIES
from healthparity.regions.forecasts.measures import Scores
from healthparity.regions.forecasts.scoring import REPAIRS

NO_BASELINE = "no baseline to compare with"
_COLUMNS = {
    **dict.fromkeys((*SERIES, "reason", "attribute", "group"), pl.String),
    "count": pl.Int64,
}


def excluded_table(forecasts: pl.DataFrame, cohorts: Mapping[str, Cohort]) -> pl.DataFrame:
    """The forecasts that were left out, by series, reason and group."""
    dropped = forecasts.select(*SERIES, "row", reason="problem").drop_nulls("reason")
    return pl.DataFrame(list(_by_group(dropped, cohorts)), _COLUMNS, orient="row")


def adjusted_table(
    forecasts: pl.DataFrame, series: Sequence[Scores], cohorts: Mapping[str, Cohort]
) -> pl.DataFrame:
    """The forecasts that were used after a repair, or in spite of something odd."""
    rules = {reason: pl.col(flag) for flag, reason in REPAIRS.items()}
    rules |= {
        "extra quantile levels left out": pl.col("extra"),
        "negative truth kept": (pl.col("observed") < 0) & ~pl.col("negative"),
    }
    used = forecasts.lazy().filter(pl.col("problem").is_null())
    marked = pl.concat(
        used.filter(rule).select(*SERIES, "row", reason=pl.lit(reason))
        for reason, rule in rules.items()
    )
    rows = list(_by_group(marked.collect(), cohorts))
    for scores in (scores for scores in series if scores.baseline):
        alone = scores.forecasts.filter(pl.col("own").is_null() | pl.col("baseline").is_null())
        rows += _by_group(
            labelled(alone.select("row"), **scores.labels, reason=NO_BASELINE), cohorts
        )
    return pl.DataFrame(rows, _COLUMNS, orient="row")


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
