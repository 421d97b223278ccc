"""A fairness gap as a scikit-learn scorer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from healthparity.patients.classifier.command import audit_classifier
from healthparity.patients.thresholds.command import choose_thresholds
from healthparity.runtime.command import check_options
from healthparity.runtime.errors import InputError
from healthparity.tables.frames import require_same_index


def fairness_scorer(
    group: str | int | None = None, *, criterion: str = "equalized-odds", reference: Any = None
) -> Any:
    """A scorer that gives minus the widest gap from the reference group, so higher is fairer.

    A model that flags nobody has no gap, so score accuracy too. The score is NaN where no gap is
    defined. As in scikit-learn, the second class is the positive one.

    Args:
        group: The name or position of the column of X that holds the groups. Without it, they
            come as `sensitive_features`, through scikit-learn's metadata routing.
        criterion: Which rates are compared, as in `choose_thresholds`.
        reference: The reference group. The default is the largest in each fold.
    """
    check_options(choose_thresholds, criterion=criterion)
    return _Scorer(group, criterion, reference)


def groups_in(x: Any, group: str | int | None, given: Any) -> Any:
    """Each row's group: those `given`, or else the column of `x` with that name or position."""
    if given is None and group is None:
        raise InputError(
            "The groups are not given.",
            "Pass sensitive_features, or name their column of X with group. Under "
            "scikit-learn's own scorers, only group reaches predict.",
        )
    if given is not None:
        require_same_index([x, given])
        return given
    if isinstance(group, str):
        return x[group]
    return x.iloc[:, group] if hasattr(x, "iloc") else x[:, group]


@dataclass(frozen=True)
class _Scorer:
    """Unlike `make_scorer`'s, it hands routed groups on to a `predict` that needs them."""

    group: str | int | None
    criterion: Any
    reference: Any

    def __call__(self, estimator: Any, x: Any, y: Any, sensitive_features: Any = None) -> float:
        from sklearn.utils.metadata_routing import get_routing_for_object

        groups, routed = groups_in(x, self.group, sensitive_features), {}
        require_same_index([y, groups])
        if sensitive_features is not None:
            taken = get_routing_for_object(estimator).consumes("predict", ["sensitive_features"])
            routed = dict.fromkeys(taken, groups)
        y, predicted = np.ravel(y), np.asarray(estimator.predict(x, **routed))
        positive = np.unique(np.concatenate([y, predicted]))[-1]
        gaps = audit_classifier(
            outcome=y == positive,
            prediction=predicted == positive,
            group={"group": groups},
            criterion=self.criterion,
            reference=() if self.reference is None else {"group": self.reference},
        ).tables["gaps"]
        judged = gaps.drop_nulls(["verdict", "estimate"])["estimate"].to_numpy()
        return -float(np.abs(judged).max()) if len(judged) else np.nan

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner="fairness_scorer")
        if self.group is None:
            request.score.add_request(param="sensitive_features", alias=True)
        return request
