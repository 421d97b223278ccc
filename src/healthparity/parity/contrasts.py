"""Measurements become contrasts: each group against the reference, or against an ideal value.

A contrast is a figure with its interval. It knows no margin, and has no verdict.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Literal

import numpy as np
import polars as pl

from healthparity.parity.groups import FEWEST, OVERALL, Keys
from healthparity.parity.measurement import NO_INTERVAL, Measurement, known, table_of, withheld_note
from healthparity.parity.metrics import METRICS
from healthparity.parity.sample_size import sizes_to_settle
from healthparity.runtime.arrays import Floats
from healthparity.stats.contrasts import contrast
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import ALPHA
from healthparity.stats.one_sample import p_outside

TOO_FEW = f"rests on fewer than {FEWEST}"
TO_ZERO = "undefined: a ratio to zero"
# The reference of a group that is set against an ideal value.
IDEAL = "ideal"
COLUMNS = {
    **dict.fromkeys(("reference", "metric", "measure"), pl.String),
    **dict.fromkeys(("estimate", "low", "high", "p"), pl.Float64),
    "note": pl.String,
}


@dataclass(frozen=True)
class Evidence:
    """What judging a contrast takes, once the margin is known."""

    group: int
    # For each group, the p-value against a margin.
    p_beyond: Callable[[float], Floats]
    # Given the margin and the number of tests, the further data that would settle it.
    sizes: Callable[[float, int], tuple[int | None, int | None]] | None = None
    # Whether the test holds however few people there are.
    exact: bool = False


@dataclass(frozen=True)
class Spread:
    """How much a pooled figure differs between sites, and its 95% range at a new one."""

    sites: int
    tau: float | None = None
    predicted_low: float | None = None
    predicted_high: float | None = None
    # Of a judged gap: each site's own.
    each: Sequence["Contrast"] = ()


@dataclass(kw_only=True, eq=False)
class Contrast:
    """One group's metric against the reference group's, or against its ideal value.

    `note` says why it has no figures, or why they cannot be relied on.
    """

    keys: Keys
    attribute: str
    group: str
    reference: str
    metric: str
    measure: Literal["difference", "ratio"]
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    group_value: float | None = None
    reference_value: float | None = None
    note: str | None = None
    # Of the two values, and of a difference between them.
    unit: str | None = None
    against_ideal: bool = False
    # Whether only a shortfall counts.
    one_sided: bool = False
    # Whether the group is a real one, and not blank or Unknown.
    definite: bool = True
    judged: bool = False
    own_margin: float | None = None
    evidence: Evidence | None = field(default=None, repr=False)
    spread: Spread | None = field(default=None, repr=False)
    # Of one site's gap: its share of the pooled gap, and the variance that set that share.
    weight: float | None = None
    variance: float | None = None

    @property
    def side(self) -> int:
        """1 if the whole interval lies above no gap, -1 if below, and otherwise 0."""
        null = 1 if self.measure == "ratio" else 0
        if self.low is None or self.high is None:
            return 0
        return (self.low > null) - (self.high < null)


def contrasts(measurements: Iterable[Measurement]) -> list[Contrast]:
    """Every contrast that the measurements declare."""
    made: list[Contrast] = []
    for measured in measurements:
        for values in measured.estimates:
            if measured.compared and measured.grouping.attribute != OVERALL and not values.biased:
                made += _against_reference(measured, values)
            if values.metric in measured.ideals:
                ideal = measured.ideals[values.metric]
                against = _against_promise if ideal and _in_points(values) else _against_ideal
                made += against(measured, values, ideal)
    return made


def contrasts_table(made: Sequence[Contrast]) -> pl.DataFrame:
    """For gaps that are shown and not judged."""
    return table_of(made, COLUMNS)


def unmeasured(measured: Measurement, values: Estimates, group: int) -> Contrast:
    """A group against the reference, as yet with no figures."""
    grouping = measured.grouping
    return Contrast(
        keys=measured.keys,
        attribute=grouping.attribute,
        group=grouping.names[group],
        reference=grouping.names[grouping.reference],
        metric=values.metric,
        measure="ratio" if values.kind == "amount" else "difference",
        unit=measured.units.get(values.metric),
        definite=group in grouping.definite,
        judged=values.metric in measured.judged and group in grouping.judged,
        own_margin=measured.margin,
    )


def _against_reference(measured: Measurement, values: Estimates) -> Iterator[Contrast]:
    grouping, hidden = measured.grouping, measured.withheld
    reference, found = grouping.reference, contrast(values, grouping.reference)
    second, in_points = measured.second_tests.get(values.metric), _in_points(values)
    if second:
        found = found.also_tested(second)
    p_beyond = cache(found.p_beyond)
    for group in range(grouping.n_groups):
        if group == reference:
            continue
        gap = unmeasured(measured, values, group)
        pair = [group, reference]
        if hidden[pair].any():
            gap.note = withheld_note()
        elif np.isnan(found.estimate[group]):
            lacking = np.isnan(values.estimate[pair]).any()
            gap.note = f"undefined: {values.undefined}" if lacking else TO_ZERO
        else:
            ends = np.array([found.low[group], found.high[group]])
            gap.low, gap.high = map(known, ends.clip(-1, 1) if in_points else ends)
            gap.estimate, gap.p = float(found.estimate[group]), known(found.p[group])
            gap.group_value, gap.reference_value = values.estimate[pair].tolist()
            gap.note = _weakness(values.support[pair].min(), gap.low)
            sizes = partial(sizes_to_settle, values, found, group, reference)
            # More data would not settle a gap that the second test puts down to something else.
            vetoed = second is not None and second.p[group] >= ALPHA
            gap.evidence = Evidence(
                group, p_beyond, None if vetoed else sizes, values.kind == "rate"
            )
        yield gap


def _against_ideal(measured: Measurement, values: Estimates, ideal: float) -> Iterator[Contrast]:
    """The figure itself is its ratio to an ideal of 1, or its difference from one of 0."""
    grouping, hidden, p = measured.grouping, measured.withheld, p_outside(values, ideal, ideal)

    @cache
    def p_beyond(margin: float) -> Floats:
        return p_outside(values, 1 / margin if ideal else -margin, margin)

    for group, name in enumerate(grouping.names):
        gap = Contrast(
            keys=measured.keys,
            attribute=grouping.attribute,
            group=name,
            reference=IDEAL,
            metric=values.metric,
            measure="ratio" if ideal else "difference",
            against_ideal=True,
            definite=group in grouping.definite,
            judged=group in grouping.judged,
            own_margin=measured.margin,
        )
        if hidden[group]:
            gap.note = withheld_note()
        elif np.isnan(values.estimate[group]):
            gap.note = f"undefined: {values.undefined}"
        else:
            gap.estimate = gap.group_value = float(values.estimate[group])
            gap.low, gap.high, gap.p = (known(x[group]) for x in (values.low, values.high, p))
            gap.reference_value, gap.note = ideal, _weakness(values.support[group], gap.low)
            gap.evidence = Evidence(group, p_beyond)
        yield gap


def _against_promise(measured: Measurement, values: Estimates, level: float) -> Iterator[Contrast]:
    """A share less the level that was promised. More than that is no fault."""
    excess = replace(
        values, estimate=values.estimate - level, low=values.low - level, high=values.high - level
    )
    p = p_outside(excess, 0, np.inf)

    @cache
    def p_beyond(margin: float) -> Floats:
        return p_outside(excess, -margin, np.inf)

    for group, gap in enumerate(_against_ideal(measured, excess, 0)):
        gap.one_sided = True
        if gap.estimate is not None:
            gap.group_value, gap.reference_value = float(values.estimate[group]), level
            gap.p, gap.evidence = known(p[group]), Evidence(group, p_beyond)
        yield gap


def _in_points(values: Estimates) -> bool:
    return values.metric in METRICS and METRICS[values.metric].percent


def _weakness(support: int, low: float | None) -> str | None:
    if support < FEWEST:
        return TOO_FEW
    return NO_INTERVAL if low is None else None
