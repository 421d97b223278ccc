from datetime import date, timedelta

import epiweeks
import polars as pl
import pytest

from healthparity import InputError
from healthparity.tables.periods import periods, spacing
from healthparity.tables.read import read_table
from healthparity.tables.roles import Roles
from healthparity.tables.table import Conventions


def read(labels, expected=None, column="when", **conventions):
    table = read_table({column: labels}, [column], Conventions(**conventions))
    return periods(table, column, expected)


@pytest.mark.parametrize(
    ("spelling", "weeks", "system"),
    [
        ("{}W{}", None, "iso"),
        ("{}-W{:02}", None, "iso"),
        ("{}SunW{}", None, "cdc"),
        ("{}-W{:02}", "mmwr", "cdc"),
        ("{}{:02}", "mmwr", "cdc"),
        ("{}-{:02}", "iso", "iso"),
        ("EW{1:02}-{0}", "mmwr", "cdc"),
        ("MMWR week {1}, {0}", None, "cdc"),
    ],
)
def test_weeks_match_epiweeks(spelling, weeks, system):
    years = [epiweeks.Year(year, system) for year in (2014, 2015, 2020, 2025)]
    known = [week for year in years for week in year.iterweeks()]
    found = read([spelling.format(week.year, week.week) for week in known], weeks=weeks)
    assert found.step == "week"
    assert found.first.to_list() == [week.startdate() for week in known]
    assert found.last.to_list() == [week.enddate() for week in known]


@pytest.mark.parametrize(
    ("label", "first", "last", "step"),
    [
        ("2015WedW1", "2014-12-31", "2015-01-06", "week"),
        ("2015SatW1", "2015-01-03", "2015-01-09", "week"),
        ("2024-01-01/2024-01-07", "2024-01-01", "2024-01-07", "week"),
        ("Week 1 2024-01-01 - 2024-01-07", "2024-01-01", "2024-01-07", "week"),
        ("15/01/2024 to 21/01/2024", "2024-01-15", "2024-01-21", "week"),
        ("2024-02-01/2024-02-29", "2024-02-01", "2024-02-29", "month"),
        *(
            (label, "2024-02-01", "2024-02-29", "month")
            for label in ("2024-02", "202402", 202402, "Feb 2024", "February 2024", "2024M02")
        ),
        ("20240215", "2024-02-15", "2024-02-15", None),
    ],
)
def test_each_kind_of_label(label, first, last, step):
    found = read([label, None])
    assert found.first.to_list() == [date.fromisoformat(first), None]
    assert found.last.to_list() == [date.fromisoformat(last), None]
    assert found.step == step


@pytest.mark.parametrize(
    ("labels", "expected", "message"),
    [
        (["202401", "202413"], None, "--weeks iso or --weeks mmwr"),
        (["202401", "202402"], "week", "--weeks iso or --weeks mmwr"),
        (["2024-EW01"], None, "--weeks iso or --weeks mmwr"),
        (["202401", "202413"], "month", "202413.* not a date"),
        (["2025W53"], None, "weeks 1 to 52"),
        (["2024Q1"], None, "no day, week or month"),
        (["2024W1", "2024-02"], None, "one length"),
        (["2024-01-01/2024-01-14"], None, "14 days"),
        (["2024W1", "2024W2", "2024-01-20"], None, "row 3.* a date among weeks"),
        (["2024-01-19", "2024-01-20", "2024W2"], None, "row 3.* not a date"),
    ],
)
def test_what_is_open_or_wrong_is_refused(labels, expected, message):
    with pytest.raises(InputError, match=message):
        read(labels, expected)


def test_early_weeks_are_not_taken_for_months():
    assert read(["202403"], weeks="mmwr").last[0] == date(2024, 1, 20)
    with pytest.raises(InputError, match="--weeks"):
        read(["202403"], column="epiweek")


def test_the_spacing_of_plain_dates():
    def apart(*days):
        return spacing(pl.Series([date(2023, 1, 31) + timedelta(day) for day in days]))

    assert apart(0) is None
    assert apart(0, 1, 7) == "day"
    assert apart(0, 7, 35) == "week"
    assert apart(0, 28, 59, 120) == "month"


def test_a_role_goes_to_the_named_column_before_the_usual_one():
    conventions = Conventions(roles=Roles.of(["cases=Confirmed", "deaths=deth"]))
    table = read_table({"cases": [1], "confirmed": [2], "death": [0]}, ["cases"], conventions)
    assert table.column(table.playing("cases", "cases")).to_list() == ["2"]
    conventions.roles.require_found("cases")
    with pytest.raises(InputError, match='Did you mean "death"'):
        conventions.roles.require_found()
    with pytest.raises(InputError, match='Did you mean "cases"'):
        Roles.of(["case=n"])
