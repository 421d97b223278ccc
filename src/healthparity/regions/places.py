"""The regions: who lives in each, and what else is known of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from healthparity.regions.geography import REGION, by_fips, is_fips
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.tables.codes import code_key
from healthparity.tables.table import Table

_FAR_BELOW = 30
# Why a region whose population is `Places.implausible` is left out.
IMPLAUSIBLE = "an implausible population"


@dataclass(frozen=True)
class Places:
    """Each region's names, population and make-up, all in one order of rows."""

    # key, region (the code as it is shown), name and state. The last can be null.
    labels: pl.DataFrame
    population: Floats
    # The share of each demographic group in each region.
    shares: Mapping[str, Floats] = field(default_factory=dict)
    # People by age band, under the band's first age. The last band is open.
    ages: Mapping[int, Floats] = field(default_factory=dict)
    # Other columns that the user has asked for, a row for each region.
    attributes: Table | None = None
    # "us-counties" or "us-states" if these come from the Census file.
    census: str | None = None
    # Each region's level, such as state, in a table that has several. Otherwise all are alike.
    geographies: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def keys(self) -> list[str]:
        """The codes in the form that is matched across files, not as they are shown."""
        return self.labels["key"].to_list()

    @property
    def populated(self) -> bool:
        """Whether the populations are known. A series of counts can come without any."""
        return not np.isnan(self.population).all()

    @cached_property
    def states(self) -> Ints | None:
        """A code for each region's state, if all have one."""
        state = self.labels["state"]
        return None if state.has_nulls() else state.rank("dense").to_numpy().astype(int) - 1

    @property
    def us_codes(self) -> bool:
        """Whether the codes are those of US states and counties."""
        return bool(self.census) or is_fips(self.labels["key"])

    @property
    def implausible(self) -> Bools:
        """A few populations far below all the rest, as when they are written in thousands."""
        ordered = np.sort(self.population)[: len(self) // 10 + 1]
        jumps = np.flatnonzero(ordered[1:] >= _FAR_BELOW * ordered[:-1])
        return np.asarray(self.population <= ordered[jumps].max(initial=0))

    def geography_of(self, keys: pl.Expr) -> pl.Expr:
        """The level of each key. One that is not among these regions is taken to be like most."""
        keys = keys.cast(pl.String)
        if self.geographies is None:
            return by_fips(keys) if self.census else pl.lit(REGION)
        usual = by_fips(keys) if self.us_codes else pl.lit(self.geographies.mode().min())
        return keys.replace_strict(self.labels["key"], self.geographies, default=usual)

    def take(self, rows: Ints) -> "Places":
        """These regions only, in the order given."""
        return replace(
            self,
            labels=self.labels[rows],
            population=self.population[rows],
            shares={name: share[rows] for name, share in self.shares.items()},
            ages={first: people[rows] for first, people in self.ages.items()},
            attributes=self.attributes and self.attributes.take(pl.Series(rows)),
            geographies=None if self.geographies is None else self.geographies[rows],
        )

    def merged(self, into: Sequence[str], names: Mapping[str, str]) -> "Places":
        """Regions that share a code in `into` become one. `names` names those that are new."""
        labels = self.labels.with_columns(
            region=pl.Series(into), key=pl.Series(map(code_key, into))
        )
        labels = labels.with_columns(
            name=pl.col("region").replace_strict(names, default=pl.col("name"))
        )
        _, first, where = np.unique(
            labels["key"].to_numpy(), return_index=True, return_inverse=True
        )
        population = np.bincount(where, self.population).astype(float)
        return replace(
            self,
            labels=labels[first],
            population=population,
            shares={
                name: np.bincount(where, share * self.population) / population
                for name, share in self.shares.items()
            },
            ages={
                age: np.bincount(where, people).astype(float) for age, people in self.ages.items()
            },
        )
