"""Rows of one patient are not independent, whether or not the user says so."""

import polars as pl
import pytest
from helpers import AUDIT, STUDY, cohort, people, row

import healthparity as hp

ONCE = people(n=900).with_row_index("number")
FIVE_TIMES = pl.concat([ONCE] * 5)


@pytest.mark.parametrize(
    "heading",
    [
        "patient_id",
        "PatientID",
        "Patient No.",
        "patient_nbr",
        "USUBJID",
        "MRN",
        "PAT_MRN_ID",
        "anon_subject_id",
        "id",
    ],
)
def test_a_repeated_identifier_is_clustered_by_and_the_result_says_so(heading, tmp_path):
    FIVE_TIMES.rename({"number": heading}).write_csv(tmp_path / "d.csv")
    result = hp.audit_classifier(tmp_path / "d.csv", **AUDIT)
    declared = hp.audit_classifier(tmp_path / "d.csv", **AUDIT, cluster=heading)
    assert result.tables["gaps"].equals(declared.tables["gaps"])
    once = row(hp.audit_classifier(ONCE, **AUDIT), group="B", metric="sensitivity")
    assert row(result, group="B", metric="sensitivity")["se"] == pytest.approx(once["se"], rel=0.01)
    (told,) = (finding for finding in result.findings if finding.code == "repeated-patients")
    assert (
        heading in told and "--cluster none" in told and "900 clusters" in result.about["Sampling"]
    )


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (FIVE_TIMES.rename({"number": "patient_id"}), {"cluster": "none"}),
        (FIVE_TIMES.rename({"number": "number_inpatient"}), {}),
        (FIVE_TIMES.rename({"number": "outpatient_num"}), {}),
        (FIVE_TIMES.with_columns(patient=pl.col("sex")), {}),
        (FIVE_TIMES.with_row_index("patient_id"), {}),
        (FIVE_TIMES.with_columns(patient_id=pl.lit(None, pl.String)), {}),
    ],
)
def test_rows_are_otherwise_independent(table, options):
    expected = hp.audit_classifier(FIVE_TIMES, **AUDIT)
    result = hp.audit_classifier(table, **AUDIT, **options)
    assert result.tables["gaps"].equals(expected.tables["gaps"]) and result.about == expected.about


def test_a_row_with_no_identifier_is_a_patient_of_its_own():
    table = FIVE_TIMES.with_columns(patient_id=pl.when(pl.col("number") >= 10).then("number"))
    assert "940 clusters" in hp.audit_classifier(table, **AUDIT).about["Sampling"]


def test_two_columns_of_that_name_are_no_error(tmp_path):
    text = FIVE_TIMES.with_columns(copy="number").write_csv()
    (tmp_path / "d.csv").write_text(text.replace("number", "id").replace("copy", "id"))
    assert "900 clusters" in hp.audit_classifier(tmp_path / "d.csv", **AUDIT).about["Sampling"]


def test_a_few_patients_with_many_rows_each_are_withheld():
    table = pl.concat(
        [ONCE.with_columns(site=pl.when(pl.col("number") < 3).then(pl.lit("Z")).otherwise("site"))]
        * 12
    )
    result = hp.audit_classifier(table.rename({"number": "patient_id"}), **AUDIT)
    assert row(result, group="Z", metric="prevalence")["estimate"] is None


def test_every_command_about_people_does_the_same():
    table, scored = (
        FIVE_TIMES.rename({"number": "patient_id"}),
        {"outcome": "sick", "score": "risk"},
    )
    visits = pl.concat([cohort(n=900).with_row_index("patient_id")] * 3)
    trained = hp.study(visits, **STUDY, step=["appropriateness", "train"])
    assert row(trained, "checks", code="patient-on-both-sides")["status"] == "passed"
    for result in (
        hp.audit_regression(table, **scored, group="site"),
        hp.choose_thresholds(table, **scored, group="site"),
        trained,
    ):
        assert "900 clusters" in result.about["Sampling"]
