"""Systematic or sampling bias: what the experiments show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from healthparity.parity.compare import Margins, compare
from healthparity.parity.findings import Finding, gap_size
from healthparity.parity.measurement import Measurement, labelled, metrics_table
from healthparity.parity.metrics.scores import AUC
from healthparity.patients.classifier.curves import cut_points, roc_table
from healthparity.patients.predictions import Predictions
from healthparity.patients.study.bias.experiment import SHARES, Experiment, TooFew, run_experiment
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import Recipe
from healthparity.runtime.errors import listing
from healthparity.stats.auc import from_placements
from healthparity.stats.intervals import ALPHA
from healthparity.stats.ranking import Ranking

_CONCLUSIONS = {
    (True, True): "both",
    (True, False): "systematic",
    (False, True): "sampling",
    (False, False): "none found",
}
# An interquartile range that grows by this factor, and by this much, is worth a remark.
_LESS_STABLE, _NOTICEABLE = 1.5, 0.005


def assess_bias(
    recipe: Recipe, cohorts: Sequence[Patients], refits: int, size: int | None
) -> tuple[dict[str, pl.DataFrame], list[Finding]]:
    experiments, untested = [], []
    for patients in cohorts:
        for i, grouping in enumerate(patients.sample.groupings):
            try:
                experiments.append(run_experiment(recipe, patients, i, refits, size))
            except TooFew as why:
                untested.append(
                    {
                        "outcome": patients.outcome,
                        "attribute": grouping.attribute,
                        "conclusion": "not tested",
                        "note": str(why),
                    }
                )
    findings = [
        Finding(
            "Bias in {outcome} by {attribute} could not be tested: {note}.".format(**row), "warning"
        )
        for row in untested
    ]
    if not experiments:
        return {"conclusions": pl.DataFrame(untested)}, findings

    tests = compare((measured for one in experiments for measured in _tests(one)), Margins())
    tests = tests.select(
        "outcome",
        "attribute",
        "group",
        "reference",
        "test",
        "estimate",
        "low",
        "high",
        "p",
        "p_adjusted",
        found=(pl.col("p_adjusted") < ALPHA).fill_null(False),
    )
    composition = pl.DataFrame(row for one in experiments for row in _composition(one))
    conclusions = []
    for one in experiments:
        which = {"outcome": one.test.outcome, "attribute": one.grouping.attribute}
        found = tests.filter("found", **which)
        conclusion = _CONCLUSIONS["systematic" in found["test"], "sampling" in found["test"]]
        note = (
            f"too few cases or non-cases to test {listing(one.left_out)}" if one.left_out else None
        )
        conclusions.append({**which, "conclusion": conclusion, "note": note})
        findings += _findings(one, tests.filter(**which), composition.filter(**which))
    if clear := [row for row in conclusions if row["conclusion"] == "none found"]:
        named = listing(
            f"{row['outcome']} by {row['attribute']}" + f" ({row['note']})" * bool(row["note"])
            for row in clear
        )
        findings.append(
            Finding(
                f"The refits show no bias in AUC for {named}. That does not prove that "
                "there is none.",
                "inconclusive",
            )
        )
    tables = {
        "conclusions": pl.DataFrame(conclusions + untested, infer_schema_length=None),
        "bias": tests,
        "composition": composition,
        "mean_coefficients": pl.DataFrame(row for one in experiments for row in _coefficients(one)),
    }
    equal_groups = [_on_equal_groups(one) for one in experiments]
    tables["systematic"], tables["roc"] = (
        pl.concat(frames) for frames in zip(*equal_groups, strict=True)
    )
    return {name: table for name, table in tables.items() if len(table)}, findings


def _tests(one: Experiment) -> Iterator[Measurement]:
    """DeLong on placements averaged over the refits, plus the refits' Monte Carlo variance.

    The spread of the refits alone would ignore that they all share one test set.
    """
    grouping, reference = one.grouping, one.grouping.reference
    for group in dict.fromkeys(group for group, _ in one.refits):
        rows, pair = grouping.beside_reference(group)
        half, none = one.refits[group, SHARES[0]], one.refits[group, SHARES[-1]]
        noise = [
            np.var(r.areas[:, group] - r.areas[:, reference]) / len(r.areas) for r in (half, none)
        ]
        for name, placed, extra in (
            ("systematic", half.placements, noise[0]),
            ("sampling", none.placements - half.placements, sum(noise)),
        ):
            area = from_placements(
                placed[rows],
                pair.codes * 2 + one.test.case[rows],
                2,
                one.test.sample.design.take(rows),
            )
            sampling = replace(
                area.sampling, covariance=area.sampling.covariance + np.diag([extra, 0])
            )
            estimates = [AUC.named(replace(area, sampling=sampling))]
            yield Measurement(pair, estimates, ["auc"], {"outcome": one.test.outcome, "test": name})


def _labels(one: Experiment, group: int, share: float) -> dict[str, Any]:
    return {
        "outcome": one.test.outcome,
        "attribute": one.grouping.attribute,
        "varied_group": one.grouping.names[group],
        "share": share,
    }


def _composition(one: Experiment) -> Iterator[dict[str, Any]]:
    for (varied, share), refits in one.refits.items():
        low, median, high = np.quantile(refits.areas, [0.25, 0.5, 0.75], axis=0)
        tested = [*one.grouping.counts.tolist(), len(one.test)]
        for i, name in enumerate([*one.grouping.names, "all"]):
            figures = {
                "auc_median": median[i],
                "auc_iqr": high[i] - low[i],
                "n_train": one.size,
                "n_test": tested[i],
            }
            yield {**_labels(one, varied, share), "group": name, **figures}


def _coefficients(one: Experiment) -> Iterator[dict[str, Any]]:
    for (varied, share), refits in one.refits.items():
        means = () if refits.coefficients is None else refits.coefficients[1:]
        for (term, level), mean in zip(one.model.encoding.labels(), means, strict=False):
            yield {
                **_labels(one, varied, share),
                "feature": f"{term.name}={level}" if level else term.name,
                "coefficient": mean,
            }


def _on_equal_groups(one: Experiment) -> tuple[pl.DataFrame, pl.DataFrame]:
    test, grouping = one.test, one.grouping
    risk = expit(one.model.log_odds(test.features))
    ranking = Ranking.of(risk, test.case, grouping.codes, grouping.n_groups, test.sample.design)
    model = Predictions("risk", risk)
    curves = roc_table(model, grouping, ranking, cut_points(model, ranking)).drop("model")
    areas = metrics_table(
        [Measurement(grouping, [AUC.estimate(ranking)], (), {"outcome": test.outcome})]
    )
    return areas, labelled(curves, outcome=test.outcome)


def _findings(one: Experiment, tests: pl.DataFrame, composition: pl.DataFrame) -> Iterator[Finding]:
    subject = f"{one.test.outcome} by {one.grouping.attribute}"
    skipped = f" There were too few cases or non-cases to test {listing(one.left_out)}." * bool(
        one.left_out
    )

    def size(row: dict[str, Any]) -> str:
        return gap_size(row | {"measure": "difference", "metric": "auc"})

    for row in tests.filter("found").sort("p").unique("test", maintain_order=True).to_dicts():
        if row["test"] == "systematic":
            sentence = (
                f"Systematic bias in {subject}: even with half of the training rows, "
                f"{row['group']} has an AUC {size(row)} than {row['reference']}. More of their "
                "data alone would not mend it."
            )
        else:
            sentence = (
                f"Sampling bias in {subject}: with no {row['group']} rows in training, their AUC "
                f"against {row['reference']}'s is {size(row)} than with half. The make-up of the "
                "training data matters."
            )
        yield Finding(sentence + skipped, "differs")
    for (group,), rows in composition.filter(pl.col("group") == pl.col("varied_group")).group_by(
        "group", maintain_order=True
    ):
        first, last = rows["auc_iqr"][0], rows["auc_iqr"][-1]
        if last > max(_LESS_STABLE * first, first + _NOTICEABLE):
            yield Finding(
                f"For {subject}, results for {group} grow less stable as that group thins out in "
                f"training: the interquartile range of its AUC goes from {first:.3f} to {last:.3f}."
            )
