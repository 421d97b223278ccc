"""Whether a correction moved each group's error ratio, by a paired test and by the paper's."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.measurement import Measurement, tidy
from healthparity.parity.metrics.forecasts import RELATIVE_LOSS
from healthparity.parity.verdicts import Family, Gap, gaps_table
from healthparity.regions.corrections.backtest.records import Backtest
from healthparity.regions.robustness import Quantity
from healthparity.stats.design import ratio
from healthparity.stats.intervals import ALPHA

_OUTCOMES = {
    (False, False): "both fair",
    (True, True): "both unfair",
    (True, False): "more fair",
    (False, True): "less fair",
}
_SIDES = ("reported", "corrected")
_PLAIN = {
    "n": pl.Int64,
    **{
        f"{what}_{side}": pl.Float64
        for what in ("ratio", "p", "loss", "reference_loss")
        for side in _SIDES
    },
    "ratio_control": pl.Float64,
    "outcome": pl.String,
}


def changes_of(tests: Sequence[Backtest], *, against_truth: bool = False) -> Iterator[Quantity]:
    """Each region's loss after a correction beside its loss before, by method and horizon."""
    for test in tests:
        losses = {
            (s.series, s.forecasts.horizon): test.parts(loss)
            for s in test.scores
            if (loss := s.truth_losses if against_truth else s.losses) is not None
        }
        for scored in test.scores:
            if scored.series == "corrected" and losses:
                horizon = scored.forecasts.horizon
                keys: Keys = {"method": test.method.name, "horizon": horizon}
                yield Quantity(
                    keys,
                    test.cohort,
                    losses["corrected", horizon],
                    per_person=not test.method.trend,
                    before=losses["reported", horizon],
                    before_per_person=True,
                    control=losses.get(("control", horizon)),
                    panel=test.panel(scored),
                    periods=test.periods,
                )


def changes_family(changes: Sequence[Quantity]) -> Family:
    """The changes are a family of their own, whose only question is whether a ratio moved."""
    measurements = [
        Measurement(g, [change.estimates(g)], [RELATIVE_LOSS.name], change.keys, False)
        for change in changes
        for g in change.cohort.groupings
    ]
    return Family(measurements, margin="none")


def changes_table(changes: Sequence[Quantity], gaps: Sequence[Gap]) -> pl.DataFrame:
    """`gaps` are the verdicts of `changes_family`."""
    moved = pl.Series([gap.real for gap in gaps], dtype=pl.Boolean)
    tests = gaps_table(gaps).with_columns(moved=moved)
    rows = [
        row
        for change in changes
        for g in change.cohort.groupings
        for row in _before_and_after(change, g)
    ]
    if not rows:  # Only the reference is left.
        return pl.DataFrame()
    keys = [key for key in changes[0].keys if key != "horizon"] + ["attribute", "group", "horizon"]
    before, after = (pl.col(f"ratio_{side}").log() for side in _SIDES)
    return (
        tidy(rows, _PLAIN)
        .join(tests, on=keys, maintain_order="left")
        .select(
            *keys,
            *(f"{what}_{side}" for what in ("ratio", "p") for side in _SIDES),
            "outcome",
            pl.col("estimate").alias("change"),
            "low",
            "high",
            "p_adjusted",
            # On the log scale, so that half and double are equally far from 1.
            pl.when(after.abs() < before.abs())
            .then(pl.lit("closer"))
            .when(after.abs() > before.abs())
            .then(pl.lit("farther"))
            .alias("direction"),
            (before * after < 0).alias("crossed"),
            "moved",
            "reference",
            "n",
            "p",
            *(f"{what}_{side}" for what in ("loss", "reference_loss") for side in _SIDES),
            "ratio_control",
            "note",
        )
    )


def _before_and_after(change: Quantity, grouping: Grouping) -> Iterator[dict[str, Any]]:
    from scipy.stats import mannwhitneyu

    theirs = grouping.codes == grouping.reference
    parts = {"reported": change.before, "corrected": change.loss, "control": change.control}
    series = {side: loss.sum(axis=1) for side, loss in parts.items() if loss is not None}
    for group, name in enumerate(grouping.names):
        own = grouping.codes == group
        if group == grouping.reference or not (own.any() and theirs.any()):
            continue
        row: dict[str, Any] = {
            **change.keys,
            "attribute": grouping.attribute,
            "group": name,
            "n": int(own.sum()),
        }
        for side, loss in series.items():
            row[f"ratio_{side}"] = float(ratio(loss[own].mean(), np.asarray(loss[theirs].mean())))
            if side in _SIDES:
                row[f"loss_{side}"] = loss[own].mean()
                row[f"reference_loss_{side}"] = loss[theirs].mean()
                row[f"p_{side}"] = float(mannwhitneyu(loss[own], loss[theirs]).pvalue)
        yield row | {"outcome": _OUTCOMES[row["p_reported"] < ALPHA, row["p_corrected"] < ALPHA]}
