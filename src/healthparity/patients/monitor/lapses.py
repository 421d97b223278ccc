"""Rows that the charts cannot see: with no score, with no date, or no longer in the file."""

from collections.abc import Iterator

import numpy as np

from healthparity.parity.findings import SIGNAL, Finding, doubt, unjudged
from healthparity.parity.groups import MISSING, smallest_group
from healthparity.parity.verdicts import Margins
from healthparity.parity.wording.gaps import the_group
from healthparity.parity.wording.rounding import plural
from healthparity.patients.monitor.stream import BASELINE, Calendar, closing_looks, rows_by_look
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Ints

# So many standard errors, or so many people who were due, leave no room for chance at any look.
_SURE, _DUE = 5, 30
# Periods are joined up to this many times the smallest group, so that a lapse in them can be shown.
_JOINED = 3


def lapses(calendar: Calendar, dated: Sample, unscored: Bools) -> list[Finding]:
    """`dated` holds every row with a date, and `unscored` is of the whole table.

    Doubts come first, as the summary tells only one lapse.
    """
    looks, unscored = calendar.looks[dated.rows], unscored[dated.rows]
    n_looks, found = len(calendar.starts) + 1, list(_undated(calendar))
    for grouping in dated.with_overall:
        n, blank = rows_by_look(grouping, looks, n_looks, unscored)
        for group, name in enumerate(grouping.names):
            who, parts = the_group(grouping.attribute, name), {"attribute": grouping.attribute}
            if told := _unscored(calendar, n[group], blank[group], who):
                rest = "Find why: these patients were not screened."
                found.append(doubt(SIGNAL, told, rest, **parts, group=name, metric="unscored"))
            if name != MISSING and (told := _gone(calendar, n[group], n.sum(axis=0), who)):
                rest = "Check whether it is now coded otherwise, or no longer reaches the model."
                found.append(unjudged("group-gone", told, rest, **parts, group=name))
    return sorted(found, key=lambda finding: finding.verdict != "warning")


def _undated(calendar: Calendar) -> Iterator[Finding]:
    if (count := int((calendar.looks < 0).sum())) > Margins.difference * len(calendar.looks):
        lead = f"{count:,} of {len(calendar.looks):,} rows have no date, and so are on no chart."
        yield doubt("undated", lead, "Give them their dates.", rows=count)


def _unscored(calendar: Calendar, n: Ints, blank: Ints, who: str) -> str:
    """The periods in which far more rows lack a score than in the baseline, or the first run."""
    ends = [BASELINE, *closing_looks(n, _JOINED * smallest_group())]
    run = np.searchsorted(ends, np.arange(len(n)))
    rows, lacking = np.bincount(run, n), np.bincount(run, blank)
    first = int((rows > 0).argmax())
    usual = (lacking[first] + 1) / (rows[first] + 2)
    chance = _SURE * np.sqrt(usual * (1 - usual) * rows * (1 + rows / max(rows[first], 1)))
    far_more = lacking - usual * rows > np.maximum(chance, Margins.difference * rows)
    over = (far_more & (lacking >= smallest_group()))[run] & (n > 0)
    if not over.any():
        return ""
    return (
        f"In {plural(int(over.sum()), calendar.every)} from "
        f"{calendar.period(calendar.starts[over.argmax() - 1])} on, the model gave nothing for "
        f"{blank[over].sum() / n[over].sum():.0%} of the rows for {who}, against "
        f"{lacking[first] / rows[first]:.0%} at first."
    )


def _gone(calendar: Calendar, n: Ints, everyone: Ints, who: str) -> str:
    """A group that has had no row for as long as it should have had many."""
    last = int(np.flatnonzero(n).max(initial=BASELINE))
    due = n.sum() / max(everyone[: last + 1].sum(), 1) * everyone[last + 1 :].sum()
    # A few early rows, such as those of a misspelt group, are no rate to go by.
    if due < _DUE or n.sum() < smallest_group():
        return ""
    return (
        f"There are no rows for {who} from {calendar.period(calendar.starts[last])} on, where "
        f"about {float(f'{due:.2g}'):,.0f} were due."
    )
