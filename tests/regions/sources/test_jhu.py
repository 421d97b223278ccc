"""JHU's merged areas and placeholder zeros."""

from datetime import date

import numpy as np
import polars as pl

from healthparity.regions.sources.counts import read_counts
from healthparity.regions.sources.truth import Truth
from healthparity.tables.table import Conventions

BOROUGHS = {36005: "Bronx", 36047: "Kings", 36061: "New York", 36081: "Queens", 36085: "Richmond"}


def jhu(rows, **more):
    """From (code, county, state, count). The deaths file is the one with a Population."""
    return pl.DataFrame(
        {"FIPS": code, "Province_State": state, "Combined_Key": f"{county}, {state}, US", **more}
        | {f"9/{day}/20": count * day for day in range(13, 30)}
        for code, county, state, count in rows
    )


def read(cases, deaths=None):
    files = [jhu(cases), jhu(deaths or cases, Population=1)]
    return read_counts(files, Conventions(), None)


def test_new_york_city_is_one_place_only_while_the_boroughs_are_empty():
    merged = read(
        [(code, name, "New York", 5 * (code == 36061)) for code, name in BOROUGHS.items()]
    )
    assert merged.keys == ["36998"] and merged.cases[0, -1] == 5 * 29
    apart = read([(code, name, "New York", 1) for code, name in BOROUGHS.items()])
    assert apart.keys == list(map(str, BOROUGHS))


def test_zeros_that_stand_for_no_report_are_no_count_and_true_zeros_are():
    places = [
        (49057, "Weber", "Utah"),
        (None, "Weber-Morgan", "Utah"),
        (49043, "Summit", "Utah"),
        (72127, "San Juan", "Puerto Rico"),
        (72999, "Unassigned", "Puerto Rico"),
    ]
    counts = read(
        [(*place, n) for place, n in zip(places, (0, 9, 2, 4, 1), strict=True)],
        [(*place, n) for place, n in zip(places, (0, 1, 0, 0, 2), strict=True)],
    )
    last = counts.on(["49057", "49043", "72127"])
    np.testing.assert_array_equal(last.cases[:, -1] / 29, [np.nan, 2, 4])
    np.testing.assert_array_equal(last.deaths[:, -1], [np.nan, 0, np.nan])
    # The states keep every death.
    deaths = Truth(None, counts).of("inc death", "day", 0)
    day = deaths.timeline.holding((date(2020, 9, 20) - date(1970, 1, 1)).days)
    assert deaths.at(deaths.rows(pl.Series(["49", "72"])), day).tolist() == [1, 2]


def test_the_published_files(data):
    files = sorted((data / "counties").glob("time_series_covid19_*_US.csv.gz"))
    counts = read_counts(files, Conventions(), None)
    assert {"2164", "2282", "2060", "2105", "25007", "49057"}.isdisjoint(counts.keys)
    assert sum(key.startswith("49") and key.isdecimal() for key in counts.keys) == 7
    assert counts.on(["2997", "2998", "36061"]).cases[:, -1].tolist() == [156, 52, 56780]
    assert np.isnan(counts.on(["72127"]).deaths).all()
