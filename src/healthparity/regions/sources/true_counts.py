"""True infections to score forecasts against. A period with no count is unknown, and never zero."""

from dataclasses import replace

import numpy as np

from healthparity.regions.counts import Counts
from healthparity.regions.timeline import WEEK
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume

AS_A_SURVEY = (
    "--truth takes a count for every period. If this is a survey, give it as --survey, with the "
    "columns region, date and prevalence."
)
# With fewer periods of reported cases than this, a region's truth may be thin by chance.
_FEWEST_PERIODS = 6


def aligned(truth: Counts, like: Counts, window: slice) -> Counts:
    """On the timeline of `like`, whose regions it already has. It must cover the window."""
    shift = int(truth.timeline.holding(like.timeline.first_day))
    if truth.step != like.step or truth.first_day(shift) != like.start:
        raise InputError(
            f"The true counts are by {truth.step} from {truth.start}, and the reported ones by "
            f"{like.step} from {like.start}.",
            f"Give both for the same periods. {AS_A_SURVEY}",
        )
    if window.start + shift < 0 or window.stop + shift > truth.periods:
        raise InputError(
            f"The true counts cover {truth.start} to {truth.day(truth.periods - 1)}, and the "
            f"window is {like.first_day(window.start)} to {like.day(window.stop - 1)}.",
            f"Narrow the window with --start and --end. {AS_A_SURVEY}",
        )
    sparse = _sparse(truth, like, window, shift)
    truth = replace(truth, cases=np.where(sparse[:, None], np.nan, _bridged(truth)))
    # Before its first day the truth is unknown. Its first step is carried back, for 7-day means.
    wanted = np.arange(window.stop) + shift
    known, first_step = np.maximum(wanted, 0), truth.new(truth.cases[:, :2])[:, :1]
    cases = truth.cases[:, known] + first_step * np.minimum(wanted, 0)
    return Counts(
        like.keys,
        like.timeline,
        cases,
        np.full(cases.shape, np.nan),
        truth.from_zero and not shift,
        truth.stops,
        reported={"cases": ~_unknown(truth)[:, known]},
    )


def _sparse(truth: Counts, like: Counts, window: slice, shift: int) -> Bools:
    """The regions with infections in far fewer periods than they have reported cases.

    This finds a survey whether the periods between its rounds are absent, zero or repeated.
    """
    own = slice(window.start + shift, window.stop + shift)
    true, reported = (
        np.count_nonzero(counts.new(counts.cases)[:, periods] > 0, axis=1)
        for counts, periods in ((truth, own), (like, window))
    )
    # A truth that stops early is left out for that reason.
    judged = np.isfinite(truth.cases[:, 0]) & ~truth.stopped_by(like.day(window.stop - 1))
    judged &= reported >= _FEWEST_PERIODS
    sparse = judged & (2 * true < reported)
    if 2 * sparse.sum() > judged.sum():
        raise InputError(
            f"The true counts have new infections in {true[sparse].sum():,} region-{like.step}s, "
            f"and cases were reported there in {reported[sparse].sum():,}.",
            AS_A_SURVEY,
        )
    if sparse.any():
        assume(
            f"The true counts of {sparse.sum():,} regions were not used, as they have infections "
            f"in under half as many {like.step}s as cases were reported. {AS_A_SURVEY}"
        )
    return np.asarray(sparse)


def _bridged(truth: Counts) -> Floats:
    """Running totals, with a straight line over each gap, for what adds up across one."""
    has = truth.reported["cases"]
    values = truth.new(truth.cases) if truth.from_zero else truth.cases.copy()
    for row in np.flatnonzero(has.any(axis=1) & ~has.all(axis=1)):
        known = np.flatnonzero(has[row])
        values[row] = np.interp(np.arange(truth.periods), known, values[row, known])
    return values.cumsum(axis=1) if truth.from_zero else values


def _unknown(truth: Counts) -> Bools:
    """The periods whose new infections, or their 7-day mean, rest on a count that is missing."""
    lacking = ~truth.reported["cases"]
    span = WEEK if truth.step == "day" else 1
    unknown = lacking.copy()
    for back in range(1, span) if truth.from_zero else [span]:
        unknown[:, back:] |= lacking[:, :-back]
    return unknown
