"""A column that looks like follow-up time, in an audit that was not given --time."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, WriteUp
from healthparity.parity.findings import Finding, warning
from healthparity.parity.groups import FEWEST
from healthparity.parity.metrics.scores import AUC
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import quoted, typed
from healthparity.stats.blocks import thinned
from healthparity.stats.design import Design
from healthparity.stats.ranking import Ranking
from healthparity.tables.binary import Binary
from healthparity.tables.table import Table

_TIME = re.compile(
    r"^(time|t|years?|yrs|months?|weeks?|days?)$|^time|time$|follow.?up|surv.*(time|days|months|years)"
    r"|(^|[^a-z])(fu|fup|tte|py|pyrs|os|pfs|dfs|rfs)([^a-z]|$)|(days|months|years).?(to|until)[^a-z]"
    r"|(person|patient).?(years|days|months)|^aval$|^duration$",
    re.IGNORECASE,
)
# How surely a case's time must tend to be the shorter, for it to look like follow-up.
_LEAST_AUC = 0.6


def may_be_follow_up(heading: str) -> bool:
    """As `futime`, `TIMECVD` and `days_to_death` may."""
    return bool(_TIME.search(heading))


def ignored_follow_up(table: Table, truth: Binary, taken: Collection[str]) -> Analysis:
    """Follow-up stops at the event, so a column of it is shorter for cases, and is no date."""
    findings: list[Finding] = []
    for column in (name for name in table.frame.columns if may_be_follow_up(name)):
        cells = table.cells(column)
        if column in taken or cells.dtype.is_nested() or cells.dtype.is_temporal():
            continue
        times = _numbers(cells)
        rows = thinned(np.flatnonzero(truth.known & ~np.isnan(times)))
        if len(rows) < 2 * FEWEST or times[rows].min() < 0 or _like_years(times[rows]):
            continue
        everyone = np.zeros(len(rows), dtype=np.int16)
        shorter = AUC.estimate(Ranking.of(-times[rows], truth.yes[rows], everyone, 1, Design()))
        if shorter.low[0] > _LEAST_AUC:
            lead = (
                f"{quoted(column)} looks like follow-up time: if the model predicts an event by a "
                "set time, these figures are wrong, as they count later events and take people who "
                "left early as non-cases."
            )
            rest = f"If so, add --time {typed(column)}, --horizon and any --competing."
            findings = findings or [warning("follow-up-ignored", lead, rest, column=column)]
    return Analysis.untested(
        WriteUp(
            leading=findings,
            caveats=[one.lead for one in findings],
            next_steps=[one.rest for one in findings],
        )
    )


def _numbers(cells: pl.Series) -> Floats:
    """Nothing rests on this column, so whatever is no number is passed over."""
    text = cells if cells.dtype.is_numeric() else cells.cast(pl.String).str.replace(",", ".")
    return text.cast(pl.Float64, strict=False).to_numpy()


def _like_years(times: Floats) -> bool:
    return bool(times.min() >= 1900 and times.max() <= 2100)
