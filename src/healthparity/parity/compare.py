"""Measurements become gaps, and gaps get verdicts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import MISSING, OVERALL
from healthparity.parity.measurement import FEWEST, NO_INTERVAL, WITHHELD, Measurement, tidy
from healthparity.parity.metrics import metric
from healthparity.parity.sample_size import sizes_to_settle
from healthparity.runtime.errors import InputError
from healthparity.stats.contrasts import contrast
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import ALPHA, holm

_TESTS = ("estimate", "low", "high", "p", "p_adjusted", "p_margin", "margin_low", "margin_high")
_COLUMNS = {
    **dict.fromkeys(("reference", "metric", "measure"), pl.String),
    **dict.fromkeys(_TESTS, pl.Float64),
    **dict.fromkeys(("verdict", "note"), pl.String),
    **dict.fromkeys(("p_margin_adjusted", "group_value", "reference_value"), pl.Float64),
    **dict.fromkeys(("needed", "needed_reference"), pl.Int64),
}


@dataclass(frozen=True)
class Margins:
    difference: float = 0.05
    ratio: float = 1.25
    own_difference: bool = False
    own_ratio: bool = False

    @classmethod
    def of(cls, difference: float | None, ratio: float | None) -> "Margins":
        if ratio == 1:
            raise InputError("--ratio-margin 1 allows no gap at all.", "Give a ratio such as 1.25.")
        return cls(
            difference or cls.difference,
            max(ratio, 1 / ratio) if ratio else cls.ratio,
            difference is not None,
            ratio is not None,
        )

    def described(self, gaps: pl.DataFrame) -> str:
        """The margins that these gaps were judged by, and who chose them."""
        measures = gaps.filter(pl.col("verdict").is_not_null())["measure"]
        whose = {True: "chosen for this audit", False: "the default"}
        parts = []
        if "ratio" in measures:
            span = f"{1 / self.ratio:.3g} to {self.ratio:.3g}"
            parts.append(f"a ratio of {span} ({whose[self.own_ratio]})")
        if "difference" in measures or not parts:
            size = f"{self.difference:,.12g}"
            parts.insert(0, f"a difference of {size} ({whose[self.own_difference]})")
        return "; ".join(parts)


def compare(measurements: Iterable[Measurement], margins: Margins) -> pl.DataFrame:
    """The `gaps` table. All the judged gaps form one family for Holm's adjustment."""
    rows = [
        row
        for measured in measurements
        if measured.grouping.attribute != OVERALL
        for values in measured.estimates
        for row in _gaps(measured, values, margins)
    ]
    judged = [row for row in rows if row["verdict"]]
    for test, adjusted in (("p", "p_adjusted"), ("p_margin", "p_margin_adjusted")):
        family = holm(np.array([row.get(test, np.nan) for row in judged], dtype=float))
        for row, p in zip(judged, family, strict=True):
            row[adjusted] = p
    for row in rows:
        sizing = row.pop("sizing", None)
        if row["verdict"] and not row["note"]:
            row["verdict"] = _verdict(row)
        if sizing and row["verdict"] in ("differs", "inconclusive"):
            row["needed"], row["needed_reference"] = sizing(len(judged))
    return tidy(rows, _COLUMNS)


def _verdict(gap: dict[str, Any]) -> str:
    if gap["p_margin_adjusted"] < ALPHA:
        return "exceeds"
    if gap["margin_low"] <= gap["low"] and gap["high"] <= gap["margin_high"]:
        return "within"
    return "differs" if gap["p_adjusted"] < ALPHA else "inconclusive"


def _gaps(measured: Measurement, values: Estimates, margins: Margins) -> Iterator[dict[str, Any]]:
    """A judged gap starts as inconclusive, and stays so if it has a note."""
    grouping, hidden = measured.grouping, measured.withheld
    reference, is_ratio = grouping.reference, values.kind == "amount"
    margin = margins.ratio if is_ratio else measured.margin or margins.difference
    found = contrast(values, reference)
    p_margin = found.p_beyond(margin)
    for group, name in enumerate(grouping.names):
        if group == reference:
            continue
        judged = values.metric in measured.judged and name != MISSING
        row: dict[str, Any] = {
            **measured.keys,
            "attribute": grouping.attribute,
            "group": name,
            "reference": grouping.names[reference],
            "metric": values.metric,
            "measure": "ratio" if is_ratio else "difference",
            "margin_low": 1 / margin if is_ratio else -margin,
            "margin_high": margin,
            "verdict": "inconclusive" if judged else None,
            "note": None,
        }
        pair = [group, reference]
        if hidden[pair].any():
            yield row | {"note": WITHHELD}
        elif np.isnan(found.estimate[group]):
            why = values.undefined if np.isnan(values.estimate[pair]).any() else "a ratio to zero"
            yield row | {"note": f"undefined: {why}"}
        else:
            if values.support[pair].min() < FEWEST:
                row["note"] = f"rests on fewer than {FEWEST}"
            elif np.isnan(found.low[group]):
                row["note"] = NO_INTERVAL
            for column in ("estimate", "low", "high", "p"):
                row[column] = getattr(found, column)[group]
            row["p_margin"] = p_margin[group]
            if metric(values.metric).percent:
                row["low"], row["high"] = np.clip([row["low"], row["high"]], -1, 1)
            row["group_value"], row["reference_value"] = values.estimate[pair]
            yield row | {
                "sizing": partial(sizes_to_settle, values, found, group, reference, margin)
            }
