"""Evening out the classes, with imbalanced-learn."""

from collections.abc import Sequence

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints


def under_sampled(case: Bools, seed: int) -> Ints:
    """The rows of the rarer class, and as many drawn at random from the other."""
    from imblearn.under_sampling import RandomUnderSampler

    rows, _ = RandomUnderSampler(random_state=seed).fit_resample(
        np.arange(len(case))[:, None], case
    )
    return np.asarray(rows[:, 0])


def smote(
    x: Floats, case: Bools, categories: Sequence[Sequence[int]], seed: int
) -> tuple[Floats, Bools]:
    """The rows given, then the made-up ones. A category is copied whole, and never averaged."""
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    measured = sorted(
        set(range(x.shape[1])) - {column for columns in categories for column in columns}
    )
    patterns = [np.unique(x[:, columns], axis=0, return_inverse=True) for columns in categories]
    compact = np.column_stack([x[:, measured], *(codes for _, codes in patterns)])
    options = {"random_state": seed, "k_neighbors": int(min(5, case.sum() - 1, (~case).sum() - 1))}
    if not categories:
        sampler = SMOTE(**options)
    elif not measured:
        sampler = SMOTEN(**options)
    else:
        sampler = SMOTENC(list(range(len(measured), compact.shape[1])), **options)
    grown, case = sampler.fit_resample(compact, case)
    full = np.empty((len(grown), x.shape[1]))
    full[:, measured] = grown[:, : len(measured)]
    for columns, (values, _), codes in zip(
        categories, patterns, grown[:, len(measured) :].T, strict=True
    ):
        full[:, columns] = values[codes.astype(int)]
    return full, case
