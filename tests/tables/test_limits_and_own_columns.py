"""Files beyond the limits, text in statistical files, and the columns that `predict` passes on."""

import gzip
import tracemalloc
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from helpers import AUDIT, people

from healthparity import InputError, audit_classifier, choose_thresholds
from healthparity.tables import files
from healthparity.tables.codes import region_codes
from healthparity.tables.labels import labels
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

TABLE = people()
RULE = choose_thresholds(
    TABLE, outcome="sick", score="risk", group="site", rule="shared"
).artifacts["rule"]


def test_a_gzip_beyond_the_limit_is_refused_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 10**8)
    monkeypatch.setattr(files, "_HELD_BYTES", 1000)
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,0.5,A\n" * 10**6) * 750)
    tracemalloc.start()
    with pytest.raises(InputError, match=r"expands to over 0\.1 GB"):
        audit_classifier(path, **AUDIT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 10**7
    path.write_bytes(gzip.compress(TABLE.write_csv().encode()))
    assert "600 of 600" in audit_classifier(path, **AUDIT).about["Data"]


def test_workbooks_beyond_the_limits(tmp_path, monkeypatch):
    def book(corner):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            for i, cells in enumerate([TABLE.columns, *TABLE.rows()]):
                sheet.write_row(i, 0, cells)
            sheet.write("XFD1048576", corner, workbook.add_format({"bold": True}))
        return tmp_path / "a.xlsx"

    with pytest.raises(InputError, match="1,048,576 rows by 16,384 columns"):
        audit_classifier(book("stray"), **AUDIT)
    path = book(None)
    assert "600 of 600" in audit_classifier(path, **AUDIT).about["Data"]
    with ZipFile(path, "a", ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", " " * 10**7)
    monkeypatch.setattr(files, "MOST_BYTES", 10**7)
    with pytest.raises(InputError, match="expands to over"):
        audit_classifier(path, **AUDIT)


def test_the_longest_label():
    def audit(length):
        return audit_classifier(
            TABLE.with_columns(pl.col("site").replace("A", "a" * length)), **AUDIT
        )

    assert "a" * 1000 in audit(1000).tables["metrics"]["group"]
    with pytest.raises(InputError, match="over 1,000 characters"):
        audit(1001)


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


@pytest.mark.parametrize(("suffix", "code"), [("sav", 99), ("dta", "a")])
def test_predict_keeps_codes_that_a_file_declares_missing(tmp_path, suffix, code):
    columns = {"bmi": [21, code, None], "smokes": [1, code, 2]}
    frame = pd.DataFrame(columns, dtype=object).assign(risk=0.5, sex=[1, 2, 9])
    names = {"smokes": {1: "Yes", 2: "No", code: "Refused"}, "sex": {1: "F", 2: "M", 9: "Other"}}
    declared = {
        "missing_ranges" if suffix == "sav" else "missing_user_values": {c: [code] for c in columns}
    }
    path = tmp_path / f"a.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, path, variable_value_labels=names, **declared)
    kept = RULE.predict(path, keep=True, missing=9)
    assert kept["bmi"].to_list() == ["21", str(code), None]
    assert kept["smokes"].to_list() == ["Yes", "Refused", "No"]
    assert kept["sex"].to_list() == ["F", "M", "Other"]


@pytest.mark.parametrize(
    "step", ["Y", "Q", "Q-MAR", "M", "W", "W-WED", "W-THU", "D", "h", "min", "s"]
)
def test_predict_keeps_pandas_periods(tmp_path, step):
    periods = pd.PeriodIndex(["2024-01-03", "1961-07-30", None], freq=step)
    pd.DataFrame({"when": periods, "risk": 0.5}).to_parquet(tmp_path / "a.parquet")
    kept = RULE.predict(tmp_path / "a.parquet", keep=True)
    assert kept["when"].to_list() == [*map(str, periods[:2]), None]


def test_predict_keeps_headings_and_cells_as_written(tmp_path):
    text = "1.0,1, Risk ,id,NA\n1.0,007,50%, a ,NA\n"
    (tmp_path / "a.csv").write_text(text)
    kept = RULE.predict(tmp_path / "a.csv", keep=True)
    assert kept.drop("threshold", "decision").write_csv() == text
