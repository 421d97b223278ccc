"""Whether some group lost more of its rows than another. Those left may not be like them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from healthparity.parity.doubts import MEND
from healthparity.parity.findings import Finding, doubt, warning
from healthparity.parity.groups import BY, Grouping, Keys
from healthparity.parity.levels import Level
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.decisions import PREVALENCE
from healthparity.parity.verdicts import Family, Gap, Margins
from healthparity.parity.wording.gaps import parts_of
from healthparity.runtime.arrays import Bools
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design
from healthparity.tables.binary import Binary

BY_OUTCOME = "loss-by-outcome"
FIND_THE_LOST = "Find out why exclusion depends on the outcome, and restore those rows if you can."


def loss_family(
    levels: Iterable[Level],
    design: Design,
    kept: Bools,
    outcome: Binary | None = None,
    rows: str = "rows",
) -> Family:
    """The share of each group that is lost, among all its `rows` and in each class.

    If a group loses a share d more than another, a rate among the rest can be off by about d. So
    the margin is that of a rate.
    """
    meant = np.ones(len(kept), dtype=bool) if design.weights is None else design.weights > 0
    if kept[meant].all():
        return Family([])
    among, measurements = {rows: meant}, []
    if outcome:
        known = meant & outcome.known
        among |= {"cases": known & outcome.yes, "non-cases": known & ~outcome.yes}
        classes = Grouping(
            "outcome", ["non-cases", "cases"], outcome.yes[known].astype(np.int16), "non-cases"
        )
        measurements.append(_share_lost(classes, ~kept[known], design.take(known), {}))
    for level, (noun, chosen) in product(levels, among.items()):
        part = chosen[level.rows]
        lost, own = ~kept[level.rows][part], design.take(level.rows).take(part)
        keys = {"among": noun, "level": level.keys.get(BY)}
        for whole in level.groupings[1:]:
            grouping = replace(whole.take(part), chosen_reference=whole.names[whole.reference])
            measurements.append(_share_lost(grouping, lost, own, keys))
    return Family(measurements, margin="default")


def _share_lost(grouping: Grouping, lost: Bools, design: Design, keys: Keys) -> Measurement:
    share = PREVALENCE.estimate(Confusion.of(lost, lost, grouping.codes, grouping.n_groups, design))
    # A few rows that are blank throughout are stray rows, and no group of people.
    stray = grouping.counts < Margins.difference * len(lost)
    stray[grouping.definite] = False
    share = replace(share, estimate=np.where(stray, np.nan, share.estimate))
    return Measurement(grouping, [share], [PREVALENCE.name], keys)


def loss_findings(gaps: Sequence[Gap], told: Sequence[Finding] = ()) -> list[Finding]:
    """A doubt for each group whose loss is beyond the margin, unless one has `told` of it.

    Losing more cases than non-cases, or the reverse, is a warning: it skews every group alike.
    """
    seen = {(finding.parts.get("attribute"), finding.parts.get("group")) for finding in told}
    findings = []
    for gap in (gap for gap in gaps if gap.verdict == "exceeds"):
        sides = [(gap.group, gap.group_value), (gap.reference, gap.reference_value)]
        (group, more), (other, less) = sides if gap.side > 0 else reversed(sides)
        if not gap.keys:
            lead = (
                f"{more:.0%} of the {group} were excluded, against {less:.0%} of the {other}, so "
                "the figures of the rest may be better or worse than the model is."
            )
            findings.append(warning(BY_OUTCOME, lead, **parts_of(gap)))
        elif (gap.attribute, group) not in seen:
            seen.add((gap.attribute, group))
            where = f"at the level {gap.keys['level']}, " if gap.keys["level"] else ""
            lead = (
                f"{where}{more:.0%} of the {gap.keys['among']} in {gap.attribute} {group} are "
                f"missing or excluded, against {less:.0%} in {other}, which could hide a gap "
                "beyond the margin."
            )
            findings.append(doubt("uneven-loss", lead, MEND, **parts_of(gap)))
    return findings
