"""The verdicts on which a result's decision rests, with the gravest first."""

import polars as pl

from healthparity.parity.result import Result

GRAVITY = ("exceeds", "below", "differs", "inconclusive", "within", "meets")
# Sorts the gravest verdicts first.
BY_GRAVITY = pl.col("verdict").cast(pl.Enum(GRAVITY))
# Each table of verdicts, and its column for the value that a group is held against.
_AGAINST = {"gaps": "reference_value", "calibration_gaps": "reference_value", "floors": "floor"}


def saved_choice(result: Result) -> dict[str, str]:
    """Where a run tries several rules and saves one, which: only its verdicts count."""
    named = {key: result.about.get(f"Saved {key}") for key in result.keys}
    return {key: name for key, name in named.items() if name}


def of_the_saved(result: Result, table: pl.DataFrame) -> pl.DataFrame:
    """The rows of the saved rule or recalibration, where several were tried."""
    saved = {key: name for key, name in saved_choice(result).items() if key in table}
    return table.filter(**saved) if saved else table


def judged_rows(result: Result) -> pl.DataFrame:
    """Each verdict, with its `source` table and what it is `against`. Empty if there are none.

    Among equal verdicts, the gap that is farthest out, in margins, comes first.
    """
    parts = []
    for source, against in _AGAINST.items():
        if (table := result.tables.get(source)) is None or table.is_empty():
            continue
        parts.append(
            of_the_saved(result, table)
            .drop_nulls("verdict")
            .with_columns(
                source=pl.lit(source),
                against=against,
                margins=pl.lit(0.0) if source == "floors" else _in_margins(),
            )
        )
    if not parts:
        return pl.DataFrame()
    return (
        pl.concat(parts, how="diagonal_relaxed")
        .with_row_index("place")
        .sort(BY_GRAVITY, -pl.col("margins").fill_nan(None), nulls_last=True, maintain_order=True)
    )


def _in_margins() -> pl.Expr:
    gap, margin = pl.col("estimate").cast(pl.Float64), pl.col("margin_high").cast(pl.Float64)
    is_ratio = pl.col("measure") == "ratio"
    return pl.when(is_ratio).then(gap.log() / margin.log()).otherwise(gap / margin).abs()
