"""Rows that the charts cannot see: with no score, with no date, or no longer in the file."""

from collections.abc import Iterator

import numpy as np

from healthparity.parity.findings import SIGNAL, Finding, doubt, unjudged
from healthparity.parity.groups import MISSING, OVERALL, smallest_group
from healthparity.parity.verdicts import Margins
from healthparity.parity.wording.gaps import the_group
from healthparity.parity.wording.rounding import plural
from healthparity.patients.monitor.stream import BASELINE, Calendar
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Ints
from healthparity.stats.blocks import counted

# So many standard errors, or so many people who were due, leave no room for chance at any look.
_SURE, _DUE = 5, 30


def lapses(calendar: Calendar, dated: Sample, unscored: Bools) -> list[Finding]:
    """`dated` holds every row with a date, and `unscored` is of the whole table."""
    looks, unscored = calendar.looks[dated.rows], unscored[dated.rows]
    n_looks, found = len(calendar.starts) + 1, list(_undated(calendar))
    for grouping in dated.with_overall:
        cells = grouping.codes.astype(np.intp) * n_looks + looks
        n, blank = (
            counted(own, grouping.n_groups * n_looks).reshape(-1, n_looks)
            for own in (cells, cells[unscored])
        )
        for group, name in enumerate(grouping.names):
            overall, parts = grouping.attribute == OVERALL, {"attribute": grouping.attribute}
            who = "everyone" if overall else the_group(grouping.attribute, name)
            if told := _unscored(calendar, n[group], blank[group], who):
                rest = "Find why: these patients were not screened."
                found.append(doubt(SIGNAL, told, rest, **parts, group=name, metric="unscored"))
            if name != MISSING and (told := _gone(calendar, n[group], n.sum(axis=0), who)):
                rest = "Check whether it is now coded otherwise, or no longer reaches the model."
                found.append(unjudged("group-gone", told, rest, **parts, group=name))
    return found


def _undated(calendar: Calendar) -> Iterator[Finding]:
    if (count := int((calendar.looks < 0).sum())) > Margins.difference * len(calendar.looks):
        lead = f"{count:,} of {len(calendar.looks):,} rows have no date, and so are on no chart."
        yield doubt("undated", lead, "Give them their dates.", rows=count)


def _unscored(calendar: Calendar, n: Ints, blank: Ints, who: str) -> str:
    """The periods in which far more rows lack a score than in the baseline, or the first look."""
    first = int((n > 0).argmax())
    usual = (blank[first] + 1) / (n[first] + 2)
    chance = _SURE * np.sqrt(usual * (1 - usual) * n * (1 + n / max(n[first], 1)))
    excess = blank - usual * n
    over = (excess > np.maximum(chance, Margins.difference * n)) & (blank >= smallest_group())
    if not over.any():
        return ""
    return (
        f"In {plural(int(over.sum()), calendar.every)} from "
        f"{calendar.period(calendar.starts[over.argmax() - 1])} on, the model gave nothing for "
        f"{blank[over].sum() / n[over].sum():.0%} of the rows for {who}, against "
        f"{blank[first] / n[first]:.0%} at first."
    )


def _gone(calendar: Calendar, n: Ints, everyone: Ints, who: str) -> str:
    """A group that has had no row for as long as it should have had many."""
    last = int(np.flatnonzero(n).max(initial=BASELINE))
    due = n.sum() / max(everyone[: last + 1].sum(), 1) * everyone[last + 1 :].sum()
    if due < _DUE:
        return ""
    return (
        f"There are no rows for {who} from {calendar.period(calendar.starts[last])} on, where "
        f"about {float(f'{due:.2g}'):,.0f} were due."
    )
