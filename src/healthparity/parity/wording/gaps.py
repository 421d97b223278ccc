"""One gap in plain words."""

import math
import re
from collections.abc import Callable, Sequence

from healthparity.parity.audit import Sentences
from healthparity.parity.contrasts import Contrast
from healthparity.parity.findings import Part, capitalised
from healthparity.parity.groups import BY, OVERALL, Keys
from healthparity.parity.metrics import metric
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.rounding import alike, interval, number, points, ratio_text
from healthparity.parity.wording.vocabulary import figure_text
from healthparity.runtime.errors import listing

THE_MODEL = "the model"
DO_NOT_SIGN = "Do not sign the model off until each gap beyond the margin is mended or justified."
# A sample size is too rough to give to the person, and beyond the most it is no answer.
_FEWEST_MORE, _MOST_MORE = 10, 20_000
_ANSWERS = ("yes", "true", "false", "none", "low", "medium", "high", "other", "unknown")
_HARMS = {
    "sensitivity": "A case is more often missed in {}.",
    "specificity": "False alarms are more common in {}.",
}
_BADNESS: dict[str, Callable[[float], float]] = {
    "higher": lambda value: -value,
    "lower": lambda value: value,
    "zero": abs,
    "one": lambda value: abs(math.log(max(value, 1e-300))),
}


def parts_of(gap: Contrast) -> dict[str, Part]:
    """What a finding about this gap records of it."""
    names = ("attribute", "group", "reference", "metric", "estimate", "low", "high")
    return {**gap.keys, **{name: getattr(gap, name) for name in names}}


def the_group(attribute: str, name: str) -> str:
    """As in "the Asian group". A code, a range or an answer means nothing without its column."""
    if attribute == OVERALL:
        return "everyone"
    if re.match(r"[^\W\d_]{3}", name) and name.casefold() not in _ANSWERS:
        return f"the {name} group"
    if attribute.casefold() == "group":
        return f"group {name}"
    return f"the group with {attribute.split(':')[0]} {name}"


def group_text(attribute: str, name: str) -> str:
    """As in "sex female"."""
    return "everyone" if attribute == OVERALL else f"{attribute} {name}"


def for_whom(gap: Contrast) -> str:
    """As in "for sex female"."""
    return "over everyone" if gap.attribute == OVERALL else f"for {gap.attribute} {gap.group}"


def in_level(by: str, keys: Keys) -> str:
    """As in "where site is North, ", to start a sentence. Outside `--by` it is empty."""
    return f"where {by} is {keys[BY]}, " if BY in keys else ""


def fares_worse(measure: str, own: float | None, theirs: float | None) -> bool | None:
    """Whether one value of a metric is worse than another. None if neither is."""
    if (better := metric(measure).better) is None or own is None or theirs is None:
        return None
    badness = _BADNESS[better]
    if better in ("zero", "one") and math.isclose(badness(own), badness(theirs), rel_tol=0.1):
        return None  # They err about equally, in opposite directions.
    return bool(badness(own) > badness(theirs))


def worse_off(gap: Contrast) -> str | None:
    """The side that the gap goes against, if the metric is better one way."""
    if (worse := fares_worse(gap.metric, gap.group_value, gap.reference_value)) is None:
        return None
    # People of unknown group are no standard to hold the reference to.
    return gap.group if worse else gap.reference if gap.definite else None


def gravity(gap: Gap) -> tuple[bool, float]:
    """A sort key: first the gaps that go against the group, and then the widest."""
    return worse_off(gap) != gap.group, -gap.in_margins(gap.estimate)


def gap_sentences(gap: Gap, subject: str = THE_MODEL) -> Sentences:
    """For people: both values, the gap with its interval, the verdict, and who is worse off."""
    about = metric(gap.metric)
    label = about.label if subject == THE_MODEL else f"the {about.label} of {subject}"
    if gap.against_ideal:
        return _against_ideal(gap, label)
    opening = about.sentence.format(
        subject=subject,
        label=label,
        own=figure_text(gap.metric, gap.group_value),
        theirs=figure_text(gap.metric, gap.reference_value),
        group=gap.group,
        reference=gap.reference,
    )
    rest = [verdict_sentence(gap)]
    if gap.verdict != "inconclusive" and about.faults:
        rest.append(whose_fault(gap))
    elif gap.verdict != "inconclusive" and (worse := worse_off(gap)):
        harm = _HARMS.get(gap.metric, f"On {about.label}, {{}} is worse off.")
        rest.append(harm.format(the_group(gap.attribute, worse)))
    rest.append(needed_sentence(gap))
    lead = f"by {gap.attribute}, {opening}: {gap_size(gap)}."
    return Sentences(lead, " ".join(filter(None, rest)))


def _against_ideal(gap: Gap, label: str) -> Sentences:
    assert gap.estimate is not None
    figure = f"{label} is {number(gap.estimate)} {interval(gap.low, gap.high)}, and should be 1"
    faults = metric(gap.metric).faults
    fault = (
        f"{faults[gap.estimate > 1]}: " if faults and gap.of_concern and gap.estimate > 0 else ""
    )
    return Sentences(f"{for_whom(gap)}, {fault}{figure}.", verdict_sentence(gap))


def whose_fault(gap: Contrast) -> str:
    """For a metric whose ideal is 1: each side that accounts for a quarter of the gap or more."""
    faults = metric(gap.metric).faults
    if not (faults and gap.group_value and gap.reference_value):
        return ""
    logs = {gap.group: math.log(gap.group_value), gap.reference: math.log(gap.reference_value)}
    width = abs(logs[gap.group] - logs[gap.reference])
    sides = sorted((name for name in logs if abs(logs[name]) >= width / 4), key=lambda n: -logs[n])
    by_fault: dict[str, list[str]] = {}
    for name in sides:
        by_fault.setdefault(faults[logs[name] > 0], []).append(name)
    text = ", and ".join(f"{fault} for {listing(names)}" for fault, names in by_fault.items())
    return f"{capitalised(text)}."


def gap_size(gap: Contrast, *, flipped: bool = False) -> str:
    """The gap with its interval, as in "23 points fewer (95% interval 13 to 33)".

    A difference that is `flipped` is the reference's from the group.
    """
    estimate, low, high = gap.estimate, gap.low, gap.high
    assert estimate is not None and low is not None and high is not None
    if flipped:
        estimate, low, high = -estimate, -high, -low
    if gap.measure == "ratio":
        return f"a ratio of {ratio_text(estimate)} {interval(low, high, ratio_text)}"
    percent = metric(gap.metric).percent
    text, ways = (points, ("fewer", "more")) if percent else (alike(low, high), ("lower", "higher"))
    ends = [text(abs(end)) for end in sorted((low, high), key=abs)]
    if low < 0 < high:
        ends = [f"{text(-low)} {ways[0]}", f"{text(high)} {ways[1]}"]
    size = f"{text(abs(estimate))} points" if percent else text(abs(estimate))
    return f"{size} {ways[estimate >= 0]} (95% interval {' to '.join(ends)})"


def margin_text(gap: Gap) -> str:
    """As in "the 5-point margin"."""
    if gap.measure == "ratio":
        return f"the margin of {gap.margin_low:.3g} to {gap.margin_high:.3g}"
    if metric(gap.metric).percent:
        return f"the {100 * gap.margin_high:.3g}-point margin"
    return f"the margin of {gap.margin_high:.3g}"


def verdict_sentence(gap: Gap) -> str:
    """What the verdict means for a gap that has figures."""
    assert gap.verdict and gap.low is not None and gap.high is not None
    margin, outside = margin_text(gap), gap.low > gap.margin_high or gap.high < gap.margin_low
    but = " but, allowing for the number of comparisons," if outside else ", but"
    return {
        "exceeds": f"That is beyond {margin}.",
        "differs": f"The gap is real{but} may or may not be beyond {margin}.",
        "inconclusive": "Allowing for the number of comparisons, that could be chance.",
        "within": f"That is within {margin}.",
    }[gap.verdict]


def needed_sentence(gap: Gap, unit: str = "", proviso: str = "") -> str:
    """Roughly how much more data might settle it, or nothing."""
    unit = unit or metric(gap.metric).unit
    sides = [(gap.needed, gap.group), (gap.needed_reference, gap.reference)]
    counts = [(-(-count // _FEWEST_MORE) * _FEWEST_MORE, group) for count, group in sides if count]
    if sum(count for count, _ in counts) > _MOST_MORE:
        if not gap.side:  # The true gap may be nowhere near the estimate.
            return ""
        return "It lies so near the margin that more data is unlikely to settle it."
    more = " and ".join(f"{count:,} more {unit} for {group}" for count, group in counts)
    return f"About {more} would give even odds of settling it{proviso}." if more else ""


def sign_off_steps(gaps: Sequence[Gap]) -> list[str]:
    """What to do about gaps beyond the margin."""
    return [DO_NOT_SIGN] if any(gap.verdict == "exceeds" for gap in gaps) else []


def data_steps(gaps: Sequence[Gap]) -> list[str]:
    """What to do about unsettled gaps."""
    if any(gap.verdict in ("differs", "inconclusive") for gap in gaps):
        return [
            "Gather more data where a gap is unsettled. The table of gaps says roughly how much."
        ]
    return []
