"""Sets each survey estimate beside the regions that it covers, on the counts' own timeline."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from healthparity.regions.counts import Counts
from healthparity.regions.places import Places
from healthparity.regions.sources.surveys import Surveys
from healthparity.regions.timeline import WEEK, day_numbers, periods_in
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.stats.design import ratio
from healthparity.tables.codes import code_key

Z = 1.959964
# With less of a site's people than this in a series, the series cannot stand for the site.
_ENOUGH = 0.8
# Counts with this many cases in their first week may have begun after the disease did.
_UNDER_WAY = 20
# Infections before the counts matter from this share of those in the first surveys.
_MUCH_EARLIER = 0.2


@dataclass(frozen=True)
class Placed:
    """Estimates of sites. A site is a region, a state, or all the regions together."""

    # The columns of `Surveys.rows`, with `site`, `error` (the standard error, or NaN) and `period`:
    # how many periods of the counts had passed by the end of the survey's date. An estimate is of
    # the infections after the period `since`, and `rebased` says that earlier ones were taken off.
    rows: pl.DataFrame
    # For each site, 1 for each of its regions.
    members: csr_array
    # Of each region.
    population: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> Floats:
        return self.rows[column].to_numpy()

    @property
    def site(self) -> Ints:
        """Each estimate's row of `members`."""
        return self.rows["site"].to_numpy()

    @property
    def people(self) -> Floats:
        """The population that each estimate is of."""
        return np.asarray(self.members @ self.population)[self.site]

    @property
    def above_zero(self) -> Floats:
        """The prevalence, for logs. A survey that found nobody is put just above zero."""
        found = self["prevalence"]
        least = np.where(self["error"] > 0, self["error"], found[found > 0].min(initial=1) / 2)
        return np.where(found > 0, found, least)

    def where(self, kept: Bools) -> "Placed":
        """Some of the estimates."""
        return replace(self, rows=self.rows.filter(kept))

    def shares(self, totals: Floats, factors: Floats | float = 1.0) -> Floats:
        """For each estimate, its regions' running totals on its date, over their people.

        Within a week or a month, a total is taken to rise evenly.
        """
        shares, since = self._by(self["period"], totals, factors), self["since"]
        if since.any():
            shares = shares - np.where(since > 0, self._by(since, totals, factors), 0)
        return shares

    def _by(self, period: Floats, totals: Floats, factors: Floats | float) -> Floats:
        ends, place = np.unique([np.floor(period), np.ceil(period)], return_inverse=True)
        columns = totals[:, np.maximum(ends.astype(int) - 1, 0)] * (ends > 0)
        known = np.isfinite(columns := columns * np.reshape(factors, (-1, 1)))
        covered = self.members @ (known * self.population[:, None])
        by_site = ratio(self.members @ np.where(known, columns, 0), covered)
        by_site[covered < _ENOUGH * (self.members @ self.population)[:, None]] = np.nan
        before, after = by_site[self.site, place.reshape(2, -1)]
        return np.asarray(before + (after - before) * (period % 1))


def placed(surveys: Surveys, places: Places, counts: Counts) -> Placed:
    """The estimates that have a site among these places, and a date that the counts cover."""
    if not places.populated:
        raise InputError(
            "A survey gives shares of people, and the regions have no populations.",
            "Add --regions with a column population.",
        )
    regions_of = sites(places)
    rows = surveys.rows.filter(pl.col("key").is_in(list(regions_of)))
    keys = rows["key"].unique().sort().to_list()
    days, timeline = day_numbers(rows["date"]), counts.timeline
    holding = timeline.holding(days)
    start, end = timeline.starts(holding), timeline.starts(holding + 1)
    rows = rows.with_columns(
        site=pl.col("key").rank("dense").cast(pl.Int64) - 1,
        error=(pl.col("high") - pl.col("low")) / (2 * Z),
        period=holding + (days + 1 - start) / (end - start),
        since=0.0,
        rebased=False,
    )
    if counts.from_zero:
        # New counts leave out earlier infections. A site's last survey before them says how many.
        rows = _less(rows, rows.filter(pl.col("period") <= 0).unique("site", keep="last"))
    # A first running total holds all that went before, so nothing is known of the days within it.
    rows = rows.filter(pl.col("period") > 0 if counts.from_zero else pl.col("period") >= 1)
    own = [regions_of[key] for key in keys]
    ends = np.cumsum([0, *map(len, own)])
    columns = np.array([region for regions in own for region in regions], dtype=int)
    members = csr_array((np.ones(ends[-1]), columns, ends), shape=(len(keys), len(places)))
    covered = rows.filter(pl.col("period") <= counts.periods)
    found = Placed(covered, members, np.nan_to_num(places.population))
    if under_way(counts) and _shows_earlier_infections(found, counts):
        first = pl.col("site").is_first_distinct() & ~pl.col("rebased")
        return replace(found, rows=_less(covered.filter(~first), covered.filter(first)))
    return found


def under_way(counts: Counts) -> bool:
    """Whether these are new counts that may have begun after the disease did."""
    week = counts.cases[:, : max(periods_in(WEEK, counts.step), 1)]
    return counts.from_zero and bool(np.nansum(week[:, -1]) >= _UNDER_WAY)


def sites(places: Places) -> dict[str, list[int]]:
    """The regions that go by each key: a region's own code, a state's name or code, or `all`."""
    # In the United States and in Germany, a district's code is its state's and three digits.
    key = pl.col("key")
    prefix = pl.when(key.str.contains(r"^\d{4,5}$")).then(key.str.head(-3))
    labels = places.labels.select("state", prefix=prefix)
    pairs = labels.drop_nulls().unique()
    if any(column.is_duplicated().any() for column in pairs):
        labels = labels.with_columns(prefix=None)
    everywhere = ["all", "us"] if places.us_codes and labels["state"].n_unique() >= 50 else ["all"]
    wholes = defaultdict(list)
    for row, names in enumerate(labels.rows()):
        for name in {*everywhere, *map(code_key, filter(None, names))}:
            wholes[name].append(row)
    return {**wholes, **{key: [row] for row, key in enumerate(places.keys)}}


def require_placed(surveys: Surveys, places: Places, counts: Counts) -> Placed:
    """As `placed`, for surveys of which some must be usable."""
    if len(found := placed(surveys, places, counts)):
        return found
    if not found.members.shape[0]:
        codes = listing(map(quoted, surveys.rows["code"].unique(maintain_order=True)), 3)
        raise InputError(
            f"{surveys.source} names none of the regions or their states. It has {codes}; the "
            f"regions are {listing(map(quoted, places.labels['region']), 3)}.",
            "Use the regions' codes, the names in their column state, or all for the whole area.",
        )
    days = surveys.rows["date"]
    raise InputError(
        f"{surveys.source} runs from {days[0]} to {days[-1]}, and has no estimate for these "
        f"regions from {counts.start} to {counts.day(counts.periods - 1)}.",
        "Give counts that cover its dates, and an --end that is no earlier.",
    )


def _shows_earlier_infections(survey: Placed, counts: Counts) -> bool:
    """Whether the first surveys hold many more than the cases explain, at the later ones' rate."""
    rows = survey.rows.select(
        "site",
        "rebased",
        infected=survey["prevalence"] * survey.people,
        variance=np.nan_to_num(survey["error"] * survey.people) ** 2,
        cases=survey.shares(counts.cases) * survey.people,
    )
    rows = rows.filter(~pl.col("rebased"), pl.col("cases").is_finite())
    rows = rows.filter(pl.col("site").is_duplicated())
    first = rows.unique("site", keep="first").sum().row(0, named=True)
    last = rows.unique("site", keep="last").sum().row(0, named=True)
    if last["cases"] <= first["cases"] or last["infected"] <= first["infected"]:
        return False
    back = first["cases"] / (last["cases"] - first["cases"])
    earlier = first["infected"] - back * (last["infected"] - first["infected"])
    error = np.sqrt((1 + back) ** 2 * first["variance"] + back**2 * last["variance"])
    return bool(earlier > max(Z * error, _MUCH_EARLIER * first["infected"]))


def _less(rows: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """Each estimate less its site's `earlier` one, if it has one."""
    earlier = earlier.select(
        "site", before="prevalence", its_error="error", its_day="known", its_period="period"
    )
    joined = rows.join(earlier, on="site", how="left", maintain_order="left")
    return joined.with_columns(
        (pl.col("prevalence", "low", "high") - pl.col("before").fill_null(0)).clip(0),
        error=(pl.col("error") ** 2 + pl.col("its_error").fill_null(0) ** 2).sqrt(),
        known=pl.max_horizontal("known", "its_day"),
        since=pl.max_horizontal("since", "its_period"),
        rebased=pl.col("rebased") | pl.col("before").is_not_null(),
    ).select(rows.columns)
