"""Who was in a sample. Nothing is told of a group that is too small to show."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.groups import MISSING, smallest_group
from healthparity.parity.measurement import labelled
from healthparity.patients.features import Feature
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools

_SAMPLE = {
    **dict.fromkeys(("attribute", "group"), pl.String),
    **dict.fromkeys(("n", "people"), pl.Int64),
    **dict.fromkeys(("share", "weighted_share"), pl.Float64),
    "cases": pl.Int64,
    "note": pl.String,
}
_FEATURES = {
    **dict.fromkeys(("feature", "level"), pl.String),
    "n": pl.Int64,
    **dict.fromkeys(("share", "mean", "sd"), pl.Float64),
}


def described_sample(
    sample: Sample, case: Bools | None, outcome: str | None = None, tested: Bools | None = None
) -> pl.DataFrame:
    """The table `sample`: everyone, each group, and each level of `--by`.

    `tested` are the rows of the results, if those are not all.
    """
    if cohort := sample.cohort:
        table = described_sample(cohort, None, outcome)
        known = described_sample(replace(sample, cohort=None), case, outcome)
        counts = known.select("attribute", "group", "cases", censored=pl.col("n"))
        table = table.drop("cases").join(
            counts, ["attribute", "group"], "left", maintain_order="left"
        )
        return table.with_columns(censored=pl.col("n") - pl.col("censored"))
    weights, rows = sample.design.weights, []
    groupings = {one.attribute: one for one in [*sample.with_overall, *filter(None, [sample.by])]}
    for attribute, grouping in groupings.items():
        patients = sample.groupings[0].patients
        # Less the cases among the tested, a group's cases would tell of the few who were not.
        rest = replace(grouping, patients=patients).take(slice(0) if tested is None else ~tested)
        cases = None if ((rest.people > 0) & (rest.people < smallest_group())).any() else case
        for group, name in enumerate(grouping.names):
            own = grouping.codes == group
            n = int(own.sum())
            people = n if patients is None else len(np.unique(patients[own]))
            row: dict[str, object] = {"attribute": attribute, "group": name}
            if grouping.withheld[group] or 0 < people < smallest_group():
                row["note"] = f"withheld: under {smallest_group()} people"
            else:
                row |= {"n": n, "share": n / sample.n_rows}
                row["people"] = None if patients is None else people
                row["cases"] = None if cases is None else int(cases[own].sum())
                if weights is not None:
                    row["weighted_share"] = float(weights[own].sum() / weights.sum())
            rows.append(row)
    table = pl.DataFrame(rows, _SAMPLE)
    return labelled(table, outcome=outcome) if outcome else table


def described_features(features: Iterable[Feature], outcome: str) -> pl.DataFrame:
    """The table `sample_features`: a number's mean, a category's levels, and what is missing."""
    rows: list[dict[str, object]] = []
    for feature in features:
        known = feature.values[~np.isnan(feature.values)]
        values, counts = np.unique(known, return_counts=True)
        counted: dict[str | None, int] = {}
        if feature.levels is None and len(values) > 2:
            row: dict[str, object] = {"feature": feature.name, "n": len(known)}
            row["share"] = len(known) / len(feature.values)
            if len(known) - counts.max() >= smallest_group():
                row |= {"mean": float(f"{known.mean():.4g}"), "sd": float(f"{known.std():.3g}")}
            rows.append(row)
        else:
            for value, count in zip(values.tolist(), counts.tolist(), strict=True):
                name = feature.levels[int(value)] if feature.levels else f"{value:g}"
                name = name if count >= smallest_group() else "(rare values)"
                counted[name] = counted.get(name, 0) + count
        counted[MISSING] = len(feature.values) - len(known)
        rows += [
            {"feature": feature.name, "level": level, "n": n, "share": n / len(feature.values)}
            for level, n in counted.items()
            if n
        ]
    return labelled(pl.DataFrame(rows, _FEATURES), outcome=outcome)
