"""Whether some group lost more of its rows than another. Those left may not be like them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.doubts import MEND
from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.decisions import PREVALENCE
from healthparity.parity.verdicts import Family, Gap, Margins
from healthparity.parity.wording.gaps import parts_of
from healthparity.runtime.arrays import Bools
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design
from healthparity.tables.binary import Binary


def loss_family(
    groupings: Sequence[Grouping], design: Design, kept: Bools, outcome: Binary | None
) -> Family:
    """The share of each group that is excluded, among all its rows and in each class.

    If a group loses a share d more than another, a rate among the rest can be off by about d. So
    the margin is that of a rate.
    """
    meant = np.ones(len(kept), dtype=bool) if design.weights is None else design.weights > 0
    if kept[meant].all():
        return Family([])
    among = {"rows": meant}
    if outcome:
        among |= {"cases": meant & outcome.known & outcome.yes}
        among |= {"non-cases": meant & outcome.known & ~outcome.yes}
    measurements = []
    for noun, rows in among.items():
        lost, own = ~kept[rows], design.take(rows)
        for whole in groupings:
            grouping = replace(whole.take(rows), chosen_reference=whole.names[whole.reference])
            share = PREVALENCE.estimate(
                Confusion.of(lost, lost, grouping.codes, grouping.n_groups, own)
            )
            # A few rows that are blank throughout are stray rows, and no group of people.
            small = grouping.counts < Margins.difference * len(lost)
            small[grouping.definite] = False
            share = replace(share, estimate=np.where(small, np.nan, share.estimate))
            measurements.append(Measurement(grouping, [share], [PREVALENCE.name], {"among": noun}))
    return Family(measurements, margin="default")


def loss_doubts(gaps: Sequence[Gap], told: Sequence[Finding]) -> list[Finding]:
    """One for each group whose loss is beyond the margin, unless a doubt has `told` of it."""
    seen = {(finding.parts.get("attribute"), finding.parts.get("group")) for finding in told}
    doubts = []
    for gap in (gap for gap in gaps if gap.verdict == "exceeds"):
        sides = [(gap.group, gap.group_value), (gap.reference, gap.reference_value)]
        (group, more), (other, less) = sides if gap.side > 0 else reversed(sides)
        if (gap.attribute, group) not in seen:
            seen.add((gap.attribute, group))
            lead = (
                f"{more:.0%} of the {gap.keys['among']} in {gap.attribute} {group} were excluded, "
                f"against {less:.0%} in {other}, which could hide a gap beyond the margin."
            )
            doubts.append(doubt("uneven-loss", lead, MEND, **parts_of(gap)))
    return doubts
