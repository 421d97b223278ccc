"""Files of counts, joined into one matrix of regions by days, weeks or months."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from healthparity.regions.counts import Counts
from healthparity.regions.sources.count_layouts import MEASURES, Reports, read_reports
from healthparity.regions.sources.steps import require_daily, timeline_of
from healthparity.regions.sources.true_counts import AS_A_SURVEY, aligned
from healthparity.regions.timeline import HOW_OFTEN, Timeline, as_date, day_number, day_numbers
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.periods import Step
from healthparity.tables.table import Conventions

MOST_PERIODS = 7500
_LONGEST_SILENCE, _LONGEST_PAUSE = 35, 400


def read_counts(
    sources: Sequence[Source],
    conventions: Conventions,
    counts_are: str | None,
    *,
    of_truth: bool = False,
) -> Counts:
    """Read and join files in any known layout. At least one must hold cases."""
    if not sources:
        raise InputError("There are no counts to read.", "Add --counts with a file.")
    files = [read_reports(source, conventions, counts_are) for source in sources]
    conventions.roles.require_found("date", "cases", "deaths")
    if not any("cases" in reports.rows for reports in files):
        raise InputError(
            f"{files[0].source} holds deaths and no cases.",
            "Give the file of cases too, or name their column with --column cases=NAME.",
        )
    return joined(files, counts_are, of_truth=of_truth)


def read_truth(
    sources: Sequence[Source],
    conventions: Conventions,
    counts_are: str | None,
    like: Counts,
    window: slice,
) -> Counts | None:
    """True cases, for the regions and periods of `like`. They must cover the window."""
    if not sources:
        return None
    try:
        truth = read_counts(sources, conventions, counts_are, of_truth=True)
    except InputError as error:
        raise InputError(error.problem, f"{error.remedy} {AS_A_SURVEY}") from error
    return aligned(truth.on(like.keys), like, window)


def joined(files: Sequence[Reports], counts_are: str | None, *, of_truth: bool = False) -> Counts:
    """Running totals by region and period. The files must be all cumulative, or none."""
    names = listing(dict.fromkeys(reports.source for reports in files))
    timeline = timeline_of(files, names, counts_are)
    kinds = {is_cumulative(r.source, r.cumulative, counts_are, timeline.step) for r in files}
    if len(kinds) > 1:
        raise InputError(f"{names} mix new counts and running totals.", "Give files of one kind.")
    cumulative = kinds.pop()
    complete = all(reports.listed for reports in files) and not cumulative
    keys = pl.concat([reports.regions["key"] for reports in files]).drop_nulls().unique().sort()
    frames = [_among(reports, keys) for reports in files]
    having = {m: [f.select("region", "date", m) for f in frames if m in f] for m in MEASURES}
    rows = {measure: pl.concat(parts) for measure, parts in having.items() if parts}
    dates = [frame["date"].unique().sort() for frame in rows.values()]
    periods = _span(names, dates, timeline, complete)
    spellings = {key: code for reports in files for key, code in reports.by_key("code").items()}
    states = {key: state for reports in files for key, state in reports.by_key("state").items()}
    shown = [spellings.get(key, key) for key in keys]
    matrices = {measure: np.full((len(keys), periods), np.nan) for measure in MEASURES}
    stops: dict[str, date] = {}
    reported = {}
    for measure, frame in rows.items():
        matrix = _matrix(names, frame, shown, timeline, periods, 0 if complete else np.nan)
        reported[measure] = ~np.isnan(matrix)
        for row, period in _stops(matrix).items():
            day = as_date(int(timeline.ends(period)))
            stops[keys[row]] = min(day, stops.get(keys[row], date.max))
        _note_gaps(names, measure, reported[measure], timeline.step, cumulative, of_truth)
        matrices[measure] = _filled(matrix, cumulative)
    own = any(reports.cumulative is None for reports in files)
    if own and timeline.step == "day" and not cumulative:
        require_daily(names, np.logical_or.reduce(list(reported.values())))
    _refuse_restarts(names, matrices["cases"], cumulative, timeline)
    _check_kind(names, matrices["cases"], cumulative, timeline.step, own)
    return Counts(
        keys.to_list(),
        timeline,
        matrices["cases"],
        matrices["deaths"],
        not cumulative,
        stops,
        states,
        reported,
        spellings,
        all(reports.populated for reports in files),
    )


def _among(reports: Reports, keys: pl.Series) -> pl.DataFrame:
    """The rows, with each `region` as a place among these keys."""
    lookup = reports.regions["key"].cast(pl.Enum(keys)).to_physical().fill_null(0).cast(pl.Int32)
    return reports.rows.with_columns(region=lookup.to_numpy()[reports.rows["region"].to_numpy()])


def is_cumulative(source: str, declared: bool | None, counts_are: str | None, step: Step) -> bool:
    """What the layout has `declared`, or else what the user says."""
    if declared is not None:
        return declared
    if counts_are is None:
        raise InputError(
            f"{source} does not say whether its counts are {HOW_OFTEN[step]} or running totals.",
            f"Add --counts-are {HOW_OFTEN[step]} or --counts-are cumulative.",
        )
    return counts_are == "cumulative"


def _span(names: str, days_of_each: Sequence[pl.Series], timeline: Timeline, complete: bool) -> int:
    # Weeks and months with no row are not taken as zero, and many series pause out of season.
    longest = _LONGEST_SILENCE if timeline.step == "day" and not complete else _LONGEST_PAUSE
    for days in days_of_each:
        silence = days.diff().dt.total_days().fill_null(0)
        if silence.to_numpy().max() > longest:
            after = int(silence.to_numpy().argmax())
            raise InputError(
                f"{names}: no region has a row between {days[after - 1]} and {days[after]}.",
                "Add the missing file, or correct that date.",
            )
    if len({(days[0], days[-1]) for days in days_of_each}) > 1 and not complete:
        spans = listing(f"{days[0]} to {days[-1]}" for days in days_of_each)
        raise InputError(
            f"{names}: cases and deaths cover {spans}.", "Give both for the same days."
        )
    periods = int(timeline.holding(day_number(max(days[-1] for days in days_of_each)))) + 1
    if periods > MOST_PERIODS:
        raise InputError(
            f"{names} covers over {MOST_PERIODS:,} {timeline.step}s.", "Give a shorter period."
        )
    return periods


def _matrix(
    names: str,
    rows: pl.DataFrame,
    shown: Sequence[str],
    timeline: Timeline,
    periods: int,
    absent: float,
) -> Floats:
    cells = rows["region"].to_numpy().astype(np.int64) * periods
    cells += timeline.holding(day_numbers(rows["date"]))
    if len(repeated := np.flatnonzero(np.bincount(cells) > 1)):
        row, period = divmod(int(repeated[0]), periods)
        day, step = as_date(int(timeline.ends(period))), timeline.step
        raise InputError(
            f"{names}: region {quoted(shown[row])} has several rows for "
            f"{day if step == 'day' else f'the {step} to {day}'} "
            f"({len(repeated):,} region-{step}s are repeated in all).",
            f"Keep one row for each region and {step}, and give each file once. To add up a line "
            "list, or rows by age or sex, add --line-list sum.",
        )
    matrix = np.full(len(shown) * periods, absent, dtype=float)
    matrix[cells] = rows.to_series(2).to_numpy()
    return matrix.reshape(len(shown), periods)


def _stops(matrix: Floats) -> dict[int, int]:
    """Where regular rows cease. A table that omits its zeros has no such end."""
    known = ~np.isnan(matrix)
    first, end = known.argmax(axis=1), known.shape[1] - known[:, ::-1].argmax(axis=1)
    regular = known.sum(axis=1) >= np.maximum(0.9 * (end - first), 14)
    return {row: int(end[row]) for row in np.flatnonzero(regular & (end < known.shape[1])).tolist()}


def _note_gaps(
    names: str, measure: str, known: Bools, step: Step, cumulative: bool, of_truth: bool
) -> None:
    begun = np.logical_or.accumulate(known, axis=1)
    if of_truth or (step != "day" and not cumulative):
        begun = begun[:, -1:]
    if not (gaps := np.count_nonzero(begun & ~known)):
        return
    lacking = f"{names}: {gaps:,} region-{step}s have no count of {measure}"
    advice = "" if cumulative else " If no row means no case, add --line-list sum."
    if of_truth and measure == "cases":
        assume(f"{lacking}. No forecast that rests on them is scored.{advice}")
    elif step == "day" or measure == "deaths":
        assume(f"{lacking}, and were taken to add none.")
    else:
        assume(f"{lacking}. They add none to a total, and no forecast of them is scored.{advice}")


def _filled(matrix: Floats, cumulative: bool) -> Floats:
    """Running totals: zero before a region's first row, and carried over its gaps."""
    known = ~np.isnan(matrix)
    matrix = np.where(known, matrix, 0)
    if cumulative:
        latest = np.maximum.accumulate(np.where(known, np.arange(matrix.shape[1]), 0), axis=1)
        matrix = np.take_along_axis(matrix, latest, axis=1)
    else:
        matrix = matrix.cumsum(axis=1)
    matrix[~known.any(axis=1)] = np.nan
    return matrix


def _refuse_restarts(names: str, running: Floats, cumulative: bool, timeline: Timeline) -> None:
    """Totals for the year or season so far are neither new counts nor running totals."""
    given = np.nan_to_num(running if cumulative else np.diff(running, axis=1, prepend=0))
    steps, totals = np.diff(given, axis=1), given.sum(axis=0)
    restarts = totals[1:] < totals[:-1] / 2
    rises, falls = (np.count_nonzero(way * steps[:, ~restarts] > 0) for way in (1, -1))
    if restarts.any() and restarts.mean() < 0.1 and rises > 20 and falls < 0.02 * rises:
        day = as_date(int(timeline.ends(int(restarts.argmax()) + 1)))
        raise InputError(
            f"{names}: cases only rise, until they start again on {day}, as totals for the year so "
            "far do.",
            f"Give each {timeline.step}'s new cases, or totals that never start again.",
        )


def _check_kind(names: str, running: Floats, cumulative: bool, step: Step, own: bool) -> None:
    """Running totals seldom fall, and new counts often do."""
    as_own = "" if own else ", and --column region=NAME to read it as a table of your own"
    given = running if cumulative else np.diff(running, axis=1, prepend=0)
    steps = np.diff(given, axis=1)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if cumulative and falls > 20 and falls > 0.25 * (rises + falls):
        raise InputError(
            f"{names}: cases fall from one {step} to the next {falls:,} times and rise {rises:,} "
            "times, so they are not running totals.",
            f"Use --counts-are {HOW_OFTEN[step]}{as_own}.",
        )
    if not cumulative and rises > 200 and falls < 0.02 * rises:
        raise InputError(
            f"{names}: cases rise from one {step} to the next {rises:,} times and fall {falls:,} "
            "times, so they are running totals.",
            f"Use --counts-are cumulative{as_own}.",
        )
