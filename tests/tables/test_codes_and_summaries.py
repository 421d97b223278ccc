"""Cells and rows that look like data and are not, and the reverse."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from helpers import AUDIT, people, row

from healthparity import InputError, audit_classifier, audit_regression
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

TABLE = people(n=300).select("site", "sick", "risk", "age", "sex")
CLEAN = TABLE.write_csv()
EXPECTED = audit_classifier(TABLE, **AUDIT).tables["metrics"]
RISKS, AGES = TABLE["risk"].to_list(), TABLE["age"].to_list()


@pytest.fixture
def saved(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def read(source, column="x", counts=False, **conventions):
    source = {column: np.array(source, dtype=float)} if isinstance(source, list) else source
    return numbers(read_table(source, [column], Conventions(**conventions)), column, counts=counts)


def test_stata_floats_keep_their_ties_with_the_cut_off(tmp_path):
    frame = TABLE.with_columns(pl.col("site").rank("dense")).to_pandas()
    frame = frame.astype({"risk": "float32", "site": "float32"})
    labels = {"site": {1: "A", 2: "B", 3: "C"}}
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    options = AUDIT | {"threshold": 0.19}
    assert float(np.float32(0.19)) < 0.19 and 0.19 in RISKS
    ours, clean = (audit_classifier(data, **options) for data in (tmp_path / "a.dta", TABLE))
    assert ours.tables["metrics"].equals(clean.tables["metrics"])


@pytest.mark.parametrize(
    ("no", "yes"), [("None", ["Mild", "Severe"]), ("-", ["+", "++"]), ("-", ["+"]), ("None", ["x"])]
)
def test_a_marker_that_is_the_negative_answer(no, yes):
    answers = [yes[i % len(yes)] if sick else no for i, sick in enumerate(TABLE["sick"])]
    result = audit_classifier(TABLE, **AUDIT | {"outcome": answers}, positive=yes)
    assert result.tables["metrics"].equals(EXPECTED)
    assert not any("kept as a name" in text for text in result.record.assumptions)


@pytest.mark.parametrize("marker", ["None", "-"])
@pytest.mark.parametrize("answers", [("0", "1"), ("No", "Yes")])
def test_the_same_markers_beside_plain_answers_are_missing(marker, answers):
    cells = [marker] * 7 + [answers[sick] for sick in TABLE["sick"][7:]]
    result = audit_classifier(TABLE, **AUDIT | {"outcome": cells})
    assert row(result, "excluded", group="all")["count"] == 7


def test_one_patients_words_stay_out_of_the_report():
    cells = ["Seen with her sister"] + [("well", "ill")[sick] for sick in TABLE["sick"][1:]]
    result = audit_classifier(
        TABLE, **AUDIT | {"outcome": cells}, positive="ill", missing="outcome=NA"
    )
    listed = " ".join(result.record.assumptions)
    assert "1 rare value" in listed and "sister" not in listed


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [998, 999]),
        (AGES, [777, 888, 999]),
        (AGES, [-9, -99]),
        (AGES, [-7, -8, -9]),
        (RISKS, [-1]),
        (RISKS, [-88, 888]),
        (RISKS, [9]),
        (RISKS, [99.9]),
        (AGES, [-1]),
        (RISKS, [-2, -3]),
        ([0.5 + 3 * risk for risk in RISKS], [-1]),
        ([1, 2, 3, 4, 5] * 30, [7]),
        ([1, 2, 2] * 50, [7, 9]),
        ([risk - 0.5 for risk in RISKS], [-999]),
    ],
    ids=lambda cells: str(cells[:3]),
)
def test_every_code_is_named_for_its_own_column(values, codes):
    with pytest.raises(InputError) as error:
        read(values + codes * 3)
    advice = str(error.value).partition("Add ")[2].partition(". If")[0].split()[1::2]
    assert sorted(advice) == sorted(f"x={code}" for code in codes)
    assert np.isnan(read(values + codes * 3, missing=advice)).sum() == 3 * len(codes)


def test_a_code_among_daily_counts():
    with pytest.raises(InputError, match="--missing x=-999"):
        read([3, 0, -999, 12], counts=True)
    with pytest.raises(InputError, match="--missing x=-1"):
        read([7, 0, -1] * 30, counts=True)
    assert read([3, -9, -999, 12], counts=True).sum() == -993


def test_labelled_codes_among_measurements(tmp_path):
    def labelled(values, labels):
        path = tmp_path / "a.sav"
        pyreadstat.write_sav(pd.DataFrame({"x": values}), path, variable_value_labels={"x": labels})
        return path

    for code, label in ((0, "Under age"), (-1, "Proxy"), (150, "Keine Angabe"), (90, "Valid skip")):
        path = labelled([*AGES, code], {code: label})
        with pytest.raises(InputError, match=f'label is "{label}"'):
            read(path)
        assert np.isnan(read(path, missing=[label])).sum() == 1
    pain = list(range(11)) * 5
    assert read(labelled(pain, {0: "No pain", 10: "Worst"})).tolist() == pain


@pytest.mark.parametrize("label", ["{} Total", "Total", "Zwischensumme"])
def test_subtotals_are_not_patients(saved, label):
    table = TABLE.select("site", "age", guess=pl.col("age") + pl.col("risk")).sort("site")
    parts = [
        rows
        for part in table.partition_by("site")
        for rows in (part, part.sum().with_columns(site=pl.lit(label.format(part["site"][0]))))
    ]
    with pytest.raises(InputError, match=r"Remove the (rows of |sub)totals"):
        audit_regression(
            saved(pl.concat(parts).write_csv()), outcome="age", prediction="guess", group="site"
        )


def test_a_total_above_an_unlabelled_mean():
    with pytest.raises(InputError, match="row 301, which is the sum"):
        read([*AGES, sum(AGES), np.mean(AGES)])


def test_a_groups_average_is_not_a_patient(saved):
    with pytest.raises(InputError, match="Remove the subtotals"):
        audit_classifier(saved(CLEAN + "A Average,,0.3,54,\n"), **AUDIT)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "Mean,0.3,0.31,54,\nSD,0.4,0.2,20,\nN,300,300,300,\n",
        CLEAN + "Min,0,0.01,20,\nMax,1,0.99,89,\n",
        CLEAN + "Maximum,1,0.99,89,\n",
        CLEAN + "Source: the registry, second quarter, unaudited\n",
        CLEAN + "Source: the registry\n" + ",,,,\n" * 3000,
        CLEAN.replace("\n", "\n----,----,----,---,---\n", 1) + "\n(300 rows affected)\n",
        TABLE[:100].write_csv() + TABLE[100:].rename(str.upper).write_csv(),
    ],
    ids=[
        "statistics",
        "a range",
        "a maximum",
        "commas in a note",
        "a note far up",
        "sqlcmd",
        "a header in capitals",
    ],
)
def test_rows_that_are_no_data(saved, text):
    result = audit_classifier(saved(text), **AUDIT)
    assert result.tables["metrics"].equals(EXPECTED) and "300 of 300" in result.about["Data"]


def test_last_rows_that_are_data(saved):
    operations = TABLE.with_columns(pl.col("site").replace("C", "Total")).sort("site")
    assert "300 of 300" in audit_classifier(saved(operations.write_csv()), **AUDIT).about["Data"]
    once = TABLE.select(pl.Series("band", ["Low"] * 299 + ["Average"]), pl.all())
    assert "300 of 300" in audit_classifier(saved(once.write_csv()), **AUDIT).about["Data"]
    assert read(saved("state,x\nRI,1\nSC,2\nSD,3\n")).tolist() == [1, 2, 3]
    assert read(saved("name,x\nAnn Lee,1\n\nAll rights reserved\n")).tolist() == [1]
    with pytest.raises(InputError, match="line 3 has 1 cell"):  # A name, or a note?
        read(saved("name,x\nAnn Lee,1\nBo Diddley\n"))
    named = TABLE.select(pl.format("Patient {}", pl.int_range(300)), pl.all()).write_csv()
    assert (
        "300 of 301" in audit_classifier(saved(named + "Patient 300,,,,,\n"), **AUDIT).about["Data"]
    )
    assert (
        "300 of 300" in audit_classifier(saved(named + "Source: us,,,,,\n"), **AUDIT).about["Data"]
    )


@pytest.mark.parametrize("marks", [('"approx', 'tall"'), ('"', '"'), ('5" tall', '6" tall')])
@pytest.mark.parametrize("apart", [1, 100])
def test_two_stray_quotes_swallow_no_rows(saved, marks, apart):
    notes = ["none"] * 300
    notes[150], notes[150 + apart] = marks
    text = TABLE.with_columns(note=pl.Series(notes)).write_csv(quote_style="never")
    try:
        assert audit_classifier(saved(text), **AUDIT).tables["metrics"].equals(EXPECTED)
    except InputError as error:
        assert "stray" in str(error) and "line 152" in str(error)


def test_shares_joined_to_percentages():
    scaled = TABLE.with_columns(pl.col("risk") * 100)
    for parts in ([TABLE, scaled], [scaled, TABLE], [pl.concat([TABLE, scaled]).sort("age")]):
        with pytest.raises(InputError, match="mix percentages and shares"):
            audit_classifier(pl.concat(parts), **AUDIT)
    for seed in range(30):  # A laboratory value that lies on both sides of 1.
        marker = people(seed).with_columns(risk=100 ** pl.col("risk") / 4).sort("sick")
        assert "600 of 600" in audit_classifier(marker, **AUDIT).about["Data"]


def test_the_stated_mark_leaves_a_clear_file_alone(saved):
    assert read(saved("x,y\n12.5,1\n1.234,2\n"), decimal="comma").tolist() == [12.5, 1.234]
    with pytest.raises(InputError, match="does not fit"):
        read(saved("x;y\n12.5;1\n1.234;2\n"), decimal="comma")


def test_workbooks_with_cells_that_are_not_what_they_seem(tmp_path):
    def book(cells):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            workbook.add_worksheet().write_column(0, 0, ["x", *cells])
        return tmp_path / "a.xlsx"

    with pytest.raises(InputError, match="never calculated"):
        read(book(["=1+1", "=2+2"]))
    assert read(book([0, 0])).tolist() == [0, 0]
    with pytest.raises(InputError, match="--decimal"):
        read(book([1750, "1.894", 2100]))
    assert read(book([1750, "1.894", 2100]), decimal="comma").tolist() == [1750, 1894, 2100]


def test_files_that_are_something_else(saved):
    with pytest.raises(InputError, match="web page"):
        read(saved("<html><table><tr><td>x</td></tr></table></html>", "a.xls"))
    with pytest.raises(InputError, match="objects of R"):
        read(saved("X", "a.rds"))


def test_negative_amounts_as_accountants_write_them():
    cells = {"x": ["(1,234.50)", "($2.25)", " $ (3.50)", "4.75-", " $  5.50 "]}
    assert read(cells).tolist() == [-1234.5, -2.25, -3.5, -4.75, 5.5]
    assert read({"x": [" 1,200.50 ", " -   ", " $-   "]}).tolist() == [1200.5, 0, 0]
    assert np.isnan(read({"x": ["1.5 ", "-   ", "0   "]})[1])


@pytest.mark.parametrize("note", ["ht 5'10\"", '"feels fine" he says', '"'])
def test_tabs_and_no_quoting(saved, note):
    noted = TABLE.select("site", note=pl.Series([note, "ok"] * 150)).hstack(TABLE.drop("site"))
    text = noted.write_csv(separator="\t", quote_style="never")
    assert audit_classifier(saved(text), **AUDIT).tables["metrics"].equals(EXPECTED)


@pytest.mark.parametrize("marker", ["NULL", "\\N", "#N/A", "NA", "Unknown"])
def test_a_marker_is_never_the_reference(marker):
    site = pl.when(pl.col("age") >= 50).then("site")
    blank, marked = (
        audit_classifier(TABLE.with_columns(site=cells), **AUDIT).tables["gaps"]
        for cells in (site, site.otherwise(pl.lit(marker)))
    )
    assert marked["reference"].equals(blank["reference"])
    assert (marker in marked["group"]) == (marker in ("NA", "Unknown"))


def test_patients_with_no_number_are_not_one_cluster():
    numbered = ["NA" if i % 9 == 0 else f"M{i}" for i in range(300)]
    with pytest.raises(InputError, match="cluster is unknown"):
        audit_classifier(TABLE, **AUDIT, cluster=numbered)
