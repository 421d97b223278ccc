"""Which differences between groups go with a gap. This is association, not proof of cause."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.contrasts import contrasts
from healthparity.parity.groups import Grouping, smallest_group
from healthparity.parity.measurement import Measurement, labelled, tidy
from healthparity.parity.specs import columns_named
from healthparity.parity.verdicts import Family, Gap
from healthparity.patients.case_mix import CaseMix
from healthparity.patients.case_mix_findings import cause_findings
from healthparity.patients.features import Feature, standardised
from healthparity.patients.outcomes.binary import statistics_of
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.overlap import Statistic
from healthparity.tables.text import folded

_MOST_GAPS, _MOST_ADJUSTED = 12, 10
_COLUMNS = {
    **dict.fromkeys(("reference", "metric", "feature"), pl.String),
    "rank": pl.Int64,
    **dict.fromkeys(
        ("weight", "imbalance", "gap", "gap_after", "low", "high", "explained"), pl.Float64
    ),
    "dropped": pl.Int64,
    "significant": pl.Boolean,
}


def cause_analysis(
    family: Family,
    models: Sequence[Predictions],
    case: Bools,
    features: Sequence[Feature],
    sample: Sample,
    key: str = "model",
) -> Analysis:
    """Explains the gaps of `family`, in which `key` holds each model's name."""

    def write_up(verdicts: Verdicts) -> WriteUp:
        parts, findings = [], []
        for model in models:
            gaps = [gap for gap in verdicts.over_all_levels[family] if gap.keys[key] == model.name]
            tables = _explain_gaps(model, case, features, sample, gaps)
            parts.append({name: labelled(t, **{key: model.name}) for name, t in tables.items()})
            several = f"{model.name}'s " if len(models) > 1 else ""
            findings += cause_findings(
                tables["causes"], several if key == "model" else f"{model.name} "
            )
        return WriteUp({name: pl.concat(p[name] for p in parts) for name in parts[0]}, findings)

    return Analysis(write_up, [family])


def _explain_gaps(
    model: Predictions,
    case: Bools,
    features: Sequence[Feature],
    sample: Sample,
    gaps: Sequence[Gap],
) -> dict[str, pl.DataFrame]:
    """For the gaps that are real, and for the clearest gap of each attribute that has none."""
    tested = [gap for gap in gaps if gap.verdict and not gap.note and not gap.against_ideal]
    tested.sort(key=lambda gap: gap.p or 0)
    clearest = {gap.attribute: gap for gap in reversed(tested)}
    chosen = [gap for gap in tested if gap.of_concern or gap is clearest[gap.attribute]]
    weights, statistics = feature_weights(model, features), statistics_of(model, case)
    by_name = {grouping.attribute: grouping for grouping in sample.groupings}
    rows, mixes = [], {}
    for gap in chosen[:_MOST_GAPS]:
        grouping = by_name[gap.attribute]
        group = grouping.names.index(gap.group)
        design = sample.design.within(gap.attribute)
        ranked = ranked_features(features, weights, grouping, group, design)
        for rank, (feature, weight, imbalance) in enumerate(ranked, 1):
            row: dict[str, object] = {
                key: getattr(gap, key) for key in ("attribute", "group", "reference", "metric")
            }
            row |= {
                "significant": gap.of_concern,
                "feature": feature.name,
                "rank": rank,
                "weight": weight,
                "imbalance": imbalance,
                "gap": gap.estimate,
            }
            if rank <= _MOST_ADJUSTED:
                mix = CaseMix([feature], grouping, group, design)
                row |= _with_same_mix(gap, statistics[gap.metric], mix)
            rows.append(row)
            if rank == 1:
                mixes[grouping.attribute, feature.name] = list(_mix(feature, grouping))
    levels = [row for rows_of_one in mixes.values() for row in rows_of_one]
    columns = {"feature": pl.String, "level": pl.String, "n": pl.Int64, "share": pl.Float64}
    return {"causes": tidy(rows, _COLUMNS), "feature_mix": tidy(levels, columns)}


def feature_weights(model: Predictions, features: Sequence[Feature]) -> Floats:
    """The spread that each feature gives to the score, as a share of the score's own spread."""
    score = np.asarray(model.flagged if model.score is None else model.score, dtype=float)
    if model.probability:
        risk = model.risk_at(score).clip(1e-6, 1 - 1e-6)
        score = np.log(risk / (1 - risk))
    blocks = [standardised([feature]) for feature in features]
    blocks = [block - block.mean(axis=0) for block in blocks]
    x = np.column_stack(blocks)
    slopes = np.linalg.solve(x.T @ x + 1e-6 * len(x) * np.eye(x.shape[1]), x.T @ score)
    own = np.split(slopes, np.cumsum([block.shape[1] for block in blocks])[:-1])
    spreads = [(block @ part).std() for block, part in zip(blocks, own, strict=True)]
    return np.asarray(np.array(spreads) / (score.std() or 1))


def ranked_features(
    features: Sequence[Feature], weights: Floats, grouping: Grouping, group: int, design: Design
) -> list[tuple[Feature, float, float]]:
    """By weight times imbalance, the share of a group that must change level to match."""
    ranked = []
    for feature, weight in zip(features, weights, strict=True):
        if not defines(feature, grouping):
            totals = _by_level(feature.binned()[1], grouping, design)[[group, grouping.reference]]
            shares = ratio(totals, totals.sum(axis=1, keepdims=True), 0)
            ranked.append((feature, float(weight), float(np.abs(shares[0] - shares[1]).sum() / 2)))
    return sorted(ranked, key=lambda entry: -entry[1] * entry[2])


def defines(feature: Feature, grouping: Grouping) -> bool:
    """Whether the groups are made from it, as `age:40,65` and a column `age_band` are from age."""
    if feature.name in columns_named([grouping.attribute]):
        return True
    if feature.levels is not None or folded(feature.name) not in folded(grouping.attribute):
        return False
    values = (feature.values[grouping.codes == group] for group in grouping.named)
    known = (own[~np.isnan(own)] for own in values)
    ranges = sorted((own.min(), own.max()) for own in known if len(own))
    return all(below[1] <= above[0] for below, above in pairwise(ranges))


def _by_level(levels: Ints, grouping: Grouping, design: Design) -> Floats:
    width = int(levels.max()) + 1
    return design.totals(
        grouping.codes.astype(int) * width + levels, grouping.n_groups * width
    ).reshape(-1, width)


def _with_same_mix(gap: Gap, statistic: Statistic, mix: CaseMix) -> dict[str, Any]:
    """The gap when both groups are weighted to the people whom they have in common."""
    (after,) = contrasts([Measurement(mix.pair, [mix.estimates(statistic)])])
    if after.note:
        return {"dropped": mix.dropped}
    found = {
        "dropped": mix.dropped,
        "gap_after": after.estimate,
        "low": after.low,
        "high": after.high,
    }
    if gap.of_concern and after.estimate is not None:
        scale: Any = np.log if gap.measure == "ratio" else float
        found["explained"] = float(np.clip(1 - scale(after.estimate) / scale(gap.estimate), 0, 1))
    return found


def _mix(feature: Feature, grouping: Grouping) -> Iterator[dict[str, Any]]:
    names, levels = feature.binned()
    counts = _by_level(levels, grouping, Design())
    for group in (group for group in grouping.named if grouping.people[group] >= smallest_group()):
        for level in np.flatnonzero(counts.sum(axis=0) >= smallest_group()):
            row = {
                "attribute": grouping.attribute,
                "group": grouping.names[group],
                "feature": feature.name,
                "level": names[level],
            }
            n = int(counts[group, level])
            yield (
                row
                if 0 < n < smallest_group()
                else row | {"n": n, "share": n / grouping.counts[group]}
            )
