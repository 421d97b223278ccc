"""When each forecast was made, the period that it is for, and how many steps lie between."""

import re
from collections.abc import Mapping

import polars as pl

from healthparity.regions.sources.hub_columns import Reading, text_of
from healthparity.regions.sources.hub_strata import SCENARIOS
from healthparity.regions.sources.hub_targets import DAILY, step_named
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume
from healthparity.tables.numbers import numbers
from healthparity.tables.periods import Step, periods
from healthparity.tables.table import Table, is_text

# The COVID-19 Forecast Hub's targets, and the European scenario hub's horizons.
_AHEAD = re.compile(r"(-?\d{1,4}) (wk|day) ahead (.+)")
_IN_WEEKS = r"^(-?\d{1,4}) wk$"
_SUNDAY = 7
_STEP = pl.col("step")
ASK_FOR_STEP = "Add --time-step day, --time-step week or --time-step month."


def timed(
    heads: Table, columns: Mapping[str, str], written: pl.Series, reading: Reading
) -> pl.DataFrame:
    """The target, step, origin, end and horizon of each row. A seasonal target has no end."""
    targets = pl.DataFrame(
        [(name, *_target(name, reading)) for name in written.unique()],
        {"written": pl.String, "target": pl.String, "step": pl.String, "horizon": pl.Int64},
        orient="row",
    )
    rows = targets[written.cast(pl.Enum(targets["written"])).to_physical()].drop("written")
    steps = targets["step"].unique()
    expected = steps[0] if len(steps) == 1 else None
    no_date = pl.lit(None, pl.Date)
    rows = rows.with_columns(origin=no_date, end=no_date)
    if "horizon" in columns:
        rows = _with_horizons(rows, heads, columns["horizon"])
    if "date" in columns:
        ends = periods(heads, columns["date"], expected)
        rows = rows.with_columns(end=ends.last, step=pl.lit(ends.step) if ends.step else _STEP)
    elif "horizon" not in columns and not all(
        reading.config.target(name).seasonal for name in targets["target"]
    ):
        raise InputError(
            f"{heads.name} has neither a target_end_date nor a horizon column.",
            "Add one, or name yours with --column date=NAME or --column horizon=NAME.",
        )
    if "origin" not in columns:
        return _with_horizon(_with_origins(rows, heads.name))
    made = periods(heads, columns["origin"], expected)
    origin = made.last
    heads.refuse(columns["origin"], origin.is_null(), "so the forecast has no date", "Fill it in.")
    rows = rows.with_columns(_STEP.fill_null(pl.lit(made.step, pl.String)), origin=origin)
    if rows["step"].has_nulls():
        rows = rows.with_columns(_STEP.fill_null(_step_between_horizons()))
    return _with_horizon(_with_ends(rows, heads) if rows["end"].has_nulls() else rows)


def _target(written: str, reading: Reading) -> tuple[str, Step | None, int | None]:
    if found := _AHEAD.fullmatch(written):
        daily = found[2] == "day"
        return found[3] + DAILY * daily, "day" if daily else "week", int(found[1])
    step = reading.time_step or reading.config.target(written).step or step_named(written)
    return written, step, None


def _with_horizons(rows: pl.DataFrame, heads: Table, column: str) -> pl.DataFrame:
    cells = heads.column(column)
    if is_text(cells) and cells.cast(pl.String).str.contains(_IN_WEEKS).all(ignore_nulls=False):
        weeks = text_of(heads, column).str.extract(_IN_WEEKS).cast(pl.Int64)
        return rows.with_columns(horizon=weeks, step=pl.lit("week"))
    given = pl.Series(numbers(heads, column, signed=True), nan_to_null=True)
    odd = (given % 1 != 0) | (given.abs() > 9999)
    heads.refuse(column, odd, "which is no horizon", "Give a whole number.")
    return rows.with_columns(pl.col("horizon").fill_null(given.cast(pl.Int64)))


def _step_between_horizons() -> pl.Expr:
    """A file that has both dates and horizons shows how long a horizon is."""

    def span(column: pl.Expr) -> pl.Expr:
        return (column.max() - column.min()).over("target", "origin")

    horizons = span(pl.col("horizon"))
    days = span(pl.col("end").cast(pl.Int64)) / pl.when(horizons > 0).then(horizons)
    least, most = days.min().over("target"), days.max().over("target")
    steps = {"day": (1, 1), "week": (7, 7), "month": (28, 31)}
    return pl.coalesce(
        pl.when(least >= low, most <= high).then(pl.lit(step))
        for step, (low, high) in steps.items()
    )


def _moved(day: pl.Expr, steps: pl.Expr) -> pl.Expr:
    months = day.dt.offset_by(pl.format("{}mo", steps))
    return (
        pl.when(_STEP == "month")
        .then(pl.when(day == day.dt.month_end()).then(months.dt.month_end()).otherwise(months))
        .otherwise(day + pl.duration(days=steps * pl.when(_STEP == "day").then(1).otherwise(7)))
    )


def _with_ends(rows: pl.DataFrame, heads: Table) -> pl.DataFrame:
    """The hubverse's rule is origin + horizon * step."""
    open_ = pl.col("end").is_null() & pl.col("horizon").is_not_null()
    end = _moved(pl.col("origin"), pl.col("horizon"))
    if any(map(heads.has, SCENARIOS)):
        # The Scenario Modeling Hubs' origin is the first day of the first week.
        sunday = open_ & (pl.col("origin").dt.weekday() == _SUNDAY)
        sunday &= _STEP.fill_null("week") == "week"
        if rows.select(sunday.any()).item():
            assume("A scenario's first week runs from its origin, a Sunday, to the next Saturday.")
        rows = rows.with_columns(step=pl.when(sunday).then(pl.lit("week")).otherwise(_STEP))
        end -= pl.duration(days=sunday.cast(pl.Int64))
    if len(unknown := rows.filter(open_, _STEP.is_null())):
        raise InputError(
            f"{heads.name} has no target_end_date for {quoted(unknown['target'][0])}, and nothing "
            "says whether its horizon counts days, weeks or months.",
            ASK_FOR_STEP,
        )
    return rows.with_columns(pl.col("end").fill_null(end))


def _with_origins(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """A table of periods with no origin is as CHAP writes it."""
    if rows["step"].has_nulls() or rows["end"].has_nulls():
        raise InputError(
            f"{name} does not say when its forecasts were made.",
            "Add a column origin_date, or name yours with --column origin=NAME.",
        )
    end, horizon = pl.col("end"), pl.col("horizon")
    if rows["horizon"].has_nulls():
        assume("Forecasts with no origin were taken to be made as their file's first period began.")
        before = _moved(end.min().over("target"), pl.lit(-1))
    else:
        first = 0 if (rows["horizon"] == 0).any() else 1
        assume(f"Forecasts with no origin were taken to be made as horizon {first} began.")
        before = _moved(end, first - 1 - horizon)
    return rows.with_columns(origin=before + pl.duration(days=1))


def _with_horizon(rows: pl.DataFrame) -> pl.DataFrame:
    """Where none is given, the period that ends first after the origin has horizon 1."""
    if not rows["horizon"].has_nulls():
        return rows
    end, origin = pl.col("end"), pl.col("origin")
    days = (end - origin).dt.total_days()
    months = (end.dt.year() - origin.dt.year()) * 12 + end.dt.month() - origin.dt.month()
    steps = (
        pl.when(_STEP == "month")
        .then(months + ((end.dt.day() > origin.dt.day()) & (origin != origin.dt.month_end())))
        .when(_STEP == "day")
        .then(days)
        .otherwise((days / 7).ceil())
    )
    return rows.with_columns(pl.col("horizon").fill_null(steps.cast(pl.Int64)))
