"""Text and labels in the files of SPSS, Stata and SAS."""

import pandas as pd
import polars as pl
import pyreadstat
import pytest

from healthparity.tables.codes import region_codes
from healthparity.tables.labels import labels
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_transport_file_names_no_encoding(tmp_path, encoding):
    frame, path = pl.DataFrame({"site": ["Qu##bec", "Ontario"]}), tmp_path / "a.xpt"
    pyreadstat.write_xport(frame, path, column_labels=["Qu##bec"])
    path.write_bytes(path.read_bytes().replace(b"Qu##bec", "Québec".encode(encoding).ljust(7)))
    table = read_table(path, ["site"], Conventions())
    assert table.column("site").to_list() == ["Québec", "Ontario"]


def test_blank_labels_and_labels_of_missing_values(tmp_path):
    frame = pd.DataFrame({"arm": [1, 2, 2], "district": [2, 99, 1]})
    names = {"arm": {1: "Usual care", 2: ""}, "district": {1: "S07", 2: "S09", 99: "Refused"}}
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(
        frame, path, variable_value_labels=names, missing_ranges={"district": [99]}
    )
    table = read_table(path, list(names), Conventions())
    assert labels(table, "arm").names == ["2", "Usual care"]
    assert region_codes(table, "district")["code"].to_list() == ["S09", None, "S07"]
