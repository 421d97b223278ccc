"""Estimates for the groups of one attribute, and the `metrics` table that lists them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeAlias

import polars as pl
from polars.datatypes import DataType, DataTypeClass

from healthparity.parity.groups import BY, OVERALL, Grouping, Keys, smallest_group
from healthparity.runtime.arrays import Bools
from healthparity.stats.contrasts import SecondTest
from healthparity.stats.estimates import Estimates

NO_INTERVAL = "no interval: the values are all zero, or come from too few independent units"
PER_PERSON = "per person"
Schema: TypeAlias = Mapping[str, DataType | DataTypeClass]


@dataclass(frozen=True)
class Measurement:
    """What an audit hands to `conclude`: some metrics, in each group of one attribute.

    Attributes:
        grouping: The groups, and their reference.
        estimates: One entry a metric.
        judged: The metrics whose gaps from the reference get a verdict.
        keys: What was measured, such as the model or the horizon. These become columns.
        of_people: Regions are public, so a small group of them is not withheld.
        margin: For differences that are in units of their own.
        ideals: The metrics on which each group is also judged against a value, 0 or 1. For a
            proportion, one above 0 is a promise, and only a shortfall counts.
        compared: Whether it has rows in `gaps`.
        listed: Whether it has rows in `metrics`.
        units: By metric, what its values are in, such as `PER_PERSON`.
        second_tests: By metric, a further test that each gap from the reference must pass.
    """

    grouping: Grouping
    estimates: Sequence[Estimates]
    judged: Collection[str] = ()
    keys: Keys = field(default_factory=dict)
    of_people: bool = True
    margin: float | None = None
    ideals: Mapping[str, float] = field(default_factory=dict)
    compared: bool = True
    listed: bool = True
    units: Mapping[str, str] = field(default_factory=dict)
    second_tests: Mapping[str, SecondTest] = field(default_factory=dict)

    @property
    def withheld(self) -> Bools:
        """The groups that are too small to show a figure."""
        return self.grouping.withheld & self.of_people

    @property
    def of_everyone(self) -> bool:
        """Whether this is the whole sample, as one group."""
        return self.grouping.attribute == OVERALL and BY not in self.keys

    def only(self, metrics: Collection[str]) -> "Measurement":
        """Without its other metrics."""
        return replace(self, estimates=[one for one in self.estimates if one.metric in metrics])

    def figures(self) -> Iterator["Figure"]:
        """Each group's value of each metric, but for what is withheld."""
        hidden = self.withheld
        for group, name in enumerate(self.grouping.names):
            for values in self.estimates:
                labels = (self.keys, self.grouping.attribute, name, values.metric)
                n, estimate = int(values.n[group]), known(values.estimate[group])
                unit = self.units.get(values.metric)
                if hidden[group]:
                    yield Figure(*labels, note=withheld_note(), unit=unit)
                elif estimate is None:
                    yield Figure(*labels, n, note=f"undefined: {values.undefined}", unit=unit)
                else:
                    se, low, high = (
                        known(x[group]) for x in (values.sampling.se, values.low, values.high)
                    )
                    why = f"no interval: {values.biased}" if values.biased else NO_INTERVAL
                    note = why if low is None else None
                    yield Figure(*labels, n, estimate, se, low, high, note, unit)

    def by_metric(self) -> dict[str, "Figure"]:
        """The figures of a measurement that has one group."""
        return {figure.metric: figure for figure in self.figures()}


@dataclass(frozen=True)
class Figure:
    """One metric in one group: a row of `metrics`."""

    keys: Keys
    attribute: str
    group: str
    metric: str
    n: int | None = None
    estimate: float | None = None
    se: float | None = None
    low: float | None = None
    high: float | None = None
    note: str | None = None
    unit: str | None = None

    def shown_above(self, value: float) -> bool:
        """Whether its whole interval is, by more than rounding."""
        return self.low is not None and self.low > value + 1e-9

    def shown_below(self, value: float) -> bool:
        """Whether its whole interval is, by more than rounding."""
        return self.high is not None and self.high < value - 1e-9


def withheld_note() -> str:
    """Why a small group has no figures."""
    return f"withheld: fewer than {smallest_group()} people"


def known(value: float) -> float | None:
    """A plain float, or None for NaN."""
    return None if value != value else float(value)


def metrics_table(measurements: Iterable[Measurement]) -> pl.DataFrame:
    """A row for each group and metric."""
    figures = [figure for one in measurements if one.listed for figure in one.figures()]
    numbers = dict.fromkeys(("estimate", "se", "low", "high"), pl.Float64)
    return table_of(figures, {"metric": pl.String, "n": pl.Int64, **numbers, "note": pl.String})


class Keyed(Protocol):
    """A record that is about one group."""

    @property
    def keys(self) -> Keys:
        """What was measured."""

    @property
    def attribute(self) -> str:
        """What the groups go by."""

    @property
    def group(self) -> str:
        """The group's name."""


def table_of(records: Sequence[Keyed], columns: Schema) -> pl.DataFrame:
    """A row for each record: its keys, its attribute and group, and then these of its fields.

    If any record has a unit, that comes last.
    """
    if any(getattr(record, "unit", None) for record in records):
        columns = {**columns, "unit": pl.String}
    keys = dict.fromkeys(key for record in records for key in record.keys)
    series = [pl.Series(key, [record.keys.get(key) for record in records]) for key in keys]
    series += [
        pl.Series(name, [getattr(record, name) for record in records], kind)
        for name, kind in {"attribute": pl.String, "group": pl.String, **columns}.items()
    ]
    return pl.DataFrame(series)


def tidy(rows: Sequence[Mapping[str, object]], columns: Schema) -> pl.DataFrame:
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
    front = (
        pl.Series(key, [value], pl.Int64 if key == "horizon" else None)
        for key, value in keys.items()
    )
    return pl.DataFrame([*(one.new_from_index(0, len(table)) for one in front), *table])
