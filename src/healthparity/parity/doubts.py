"""Reasons why the rows at hand cannot speak for a group. No gate passes in spite of one."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from healthparity.parity.contrasts import TO_ZERO
from healthparity.parity.exclusions import ZERO_WEIGHT, reasons_text
from healthparity.parity.findings import Finding, doubt, unjudged
from healthparity.parity.groups import BY, FEWEST, OVERALL, Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.verdicts import Gap
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import quoted
from healthparity.stats.blocks import counted

_BY_CHANCE = 1e-6
_IF_FEW = "Add data, merge small groups, or leave that attribute out."
_IF_EXACT = "If there is no error at all, check that the prediction is not a copy of the outcome."
MEND = "Mend those rows, or take them out if they are not meant to count."


def blind_spots(measurements: Sequence[Measurement], gaps: Sequence[Gap]) -> list[Finding]:
    """What was to be judged, and has no gap that can be tested at any level or horizon."""
    compared = {gap.attribute for gap in gaps if gap.definite and not gap.against_ideal}
    findings = [
        unjudged(
            "one-group",
            f"Nothing can be judged by {quoted(attribute)}, which has no two known groups to "
            "compare.",
            "Check how it is coded, or leave that attribute out.",
            attribute=attribute,
        )
        for attribute in dict.fromkeys(one.grouping.attribute for one in measurements)
        if attribute != OVERALL and attribute not in compared and _judges(measurements)
    ]
    questions: dict[tuple[object, ...], list[Gap]] = {}
    for gap in (gap for gap in gaps if gap.definite):
        questions.setdefault(gap.question, []).append(gap)
    told = set()
    for first, *others in questions.values():
        if first.attribute not in told and not any(gap.tested for gap in (first, *others)):
            told.add(first.attribute)
            # Where other models can be tested, say which cannot.
            same = (first.attribute, first.metric)
            some = any(gap.tested and (gap.attribute, gap.metric) == same for gap in gaps)
            which = [
                str(value)
                for key, value in first.keys.items()
                if value and key not in (BY, "horizon")
            ]
            whose = f" for {', '.join(which)}" if some and which else ""
            findings.append(
                unjudged(
                    "untestable",
                    f"No gap in {metric(first.metric).label} by {quoted(first.attribute)} can be "
                    f"tested{whose} ({first.note}).",
                    _IF_EXACT if first.note == TO_ZERO else _IF_FEW,
                    attribute=first.attribute,
                    metric=first.metric,
                )
            )
    return findings


def never_compared(of_all: Sequence[Gap], in_levels: Sequence[Gap]) -> list[Finding]:
    """The groups that share no level of `--by` with another."""
    compared = {
        (g.attribute, name)
        for g in in_levels
        if not g.against_ideal
        for name in (g.group, g.reference)
    }
    judged = (gap for gap in of_all if gap.verdict and not gap.against_ideal)
    groups = dict.fromkeys((g.attribute, name) for g in judged for name in (g.group, g.reference))
    return [
        unjudged(
            "never-compared",
            f"Nothing is judged for {attribute} {name}, which shares no level with another group.",
            "Leave --by out, or choose coarser levels.",
            attribute=attribute,
            group=name,
        )
        for attribute, name in groups
        if (attribute, name) not in compared
    ]


def unexplained_by_levels(
    of_all: Sequence[Gap], in_levels: Sequence[Gap], pooled: Sequence[Gap]
) -> list[Gap]:
    """The gaps beyond the margin that no level shows. Those `pooled` over the levels count. Those
    among all the rows do unless the pooled gap has a verdict of its own, `exceeds` or `within`, or
    the gap is within the margin in every level.
    """
    settled = {(*g.question, g.group) for g in pooled if g.verdict in ("exceeds", "within")}
    open_gaps = [gap for gap in of_all if (*gap.question, gap.group) not in settled]
    seen: dict[tuple[object, ...], set[str | None]] = {}
    for gap in in_levels:
        seen.setdefault((*gap.question, gap.group), set()).add(gap.verdict)
    return [
        gap
        for gap in (*pooled, *open_gaps)
        if gap.verdict == "exceeds"
        and (own := seen.get((*gap.question, gap.group), set())) != {"within"}
        and "exceeds" not in own
    ]


def _judges(measurements: Sequence[Measurement]) -> bool:
    return any(values.metric in one.judged for one in measurements for values in one.estimates)


def lost_groups(by: Sequence[Grouping], excluded: pl.DataFrame) -> list[Finding]:
    """Where most rows are lost, as after a broken join, the rest cannot speak for them."""
    unmeant = excluded.filter(pl.col("reason") != ZERO_WEIGHT)
    totals = unmeant.group_by("attribute", "group").agg(pl.sum("count")).rows()
    lost = {(attribute, name): count for attribute, name, count in totals}
    doubts = []
    for grouping in by:
        attribute, named = grouping.attribute, int(grouping.counts[grouping.definite].sum())
        if (blank := len(grouping.codes) - named) > named:
            lead = (
                f"{blank:,} of the {blank + named:,} rows used have no known {attribute}, so its "
                f"gaps rest on the other {named:,}."
            )
            doubts.append(doubt("attribute-mostly-unknown", lead, MEND, attribute=attribute))
        for name, used in ((grouping.names[g], grouping.counts[g]) for g in grouping.named):
            if not used:
                lead = (
                    f"Nothing can be said of {attribute} {name}: all of it was excluded, for "
                    f"{reasons_text(excluded, attribute, name)}."
                )
                doubts.append(doubt("group-lost", lead, attribute=attribute, group=name))
            elif lost.get((attribute, name), 0) > max(used, FEWEST):
                left = "few" if grouping.withheld[grouping.names.index(name)] else f"{used:,}"
                lead = (
                    f"Most of {attribute} {name} was excluded, for "
                    f"{reasons_text(unmeant, attribute, name)}, and the {left} left may not be "
                    "like them."
                )
                doubts.append(doubt("group-lost", lead, MEND, attribute=attribute, group=name))
    return doubts


def lost_classes(by: Sequence[Grouping], case: Bools, known: Bools, kept: Bools) -> list[Finding]:
    """A group with no cases has no sensitivity to fall short in, so it could not fail a gate."""
    doubts = []
    for grouping in by:
        cells = grouping.codes * 4 + case * np.int8(2) + kept
        counts = counted(cells if known.all() else cells[known], 4 * grouping.n_groups)
        lost, used = counts.reshape(-1, 2, 2).transpose(2, 0, 1)
        # One patient can have many rows, and a withheld group's outcomes must not be told.
        shown = [group for group in grouping.named if not grouping.withheld[group]]
        for group, (side, noun) in product(shown, enumerate(("non-cases", "cases"))):
            parts = {"attribute": grouping.attribute, "group": grouping.names[group]}
            name, size = " ".join(parts.values()), used[group].sum()
            gone, left = lost[group, side], used[group, side]
            others = used.sum(axis=0) - used[group]
            share = others[side] / max(others.sum(), 1)
            # `lost_groups` tells of a group that is mostly lost.
            if gone >= FEWEST and left < gone and lost[group].sum() <= size:
                lead = (
                    f"{gone:,} of the {gone + left:,} {noun} in {name} were excluded, and any that "
                    "are left may not be like them."
                )
                doubts.append(doubt("class-lost", lead, MEND, **parts))
            elif size >= FEWEST and not left and (1 - share) ** size < _BY_CHANCE:
                lead = (
                    f"There are no {noun} among the {size:,} rows of {name}, where the other "
                    f"groups' rate would give {size * share:,.0f}."
                )
                rest = f"Check how their outcome is coded. {MEND}"
                doubts.append(doubt("class-absent", lead, rest, **parts))
    return doubts
