"""Seeded properties of the readers, and fuzzing: the only error is our own."""

import csv
import io
import os
import re
from contextlib import suppress
from datetime import date
from zipfile import ZipFile

import pytest
import xlsxwriter
from helpers import AUDIT, people
from hypothesis import given, settings
from hypothesis import strategies as st

import healthparity as hp
from healthparity.regions.simulate import simulate_forecasts
from healthparity.tables.codes import code_key
from healthparity.tables.dates import dates
from healthparity.tables.delimited import read_delimited
from healthparity.tables.header import Wanted
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

FUZZ_EXAMPLES = int(os.environ.get("HEALTHPARITY_FUZZ", 100))
EPIDEMIC = hp.simulate_epidemic(4, 120)
PIECES = st.sampled_from(
    [
        *'",;\t\r\n\x00 .%-+:=e',
        "NA",
        "1e999",
        "9" * 30,
        "\xff",
        "٣",
        "²",
        "-1",
        "0",
        "2001-13-01",
        "0001-01-01",
        "9999-12-31",
        "Total",
    ]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES), min_size=1, max_size=4)


@given(
    st.lists(
        st.text(
            st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('",;\n'), min_size=1
        ),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_comes_back_as_written(texts, separator, encoding):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("n", "text"), *enumerate(texts)])
    table = read_delimited("x", file.getvalue().encode(encoding), Wanted(["n", "text"]))
    assert table.column("text").to_list() == texts


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_any_number_comes_back_in_any_style(cents, marks):
    cells = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    table = read_table({"x": cells}, ["x"], Conventions(missing=["x=NA"]))
    assert numbers(table, "x").tolist() == [cent / 100 for cent in cents]


@given(st.integers(1, 99999))
def test_a_region_code_survives_a_spreadsheet(code):
    assert (
        len(
            {
                code_key(form)
                for form in (code, f"{code:05}", float(code), f" {code}.0", f"{code:.4E}")
            }
        )
        == 1
    )


@given(
    st.lists(
        st.lists(PIECES | st.text(max_size=3), max_size=5).map("".join), min_size=1, max_size=4
    ),
    st.sampled_from([numbers, dates]),
)
def test_any_cells_are_read_or_refused(cells, read):
    with suppress(hp.InputError):
        assert len(read(read_table({"x": cells}, ["x"], Conventions()), "x")) == len(cells)


def damaged(text, edits):
    for place, length, piece in edits:
        at = int(place**3 * len(text))  # Mostly near the top, where the header is.
        text = text[:at] + piece + text[at + length :]
    return text.encode()


REGIONAL = {"counts_are": "daily", "group": "kind"}
READERS = {
    "people": (
        people(n=80).write_csv(),
        lambda path: hp.audit_classifier(path, **AUDIT | {"group": ["site+age:50"]}, weight="age"),
    ),
    "counts": (
        EPIDEMIC.counts.write_csv(),
        lambda path: hp.correct(counts=path, regions=EPIDEMIC.regions, counts_are="daily"),
    ),
    "regions": (
        EPIDEMIC.regions.write_csv(),
        lambda path: hp.correct(counts=EPIDEMIC.counts, regions=path, counts_are="daily"),
    ),
    "forecasts": (
        simulate_forecasts(EPIDEMIC).head(56).write_csv(),
        lambda path: hp.audit_forecasts(
            path, truth=EPIDEMIC.counts, regions=EPIDEMIC.regions, **REGIONAL
        ),
    ),
    "rule": (
        hp.choose_thresholds(people(), **AUDIT, rule="per-group").artifacts["rule"].to_json(),
        lambda path: hp.load_model(path).predict(people(n=9)),
    ),
    "settings": (
        'command = "audit classifier"\noutcome = "sick"\nscore = ["risk"]\nthreshold = '
        '[0.3]\ngroup = ["age:40"]\nseed = 1\n',
        lambda path: hp.run(path, data=people(n=80)),
    ),
}


@pytest.mark.parametrize("kind", READERS)
@settings(max_examples=FUZZ_EXAMPLES)
@given(edits=EDITS)
def test_a_damaged_file_is_read_or_refused(tmp_path, kind, edits):
    text, use = READERS[kind]
    (tmp_path / "file.csv").write_bytes(damaged(text, edits))
    with suppress(hp.InputError):
        assert use(tmp_path / "file.csv") is not None


def workbook_parts():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet, table = book.add_worksheet(), people(n=25).sort("site")
        for i, cells in enumerate([table.columns, *table.rows()]):
            sheet.write_row(i, 0, cells)
        sheet.merge_range("C2:C4", "A")
        sheet.write_datetime("F2", date(2020, 1, 1), book.add_format({"num_format": 14}))
    with ZipFile(file) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


PARTS = workbook_parts()


@settings(max_examples=FUZZ_EXAMPLES)
@given(
    part=st.sampled_from(
        [name for name in PARTS if name.startswith("xl/") and "theme" not in name]
    ),
    changes=st.lists(
        st.tuples(st.integers(0, 999), PIECES | st.sampled_from("ABFbes139")), max_size=4
    ),
)
def test_a_workbook_with_changed_values_is_read_or_refused(tmp_path, part, changes):
    # Values and attributes change, and the XML mostly stays whole, so that our own code is reached.
    pieces = re.split(r'((?<==")[A-Z]|(?<=[">A-Z])\d+|(?<=t=")\w)', PARTS[part])
    for place, piece in changes:
        pieces[(2 * place + 1) % (len(pieces) - 1)] = piece
    with ZipFile(tmp_path / "a.xlsx", "w") as archive:
        for name, text in (PARTS | {part: "".join(pieces)}).items():
            archive.writestr(name, text)
    with suppress(hp.InputError):
        assert hp.audit_classifier(tmp_path / "a.xlsx", **AUDIT) is not None
