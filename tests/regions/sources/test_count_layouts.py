"""Each published layout, against the same file read by pandas."""

import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from healthparity import InputError, audit_corrections, simulate_epidemic
from healthparity.regions.sources.counts import read_counts
from healthparity.regions.sources.places import read_regions
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Conventions


def read(*sources, counts_are=None):
    return read_counts(sources, Conventions(), counts_are)


def at(counts, key, day):
    place = counts.keys.index(key), (day - counts.start).days
    return counts.cases[place], counts.deaths[place]


def test_nyt_files_of_two_years(data):
    paths = [data / f"counties/us-counties-{year}.csv.gz" for year in (2020, 2021)]
    counts, raw = read(*paths), pd.read_csv(paths[1]).query("date == '2021-03-01'")
    for key, rows in (
        ("6037", raw[raw.fips == 6037]),
        ("36998", raw[raw.county == "New York City"]),
    ):
        assert at(counts, key, date(2021, 3, 1)) == tuple(rows.iloc[0][["cases", "deaths"]])
    assert at(counts, "1001", date(2020, 2, 1)) == (0, 0)
    assert np.isnan(at(counts, "72001", date(2021, 3, 1))[1])


def test_a_cumulative_files_first_day_is_no_outbreak(data):
    counts = read(data / "counties/us-counties-2021.csv.gz")
    assert counts.weekly_mean(counts.cases)[counts.keys.index("6037"), :7].max() < 30_000


@pytest.mark.parametrize(
    ("pattern", "code"),
    [("time_series_covid19_{}_US.csv.gz", "FIPS"), ("covid_{}_usafacts.csv.gz", "countyFIPS")],
)
def test_wide_files(data, pattern, code):
    paths = [data / "counties" / pattern.format(measure) for measure in ("confirmed", "deaths")]
    counts, raw = read(*paths[::-1]), [pd.read_csv(path) for path in paths]
    assert at(counts, "6037", date(2020, 7, 4)) == tuple(
        frame[frame[code] == 6037]["7/4/20"].item() for frame in raw
    )
    assert np.nansum(counts.cases[:, -1]) == raw[0].iloc[:, -1].sum()


def test_nyt_rolling_averages_are_daily(data):
    counts = read(data / "counties/nyt-rolling-averages-excerpt.csv")
    assert counts.from_zero and "25027" in counts.keys


def test_gaps_are_carried_and_revisions_kept():
    days = [date(2020, 1, day) for day in (1, 2, 3, 5)]
    table = pl.DataFrame({"region": ["a", "b", "b", "b"], "date": days, "cases": [1, 5, 4, 9]})
    assert read(table, counts_are="cumulative").cases.tolist() == [[1, 1, 1, 1, 1], [0, 5, 4, 4, 9]]
    assert read(table, counts_are="daily").cases.tolist() == [[1, 1, 1, 1, 1], [0, 5, 9, 9, 18]]


@pytest.mark.parametrize("no_code", ["", "NA"])
@pytest.mark.parametrize("order", [["date", "county"], ["county", "date"], ["cases"]])
def test_places_with_no_code_or_two_spellings_in_any_order(tmp_path, order, no_code):
    codes = [f"{state:02}{county:03}" for state in (1, 36) for county in range(1, 61)]
    places = pl.DataFrame(
        {
            "fips": [*codes, None, None, None],
            "county": [*codes, "Unknown", "Unknown", "New York City"],
            "state": ["Alabama"] * 60 + ["New York"] * 60 + ["Alabama", "New York", "New York"],
            "key": [c.lstrip("0") for c in codes]
            + ["Unknown, Alabama", "Unknown, New York", "36998"],
        }
    )
    days = pl.date_range(date(2020, 1, 1), date(2020, 12, 31), eager=True).to_frame("date")
    cases = np.random.default_rng(0).integers(0, 10**6, (len(places), len(days))).cumsum(axis=1)
    late = pl.col("date").dt.month() > 6
    rows = places.join(days, how="cross", maintain_order="left_right").with_columns(
        fips=pl.when(late).then(pl.col("fips").str.strip_prefix("0")).otherwise("fips"),
        cases=cases.ravel(),
    )
    rows.sort(order).drop("key").write_csv(tmp_path / "a.csv", null_value=no_code)
    counts = read(tmp_path / "a.csv")
    assert list(counts.keys) == sorted(places["key"])
    assert (counts.cases[[counts.keys.index(key) for key in places["key"]]] == cases).all()
    assert [counts.states[key] for key in places["key"]] == (
        ["1"] * 60 + ["36"] * 60 + ["1", "36", "36"]
    )


@pytest.mark.parametrize(
    ("cell", "value"), [('"1,234"', None), ("1.234", None), ("1e3", 1000), ("NA", 7)]
)
def test_a_late_cell_of_a_wide_file_is_judged_as_text(tmp_path, cell, value):
    rows = [f"{1000 + i},County {i},7,8" for i in range(200)] + [f"1999,Last,7,{cell}"]
    (tmp_path / "a.csv").write_text("\n".join(["FIPS,Combined_Key,1/22/20,1/23/20", *rows]))
    if value:
        assert read(tmp_path / "a.csv").cases[-2:].tolist() == [[7, 8], [7, value]]
    else:
        with pytest.raises(InputError, match=r"row 202.*decimal mark or set off thousands"):
            read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "name", ["us-counties-2020", "time_series_covid19_confirmed_US", "covid_confirmed_usafacts"]
)
def test_published_files_that_were_saved_again_by_r(data, r, tmp_path, name):
    published, again = data / f"counties/{name}.csv.gz", tmp_path / f"{name}.csv"
    rows = f"read.csv('{published}', fileEncoding = 'UTF-8-BOM', nrows = 50000)"
    r(f"write.csv({rows}, '{again}'); 0")
    first_rows = pl.read_csv(published, n_rows=50_000, infer_schema=False)
    first_rows.write_csv(clean := tmp_path / f"{name}-clean.csv")
    found, expected = read(again), read(clean)
    assert (found.keys, found.start, found.states) == (
        expected.keys,
        expected.start,
        expected.states,
    )
    np.testing.assert_array_equal(found.cases, expected.cases)


def test_names_that_stata_keeps_as_factors(data, r, tmp_path):
    counts, census = tmp_path / "counts.dta", tmp_path / "census.dta"
    for name, state, path in (
        ("us-counties-2020", "state", counts),
        ("cc-est2019-alldata", "STNAME", census),
    ):
        r(f"""
            rows <- read.csv('{data}/counties/{name}.csv.gz', fileEncoding = 'latin1',
                stringsAsFactors = TRUE)
            haven::write_dta(rows[rows${state} == 'New York', ], '{path}'); 0
        """)
    found, expected = read(counts), read(data / "counties/us-counties-2020.csv.gz")
    assert at(found, "36998", date(2020, 6, 1)) == at(expected, "36998", date(2020, 6, 1))
    labels = read_regions([census], [], Conventions()).places.labels
    assert labels["name"][0] == "Albany County, New York"


@pytest.mark.parametrize("heading", ["X1.22.20", "X1_22_20", "_1_22_20"])
def test_days_that_became_names_of_variables(heading):
    counts = read(pl.DataFrame({"FIPS": 4001, "Combined_Key": "Apache", heading: 5}))
    assert counts.start == date(2020, 1, 22)


def test_the_vulnerability_index_in_lower_case():
    index = pl.DataFrame({"fips": [1, 2], "population": 10, "rpl_themes": [0.5, -999]})
    tables = read_regions([index], ["rpl_themes"], Conventions())
    values = numbers(tables.with_attributes(tables.places).attributes, "rpl_themes")
    np.testing.assert_array_equal(values, [0.5, np.nan])


def test_codes_with_thousands_marks_and_a_row_with_no_place():
    def jhu(*codes):
        return read(pl.DataFrame({"FIPS": codes, "Combined_Key": None, "1/22/20": 5, "1/23/20": 6}))

    assert jhu("4 001,0", "10,003", "10\u202f005", "114 55").keys == [
        "10003",
        "10005",
        "114 55",
        "4001",
    ]
    with pytest.raises(InputError, match="is empty in row 2, and there is no code either"):
        jhu("4001", "-")


def test_a_missing_year_is_refused(data):
    with pytest.raises(InputError, match="no region has a row between 2020-12-31 and 2022-01-01"):
        read(*(data / f"counties/us-counties-{year}.csv.gz" for year in (2020, 2022)))


def test_the_census_file_with_all_its_years(data):
    whole, arizona = (
        read_regions([data / f"counties/cc-est2019-alldata{end}.csv.gz"], [], Conventions()).places
        for end in ("", "-04")
    )
    assert (whole.population.sum(), np.median(whole.population)) == (328_239_523, 25_726)
    same = whole.take(np.flatnonzero(whole.labels["state"] == "Arizona"))
    assert same.labels.equals(arizona.labels)
    assert (same.shares["Hispanic"] == arizona.shares["Hispanic"]).all()
    assert (same.ages[85] == arizona.ages[85]).all()
    assert "Doña Ana County, New Mexico" in whole.labels["name"]


def test_a_users_geojson_is_matched_by_whichever_property_has_the_codes(tmp_path):
    epidemic = simulate_epidemic(4, 200)
    square = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
    features = [
        {"type": "Feature", "properties": {"n": i, "pcode": f"s00{i}"}, "geometry": square}
        for i in (1, 2, 3)
    ]
    (tmp_path / "map.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    options = {
        "counts": epidemic.counts,
        "regions": epidemic.regions,
        "counts_are": "daily",
        "group": "kind",
        "horizon": 7,
    }
    result = audit_corrections(**options, shapes=tmp_path / "map.json")
    assert [feature["id"] for feature in result.artifacts["shapes"]["features"]] == [
        "S001",
        "S002",
        "S003",
    ]
    (tmp_path / "map.json").write_text("[]")
    with pytest.raises(InputError, match="GeoJSON"):
        audit_corrections(**options, shapes=tmp_path / "map.json")
