"""Every measure of one classifier, in every group."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import (
    NET_BENEFIT,
    NPV_TARGET,
    NUMBER_NEEDED_TO_SCREEN,
    PPV_TARGET,
    PREVALENCE,
    RATES,
    decision_metrics,
)
from healthparity.parity.metrics.scores import AUC, RISK_METRICS
from healthparity.patients.classifier.curves import calibration_table, cut_points, roc_table
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.record import assume
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates
from healthparity.stats.prevalence import Prevalence
from healthparity.stats.ranking import Ranking


@dataclass
class Measures:
    measurements: list[Measurement] = field(default_factory=list)
    _curves: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    def add(self, model: Predictions, case: Bools, sample: Sample, judged: Collection[str]) -> None:
        cuts = None
        for grouping in sample.with_overall:
            estimates = decision_measures(model, case, grouping, sample.design)
            if model.score is not None:
                groups = (grouping.codes, grouping.n_groups, sample.design)
                ranking = Ranking.of(model.score, case, *groups)
                cuts = cut_points(model, ranking) if cuts is None else cuts
                self._draw(model, grouping, ranking, cuts)
                estimates.append(AUC.estimate(ranking))
                del ranking  # On a large table it is most of the memory in use.
                if model.probability:
                    risk = model.risk_at(model.score)
                    estimates += [one.estimate(risk, case, *groups) for one in RISK_METRICS]
            self.measurements.append(
                Measurement(grouping, estimates, judged, {"model": model.name})
            )

    def curves(self) -> dict[str, pl.DataFrame]:
        filled = {name: [f for f in frames if len(f)] for name, frames in self._curves.items()}
        return {
            name: pl.concat(frames, how="diagonal") for name, frames in filled.items() if frames
        }

    def _draw(self, model: Predictions, grouping: Grouping, ranking: Ranking, cuts: Floats) -> None:
        self._curves.setdefault("roc", []).append(roc_table(model, grouping, ranking, cuts))
        if model.probability:
            self._curves.setdefault("calibration", []).append(
                calibration_table(model, grouping, ranking, cuts)
            )


def decision_measures(
    model: Predictions, case: Bools, grouping: Grouping, design: Design
) -> list[Estimates]:
    """With no decision there is only the prevalence."""
    flagged = case if model.flagged is None else model.flagged
    confusion = Confusion.of(case, flagged, grouping.codes, grouping.n_groups, design)
    if model.flagged is None:
        return [PREVALENCE.estimate(confusion)]
    estimates = decision_metrics(confusion)
    if model.probability and model.threshold is not None:
        risk = model.threshold + model.negated
        if 0 < risk < 1:
            estimates.append(NET_BENEFIT.estimate(confusion, risk))
    return estimates


def single_measure(
    name: str, model: Predictions, case: Bools, grouping: Grouping, design: Design
) -> Estimates:
    groups = (grouping.codes, grouping.n_groups, design)
    if name in RATES and model.flagged is not None:
        return metric(name).estimate(Confusion.of(case, model.flagged, *groups))
    assert model.score is not None
    if name == "auc":
        return AUC.estimate(Ranking.of(model.score, case, *groups))
    return metric(name).estimate(model.risk_at(model.score), case, *groups)


def restated(measurements: Sequence[Measurement], prevalence: Prevalence) -> list[Measurement]:
    """PPV, NPV and the number needed to screen at another prevalence, where there are decisions."""
    assume(
        "At the target, every group has the prevalence given, and its sensitivity and "
        "specificity stay as they are here."
    )
    return [
        Measurement(
            one.grouping,
            [
                at.estimate(prevalence, rates["sensitivity"], rates["specificity"])
                for at in (PPV_TARGET, NPV_TARGET, NUMBER_NEEDED_TO_SCREEN)
            ],
            (),
            one.keys,
        )
        for one in measurements
        if "sensitivity" in (rates := {values.metric: values for values in one.estimates})
    ]
