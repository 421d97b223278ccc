"""Several models on the same people."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import polars as pl

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import RATES
from healthparity.parity.metrics.scores import AUC
from healthparity.parity.verdicts import Family, gaps_table
from healthparity.patients.classifier.findings import comparison_findings
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import quoted
from healthparity.runtime.record import assume
from healthparity.stats.paired import auc_difference, rate_difference

# Past this many models, the allowance for every pair would leave little power for any.
_MOST_IN_PAIRS = 6


def _pairs(models: Sequence[Predictions]) -> Iterable[tuple[Predictions, Predictions]]:
    if len(models) <= _MOST_IN_PAIRS:
        return combinations(models, 2)
    assume(
        f"With over {_MOST_IN_PAIRS} models, each is compared only with the first, "
        f"{quoted(models[0].name)}. Put another first to compare them with that."
    )
    return ((models[0], other) for other in models[1:])


def comparison_analysis(
    main: Family, models: Sequence[Predictions], case: Bools, sample: Sample, judged: Sequence[str]
) -> Analysis:
    """Each model less each earlier one, on accuracy and on what the criterion judges.

    `main` measures each model. The tests here are one family: of each group's own figure, and of
    each gap from the reference.
    """
    rates = [name for name in RATES if name in (*judged, "sensitivity", "specificity", "accuracy")]
    differences = []
    for first, second in _pairs(models):
        for grouping in sample.with_overall:
            groups, estimates = grouping.under(sample.design), []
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
            keys = {"model": second.name, "against": first.name}
            names = [values.metric for values in estimates]
            no_change = dict.fromkeys(names, 0.0)
            differences.append(Measurement(grouping, estimates, names, keys, ideals=no_change))
    family = Family(differences, margin="none", testable_only=True)

    def write_up(verdicts: Verdicts) -> WriteUp:
        tested = [one for one in verdicts.of[family] if one.verdict]
        tested.sort(key=lambda one: not one.against_ideal)
        measure = pl.Series(
            ["value" if one.against_ideal else "gap" for one in tested], dtype=pl.String
        )
        table = gaps_table(tested).with_columns(measure=measure)
        labels = ["model", "against"] if tested else []
        columns = (
            "attribute",
            "group",
            "metric",
            "measure",
            "estimate",
            "low",
            "high",
            "p",
            "p_adjusted",
        )
        return WriteUp(
            {"comparisons": table.select(*labels, *columns)},
            comparison_findings(tested, verdicts.over_all_levels[main]),
        )

    return Analysis(write_up, [family])
