"""One model's scores by group.

Forecasts are averaged within a region first: the region is the unit.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from healthparity.parity.groups import Keys
from healthparity.parity.measurement import PER_PERSON, Measurement, labelled
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.forecasts import (
    COMPLETENESS,
    COVERAGE,
    LOG_SCORE,
    LOSS_PER_CASE,
    RELATIVE_LOSS,
    RPS,
    WIS,
    WIS_PARTS,
)
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.averages import Averages, periods_of
from healthparity.regions.forecasts.hub import OTHER_TYPE, ROUND, SERIES, Series
from healthparity.regions.panel import Periods
from healthparity.regions.places import IMPLAUSIBLE
from healthparity.regions.robustness import Quantity
from healthparity.runtime.arrays import Floats, Ints

# Each metric that is a mean, from the scores of one forecast.
MEANS = {
    **{one.name: pl.col(one.name) for one in (WIS, RPS, LOG_SCORE, *WIS_PARTS)},
    "pinball": pl.col("wis") / 2,
    "mae": pl.col("error").abs(),
    "bias": pl.col("error"),
    **{one.name: pl.col(one.name).cast(pl.Float64) for one in COVERAGE.values()},
}
# A model is judged on the first of these that it has. The first two are in the target's units.
LOSSES = (WIS.name, "mae", RPS.name, LOG_SCORE.name)
IN_TARGET_UNITS = LOSSES[:2]
ON_LOG_SCALE = "on the log scale"


@dataclass(frozen=True)
class Scores:
    """Some usable forecasts of one series, with columns `own` and `baseline` for the two losses.

    Attributes:
        keys: The series, and any horizon or period.
        forecasts: A row for each.
        everywhere: All the regions, with forecasts or not.
        unit: Of its errors: `PER_PERSON`, `ON_LOG_SCALE`, or None if they are left as they are.
        loss: The one of `LOSSES` that it is judged on.
        baseline: The name of what it is compared with, or None if it is itself the baseline.
    """

    keys: Keys
    forecasts: pl.DataFrame
    everywhere: Cohort
    unit: str | None
    loss: str
    baseline: str | None

    @property
    def series(self) -> Series:
        """Its model, target and geography."""
        return series_in(self.keys)

    @property
    def labels(self) -> dict[str, str]:
        """Its series, as keys."""
        return dict(zip(SERIES, self.series, strict=True))

    @property
    def per_person(self) -> bool:
        """Whether its errors are divided by population."""
        return self.unit == PER_PERSON

    @property
    def follows_incidence(self) -> bool:
        """Whether its errors grow with the truth, so that they can be given per case."""
        return self.loss in IN_TARGET_UNITS and self.unit != ON_LOG_SCALE

    @property
    def of_counts(self) -> bool:
        """Whether the truth is in whole numbers."""
        return bool((self.forecasts["observed"] % 1 == 0).all())

    def within(self, column: str) -> Iterator["Scores"]:
        """The forecasts at each value of a column, which becomes a key."""
        for (value,), part in sorted(self.forecasts.partition_by(column, as_dict=True).items()):
            yield replace(self, keys={**self.keys, column: value}, forecasts=part)

    @cached_property
    def periods(self) -> Periods:
        """Where they are too few, a finding names its dates and claims no more."""
        return periods_of(self.forecasts)

    @cached_property
    def units(self) -> Averages:
        """The raw means that tests rest on."""
        cases = pl.col("observed").clip(0)
        return Averages.of(self.forecasts, self.everywhere, **MEANS, cases=cases)

    @cached_property
    def regions(self) -> Averages:
        """The raw means of each region that has forecasts."""
        if not self.everywhere.by_round:
            return self.units
        return Averages.of(self.forecasts, replace(self.everywhere, by_round=False), **MEANS)

    def divisor(self, rows: Ints) -> Floats:
        """What the errors in these rows of the cohort are divided by."""
        return self.everywhere.places.population[rows] ** self.per_person

    def regional_loss(self) -> Floats:
        """Each region's mean loss, in its unit."""
        means: Floats = self.regions.by_run[self.loss].sum(axis=1)
        return means / self.divisor(self.regions.rows)

    def quantity(self) -> Quantity:
        """The loss, for the checks of robustness."""
        keys, regions = {**self.keys, "finding": "ratio"}, self.regions
        loss = regions.by_run[self.loss] / self.divisor(regions.rows)[:, None]
        return Quantity(
            keys, regions.cohort, loss, self.per_person, panel=regions.panel, periods=regions.runs
        )

    def losses(self) -> pl.DataFrame:
        """Its rows of the table `losses`."""
        table = self.regions.cohort.identities().with_columns(
            loss=self.regional_loss(),
            loss_raw=self.regions.by_run[self.loss].sum(axis=1),
            n=self.regions.counts,
            unit=pl.lit(self.unit, pl.String),
        )
        return labelled(table, **self.keys)

    def measurements(self) -> Iterator[Measurement]:
        """Every metric that the forecasts allow, for each of `units.parts`. The loss is judged.

        It is not between strata if it is in the target's units: see `strata.against_baseline`.
        """
        divisor, means = self.divisor(self.units.rows)[:, None], dict(self.units.by_run)
        cases = means.pop("cases") / divisor
        errors = [name for name in means if not metric(name).percent]
        means |= {name: means[name] / divisor for name in errors}
        units = dict.fromkeys(errors, self.unit) if self.unit else {}
        for part in self.units.parts():
            of_strata = part.grouping.attribute == self.everywhere.stratum
            estimates = [part.estimate(metric(name), values) for name, values in means.items()]
            if self.follows_incidence:
                estimates.append(part.estimate(LOSS_PER_CASE, means[self.loss], cases))
            yield Measurement(
                part.grouping,
                estimates,
                [] if of_strata and self.loss in IN_TARGET_UNITS else [self.loss],
                {**self.keys, **part.keys},
                of_people=False,
                units=units,
            )

    @cached_property
    def paired(self) -> pl.DataFrame:
        """The forecasts that the baseline made too."""
        return self.forecasts.drop_nulls(["own", "baseline"])

    def skill(self) -> Iterator[Measurement]:
        """The loss over the baseline's, on the forecasts that both made."""
        if self.paired.is_empty():
            return
        units = Averages.of(
            self.paired, self.everywhere, own=pl.col("own"), baseline=pl.col("baseline")
        )
        losses = [values / self.divisor(units.rows)[:, None] for values in units.by_run.values()]
        for part in units.parts():
            estimates = [part.estimate(RELATIVE_LOSS, *losses)]
            yield Measurement(part.grouping, estimates, (), {**self.keys, **part.keys}, False)


def series_in(keys: Keys) -> Series:
    """The model, target and geography among some keys."""
    model, target, geography = (str(keys[key]) for key in SERIES)
    return model, target, geography


def loss_of(forecasts: pl.DataFrame) -> str:
    """The loss that these forecasts, which are all of one kind, are judged on."""
    first = forecasts.head(1).select(**{name: MEANS[name] for name in LOSSES})
    return next(column.name for column in first if not column.has_nulls())


def completeness(keys: Keys, forecasts: pl.DataFrame, cohort: Cohort) -> Iterator[Measurement]:
    """The share of the model's own dates and horizons for which a region has a forecast."""
    sound = forecasts.filter(
        pl.col("problem").is_null()
        | pl.col("problem").cast(pl.String).is_in(["no truth", OTHER_TYPE, IMPLAUSIBLE])
    )
    rounds = forecasts.group_by(ROUND).agg(pl.max("origin")).sort(ROUND).with_row_index("round")
    done = sound.select("row", *ROUND).join(rounds, on=ROUND)
    made = np.zeros((len(rounds), len(cohort)))
    made[done["round"].to_numpy(), done["row"].to_numpy()] = 1
    rows = pl.DataFrame({"row": np.arange(len(cohort))})
    tasks = rounds.select("origin", "end").join(rows, how="cross", maintain_order="left_right")
    units = Averages.of(tasks.with_columns(made=made.ravel()), cohort, made=pl.col("made"))
    for part in units.parts():
        estimates = [part.estimate(COMPLETENESS, units.by_run["made"])]
        yield Measurement(
            part.grouping, estimates, [COMPLETENESS.name], {**keys, **part.keys}, of_people=False
        )
