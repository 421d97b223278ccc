"""One table of target data, whether a time series or oracle output, as rows of one form."""

import re
from collections.abc import Collection

import polars as pl

from healthparity.regions.sources.hub_columns import FORECAST_COLUMNS, Reading, text_of
from healthparity.regions.sources.hub_strata import SCENARIOS, keys_within, require_one_series
from healthparity.regions.sources.truth import ANY_TARGET
from healthparity.runtime.errors import InputError
from healthparity.tables.codes import region_keys
from healthparity.tables.dates import dates
from healthparity.tables.numbers import numbers
from healthparity.tables.periods import Step, periods, step_called
from healthparity.tables.table import Table
from healthparity.tables.text import folded

_VALUES = ("observation", "oracle_value", "value")
_DATES = ("target_end_date", "target_date", "truth_date", "date", "time", "time_period")
_TARGETS = (*FORECAST_COLUMNS["target"], "signal")
_NOT_TASKS = ("as_of", "output_type", "output_type_id", "horizon")
# The COVID-19 Forecast Hubs name their truth files as in "truth-Incident Cases.csv".
_COVID_FILE = re.compile(
    r"truth.*(inc|cum)(?:ident|ulative)[ _](case|death|hosp)\w+", re.IGNORECASE
)
SCHEMA = pl.Schema(
    {
        "target": pl.String,
        "key": pl.String,
        "date": pl.Date,
        "as_of": pl.Date,
        "value": pl.Float64,
        # In oracle output, "pmf" or "cdf" where the value is a category's 0 or 1. Otherwise "".
        "kind": pl.String,
        "category": pl.String,
        "horizon": pl.Int64,
        "origin": pl.Date,
        "oracle": pl.Boolean,
        # Whether it is in the hubverse's layout, and whether it is known to be of one day.
        "standard": pl.Boolean,
        "daily": pl.Boolean,
    }
)


def known_columns(reading: Reading) -> list[str]:
    """Those that say when, where, what or how much, and so are not strata."""
    declared = [*reading.config.date_columns, *reading.config.target_columns]
    return [*_VALUES, *_DATES, *_TARGETS, *_NOT_TASKS, *FORECAST_COLUMNS["region"], *declared]


def holds_observations(table: Table, reading: Reading, counts_are: str | None) -> bool:
    """Whether a table has values of targets, and not counts of cases and deaths."""
    value = table.playing("value", *_VALUES)
    dated = table.playing("date", *reading.config.date_columns, *_DATES) or value == "oracle_value"
    if table.playing("cases") or table.playing("deaths") or not (value and dated):
        return False
    option = "--line-list" if reading.conventions.line_list else "--counts-are cumulative"
    if (counts_are == "cumulative" or reading.conventions.line_list) and value != "oracle_value":
        raise InputError(
            f"{option} is for cases and deaths, and {table.name} has {value}.",
            f"Say which it is with --column cases={value} or --column deaths={value}.",
        )
    if not table.playing("region", *FORECAST_COLUMNS["region"]):
        raise InputError(
            f"{table.name} has no location column.", "Name yours with --column region=NAME."
        )
    return True


def target_of_file(stem: str, forecast_targets: Collection[str]) -> str | None:
    """The target that a file's name gives, for a table with no such column."""
    if found := _COVID_FILE.fullmatch(stem):
        return f"{found[1]} {found[2]}"
    return next((name for name in forecast_targets if stem.endswith(f"-{name}")), None)


def observations_in(
    table: Table, reading: Reading, named: str | None, counts_are: str | None
) -> pl.DataFrame:
    """The table's rows in `SCHEMA`. `named` is their target if no column says."""
    config, compared = reading.config, reading.strata.compared
    value = str(table.playing("value", *_VALUES))
    keys = region_keys(table, str(table.playing("region", *FORECAST_COLUMNS["region"])))
    if compared and compared not in SCENARIOS:
        keys = keys_within(keys, text_of(table, compared))
    columns = {"key": keys}
    if naming := reading.target_columns(table, *config.target_columns, *_TARGETS):
        names = text_of(table, *naming)
        columns["target"] = names.replace({name: folded(name) for name in names.unique()})
    if day := table.playing("date", *config.date_columns, *_DATES):
        columns["date"] = periods(table, day, step_called(counts_are) or _only_step(reading)).last
    if table.has("as_of"):
        columns["as_of"] = dates(table, "as_of")
    oracle = value == "oracle_value"
    if oracle:
        columns |= _outcome_columns(table, reading)
    used = [*known_columns(reading), *reading.conventions.roles.names(), compared]
    others = [name for name in table.frame.columns if name not in used]
    require_one_series(table, others, rows := pl.DataFrame(columns))
    covid = not naming and (named or "").lower().startswith("inc ")
    constants = {
        "target": folded(named or ANY_TARGET),
        "kind": "",
        "oracle": oracle,
        "standard": value in ("observation", "oracle_value"),
        "daily": not oracle and (covid or counts_are == "daily"),
    }
    rows = rows.with_columns(value=numbers(table, value, signed=True))
    return rows.select(
        name if name in rows else pl.lit(constants.get(name), dtype).alias(name)
        for name, dtype in SCHEMA.items()
    )


def _only_step(reading: Reading) -> Step | None:
    steps = {target.step for target in reading.config.targets.values()} - {None}
    return reading.time_step or (steps.pop() if len(steps) == 1 else None)


def _outcome_columns(table: Table, reading: Reading) -> dict[str, pl.Series]:
    """For a pmf or a cdf, an oracle's value is a 0 or a 1 for each category."""
    columns = {}
    if table.has("output_type"):
        kinds = text_of(table, "output_type").str.to_lowercase()
        columns["kind"] = kinds.set(~kinds.is_in(["pmf", "cdf"]), "")
        if (binned := columns["kind"] != "").any():
            categories = text_of(table.take(binned.arg_true()), "output_type_id")
            blank = pl.repeat(None, len(kinds), dtype=pl.String, eager=True)
            columns["category"] = blank.scatter(binned.arg_true(), categories)
    if table.has("horizon"):
        horizons = pl.Series(numbers(table, "horizon", signed=True), nan_to_null=True)
        columns["horizon"] = horizons.cast(pl.Int64, strict=False)
    if origin := table.playing("origin", *reading.forecast_names()["origin"]):
        columns["origin"] = periods(table, origin, _only_step(reading)).last
    return columns
