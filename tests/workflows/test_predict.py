"""`predict`, from the command line."""

import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
from helpers import AUDIT, people

from healthparity import (
    InputError,
    choose_thresholds,
)
from healthparity.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people(n=2000).write_csv("scores.csv")
    (tmp_path / "elsewhere").mkdir()


def test_predict_writes_the_rows_with_their_decisions_and_overwrites_nothing_else(capfd):
    cut = choose_thresholds("scores.csv", **AUDIT, rule="shared", out="rules").tables["thresholds"][
        "threshold"
    ][0]
    for _ in range(2):
        assert main(["predict", "rules/rule.json", "scores.csv", "--out", "decided.csv"]) == 0
    decided = pl.read_csv("decided.csv")
    assert decided.drop("threshold", "decision").equals(pl.read_csv("scores.csv"))
    assert (decided["decision"] == (decided["risk"] >= cut).cast(int)).all()
    assert main(["predict", "rules/rule.json", "scores.csv", "--out", "scores.csv"]) == 2
    assert main(["predict", "rules/rule.json", "scores.csv"]) == 0
    assert pl.read_csv(capfd.readouterr().out.encode()).equals(decided)


@pytest.mark.parametrize(("made", "given"), [(1, 100), (100, 1)])
def test_a_rule_refuses_scores_on_another_scale(made, given):
    def scaled(scale):
        return people(n=2000).with_columns(pl.col("risk") * scale)

    rule = choose_thresholds(scaled(made), outcome="sick", score="risk", group="site")
    assert 0.1 < rule.artifacts["rule"].predict(scaled(made))["decision"].mean() < 0.9
    with pytest.raises(InputError, match="on the scale"):
        rule.artifacts["rule"].predict(scaled(given))


def test_predict_keeps_every_row_and_column_as_it_was():
    rule = {"format": 1, "kind": "threshold rule", "score": "risk", "zero_to_one": True}
    Path("rule.json").write_text(json.dumps(rule | {"cutoffs": {"threshold": 0.3}}))

    def predicted(name):
        Path("out.csv").unlink(missing_ok=True)
        code = main(["predict", "rule.json", name, "--out", "out.csv"])
        return code or Path("out.csv").read_text().splitlines()

    Path("r.csv").write_text('"","risk","x"\n"P7",0.5,"-1,5"\n"P9",0.1,-\n"P2",0.1,-1e-05\n')
    assert predicted("r.csv") == [
        "row name,risk,x,threshold,decision",
        'P7,0.5,"-1,5",0.3,1',
        "P9,0.1,-,0.3,0",
        "P2,0.1,-1e-05,0.3,0",
    ]
    pyreadstat.write_sav(pl.DataFrame({"id": [1001.0], "risk": [0.5]}).to_pandas(), "a.sav")
    assert predicted("a.sav")[1] == "1001,0.5,0.3,1"
    rich = {
        "visits": [[1, 2]],
        "stay": [timedelta(2)],
        "ward": pl.Series(["=1"], dtype=pl.Categorical),
    }
    pl.DataFrame({"risk": [0.5], **rich}).write_parquet("a.parquet")
    assert predicted("a.parquet")[1] == '0.5,"[1, 2]","2 days, 0:00:00",\'=1,0.3,1'
    for text in ("name,risk\nAl Roe,0.5\nBo Poe,0.1\nCy Doe,\n", "risk\n0.5\n-1\n"):
        Path("unscored.csv").write_text(text)
        assert predicted("unscored.csv") == 2


def test_predict_keeps_yesterdays_patients_unless_told_to_overwrite_them(capsys):
    choose_thresholds("scores.csv", **AUDIT, rule="shared", out="rules")
    for day in ("monday", "tuesday"):
        Path(f"{day}.csv").write_text(f"visit,risk\n{day},0.4\n")
    usual = ["predict", "rules/rule.json", "--out", "decided.csv"]
    assert [main([*usual, f"{day}.csv"]) for day in ("monday", "tuesday")] == [0, 2]
    assert "monday" in Path("decided.csv").read_text() and "--overwrite" in capsys.readouterr().err
    assert main([*usual, "tuesday.csv", "--overwrite"]) == 0
    assert "tuesday" in Path("decided.csv").read_text()
    assert (
        main(["predict", "rules/rule.json", "monday.csv", "--out", "monday.csv", "--overwrite"])
        == 2
    )
