"""Curves by group. Every step of a curve holds the smallest group, so none shows one patient."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping, smallest_group
from healthparity.patients.predictions import Predictions
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.ranking import Ranking

_MOST_CUTS = 200
_BINS = 10


def cut_points(model: Predictions, ranking: Ranking) -> Floats:
    """Rounded quantiles of the score, and the threshold. They run from nobody to everybody."""
    ordered = np.sort(ranking.scores[:: max(len(ranking.scores) // 50_000, 1)])
    exact = np.unique(ordered[np.linspace(0, len(ordered) - 1, _MOST_CUTS).astype(int)])
    for digits in range(2, 18):
        cuts = np.unique([float(f"{value:.{digits}g}") for value in exact])
        if len(cuts) >= 0.9 * len(exact):
            break
    extra = [] if model.threshold is None else [model.threshold]
    return np.unique([*cuts, *extra, -np.inf, np.inf])[::-1]


def roc_table(
    model: Predictions,
    grouping: Grouping,
    ranking: Ranking,
    cuts: Floats,
    target: float | None = None,
) -> pl.DataFrame:
    """What would follow from each threshold. The two ends of a curve have none."""
    frames = []
    for group, people in _large_groups(grouping, ranking, cuts):
        kept = cuts[steps_of(people, smallest_group(), np.flatnonzero(cuts == model.threshold))]
        false_alarms, found = ranking.reaching(group, kept, ranking.design.weights)
        others, cases = false_alarms[-1:], found[-1:]
        everyone, finite = others + cases, np.where(np.isfinite(kept), kept, np.nan)
        columns = {
            "threshold": model.as_given(finite),
            "in_use": kept == model.threshold,
            "sensitivity": ratio(found, cases),
            "specificity": 1 - ratio(false_alarms, others),
            "ppv": ratio(found, found + false_alarms),
            "selection_rate": (found + false_alarms) / everyone,
            "missed_per_1000": 1000 * (cases - found) / everyone,
            "false_alarms_per_1000": 1000 * false_alarms / everyone,
        }
        if model.probability:
            risk = model.risk_at(finite)
            odds = ratio(risk, 1 - risk)
            columns["risk_threshold"] = risk
            columns["net_benefit"] = (found - odds * false_alarms) / everyone
            columns["net_benefit_flag_all"] = (cases - odds * others) / everyone
            if target is not None:
                harm = (1 - target) * odds
                gain = target * ratio(found, cases) - harm * ratio(false_alarms, others)
                columns |= {
                    "net_benefit_target": gain,
                    "net_benefit_flag_all_target": target - harm,
                }
        frames.append(_frame(grouping, group, columns))
    return pl.concat(frames) if frames else pl.DataFrame()


def calibration_table(
    model: Predictions, grouping: Grouping, ranking: Ranking, cuts: Floats
) -> pl.DataFrame:
    """Predicted and observed risk in up to ten bins, whose edges are steps of the ROC curve."""
    weights = ranking.design.weights
    predicted = ranking.design.weighted(model.risk_at(ranking.scores))
    frames = []
    for group, people in _large_groups(grouping, ranking, cuts):
        steps = steps_of(people, smallest_group(), np.flatnonzero(cuts == model.threshold))
        steps = steps[steps_of(people[steps], max(people[-1] / _BINS * 0.95, 2 * smallest_group()))]
        others, cases = np.diff(ranking.reaching(group, cuts[steps], weights))
        expected = np.diff(ranking.reaching(group, cuts[steps], predicted).sum(axis=0))
        columns = {
            "n": np.diff(people[steps]).astype(int),
            "predicted": expected / (others + cases),
            "observed": cases / (others + cases),
        }
        frames.append(_frame(grouping, group, columns).reverse())
    return pl.concat(frames) if frames else pl.DataFrame()


def _large_groups(
    grouping: Grouping, ranking: Ranking, cuts: Floats
) -> Iterator[tuple[int, Floats]]:
    for group in np.flatnonzero(grouping.people >= smallest_group()).tolist():
        yield group, ranking.reaching(group, cuts).sum(axis=0)


def steps_of(people: Floats, fewest: float, keep: Ints | None = None) -> Ints:
    """The places in a running count between which there are at least `fewest` people.

    The place in `keep` is among them if that can be.
    """
    last = len(people) - 1
    fixed = [
        i for i in (() if keep is None else keep) if fewest <= people[i] <= people[last] - fewest
    ]
    steps, counts = [0], people.tolist()
    for end in (*fixed, last):
        for i in range(steps[-1] + 1, end):
            if counts[i] - counts[steps[-1]] >= fewest and counts[end] - counts[i] >= fewest:
                steps.append(i)
        steps.append(end)
    return np.array(steps)


def _frame(grouping: Grouping, group: int, columns: dict[str, Any]) -> pl.DataFrame:
    rows = len(next(iter(columns.values())))
    labels = {"attribute": grouping.attribute, "group": grouping.names[group]}
    repeated = {key: [label] * rows for key, label in labels.items()}
    return pl.DataFrame({**repeated, **columns}, nan_to_null=True)


def binned_means(columns: Mapping[str, Floats], grouping: Grouping, design: Design) -> pl.DataFrame:
    """Means in up to ten bins of the column `prediction`, none under the smallest group."""
    frames = []
    for group in np.flatnonzero(grouping.people >= smallest_group()).tolist():
        rows = np.flatnonzero(grouping.codes == group)
        ordered = np.sort(predicted := columns["prediction"][rows])
        cuts = ordered[np.arange(1, _BINS) * len(rows) // _BINS]
        below = np.array([0, *np.searchsorted(ordered, cuts), len(rows)], dtype=float)
        bins = np.searchsorted(
            cuts[steps_of(below, smallest_group())[1:-1] - 1], predicted, "right"
        )
        own, n_bins = design.take(rows), int(bins.max()) + 1
        means = {
            name: own.totals(bins, n_bins, values[rows]) / own.totals(bins, n_bins)
            for name, values in columns.items()
        }
        frames.append(_frame(grouping, group, {"n": np.bincount(bins), **means}))
    return pl.concat(frames) if frames else pl.DataFrame()
