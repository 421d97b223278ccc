"""The threshold rule and the prevalence shift, as scikit-learn estimators.

Each learns from cross-validated scores. For a model that is already fitted, wrap it in
`sklearn.frozen.FrozenEstimator`. As in scikit-learn, the second class is the positive one, and a
weight of 2 counts as two rows.
"""

import warnings
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, column_or_1d, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_method_params,
    _check_sample_weight,
    check_is_fitted,
    has_fit_parameter,
)

from healthparity.parity.groups import groupings, with_references
from healthparity.patients.scikit_learn.groups import GroupColumns, Sensitive
from healthparity.patients.study.training.learners import scores_of
from healthparity.patients.target import prevalences
from healthparity.patients.thresholds.choose import choose_cutoffs
from healthparity.patients.thresholds.command import choose_thresholds
from healthparity.patients.thresholds.findings import shortfalls
from healthparity.patients.thresholds.rule import Cutoffs
from healthparity.patients.thresholds.search import Goal
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.command import check_options
from healthparity.runtime.errors import InputError, listing
from healthparity.stats.calibration_line import platt_line
from healthparity.tables.columns import require_same_index
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table


class _Wrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    estimator: Any
    cv: Any

    # The names are scikit-learn's: metadata routing passes these on without being asked.
    __metadata_request__fit = {"sample_weight": True}  # noqa: RUF012
    __metadata_request__score = {"sample_weight": True}  # noqa: RUF012

    def _fit_inner(
        self, x: Any, y: Any, params: dict[str, Any], **own: Any
    ) -> tuple[Floats, Bools, Floats]:
        """Scores from models that did not see their rows, on the scale of the final one.

        The rows' classes and weights follow. `own` is the metadata that the wrapper itself uses.
        """
        require_same_index([x, y, *params.values(), *own.values()])
        x, y = indexable(x, column_or_1d(y, warn=True))
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} "
                "class(es)."
            )
        case = y == self.classes_[1]
        weights = _check_sample_weight(
            own["sample_weight"], y, dtype=float, ensure_non_negative=True
        )
        if not (weights[case].any() and weights[~case].any()):
            raise InputError("Each class needs a sample weight above zero.")
        to_fit, to_split = self._routed(params, own)
        self.estimator_ = clone(self.estimator).fit(x, y, **to_fit)
        seen, scores = scores_of(self.estimator_, x), np.full(len(y), np.nan)
        for train, test in check_cv(self.cv, y, classifier=True).split(x, y, **to_split):
            model = clone(self.estimator).fit(
                _safe_indexing(x, train), y[train], **_check_method_params(x, to_fit, train)
            )
            fold = scores_of(model, x)
            # A penalty shrinks a fold's model more than the whole one.
            mean, deviation = _mean_and_deviation(seen[train], weights[train])
            fold_mean, fold_deviation = _mean_and_deviation(fold[train], weights[train])
            scores[test] = mean + deviation / (fold_deviation or 1) * (fold[test] - fold_mean)
        if np.isnan(scores).any():
            raise InputError("cv must test every row.", "Use a splitter such as StratifiedKFold.")
        return scores, case, weights

    def _routed(self, params: dict[str, Any], own: dict[str, Any]) -> tuple[Any, Any]:
        """The metadata for the estimator's `fit`, and that for the splitter."""
        own = {name: value for name, value in own.items() if value is not None}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **own, **params)
            return routed.estimator.fit, routed.splitter.split
        to_fit = {name: value for name, value in params.items() if name != "groups"}
        if "sample_weight" in own and not isinstance(self.estimator, FrozenEstimator):
            if has_fit_parameter(self.estimator, "sample_weight"):
                to_fit["sample_weight"] = own["sample_weight"]
            elif not any(name.endswith("__sample_weight") for name in params):
                warnings.warn(
                    f"{type(self.estimator).__name__} takes no sample_weight, so it is fitted "
                    "unweighted, and only what is learnt from its scores is weighted. For a "
                    "pipeline, pass STEP__sample_weight too, or turn metadata routing on.",
                    stacklevel=4,
                )
        return to_fit, {"groups": params["groups"]} if "groups" in params else {}

    def get_metadata_routing(self) -> Any:
        """Besides what this uses itself, `fit` passes metadata to the estimator and to `cv`."""
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(estimator=self.estimator, method_mapping=_from_fit("fit"))
            .add(splitter=self.cv, method_mapping=_from_fit("split"))
        )

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _from_fit(callee: str) -> Any:
    return MethodMapping().add(caller="fit", callee=callee)


def _mean_and_deviation(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


class PrevalenceShift(_Wrapper):
    """Recalibrates a classifier, and shifts its risks to another prevalence.

    Args:
        estimator: A classifier or pipeline.
        prevalence: A share such as 0.08, or a count such as "16/200".
        cv: The folds for recalibration.
    """

    def __init__(self, estimator: Any, *, prevalence: float | str, cv: Any = 5) -> None:
        self.estimator, self.prevalence, self.cv = estimator, prevalence, cv

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the estimator, recalibrate on out-of-fold scores, and shift the intercept.

        Of `params`, `groups` goes to `cv` and the rest to the estimator, or each as it is routed.
        """
        target = prevalences([str(self.prevalence)], ["y"])["y"].share
        scores, case, weights = self._fit_inner(X, y, params, sample_weight=sample_weight)
        intercept, self.slope_ = platt_line(scores, case, weights)
        shift = logit(target) - logit(np.average(case, weights=weights))
        self.intercept_ = intercept + float(shift)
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
    come as `sensitive_features`. Several columns give their intersection. If no useful rule meets
    the margin, this warns, and uses the nearest.

    Attributes:
        cutoffs_: The cut-offs, on the estimator's decision function or its log odds.
        meets_margin_: Whether the rule met the margin on the rows that chose it.
    """

    __metadata_request__fit = {"sensitive_features": True}  # noqa: RUF012
    __metadata_request__predict = {"sensitive_features": True}  # noqa: RUF012
    __metadata_request__score = {"sensitive_features": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any,
        *,
        rule: str = "per-group",
        group: GroupColumns = None,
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

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the estimator and choose cut-offs on out-of-fold scores. A shortfall warns.

        Of `params`, `groups` goes to `cv` and the rest to the estimator, or each as it is routed.
        """
        check_options(
            choose_thresholds,
            rule=str(self.rule),
            criterion=self.criterion,
            margin=self.margin or 0,
            min_sensitivity=self.min_sensitivity,
            miss_cost=self.miss_cost,
        )
        scores, case, weights = self._fit_inner(
            X, y, params, sample_weight=sample_weight, sensitive_features=sensitive_features
        )
        groups = Sensitive.of(X, self.group, sensitive_features)
        self._n_columns, self._column_names = len(groups.columns), groups.names
        (grouping,) = with_references(
            groupings(self._table(groups, len(case)), [groups.attribute]),
            groups.references(self.reference),
        )
        kept = weights > 0
        goal = Goal(self.criterion, self.min_sensitivity or 0, self.miss_cost)
        chosen = choose_cutoffs(
            scores[kept], case[kept], grouping.take(kept), weights[kept], goal, self.margin
        )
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
        table = self._table(Sensitive.of(X, self.group, sensitive_features), len(scores))
        return self.classes_[(scores >= self.cutoffs_.for_rows(table, len(scores))).astype(int)]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        """The accuracy of the decisions."""
        decisions = self.predict(X, sensitive_features)
        return float(accuracy_score(y, decisions, sample_weight=sample_weight))

    def _table(self, groups: Sensitive, rows: int) -> Table:
        names = self._column_names
        if len(groups.columns) != self._n_columns or (names and groups.names not in (None, names)):
            raise InputError(
                "The sensitive columns are not those that this was fitted with.",
                f"Give {listing(names or [f'the same {self._n_columns}'])}, in that order.",
            )
        table = read_table(groups.table, list(groups.table), Conventions())
        if len(table.frame) != rows:
            raise InputError(
                f"There are {len(table.frame):,} groups for {rows:,} rows.",
                "Give one for each row.",
            )
        return table
