"""Hidden subgroups: found on half of the rows, and confirmed or not on the other half."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.groups import MISSING, Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import RATES
from healthparity.parity.verdicts import Family, gaps_table
from healthparity.patients.classifier.findings import subgroup_findings
from healthparity.patients.criteria import CRITERIA, Criterion
from healthparity.patients.features import Feature
from healthparity.patients.predictions import Predictions
from healthparity.patients.splits import contents_of
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.stats.confusion import Confusion, cell_of
from healthparity.stats.design import Design, ratio
from healthparity.stats.splits import held_out

_DEPTH, _BEAM, _FEWEST, _NUMBER_PARTS = 3, 8, 15, 8
# A further condition must add this much to the z statistic, so that chance does not add it.
_COST_OF_A_CONDITION = 0.5


@dataclass(frozen=True)
class _Column:
    """A feature's levels, and the conditions on it. `covers` says which levels each takes in."""

    codes: Ints
    conditions: list[str]
    covers: Bools


Rule = tuple[tuple[int, int], ...]  # Each pair is a column, and a condition on it.


def subgroup_analysis(
    models: Sequence[Predictions],
    case: Bools,
    features: Sequence[Feature],
    criterion: Criterion,
    design: Design,
    seed: int,
) -> Analysis:
    """The worst subgroup for each model and rate. It counts if the other half confirms a gap."""
    decided = {model.name: model.flagged for model in models if model.flagged is not None}
    if not decided:
        raise InputError(
            "--search looks for wrong decisions, and there are none yet.", "Add --threshold."
        )
    contents = contents_of(features, case, *decided.values())
    confirm = held_out(0.5, case.view(np.int8), contents, design, seed)
    columns = [_column(feature) for feature in features if not np.isnan(feature.values).all()]
    rates = CRITERIA[criterion.of_rates]
    measurements = []
    for (model, flagged), name in product(decided.items(), rates):
        top, bottom, _ = RATES[name]
        cells = cell_of(case, flagged)
        rows = np.flatnonzero(~confirm & (bottom[cells] > 0))
        weights = np.ones(len(rows)) if design.weights is None else design.weights[rows]
        if rule := _worst(
            [_Column(c.codes[rows], c.conditions, c.covers) for c in columns],
            top[cells[rows]],
            weights,
        ):
            described = " and ".join(
                columns[column].conditions[condition] for column, condition in rule
            )
            inside = _members(columns, rule)[confirm].astype(np.int16)
            grouping = Grouping("subgroup", ["everyone else", described], inside, "everyone else")
            confusion = Confusion.of(
                case[confirm], flagged[confirm], inside, 2, design.take(confirm)
            )
            measurements.append(
                Measurement(grouping, [metric(name).estimate(confusion)], [name], {"model": model})
            )
    family = Family(measurements, "never" if criterion.is_calibration else "if real")

    def write_up(verdicts: Verdicts) -> WriteUp:
        gaps = verdicts.of[family]
        confirmed = [gap for gap in gaps if gap.real and gap.side < 0]
        marks = pl.Series([gap in confirmed for gap in gaps], dtype=pl.Boolean)
        told = [gap for gap in gaps if gap in confirmed or gap.of_concern]
        return WriteUp(
            {"subgroups": gaps_table(gaps).with_columns(confirmed=marks)},
            subgroup_findings(told, several=len(models) > 1, counts=not criterion.is_calibration),
        )

    return Analysis(write_up, [family])


def _column(feature: Feature) -> _Column:
    if feature.levels is not None or len(np.unique(feature.values[~np.isnan(feature.values)])) <= 2:
        names, codes = feature.binned()
        return _Column(
            codes, [f"{feature.name} is {name}" for name in names], np.eye(len(names), dtype=bool)
        )
    points = feature.cut_points(_NUMBER_PARTS)
    missing, codes = len(points) + 1, feature.cut_at(points)[1]
    levels = np.arange(missing + 1)
    conditions = {f"{feature.name} is {MISSING}": levels == missing}
    for i, point in enumerate(points):
        conditions[f"{feature.name} is under {point:.12g}"] = levels <= i
        conditions[f"{feature.name} is {point:.12g} or more"] = (levels > i) & (levels < missing)
    return _Column(codes, list(conditions), np.array(list(conditions.values())))


def _members(columns: Sequence[_Column], rule: Rule) -> Bools:
    inside = np.ones(len(columns[0].codes), dtype=bool)
    for column, condition in rule:
        inside &= columns[column].covers[condition][columns[column].codes]
    return inside


def _worst(columns: Sequence[_Column], success: Floats, weights: Floats) -> Rule:
    """A beam search for the subgroup whose rate lies the most standard errors below the rest's."""
    if len(success) < 2 * _FEWEST or not columns:
        return ()
    shortfall = weights * (np.average(success, weights=weights) - success)
    sums = np.array([np.ones(len(success)), weights, weights**2, shortfall])
    spread = np.sqrt(np.average((shortfall / weights) ** 2, weights=weights))
    best: tuple[float, Rule] = (0, ())
    beam: list[Rule] = [()]
    for depth in range(_DEPTH if spread else 0):
        scored = {rule: z / spread for stem in beam for rule, z in _extensions(columns, stem, sums)}
        beam = sorted(scored, key=lambda rule: (-round(scored[rule], 9), rule))[:_BEAM]
        if beam and scored[beam[0]] - depth * _COST_OF_A_CONDITION > best[0]:
            best = scored[beam[0]] - depth * _COST_OF_A_CONDITION, beam[0]
    return best[1]


def _extensions(
    columns: Sequence[_Column], stem: Rule, sums: Floats
) -> Iterator[tuple[Rule, float]]:
    rows = _members(columns, stem)
    inside, (everyone, total, squares, _) = sums[:, rows], sums.sum(axis=1)
    for i, column in enumerate(columns):
        codes, levels = column.codes[rows], column.covers.shape[1]
        n, weight, square, short = (
            np.array([np.bincount(codes, x, levels) for x in inside]) @ column.covers.T
        )
        share = weight / total
        z = ratio(
            short,
            np.sqrt(np.maximum(square * (1 - share) ** 2 + (squares - square) * share**2, 0)),
            0,
        )
        for condition in np.flatnonzero(
            (n >= _FEWEST) & (n <= min(everyone - _FEWEST, rows.sum() - 1))
        ).tolist():
            yield tuple(sorted((*stem, (i, condition)))), float(z[condition])
