"""One model's errors by target date, over all horizons."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import labelled
from healthparity.regions.forecasts.measures import MEANS, Scores
from healthparity.regions.over_time import ratios_by_date
from healthparity.regions.timeline import day_numbers, distinct_days
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import ratio


def by_date(scores: Scores) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Its rows of the tables `over_time` and `ratios_over_time`."""
    cohort, days = scores.everywhere, distinct_days(day_numbers(scores.forecasts["end"]))
    divisor = scores.divisor(np.arange(len(cohort)))[:, None]

    def means(forecasts: pl.DataFrame, *columns: pl.Expr) -> Iterator[Floats]:
        date = np.searchsorted(days, day_numbers(forecasts["end"]))
        cells, size = forecasts["row"].to_numpy() * len(days) + date, len(cohort) * len(days)
        counts = np.bincount(cells, minlength=size)
        for column in columns:
            totals = np.bincount(cells, forecasts.select(column).to_series().to_numpy(), size)
            yield ratio(totals, counts).reshape(len(cohort), -1) / divisor

    losses, cases = means(scores.forecasts, MEANS[scores.loss], pl.col("observed").clip(0))
    own, baseline = means(scores.paired, pl.col("own"), pl.col("baseline"))
    ratios = ratios_by_date(
        cohort.groupings, days, losses, cases if scores.follows_incidence else None, (own, baseline)
    )
    by_group = pl.concat(_group_means(grouping, days, losses) for grouping in cohort.groupings)
    by_group = by_group.with_columns(unit=pl.lit(scores.unit, pl.String))
    return labelled(by_group, **scores.labels), labelled(ratios, **scores.labels)


def _group_means(grouping: Grouping, days: Ints, losses: Floats) -> pl.DataFrame:
    rows, dates = made = np.nonzero(~np.isnan(losses))
    each = pl.DataFrame(
        {
            "group": pl.Series(grouping.names).gather(grouping.codes[rows]),
            "date": pl.Series(days[dates]).cast(pl.Date),
            "loss": losses[made],
        }
    )
    means = each.group_by("group", "date").agg(n=pl.len(), loss=pl.mean("loss").round_sig_figs(12))
    return labelled(means.sort("group", "date"), attribute=grouping.attribute)
