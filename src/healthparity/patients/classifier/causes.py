"""Which differences between groups go with a gap. This is association, not proof of cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.compare import Margins, compare
from healthparity.parity.findings import IS_REAL, Finding, Gap
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import FEWEST, Measurement, tidy
from healthparity.parity.metrics import metric
from healthparity.parity.rounding import number, points
from healthparity.patients.features import Feature, standardised
from healthparity.patients.measures import single_measure
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import quoted
from healthparity.stats.design import Design, ratio

_MOST_GAPS, _MOST_STANDARDISED, _FEWEST_IN_A_LEVEL = 12, 10, 5
_COLUMNS = {
    **dict.fromkeys(("reference", "metric", "feature"), pl.String),
    "rank": pl.Int64,
    **dict.fromkeys(
        ("weight", "imbalance", "gap", "gap_after", "low", "high", "explained"), pl.Float64
    ),
    "dropped": pl.Int64,
    "significant": pl.Boolean,
}


def explain_gaps(
    model: Predictions, case: Bools, features: Sequence[Feature], sample: Sample, gaps: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """For the gaps that are real, and for the clearest gap of each attribute that has none."""
    tested = gaps.filter(pl.col("verdict").is_not_null(), pl.col("note").is_null()).sort(
        "p", maintain_order=True
    )
    chosen = tested.filter(IS_REAL | pl.col("attribute").is_first_distinct()).with_columns(
        significant=IS_REAL
    )
    weights = feature_weights(model, features)
    by_name = {grouping.attribute: grouping for grouping in sample.groupings}
    rows, mixes = [], {}
    for gap in chosen.head(_MOST_GAPS).to_dicts():
        grouping = by_name[gap["attribute"]]
        ranked = ranked_features(
            features, weights, grouping, grouping.names.index(gap["group"]), sample.design
        )
        for rank, (feature, weight, imbalance) in enumerate(ranked, 1):
            row = {
                key: gap[key]
                for key in ("attribute", "group", "reference", "metric", "significant")
            }
            row |= {
                "feature": feature.name,
                "rank": rank,
                "weight": weight,
                "imbalance": imbalance,
                "gap": gap["estimate"],
            }
            rows.append(
                row
                | (
                    _standardised(gap, model, case, feature, grouping, sample.design)
                    if rank <= _MOST_STANDARDISED
                    else {}
                )
            )
            if rank == 1:
                mixes[grouping.attribute, feature.name] = list(_mix(feature, grouping))
    mix = [row for rows_of_one in mixes.values() for row in rows_of_one]
    columns = {"feature": pl.String, "level": pl.String, "n": pl.Int64, "share": pl.Float64}
    return {"causes": tidy(rows, _COLUMNS), "feature_mix": tidy(mix, columns)}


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
        if feature.name != grouping.attribute:
            totals = _by_level(feature.binned()[1], grouping, design)[[group, grouping.reference]]
            shares = ratio(totals, totals.sum(axis=1, keepdims=True), 0)
            ranked.append((feature, float(weight), float(np.abs(shares[0] - shares[1]).sum() / 2)))
    return sorted(ranked, key=lambda entry: -entry[1] * entry[2])


def _by_level(levels: Ints, grouping: Grouping, design: Design) -> Floats:
    width = int(levels.max()) + 1
    return design.totals(
        grouping.codes.astype(int) * width + levels, grouping.n_groups * width
    ).reshape(-1, width)


def _standardised(
    gap: Gap, model: Predictions, case: Bools, feature: Feature, grouping: Grouping, design: Design
) -> dict[str, Any]:
    """The gap when both groups are weighted to one mix of the levels that both have."""
    pair, levels = [grouping.reference, grouping.names.index(gap["group"])], feature.binned()[1]
    counts, totals = (_by_level(levels, grouping, how)[pair] for how in (Design(), design))
    shared = counts.min(axis=0) >= _FEWEST_IN_A_LEVEL
    dropped = {"dropped": int(counts[:, ~shared].sum())}
    if not shared.any():
        return dropped
    rows, groups = grouping.beside_reference(pair[1], shared[levels])
    # The mix leans to the levels that both groups fill, so no handful of people carries it.
    weights = ratio(totals[::-1], totals.sum(axis=0), 0)[groups.codes, levels[rows]]
    kept = design.take(rows)
    reweighted = (
        Design.of(weights) if kept.simple else replace(kept, weights=kept.weighted(weights))
    )
    estimates = single_measure(gap["metric"], model.take(rows), case[rows], groups, reweighted)
    after = compare([Measurement(groups, [estimates])], Margins()).row(0, named=True)
    found = dropped | {"gap_after": after["estimate"], "low": after["low"], "high": after["high"]}
    if gap["significant"] and after["estimate"]:
        scale: Any = np.log if gap["measure"] == "ratio" else float
        found["explained"] = 1 - scale(after["estimate"]) / scale(gap["estimate"])
    return found


def _mix(feature: Feature, grouping: Grouping) -> Iterator[dict[str, Any]]:
    names, levels = feature.binned()
    counts = _by_level(levels, grouping, Design())
    for group in (group for group in grouping.named if grouping.people[group] >= FEWEST):
        for level in np.flatnonzero(counts.sum(axis=0) >= FEWEST):
            row = {
                "attribute": grouping.attribute,
                "group": grouping.names[group],
                "feature": feature.name,
                "level": names[level],
            }
            n = int(counts[group, level])
            yield row if 0 < n < FEWEST else row | {"n": n, "share": n / grouping.counts[group]}


def cause_findings(causes: pl.DataFrame, subject: str = "") -> list[Finding]:
    findings = []
    for row in (
        causes.filter("significant", rank=1).unique("attribute", maintain_order=True).to_dicts()
    ):
        about = metric(row["metric"])
        text = (lambda gap: f"{points(gap)} points") if about.percent else number
        sentence = (
            f"For the gap in {subject}{about.label} between {row['group']} and {row['reference']}, "
            f"the feature that most sets the groups apart in the model is {quoted(row['feature'])}."
        )
        if row["explained"] is not None:
            share = row["explained"]
            part = "none" if share <= 0 else "all" if share >= 1 else f"{share:.0%}"
            sentence += (
                f" With the same mix of it, the gap goes from {text(row['gap'])} to "
                f"{text(row['gap_after'])}: it accounts for {part} of it."
            )
        if row["dropped"]:
            sentence += (
                f" {row['dropped']:,} people are at levels that one group lacks, and were left out."
            )
        caveat = " A gap in AUC can come from case mix alone." * (row["metric"] == "auc")
        findings.append(
            Finding(f"{sentence} This is an association, not proof of a cause.{caveat}")
        )
    return findings
