"""Whether a finding about regions survives other reasonable ways to reach it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.contrasts import contrasts, contrasts_table
from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.measurement import Measurement, tidy
from healthparity.parity.metrics.forecasts import PINBALL, RELATIVE_LOSS
from healthparity.regions.cohort import Cohort
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates

MAIN, LIKE_SIZE = "as reported", "among regions of like size"
_OTHER_LABELS = {"majority": "plurality", "plurality": "majority"}
_COLUMNS = {
    **dict.fromkeys(("attribute", "group", "check"), pl.String),
    **dict.fromkeys(("estimate", "low", "high"), pl.Float64),
    "note": pl.String,
}


@dataclass(frozen=True)
class Quantity:
    """Each region's loss, whose group means are compared. With `before`, its change is."""

    keys: Keys
    cohort: Cohort
    loss: Floats
    per_person: bool
    before: Floats | None = None
    before_per_person: bool = False
    # For a log-scale method: the loss of the reported series when it is only logged.
    control: Floats | None = None

    def estimates(self, grouping: Grouping, design: Design) -> Estimates:
        """Each group's mean loss or, with `before`, the factor by which it changed."""
        groups = (grouping.codes, grouping.n_groups, design)
        if self.before is None:
            return PINBALL.estimate(self.loss, *groups)
        return RELATIVE_LOSS.estimate(self.loss, self.before, *groups)

    def of(self, rows: Ints) -> "Quantity":
        """The losses of some regions. The cohort stays whole."""
        return replace(
            self, loss=self.loss[rows], before=None if self.before is None else self.before[rows]
        )


def robustness(quantities: Sequence[Quantity]) -> pl.DataFrame:
    """A row for each group and check. `result` says whether the check holds, weakens or flips."""
    measurements = []
    rows: list[dict[str, Any]] = []
    for quantity in quantities:
        for grouping in quantity.cohort.groupings:
            rows += _medians(quantity, grouping)
            for check, remark, varied, groups, design in _checks(quantity, grouping):
                labels = {**quantity.keys, "check": check, "remark": remark}
                measurements.append(
                    Measurement(groups, [varied.estimates(groups, design)], (), labels, False)
                )
    if not measurements or (gaps := contrasts_table(contrasts(measurements))).is_empty():
        return pl.DataFrame()
    keys = list(dict.fromkeys(key for quantity in quantities for key in quantity.keys))
    tested = gaps.select(
        *keys, *(name for name in _COLUMNS if name != "note"), note=pl.coalesce("remark", "note")
    )
    one_reference = pl.col("reference").n_unique().over(keys) == 1
    labelled = gaps.filter(pl.col("attribute").is_in(_OTHER_LABELS), check=MAIN).filter(
        one_reference
    )
    relabelled = labelled.select(tested.columns).with_columns(
        attribute=pl.col("attribute").replace(_OTHER_LABELS), check=pl.format("by {}", "attribute")
    )
    table = pl.concat([tested, relabelled, tidy(rows, _COLUMNS)], how="diagonal_relaxed")
    finding = [*keys, "attribute", "group"]
    main = tested.filter(check=MAIN).select(*finding, main="estimate")
    table = main.join(table, on=finding, nulls_equal=True, maintain_order="left_right")
    side = (pl.col("main") - 1).sign()
    result = (
        pl.when(pl.col("estimate").is_null() | pl.col("main").is_null() | (pl.col("check") == MAIN))
        .then(None)
        .when((pl.col("estimate") - 1).sign() != side)
        .then(pl.lit("flips"))
        .when((pl.col("low") <= 1) & (pl.col("high") >= 1))
        .then(pl.lit("weakens"))
        .otherwise(pl.lit("holds"))
    )
    fragile = (pl.col("result") == "flips").any().over(finding)
    return table.with_columns(result=result).with_columns(fragile=fragile).drop("main")


Check = tuple[str, str | None, Quantity, Grouping, Design]


def _checks(quantity: Quantity, grouping: Grouping) -> Iterator[Check]:
    places, simple = quantity.cohort.places, Design()
    yield MAIN, None, quantity, grouping, simple
    if quantity.per_person or quantity.before_per_person:
        loss = quantity.loss * places.population**quantity.per_person
        before = (
            None
            if quantity.before is None
            else quantity.before * places.population**quantity.before_per_person
        )
        yield "in raw counts", None, replace(quantity, loss=loss, before=before), grouping, simple
    if (states := places.states) is not None and 1 < states.max() + 1 < len(places):
        yield "clustered by state", None, quantity, grouping, Design.of(clusters=states)
    if quantity.control is not None:
        yield (
            "against the log-scale control",
            None,
            replace(quantity, before=quantity.control),
            grouping,
            simple,
        )

    fifths = np.searchsorted(
        np.quantile(places.population, [0.2, 0.4, 0.6, 0.8]), places.population, "right"
    )
    reference = grouping.reference
    for group in (
        g for g in grouping.judged if g != reference and grouping.counts[[g, reference]].all()
    ):
        rows, pair = grouping.beside_reference(group)
        weights = _like_size_weights(fifths[rows], pair.codes)
        if (alike := weights > 0).any():
            unmatched = int(pair.codes[~alike].sum())
            remark = f"{unmatched} region(s) have no reference of like size" if unmatched else None
            yield (
                LIKE_SIZE,
                remark,
                quantity.of(rows[alike]),
                pair.take(alike),
                Design.of(weights[alike]),
            )
        if pair.counts.min() > 1:
            rest = np.arange(len(rows)) != (most := _most_influential(quantity.of(rows), pair))
            remark = f"without {places.labels['name'][int(rows[most])]}"
            yield (
                "without the most influential region",
                remark,
                quantity.of(rows[rest]),
                pair.take(rest),
                simple,
            )


def _like_size_weights(fifths: Ints, inside: Ints) -> Floats:
    """The reference is weighted to the group's mix of population quintiles."""
    reference, group = np.bincount(inside * 5 + fifths, minlength=10).reshape(2, 5)
    return np.where(inside, reference[fifths] > 0, ratio(group, reference, 0)[fifths])


def _most_influential(quantity: Quantity, pair: Grouping) -> int:
    """The region without which the ratio would move farthest towards 1, or past it."""
    logs, moves = np.zeros(2), np.zeros(len(pair.codes))
    before = np.ones(len(moves)) if quantity.before is None else quantity.before
    for values, sign in ((quantity.loss, 1), (before, -1)):
        totals = np.maximum(np.bincount(pair.codes, values, 2), 1e-300)
        logs += sign * np.log(totals)
        moves += sign * np.log(np.maximum(1 - values / totals[pair.codes], 1e-12))
    moves *= np.where(pair.codes == 1, 1, -1)
    return int(np.argmin(moves * np.sign(logs[1] - logs[0])))


def _medians(quantity: Quantity, grouping: Grouping) -> Iterator[dict[str, Any]]:
    def by_group(values: Floats) -> Floats:
        parts = (values[grouping.codes == group] for group in range(grouping.n_groups))
        return np.array([np.median(part) if len(part) else np.nan for part in parts])

    medians = by_group(quantity.loss)
    if quantity.before is not None:
        medians = ratio(medians, by_group(quantity.before))
    for name, value in zip(
        grouping.names, ratio(medians, medians[[grouping.reference]]), strict=True
    ):
        yield {
            **quantity.keys,
            "attribute": grouping.attribute,
            "group": name,
            "check": "by medians",
            "estimate": value,
        }
