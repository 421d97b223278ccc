"""Rows as they arrive: the look that each belongs to, and whose outcomes are still pending.

All that is settled here of a period follows from its own rows and the baseline's, so a longer file
changes none of it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.sample_columns import SampleColumns
from healthparity.runtime.arrays import Bools, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.stats.blocks import counted
from healthparity.stats.design import ratio
from healthparity.tables.binary import Binary
from healthparity.tables.periods import periods
from healthparity.tables.table import Table

BASELINE = 0
_STEPS = {"day": ("1d", 1096), "week": ("1w", 156), "month": ("1mo", 36), "quarter": ("1q", 12)}
_MOST_LOOKS = 2000
# How much larger a share of outcomes a period may lack than the baseline does.
_MORE_BLANK = 0.05


@dataclass(frozen=True)
class Calendar:
    """Each row's look: 0 in the baseline, then 1, 2 and so on, and -1 with no date.

    Attributes:
        every: The name of a period.
        until: The baseline's last day.
        looks: For each row of the table.
        starts: The first day of each look's period, from look 1 on.
        outcome_days: How long an outcome takes to be sure.
        too_recent: The rows whose outcomes cannot be sure yet.
    """

    every: str
    until: date | None
    looks: Ints
    starts: Sequence[date]
    outcome_days: int
    too_recent: Bools

    @classmethod
    def of(
        cls, table: Table, column: str, every: str, until: date | None, outcome_days: int
    ) -> "Calendar":
        """Weeks start on Monday. A baseline that ends within a period leaves the rest of it."""
        days, step = periods(table, column).first.alias("day"), _STEPS[every][0]
        first, last = days.min(), days.max()
        if not (isinstance(first, date) and isinstance(last, date)):
            raise InputError(f"{table.place(column)} has no dates.", "Choose another --date.")
        if until is not None and until < first:
            raise InputError(
                f"No row is in the baseline: {quoted(column)} starts on {first}.",
                "Choose a later --baseline-until.",
            )
        begins = first if until is None else until + timedelta(1)
        opens = pl.Series([begins]).dt.truncate(step)[0]
        starts = pl.date_range(opens, last, step, eager=True) if begins <= last else days.clear()
        if len(starts) > _MOST_LOOKS:
            raise InputError(
                f"{table.place(column)} runs to {last}, which is over {_MOST_LOOKS:,} {every}s "
                f"from {begins}.",
                "Correct any stray date, or choose a longer --every or a later baseline.",
            )
        edges = starts.clip(begins).to_physical().to_numpy()
        numbered = days.to_physical().fill_null(0).to_numpy()
        # There are far fewer days than rows.
        by_day = np.arange(numbered.min(), numbered.max() + 1)
        looks = np.searchsorted(edges, by_day, "right").astype(np.int16)[numbered - by_day[0]]
        looks[days.is_null().to_numpy()] = -1
        recent = (days > last - timedelta(outcome_days)).fill_null(False).to_numpy()
        return cls(every, until, looks, starts.clip(begins).to_list(), outcome_days, recent)

    @property
    def looks_in_three_years(self) -> int:
        """The default span."""
        return _STEPS[self.every][1]

    def period(self, start: date) -> str:
        """A period's name in a sentence."""
        return {
            "day": f"{start}",
            "week": f"the week of {start}",
            "month": f"{start:%B %Y}",
            "quarter": f"Q{(start.month + 2) // 3} {start.year}",
        }[self.every]


@dataclass(frozen=True)
class Stream:
    """Every row that has a date and a score.

    Attributes:
        calendar: Of the whole table.
        everyone: The groups and design of these rows, with no regard to who is too few to show.
        model: What it said of them.
        looks: The look of each.
        case: Whether each is one.
        pending: Whether its period's outcomes are still coming in.
        settled: Whether it has an outcome, and is not pending.
        so_far: The rows to audit, from a table without the pending ones.
        model_so_far: What it said of those.
        case_so_far: Whether each of those is one.
        growth: How many times as many those are as at the first look.
        dated: Every row that has a date, with or without a score.
        unscored: Which rows of the table have no score.
    """

    calendar: Calendar
    everyone: Sample
    model: Predictions
    looks: Ints
    case: Bools
    pending: Bools
    settled: Bools
    so_far: Sample
    model_so_far: Predictions
    case_so_far: Bools
    growth: float
    dated: Sample
    unscored: Bools

    @classmethod
    def of(
        cls,
        table: Table,
        truth: Binary,
        model: Predictions,
        lacking: Mapping[str, Bools],
        sampling: SampleColumns,
        calendar: Calendar,
    ) -> "Stream":
        """The reference is the largest group at the first look, so that it stays the same."""
        undated, (unscored,) = {"missing date": calendar.looks < 0}, lacking.values()
        everyone = sampling.unprotected(table, lacking := {**undated, **lacking})
        dated = sampling.unprotected(table, undated) if unscored.any() else everyone
        rows = everyone.rows
        looks, known = calendar.looks[rows], truth.known[rows]
        pending = _pending(everyone.with_overall, looks, known, calendar.too_recent[rows])
        if not (settled := known & ~pending).any():
            raise InputError(
                "Every period still lacks outcomes.",
                "Run it again when they are in, or add --baseline-until if some never come.",
            )
        used = np.flatnonzero(~everyone.in_table(pending))
        so_far = sampling.sample(
            table.take(pl.Series(used)) if pending.any() else table,
            {reason: applies[used] for reason, applies in lacking.items()},
            Binary(truth.yes[used], truth.known[used], truth.coding),
        )
        used = used[so_far.rows]
        first = calendar.looks[used] == calendar.looks[used].min()
        fixed = [
            replace(one, chosen_reference=one.names[one.take(first).reference])
            for one in so_far.groupings
        ]
        so_far = replace(so_far, groupings=fixed)
        own = (model.take(rows), looks, truth.yes[rows], pending, settled)
        audited = (so_far, model.take(used), truth.yes[used], 1 / first.mean())
        return cls(calendar, everyone, *own, *audited, dated, unscored)


def rows_by_look(grouping: Grouping, looks: Ints, n_looks: int, *subsets: Bools) -> list[Ints]:
    """By group and look: all the rows, and then those of each subset."""
    cells = grouping.codes.astype(np.intp) * n_looks + looks
    each = (cells, *(cells[rows] for rows in subsets))
    return [counted(own, grouping.n_groups * n_looks).reshape(-1, n_looks) for own in each]


def closing_looks(rows: Ints, fewest: int) -> Ints:
    """The looks after the baseline that each end a run of at least `fewest` rows.

    It looks only backwards, so that later rows move no earlier run.
    """
    closing, waiting = [], 0
    for look, count in enumerate(rows.tolist()[1:], 1):
        if (waiting := waiting + count) >= fewest:
            closing.append(look)
            waiting = 0
    return np.array(closing, dtype=int)


def _pending(groupings: Sequence[Grouping], looks: Ints, known: Bools, too_recent: Bools) -> Bools:
    """Cases are often known first, so a group's period counts only once nearly all of it is in.

    What is nearly all depends on the share of the baseline that never got an outcome.
    """
    pending, n_looks = np.zeros(len(looks), dtype=bool), int(looks.max()) + 1
    if known.all() and not too_recent.any():
        return pending
    for grouping in groupings:
        n, blank, recent = rows_by_look(grouping, looks, n_looks, ~known, too_recent)
        usual = ratio(blank[:, [BASELINE]], n[:, [BASELINE]], 0)
        allowed = n * usual + np.maximum(_MORE_BLANK * n, 2 * np.sqrt(n * usual * (1 - usual)))
        waiting = (blank > allowed) | (recent > 0)
        waiting[:, BASELINE] = False
        pending |= waiting[grouping.codes, looks]
    return pending
