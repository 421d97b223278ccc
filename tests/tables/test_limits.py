"""Files beyond the limits."""

import gzip
import tracemalloc
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
import pytest
import xlsxwriter
from helpers import AUDIT, people

from healthparity import InputError, audit_classifier
from healthparity.tables import files

TABLE = people()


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
