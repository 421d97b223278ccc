"""The threshold rule and the prevalence shift, as scikit-learn estimators.

Each learns from cross-validated scores. For a model that is already fitted, wrap it in
`sklearn.frozen.FrozenEstimator`. As in scikit-learn, the second class is the positive one.
"""

import warnings
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, column_or_1d, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from healthparity.parity.groups import groupings, with_references
from healthparity.patients.scikit_learn.scorer import groups_in
from healthparity.patients.study.training.fit import calibration_line
from healthparity.patients.study.training.learners import scores_of
from healthparity.patients.target import prevalences
from healthparity.patients.thresholds.choose import choose_cutoffs
from healthparity.patients.thresholds.command import choose_thresholds
from healthparity.patients.thresholds.findings import shortfalls
from healthparity.patients.thresholds.rule import Cutoffs
from healthparity.patients.thresholds.search import Goal
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.command import check_options
from healthparity.runtime.errors import InputError
from healthparity.tables.frames import require_same_index
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table


class _Wrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    estimator: Any
    cv: Any

    def _fit_inner(self, x: Any, y: Any) -> tuple[Floats, Bools]:
        """Scores from models that did not see their rows, on the scale of the final one."""
        require_same_index([x, y])
        x, y = indexable(x, column_or_1d(y, warn=True))
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} "
                "class(es)."
            )
        self.estimator_ = clone(self.estimator).fit(x, y)
        seen, scores = scores_of(self.estimator_, x), np.full(len(y), np.nan)
        for train, test in check_cv(self.cv, y, classifier=True).split(x, y):
            fold = scores_of(clone(self.estimator).fit(_safe_indexing(x, train), y[train]), x)
            # A penalty shrinks a fold's model more than the whole one.
            stretch = seen[train].std() / (fold[train].std() or 1)
            scores[test] = seen[train].mean() + stretch * (fold[test] - fold[train].mean())
        if np.isnan(scores).any():
            raise InputError("cv must test every row.", "Use a splitter such as StratifiedKFold.")
        return scores, y == self.classes_[1]

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


class PrevalenceShift(_Wrapper):
    """Recalibrates a classifier, and shifts its risks to another prevalence.

    Args:
        estimator: A classifier or pipeline.
        prevalence: A share such as 0.08, or a count such as "16/200".
        cv: The folds for recalibration.
    """

    def __init__(self, estimator: Any, *, prevalence: float | str, cv: Any = 5) -> None:
        self.estimator, self.prevalence, self.cv = estimator, prevalence, cv

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the estimator, recalibrate on out-of-fold scores, and shift the intercept."""
        scores, case = self._fit_inner(X, y)
        target = prevalences([str(self.prevalence)], ["y"])["y"].share
        intercept, self.slope_ = calibration_line(scores, case)
        self.intercept_ = intercept + float(logit(target) - logit(case.mean()))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """One column for each of `classes_`, with risks at the target prevalence."""
        check_is_fitted(self)
        risk = expit(self.intercept_ + self.slope_ * scores_of(self.estimator_, X))
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any) -> Any:
        """The likelier class at the new prevalence. For a screening cut-off, use the risks."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]


class ThresholdClassifier(_Wrapper):
    """Decides by the best deterministic cut-offs that meet a fairness criterion.

    The options are those of `choose_thresholds`. The groups are the column `group` of X, or else
    come as `sensitive_features`. If no useful rule meets the margin, this warns, and uses the
    nearest.

    Attributes:
        cutoffs_: The cut-offs, on the estimator's decision function or its log odds.
        meets_margin_: Whether the rule met the margin on the rows that chose it.
    """

    # The names are scikit-learn's: metadata routing passes the groups on without being asked.
    __metadata_request__fit = {"sensitive_features": True}  # noqa: RUF012
    __metadata_request__predict = {"sensitive_features": True}  # noqa: RUF012
    __metadata_request__score = {"sensitive_features": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any,
        *,
        rule: str = "per-group",
        group: str | int | None = None,
        reference: Any = None,
        criterion: str = "equalized-odds",
        margin: float = 0.05,
        min_sensitivity: float | None = None,
        miss_cost: float | None = None,
        cv: Any = 5,
    ) -> None:
        self.estimator, self.rule, self.group, self.reference = estimator, rule, group, reference
        self.criterion, self.margin, self.cv = criterion, margin, cv
        self.min_sensitivity, self.miss_cost = min_sensitivity, miss_cost

    def fit(self, X: Any, y: Any, sensitive_features: Any = None) -> Self:
        """Fit the estimator and choose cut-offs on out-of-fold scores. A shortfall warns."""
        check_options(
            choose_thresholds,
            rule=str(self.rule),
            criterion=self.criterion,
            margin=self.margin or 0,
            min_sensitivity=self.min_sensitivity,
            miss_cost=self.miss_cost,
        )
        scores, case = self._fit_inner(X, y)
        references = [] if self.reference is None else [f"group={self.reference}"]
        (grouping,) = with_references(
            groupings(self._groups(X, sensitive_features, len(case)), ["group"]), references
        )
        goal = Goal(self.criterion, self.min_sensitivity or 0, self.miss_cost)
        chosen = choose_cutoffs(scores, case, grouping, None, goal, self.margin)
        self.cutoffs_ = Cutoffs.of(self.rule, grouping, chosen.rules[self.rule].cuts)
        self.meets_margin_ = chosen.meets(self.rule)
        for shortfall in shortfalls(chosen, [self.rule]):
            warnings.warn(shortfall, stacklevel=2)
        return self

    def predict(self, X: Any, sensitive_features: Any = None) -> Any:
        """The positive class at or above the cut-off. Only a per-group rule needs the groups."""
        check_is_fitted(self)
        scores, cuts = scores_of(self.estimator_, X), self.cutoffs_.threshold
        if cuts is not None:
            return self.classes_[(scores >= cuts).astype(int)]
        table = self._groups(X, sensitive_features, len(scores))
        return self.classes_[(scores >= self.cutoffs_.for_rows(table, len(scores))).astype(int)]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        """The accuracy of the decisions."""
        decisions = self.predict(X, sensitive_features)
        return float(accuracy_score(y, decisions, sample_weight=sample_weight))

    def _groups(self, x: Any, given: Any, rows: int) -> Table:
        table = read_table({"group": groups_in(x, self.group, given)}, ["group"], Conventions())
        if len(table.frame) != rows:
            raise InputError(
                f"There are {len(table.frame):,} groups for {rows:,} rows.",
                "Give one for each row.",
            )
        return table
