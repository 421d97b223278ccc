"""Files of counts, joined into one matrix of regions by days."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import polars as pl

from healthparity.regions.counts import Counts
from healthparity.regions.sources.count_layouts import MEASURES, Reports, read_reports
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.table import Conventions

MOST_DAYS = 7500
_LONGEST_SILENCE = 35


def read_counts(
    sources: Sequence[Source], conventions: Conventions, counts_are: str | None
) -> Counts:
    """Read and join files in any known layout. At least one must hold cases."""
    if not sources:
        raise InputError("There are no counts to read.", "Add --counts with a file.")
    files = [read_reports(source, conventions) for source in sources]
    if not any("cases" in reports.rows for reports in files):
        raise InputError(
            f"{files[0].source} holds deaths and no cases.", "Give the file of cases too."
        )
    return joined(files, counts_are)


def read_truth(
    sources: Sequence[Source],
    conventions: Conventions,
    counts_are: str | None,
    like: Counts,
    days: slice,
) -> Counts | None:
    """True cases, for the regions and days of `like`. They must cover the window."""
    if not sources:
        return None
    truth = read_counts(sources, conventions, counts_are)
    shift = (like.start - truth.start).days
    if days.start + shift < 0 or days.stop + shift > truth.days:
        raise InputError(
            f"The true counts cover {truth.start} to {truth.day(truth.days - 1)}, and the window "
            f"is {like.day(days.start)} to {like.day(days.stop - 1)}.",
            "Narrow the window with --start and --end.",
        )
    # Before its first day the truth is unknown. Its first step is carried back, for 7-day means.
    wanted, cases = np.arange(days.stop) + shift, truth.on(like.keys).cases
    cases = cases[:, np.maximum(wanted, 0)] + truth.daily(cases[:, :2])[:, :1] * np.minimum(
        wanted, 0
    )
    return Counts(
        like.keys,
        like.start,
        cases,
        np.full(cases.shape, np.nan),
        truth.from_zero and not shift,
        truth.stops,
    )


def joined(files: Sequence[Reports], counts_are: str | None) -> Counts:
    """Running totals by region and day. The files must be all daily or all cumulative."""
    kinds = {_is_cumulative(reports, counts_are) for reports in files}
    names = listing(dict.fromkeys(reports.source for reports in files))
    if len(kinds) > 1:
        raise InputError(f"{names} mix daily and cumulative counts.", "Give files of one kind.")
    cumulative = kinds.pop()
    keys = pl.concat([reports.regions["key"] for reports in files]).drop_nulls().unique().sort()
    frames = [_among(reports, keys) for reports in files]
    having = {m: [f.select("region", "date", m) for f in frames if m in f] for m in MEASURES}
    rows = {measure: pl.concat(parts) for measure, parts in having.items() if parts}
    start, days = _span(names, [frame["date"].unique().sort() for frame in rows.values()])
    spellings = {key: code for reports in files for key, code in reports.by_key("code").items()}
    states = {key: state for reports in files for key, state in reports.by_key("state").items()}
    shown = [spellings.get(key, key) for key in keys]
    matrices = {measure: np.full((len(keys), days), np.nan) for measure in MEASURES}
    stops: dict[str, date] = {}
    reported = {}
    for measure, frame in rows.items():
        matrix = _matrix(names, frame, shown, start, days)
        reported[measure] = ~np.isnan(matrix)
        for row, day in _stops(matrix).items():
            stops[keys[row]] = min(start + timedelta(day), stops.get(keys[row], date.max))
        matrices[measure] = _filled(names, measure, matrix, cumulative)
    if any(reports.cumulative is None for reports in files):
        _check_kind(names, matrices["cases"], cumulative)
    return Counts(
        keys.to_list(),
        start,
        matrices["cases"],
        matrices["deaths"],
        not cumulative,
        stops,
        states,
        reported,
        spellings,
    )


def _among(reports: Reports, keys: pl.Series) -> pl.DataFrame:
    """The rows, with each `region` as a place among these keys."""
    lookup = reports.regions["key"].cast(pl.Enum(keys)).to_physical().fill_null(0).cast(pl.Int32)
    return reports.rows.with_columns(region=lookup.to_numpy()[reports.rows["region"].to_numpy()])


def _is_cumulative(reports: Reports, counts_are: str | None) -> bool:
    if reports.cumulative is not None:
        return reports.cumulative
    if counts_are is None:
        raise InputError(
            f"{reports.source} does not say whether its counts are daily or running totals.",
            "Add --counts-are daily or --counts-are cumulative.",
        )
    return counts_are == "cumulative"


def _span(names: str, days_of_each: Sequence[pl.Series]) -> tuple[date, int]:
    for days in days_of_each:
        silence = days.diff().dt.total_days().fill_null(0)
        if silence.to_numpy().max() > _LONGEST_SILENCE:
            after = int(silence.to_numpy().argmax())
            raise InputError(
                f"{names}: no region has a row between {days[after - 1]} and {days[after]}.",
                "Add the missing file, or correct that date.",
            )
    if len({(days[0], days[-1]) for days in days_of_each}) > 1:
        spans = listing(f"{days[0]} to {days[-1]}" for days in days_of_each)
        raise InputError(
            f"{names}: cases and deaths cover {spans}.", "Give both for the same days."
        )
    first, last = days_of_each[0][0], days_of_each[0][-1]
    if (last - first).days >= MOST_DAYS:
        raise InputError(f"{names} covers over {MOST_DAYS:,} days.", "Give a shorter period.")
    return first, (last - first).days + 1


def _matrix(names: str, rows: pl.DataFrame, shown: Sequence[str], start: date, days: int) -> Floats:
    day = pl.col("date").to_physical() - pl.lit(start).to_physical()
    cell = pl.col("region").cast(pl.Int64) * days + day
    cells = rows.lazy().select(cell).collect().to_series().to_numpy()
    if len(repeated := np.flatnonzero(np.bincount(cells) > 1)):
        row, lag = divmod(int(repeated[0]), days)
        raise InputError(
            f"{names}: region {quoted(shown[row])} has several rows for {start + timedelta(lag)} "
            f"({len(repeated):,} region-days are repeated in all).",
            "Keep one row for each region and day, and give each file once.",
        )
    matrix = np.full(len(shown) * days, np.nan)
    matrix[cells] = rows.to_series(2).to_numpy()
    return matrix.reshape(len(shown), days)


def _stops(matrix: Floats) -> dict[int, int]:
    """Where rows that came nearly every day cease. A table that omits its zeros has no such end."""
    known = ~np.isnan(matrix)
    first, end = known.argmax(axis=1), known.shape[1] - known[:, ::-1].argmax(axis=1)
    regular = known.sum(axis=1) >= np.maximum(0.9 * (end - first), 14)
    return {row: int(end[row]) for row in np.flatnonzero(regular & (end < known.shape[1])).tolist()}


def _filled(names: str, measure: str, matrix: Floats, cumulative: bool) -> Floats:
    """Running totals: zero before a region's first row, and carried over its gaps."""
    known = ~np.isnan(matrix)
    begun = np.logical_or.accumulate(known, axis=1)
    if gaps := np.count_nonzero(begun & ~known):
        assume(
            f"{names}: {gaps:,} region-days have no count of {measure}, and were taken to add none."
        )
    matrix = np.where(known, matrix, 0)
    if cumulative:
        latest = np.maximum.accumulate(np.where(known, np.arange(matrix.shape[1]), 0), axis=1)
        matrix = np.take_along_axis(matrix, latest, axis=1)
    else:
        matrix = matrix.cumsum(axis=1)
    matrix[~begun[:, -1]] = np.nan
    return matrix


def _check_kind(names: str, running: Floats, cumulative: bool) -> None:
    """Running totals seldom fall, and daily counts often do."""
    given = running if cumulative else np.diff(running, axis=1, prepend=0)
    steps = np.diff(given, axis=1)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if cumulative and falls > 20 and falls > 0.25 * (rises + falls):
        raise InputError(
            f"{names}: cases fall from one day to the next {falls:,} times and rise {rises:,} "
            "times, so they are not running totals.",
            "Use --counts-are daily.",
        )
    if not cumulative and rises > 200 and falls < 0.02 * rises:
        raise InputError(
            f"{names}: cases rise from one day to the next {rises:,} times and fall {falls:,} "
            "times, so they are running totals.",
            "Use --counts-are cumulative.",
        )
