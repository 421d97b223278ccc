"""One table, saved as people save tables, gives one result or a message that names the cause."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from helpers import AUDIT, people, row

from healthparity import InputError, audit_classifier, study
from healthparity.tables.dates import dates
from healthparity.tables.labels import labels
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

TABLE = people(n=200, decimals=3).select(
    pl.col("site").replace({"A": "Doña Ana", "B": "NA", "C": "None"}),
    "sick",
    "risk",
    w=pl.col("age") * 137.5,
)
CLEAN = TABLE.write_csv()
EXPECTED = audit_classifier(TABLE, **AUDIT, weight="w").tables["metrics"]
SEMICOLONS = TABLE.write_csv(separator=";", decimal_comma=True)


def audit(path, **options):
    return audit_classifier(path, **AUDIT | {"weight": "w"} | options)


def saved(tmp_path, content, name="people.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def rewritten(column, change, **options):
    return TABLE.with_columns(
        pl.Series(column, [change(value) for value in TABLE[column]])
    ).write_csv(**options)


WAYS = {
    "tabs": TABLE.write_csv(separator="\t"),
    "bars": TABLE.write_csv(separator="|"),
    "semicolons and decimal commas": SEMICOLONS,
    "a line for Excel": "sep=;\n" + SEMICOLONS,
    "quoted decimal commas": TABLE.write_csv(decimal_comma=True),
    "thousands commas": rewritten("w", "{:,.1f}".format),
    "thousands points": rewritten(
        "w", lambda w: f"{w:,.1f}".translate(str.maketrans(",.", ".,")), separator=";"
    ),
    "thousands spaces": rewritten("w", lambda w: f"{w:,.1f}".replace(",", "\u202f")),
    "currency": rewritten("w", "${:,.2f}".format),
    "percent signs": rewritten("risk", lambda risk: f"{100 * risk:.1f} %"),
    "yes and no": rewritten("sick", ["No", " YES"].__getitem__),
    "1.0 and 0.0": rewritten("sick", "{:.1f}".format),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": TABLE.write_csv(separator="\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "title rows": 'Risk, by site\n"Exported on\nMonday"\n\nsick\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n  \n", 5) + "\n\n",
    "a footer": CLEAN + "\nSource: the registry\n",
    "a totals row": CLEAN + "Total,71,66.2,900\n",
    "headers in capitals": " Site , SICK,Risk ,W" + CLEAN[CLEAN.index("\n") :],
    "stray spaces": CLEAN.replace(",", " , "),
    "one label in another case": CLEAN.replace("Doña Ana", "doña  ana", 1),
    "decomposed accents": CLEAN.replace("ñ", "n\u0303"),
    "a separator after each row": re.sub(r"(\d)\n", r"\1,\n", CLEAN),
    "everything quoted": TABLE.write_csv(quote_style="always"),
}


@pytest.mark.parametrize("way", WAYS)
def test_text_files(tmp_path, way):
    assert audit(saved(tmp_path, WAYS[way])).tables["metrics"].equals(EXPECTED)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_title_row_with_any_line_ending(tmp_path, ending):
    result = audit(
        saved(
            tmp_path,
            ("A title\n" + CLEAN).replace("ñ", "n").replace("\n", ending),
            "[1] people.CSV",
        )
    )
    assert result.tables["metrics"].drop("group").equals(EXPECTED.drop("group"))
    assert len(next(iter(result.record.inputs.values()))) == 64


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(WAYS["gzip"])))
    assert audit("-").tables["metrics"].equals(EXPECTED)


def test_each_assumption_is_listed(tmp_path):
    text = "A title\n" + SEMICOLONS.replace("Doña Ana", "DOÑA ANA", 1) + "Total;1;2;3\n"
    listed = " ".join(audit(saved(tmp_path, text)).record.assumptions)
    assert all(
        words in listed
        for words in (
            "header is row 2",
            "1 footer",
            "decimal comma",
            '"DOÑA ANA"',
            '"NA" and "None", kept as a name',
        )
    )


def test_binary_formats(tmp_path):
    TABLE.with_columns(pl.col("risk").cast(pl.Float32)).write_parquet(tmp_path / "a.parquet")
    TABLE.write_ipc(tmp_path / "a.arrow")
    plain = TABLE.with_columns(pl.col("site").replace("Doña Ana", "Dona Ana")).to_pandas()
    pyreadstat.write_xport(plain, tmp_path / "a.xpt")
    coded = TABLE.with_columns(
        pl.col("site").rank("dense").cast(pl.Int32), sick=(2 - pl.col("sick")).cast(pl.Int32)
    ).to_pandas()
    labels = {"site": {1: "Doña Ana", 2: "NA", 3: "None"}, "sick": {1: "Yes", 2: "No"}}
    pyreadstat.write_sav(coded, tmp_path / "a.sav", variable_value_labels=labels)
    pyreadstat.write_dta(coded, tmp_path / "a.dta", variable_value_labels=labels)
    for path in tmp_path.iterdir():
        assert audit(path).tables["metrics"].drop("group").equals(EXPECTED.drop("group")), path
    assert audit(tmp_path / "a.sav", positive=1).tables["metrics"].equals(EXPECTED)


def test_missing_values_that_spss_declares(tmp_path):
    frame = TABLE.with_columns(
        risk=pl.when(pl.int_range(pl.len()) < 5).then(99).otherwise("risk")
    ).to_pandas()
    pyreadstat.write_sav(frame, tmp_path / "a.sav", missing_ranges={"risk": [99]})
    assert row(audit(tmp_path / "a.sav"), "excluded", group="all")["count"] == 5


def test_workbooks(tmp_path):
    exact = TABLE.with_columns(pl.col("risk") / 7e6)

    def workbook(name, sheets):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            book.add_worksheet("Notes").write("A1", "risk")
            for title in sheets:
                sheet = book.add_worksheet(title)
                sheet.write("B2", "A title")
                for i, cells in enumerate([exact.columns, *exact.rows()]):
                    sheet.write_row(3 + i + (i > 50), 1, cells)
        return tmp_path / name

    table = read_table(workbook("one.xlsx", ["Data"]), ["risk", "site"], Conventions())
    assert numbers(table, "risk") == pytest.approx(exact["risk"].to_numpy(), rel=1e-14, abs=0)
    with pytest.raises(InputError, match="--sheet"):
        audit(workbook("two.xlsx", ["2023", "2024"]))
    assert "200 of 200" in audit(tmp_path / "two.xlsx", sheet="2024").about["Data"]


def test_merged_cells_hold_in_every_row_they_span(tmp_path):
    table = TABLE.sort("site")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_chartsheet().set_chart(chart := book.add_chart({"type": "line"}))
        chart.add_series({"values": "=Data!$C$5:$C$9"})
        sheet = book.add_worksheet("Data")
        sheet.merge_range("B3:B4", "site")
        sheet.merge_range("C3:E3", "Measured")
        for i, cells in enumerate([table.columns, *table.rows()]):
            sheet.write_row(3 + i, 2, cells[1:])
        for (site,), rows in table.with_row_index(offset=4).group_by("site"):
            sheet.merge_range(rows["index"][0], 1, rows["index"][-1], 1, site)
        sheet.write_row(4 + len(table), 2, ["Total", table["risk"].sum()])
    result = audit(tmp_path / "a.xlsx")
    assert result.tables["metrics"].equals(audit(table).tables["metrics"])
    assert any("3 merged cell(s)" in text for text in result.record.assumptions)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rewritten("w", lambda w: f"{w:,.0f}"), "--decimal"),
        (rewritten("w", lambda w: f"{w:,.0f}".replace(",", "."), separator=";"), "--decimal"),
        (SEMICOLONS.replace("0,", "0.", 3), "mixes decimal points and decimal commas"),
        (WAYS["percent signs"].replace(" %", "", 1), "percent sign"),
        (CLEAN.replace("Doña Ana", "Ana, Doña", 1), r"line \d+ has 5 cells"),
        (CLEAN.replace("Doña Ana", 'Do"ña', 1), r"quote mark in line \d+"),
        (CLEAN.replace(",w", ",risk", 1), "all called"),
        (rewritten("risk", lambda risk: -99 if risk < 0.1 else risk + 0.0), "--missing risk=-99"),
        (rewritten("risk", lambda risk: "inf" if risk < 0.1 else str(risk)), "not finite"),
        ("site,sick,risk,w\n", "no rows"),
        ("", "is empty"),
        (WAYS["gzip"][:200], "cannot be read"),
        (bytes(range(256)), "not text"),
        (b"PK\x03\x04\x00broken", "Excel workbook"),
        (b"PAR1\x00broken", "Parquet"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        audit(saved(tmp_path, content))


def test_the_flags_that_settle_it(tmp_path):
    whole = saved(tmp_path, rewritten("w", lambda w: f"{w:,.0f}"))
    for mark, scale in (("point", 1), ("comma", 1000)):
        assert numbers(
            read_table(whole, ["w"], Conventions(decimal=mark)), "w"
        ) * scale == pytest.approx(TABLE["w"].to_numpy(), abs=0.51)
    marked = saved(
        tmp_path,
        rewritten(
            "risk",
            lambda risk: {0: "-99.0", 1: "?", 2: ".", 3: "NA"}.get(int(risk * 50), str(risk)),
        ),
    )
    for code in ("-99", "risk=-99"):
        assert (
            row(audit(marked, missing=code), "excluded", group="all")["count"]
            == (TABLE["risk"] < 0.08).sum()
        )


def test_an_identifier_is_refused_as_a_group():
    for rows in (200, 20_000):
        with pytest.raises(InputError, match="identifier"):
            audit_classifier(
                people(n=rows).with_row_index("site id"), **AUDIT | {"group": "site id"}
            )


def test_a_measurement_with_its_unit_is_no_category():
    with pytest.raises(InputError, match="not a number"):
        study(
            people().with_columns(pl.format("{} years", "age")),
            outcome="sick",
            feature="age",
            group="sex",
        )


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%d%b%Y",
        "%d%b%Y:00:00:00",
        "%A, %B %d, %Y",
        "%Y-%m-%dT00:00:00Z",
        "%m/%d/%Y 0:00",
    ],
)
def test_dates(spelling):
    days = pd.date_range("2020-02-01", "2020-03-05")
    assert dates(
        read_table({"day": list(days.strftime(spelling))}, ["day"], Conventions()), "day"
    ).to_list() == list(days.date)


def test_dates_that_could_be_either_way():
    def read(cells, order=None):
        return [
            str(day)
            for day in dates(
                read_table({"day": cells}, ["day"], Conventions(date_order=order)), "day"
            )
        ]

    assert read([43831]) == ["2020-01-01"]
    assert (read(["03/04/2020"], "day-first"), read(["03/04/2020"], "month-first")) == (
        ["2020-04-03"],
        ["2020-03-04"],
    )
    for cells, message in (
        (["03/04/2020"], "--date-order"),
        (["13/04/2020", "04/13/2020"], "mixes"),
        (["2020-02-30"], "not a date"),
        ([22281], "not a date"),
    ):
        with pytest.raises(InputError, match=message):
            read(cells)


def test_a_sas_file_reads_as_it_does_in_r(r):
    theirs = r("""
        path <- system.file("examples", "iris.sas7bdat", package = "haven")
        c(list(path = path), haven::read_sas(path))
    """)
    ours = read_table(theirs["path"][0], ["Petal_Length", "Species"], Conventions())
    assert numbers(ours, "Petal_Length").tolist() == theirs["Petal_Length"]
    assert ours.column("Species").to_list() == theirs["Species"]


def test_real_files_of_each_kind(data):
    def table(name, *columns, **conventions):
        return read_table(data / "formats" / name, columns, Conventions(**conventions))

    theirs = pd.read_sas(data / "formats/RDQ_F.XPT")["RDQ090"].to_numpy()
    with pytest.raises(InputError, match="--missing rdq090=9"):  # The survey's "Don't know".
        numbers(table("RDQ_F.XPT", "rdq090"), "rdq090")
    ours = numbers(table("RDQ_F.XPT", "rdq090", missing=["rdq090=NA"]), "rdq090")
    assert (
        np.allclose(ours, theirs, equal_nan=True) and (ours == 0).any() and not (theirs == 0).any()
    )

    liver = audit_classifier(
        data / "formats/pbc.sav", outcome="status", score="bili", group="sex", missing=-9
    )
    assert row(liver, group="(missing)", metric="prevalence")["n"] == 106
    with pytest.raises(InputError, match="--missing sgot=-9"):
        audit_classifier(data / "formats/pbc.sav", outcome="status", score="sgot", group="sex")

    deaths = pd.read_stata(data / "formats/nhefs.dta").groupby("sex", observed=True)["death"].mean()
    smokers = audit_classifier(
        data / "formats/nhefs.dta", outcome="death", score="age", group="sex"
    )
    assert [
        row(smokers, group=sex, metric="prevalence")["estimate"] for sex in "01"
    ] == pytest.approx(deaths[["0", "1"]])

    heart = audit_classifier(
        data / "formats/z_alizadeh_sani_cad.xlsx",
        outcome="Cath",
        positive="CAD",
        score="Age",
        group="Sex",
    )
    everyone = row(heart, group="all", metric="prevalence")
    assert (everyone["n"], everyone["estimate"]) == (
        303,
        pytest.approx(216 / 303),
    ) and "Fmale" in heart.tables["metrics"]["group"]


@pytest.mark.parametrize("name", ["≥65", "É", "مصر", "64 ℃"])
def test_utf8_that_could_pass_for_cp1252(tmp_path, name):
    table = read_table(saved(tmp_path, f"site,y\n{name},1\nb,0\n"), ["site"], Conventions())
    assert table.column("site")[0] == name


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Float64])
def test_a_rare_group_in_a_long_column_is_found(kind):
    names = ["1"] * 10_000 + ["2"] * 10_000
    names[7], names[9] = "3", None
    table = read_table({"site": pl.Series(names).cast(kind)}, ["site"], Conventions())
    found = labels(table, "site")
    assert [found.names[code] if code >= 0 else None for code in found.codes] == names
