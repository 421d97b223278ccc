"""The comparison of remedies, in plain words."""

import polars as pl

from healthparity.parity.findings import Finding, note
from healthparity.parity.wording.rounding import points


def remedy_findings(table: pl.DataFrame) -> list[Finding]:
    """Of one outcome's useful remedies, the one that leaves the narrowest gap."""
    rows = table.filter(attribute=table["attribute"][0]).drop_nulls(["gap", "worst_sensitivity"])
    if "none" not in rows["remedy"]:
        return []
    start = rows.row(0, named=True)
    useful = rows.filter(
        (pl.col("balanced_accuracy") - 0.5 >= (start["balanced_accuracy"] - 0.5) / 2)
        | (pl.col("remedy") == "none")
    )
    best = useful.sort(pl.col("gap").abs(), maintain_order=True).row(0, named=True)
    which = {"outcome": start["outcome"], "attribute": start["attribute"]}
    subject = " by ".join(which.values())
    if abs(start["gap"]) - abs(best["gap"]) < 0.01:
        lead = f"No useful remedy narrows the widest gap in {subject} on the held-out people."
        return [note("no-remedy-helps", lead, **which)]

    def moved(column: str) -> str:
        return f"from {start[column]:.0%} to {best[column]:.0%}"

    after, before = (points(abs(row["gap"])) for row in (best, start))
    lead = (
        f"For {subject}, the remedy {best['remedy']} leaves the narrowest gap: {after} points "
        f"against {before}."
    )
    needs = " It needs the group at prediction time." if best["needs_group"] else ""
    rest = (
        f"Balanced accuracy goes {moved('balanced_accuracy')}, and the worst group's sensitivity "
        f"{moved('worst_sensitivity')}.{needs} The best of {len(rows)} on one test set is partly "
        "luck."
    )
    return [note("best-remedy", lead, rest, **which, remedy=best["remedy"], gap=best["gap"])]
