"""Paired differences between models: in each group's figure, and in each gap."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.parity.compare import Margins, compare
from healthparity.parity.groups import MISSING
from healthparity.parity.measurement import FEWEST, Measurement, tidy
from healthparity.stats.design import ratio
from healthparity.stats.intervals import holm, two_sided_p

_COLUMNS = {
    **dict.fromkeys(("metric", "measure"), pl.String),
    **dict.fromkeys(("estimate", "low", "high", "p"), pl.Float64),
}


def differences_table(differences: Sequence[Measurement]) -> pl.DataFrame:
    """`measure` is `value` for a group's own figure, and `gap` for its gap from the reference.

    All the tests are one family. Those that rest on under ten people are left out.
    """
    rows = []
    for measured in differences:
        for values in measured.estimates:
            statistic = ratio(values.estimate, np.sqrt(values.sampling.variance), 0)
            p = two_sided_p(statistic, values.sampling.df)
            for group, name in enumerate(measured.grouping.names):
                if (
                    name != MISSING
                    and values.support[group] >= FEWEST
                    and not np.isnan(values.low[group])
                ):
                    labels = {
                        "attribute": measured.grouping.attribute,
                        "group": name,
                        "metric": values.metric,
                    }
                    figures = {
                        key: getattr(values, key)[group] for key in ("estimate", "low", "high")
                    }
                    rows.append(
                        {**measured.keys, **labels, "measure": "value", **figures, "p": p[group]}
                    )
    table = tidy(rows, _COLUMNS)
    gaps = compare(differences, Margins()).filter(
        pl.col("note").is_null(), pl.col("group") != MISSING
    )
    if rows and len(gaps):
        table = pl.concat([table, gaps.with_columns(measure=pl.lit("gap")).select(table.columns)])
    return table.with_columns(p_adjusted=pl.Series(holm(table["p"].to_numpy()), nan_to_null=True))
