"""Accounting for every row: each is used, or excluded for one reason."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding, note
from healthparity.parity.groups import OVERALL, Grouping
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError, listing, quoted

ZERO_WEIGHT = "zero weight"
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


def require_references(by: Sequence[Grouping], kept: Bools, excluded: pl.DataFrame) -> None:
    """Refuse to go on without a reference group that the user chose."""
    for grouping in by:
        name = grouping.chosen_reference or ""
        if name in grouping.names and not kept[grouping.codes == grouping.reference].any():
            raise InputError(
                f"All of the reference group {quoted(name)} of {quoted(grouping.attribute)} is "
                f"excluded: {reasons_text(excluded, grouping.attribute, name)}.",
                "Mend those rows, or choose another group with --reference.",
            )


def reasons_text(excluded: pl.DataFrame, attribute: str = OVERALL, group: str = "all") -> str:
    """Why a group's rows were excluded, with the count of each reason."""
    totals = excluded.filter(attribute=attribute, group=group).group_by(
        "reason", maintain_order=True
    )
    return listing(f"{reason} ({count:,})" for reason, count in totals.agg(pl.sum("count")).rows())


def exclusion_findings(excluded: pl.DataFrame, used: int, noun: str) -> list[Finding]:
    """One note of how many were left out, if any were."""
    if not (total := int(excluded.filter(attribute=OVERALL)["count"].sum())):
        return []
    verb = "was" if total == 1 else "were"
    lead = f"{total:,} of {total + used:,} {noun} {verb} excluded: {reasons_text(excluded)}."
    return [note("excluded", lead, excluded=total, used=used)]
