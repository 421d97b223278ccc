"""Each group's smooth calibration curve, as a table."""

from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.patients.predictions import Predictions
from healthparity.stats.calibration_curve import Bins
from healthparity.stats.ranking import Ranking

_POINTS = 25
_FEWEST_STEPS = 5


def as_risks(model: Predictions, ranking: Ranking) -> Ranking:
    """The same ranking, with each score as the probability of being a case."""
    return replace(ranking, scores=model.risk_at(ranking.scores))


def smooth_calibration_table(grouping: Grouping, risks: Ranking, roc: pl.DataFrame) -> pl.DataFrame:
    """The curve at some risks, from the mean of a group's lowest step to that of its highest.

    It is fitted to the totals of the steps in `roc`, each of which holds the smallest group. So it
    says nothing of any one person, and no point of it is at anyone's own risk but by chance.
    """
    frames = []
    for (name,), steps in roc.group_by("group", maintain_order=True) if len(roc) else ():
        cuts = np.array([np.inf, *steps["risk_threshold"].drop_nulls(), -np.inf])
        bins = Bins.of(risks, grouping.names.index(name), cuts)
        if len(means := bins.predicted[bins.smoothed]) < _FEWEST_STEPS:
            continue
        # Points are closer together at low risks, where most people are.
        predicted = np.linspace(means.min() ** 0.5, means.max() ** 0.5, _POINTS) ** 2
        if (observed := bins.curve(predicted)) is not None:
            labels = {"attribute": grouping.attribute, "group": name}
            frames.append(pl.DataFrame({**labels, "predicted": predicted, "observed": observed}))
    return pl.concat(frames) if frames else pl.DataFrame()
