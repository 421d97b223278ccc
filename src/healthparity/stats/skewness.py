"""Score intervals for skewed estimates, whose variance depends on their true value.

A sample that lacks its share of extreme values is wrong in its mean and too sure of it, both at
once. Wilson's interval avoids this for a rate, by using the variance at the value being tested.
Here the same is done for any mean. If a distribution is tilted exponentially so that its mean
moves by d, its variance moves by about d * k3 / k2, where k2 and k3 are its second and third
cumulants. That ratio is the variance's gradient.
"""

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.blocks import power_sums
from healthparity.stats.design import Design, ratio

# Found by simulation. The samples that miss the tail are those that most understate skewness.
_UNSEEN_TAIL = 2


def cumulants(design: Design, groups: Ints, n_groups: int, influence: Floats) -> Floats:
    """The second and third cumulants of each group's estimate, as two rows.

    They are sum(u^2) and sum(u^3), where u is the weighted influence of one independent unit: a
    cluster, or else a row. Strata are ignored.
    """
    units, weights = influence, design.weights
    if design.clusters is not None:
        from scipy.sparse import csr_array

        shape = (int(design.clusters.max(initial=0)) + 1, n_groups)
        totals = csr_array((design.weighted(influence), (design.clusters, groups)), shape=shape)
        units, groups, weights = totals.data, totals.indices, None
    return power_sums(groups, n_groups, (units, weights), 2, 3)


def mean_variance_gradient(
    design: Design, groups: Ints, n_groups: int, influence: Floats
) -> Floats:
    """How fast a mean's variance grows below it and above it, as two columns.

    It is 2 |k3| / k2 on the side of the longer tail, and 0 on the other, so that no interval is
    narrower than the t interval. Without the 2, this is close to the skewness term of Hall (1992),
    JRSS B 54, 221-228. It assumes that the sample shows something of the tail. No interval for a
    mean is valid for every distribution (Bahadur and Savage, 1956).
    """
    second, third = cumulants(design, groups, n_groups, influence)
    gradient = _UNSEEN_TAIL * ratio(third, second, 0)
    return np.column_stack([-gradient, gradient]).clip(min=0)


def bounded_variance_gradient(estimate: Floats, moments: Floats, size: Floats) -> Floats:
    """How fast the variance of a value in 0 to 1 grows below it and above it, as two rows.

    It is (k3 + u^3) / (k2 + u^2), from the `moments` k2 and k3 and one unseen person at the
    extreme, whose influence u is the room left to 0 or 1, over `size`.
    """
    room = np.array([estimate, 1 - estimate]).clip(min=0)
    unseen, (second, third) = ratio(room, size, 0), moments
    return ratio(np.array([-third, third]) + unseen**3, second + unseen**2, 0).clip(min=0)


def score_distance(
    variance: Floats, gradient: Floats, z: Floats, room: Floats | None = None
) -> Floats:
    """From an estimate to one limit: the d at which d^2 = z^2 (variance + gradient * d).

    With `room`, the distance to a bound that the value cannot pass, the added variance is
    gradient * d * (1 - d / room). For n trials without a failure, the gradient is 1 / n and this
    gives the limit of Wilson (1927), JASA 22, 209-212.
    """
    pull = z**2 * gradient
    curvature = 1 if room is None else 1 + ratio(pull, room, 0)
    distance = (pull + np.sqrt(pull**2 + 4 * curvature * z**2 * variance)) / (2 * curvature)
    return np.asarray(distance if room is None else np.minimum(distance, room))
