"""Systematic or sampling bias: what the experiments show."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.measurement import Measurement, labelled, metrics_table
from healthparity.parity.metrics.scores import AUC
from healthparity.parity.verdicts import Family, Gap, gaps_table
from healthparity.patients.curves import Curves
from healthparity.patients.predictions import Predictions
from healthparity.patients.study.bias import findings as words
from healthparity.patients.study.bias.calibration import calibration_tests, shows_bias
from healthparity.patients.study.bias.experiment import SHARES, Experiment, TooFew, run_experiment
from healthparity.patients.study.bias.findings import Conclusion
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import Recipe
from healthparity.runtime.errors import listing
from healthparity.stats.auc import from_placements
from healthparity.stats.ranking import Ranking

_CONCLUSIONS = {
    (True, True): "both",
    (True, False): "systematic",
    (False, True): "sampling",
    (False, False): "none found",
}
_SHOWN_IN = {"auc": "ranking", "observed_expected": "calibration"}
_TEST_COLUMNS = (
    "outcome",
    "attribute",
    "group",
    "reference",
    "test",
    "metric",
    "estimate",
    "low",
    "high",
    "p",
    "p_adjusted",
)


class BiasAssessment:
    """The tests of AUC and calibration, for every outcome, attribute and group, are one family."""

    def __init__(
        self,
        recipe: Recipe,
        cohorts: Sequence[Patients],
        refits: int,
        size: int | None,
        mended: Collection[str],
    ) -> None:
        """The experiments are of each model before any remedy, which the `mended` outcomes have."""
        self._mended = mended
        self._experiments: list[Experiment] = []
        self._untested: list[Conclusion] = []
        tests: list[Measurement] = []
        for patients in cohorts:
            for i, grouping in enumerate(patients.sample.groupings):
                try:
                    one = run_experiment(recipe, patients, i, refits, size)
                except TooFew as why:
                    which = patients.outcome, grouping.attribute
                    self._untested.append(Conclusion(*which, "not tested", str(why)))
                else:
                    self._experiments.append(one)
                    tests += [*_tests(one), *calibration_tests(one, patients, i)]
        self._family = Family(tests, margin="none")

    def analysis(self) -> Analysis:
        """The tables of the experiments, and a finding for each kind of bias."""
        return Analysis(self._write_up, [self._family])

    def conclusions(self, verdicts: Verdicts) -> list[Conclusion]:
        """One for each outcome and attribute."""
        conclusions = []
        for one in self._experiments:
            found = self._found(one, verdicts)
            kinds, metrics = {t.keys["test"] for t in found}, {t.metric for t in found}
            conclusions.append(
                Conclusion(
                    one.test.outcome,
                    one.grouping.attribute,
                    _CONCLUSIONS["systematic" in kinds, "sampling" in kinds],
                    words.left_out(one),
                    listing(_SHOWN_IN[name] for name in _SHOWN_IN if name in metrics) or None,
                )
            )
        return [*conclusions, *self._untested]

    def _found(self, one: Experiment, verdicts: Verdicts) -> list[Gap]:
        tests, which = verdicts.of[self._family], (one.test.outcome, one.grouping.attribute)
        own = [test for test in tests if (test.keys["outcome"], test.attribute) == which]
        return [test for test in own if shows_bias(test, own)]

    def _write_up(self, verdicts: Verdicts) -> WriteUp:
        tests, conclusions = verdicts.of[self._family], self.conclusions(verdicts)
        findings = [words.not_tested(one) for one in self._untested]
        for one in self._experiments:
            findings += words.bias_found(
                one, self._found(one, verdicts), tests, mended=one.test.outcome in self._mended
            )
            findings += words.instability(one)
        findings += words.none_found([one for one in conclusions if one.conclusion == "none found"])
        schema = dict.fromkeys(Conclusion._fields, pl.String)
        tables = {"conclusions": pl.DataFrame(conclusions, schema, orient="row")}
        if self._experiments:
            found = pl.Series([shows_bias(test, tests) for test in tests])
            tables["bias"] = gaps_table(tests).select(*_TEST_COLUMNS, found=found)
            tables |= _experiment_tables(self._experiments)
        return WriteUp(tables, findings)


def _experiment_tables(experiments: Sequence[Experiment]) -> dict[str, pl.DataFrame]:
    areas, curves = zip(*map(_on_equal_groups, experiments), strict=True)
    tables = {
        "composition": pl.DataFrame(row for one in experiments for row in _composition(one)),
        "mean_coefficients": pl.DataFrame(row for one in experiments for row in _coefficients(one)),
        "systematic": pl.concat(areas),
        "roc": pl.concat(curves),
    }
    return {name: table for name, table in tables.items() if len(table)}


def _tests(one: Experiment) -> Iterator[Measurement]:
    """DeLong on placements averaged over the refits, plus the variance of the refits' mean.

    The spread of the refits alone would ignore that they all share one test set.
    """
    grouping, reference = one.grouping, one.grouping.reference
    for group in dict.fromkeys(group for group, _ in one.refits):
        rows, pair = grouping.beside_reference(group)
        half, none = one.refits[group, SHARES[0]], one.refits[group, SHARES[-1]]
        noise = [refits.variance(group, reference) for refits in (half, none)]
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
    curves = Curves.alone(model, grouping, ranking).roc()
    areas = metrics_table(
        [Measurement(grouping, [AUC.estimate(ranking)], (), {"outcome": test.outcome})]
    )
    return areas, labelled(curves, outcome=test.outcome)
