"""Tables of regions: wholes and their parts, files in pieces, and a row for each period."""

import numpy as np
import polars as pl
import pytest

from healthparity import InputError
from healthparity.regions.sources.places import read_regions
from healthparity.tables.table import Conventions


def read(*tables, wanted=()):
    return read_regions(tables, wanted, Conventions())


def levels(table):
    places = read(pl.DataFrame(table)).places
    return dict(zip(places.labels["region"], places.geographies, strict=True))


@pytest.mark.parametrize(
    ("table", "wholes"),
    [
        (
            {"location": ["US", "01", "01001", "06037"], "population": [330, 5, 1, 10]},
            {"US": "nation", "01": "state", "01001": "county", "06037": "county"},
        ),
        (
            {"region": ["09", "09162", "09564", "11", "11000"], "population": [130, 15, 5, 37, 37]},
            {"09": "state", "11": "state"},
        ),
        ({"region": ["DE", "DE-BW", "DE-BY"], "population": [83, 11, 13]}, {"DE": "nation"}),
        (
            {"region": ["Laos", "a", "b", "c"], "population": [700, 300, 250, 155]},
            {"Laos": "nation"},
        ),
        (
            {
                "region": ["AT", "AT1", "AT11", "AT12", "AT2", "AT21"],
                "population": [9, 5, 2, 3, 4, 4],
            },
            {"AT": "nation", "AT1": "state", "AT2": "state"},
        ),
        (
            {
                "region": list("NSabcd"),
                "state": [None, None, *"NNSS"],
                "population": [5, 9, 2, 3, 4, 5],
            },
            {"N": "state", "S": "state"},
        ),
        ({"region": ["capital", "a", "b", "c"], "population": [600, 300, 250, 155]}, {}),
        ({"region": [str(i) for i in range(1, 1200)], "population": [50] * 1199}, {}),
        (
            {"region": ["a", "b", "c"], "population": [6, 3, 3], "geography": ["rural"] * 3},
            {},
        ),
        (
            {
                "region": ["a", "b", "c", "d"],
                "population": [9, 3, 3, 3],
                "geography": ["Region"] * 4,
            },
            {},
        ),
        (
            {
                "region": ["sp", "campinas", "recife", "olinda", "natal", "mossoro"],
                "name": ["São Paulo", "Campinas", "Recife", "Olinda", "Natal", "Mossoró"],
                "state": ["São Paulo"] * 2 + ["Pernambuco"] * 2 + ["Rio Grande do Norte"] * 2,
                "population": [1145, 114, 149, 35, 75, 26],
            },
            {},
        ),
    ],
)
def test_wholes_are_told_from_their_parts(table, wholes):
    assert {code: level for code, level in levels(table).items() if level != "region"} == wholes


def test_metrocast_marks_its_whole_states_as_we_find_them(data):
    path = data / "metrocast-hub/auxiliary-data/locations.csv"
    given = pl.read_csv(path, infer_schema=False).filter(original_location_code="All")
    states = read(path).at("state").labels
    assert sorted(states["name"]) == sorted(given["location_name"])


def test_the_census_files_of_two_states_are_one_table(data):
    arizona = pl.read_csv(data / "counties/cc-est2019-alldata-04.csv.gz", infer_schema=False)
    other = arizona.filter(YEAR="3").with_columns(STATE=pl.lit("35"))
    places = read(arizona, other).places
    people = places.labels.with_columns(people=places.population)
    totals = people.group_by(pl.col("region").str.head(2)).agg(pl.sum("people"))
    assert dict(totals.rows()) == {"04": 7_278_717, "35": 6_407_172}
    with pytest.raises(InputError, match="twice"):
        read(arizona, arizona)


def test_own_tables_can_come_in_parts():
    north = {"region": ["a", "b"], "population": [5, 6], "kind": ["x", "y"]}
    south = {"region": ["c"], "population": [7], "kind": ["x"]}
    places = read(north, south, wanted=["kind"]).at("region")
    assert places.attributes.frame["population", "kind"].rows() == [(5, "x"), (6, "y"), (7, "x")]


def test_a_row_for_each_period_gives_the_median_population():
    table = pl.DataFrame(
        {
            "location": ["a"] * 4 + ["b"],
            "time_period": ["2020", "2021", "2022", "2023", "2020"],
            "population": [None, 130, 100, 110, 50],
            "rain": [1, 2, 3, 4, 5],
        }
    )
    assert read(table).places.population.tolist() == [110, 50]
    with pytest.raises(InputError, match="another row of that region differs"):
        read(table, wanted=["rain"])
    for repeated in (table.drop("time_period"), pl.concat([table, table])):
        with pytest.raises(InputError, match="several rows"):
            read(repeated)


def test_only_populations_far_below_all_others_are_implausible(data):
    vietnam = read(data / "surveillance/vietnam_monthly.csv").places
    assert set(vietnam.labels["name"].filter(vietnam.implausible)) == {"KHANH HOA", "QUANG NINH"}
    assert not np.any(read(data / "counties/cc-est2019-alldata.csv.gz").places.implausible)
