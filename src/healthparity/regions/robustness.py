"""Whether a finding about regions survives other reasonable ways to reach it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.contrasts import contrasts, contrasts_table
from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.measurement import Measurement, tidy
from healthparity.parity.metrics import Metric
from healthparity.parity.metrics.forecasts import PINBALL, RELATIVE_LOSS
from healthparity.regions.cohort import Cohort
from healthparity.regions.labels import label_regions
from healthparity.regions.panel import Panel, Periods
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates

MAIN, LIKE_SIZE, RAW = "as reported", "among regions of like size", "in raw counts"
_OTHER_LABELS = {"majority": "plurality", "plurality": "majority"}
_COLUMNS = {
    **dict.fromkeys(("attribute", "group", "check"), pl.String),
    **dict.fromkeys(("estimate", "low", "high"), pl.Float64),
    "note": pl.String,
}


@dataclass(frozen=True)
class Quantity:
    """Each region's loss, whose group means are compared. With `before`, its change is.

    With a `panel`, each loss is by region and period, as the panel takes it.
    """

    keys: Keys
    cohort: Cohort
    loss: Floats
    per_person: bool
    before: Floats | None = None
    before_per_person: bool = False
    # For a log-scale method: the loss of the reported series when it is only logged.
    control: Floats | None = None
    panel: Panel | None = None
    periods: Periods | None = None

    @property
    def metric(self) -> Metric[Any]:
        """What takes `sides`: a mean, or a ratio of totals."""
        return PINBALL if self.before is None else RELATIVE_LOSS

    @property
    def sides(self) -> list[Floats]:
        """The loss, and `before` if there is one, each by region and period."""
        return [one.reshape(len(one), -1) for one in (self.loss, self.before) if one is not None]

    def estimates(self, grouping: Grouping, weights: Floats | None = None) -> Estimates:
        """Each group's mean loss or, with `before`, the factor by which it changed."""
        panel = self.panel or Panel(np.ones((len(self.loss), 1)), None)
        return panel.estimate(self.metric, grouping, *self.sides, weights=weights)

    def of(self, rows: Ints) -> "Quantity":
        """The losses of some regions. The cohort stays whole."""
        before = None if self.before is None else self.before[rows]
        panel = self.panel and self.panel.take(rows)
        return replace(self, loss=self.loss[rows], before=before, panel=panel)

    def during(self, periods: Bools) -> tuple[Ints, "Quantity"]:
        """The regions that have forecasts in these periods, and their losses then."""
        assert self.panel is not None
        share = self.panel.shares[:, periods].sum(axis=1, keepdims=True)
        scale, rows = ratio(periods * 1.0, share, 0), np.flatnonzero(share)
        before = None if self.before is None else self.before * scale
        panel = replace(self.panel, shares=self.panel.shares * scale)
        return rows, replace(self, loss=self.loss * scale, before=before, panel=panel).of(rows)


def robustness(quantities: Sequence[Quantity], *, as_in_paper: bool = False) -> pl.DataFrame:
    """A row for each group and check. `result` says whether the check holds, weakens or flips.

    Raw counts follow a region's size, so a flip there is `expected`, unless `as_in_paper`.
    """
    measurements = []
    rows: list[dict[str, Any]] = []
    for quantity in quantities:
        for grouping in quantity.cohort.groupings:
            rows += _medians(quantity, grouping)
            for check, remark, groups, estimates in _checks(quantity, grouping):
                labels = {**quantity.keys, "check": check, "remark": remark}
                measurements.append(Measurement(groups, [estimates], (), labels, False))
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
    if not as_in_paper:
        expected = result.replace({"flips": "expected", "weakens": "expected"})
        result = pl.when(check=RAW).then(expected).otherwise(result)
    fragile = (pl.col("result") == "flips").any().over(finding)
    return table.with_columns(result=result).with_columns(fragile=fragile).drop("main")


Check = tuple[str, str | None, Grouping, Estimates]


def _checks(quantity: Quantity, grouping: Grouping) -> Iterator[Check]:
    places = quantity.cohort.places
    yield MAIN, None, grouping, quantity.estimates(grouping)
    if quantity.per_person or quantity.before_per_person:
        people = places.population[:, None]
        loss, *before = quantity.sides
        raw = replace(
            quantity,
            loss=loss * people**quantity.per_person,
            before=before[0] * people**quantity.before_per_person if before else None,
        )
        yield RAW, None, grouping, raw.estimates(grouping)
    states = places.states
    if not quantity.periods and states is not None and 1 < states.max() + 1 < len(places):
        groups = (grouping.codes, grouping.n_groups, Design.of(clusters=states))
        by_state = quantity.metric.estimate(*_means(quantity), *groups)
        yield "clustered by state", None, grouping, by_state
    if quantity.control is not None:
        controlled = replace(quantity, before=quantity.control).estimates(grouping)
        yield "against the log-scale control", None, grouping, controlled
    if quantity.periods:
        yield from _by_the_other_label(quantity, grouping)
        yield from _in_other_periods(quantity, quantity.periods, grouping)

    fifths = np.searchsorted(
        np.quantile(places.population, [0.2, 0.4, 0.6, 0.8]), places.population, "right"
    )
    reference = grouping.reference
    # Groups that are cut by population share no size but at their edges.
    by_size = quantity.periods and grouping.attribute.partition(":")[0] == "population"
    for group in (
        g for g in grouping.judged if g != reference and grouping.counts[[g, reference]].all()
    ):
        rows, pair = grouping.beside_reference(group)
        weights = _like_size_weights(fifths[rows], pair.codes)
        if (alike := weights > 0).any() and not by_size:
            unmatched = int(pair.codes[~alike].sum())
            remark = f"{unmatched} region(s) have no reference of like size" if unmatched else None
            matched = pair.take(alike)
            estimates = quantity.of(rows[alike]).estimates(matched, weights[alike])
            yield LIKE_SIZE, remark, matched, estimates
        if pair.counts.min() > 1:
            rest = np.arange(len(rows)) != (most := _most_influential(quantity.of(rows), pair))
            remark = f"without {places.labels['name'][int(rows[most])]}"
            others = pair.take(rest)
            estimates = quantity.of(rows[rest]).estimates(others)
            yield "without the most influential region", remark, others, estimates


def _by_the_other_label(quantity: Quantity, grouping: Grouping) -> Iterator[Check]:
    """Plurality for majority, or the reverse. If both are audited, `robustness` pairs them."""
    other, places = _OTHER_LABELS.get(grouping.attribute), quantity.cohort.places
    if not (other and places.shares) or other in (g.attribute for g in quantity.cohort.groupings):
        return
    (labels,) = label_regions(places, [other], [])
    if (reference := grouping.names[grouping.reference]) in labels.names:
        labels = replace(labels, attribute=grouping.attribute, chosen_reference=reference)
        yield f"by {other}", None, labels, quantity.estimates(labels)


def _in_other_periods(quantity: Quantity, periods: Periods, grouping: Grouping) -> Iterator[Check]:
    if len(periods) < 2:
        return
    first = np.arange(len(periods)) < len(periods) / 2
    fixed = replace(grouping, chosen_reference=grouping.names[grouping.reference])
    for half, chosen in (("first", first), ("second", ~first)):
        rows, then = quantity.during(chosen)
        if len(rows):
            spans = [periods.spans[i] for i in np.flatnonzero(chosen).tolist()]
            groups, remark = fixed.take(rows), f"{spans[0][0]} to {spans[-1][1]}"
            yield f"in the {half} half of the time", remark, groups, then.estimates(groups)


def _means(quantity: Quantity) -> list[Floats]:
    return [side.sum(axis=1) for side in quantity.sides]


def _like_size_weights(fifths: Ints, inside: Ints) -> Floats:
    """The reference is weighted to the group's mix of population quintiles."""
    reference, group = np.bincount(inside * 5 + fifths, minlength=10).reshape(2, 5)
    return np.where(inside, reference[fifths] > 0, ratio(group, reference, 0)[fifths])


def _most_influential(quantity: Quantity, pair: Grouping) -> int:
    """The region without which the ratio would move farthest towards 1, or past it."""
    logs, moves = np.zeros(2), np.zeros(len(pair.codes))
    loss, before, *_ = (*_means(quantity), np.ones(len(moves)))
    for values, sign in ((loss, 1), (before, -1)):
        totals = np.maximum(np.bincount(pair.codes, values, 2), 1e-300)
        logs += sign * np.log(totals)
        moves += sign * np.log(np.maximum(1 - values / totals[pair.codes], 1e-12))
    moves *= np.where(pair.codes == 1, 1, -1)
    return int(np.argmin(moves * np.sign(logs[1] - logs[0])))


def _medians(quantity: Quantity, grouping: Grouping) -> Iterator[dict[str, Any]]:
    def by_group(values: Floats) -> Floats:
        parts = (values[grouping.codes == group] for group in range(grouping.n_groups))
        return np.array([np.median(part) if len(part) else np.nan for part in parts])

    medians, *before = map(by_group, _means(quantity))
    if before:
        medians = ratio(medians, before[0])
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
