"""A fairness gap as a scikit-learn scorer."""

from functools import partial
from typing import Any

import numpy as np

from healthparity.patients.classifier import audit_classifier
from healthparity.runtime.errors import InputError


def fairness_scorer(
    group: str | int | None = None, *, criterion: str = "equalized-odds", reference: Any = None
) -> Any:
    """A scorer that gives minus the widest gap from the reference group, so higher is fairer.

    A model that flags nobody has no gap, so score accuracy too. The score is NaN where no gap is
    defined. As in scikit-learn, the second class is the positive one.

    Args:
        group: The name or position of the column of X that holds the groups. Without it, they
            come as `sensitive_features`, through scikit-learn's metadata routing.
        criterion: Which rates are compared, as in `audit_classifier`.
        reference: The reference group. The default is the largest in each fold.
    """
    if group is not None:
        return partial(_score, group, criterion, reference)
    from sklearn import config_context
    from sklearn.metrics import make_scorer

    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(
            _widest_gap, greater_is_better=False, criterion=criterion, reference=reference
        )
        return scorer.set_score_request(sensitive_features=True)


def groups_in(x: Any, group: str | int | None, given: Any) -> Any:
    if given is None and group is None:
        raise InputError(
            "The groups are not given.",
            "Pass sensitive_features, or name their column of X with group.",
        )
    if given is not None:
        return given
    if isinstance(group, str):
        return x[group]
    return x.iloc[:, group] if hasattr(x, "iloc") else x[:, group]


def _score(
    group: str | int, criterion: str, reference: Any, estimator: Any, x: Any, y: Any
) -> float:
    return -_widest_gap(y, estimator.predict(x), groups_in(x, group, None), criterion, reference)


def _widest_gap(
    y: Any,
    predicted: Any,
    sensitive_features: Any = None,
    criterion: Any = None,
    reference: Any = None,
) -> float:
    y, predicted = np.asarray(y), np.asarray(predicted)
    positive = np.unique(np.concatenate([y, predicted]))[-1]
    gaps = audit_classifier(
        outcome=y == positive,
        prediction=predicted == positive,
        group={"group": groups_in(None, None, sensitive_features)},
        criterion=criterion,
        reference=() if reference is None else {"group": reference},
    ).tables["gaps"]
    judged = gaps.drop_nulls(["verdict", "estimate"])["estimate"].to_numpy()
    return float(np.abs(judged).max()) if len(judged) else np.nan
