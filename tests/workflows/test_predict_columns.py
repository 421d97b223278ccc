"""The columns that `predict` passes on."""

import pandas as pd
import pyreadstat
import pytest
from helpers import people

from healthparity import choose_thresholds

TABLE = people()


RULE = choose_thresholds(
    TABLE, outcome="sick", score="risk", group="site", rule="shared"
).artifacts["rule"]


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
