"""The Census Bureau's county estimates by age, sex and race (cc-est2019-alldata and later)."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.regions.places import Places
from healthparity.regions.sources.new_york import BOROUGHS, NEW_YORK_CITY
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.record import assume
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table

GROUPS = {
    "American Indian": "IAC",
    "Asian": "AAC",
    "Black": "BAC",
    "Hispanic": "H",
    "White": "NHWA",
}
MARKS = ("COUNTY", "YEAR", "AGEGRP", "TOT_POP")
COLUMNS = (
    *MARKS,
    "state",
    "STNAME",
    "CTYNAME",
    *(f"{code}_{sex}" for code in GROUPS.values() for sex in ("MALE", "FEMALE")),
)
_AGE_GROUPS = 18
# The counties of each state in 2019, by its code. No state has had fewer since.
_COUNTIES = {
    1: 67, 2: 29, 4: 15, 5: 75, 6: 58, 8: 64, 9: 8, 10: 3, 11: 1, 12: 67, 13: 159, 15: 5,
    16: 44, 17: 102, 18: 92, 19: 99, 20: 105, 21: 120, 22: 64, 23: 16, 24: 24, 25: 14, 26: 83,
    27: 87, 28: 82, 29: 115, 30: 56, 31: 93, 32: 17, 33: 10, 34: 21, 35: 33, 36: 62, 37: 100,
    38: 53, 39: 88, 40: 77, 41: 36, 42: 67, 44: 5, 45: 46, 46: 66, 47: 95, 48: 254, 49: 29,
    50: 14, 51: 133, 53: 39, 54: 55, 55: 72, 56: 23,
}  # fmt: skip


def read_census(table: Table) -> Places:
    """Each county's population, group shares and five-year age bands, in the latest year."""
    years = pl.DataFrame({name: numbers(table, name) for name in ("YEAR", "state")}).fill_nan(None)
    if years["YEAR"].n_unique() > 1:
        # Each state's file can be of another vintage.
        latest = years.select(pl.col("YEAR") == pl.max("YEAR").over("state")).to_series()
        used = listing(f"{year:.0f}" for year in years["YEAR"].filter(latest).unique().sort())
        assume(f"{table.name}: used the latest estimates, YEAR {used}.")
        table = table.take(latest.arg_true())
    codes = numbers(table, "state") * 1000 + numbers(table, "COUNTY")
    age_group = numbers(table, "AGEGRP")
    unplaced = pl.Series(np.isnan(codes) | ~np.isin(age_group, range(_AGE_GROUPS + 1)))
    table.refuse("AGEGRP", unplaced, "with no county or age group", "Give the file as published.")
    counties, county = np.unique(codes.astype(int), return_inverse=True)
    cells = county * (_AGE_GROUPS + 1) + age_group.astype(int)
    repeated = pl.Series(cells).is_duplicated()
    table.refuse("COUNTY", repeated, "which has that age group twice", "Remove the repeated rows.")
    people = np.full((len(counties), _AGE_GROUPS + 1), np.nan)
    people.flat[cells] = numbers(table, "TOT_POP", counts=True)
    if not (people[:, 0] > 0).all():
        raise InputError(
            f"{table.name}: county {counties[~(people[:, 0] > 0)][0]:05} has no total population.",
            "Keep the rows with AGEGRP 0.",
        )

    rows = np.flatnonzero(age_group == 0)
    totals = table.take(pl.Series(rows[np.argsort(county[rows])]))
    state, name = (totals.text(c).str.strip_chars() for c in ("STNAME", "CTYNAME"))
    labels = {
        "key": [str(code) for code in counties],
        "region": [f"{code:05}" for code in counties],
        "name": name + ", " + state,
        "state": state,
    }
    shares = {
        group: sum(numbers(totals, f"{code}_{sex}", counts=True) for sex in ("MALE", "FEMALE"))
        / people[:, 0]
        for group, code in GROUPS.items()
    }
    ages = {5 * i: people[:, i + 1] for i in range(_AGE_GROUPS)}
    has_ages = not np.isnan(people[:, 1:]).all()
    return Places(
        pl.DataFrame(labels), people[:, 0], shares, ages if has_ages else {}, census="us-counties"
    )


def with_new_york_city(counties: Places) -> Places:
    """Merge the five boroughs into one region, if all five are there."""
    codes = counties.labels["region"]
    if codes.is_in(list(BOROUGHS)).sum() < len(BOROUGHS):
        return counties
    assume("New York City is one region, built from its five boroughs, as the counts report it.")
    into = [NEW_YORK_CITY if code in BOROUGHS else code for code in codes]
    return counties.merged(into, {NEW_YORK_CITY: "New York City, New York"})


def as_states(counties: Places) -> Places:
    """Add the counties up to states. A state with too few of its counties is refused."""
    codes = counties.labels["region"].str.head(2).to_list()
    names = dict(zip(codes, counties.labels["state"], strict=True))
    for code, count in Counter(codes).items():
        if count < (whole := _COUNTIES.get(int(code), 0)):
            raise InputError(
                f"The Census file has {count} of the {whole} counties of {names[code]}, so they "
                "do not add up to the state.",
                "Give the whole file, or add --geography county.",
            )
    return replace(counties.merged(codes, names), census="us-states")
