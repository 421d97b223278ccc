"""Whether counts are by day, week or month: what the user says, against what the dates show."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.regions.sources.count_layouts import Reports
from healthparity.regions.timeline import HOW_OFTEN, WEEK, Timeline, day_numbers, week_ends
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.tables.periods import Step, spacing, step_called

_USUAL_GAPS: dict[Step, tuple[int, int]] = {"week": (WEEK, WEEK), "month": (28, 31)}


def timeline_of(files: Sequence[Reports], names: str, counts_are: str | None) -> Timeline:
    """The periods of these files, from the first that has a row."""
    days = pl.concat([reports.rows["date"].unique() for reports in files]).unique().sort()
    labelled = {reports.step for reports in files if reports.step}
    own = any(reports.cumulative is None for reports in files)
    stated = step_called(counts_are) if own else None
    if len(labelled) > 1:
        raise InputError(f"{names} have periods of different lengths.", "Give files of one kind.")
    found = next(iter(labelled), None) or spacing(days) or stated or "day"
    # The dates of a line list are apart only for want of cases.
    if stated == "day" and not labelled and any(reports.listed for reports in files):
        found = "day"
    if stated and stated != found and not (stated == "week" and _same_weekday(days)):
        raise _mismatch(names, stated, found, days)
    step, first = stated or found, day_numbers(days[:1])
    if step == "week" and not _same_weekday(days):
        raise _mismatch(names, step, "day", days)
    if step == "week" and not labelled:
        said = (reports.dated_by_start for reports in files if reports.dated_by_start is not None)
        starts = next(said, week_ends(first)[0] != first[0])
        assume(f"{names}: each date is taken as the {'first' if starts else 'last'} day of a week.")
        first = first + (WEEK - 1) * starts
    if step == "month" and not labelled:
        assume(f"{names}: each date stands for its calendar month.")
    return Timeline.ending(first[0], step)


def require_daily(names: str, reported: Bools) -> None:
    """Refuse regions that each report once a week or a month, though on days of their own."""
    if reported.mean() > 1 / 3:
        return
    rows, days = np.nonzero(reported)
    gaps = np.diff(days)[np.diff(rows) == 0]
    for step, (least, most) in _USUAL_GAPS.items():
        if np.count_nonzero((gaps >= least) & (gaps <= most)) > max(0.8 * len(gaps), 2):
            raise _too_far_apart(names, step)


def _same_weekday(days: pl.Series) -> bool:
    return days.dt.weekday().n_unique() == 1


def _too_far_apart(names: str, step: Step) -> InputError:
    return InputError(
        f"{names}: the dates are a {step} apart, so the counts are not daily.",
        f"Use --counts-are {HOW_OFTEN[step]}, or --counts-are cumulative for running totals.",
    )


def _mismatch(names: str, stated: Step, found: Step, days: pl.Series) -> InputError:
    if stated == "day":
        return _too_far_apart(names, found)
    gaps = days.diff().dt.total_days()
    if found != "day":
        return InputError(
            f"{names}: the dates are a {found} apart, so the counts are not {HOW_OFTEN[stated]}.",
            f"Use --counts-are {HOW_OFTEN[found]}.",
        )
    odd = (gaps % WEEK != 0 if stated == "week" else gaps == gaps.min()).arg_true()[0]
    return InputError(
        f"{names} has rows for {days[odd - 1]} and {days[odd]}, which are not a {stated} apart.",
        f"Date every {stated} alike, or use --counts-are daily for daily counts.",
    )
