"""`run` repeats a command from its settings."""

import shutil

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


def test_a_copied_project_reads_its_own_files(tmp_path_factory):
    audit_classifier("scores.csv", **AUDIT, out="gate")
    copy = shutil.copytree(".", tmp_path_factory.mktemp("copy") / "project")
    people(n=700).write_csv(copy / "scores.csv")
    assert "700 of 700" in run(copy / "gate/settings.toml").about["Data"]


def test_settings_run_on_another_table(capsys):
    audit_classifier("scores.csv", **AUDIT, out="first")
    people(seed=1).write_csv("new.csv")
    assert same(run("first/settings.toml", data="new.csv"), audit_classifier("new.csv", **AUDIT))
    assert main(["run", "first/settings.toml", "--data", "new.csv", "--require", "within"]) == 1
    assert "NOT met (of 8 judged gaps: " in capsys.readouterr().out
