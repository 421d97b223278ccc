"""The seasonal baseline: what the same time of year brought in earlier years."""

import numpy as np

from healthparity.regions.timeline import WEEK, YEAR
from healthparity.runtime.arrays import Floats, Ints
from healthparity.tables.periods import Step

YEARS = 5


def seasonal_lags(step: Step) -> Ints:
    """Periods back to the same time in each of five years, and to either side of it.

    A row for each year, with the same time first. Days keep their weekday, so their sides are a
    week away.
    """
    years = np.arange(1, YEARS + 1)[:, None]
    same = 12 * years if step == "month" else np.round(years * YEAR / WEEK).astype(int)
    return np.asarray((same + np.array([0, -1, 1])) * (WEEK if step == "day" else 1))


def seasonal_forecast(past: Floats) -> tuple[Floats, Floats]:
    """The median of the same time in earlier years, and how far each past value lay from it.

    `past` has a row for each forecast, and then the shape of `seasonal_lags`. NaN is unknown.
    """
    same = np.sort(past[:, :, 0], axis=1)
    known, rows = np.count_nonzero(~np.isnan(same), axis=1), np.arange(len(past))
    centre = (same[rows, (known - 1) // 2] + same[rows, known // 2]) / 2
    return centre, past.reshape(len(past), -1) - centre[:, None]
