"""One fit, of our logistic regression or of the user's estimator.

Both give a score that rises with risk.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit

from healthparity.patients.study.training.encoding import Encoding
from healthparity.patients.study.training.resampling import smote, under_sampled
from healthparity.patients.study.training.terms import Features
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.runtime.estimators import seeded_clone
from healthparity.runtime.record import assume
from healthparity.solvers.logistic import fit_logistic, ridge

_ENSEMBLE_SIZE = 10


@dataclass(frozen=True)
class Learner:
    """`x` is always what `inputs` gives: a matrix, or a frame for a pipeline that wants one."""

    estimator: Any = None
    imbalance: str = "class-weight"
    seed: int = 0
    c: float = 1.0
    case_weight: float = 1.0
    # A further quadratic penalty on the coefficients.
    penalty: Floats | None = None

    def __post_init__(self) -> None:
        if not self.users_own:
            return
        if (
            isinstance(self.estimator, type)
            or not hasattr(self.estimator, "get_params")
            or not any(
                hasattr(self.estimator, name) for name in ("predict_proba", "decision_function")
            )
        ):
            raise InputError(
                f"{type(self.estimator).__name__} is not a classifier that gives scores.",
                "Give an instance of a scikit-learn classifier or pipeline with predict_proba or "
                "decision_function.",
            )
        if self.imbalance == "smote" and self._by_name:
            raise InputError(
                "SMOTE cannot run before a pipeline that encodes the columns itself.",
                'Put it inside an imbalanced-learn pipeline, and use imbalance="none".',
            )
        if self.imbalance == "class-weight" and not self._weight_parameter:
            assume(
                f"{type(self.estimator).__name__} takes no weights, so rows are repeated in "
                "proportion to theirs."
            )

    @property
    def users_own(self) -> bool:
        """Whether it is the user's estimator, and not our logistic regression."""
        return self.estimator is not None

    @property
    def resamples(self) -> bool:
        """Whether it evens out the classes by drawing rows."""
        return self.imbalance not in ("none", "class-weight")

    def balanced(self, case: Bools) -> "Learner":
        """With weights that balance the classes, in place of any resampling."""
        weight = float((~case).sum() / case.sum())
        return replace(self, imbalance="class-weight", case_weight=weight)

    @property
    def _by_name(self) -> bool:
        parts = [self.estimator, *self.estimator.get_params().values()] if self.users_own else []
        return any(
            type(part).__name__ in ("ColumnTransformer", "TableVectorizer") for part in parts
        )

    @property
    def _weight_parameter(self) -> str | None:
        from sklearn.utils.validation import has_fit_parameter

        last, prefix = self.estimator, ""
        while hasattr(last, "steps"):
            if any(hasattr(step, "fit_resample") for _, step in last.steps):
                return None
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        return f"{prefix}sample_weight" if has_fit_parameter(last, "sample_weight") else None

    def inputs(self, encoding: Encoding, features: Features) -> Any:
        """A frame for an estimator that takes its columns by name, or else the matrix."""
        return encoding.frame(features) if self._by_name else encoding.matrix(features)

    def coefficients(
        self,
        x: Floats,
        case: Bools,
        weights: Floats,
        subsets: Ints | None = None,
        start: Floats | None = None,
    ) -> Floats:
        """Of our logistic regression with no resampling, for each subset or row of `weights`."""
        penalty = ridge(x.shape[1], self.c) + (0 if self.penalty is None else self.penalty)
        weights = self._class_weighted(weights, case)
        return fit_logistic(x, case.astype(float), weights, penalty, subsets, start)

    def fit(
        self, x: Any, case: Bools, weights: Floats, categories: Sequence[Sequence[int]] = ()
    ) -> Any:
        """Coefficients, or a fitted estimator. Resampling happens here, on these rows alone."""
        if not self.resamples:
            return self._fit(x, case, weights)
        if self.imbalance == "smote":
            x, case = smote(x, case, categories, self.seed)
            made_up = len(case) - len(weights)
            return self._fit(x, case, np.pad(weights, (0, made_up), constant_values=1))
        count = 1 if self.imbalance == "under-sample" else _ENSEMBLE_SIZE
        draws = [under_sampled(case, self.seed + i) for i in range(count)]
        fits = [self._fit(rows_of(x, rows), case[rows], weights[rows]) for rows in draws]
        if not self.users_own:  # The mean of linear models is one, so the ensemble stays readable.
            return np.mean(fits, axis=0)
        return fits[0] if count == 1 else fits

    def _class_weighted(self, weights: Floats, case: Bools) -> Floats:
        return weights * np.where(case, self.case_weight, 1.0)

    def _fit(self, x: Any, case: Bools, weights: Floats) -> Any:
        if not self.users_own:
            return self.coefficients(x, case, weights)[0]
        weights = self._class_weighted(weights, case)
        fresh, y = seeded_clone(self.estimator, self.seed), case.astype(int)
        try:
            if np.ptp(weights) == 0:
                return fresh.fit(x, y)
            if parameter := self._weight_parameter:
                return fresh.fit(x, y, **{parameter: weights})
            copies = np.diff(
                np.floor(np.append(0, np.cumsum(weights / weights.min())) + 0.5)
            ).astype(int)
            rows = np.repeat(np.arange(len(y)), copies)
            return fresh.fit(rows_of(x, rows), y[rows])
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"{type(fresh).__name__} could not be fitted: {error}",
                "It is given a matrix of numbers or, if it has a ColumnTransformer, the "
                "feature columns by name.",
            ) from error


def scores_of(fit: Any, x: Any) -> Floats:
    """Uncalibrated scores from coefficients, an ensemble of fits, or a user's estimator."""
    if isinstance(fit, np.ndarray):
        return np.asarray(fit[0] + x @ fit[1:])
    if isinstance(fit, list):
        return np.asarray(np.mean([scores_of(member, x) for member in fit], axis=0))
    if hasattr(fit, "decision_function"):
        return np.asarray(fit.decision_function(x), dtype=float)
    # Trees and neighbours give risks of exactly 0 and 1, which have no logit.
    return np.asarray(logit(0.001 + 0.998 * fit.predict_proba(x)[:, 1].astype(float)))


def rows_of(x: Any, rows: Ints) -> Any:
    """Select rows by position, from an array or a pandas frame."""
    return x.iloc[rows] if hasattr(x, "iloc") else x[rows]
