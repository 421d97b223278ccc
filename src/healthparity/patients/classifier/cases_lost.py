"""The cases that a model would miss and the one in use finds, from the table of who moves."""

from collections.abc import Sequence

from healthparity.parity.findings import Finding, Part, warning
from healthparity.parity.groups import BY, OVERALL, Grouping
from healthparity.parity.measurement import Figure, Measurement
from healthparity.parity.metrics.decisions import NEWLY_FLAGGED, NO_LONGER_FLAGGED
from healthparity.parity.verdicts import Margins
from healthparity.parity.wording.gaps import in_level, the_group
from healthparity.parity.wording.vocabulary import shown
from healthparity.runtime.errors import quoted

CASES_LOST = ("cases", NO_LONGER_FLAGGED.name)
NOT_FOR_EQUALITY = (
    "Before you switch models, weigh the cases that each group would lose: a smaller gap is no "
    "gain by itself."
)


def cases_lost(measurements: Sequence[Measurement], by: Grouping | None) -> list[Finding]:
    """Each model's loss among all the rows, or else in its worst level. The largest is first."""
    parts: dict[tuple[object, object], list[Measurement]] = {}
    for one in measurements:
        parts.setdefault((one.keys["model"], one.keys.get(BY)), []).append(one)

    def size(finding: Finding) -> float:
        return float(finding.parts["net_loss"] or 0)

    found = filter(None, (_loss(own, by) for own in parts.values()))
    in_order = sorted(found, key=lambda one: (BY not in one.parts, size(one)))
    return sorted({one.parts["model"]: one for one in in_order}.values(), key=size, reverse=True)


def _loss(measurements: Sequence[Measurement], by: Grouping | None) -> Finding | None:
    """A replacement can be as fair as the old model, or fairer, only by missing more cases.

    It is told of the group that loses the most, or of everyone if no group is spared.
    """
    moves = {
        (one.keys["among"], figure.attribute, figure.group, figure.metric): figure
        for one in measurements
        for figure in one.figures()
        if figure.high is not None
    }

    def both(noun: object, of: Figure) -> list[Figure]:
        keys = (
            (noun, of.attribute, of.group, name)
            for name in (NEWLY_FLAGGED.name, NO_LONGER_FLAGGED.name)
        )
        return [moves[key] for key in keys if key in moves]

    def net(gained: Figure, lost: Figure) -> float:
        return (lost.estimate or 0) - (gained.estimate or 0)

    pairs = [
        both(among, one) for (among, *_), one in moves.items() if (among, one.metric) == CASES_LOST
    ]
    losers = [
        (gained, lost)
        for gained, lost in pairs
        if lost.shown_above((gained.high or 0) + Margins.difference)
    ]
    if not losers:
        return None
    gained, lost = max(losers, key=lambda pair: net(*pair))
    spared = any(net(*one) < net(gained, lost) / 2 for one in pairs)
    if not spared and losers[0][0].attribute == OVERALL:
        gained, lost = losers[0]
    parts: dict[str, Part] = {**lost.keys, "net_loss": net(gained, lost)}
    where = saving = ""
    if lost.attribute != OVERALL:
        parts |= {"attribute": lost.attribute, "group": lost.group}
        where = f" in {the_group(lost.attribute, lost.group)}"
    if alarms := both("non-cases", lost):
        saved = f"a false alarm in {shown(lost.metric, net(*alarms))} of non-cases"
        saving = f", to save {saved if net(*alarms) > 0 else 'no false alarms'}"
    lead = (
        f"{in_level(by.attribute, lost.keys) if by else ''}in place of "
        f"{quoted(lost.keys['against'])}, {quoted(lost.keys['model'])} would no longer flag "
        f"{shown(lost.metric, lost.estimate)} of cases{where}, and newly flag "
        f"{shown(gained.metric, gained.estimate)}{saving}."
    )
    return warning("cases-lost", lead, **parts)
