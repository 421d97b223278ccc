"""`--require`: verdicts become a pass or a fail."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.runtime.errors import InputError, quoted


def gate(gaps: pl.DataFrame, require: str | None, doubts: Sequence[str] = ()) -> bool | None:
    """A gate never passes for want of anything to judge, nor in spite of `doubts`."""
    if require is None:
        return None
    judged = gaps.filter(pl.col("verdict").is_not_null())
    if "exceeds" in judged["verdict"]:
        return False
    if doubts:
        raise InputError(f"--require {require} cannot be judged.", doubts[0])
    if judged.is_empty():
        raise InputError(
            f"--require {require} has no gap to judge.", "Give a --group with two groups or more."
        )
    keys = [
        key
        for key in ("outcome", "model", "target", "geography", "attribute", "metric")
        if key in judged.columns
    ]
    blind = judged.filter(pl.col("note").is_not_null().all().over(keys))
    if not blind.is_empty():
        first = blind.row(0, named=True)
        raise InputError(
            f"--require {require} cannot be judged: no gap in {metric(first['metric']).label} by "
            f"{quoted(first['attribute'])} can be tested ({first['note']}).",
            "Add data, merge small groups, or leave that attribute out.",
        )
    return require == "no-excess" or bool((judged["verdict"] == "within").all())
