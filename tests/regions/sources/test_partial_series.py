"""Series that start mid-epidemic, run for the year so far, or date a week by its start."""

from datetime import date, timedelta

import polars as pl
import pytest

from healthparity import InputError, correct

REGIONS = pl.DataFrame({"region": list("abcdef"), "population": 500_000})
SUNDAY = date(2022, 1, 2)


def weekly(weeks=26, first=SUNDAY):
    """The fatality rate is the 1.4% that delay-cfr expects, so nothing needs correcting."""
    days = pl.DataFrame({"date": [first + timedelta(7 * week) for week in range(weeks)]})
    return REGIONS.select("region").join(days, how="cross").with_columns(cases=1000, deaths=14)


def corrected(counts, counts_are="weekly", **options):
    options |= {"regions": REGIONS, "method": "delay-cfr", "series": "daily"}
    return correct(counts=counts, counts_are=counts_are, **options).tables["corrected"]


def test_new_counts_that_start_mid_epidemic_are_not_inflated():
    assert corrected(weekly())["corrected"].to_numpy() == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("counts_are", ["weekly", "cumulative"])
def test_totals_for_the_year_so_far_are_refused(counts_are):
    so_far = pl.col("cases", "deaths").cum_sum().over("region", pl.col("date").dt.year())
    with pytest.raises(InputError, match="start again on 2023-01-01"):
        corrected(weekly(70).with_columns(so_far), counts_are)


@pytest.mark.parametrize(
    ("heading", "first", "last"),
    [("week_start", 2, 8), ("Week ending", 3, 3), ("calendar_week", 3, 9), ("day", 2, 2)],
)
def test_a_heading_says_which_end_of_the_week_a_date_is(heading, first, last):
    counts = weekly(first=date(2022, 1, first)).rename({"date": heading})
    assert corrected(counts, column=f"date={heading}")["date"].min() == date(2022, 1, last)
