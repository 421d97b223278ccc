"""The table `bootstrap`: a second opinion on each rate's and AUC's interval."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.parity.measurement import FEWEST, tidy
from healthparity.patients.models import Model
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools
from healthparity.stats.bootstrap import replicates


def bootstrap_table(
    models: Sequence[Model], case: Bools, sample: Sample, count: int, seed: int
) -> pl.DataFrame:
    """`replicates` counts those in which the measure is defined."""
    rows = []
    for model in models:
        flagged = case if model.flagged is None else model.flagged
        score = flagged * 1.0 if model.score is None else model.score
        for grouping in sample.with_overall:
            drawn = replicates(
                score, case, flagged, grouping.codes, grouping.size, sample.design, count, seed
            )
            for group in np.flatnonzero(grouping.people >= FEWEST).tolist():
                for name, values in drawn.items():
                    applies = (
                        model.score is not None
                        if name == "auc"
                        else name == "prevalence" or model.flagged is not None
                    )
                    if applies and len(defined := values[~np.isnan(values[:, group]), group]) > 1:
                        low, high = np.quantile(defined, [0.025, 0.975])
                        labels = {
                            "model": model.name,
                            "attribute": grouping.attribute,
                            "group": grouping.names[group],
                            "metric": name,
                        }
                        rows.append(
                            labels
                            | {
                                "replicates": len(defined),
                                "se": defined.std(ddof=1),
                                "low": low,
                                "high": high,
                            }
                        )
    return tidy(
        rows,
        {
            "metric": pl.String,
            "replicates": pl.Int64,
            **dict.fromkeys(("se", "low", "high"), pl.Float64),
        },
    )
