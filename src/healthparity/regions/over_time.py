"""Each group's error over the reference's, date by date."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import labelled
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import ratio


def ratios_by_date(
    groupings: Sequence[Grouping],
    days: Ints,
    losses: Floats,
    cases: Floats | None,
    beside_baseline: tuple[Floats, Floats],
) -> pl.DataFrame:
    """The ratio as it is, per case and relative to the baseline.

    Each array is by region and day, with NaN for no forecast. `beside_baseline` has the losses of
    the forecasts that the baseline made too, and then the baseline's.
    """
    made, frames = ~np.isnan(losses), []
    forms = {
        "ratio": (losses, made * 1.0),
        "ratio_per_case": (losses, np.zeros(made.shape) if cases is None else cases),
        "ratio_relative": beside_baseline,
    }
    for grouping in groupings:
        members = 1.0 * (grouping.codes == np.arange(grouping.n_groups)[:, None])
        columns = {
            "group": np.repeat(grouping.names, len(days)),
            "reference": np.repeat(grouping.names[grouping.reference], len(members) * len(days)),
            "date": pl.Series(np.tile(days, grouping.n_groups)).cast(pl.Date),
            "n": (members @ made).astype(np.int64).ravel(),
        }
        for name, sides in forms.items():
            top, bottom = (np.einsum("gr,rd->gd", members, np.nan_to_num(x)) for x in sides)
            means = ratio(top, bottom)
            columns[name] = ratio(means, means[grouping.reference]).ravel()
        frame = pl.DataFrame(columns, nan_to_null=True)
        frame = frame.filter(pl.col("group") != pl.col("reference"), pl.col("n") > 0)
        frames.append(labelled(frame, attribute=grouping.attribute))
    return pl.concat(frames)
