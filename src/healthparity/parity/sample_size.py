"""Roughly how much more data would settle a gap."""

import math

import numpy as np

from healthparity.parity.groups import FEWEST
from healthparity.stats.contrasts import Contrasts
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import ALPHA, critical

# Beyond this many, the gap is so near the margin that more data is no practical answer.
_MOST = 1_000_000


def sizes_to_settle(
    values: Estimates, found: Contrasts, group: int, reference: int, margin: float, tests: int
) -> tuple[int | None, int | None]:
    """The fewest more of the metric's denominator, in the group and in the reference.

    With them, a gap as large as the one seen would be `within` or `exceeds`.
    """
    if values.sampling.clustered:  # It would take more states or periods, and not more rows.
        return None, None
    gap, pair = found.estimate[group], [group, reference]
    variances = np.array([found.own_variance[group], found.reference_variance[group]])
    if values.kind == "amount":
        gap, margin = math.log(gap) if gap > 0 else math.nan, math.log(margin)
    if np.isnan(gap + variances.sum() + found.low[group]) or not values.support[pair].all():
        return None, None
    z = critical(np.inf, ALPHA / tests if abs(gap) > margin else ALPHA)
    allowed = float((abs(gap) - margin) / z) ** 2
    if (gradient := values.sampling.variance_gradient) is not None:
        # A skewed estimate varies more at the margin than it does where it stands.
        steepest = np.nan_to_num(gradient[pair]).max(axis=1)
        variances[steepest.argmax()] += steepest.max() * abs(abs(gap) - margin)
    now = values.n[pair].astype(float)
    spreads = np.sqrt(variances * now)
    if spreads.sum() ** 2 >= allowed * _MOST:
        return None, None
    # Neyman's allocation, unless one side has its share already. Then the other makes up the rest.
    wanted = spreads * spreads.sum() / allowed
    for full, short in ((0, 1), (1, 0)):
        if wanted[full] <= now[full] and variances[full] < allowed:
            wanted[short] = spreads[short] ** 2 / (allowed - variances[full])
            break
    wanted = np.maximum(wanted, now * FEWEST / values.support[pair])
    more = [_rounded_up(count) for count in np.maximum(wanted - now, 0)]
    # The formula is a large-sample one, and can be content just before the exact test is.
    return (more[0], more[1]) if any(more) else (_rounded_up(now[0] / 4), 0)


def _rounded_up(count: float) -> int:
    """To two significant figures: the answer is no more exact than that."""
    step = 10 ** max(len(str(int(count))) - 2, 0)
    return int(math.ceil(count / step) * step)
