"""Gaps in plain words."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.rounding import alike, interval, plural, points, ratio_text
from healthparity.parity.vocabulary import VERDICTS, shown
from healthparity.runtime.errors import listing

Gap = Mapping[str, Any]
# The gaps that are shown not to be chance.
IS_REAL = pl.col("verdict").is_in(["exceeds", "differs"])


class Finding(str):
    """A sentence. It is a plain string, which also knows the verdict that it reports."""

    verdict: str

    def __new__(cls, sentence: str, verdict: str = "note") -> "Finding":
        finding = super().__new__(cls, sentence[:1].upper() + sentence[1:])
        finding.verdict = verdict
        return finding


def by_gravity(findings: Iterable[Finding]) -> list[Finding]:
    order = ("warning", *VERDICTS, "note")
    return sorted(findings, key=lambda finding: order.index(finding.verdict))


def gap_findings(gaps: pl.DataFrame, describe: Callable[[Gap], str]) -> list[Finding]:
    """One finding for each real gap, worst first, then one each for the unsettled and the rest.

    A gap that is real at several horizons is told once, at its worst.
    """
    judged = gaps.filter(pl.col("verdict").is_not_null()).to_dicts()
    apart = [
        key
        for key in ("outcome", "model", "target", "series")
        if key in gaps and gaps[key].n_unique() > 1
    ]
    for gap in judged:
        gap["name"] = _name(gap, apart)
    if not judged:
        return [Finding("No gap could be judged: each attribute has only one group.")]
    by_verdict = {
        verdict: [gap for gap in judged if gap["verdict"] == verdict] for verdict in VERDICTS
    }
    keys = [key for key in gaps.columns[: gaps.columns.index("measure")] if key != "horizon"]
    worst: dict[tuple[Any, ...], Gap] = {}
    for verdict in ("exceeds", "differs"):
        for gap in sorted(by_verdict[verdict], key=_gravity):
            worst.setdefault(tuple(gap[key] for key in keys), gap)
    findings = [Finding(describe(gap), gap["verdict"]) for gap in worst.values()]
    if unsettled := by_verdict["inconclusive"]:
        findings.append(Finding(_unsettled(unsettled, len(judged), describe), "inconclusive"))
    if within := by_verdict["within"]:
        share = f"{len(within):,} of {plural(len(judged), 'judged gap')}"
        named = listing(dict.fromkeys(gap["name"] for gap in within), 4)
        verb = "is" if len(within) == 1 else "are"
        findings.append(Finding(f"{share} {verb} within the margin: {named}.", "within"))
    return findings


def _name(gap: Gap, keys: Iterable[str]) -> str:
    which = ", ".join(str(gap[key]) for key in keys)
    return (
        f"{metric(gap['metric']).label} for {gap['attribute']} {gap['group']}"
        + f" ({which})" * bool(which)
    )


def _size(gap: Gap) -> float:
    """How many margins wide the gap is."""
    if gap["estimate"] is None:
        return 0
    if gap["measure"] == "ratio":
        return abs(math.log(max(gap["estimate"], 1e-300))) / math.log(gap["margin_high"])
    return float(abs(gap["estimate"]) / gap["margin_high"])


def _gravity(gap: Gap) -> tuple[bool, float]:
    return worse_off(gap) != gap["group"], -_size(gap)


def _unsettled(gaps: list[dict[str, Any]], judged: int, describe: Callable[[Gap], str]) -> str:
    verb = "is" if len(gaps) == 1 else "are"
    sentence = (
        f"{len(gaps):,} of {plural(judged, 'judged gap')} {verb} inconclusive: there are too few "
        "data to say either way, which is not evidence of fairness."
    )
    if tested := [gap for gap in gaps if not gap["note"]]:
        pooled = [gap for gap in tested if gap.get("horizon") is None] or tested
        worst = describe(min(pooled, key=_gravity))
        return f"{sentence} The one to watch: {worst[:1].lower()}{worst[1:]}"
    return (
        f"{sentence} None can be tested: {listing(dict.fromkeys(gap['name'] for gap in gaps), 4)}."
    )


def worse_off(gap: Gap) -> str | None:
    better, own, theirs = metric(gap["metric"]).better, gap["group_value"], gap["reference_value"]
    if better is None or own is None:
        return None
    badness: Callable[[float], float] = {
        "higher": lambda value: -value,
        "lower": lambda value: value,
        "zero": abs,
        "one": lambda value: abs(math.log(max(value, 1e-300))),
    }[better]
    if better in ("zero", "one") and math.isclose(badness(own), badness(theirs), rel_tol=0.1):
        return None  # They err about equally, in opposite directions.
    return str(gap["group"] if badness(own) > badness(theirs) else gap["reference"])


def gap_sentence(gap: Gap, subject: str = "the model") -> str:
    """For people: both values, the gap with its interval, the verdict, and who is worse off."""
    about = metric(gap["metric"])
    opening = about.sentence.format(
        subject=subject,
        label=about.label if subject == "the model" else f"the {about.label} of {subject}",
        own=shown(gap["metric"], gap["group_value"]),
        theirs=shown(gap["metric"], gap["reference_value"]),
        group=gap["group"],
        reference=gap["reference"],
    )
    sentence = f"By {gap['attribute']}, {opening}: {gap_size(gap)}. {verdict_sentence(gap)}"
    if gap["verdict"] != "inconclusive" and (worse := worse_off(gap)):
        sentence += f" On {about.label}, the {worse} group is worse off."
    return sentence + needed_sentence(gap)


def gap_size(gap: Gap) -> str:
    estimate, low, high = gap["estimate"], gap["low"], gap["high"]
    if gap["measure"] == "ratio":
        return f"a ratio of {ratio_text(estimate)} {interval(low, high, ratio_text)}"
    percent = metric(gap["metric"]).percent
    text, ways = (points, ("fewer", "more")) if percent else (alike(low, high), ("lower", "higher"))
    ends = [text(abs(end)) for end in sorted((low, high), key=abs)]
    if low < 0 < high:
        ends = [f"{text(-low)} {ways[0]}", f"{text(high)} {ways[1]}"]
    return (
        f"{text(abs(estimate))}{' points' * percent} {ways[estimate >= 0]} (95% interval "
        f"{' to '.join(ends)})"
    )


def verdict_sentence(gap: Gap) -> str:
    if gap["measure"] == "ratio":
        margin = f"the margin of {gap['margin_low']:.3g} to {gap['margin_high']:.3g}"
    elif metric(gap["metric"]).percent:
        margin = f"the {100 * gap['margin_high']:.3g}-point margin"
    else:
        margin = f"the margin of {gap['margin_high']:.3g}"
    outside = gap["low"] > gap["margin_high"] or gap["high"] < gap["margin_low"]
    but = " but, allowing for the number of comparisons," if outside else ", but"
    return {
        "exceeds": f"That is beyond {margin}.",
        "differs": f"The gap is real{but} may or may not be beyond {margin}.",
        "inconclusive": "Allowing for the number of comparisons, that could be chance.",
        "within": f"That is within {margin}.",
    }[gap["verdict"]]


def needed_sentence(gap: Gap, unit: str = "") -> str:
    unit = unit or metric(gap["metric"]).unit
    sides = ((gap["needed"], gap["group"]), (gap["needed_reference"], gap["reference"]))
    more = [f"{count:,} more {unit} for {group}" for count, group in sides if count]
    return f" About {' and '.join(more)} could settle it." if more else ""


def data_steps(gaps: pl.DataFrame) -> list[str]:
    """What to do about unsettled gaps, or about having none."""
    verdicts = set(gaps["verdict"].drop_nulls())
    if verdicts & {"differs", "inconclusive"}:
        return [
            "Gather more data where a gap is unsettled. The table of gaps says roughly how much."
        ]
    if verdicts == {"within"}:
        return [
            "Record the criterion and the margin with this result, and audit again on new data."
        ]
    return []
