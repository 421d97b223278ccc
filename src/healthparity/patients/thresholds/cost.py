"""What a change of rule costs each group, on rows that did not choose it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding, Gap
from healthparity.parity.groups import MISSING, OVERALL
from healthparity.parity.measurement import Measurement, metrics_table
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import decision_metrics
from healthparity.parity.rounding import interval, plural, points
from healthparity.parity.vocabulary import VERDICTS
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import listing
from healthparity.stats.confusion import EVERYONE, FN, FP, Confusion, Rate
from healthparity.stats.paired import rate_difference

START = "starting"
_ERRORS = {
    "missed_per_1000": Rate(FN, EVERYONE, "no people"),
    "false_alarms_per_1000": Rate(FP, EVERYONE, "no people"),
}


def measure_rules(
    decisions: Mapping[str, Bools], case: Bools, sample: Sample, judged: Sequence[str]
) -> tuple[list[Measurement], pl.DataFrame]:
    """Each rule's measures, and its errors per 1,000 people with their change from the start."""
    measures, errors, changes = [], [], []
    for rule, flagged in decisions.items():
        for grouping in sample.with_overall:
            groups, keys = (grouping.codes, grouping.n_groups, sample.design), {"rule": rule}
            confusion = Confusion.of(case, flagged, *groups)
            measures.append(Measurement(grouping, decision_metrics(confusion), judged, keys))
            errors.append(
                Measurement(
                    grouping,
                    [replace(confusion.rate(how), metric=name) for name, how in _ERRORS.items()],
                    (),
                    keys,
                )
            )
            if rule != START:
                pair = decisions[START], flagged
                moved = [
                    replace(rate_difference(how, case, pair, *groups), metric=name)
                    for name, how in _ERRORS.items()
                ]
                changes.append(Measurement(grouping, moved, (), keys))
    labels = ["rule", "attribute", "group", "metric"]
    change = metrics_table(changes).select(
        *labels, change="estimate", change_low="low", change_high="high"
    )
    costs = (
        metrics_table(errors).drop("se").join(change, on=labels, how="left", maintain_order="left")
    )
    return measures, costs.with_columns(pl.col(pl.Float64) * 1000)


def cost_findings(
    rule: str, attributes: Sequence[str], costs: pl.DataFrame, gaps: pl.DataFrame
) -> list[Finding]:
    changes = costs.filter(pl.col("group") != MISSING, rule=rule).drop_nulls("change_low")
    missed, alarms = (
        {(row["attribute"], row["group"]): row for row in changes.filter(metric=name).to_dicts()}
        for name in _ERRORS
    )

    def trade(group: tuple[str, str]) -> str:
        return (
            f"{_moved(missed[group], 'cases missed')} and {_moved(alarms[group], 'false alarms')} "
            "per 1,000"
        )

    findings: list[Finding] = []
    for attribute in attributes:
        verdict, fairness = _on_held_out(gaps.filter(rule=rule, attribute=attribute))
        sentence = f"On held-out rows, by {attribute}, the {rule} rule's {fairness}"
        before = gaps.filter(rule=START, attribute=attribute).drop_nulls(["verdict", "estimate"])
        if len(before):
            sentence += (
                " The starting rule's widest is "
                f"{points(np.abs(before['estimate'].to_numpy()).max())} points."
            )
        if not findings and (OVERALL, "all") in missed:
            sentence += f" Over everyone, the change means {trade((OVERALL, 'all'))}."
        findings.append(Finding(sentence, verdict))

    # More false alarms are a fair price for more cases found, so they count only without those.
    groups = sorted(
        (group for group in missed if group[0] == attributes[0]),
        key=lambda group: -missed[group]["change"],
    )
    harmed = [
        g
        for g in groups
        if missed[g]["change_low"] > 0 or (alarms[g]["change_low"] > 0 and missed[g]["change"] >= 0)
    ]
    if harmed:
        others = f" So too {listing(group for _, group in harmed[1:])}." * (len(harmed) > 1)
        down = missed[harmed[0]]["change_low"] > 0 and all(
            missed[group]["change"] >= 0 for group in groups
        )
        levelling = " No group has more of its cases found: this is levelling down." * down
        findings.append(
            Finding(
                f"The {rule} rule makes {harmed[0][1]} worse off: "
                f"{trade(harmed[0])}.{others}{levelling}",
                "warning",
            )
        )
    return findings


def floor_findings(
    subject: str, attribute: str, metrics: pl.DataFrame, floor: float
) -> list[Finding]:
    under = metrics.filter(pl.col("estimate") < floor, attribute=attribute, metric="sensitivity")
    each = listing(
        f"{row['estimate']:.0%} for {row['group']} (of {row['n']:,} cases)"
        for row in under.sort("estimate").to_dicts()
    )
    sentence = (
        f"On held-out rows, {subject}'s sensitivity is under the {floor:.0%} asked for: {each}."
    )
    return [Finding(sentence, "warning" if (under["high"] < floor).any() else "note")] * bool(each)


def _moved(row: Gap, what: str) -> str:
    sign = -1 if row["change"] < 0 else 1
    low, high = sorted(sign * row[side] for side in ("change_low", "change_high"))
    text = "{:.0f}".format if max(-low, high) >= 10 else "{:.1f}".format
    return (
        f"{text(abs(row['change']))} {'fewer' if sign < 0 else 'more'} {what} "
        f"{interval(low, high, text)}"
    )


def _on_held_out(gaps: pl.DataFrame) -> tuple[str, str]:
    judged = gaps.drop_nulls("verdict")
    if (sized := judged.drop_nulls("estimate")).is_empty():
        return "inconclusive", "gaps cannot be measured."
    widest = sized.row(int(np.argmax(sized["estimate"].abs())), named=True)
    counts = {v: int((judged["verdict"] == v).sum()) for v in VERDICTS}
    tally = listing(f"{count} {verdict}" for verdict, count in counts.items() if count)
    return next(verdict for verdict, count in counts.items() if count), (
        f"widest gap is {points(abs(widest['estimate']))} points, in "
        f"{metric(widest['metric']).label} for {widest['group']}; of {plural(len(judged), 'gap')}, "
        f"{tally}."
    )
