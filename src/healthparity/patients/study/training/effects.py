"""Odds ratios: the model's own, and those of a plain logistic regression, which have intervals."""

import numpy as np
import polars as pl
from scipy.special import expit

from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import Trained
from healthparity.patients.study.training.terms import NumberTerm
from healthparity.solvers.logistic import fit_logistic, ridge
from healthparity.stats.intervals import critical

# Beyond this standard error, on a standardised column, the data do not determine the coefficient.
_VAGUEST = 10


def odds_ratios(trained: Trained, patients: Patients) -> pl.DataFrame:
    """For one unit of a number, or for a level against its feature's baseline."""
    x, case = trained.encoding.matrix(patients.features), patients.case.astype(float)
    penalty = ridge(x.shape[1], 1e6)
    plain = fit_logistic(x, case, np.ones(len(case)), penalty)[0]
    x = np.column_stack([np.ones(len(x)), x])
    risk = expit(x @ plain)
    covariance = np.linalg.pinv((x.T * risk * (1 - risk)) @ x + penalty)
    if (clusters := patients.sample.design.clusters) is not None:
        pulls = np.array([np.bincount(clusters, column * (case - risk)) for column in x.T])
        vague = np.where(covariance.diagonal() > _VAGUEST**2, np.inf, 0)
        covariance = covariance @ pulls @ pulls.T @ covariance + np.diag(vague)
    se = np.sqrt(np.maximum(covariance.diagonal(), 0))
    half_width = np.where(se < _VAGUEST, critical(np.inf) * se, np.nan)
    rows = []
    for i, (term, level) in enumerate(trained.encoding.labels(), 1):
        unit = term.sd if isinstance(term, NumberTerm) and not level else 1
        against = (
            ("the mean" if level else "1 less")
            if isinstance(term, NumberTerm)
            else next(iter(term.weights))
        )
        logs = np.array(
            [
                trained.line[1] * trained.fit[i],
                np.nan if np.isnan(half_width[i]) else plain[i],
                plain[i] - half_width[i],
                plain[i] + half_width[i],
            ]
        )
        ratios = dict(
            zip(
                ("odds_ratio", "estimate", "low", "high"),
                np.exp((logs / unit).clip(-700, 700)),
                strict=True,
            )
        )
        rows.append({"feature": term.name, "level": level or None, "against": against, **ratios})
    return (
        pl.DataFrame(rows, infer_schema_length=None)
        .with_columns(pl.col("level").cast(pl.String))
        .fill_nan(None)
    )
