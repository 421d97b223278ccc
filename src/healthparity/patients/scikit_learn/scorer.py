"""A fairness gap as a scikit-learn scorer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from healthparity.patients.classifier.command import audit_classifier
from healthparity.patients.scikit_learn.groups import GroupColumns, Sensitive
from healthparity.patients.thresholds.command import choose_thresholds
from healthparity.runtime.command import check_options
from healthparity.tables.columns import require_same_index

# Whether metadata is wanted, or the name under which it comes. None makes passing it an error.
_Request = bool | str | None


def fairness_scorer(
    group: GroupColumns = None, *, criterion: str = "equalized-odds", reference: Any = None
) -> Any:
    """A scorer that gives minus the widest gap from the reference group, so higher is fairer.

    A model that flags nobody has no gap, so score accuracy too. The score is NaN where no gap is
    defined. As in scikit-learn, the second class is the positive one. With `sample_weight`, the
    rates are weighted.

    Args:
        group: The name or position of the column of X that holds the groups, or a list of them
            for their intersection. Without it, they come as `sensitive_features`, through
            scikit-learn's metadata routing.
        criterion: Which rates are compared, as in `choose_thresholds`.
        reference: The reference group, with a value for each column. The default is the largest
            in each fold.
    """
    check_options(choose_thresholds, criterion=criterion)
    requests: dict[str, _Request] = {"sample_weight": True, "sensitive_features": group is None}
    return _Scorer(group, criterion, reference, requests)


@dataclass(eq=False)
class _Scorer:
    """Unlike `make_scorer`'s, it hands routed groups on to a `predict` that needs them."""

    group: GroupColumns
    criterion: Any
    reference: Any
    requests: dict[str, _Request]

    def __call__(
        self,
        estimator: Any,
        x: Any,
        y: Any,
        sensitive_features: Any = None,
        *,
        sample_weight: Any = None,
    ) -> float:
        from sklearn.utils.metadata_routing import get_routing_for_object

        groups, routed = Sensitive.of(x, self.group, sensitive_features), {}
        require_same_index([x, y, sample_weight, *groups.columns])
        if sensitive_features is not None:
            taken = get_routing_for_object(estimator).consumes("predict", ["sensitive_features"])
            routed = dict.fromkeys(taken, sensitive_features)
        y, predicted = np.ravel(y), np.asarray(estimator.predict(x, **routed))
        positive = np.unique(np.concatenate([y, predicted]))[-1]
        gaps = audit_classifier(
            groups.table,
            outcome=y == positive,
            prediction=predicted == positive,
            group=groups.attribute,
            weight=None if sample_weight is None else np.asarray(sample_weight),
            criterion=self.criterion,
            reference=groups.references(self.reference),
        ).tables["gaps"]
        judged = gaps.drop_nulls(["verdict", "estimate"])["estimate"].to_numpy()
        return -float(np.abs(judged).max()) if len(judged) else np.nan

    def set_score_request(self, **requests: _Request) -> Self:
        """Say whether, or under what name, `sample_weight` and `sensitive_features` are routed."""
        if unknown := requests.keys() - self.requests.keys():
            raise TypeError(f"fairness_scorer takes no {', '.join(sorted(unknown))}.")
        self.requests |= requests
        return self

    def get_metadata_routing(self) -> Any:
        """What scikit-learn should pass, where its routing is on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner="fairness_scorer")
        for name, alias in self.requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks each scorer this, where its routing is off."""
        return True
