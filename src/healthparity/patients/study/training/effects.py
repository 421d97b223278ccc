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
    plain = fit_logistic(x, case, patients.weights, penalty)[0]
    x = np.column_stack([np.ones(len(x)), x])
    risk = expit(x @ plain)
    covariance = np.linalg.pinv((x.T * (patients.weights * risk * (1 - risk))) @ x + penalty)
    se, df = np.sqrt(np.maximum(covariance.diagonal(), 0)), np.inf
    if not (design := patients.sample.design).simple:
        everyone = np.zeros(len(x), dtype=np.int16)
        influences = covariance @ x.T * (case - risk) * len(x) / design.totals(everyone, 1)
        variances = [design.covariance(everyone, 1, own).item() for own in influences]
        se = np.where(se < _VAGUEST, np.sqrt(np.maximum(variances, 0)), se)
        df = max(design.degrees_of_freedom(design.effective_sizes(everyone, 1)).item(), 1)
    half_width = np.where(se < _VAGUEST, critical(df) * se, np.nan)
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
