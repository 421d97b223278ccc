"""Accounting for every row: each is used, or excluded for one reason."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding
from healthparity.parity.groups import OVERALL, Grouping
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import listing

EXCLUDED = pl.Schema(
    {"reason": pl.String(), "attribute": pl.String(), "group": pl.String(), "count": pl.Int64()}
)


def exclude(reasons: Mapping[str, Bools], by: Sequence[Grouping]) -> tuple[Bools, pl.DataFrame]:
    """The rows to keep, and the `excluded` table. A row counts under the first reason it has."""
    kept = np.ones(len(by[0].codes), dtype=bool)
    rows = []
    for reason, applies in reasons.items():
        if (dropped := kept & applies).any():
            kept &= ~applies
            rows.append((reason, OVERALL, "all", int(dropped.sum())))
            for grouping in (one for one in by if one.attribute != OVERALL):
                counts = grouping.take(dropped).counts
                pairs = zip(grouping.names, counts.tolist(), strict=True)
                rows += [(reason, grouping.attribute, name, n) for name, n in pairs if n]
    return kept, pl.DataFrame(rows, schema=EXCLUDED, orient="row")


def reasons_text(excluded: pl.DataFrame) -> str:
    totals = excluded.filter(attribute=OVERALL).group_by("reason", maintain_order=True)
    return listing(f"{reason} ({count:,})" for reason, count in totals.agg(pl.sum("count")).rows())


def exclusion_findings(excluded: pl.DataFrame, used: int, noun: str) -> list[Finding]:
    if not (total := int(excluded.filter(attribute=OVERALL)["count"].sum())):
        return []
    verb = "was" if total == 1 else "were"
    return [
        Finding(f"{total:,} of {total + used:,} {noun} {verb} excluded: {reasons_text(excluded)}.")
    ]
