"""How a mean changes with one thing while others are held fixed."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates, linearised
from healthparity.stats.means import mean_level, with_t_interval


def log_linear(
    amounts: Floats, predictors: Floats, clusters: Ints | None = None
) -> tuple[Floats, Floats] | None:
    """Slopes of a gamma regression with a log link, and their HC3 standard errors.

    The fit solves X'(y / mu - 1) = 0 with mu = exp(X b). So it models the mean, as an error ratio
    does, needs no gamma distribution, and allows an amount of zero. The sandwich takes rows as
    independent, and divides each residual by one less its leverage (MacKinnon and White, 1985).
    With `clusters`, the rows' terms are also summed by cluster, and the larger error is given. The
    result is None if the data cannot tell the predictors apart.
    """
    x = np.column_stack([np.ones(len(amounts)), predictors - predictors.mean(axis=0)])
    if len(x) < 2 * x.shape[1] or np.linalg.matrix_rank(x) < x.shape[1] or not amounts.any():
        return None
    y, slopes = amounts / amounts.mean(), np.zeros(x.shape[1])
    for _ in range(200):
        relative = y / np.exp(x @ slopes)
        step = np.linalg.lstsq((x.T * relative) @ x, x.T @ (relative - 1))[0]
        length = np.abs(x @ step).max()
        slopes += step / max(length, 1)
        if length < 1e-10:
            pull = np.linalg.pinv(x)
            unexplained = np.maximum(1 - np.einsum("ij,ji->i", x, pull), 1e-8)
            terms = pull[1:] * (relative - 1) / unexplained
            variance = (terms**2).sum(axis=1)
            if clusters is not None:
                by_cluster = [np.sum(np.bincount(clusters, one) ** 2) for one in terms]
                n_clusters = len(np.unique(clusters))
                variance = np.maximum(
                    variance, np.array(by_cluster) * n_clusters / (n_clusters - 1)
                )
            return slopes[1:], np.sqrt(variance)
    return None


def adjusted_means(values: Floats, covariate: Floats, side: Ints, design: Design) -> Estimates:
    """The mean on side 0, and what side 1 would have with the same values of the covariate.

    Their difference is the side's coefficient in a weighted least squares fit, beside a broken line
    in the covariate. The line has a piece for every 20 rows of the smaller side, from 1 to 10. This
    is an analysis of covariance, which assumes one gap at every value of the covariate. The
    covariance is set so that the difference has the coefficient's sandwich variance: each mean's
    own interval shows only its side's share of that.
    """
    plain = mean_level(values, side, 2, design)
    if plain.n.min() < 2:
        return replace(
            plain, estimate=np.full(2, np.nan), undefined="the groups' predictions do not overlap"
        )
    pieces = int(np.clip(plain.n.min() // 20, 1, 10))
    knots = np.unique(np.quantile(covariate, np.arange(pieces) / pieces))
    hinges = (covariate[:, None] - knots).clip(0) / (covariate.std() or 1)
    x = np.column_stack([side, np.ones(len(side)), hinges])
    weighted = x.T if design.weights is None else x.T * design.weights
    inverse = np.linalg.pinv(weighted @ x)
    slopes = inverse @ (weighted @ values)
    influence = (x @ inverse[0]) * (values - x @ slopes) * np.where(side, 1, -1)
    means = plain.estimate[0] + np.array([0, slopes[0]])
    return with_t_interval(means, linearised(design, side, influence, 2), plain.n)
