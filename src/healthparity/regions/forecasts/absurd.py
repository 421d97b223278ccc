"""One absurd forecast can outweigh all of a model's others. It is named and set aside."""

from collections.abc import Mapping

import polars as pl

from healthparity.parity.measurement import PER_PERSON, labelled
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.hub import SERIES

ABSURD = "absurdly far from the truth"
# An absurd forecast is off by this many times the most that its region gave any reason to expect.
_TIMES = 100
# Together they must add this much to the model's error, or they can stay. Nor may there be more
# than this share of them, for then the fault is in the model, or in the truth that it is given.
_LEAST_EFFECT = _MOST_SHARE = 0.1
_CELL = [*SERIES, "row"]


def without_absurd(
    forecasts: pl.DataFrame, cohorts: Mapping[str, Cohort], units: Mapping[str, str | None]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The forecasts, with a problem for the absurd ones, and the table `absurd` that lists those.

    There, `effect` is the model's mean error with all its absurd forecasts, over that without.
    """
    used = (
        forecasts.lazy()
        .with_row_index()
        .filter(pl.col("problem").is_null())
        .with_columns(loss=pl.coalesce("wis", pl.col("error").abs()))
        .drop_nulls("loss")
    )
    cells = _limits(used, cohorts, units)
    suspects = cells.filter(pl.col("worst") > pl.col("limit")).select(SERIES).unique()
    if suspects.is_empty():
        return forecasts, pl.DataFrame()
    is_absurd, loss = pl.col("loss") > pl.col("limit"), pl.col("loss") / pl.col("people")
    found = (
        used.join(cells.join(suspects, on=SERIES).lazy(), on=_CELL)
        .with_columns(effect=(loss.mean() / loss.filter(~is_absurd).mean()).over(SERIES))
        .filter(
            is_absurd,
            pl.col("effect") > 1 + _LEAST_EFFECT,
            is_absurd.mean().over(SERIES) <= _MOST_SHARE,
        )
        .collect()
    )
    if found.is_empty():
        return forecasts, pl.DataFrame()
    problems = forecasts["problem"].cast(pl.String).scatter(found["index"], ABSURD)
    return forecasts.with_columns(problems.cast(pl.Categorical)), _table(found, cohorts)


def _limits(
    used: pl.LazyFrame, cohorts: Mapping[str, Cohort], units: Mapping[str, str | None]
) -> pl.DataFrame:
    """Each region's worst loss, and the most that is not absurd."""
    populations = pl.concat(
        pl.DataFrame({"geography": geography, "people": cohort.places.population}).with_row_index(
            "row"
        )
        for geography, cohort in cohorts.items()
    ).with_columns(pl.col("geography").cast(pl.Categorical))
    per_person = [target for target, unit in units.items() if unit == PER_PERSON]
    counted = pl.col("target").cast(pl.String).is_in(per_person)
    usual = (pl.col("largest") / pl.col("people")).mean().over(SERIES) * pl.col("people")
    return (
        used.group_by(_CELL)
        .agg(
            worst=pl.max("loss"),
            largest=pl.col("observed").abs().max(),
            naive=pl.max("persistence"),
        )
        .join(populations.lazy(), on=["geography", "row"])
        .with_columns(people=pl.when(counted).then("people").otherwise(1))
        # Where nothing happened, the other regions say what could have, and one case always could.
        .with_columns(limit=_TIMES * pl.max_horizontal("largest", "naive", usual, counted))
        .select(*_CELL, "worst", "limit", "people")
        .collect()
    )


def _table(found: pl.DataFrame, cohorts: Mapping[str, Cohort]) -> pl.DataFrame:
    parts = []
    for labels, part in sorted(found.partition_by(SERIES, as_dict=True).items()):
        part = part.sort(-pl.col("loss") / pl.col("people"), "row", "end", "horizon")
        regions = cohorts[labels[2]].take(part["row"].to_numpy().astype(int))
        figures = part.select(
            "origin",
            pl.col("end").alias("target_end_date"),
            "horizon",
            "observed",
            (pl.col("observed") + pl.col("error")).alias("median"),
            pl.col("loss").alias("loss_raw"),
            "effect",
        )
        named = regions.identities().with_columns(regions.places.labels["name"], *figures)
        parts.append(labelled(named, **dict(zip(SERIES, labels, strict=True))))
    return pl.concat(parts)
