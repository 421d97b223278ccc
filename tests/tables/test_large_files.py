"""A file's layout is found from its first lines. What comes far below must still be read right."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, people

from healthparity import InputError, audit_classifier
from healthparity.runtime.record import Record, recording
from healthparity.tables.distinct import distinct
from healthparity.tables.labels import identifiers, labels
from healthparity.tables.numbers import holds_numbers, numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table
from healthparity.tables.times import times

SITES = {"A": "Québec", "B": "≥65"}
TABLE = people(n=12_000, decimals=3).with_columns(pl.col("site").replace(SITES))
TOP, BOTTOM = TABLE[:11_000], TABLE[11_000:]
EXPECTED = audit_classifier(TABLE, **AUDIT).tables["metrics"]


def rows(table, **style):
    return table.write_csv(include_header=False, **style)


ENDINGS = {
    "clean": rows(BOTTOM),
    "old Mac line ends": rows(BOTTOM, line_terminator="\r"),
    "CR CR LF": rows(BOTTOM, line_terminator="\r\r\n"),
    "a second header": BOTTOM.write_csv(),
    "a second, quoted header": BOTTOM.write_csv(include_bom=True, quote_style="always"),
    "a footer": rows(BOTTOM) + "\nSource: the registry\n",
    "a total in the second column": rows(BOTTOM) + ",Total,,,500\n",
    "spaces": rows(BOTTOM).replace(",", " , "),
    "garbled names": rows(BOTTOM).encode().decode("cp1252"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_end_of_a_file_can_differ_from_its_start(tmp_path, ending):
    (tmp_path / "a.csv").write_bytes((TOP.write_csv() + ENDINGS[ending]).encode())
    assert audit_classifier(tmp_path / "a.csv", **AUDIT).tables["metrics"].equals(EXPECTED)


@pytest.mark.parametrize("encodings", [("utf-8-sig", "cp1252"), ("cp1252", "utf-8")])
def test_two_encodings_do_not_split_a_group_or_a_cluster(tmp_path, encodings):
    parts = [text.replace("≥", "à ") for text in (TOP.write_csv(), rows(BOTTOM))]
    (tmp_path / "a.csv").write_bytes(b"".join(map(str.encode, parts, encodings)))
    with recording(record := Record()):
        table = read_table(tmp_path / "a.csv", ["sick", "site"], Conventions())
        found = labels(table, "site")
    assert [found.names[code] for code in found.codes] == [
        site.replace("≥", "à ") for site in TABLE["site"]
    ]
    assert len(set(identifiers(table, "site"))) == 3 and table.has("sick")
    assert any("restored" in text for text in record.assumptions)


def test_a_late_row_with_too_many_cells_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(TOP.write_csv() + "1,0,5,C,male,40\n" + rows(BOTTOM))
    with pytest.raises(InputError, match="line 11,002 has 6 cells"):
        audit_classifier(tmp_path / "a.csv", **AUDIT)


def test_a_column_with_two_roles_keeps_its_text(tmp_path):
    codes = pl.when(pl.col("age") < 50).then(pl.lit("250.10")).otherwise(pl.lit("250.1"))
    TABLE.with_columns(code=codes).write_csv(tmp_path / "a.csv")
    result = audit_classifier(tmp_path / "a.csv", **AUDIT | {"group": "code"}, weight="code")
    assert {"250.10", "250.1"} <= set(result.tables["metrics"]["group"])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Int64, pl.Float64])
@pytest.mark.parametrize("kinds", [1, 2, 300, 40_000])
@pytest.mark.parametrize("rows", [500, 70_000])
def test_distinct_values_are_all_found(dtype, kinds, rows):
    drawn = np.random.default_rng(kinds).integers(0, kinds, rows)
    for numbered in (drawn, np.sort(drawn)):
        for odd in ([], [None], [99_999], [None, 99_999]):
            listed = [*numbered[:100].tolist(), *odd, *numbered[100:].tolist()]
            cells = pl.Series("x", listed).cast(pl.String).cast(dtype)
            values, places = distinct(Table("", ["x"], cells.to_frame()), "x")
            assert values.to_list() == sorted(set(cells) - {None})
            lookup = [*values, None]
            assert [lookup[place] for place in places.tolist()] == cells.to_list()


def test_row_names_are_found_under_a_very_long_header(tmp_path):
    questions = {f"{i}. {'How are you today? ' * 8}": pl.lit(1) for i in range(1000)}
    header, *lines = TABLE[:20].with_columns(**questions).write_csv().splitlines()
    named = [f'"{i}",{line}' for i, line in enumerate(lines, 1)]
    (tmp_path / "a.csv").write_text("\n".join([header, *named]), encoding="utf-8")
    table = read_table(tmp_path / "a.csv", ["risk"], Conventions())
    assert numbers(table, "risk").tolist() == TABLE["risk"][:20].to_list()


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Categorical(pl.Categories.random()), pl.Enum])
def test_text_held_as_categories_is_read_as_text(kind):
    """A very long Parquet file's text is held so, and users' own frames can be."""
    text = pl.DataFrame(
        {
            "risk": ["0.25", "NA", "1e-1"],
            "at": ["2024-01-01 10:00", "2024-01-01 08:30", None],
            "site": ["b", None, "a"],
            "long": ["a", "a" * 1001, "a"],
        }
    )
    held = text.select(
        c.cast(pl.Enum(c.drop_nulls().unique()) if kind is pl.Enum else kind) for c in text
    )
    table, plain = (read_table(frame, text.columns, Conventions()) for frame in (held, text))
    assert holds_numbers(table, "risk")
    np.testing.assert_array_equal(numbers(table, "risk"), [0.25, np.nan, 0.1])
    np.testing.assert_array_equal(times(table, ["at"])[0], times(plain, ["at"])[0])
    values, places = distinct(table, "site")
    assert (values.dtype, values.to_list(), places.tolist()) == (pl.String, ["a", "b"], [1, 2, 0])
    with pytest.raises(InputError, match="over 1,000 characters"):
        distinct(table, "long")


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.UInt8, pl.Int64, pl.Int128])
def test_0_and_1_are_read_from_integers_of_any_width(dtype):
    cells = pl.Series("x", [1, 0, 1]).cast(dtype)
    values, places = distinct(Table("", ["x"], cells.to_frame()), "x")
    assert (values.to_list(), places.tolist()) == ([0, 1], [1, 0, 1])
