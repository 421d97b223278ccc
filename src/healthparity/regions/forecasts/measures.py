"""One model's scores by group.

Forecasts are averaged within a region first: the region is the unit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import Keys
from healthparity.parity.measurement import PER_PERSON, Measurement, labelled
from healthparity.parity.metrics import Metric, metric
from healthparity.parity.metrics.forecasts import (
    COMPLETENESS,
    COVERAGE,
    RELATIVE_LOSS,
    WIS,
    WIS_PARTS,
)
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.hub import OTHER_TYPE, ROUND, SERIES, Series
from healthparity.regions.robustness import Quantity
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design

_MEANS = {
    **{one.name: pl.col(one.name) for one in (WIS, *WIS_PARTS)},
    "pinball": pl.col("wis") / 2,
    "mae": pl.col("error").abs(),
    "bias": pl.col("error"),
    **{f"coverage_{width}": pl.col(f"coverage_{width}").cast(pl.Float64) for width in COVERAGE},
}


@dataclass(frozen=True)
class Scores:
    """Some usable forecasts of one series. They may have a column `baseline` beside `own`."""

    keys: Keys
    forecasts: pl.DataFrame
    everywhere: Cohort
    per_person: bool
    # "wis", or "mae" for point forecasts.
    loss: str

    @property
    def series(self) -> Series:
        """Its model, target and geography."""
        model, target, geography = (str(self.keys[key]) for key in SERIES)
        return model, target, geography

    @property
    def labels(self) -> dict[str, str]:
        """Its series, as keys."""
        return dict(zip(SERIES, self.series, strict=True))

    def within(self, column: str) -> Iterator["Scores"]:
        """The forecasts at each value of a column, which becomes a key."""
        for (value,), part in sorted(self.forecasts.partition_by(column, as_dict=True).items()):
            yield replace(self, keys={**self.keys, column: value}, forecasts=part)

    @cached_property
    def _regions(self) -> tuple[Ints, Ints, dict[str, Floats]]:
        """The cohort's rows that have forecasts, how many each has, and their raw means."""
        columns = self.forecasts.select(**_MEANS)
        rows, n = self.forecasts["row"].to_numpy().astype(np.intp), len(self.everywhere)
        counts = np.bincount(rows, minlength=n)
        used = np.flatnonzero(counts)
        means: dict[str, Any] = {
            column.name: np.bincount(rows, column.to_numpy(), n)[used] / counts[used]
            for column in columns
            if not column.has_nulls()
        }
        return used, counts[used], means

    @cached_property
    def cohort(self) -> Cohort:
        """The regions that have forecasts."""
        return self.everywhere.take(self._regions[0])

    def scaled(self, name: str) -> Floats:
        """Each region's mean of a metric, per person if it is an error in a count."""
        means = self._regions[2][name]
        return (
            means / self.cohort.places.population
            if self.per_person and not metric(name).percent
            else means
        )

    def quantity(self) -> Quantity:
        """The loss, for the checks of robustness."""
        return Quantity(
            {**self.keys, "finding": "ratio"}, self.cohort, self.scaled(self.loss), self.per_person
        )

    def losses(self) -> pl.DataFrame:
        """Its rows of the table `losses`."""
        _, counts, means = self._regions
        columns = {
            "region": self.cohort.places.labels["region"],
            "loss": self.scaled(self.loss),
            "loss_raw": means[self.loss],
            "n": counts,
        }
        return labelled(pl.DataFrame(columns), **self.keys)

    def measurements(self, *, loss_only: bool = False) -> Iterator[Measurement]:
        """Every metric that the forecasts allow. The loss is judged."""
        names = [self.loss] if loss_only else self._regions[2]
        columns = [(metric(name), [self.scaled(name)]) for name in names]
        units = {n: PER_PERSON for n in names if self.per_person and not metric(n).percent}
        return _by_group(self.cohort, columns, [self.loss], self.keys, units)

    def skill(self) -> Iterator[Measurement]:
        """The loss over the baseline's, on the forecasts that both made."""
        sums = (
            self.forecasts.drop_nulls(["own", "baseline"])
            .group_by("row")
            .agg(pl.mean("own", "baseline"))
            .sort("row")
        )
        if len(sums):
            cohort = self.everywhere.take(sums["row"].to_numpy().astype(int))
            own, baseline = (
                sums[name].to_numpy() / cohort.places.population**self.per_person
                for name in ("own", "baseline")
            )
            yield from _by_group(cohort, [(RELATIVE_LOSS, [own, baseline])], (), self.keys)


def _by_group(
    cohort: Cohort,
    columns: Sequence[tuple[Metric[Any], Sequence[Floats]]],
    judged: Sequence[str],
    keys: Keys,
    units: dict[str, str] | None = None,
) -> Iterator[Measurement]:
    """Each metric comes with what its estimator takes for each region."""
    for level in cohort.levels():
        for grouping in level.groupings:
            groups = (grouping.codes, grouping.n_groups, Design())
            estimates = [
                one.estimate(*(values[level.rows] for values in own), *groups)
                for one, own in columns
            ]
            yield Measurement(
                grouping,
                estimates,
                judged,
                {**keys, **level.keys},
                of_people=False,
                units=units or {},
            )


def completeness(keys: Keys, forecasts: pl.DataFrame, cohort: Cohort) -> Iterator[Measurement]:
    """The share of the model's own dates and horizons for which a region has a forecast."""
    sound = forecasts.filter(
        pl.col("problem").is_null()
        | pl.col("problem").cast(pl.String).is_in(["no truth", OTHER_TYPE])
    )
    made = (
        np.bincount(sound["row"].to_numpy().astype(int), minlength=len(cohort))
        / forecasts.select(ROUND).n_unique()
    )
    return _by_group(cohort, [(COMPLETENESS, [made])], [COMPLETENESS.name], keys)


def with_baseline(forecasts: pl.DataFrame, baseline: pl.DataFrame | None) -> pl.DataFrame:
    """WIS is compared only on the same levels. Otherwise the absolute error of the median is."""
    if baseline is None:
        return forecasts.with_columns(
            own=pl.coalesce("wis", pl.col("error").abs()), baseline="persistence"
        )
    alike = len(baseline) and baseline["levels"][0] == forecasts["levels"][0] != "point"
    loss = pl.col("wis") if alike else pl.col("error").abs()
    theirs = baseline.select("row", *ROUND, baseline=loss)
    return forecasts.with_columns(own=loss).join(
        theirs, on=["row", *ROUND], how="left", maintain_order="left"
    )
