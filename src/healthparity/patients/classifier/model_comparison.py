"""Several models on the same people."""

from collections.abc import Sequence
from itertools import combinations

import polars as pl

from healthparity.parity.differences import differences_table
from healthparity.parity.findings import Finding, gap_size
from healthparity.parity.groups import OVERALL
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import RATES
from healthparity.parity.metrics.scores import AUC
from healthparity.parity.rounding import plural
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import quoted
from healthparity.stats.intervals import ALPHA
from healthparity.stats.paired import auc_difference, rate_difference


def compare_models(
    models: Sequence[Predictions], case: Bools, sample: Sample, judged: Sequence[str]
) -> pl.DataFrame:
    """Each model less each earlier one, on accuracy and on what the criterion judges."""
    rates = [name for name in RATES if name in (*judged, "sensitivity", "specificity", "accuracy")]
    differences = []
    for first, second in combinations(models, 2):
        for grouping in sample.with_overall:
            groups, estimates = (grouping.codes, grouping.n_groups, sample.design), []
            if first.flagged is not None and second.flagged is not None:
                decisions = first.flagged, second.flagged
                estimates += [
                    metric(name).named(rate_difference(RATES[name], case, decisions, *groups))
                    for name in rates
                ]
            if first.score is not None and second.score is not None:
                estimates.append(
                    AUC.named(auc_difference((first.score, second.score), case, *groups))
                )
            differences.append(
                Measurement(grouping, estimates, (), {"model": second.name, "against": first.name})
            )
    return differences_table(differences)


def comparison_findings(comparisons: pl.DataFrame) -> list[Finding]:
    findings = []
    for (model, against), rows in (
        comparisons.group_by("model", "against", maintain_order=True) if len(comparisons) else ()
    ):
        clear = rows.filter(pl.col("p_adjusted") < ALPHA)
        pair = f"{quoted(model)} than with {quoted(against)}"
        for row in clear.filter(attribute=OVERALL).to_dicts():
            findings.append(
                Finding(
                    f"Over everyone, {metric(row['metric']).label} is {gap_size(row)} with {pair}."
                )
            )
        gaps = clear.filter(measure="gap").sort("p")
        for row in gaps.head(3).to_dicts():
            findings.append(
                Finding(
                    f"The gap in {metric(row['metric']).label} for {row['attribute']} "
                    f"{row['group']} (the group less its reference) is {gap_size(row)} with {pair}."
                )
            )
        if gaps.is_empty():
            tested = plural(len(rows.filter(measure="gap")), "gap")
            also = " or in overall accuracy" * clear.filter(attribute=OVERALL).is_empty()
            findings.append(
                Finding(
                    f"{quoted(model)} and {quoted(against)} are not shown to differ in any of "
                    f"{tested}{also}."
                )
            )
    return findings
