"""Curves by group, at cut points that show no patient."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping, smallest_group
from healthparity.parity.measurement import labelled
from healthparity.patients.predictions import Predictions
from healthparity.patients.steps import shown_steps, steps_of
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.blocks import thinned
from healthparity.stats.calibration_curve import Bins
from healthparity.stats.design import Design, ratio
from healthparity.stats.ranking import Ranking

_MOST_CUTS = 200
_FEWEST_ROUND = 15
_BINS = 10
_POINTS = 25
_FEWEST_STEPS = 5


def cut_points(model: Predictions) -> Floats:
    """The threshold, round ones, and rounded quantiles. They run from nobody to everybody."""
    assert model.score is not None
    exact = np.unique(_quantiles(model.score))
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
    scores = thinned(model.score)
    low, high = np.quantile(scores, [0.01, 0.99], method="nearest").tolist()
    if not 1e-300 < high - low < math.inf:
        return in_use
    power = math.floor(math.log10((high - low) / _FEWEST_ROUND))
    multiples = range(math.floor(low / 10.0**power), math.ceil(high / 10.0**power) + 1)
    roundest = sorted(multiples, key=lambda multiple: (multiple % 10 != 0, multiple % 5 != 0))
    return [*in_use, *(float(f"{multiple}e{power}") for multiple in roundest)]


@dataclass(frozen=True)
class Running:
    """One attribute's totals at or above each cut, with a row for each group.

    Attributes:
        grouping: The groups.
        people: The rows.
        others: The weight of the non-cases.
        cases: The weight of the cases.
        expected: The weighted sum of the risks, or zero if the score is no risk.
        fewer: Each group's rows of the smaller class.
    """

    grouping: Grouping
    people: Floats
    others: Floats
    cases: Floats
    expected: Floats
    fewer: Ints

    @classmethod
    def of(cls, model: Predictions, grouping: Grouping, ranking: Ranking, cuts: Floats) -> Self:
        """It is all that the curves need, so the ranking can be let go."""

        def sums(values: Floats | None = None) -> Floats:
            return np.stack([ranking.reaching(g, cuts, values) for g in range(ranking.n_groups)], 1)

        people, design = sums().sum(axis=0), ranking.design
        expected = np.zeros_like(people)
        if model.probability:
            expected = sums(design.weighted(model.risk_at(ranking.scores))).sum(axis=0)
        others, cases = sums(design.weights)
        return cls(grouping, people, others, cases, expected, ranking.counts.min(axis=1))


@dataclass(frozen=True)
class Curves:
    """One attribute's curves, at the steps that each group may show."""

    model: Predictions
    cuts: Floats
    preferred: Sequence[float]
    running: Running
    steps: Mapping[int, Ints]

    @classmethod
    def each(cls, model: Predictions, cuts: Floats, running: Sequence[Running]) -> list[Self]:
        """Of all the attributes at once, as one's curves can be subtracted from another's."""
        places = {cut: place for place, cut in enumerate(cuts.tolist())}
        preferred = preferred_cuts(model)
        steps = shown_steps(
            [one.grouping for one in running],
            [one.people for one in running],
            [places[cut] for cut in preferred],
            [] if model.threshold is None else [places[model.threshold]],
        )
        return [cls(model, cuts, preferred, *own) for own in zip(running, steps, strict=True)]

    @classmethod
    def alone(cls, model: Predictions, grouping: Grouping, ranking: Ranking) -> Self:
        """For a result that has no other curves of these rows."""
        cuts = cut_points(model)
        return cls.each(model, cuts, [Running.of(model, grouping, ranking, cuts)])[0]

    def roc(self, target: float | None = None) -> pl.DataFrame:
        """What would follow from each threshold. The two ends of a curve have none."""
        curves, model, running = {}, self.model, self.running
        for group, steps in self.steps.items():
            kept = self.cuts[steps]
            false_alarms, found = running.others[group, steps], running.cases[group, steps]
            others, cases = false_alarms[-1:], found[-1:]
            everyone, finite = others + cases, np.where(np.isfinite(kept), kept, np.nan)
            columns = {
                "threshold": model.as_given(finite),
                "in_use": kept == model.threshold,
                "in_explorer": np.isin(kept, self.preferred),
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
            curves[group] = columns
        return curve_table(running.grouping, curves)

    def calibration(self) -> pl.DataFrame:
        """Predicted and observed risk in up to ten bins, whose edges are steps of the ROC curve."""
        curves = {}
        for group, fine in self.steps.items():
            people = self.running.people[group]
            steps = _tenths(people, fine, 2 * smallest_group())
            bins = self._bins(group, steps)
            n = np.diff(people[steps])[::-1].astype(int)
            curves[group] = {"n": n, "predicted": bins.predicted, "observed": bins.observed}
        return curve_table(self.running.grouping, curves)

    def smooth_calibration(self) -> pl.DataFrame:
        """The curve at some risks, from the mean of a group's lowest step to that of its highest.

        It is fitted to the totals of the steps, each of which holds the smallest group. So it says
        nothing of any one person, and no point of it is at anyone's own risk but by chance.
        """
        curves = {}
        for group, steps in self.steps.items():
            bins = self._bins(group, steps)
            if len(means := bins.predicted[bins.smoothed]) < _FEWEST_STEPS:
                continue
            # Points are closer together at low risks, where most people are.
            predicted = np.linspace(means.min() ** 0.5, means.max() ** 0.5, _POINTS) ** 2
            if (observed := bins.curve(predicted)) is not None:
                curves[group] = {"predicted": predicted, "observed": observed}
        return curve_table(self.running.grouping, curves)

    def _bins(self, group: int, steps: Ints) -> Bins:
        """From the lowest risk up."""
        running = self.running
        others, cases, expected = (
            np.diff(sums[group, steps])[::-1]
            for sums in (running.others, running.cases, running.expected)
        )
        weight = others + cases
        return Bins(weight, expected / weight, cases / weight, int(running.fewer[group]))


def binned_means(
    columns: Mapping[str, Floats], groupings: Sequence[Grouping], design: Design
) -> list[pl.DataFrame]:
    """For each attribute, means in up to ten bins of the column `prediction`."""
    edges = np.unique(_quantiles(predicted := columns["prediction"]))[1:]
    fine, width = np.searchsorted(edges, predicted, "right") + 1, len(edges) + 2

    def running(grouping: Grouping, own: Design, values: Floats | None = None) -> Floats:
        cells = grouping.codes.astype(np.intp) * width + fine
        totals = own.totals(cells, grouping.n_groups * width, values)
        return totals.reshape(-1, width).cumsum(axis=1)

    people = [running(one, Design()) for one in groupings]
    tables = []
    for grouping, counts, shown in zip(
        groupings, people, shown_steps(groupings, people), strict=True
    ):
        weights, curves = running(grouping, design), {}
        sums = {name: running(grouping, design, values) for name, values in columns.items()}
        for group, own in shown.items():
            steps = _tenths(counts[group], own, smallest_group())
            if grouping.patients is not None:
                rows = grouping.codes == group
                steps = _of_enough_patients(steps, fine[rows], grouping.patients[rows])
            weight = np.diff(weights[group, steps])
            means = {name: np.diff(total[group, steps]) / weight for name, total in sums.items()}
            n = np.diff(counts[group, steps]).astype(int)
            curves[group] = {"n": n, **means}
        tables.append(curve_table(grouping, curves))
    return tables


def incidence(
    cases: Ints, times: Floats, horizon: float, groupings: Sequence[Grouping], design: Design
) -> list[pl.DataFrame]:
    """For each attribute, the share with an event by each tenth of the horizon.

    `times` are those of the rows that are `cases`. Each step holds the smallest group's number
    of events, so that it dates nobody's.
    """
    grid = np.linspace(0, horizon, _BINS + 1)
    tenth = sum((times > edge for edge in grid[1:-1]), np.ones(len(times), dtype=np.int8))

    def running(grouping: Grouping, own: Design) -> Floats:
        cells = grouping.codes[cases].astype(np.intp) * len(grid) + tenth
        totals = Design(own.weights).take(cases).totals(cells, grouping.n_groups * len(grid))
        return totals.reshape(-1, len(grid)).cumsum(axis=1)

    tables = []
    shown = shown_steps(groupings, [running(one, Design()) for one in groupings], [_BINS // 2])
    for grouping, steps in zip(groupings, shown, strict=True):
        codes, n_groups, own = grouping.under(design)
        shares = ratio(running(grouping, own), own.totals(codes, n_groups)[:, None])
        curves = {g: {"time": grid[at], "observed": shares[g, at]} for g, at in steps.items()}
        tables.append(curve_table(grouping, curves))
    return tables


def _of_enough_patients(steps: Ints, places: Ints, patients: Ints) -> Ints:
    """Bins are joined until each holds the smallest group, as one patient can fill a bin."""
    kept = [steps[0]]
    for step in steps[1:]:
        inside = patients[(places > kept[-1]) & (places <= step)]
        if pl.Series(inside).n_unique() >= smallest_group():
            kept.append(step)
    return np.array([*kept[:-1], steps[-1]])


def _quantiles(values: Floats) -> Floats:
    ordered = np.sort(thinned(values))
    return np.asarray(ordered[np.linspace(0, len(ordered) - 1, _MOST_CUTS).astype(int)])


def _tenths(people: Floats, steps: Ints, fewest: int) -> Ints:
    """Of a group's steps, those that cut it into about ten parts."""
    return np.asarray(steps[steps_of(people[steps], max(people[-1] / _BINS * 0.95, fewest))])


def curve_table(grouping: Grouping, curves: Mapping[int, Mapping[str, Any]]) -> pl.DataFrame:
    """The columns of each group's curve, one group under another."""
    if not (each := list(curves.values())):
        return pl.DataFrame()
    groups = np.repeat(list(curves), [len(next(iter(one.values()))) for one in each])
    columns = {name: np.concatenate([one[name] for one in each]) for name in each[0]}
    table = pl.DataFrame({"group": pl.Series(grouping.names)[groups], **columns}, nan_to_null=True)
    return labelled(table, attribute=grouping.attribute)
