"""Accounting for every row: each is used, or excluded for one reason."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding
from healthparity.parity.groups import OVERALL, Grouping
from healthparity.parity.measurement import FEWEST
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.stats.blocks import counted

ZERO_WEIGHT = "zero weight"
_BY_CHANCE = 1e-6
_MEND = "Mend those rows, or take them out if they are not meant to count."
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
    for grouping in by:
        name = grouping.chosen_reference or ""
        if name in grouping.names and not kept[grouping.codes == grouping.reference].any():
            raise InputError(
                f"All of the reference group {quoted(name)} of {quoted(grouping.attribute)} is "
                f"excluded: {reasons_text(excluded, grouping.attribute, name)}.",
                "Mend those rows, or choose another group with --reference.",
            )


def lost_groups(by: Sequence[Grouping], excluded: pl.DataFrame) -> list[Finding]:
    """Where most rows are lost, as after a broken join, the rest cannot speak for them."""
    unmeant = excluded.filter(pl.col("reason") != ZERO_WEIGHT)
    totals = unmeant.group_by("attribute", "group").agg(pl.sum("count")).rows()
    lost = {(attribute, name): count for attribute, name, count in totals}
    warnings = []
    for grouping in by:
        attribute, named = grouping.attribute, int(grouping.counts[grouping.definite].sum())
        if (blank := len(grouping.codes) - named) > named:
            warnings.append(
                f"{blank:,} of the {blank + named:,} rows used have no known {attribute}, so its "
                f"gaps rest on the other {named:,}. {_MEND}"
            )
        for name, used in ((grouping.names[g], grouping.counts[g]) for g in grouping.named):
            if not used:
                warnings.append(
                    f"Nothing can be said of {attribute} {name}: all of it was excluded, for "
                    f"{reasons_text(excluded, attribute, name)}."
                )
            elif lost.get((attribute, name), 0) > max(used, FEWEST):
                warnings.append(
                    f"Most of {attribute} {name} was excluded, for "
                    f"{reasons_text(unmeant, attribute, name)}, and the {used:,} left may not be "
                    f"like them. {_MEND}"
                )
    return [Finding(warning, "warning") for warning in warnings]


def lost_classes(by: Sequence[Grouping], case: Bools, known: Bools, kept: Bools) -> list[Finding]:
    """A group with no cases has no sensitivity to fall short in, so it could not fail a gate."""
    warnings = []
    for grouping in by:
        cells = grouping.codes * 4 + case * np.int8(2) + kept
        counts = counted(cells if known.all() else cells[known], 4 * grouping.n_groups)
        lost, used = counts.reshape(-1, 2, 2).transpose(2, 0, 1)
        for group, (side, noun) in product(grouping.named, enumerate(("non-cases", "cases"))):
            name, size = f"{grouping.attribute} {grouping.names[group]}", used[group].sum()
            gone, left = lost[group, side], used[group, side]
            others = used.sum(axis=0) - used[group]
            share = others[side] / max(others.sum(), 1)
            # `lost_groups` tells of a group that is mostly lost.
            if gone >= FEWEST and left < gone and lost[group].sum() <= size:
                warnings.append(
                    f"{gone:,} of the {gone + left:,} {noun} in {name} were excluded, and any that "
                    f"are left may not be like them. {_MEND}"
                )
            elif size >= FEWEST and not left and (1 - share) ** size < _BY_CHANCE:
                warnings.append(
                    f"There are no {noun} among the {size:,} rows of {name}, where the other "
                    f"groups' rate would give {size * share:,.0f}. Check how their outcome is "
                    f"coded. {_MEND}"
                )
    return [Finding(warning, "warning") for warning in warnings]


def reasons_text(excluded: pl.DataFrame, attribute: str = OVERALL, group: str = "all") -> str:
    totals = excluded.filter(attribute=attribute, group=group).group_by(
        "reason", maintain_order=True
    )
    return listing(f"{reason} ({count:,})" for reason, count in totals.agg(pl.sum("count")).rows())


def exclusion_findings(excluded: pl.DataFrame, used: int, noun: str) -> list[Finding]:
    if not (total := int(excluded.filter(attribute=OVERALL)["count"].sum())):
        return []
    verb = "was" if total == 1 else "were"
    return [
        Finding(f"{total:,} of {total + used:,} {noun} {verb} excluded: {reasons_text(excluded)}.")
    ]
