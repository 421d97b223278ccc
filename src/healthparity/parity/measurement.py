"""Estimates for the groups of one attribute, and the `metrics` table that lists them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.runtime.arrays import Bools
from healthparity.stats.estimates import Estimates

# Under this, a denominator gets no verdict, and a group of people shows no figures.
FEWEST = 10
NO_INTERVAL = "no interval: the values are all zero, or come from too few independent units"
WITHHELD = f"withheld: fewer than {FEWEST} people"


@dataclass(frozen=True)
class Measurement:
    grouping: Grouping
    estimates: Sequence[Estimates]
    # The metrics whose gaps get a verdict.
    judged: Collection[str] = ()
    # What was measured, such as the model or the horizon. These become columns.
    keys: Mapping[str, Any] = field(default_factory=dict)
    # Regions are public, so a small group of them is not withheld.
    of_people: bool = True
    # For differences that are in units of their own.
    margin: float | None = None

    @property
    def withheld(self) -> Bools:
        counts = self.grouping.people
        return (counts > 0) & (counts < FEWEST) & self.of_people


def metrics_table(measurements: Iterable[Measurement]) -> pl.DataFrame:
    rows = []
    for measured in measurements:
        hidden = measured.withheld
        for group, name in enumerate(measured.grouping.names):
            labels = {**measured.keys, "attribute": measured.grouping.attribute, "group": name}
            for values in measured.estimates:
                figures = {"note": WITHHELD} if hidden[group] else _figures(values, group)
                rows.append({**labels, "metric": values.metric, **figures})
    numbers = dict.fromkeys(("estimate", "se", "low", "high"), pl.Float64)
    return tidy(rows, {"metric": pl.String, "n": pl.Int64, **numbers, "note": pl.String})


def _figures(values: Estimates, group: int) -> dict[str, Any]:
    n, estimate = int(values.n[group]), values.estimate[group]
    if np.isnan(estimate):
        return {"n": n, "note": f"undefined: {values.undefined}"}
    low, high = values.low[group], values.high[group]
    note = NO_INTERVAL if np.isnan(low) else None
    se = values.sampling.se[group]
    return {"n": n, "estimate": estimate, "se": se, "low": low, "high": high, "note": note}


def tidy(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, Any]) -> pl.DataFrame:
    """A table whose leading columns are the rows' other keys. NaN becomes null."""
    keys = dict.fromkeys(key for row in rows for key in row if key not in columns)
    keys.update(dict.fromkeys(() if rows else ("attribute", "group")))
    series = [
        pl.Series(key, [row.get(key) for row in rows], None if rows else pl.String) for key in keys
    ]
    series += [
        pl.Series(key, [row.get(key) for row in rows], kind) for key, kind in columns.items()
    ]
    return pl.DataFrame([s.fill_nan(None) if s.dtype.is_float() else s for s in series])


def labelled(table: pl.DataFrame, /, **keys: object) -> pl.DataFrame:
    """With key columns in front."""
    return table.with_columns(
        **{
            k: pl.lit(v, pl.Int64 if isinstance(v, int) or k == "horizon" else None)
            for k, v in keys.items()
        }
    ).select(*keys, *table.columns)
