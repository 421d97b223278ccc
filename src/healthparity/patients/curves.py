"""Curves by group. Every step of a curve holds the smallest group, so none shows one patient."""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping, smallest_group
from healthparity.patients.predictions import Predictions
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.ranking import Ranking

_MOST_CUTS = 200
_FEWEST_ROUND = 15
_BINS = 10


def cut_points(model: Predictions, ranking: Ranking) -> Floats:
    """The threshold, round ones, and rounded quantiles. They run from nobody to everybody."""
    ordered = np.sort(ranking.scores[:: max(len(ranking.scores) // 50_000, 1)])
    exact = np.unique(ordered[np.linspace(0, len(ordered) - 1, _MOST_CUTS).astype(int)])
    for digits in range(2, 18):
        cuts = np.unique([float(f"{value:.{digits}g}") for value in exact])
        if len(cuts) >= 0.9 * len(exact):
            break
    return np.unique([*cuts, *preferred_cuts(model), -np.inf, np.inf])[::-1]


def preferred_cuts(model: Predictions) -> list[float]:
    """The threshold in use, and then round ones over most of the score's range, roundest first.

    Every group's curve takes these before any others, so that groups can be compared at them.
    """
    assert model.score is not None
    in_use = [] if model.threshold is None else [model.threshold]
    scores = model.score[:: max(len(model.score) // 50_000, 1)]
    low, high = np.quantile(scores, [0.01, 0.99], method="nearest").tolist()
    if not 1e-300 < high - low < math.inf:
        return in_use
    power = math.floor(math.log10((high - low) / _FEWEST_ROUND))
    multiples = range(math.floor(low / 10.0**power), math.ceil(high / 10.0**power) + 1)
    roundest = sorted(multiples, key=lambda multiple: (multiple % 10 != 0, multiple % 5 != 0))
    return [*in_use, *(float(f"{multiple}e{power}") for multiple in roundest)]


def roc_table(
    model: Predictions,
    grouping: Grouping,
    ranking: Ranking,
    cuts: Floats,
    target: float | None = None,
) -> pl.DataFrame:
    """What would follow from each threshold. The two ends of a curve have none."""
    frames, preferred = [], preferred_cuts(model)
    for group, _, steps in _large_groups(grouping, ranking, cuts, preferred):
        kept = cuts[steps]
        false_alarms, found = ranking.reaching(group, kept, ranking.design.weights)
        others, cases = false_alarms[-1:], found[-1:]
        everyone, finite = others + cases, np.where(np.isfinite(kept), kept, np.nan)
        columns = {
            "threshold": model.as_given(finite),
            "in_use": kept == model.threshold,
            "in_explorer": np.isin(kept, preferred),
            "sensitivity": ratio(found, cases),
            "specificity": 1 - ratio(false_alarms, others),
            "ppv": ratio(found, found + false_alarms),
            "selection_rate": (found + false_alarms) / everyone,
            "missed_per_1000": 1000 * (cases - found) / everyone,
            "false_alarms_per_1000": 1000 * false_alarms / everyone,
        }
        if model.probability:
            risk = model.stated_risk_at(finite)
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
    for group, people, fine in _large_groups(grouping, ranking, cuts, preferred_cuts(model)):
        steps = fine[steps_of(people[fine], max(people[-1] / _BINS * 0.95, 2 * smallest_group()))]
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
    grouping: Grouping, ranking: Ranking, cuts: Floats, preferred: Iterable[float]
) -> Iterator[tuple[int, Floats, Ints]]:
    """Each group that has a curve, how many of it reach each cut, and which cuts are its steps."""
    places = {cut: place for place, cut in enumerate(cuts.tolist())}
    keep = [places[cut] for cut in preferred]
    for group in np.flatnonzero(grouping.people >= smallest_group()).tolist():
        people = ranking.reaching(group, cuts).sum(axis=0)
        yield group, people, steps_of(people, smallest_group(), keep)


def steps_of(people: Floats, fewest: float, keep: Iterable[int] = ()) -> Ints:
    """The places in a running count between which there are at least `fewest` people.

    Each place in `keep` is among them if that can be, the earlier ones first.
    """
    counts, last = people.tolist(), len(people) - 1
    steps = [0, last]
    for i in (*keep, *range(1, last)):
        after = bisect(steps, i, hi=len(steps) - 1)
        if min(counts[i] - counts[steps[after - 1]], counts[steps[after]] - counts[i]) >= fewest:
            steps.insert(after, i)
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
