"""Cases inferred from later deaths, at a benchmark fatality rate (Jagodnik et al., 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.regions.corrections.methods.method import Corrected, History
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.stats.design import ratio
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

_OLDEST = 90


@dataclass(frozen=True)
class Benchmark:
    """A place that tested widely. The default is South Korea, with its population of 2018."""

    first_ages: Sequence[int] = (0, 30, 40, 50, 60, 70, 80)
    rates: Sequence[float] = (0, 0.0012, 0.0009, 0.0039, 0.0142, 0.0474, 0.083)
    people: Sequence[float] = (16400577, 7467083, 8512524, 8463461, 5749217, 3376657, 1633142)
    fatality: float = 0.015
    delay: int = 23

    def vulnerability(self, ages: Mapping[int, Floats]) -> Floats:
        """Each region's fatality rate over the benchmark's, as their ages imply."""
        years = np.arange(max(_OLDEST, max(ages) + 1))
        by_year = np.asarray(self.rates)[np.searchsorted(self.first_ages, years, "right") - 1]
        if not set(self.first_ages) <= set(ages):
            assume(
                "Age bands differ from the benchmark's, so ages are taken as even within a "
                "band, up to 89."
            )
        rates = np.array([band.mean() for band in np.split(by_year, list(ages)[1:])])
        people = np.array(list(ages.values()))
        return ratio(rates @ people, people.sum(axis=0)) / np.average(
            self.rates, weights=self.people
        )

    def __call__(self, history: History) -> Corrected:
        """Cumulative deaths `delay` days later, over the region's age-adjusted fatality rate."""
        if not history.places.ages:
            raise InputError(
                "cfr-benchmark needs each region's population by age.",
                "Add columns such as age_0_9, ..., age_80_plus to the table of regions, or use "
                "--method delay-cfr.",
            )
        fatality = self.vulnerability(history.places.ages)[history.rows] * self.fatality
        deaths = history.counts.deaths[history.rows]
        later = np.full(deaths.shape, np.nan)
        later[:, : max(deaths.shape[1] - self.delay, 0)] = deaths[:, self.delay :]
        # Shifted deaths do not start from zero, whatever the file did.
        shifted = replace(history, counts=replace(history.counts, from_zero=False))
        values = shifted.of_totals(ratio(later, fatality[:, None]))
        return Corrected(values, {"no population by age": ~(fatality > 0)})


def read_benchmark(source: Source, conventions: Conventions) -> Benchmark:
    """From a table of age bands, with the columns age_from, fatality_rate and population."""
    columns = ("age_from", "fatality_rate", "population")
    table = read_table(source, columns, conventions)
    ages, rates, people = (numbers(table, name, counts=name == "population") for name in columns)
    checks = {
        "age_from": (np.diff(ages, prepend=-1) > 0) & (ages[0] == 0) & (ages % 1 == 0),
        "fatality_rate": (rates >= 0) & (rates <= 1) & (np.nansum(rates) > 0),
        "population": people > 0,
    }
    remedy = "List whole ages upwards from 0, each with a rate from 0 to 1 and a population."
    for name, sound in checks.items():
        table.refuse(name, pl.Series(~sound), "which a benchmark cannot have", remedy)
    return Benchmark(ages.astype(int).tolist(), rates.tolist(), people.tolist())
