"""`--floor`: a level that each group must reach, however equal the groups are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.parity.contrasts import TOO_FEW
from healthparity.parity.groups import FEWEST, OVERALL, Keys
from healthparity.parity.measurement import Measurement, table_of
from healthparity.parity.metrics import METRICS, metric
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.stats.intervals import ALPHA, holm
from healthparity.stats.one_sample import p_outside

_COLUMNS = {
    "metric": pl.String,
    **dict.fromkeys(("estimate", "low", "high", "floor"), pl.Float64),
    **dict.fromkeys(("verdict", "note"), pl.String),
}


@dataclass(frozen=True)
class Floor:
    """For an error, where lower is better, the value is the most that is allowed."""

    metric: str
    value: float

    @classmethod
    def of(cls, text: str) -> "Floor":
        """From METRIC=VALUE."""
        name, _, given = (part.strip() for part in text.partition("="))
        name = name.lower().replace("-", "_")
        try:
            value = float(given[:-1]) / 100 if given.endswith("%") else float(given)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(
                f"--floor cannot be {quoted(text)}.", "Write METRIC=VALUE, as in sensitivity=0.9."
            )
        if name not in METRICS:
            raise InputError(
                f"--floor names {quoted(name)}, which is no metric.",
                suggestion(name, METRICS, "metrics"),
            )
        if metric(name).better in ("zero", "one"):
            raise InputError(
                f"{name} can be too high as well as too low, so it takes no --floor.",
                "Choose a metric that is better one way, such as an error.",
            )
        if metric(name).percent and not 0 < value < 1:
            raise InputError(
                f"--floor cannot be {quoted(text)}.",
                f"Give a share between 0 and 1, as in {name}=0.9 or {name}=90%.",
            )
        return cls(name, value)

    @property
    def allowed(self) -> tuple[float, float]:
        """The range of values that reach it."""
        lower_is_better = metric(self.metric).better == "lower"
        return (-math.inf, self.value) if lower_is_better else (self.value, math.inf)


@dataclass
class FloorCheck:
    """One group against one floor: a row of `floors`."""

    keys: Keys
    attribute: str
    group: str
    metric: str
    n: int | None
    estimate: float | None
    low: float | None
    high: float | None
    floor: float
    note: str | None
    unit: str | None
    verdict: str = "inconclusive"


def require_measured(floors: Sequence[Floor], measurements: Sequence[Measurement]) -> None:
    """A floor on something that is not measured by group would pass unseen."""
    listed = [one for one in measurements if one.listed]
    # A validation with no groups holds everyone to the floor.
    by_group = [one for one in listed if one.grouping.attribute != OVERALL] or listed
    names = dict.fromkeys(values.metric for one in by_group for values in one.estimates)
    for floor in floors:
        if floor.metric not in names:
            raise InputError(
                f"--floor names {floor.metric}, which this run does not measure in each group.",
                f"It measures {listing(names, 20) or 'nothing by group'}.",
            )


def check_floors(floors: Sequence[Floor], measurements: Sequence[Measurement]) -> list[FloorCheck]:
    """All the checks are one family, apart from the gaps, so a floor changes no gap's verdict."""
    checks, tests = [], []
    for floor in floors:
        for measured in measurements:
            for values in (one for one in measured.estimates if one.metric == floor.metric):
                figures = (one for one in measured.figures() if one.metric == floor.metric)
                p = p_outside(values, *floor.allowed)
                for group, one in enumerate(figures):
                    few = one.estimate is not None and values.support[group] < FEWEST
                    labels = (one.keys, one.attribute, one.group, one.metric, one.n)
                    check = FloorCheck(
                        *labels,
                        one.estimate,
                        one.low,
                        one.high,
                        floor.value,
                        TOO_FEW if few else one.note,
                        one.unit,
                    )
                    least, most = floor.allowed
                    if not check.note and least <= values.low[group] and values.high[group] <= most:
                        check.verdict = "meets"
                    # A rate's test is exact, so it holds for a handful of people too.
                    testable = not one.note and (not few or values.kind == "rate")
                    checks.append(check)
                    tests.append(p[group] if testable else np.nan)
    for check, p_adjusted in zip(checks, holm(np.array(tests, dtype=float)), strict=True):
        if p_adjusted < ALPHA:
            check.verdict = "below"
    return checks


def floors_table(checks: Sequence[FloorCheck]) -> pl.DataFrame:
    """A row for each group and floor."""
    return table_of(checks, _COLUMNS)
