"""Which verdicts about regions go on the first screen, and in what order."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.result import Result
from healthparity.report.judged import BY_GRAVITY, GRAVITY


def in_order(judged: pl.DataFrame, result: Result, keys: Sequence[str]) -> pl.DataFrame:
    """`judged` has the gravest first, and for other kinds of result it stays so."""
    if len(judged) and result.kind == "audit forecasts":
        return _of_forecasts(judged, result)
    if len(judged) and result.kind == "audit corrections" and "forecasts" in result.tables:
        return _of_corrections(judged, keys)
    return judged


def _of_forecasts(judged: pl.DataFrame, result: Result) -> pl.DataFrame:
    """The two groups that the summary names, the gaps of concern, and then the rest of the first.

    One horizon is shown only if it is graver than all together, and a shortfall only if it is real.
    """
    if (advice := result.tables.get("recommendation")) is not None:  # Remedies decide nothing.
        judged = judged.filter(~pl.col("model").is_in(advice["audited_as"].implode()))
    model = [key for key in result.keys if key in judged and key != "horizon"]
    gravity, horizon = BY_GRAVITY.to_physical(), pl.col("horizon")
    pooled = gravity.filter(horizon.is_null()).min().over(*model, "attribute")
    grave = gravity < GRAVITY.index("inconclusive")
    judged = judged.filter(
        horizon.is_null() | (grave & (gravity < pooled)) | pooled.is_null(),
        (pl.col("source") != "calibration_gaps") | grave.any().over(*model, "source"),
    )
    told = next((one.parts for one in result.findings if one.code == "worst-group"), None)
    if told is None:
        return judged
    keys = [key for key in (*model, "horizon", "attribute") if key in told]
    block = pl.all_horizontal(pl.col(key).eq_missing(told[key]) for key in keys)
    named = pl.col("group").is_in([str(told[side]) for side in ("group", "reference")])
    return judged.sort(~(block & named), ~grave, ~block, maintain_order=True)


def _of_corrections(judged: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Every group at one horizon, before the same groups at another. Untested gaps come last."""
    if "note" in judged:
        untested = (pl.col("verdict") == "inconclusive") & pl.col("note").is_not_null()
        judged = judged.sort(untested, maintain_order=True)
    elsewhen = pl.col("horizon") != pl.col("horizon").first()
    block = pl.col("rank").min().over(*keys, "attribute")
    return judged.with_row_index("rank").sort(elsewhen, block, maintain_order=True)
