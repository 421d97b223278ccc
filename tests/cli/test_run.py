"""The gate, `run` and `predict`."""

import json
import re
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
from helpers import AUDIT, people

from healthparity import (
    InputError,
    audit_classifier,
    audit_corrections,
    choose_thresholds,
    run,
    simulate_epidemic,
)
from healthparity.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people(n=2000).write_csv("scores.csv")
    (tmp_path / "elsewhere").mkdir()


def same(first, second):
    return first.findings == second.findings and all(
        table.equals(second.tables[name]) for name, table in first.tables.items()
    )


def test_settings_repeat_a_run_from_any_folder(monkeypatch):
    epidemic = simulate_epidemic(24, 200)
    epidemic.counts.write_csv("counts.csv")
    epidemic.regions.write_parquet("regions.parquet")
    results = {
        "a": audit_classifier(
            "scores.csv",
            **AUDIT,
            reference={"site": "B"},
            search="age",
            seed=3,
            prevalence=0.1,
            out="a",
        ),
        "b": choose_thresholds("scores.csv", **AUDIT, out="b"),
        "c": audit_corrections(
            counts="counts.csv",
            regions="regions.parquet",
            counts_are="daily",
            group="kind",
            horizon=7,
            start="2001-01-05",
            out="c",
        ),
    }
    monkeypatch.chdir("elsewhere")
    assert all(same(result, run(f"../{name}/settings.toml")) for name, result in results.items())


def test_a_hand_written_file_and_the_exit_codes(tmp_path, monkeypatch):
    (tmp_path / "gate.toml").write_text(
        'command = "audit classifier"\ndata = "scores.csv"\noutcome = "sick"\nscore = '
        '"risk"\ngroup = "site"\n'
    )
    monkeypatch.chdir("elsewhere")
    assert main(["run", "../gate.toml", "--require", "no-excess"]) == 2
    with (tmp_path / "gate.toml").open("a") as file:
        file.write("threshold = 0.3\n")
    assert [
        main(["run", "../gate.toml", "--require", level]) for level in ("no-excess", "within")
    ] == [0, 1]
    with (tmp_path / "gate.toml").open("a") as file:
        file.write("margn = 0.3\n")
    with pytest.raises(InputError, match='Did you mean "margin"'):
        run("../gate.toml")


def test_run_names_what_a_file_could_not_hold():
    result = audit_classifier(people(), **AUDIT, out="a")
    with pytest.raises(InputError, match="lacks data"):
        run("a/settings.toml")
    assert same(result, run("a/settings.toml", data=people()))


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


def test_a_copied_project_reads_its_own_files(tmp_path_factory):
    audit_classifier("scores.csv", **AUDIT, out="gate")
    copy = shutil.copytree(".", tmp_path_factory.mktemp("copy") / "project")
    people(n=700).write_csv(copy / "scores.csv")
    assert "700 of 700" in run(copy / "gate/settings.toml").about["Data"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"risk": pl.col("risk") * 100}, "flags almost everybody"),
        ({"risk": pl.col("risk") * 0.32}, "flags almost no case"),
        ({"site": pl.when(pl.col("age") < 30).then("site")}, "rows used have no known site"),
        ({"site": pl.when(pl.col("age") < 30).then("site").otherwise(pl.lit("NA"))}, "no known"),
        ({"risk": pl.when((pl.col("site") != "B") | (pl.col("age") < 30)).then("risk")}, "Most of"),
        (
            {"sick": pl.when((pl.col("site") != "B") | (pl.col("sick") == 0)).then("sick")},
            "no cases",
        ),
        ({"risk": pl.when(site="B", sick=1).then(None).otherwise("risk")}, "cases in site B were"),
    ],
)
def test_a_broken_pipeline_does_not_pass_the_gate(change, message):
    sound = people(n=8000)
    assert audit_classifier(sound, **AUDIT, require="no-excess").passed
    warning = audit_classifier(sound.with_columns(**change), **AUDIT).findings[0]
    assert warning.verdict == "warning" and re.search(message, warning)
    with pytest.raises(InputError, match=message):
        audit_classifier(sound.with_columns(**change), **AUDIT, require="no-excess")


def test_a_model_that_tells_nothing_passes_no_gate():
    sound, usual = people(n=8000), {"outcome": "sick", "group": "site", "require": "no-excess"}
    reversed_ = sound.with_columns(flag=pl.col("risk") < 0.3)
    with pytest.raises(InputError, match=r"better than guessing: it flags 2\d% of cases"):
        audit_classifier(reversed_, prediction="flag", **usual)
    assert choose_thresholds(sound, score="risk", **usual).passed
    with pytest.raises(InputError, match=r"rule flags (nobody|almost no case)"):
        choose_thresholds(sound, score="risk", miss_cost=0.01, **usual)


def test_too_few_clusters_are_named():
    assert "only 2 clusters" in audit_classifier("scores.csv", **AUDIT, cluster="sex").findings[0]


def test_settings_run_on_another_table(capsys):
    audit_classifier("scores.csv", **AUDIT, out="first")
    people(seed=1).write_csv("new.csv")
    assert same(run("first/settings.toml", data="new.csv"), audit_classifier("new.csv", **AUDIT))
    assert main(["run", "first/settings.toml", "--data", "new.csv", "--require", "within"]) == 1
    assert "NOT met (of 8 judged gaps: " in capsys.readouterr().out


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
