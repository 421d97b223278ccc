"""Cut-off rules in plain words."""

import math
from collections import Counter
from collections.abc import Sequence

from healthparity.parity.findings import Finding, note, warning
from healthparity.parity.floors import Floor, check_floors
from healthparity.parity.groups import BY
from healthparity.parity.measurement import Figure, Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import parts_of
from healthparity.parity.wording.rounding import interval, plural, points
from healthparity.parity.wording.vocabulary import VERDICTS
from healthparity.patients.thresholds.choose import RULES, Chosen
from healthparity.patients.thresholds.cost import FALSE_ALARMS, MISSED, START
from healthparity.patients.thresholds.search import Goal
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import listing

RISKS_ARE_RIGHT = (
    "Where a gap comes from base rates, one cut-off gives people at the same risk the same "
    "decision. Give each group its own only if equal error rates are worth their cost."
)


def saved_rule_finding(rule: str, chosen: Chosen, cuts: Floats, held_out_gap: float) -> Finding:
    """Its cut-offs, and its widest gap. That on the rows that chose it is no ground to pass it."""
    grouping, meets = chosen.grouping, held_out_gap <= chosen.margin
    each = listing((f"{cuts[g]:.12g} for {grouping.names[g]}" for g in grouping.named), 6)
    which = "the starting one" if rule == START else rule
    cutoffs = each if rule == "per-group" else f"{cuts[0]:.12g} for everyone"
    lead, rest = f"The saved rule is {which}: {cutoffs}.", ""
    if not math.isnan(held_out_gap):
        rest = f"On held-out rows its widest gap is {points(held_out_gap)} points"
        if rule != START:
            rest += f", against {points(chosen.rules[rule].gap)} on the rows that chose it"
        rest += "."
    return (note if meets else warning)("saved-rule", lead, rest, rule=rule, meets=meets)


def shortfalls(chosen: Chosen, rules: Sequence[str] = RULES) -> list[Finding]:
    """The kinds of rule that cannot meet the margin, and the groups that are not held to it."""
    findings = []
    for rule in (rule for rule in rules if not chosen.meets(rule)):
        lead = (
            f"No useful {rule} rule meets {chosen.goal.criterion.replace('-', ' ')} by "
            f"{chosen.grouping.attribute} within the {100 * chosen.margin:.3g}-point margin."
        )
        rest = (
            f"The nearest useful one is given instead, with a gap of "
            f"{points(chosen.rules[rule].gap)} points on the rows that chose it."
        )
        if best := chosen.search.best(rule, chosen.margin):
            rest = (
                f"The best that meets it finds {best.sensitivity:.0%} of cases and clears "
                f"{best.specificity:.0%} of non-cases. {rest}"
            )
        findings.append(warning("no-useful-rule", lead, rest, rule=rule))
    if groups := listing(chosen.too_small):
        lead = f"Too few cases or non-cases to choose a cut-off for {groups}."
        rest = (
            "They are not held to the margin, and under the per-group rule they get the best "
            "plain cut-off."
        )
        findings.append(warning("too-few-for-a-cut-off", lead, rest, groups=groups))
    return findings


def held_out_finding(
    rule: str, attribute: str, gaps: Sequence[Gap], starting: Sequence[Gap], price: str
) -> Finding:
    """A rule's judged gaps by one attribute, under the gravest of their verdicts."""
    opening = f"On held-out rows, by {attribute}, the {rule} rule's"
    judged = [gap for gap in gaps if gap.verdict and gap.attribute == attribute]
    before = _widest([gap for gap in starting if gap.verdict and gap.attribute == attribute])
    rest = f"The starting rule's widest is {_points(before)} points. {price}" if before else price
    if not (widest := _widest(judged)):
        lead = f"{opening} gaps cannot be measured."
        return Finding("rule-gaps", lead, rest, "inconclusive", parts={"rule": rule})
    counts = Counter(gap.verdict for gap in judged)
    verdicts = [verdict for verdict in VERDICTS if counts[verdict]]
    lead = (
        f"{opening} widest gap is {_points(widest)} points, in {metric(widest.metric).label} for "
        f"{widest.group}; of {plural(len(judged), 'gap')}, "
        f"{listing(f'{counts[verdict]} {verdict}' for verdict in verdicts)}."
    )
    return Finding("rule-gaps", lead, rest, verdicts[0], parts=parts_of(widest))


def price_sentence(changes: dict[str, Figure]) -> str:
    """What a rule changes over everyone, or nothing if that has no interval."""
    if changes[MISSED].low is None:
        return ""
    return f"Over everyone, the change means {_trade(changes[MISSED], changes[FALSE_ALARMS])}."


def harm_findings(rule: str, changes: Sequence[Gap]) -> list[Finding]:
    """The groups that a rule is shown to make worse off."""
    missed, alarms = (
        {one.group: one for one in changes if one.metric == name and one.low is not None}
        for name in (MISSED, FALSE_ALARMS)
    )
    more = {group: one.estimate or 0 for group, one in missed.items()}

    def rises(change: Gap) -> bool:
        return change.real and change.side > 0

    # More false alarms are a fair price for more cases found, so they count only without those.
    harmed = [
        group
        for group in sorted(more, key=lambda group: -more[group])
        if rises(missed[group]) or (rises(alarms[group]) and more[group] >= 0)
    ]
    if not harmed:
        return []
    worst, rest = harmed[0], []
    if harmed[1:]:
        rest.append(f"So too {listing(harmed[1:])}.")
    if rises(missed[worst]) and min(more.values()) >= 0:
        rest.append("No group has more of its cases found: this is levelling down.")
    lead = f"The {rule} rule makes {worst} worse off: {_trade(missed[worst], alarms[worst])}."
    return [warning("rule-harms", lead, " ".join(rest), **parts_of(missed[worst]))]


def least_sensitivity_findings(
    subject: str, measurements: Sequence[Measurement], attribute: str, least: float
) -> list[Finding]:
    """The groups that met `--min-sensitivity` on the rows that chose a cut-off, and no others."""
    own = [m for m in measurements if m.grouping.attribute == attribute and BY not in m.keys]
    checks = check_floors([Floor("sensitivity", least)], own) if least else []
    under = [check for check in checks if check.estimate is not None and check.estimate < least]
    if not under:
        return []
    each = listing(
        f"{check.estimate:.0%} for {check.group} (of {check.n:,} cases)"
        for check in sorted(under, key=lambda check: check.estimate or 0)
    )
    lead = f"On held-out rows, {subject}'s sensitivity is under the {least:.0%} asked for: {each}."
    kind = warning if any(check.verdict == "below" for check in under) else note
    return [kind("under-least-sensitivity", lead, attribute=attribute, least=least)]


def aim_text(goal: Goal) -> str:
    """What the search looked for."""
    aim = "the highest balanced accuracy"
    if goal.miss_cost is not None:
        aim = f"the lowest cost, where a missed case is {goal.miss_cost:g} false alarms"
    aim += f", under {goal.criterion.replace('-', ' ')}"
    if goal.min_sensitivity:
        aim += f", with a sensitivity of {goal.min_sensitivity:g} in every group"
    return aim


def next_steps(rule: str) -> list[str]:
    """For the rule that is saved."""
    steps = ["Weigh each group's missed cases and false alarms, not the gap alone."]
    if rule == "per-group":
        steps.append("Check that the law where you work allows a cut-off for each group.")
    return [*steps, "Apply a rule to new rows with healthparity predict rule.json FILE."]


def _widest(gaps: Sequence[Gap]) -> Gap | None:
    sized = (gap for gap in gaps if gap.estimate is not None)
    return max(sized, key=lambda gap: abs(gap.estimate or 0), default=None)


def _points(gap: Gap) -> str:
    return points(abs(gap.estimate or 0))


def _trade(missed: Figure | Gap, alarms: Figure | Gap) -> str:
    return f"{_moved(missed)} and {_moved(alarms)} per 1,000"


def _moved(change: Figure | Gap) -> str:
    assert change.estimate is not None and change.low is not None and change.high is not None
    scale = -1000 if change.estimate < 0 else 1000
    low, high = sorted((scale * change.low, scale * change.high))
    text = "{:.0f}".format if max(-low, high) >= 10 else "{:.1f}".format
    return (
        f"{text(scale * change.estimate)} {'fewer' if scale < 0 else 'more'} "
        f"{metric(change.metric).label} {interval(low, high, text)}"
    )
