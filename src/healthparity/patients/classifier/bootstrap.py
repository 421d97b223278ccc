"""The table `bootstrap`: a second opinion on each rate's and AUC's interval."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, WriteUp
from healthparity.parity.groups import smallest_group
from healthparity.parity.measurement import tidy
from healthparity.parity.metrics.decisions import RATES
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats
from healthparity.stats.bootstrap import replicates


def bootstrap_analysis(
    models: Sequence[Predictions], case: Bools, sample: Sample, count: int, seed: int
) -> Analysis:
    """`replicates` counts those in which the measure is defined."""
    rows: list[dict[str, Any]] = []
    slices = [(level, one) for level in sample.judged_levels() for one in level.groupings]
    for whole, (level, grouping) in product(models, slices):
        model, own = whole.take(level.rows), case[level.rows]
        design = sample.design.take(level.rows)
        flagged = own if model.flagged is None else model.flagged
        score = flagged * 1.0 if model.score is None else model.score
        drawn = replicates(RATES, score, own, flagged, *grouping.under(design), count, seed)
        names = ["prevalence"] if model.flagged is None else list(RATES)
        if model.score is not None:
            names.append("auc")
        keys = {"model": model.name, **level.keys, "attribute": grouping.attribute}
        for group, name in product(
            np.flatnonzero(grouping.people >= smallest_group()).tolist(), names
        ):
            if figures := _summary(drawn[name][:, group]):
                rows.append({**keys, "group": grouping.names[group], "metric": name, **figures})
    numbers = dict.fromkeys(("se", "low", "high"), pl.Float64)
    table = tidy(rows, {"metric": pl.String, "replicates": pl.Int64, **numbers})
    return Analysis.untested(WriteUp({"bootstrap": table}))


def _summary(values: Floats) -> dict[str, Any]:
    if len(defined := values[~np.isnan(values)]) < 2:
        return {}
    low, high = np.quantile(defined, [0.025, 0.975])
    return {"replicates": len(defined), "se": defined.std(ddof=1), "low": low, "high": high}
