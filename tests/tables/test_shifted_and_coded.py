"""Files whose cells would read without complaint as the wrong thing."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import AUDIT, people, row

from healthparity import (
    InputError,
    audit_classifier,
    audit_regression,
    choose_thresholds,
    load_model,
)
from healthparity.tables.codes import region_codes
from healthparity.tables.dates import dates
from healthparity.tables.numbers import holds_numbers, numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

TABLE = people(n=300, decimals=3)
CLEAN = TABLE.write_csv()
EXPECTED = audit_classifier(TABLE, **AUDIT).tables["metrics"]


@pytest.fixture
def audit(tmp_path):
    def run(text, **options):
        (tmp_path / "a.csv").write_text(text)
        return audit_classifier(tmp_path / "a.csv", **AUDIT | options)

    return run


def every(nth, column, value):
    return pl.when(pl.int_range(pl.len()) % nth == 0).then(pl.lit(value)).otherwise(column)


def test_joined_files(audit):
    first = TABLE[:100].write_csv()
    for second in (TABLE[100:].write_csv(), TABLE[100:].write_csv(include_bom=True)):
        result = audit(first + second)
        assert result.tables["metrics"].equals(EXPECTED)
        assert "1 repeat(s) of the header" in result.record.assumptions[0]
    with pytest.raises(InputError, match="row 102 is a second header"):
        audit(first + TABLE[100:].select("sick", "age", "site", "sex", "risk").write_csv())


def test_short_rows(audit):
    with pytest.raises(InputError, match=r"line 202 \(and 99 more like it\) has 4 cell"):
        audit(TABLE[:200].write_csv() + TABLE[200:].drop("risk").write_csv(include_header=False))
    with pytest.raises(InputError, match="line 301 has 2 cell"):
        audit(CLEAN[: CLEAN.rindex(".") + 2])

    noted = TABLE.with_columns(note=every(3, None, 'on "two",\nlines')).write_csv()
    assert audit(noted).tables["metrics"].equals(EXPECTED)
    with pytest.raises(InputError, match=r"line 4 \(and 198 more like it\) has 5 cell"):
        audit(noted.replace(",\n0", "\n0").replace(",\n1", "\n1"))
    with pytest.raises(InputError, match=r"line 2 has 5 cell"):  # Its note spans two lines.
        audit(noted.replace(f',{TABLE["age"][0]},"on', ',"on', 1))


def test_a_row_that_lost_a_cell_in_the_middle(audit):
    lines = TABLE.select("sick", "site", "risk", "age", "sex").write_csv().splitlines()
    cells = lines[40].split(",")
    lines[40] = ",".join(cells[:2] + cells[3:])  # Its age would be read as its risk.
    with pytest.raises(InputError, match=r"line 41 has 4 cell"):
        audit("\n".join(lines))


def test_row_names_as_r_writes_them(audit, r, tmp_path):
    TABLE.write_csv(source := tmp_path / "clean.csv")
    spaces, tabs, unquoted, blank_end = r(f"""
        d <- read.csv("{source}")
        written <- function(...) paste(capture.output(write.table(...)), collapse = "\\n")
        c(written(d), written(d, sep = "\\t"), written(d, sep = "\\t", quote = FALSE),
          written(cbind(d, note = NA), sep = "\\t", na = ""))
    """)
    assert all(audit(text).tables["metrics"].equals(EXPECTED) for text in (spaces, tabs))
    for text in (unquoted, blank_end):
        with pytest.raises(InputError, match="row name"):
            audit(text)


def test_unquoted_decimal_commas_are_not_row_names(audit):
    with pytest.raises(InputError, match="unquoted separator"):
        audit(TABLE.with_row_index().write_csv().replace(".", ","))


@pytest.mark.parametrize("label", [None, "Gesamt"])
@pytest.mark.parametrize("on_top", [False, True])
def test_a_row_of_totals_cannot_widen_the_margin(label, on_top):
    table = TABLE.select("sex", pl.col("age") * 1.0, guess=pl.col("age") + pl.col("risk"))
    totals = table.select(sex=pl.lit(label, pl.String), age=pl.sum("age"), guess=pl.sum("guess"))
    parts = [totals, table] if on_top else [table, totals]
    with pytest.raises(InputError, match="sum of the other rows"):
        audit_regression(pl.concat(parts), outcome="age", prediction="guess", group="sex")


def test_points_between_thousands(tmp_path):
    def read(text):
        (tmp_path / "a.tsv").write_text(text)
        return numbers(read_table(tmp_path / "a.tsv", ["cost"], Conventions()), "cost").tolist()

    for text in ("cost\tx\n3.997\t1\n850\t2\n", "cost\tx\n3.997\t0,5\n1.850\t2\n"):
        with pytest.raises(InputError, match="--decimal"):
            read(text)
    assert read("cost\tx\n3.997\t1\n1.850\t2\n") == [3.997, 1.85]
    assert read("cost\tx\n3.997\t1\n850\t2\n12.5\t3\n") == [3.997, 850, 12.5]


def test_a_high_code_among_risks(audit):
    coded = TABLE.with_columns(risk=every(10, "risk", 999)).write_csv()
    for unrelated in ((), "sex=-9"):
        with pytest.raises(InputError, match="--missing risk=999"):
            audit(coded, missing=unrelated)
    assert row(audit(coded, missing=999), "excluded", group="all")["count"] == 30
    assert audit(coded, missing="risk=NA").tables["excluded"].is_empty()
    oldest = TABLE.with_columns(age=every(100, "age", 99)).write_csv()
    assert audit(oldest, score="age", threshold=50).tables["excluded"].is_empty()


@pytest.mark.parametrize(
    ("no", "yes", "other"),
    [
        ("No", "Yes", "Pending"),
        ("No", "Yes", "Yse"),
        ("2", "1", "7"),
        ("Alive", "Dead", "Lost to follow-up"),
        ("Negative", "Positive", "POS"),
    ],
)
def test_no_result_is_not_a_negative_one(audit, no, yes, other):
    answers = pl.col("sick").replace_strict({0: no, 1: yes})
    text = TABLE.with_columns(sick=every(10, answers, other)).write_csv()
    with pytest.raises(InputError, match="--positive"):
        audit(text)
    with pytest.raises(InputError, match=rf'"{other}" \(30\)'):
        audit(text, positive=yes)
    assert row(audit(text, positive=yes, missing=other), "excluded", group="all")["count"] == 30
    assert f'"{other}" (30)' in audit(text, positive=yes, missing="sick=NA").record.assumptions[0]
    named = audit(text, positive=yes, negative=[no, other])
    cases = TABLE.select(every(10, "sick", 0)).to_series().mean()
    assert row(named, group="all", metric="prevalence")["estimate"] == pytest.approx(cases)


@pytest.mark.parametrize("positive", [(), "Yes"])
def test_y_is_yes(audit, positive):
    words, letters = (pl.col("sick").replace_strict([0, 1], x) for x in (["No", "Yes"], ["N", "Y"]))
    mixed = TABLE.with_columns(sick=pl.when(site="A").then(letters).otherwise(words))
    assert audit(mixed.write_csv(), positive=positive).tables["metrics"].equals(EXPECTED)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_values_that_a_statistics_package_keeps_in_labels(tmp_path, suffix):
    labels = {
        "dose": {1: "0.5", 2: "10", 3: "40"},
        "district": {1: "S002", 2: "S003", 3: "S007"},
        "day": {1: "2020-03-01", 2: "2020-03-02", 3: "2020-03-04"},
        "fips": {1001: "Autauga", 1003: "Baldwin", 1005: "Barbour"},
        "age": {80: "80 or over"},
        "drinks": {7: "Refused"},
    }
    columns = dict.fromkeys(("dose", "district", "day"), (3, 1, 2))
    columns |= {"fips": [1001, 1003, 1005], "age": [31, 54, 80], "drinks": [0, 5, 7]}
    write = getattr(pyreadstat, f"write_{suffix}")
    write(pd.DataFrame(columns), path := tmp_path / f"a.{suffix}", variable_value_labels=labels)

    table = read_table(path, list(labels), Conventions())
    assert numbers(table, "dose").tolist() == [40, 0.5, 10]
    assert region_codes(table, "district")["code"].to_list() == ["S007", "S002", "S003"]
    assert region_codes(table, "fips")["code"].to_list() == ["1001", "1003", "1005"]
    assert dates(table, "day").dt.day().to_list() == [4, 1, 2]
    assert [name for name in labels if holds_numbers(table, name)] == ["dose", "age", "drinks"]
    assert numbers(table, "age").tolist() == [31, 54, 80]
    with pytest.raises(InputError, match='label is "Refused"'):
        numbers(table, "drinks")


def test_columns_in_other_shapes():
    frame = TABLE.to_pandas()
    for sick in (frame[["sick"]], frame[["sick"]].to_numpy(), frame["sick"].astype("Sparse[int]")):
        result = audit_classifier(frame, **AUDIT | {"outcome": sick, "group": frame.columns[2:3]})
        assert np.allclose(result.tables["metrics"]["estimate"], EXPECTED["estimate"])


def test_a_category_called_average_is_no_footer(audit):
    assert audit(CLEAN + "Total,9,,,\nAverage,0.3,,,54\n").tables["metrics"].equals(EXPECTED)
    rated = TABLE.select(pl.col("site").replace("C", "Average"), "sick", "risk").sort("site")
    last = pl.concat([rated.remove(site="Average"), rated.filter(site="Average")])
    assert "300 of 300" in audit(last.write_csv()).about["Data"]


def test_a_negative_outcome_can_be_a_positive_decision():
    table = people().with_columns(
        grade=pl.when(pl.col("sick") == 1).then(2).otherwise(pl.col("age") % 2),
        flagged=(pl.col("risk") >= 0.3).cast(int),
    )
    options = {"prediction": "flagged", "group": "site"}
    graded = {"outcome": "grade", "positive": ["2"], "predicted_positive": ["1"], **options}
    found = audit_classifier(table, negative=["0", "1"], **graded)
    expected = audit_classifier(table, outcome="sick", **options)
    assert found.tables["metrics"].equals(expected.tables["metrics"])
    with pytest.raises(InputError, match="both positive and --negative"):
        audit_classifier(table, negative=["0", "1", "2"], **graded)


@pytest.fixture
def rule(tmp_path):
    choose_thresholds(TABLE, outcome="sick", score="risk", group="site").save(tmp_path / "out")
    return load_model(tmp_path / "out/rule.json")


def test_predict_keeps_a_pandas_index_and_its_own_earlier_results(rule, tmp_path):
    rows = pd.DataFrame({"risk": [0.9, 0.0], "site": "A"}, pd.RangeIndex(1001, 1005, 2, name="mrn"))
    rows.to_parquet(tmp_path / "a [1].parquet")
    kept = tmp_path / "a [1].parquet"
    for _ in range(3):
        kept = rule.predict(kept, keep=True)
    assert kept["mrn"].to_list() == [1001, 1003]
    assert kept.select("^decision.*$").rows() == [(1, 1, 1), (0, 0, 0)]


def test_predict_keeps_columns_with_a_like_heading_or_none(rule, tmp_path):
    (tmp_path / "a.csv").write_text(",Risk,site,,risk,SITE,,\nP1,high,A,note,0.9,z,,\n")
    kept = rule.predict(tmp_path / "a.csv", keep=True)
    assert kept.drop("threshold").to_dicts() == [
        {"row name": "P1", "Risk": "high", "site": "A", "unnamed column 4": "note"}
        | {"risk": "0.9", "SITE": "z", "decision": 1}
    ]
    assert kept.columns[:3] == ["row name", "Risk", "site"]


@pytest.mark.parametrize("column", ["sick", "risk", "site"])
def test_a_heading_that_looks_like_a_pattern(audit, column):
    text = TABLE.with_columns(pl.format(" {} ", "risk")).write_csv().replace(column, "^a.*$", 1)
    role = {"sick": "outcome", "risk": "score", "site": "group"}[column]
    assert audit(text, **{role: "^a.*$"}).tables["metrics"]["estimate"].equals(EXPECTED["estimate"])
