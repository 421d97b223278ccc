"""Reads the truth for a forecast audit: a hub's target data, or counts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from healthparity.regions.sources.count_layouts import COLUMNS, reports_in
from healthparity.regions.sources.counts import joined
from healthparity.regions.sources.hub_columns import FORECAST_COLUMNS, Reading
from healthparity.regions.sources.hub_files import file_stem, partitions, with_constants
from healthparity.regions.sources.hub_observations import (
    SCHEMA,
    holds_observations,
    known_columns,
    observations_in,
    target_of_file,
)
from healthparity.regions.sources.hub_oracle import Oracle
from healthparity.regions.sources.hub_strata import SCENARIOS
from healthparity.regions.sources.truth import Truth
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.read import read_table
from healthparity.tables.table import Table

_SERIES = ["target", "key", "date"]


@dataclass(frozen=True)
class HubTruth:
    """Everything that forecasts can be scored against, and how its files are laid out."""

    series: Truth
    oracle: Oracle
    # The folded names of the targets that have a series, and of those with a value every day.
    observed: Collection[str]
    daily: Collection[str]
    # The dates of those series.
    dates: pl.Series
    # The targets that are observed in the hubverse's layout, whose values stand as they are.
    standard: Collection[str]
    # The targets that are counted by the day, and add up to weeks and months.
    summed: Collection[str]
    has_counts: bool
    # The (column, value) pairs of its age groups and the like.
    strata: set[tuple[str, str]]
    # Whether its keys hold the stratum that is compared.
    stratified: bool


def read_hub_truth(
    sources: Sequence[Source],
    reading: Reading,
    counts_are: str | None,
    as_of: date | None,
    named_by_files: Collection[str] = (),
) -> HubTruth:
    """Read each file as observations or else as counts. Vintages after `as_of` are left out.

    `named_by_files` are the targets that forecasts name only in their files' names.
    """
    strata = reading.strata
    names = [*known_columns(reading), *FORECAST_COLUMNS["origin"], *COLUMNS, *strata.named]
    frames, reports, found, stratified = [], [], set(), set()
    passed: set[str] = set()
    for source in sources:
        table = with_constants(
            read_table(source, names, reading.conventions, bool), partitions(source)
        )
        stratified.add(_has_strata(table, reading))
        # An oracle's value serves every output type.
        if not len(kept := strata.matching(table, but="output_type").arg_true()):
            passed |= {f"{name}={value}" for name, value in strata.found(table)}
            continue
        table = table if len(kept) == len(table.frame) else table.take(kept)
        found |= strata.found(table)
        if holds_observations(table, reading, counts_are):
            named = target_of_file(file_stem(source), named_by_files)
            frames.append(observations_in(table, reading, named, counts_are))
        elif strata.compared and table.has(strata.compared):
            raise InputError(
                f"{table.name} is a table of counts, which cannot be parted by {strata.compared}.",
                "Name the column to score against with --column value=NAME.",
            )
        else:
            reports.append(reports_in(table, counts_are))
    if not frames and not reports:
        known = f", such as {listing(sorted(passed))}" if passed else ""
        raise InputError("No truth is left after --where.", f"Choose a value that it has{known}.")
    rows = _published(
        pl.concat([*frames, pl.DataFrame(schema=SCHEMA)]), as_of, counted=bool(reports)
    )
    series, outcomes = _parted(rows)
    gaps = series.group_by("target").agg(
        pl.col("date").unique().sort().to_physical().diff().median()
    )
    summed = set(series.filter("daily")["target"].unique())
    return HubTruth(
        Truth(
            _each_vintage_once(series) if frames else None,
            joined(reports, counts_are) if reports else None,
            summed,
        ),
        Oracle.of(outcomes, reading.config),
        set(gaps["target"]),
        set(gaps.filter(date=1)["target"]),
        series["date"].unique(),
        set(series.filter("standard")["target"].unique()),
        summed,
        bool(reports),
        found,
        all(stratified),
    )


def _has_strata(table: Table, reading: Reading) -> bool:
    """Whether it is parted as the forecasts are compared. Every scenario has the one truth."""
    strata = reading.strata
    for name in strata.only:
        if name in strata.columns and name not in SCENARIOS and not table.has(name):
            assume(f"{table.name} has no {name}, and was taken to be for the one in --where.")
    if strata.compared is None or strata.compared in SCENARIOS:
        return False
    if not table.has(strata.compared):
        raise InputError(
            f"{table.name} has no column {quoted(strata.compared)}, so it is not the truth for "
            "each.",
            "Give --truth with that column.",
        )
    return True


def _published(rows: pl.DataFrame, as_of: date | None, *, counted: bool) -> pl.DataFrame:
    if as_of:
        undated = rows.filter(pl.col("as_of").is_null())
        if counted or len(undated) == len(rows) or not undated["oracle"].all():
            raise InputError(
                "--as-of needs truth with an as_of column.",
                "Give the hub's time series, or leave it out.",
            )
        if lost := set(undated["target"].unique()) - set(
            rows.drop_nulls("as_of")["target"].unique()
        ):
            assume(
                f"The oracle output has no vintages, so with --as-of it is no truth for "
                f"{listing(map(quoted, sorted(lost)))}."
            )
        if (rows := rows.filter(pl.col("as_of") <= as_of)).is_empty():
            raise InputError(
                f"The truth has no vintage from {as_of} or before.", "Give a later --as-of."
            )
    if (latest := rows["as_of"].max()) is not None:
        assume(f"Each observation is from its latest vintage, up to {latest!s}.")
    return rows


def _parted(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Series of numbers by region and date, and the oracle's outcomes that they do not give."""
    series = rows.filter(~pl.col("oracle"), pl.col("date").is_not_null(), kind="")
    oracle = _latest_outcomes(rows.filter("oracle"))
    dated = (pl.col("kind") == "") & pl.col("date").is_not_null()
    has_series = pl.col("target").is_in(series["target"].unique().implode())
    # A change since the origin has a value for each horizon, and so makes no series.
    by_round = pl.col("horizon").is_not_null() | pl.col("origin").is_not_null()
    varied = oracle.filter(dated, by_round).filter(pl.col("value").n_unique().over(_SERIES) > 1)
    makes_series = dated & ~has_series & ~pl.col("target").is_in(varied["target"].implode())
    own = rows.filter("oracle", makes_series)
    amended = _amendments(oracle.filter(dated, has_series), series)
    others = oracle.filter(~makes_series, ~(dated & has_series))
    return pl.concat([series, own]), pl.concat([amended, others])


def _amendments(oracle: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """A hub scores against its oracle output, so that counts where the time series differs."""
    latest = series.join(oracle, on=_SERIES, how="semi").filter(~pl.col("daily"))
    latest = latest.group_by(_SERIES).agg(other=pl.col("value").sort_by("as_of").last())
    both = oracle.drop_nans("value").join(latest, on=_SERIES, how="left")
    both = both.filter(~pl.col("value").is_close(pl.col("other")).fill_null(False))
    if differing := both.drop_nulls("other").drop_nans("other").select(_SERIES).n_unique():
        assume(
            f"The oracle output and the time series differ on {differing:,} observation(s). The "
            "oracle's count. To score against the time series alone, give it as --truth."
        )
    return both.drop("other")


def _latest_outcomes(rows: pl.DataFrame) -> pl.DataFrame:
    unit = [*_SERIES, "kind", "horizon", "origin"]
    return rows.filter(pl.col("as_of").eq_missing(pl.col("as_of").max().over(unit)))


def _each_vintage_once(rows: pl.DataFrame) -> pl.DataFrame:
    unit = [*_SERIES, "as_of"]
    rows = rows.select(*unit, "value").unique()
    if len(clashes := rows.filter(pl.len().over(unit) > 1)):
        first = clashes.sort(unit).row(0, named=True)
        raise InputError(
            f"The truth has several values for location {quoted(first['key'])} on {first['date']}.",
            "Keep one row for each target, location, date and vintage.",
        )
    return rows
