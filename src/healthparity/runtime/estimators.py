"""Copies of a user's scikit-learn estimator that give the same result on every run."""

from typing import Any


def seeded_clone(estimator: Any, seed: int) -> Any:
    """A seed that the user has set is kept."""
    from sklearn.base import clone

    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))
