"""What is said of gaps among people who are alike. A gap is given before and after."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.findings import Finding, note, warning
from healthparity.parity.groups import BY, Grouping, smallest_group
from healthparity.parity.metrics import metric
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import gap_size, parts_of, verdict_sentence
from healthparity.parity.wording.rounding import interval, number, plural, points, ratio_text
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import listing, quoted
from healthparity.stats.blocks import counted

# The least share of a gap that a feature must account for, to be named as going with it.
_WORTH_NAMING = 0.25


def adjusted_finding(
    plain: Gap, adjusted: Gap, columns: str, unmatched: int, *, several: bool
) -> Finding:
    """The plain gap and the adjusted one. `unmatched` rows had no like in the other group."""
    model = f" with {quoted(plain.keys['model'])}" if several else ""
    lead = (
        f"By {plain.attribute}, the gap in {metric(plain.metric).label}{model} for "
        f"{_who(plain)} is {gap_size(plain)}, and among people who are alike in {columns} it is "
        f"{gap_size(adjusted)}."
    )
    rest = [verdict_sentence(adjusted)]
    if unmatched >= smallest_group():
        rest.append(f"{unmatched:,} rows have no like in the other group, and were left out.")
    rest.append(
        "Adjusting can hide a real inequity, above all if the model uses the same columns, so the "
        "decision rests on the plain gap."
    )
    return note("adjusted-gap", lead, " ".join(rest), **parts_of(adjusted), plain=plain.estimate)


def no_overlap(gaps: Sequence[Gap], columns: str) -> list[Finding]:
    """One warning for all the gaps that could be measured plainly, and not adjusted."""
    if not gaps:
        return []
    lead = f"Too few people are alike in {columns} to adjust {_gaps_named(gaps)}."
    rest = "That does not explain them away. Adjust for fewer or coarser columns, or add data."
    return [warning("no-overlap", lead, rest, gaps=len(gaps))]


def little_overlap(gaps: Sequence[Gap], columns: str) -> list[Finding]:
    """One warning for all the adjusted gaps that rest on a small part of their groups."""
    if not gaps:
        return []
    lead = f"Only a small part of the groups can be compared in {columns}, for {_gaps_named(gaps)}."
    rest = "The adjusted gaps are about those people, and may not hold for the rest."
    return [warning("little-overlap", lead, rest, gaps=len(gaps))]


def blank_findings(blank: Bools, groupings: Sequence[Grouping], columns: str) -> list[Finding]:
    """How many rows could not be adjusted, and the group that loses the largest share."""
    if not (rows := int(blank.sum())):
        return []
    lead = (
        f"A blank in {columns} leaves {rows:,} of {len(blank):,} rows out of the adjusted gaps. "
        "They are in the plain ones."
    )
    losses = [
        (lost / size, f"{grouping.attribute} {name}")
        for grouping in groupings
        for name, lost, size in zip(
            grouping.names,
            counted(grouping.codes[blank], grouping.n_groups),
            grouping.counts,
            strict=True,
        )
        if lost >= smallest_group()
    ]
    rest = ""
    if losses:
        share, name = max(losses)
        rest = f"The share is largest for {name}, at {share:.1%}."
    return [note("adjust-blanks", lead, rest, rows=rows)]


def cause_findings(causes: pl.DataFrame, subject: str = "") -> list[Finding]:
    """For the clearest real gap of each attribute, the feature that narrows it most."""
    findings = []
    for _, own in causes.filter("significant").group_by("attribute", maintain_order=True):
        first = own.filter(group=own["group"][0], metric=own["metric"][0])
        row = first.sort("explained", descending=True, nulls_last=True, maintain_order=True).row(
            0, named=True
        )
        about, feature = metric(row["metric"]), quoted(row["feature"])
        text = {"proportion": points, "ratio": ratio_text, "difference": number}[about.scale]
        gap = f"the gap in {subject}{about.label} between {row['group']} and {row['reference']}"
        if row["gap_after"] is None:
            lead = (
                f"For {gap}, the feature that most sets the groups apart in the model is {feature}."
            )
            rest = ["Too few people are alike in it to measure the gap with the same mix."]
        else:
            lead = f"Of the features, {feature} goes most with {gap}."
            if (row["explained"] or 0) < _WORTH_NAMING:
                lead = f"No one feature goes with much of {gap}."
            rest = [
                f"With the same mix of {feature}, it goes from {text(row['gap'])} to "
                f"{text(row['gap_after'])}"
                f"{' points' if about.percent else ''} {interval(row['low'], row['high'], text)}."
            ]
        if row["dropped"] and row["gap_after"] is not None:
            rest.append(
                f"That leaves out {plural(row['dropped'], 'row')} with a blank, or with no like in "
                "the other group."
            )
        rest.append("This is an association, not proof of a cause.")
        if row["metric"] == "auc":
            rest.append("A gap in AUC can come from case mix alone.")
        names = ("attribute", "group", "reference", "metric", "feature", "gap", "gap_after")
        findings.append(note("leading-feature", lead, " ".join(rest), **{n: row[n] for n in names}))
    return findings


def _who(gap: Gap) -> str:
    level = f" (in {gap.keys[BY]})" if BY in gap.keys else ""
    return f"{gap.group} against {gap.reference}{level}"


def _gaps_named(gaps: Sequence[Gap]) -> str:
    labels = listing(dict.fromkeys(metric(gap.metric).label for gap in gaps))
    groups = listing(dict.fromkeys(f"{gap.attribute} {_who(gap)}" for gap in gaps), 4)
    return f"{plural(len(gaps), 'gap')} in {labels}: {groups}"
