import json
import re
import shlex
import subprocess
import sys
import tomllib

import numpy as np
import polars as pl
import pytest
from helpers import people

from healthparity.cli import main

FLAGS = ["--outcome", "sick", "--score", "risk", "--threshold", "0.3", "--group", "site"]


@pytest.fixture
def file(tmp_path):
    people().write_csv(tmp_path / "scores.csv")
    return tmp_path / "scores.csv"


def audit(file, *more):
    return main(["audit", "classifier", str(file), *FLAGS, *map(str, more)])


def test_a_run_writes_the_report_the_tables_and_the_settings(file, tmp_path, capsys):
    assert audit(file, "--out", tmp_path / "out") == 0
    assert "report.html" in capsys.readouterr().out
    saved = json.loads((tmp_path / "out/result.json").read_text())
    on_disk = {
        p.relative_to(tmp_path / "out").as_posix()
        for p in (tmp_path / "out").rglob("*")
        if p.is_file()
    }
    assert (
        {*saved["files"], "result.json"}
        == on_disk
        >= {"report.html", "tables/metrics.csv", "tables/gaps.csv"}
    )
    assert saved["format"] == 2 and len(saved["inputs"][0]["sha256"]) == 64
    assert tomllib.loads((tmp_path / "out/settings.toml").read_text())["group"] == ["site"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sick,", "sickk,", 'Did you mean "sickk"?'),
        ("\n0,", "\n2,", "Add --positive 1 or --positive 2."),
        (",0.5,", ",high,", 'holds "high" in row'),
    ],
)
def test_bad_input_gives_a_remedy_and_exit_code_2(file, tmp_path, capsys, old, new, message):
    file.write_text(file.read_text().replace(old, new))
    assert audit(file, "--out", tmp_path / "out") == 2
    error = capsys.readouterr().err
    assert message in error and len(error.splitlines()) == 2
    assert not (tmp_path / "out").exists()


def test_a_negative_result_can_start_with_a_hyphen(file, tmp_path, capsys):
    table = pl.read_csv(file)
    results = np.where(table["sick"], "+ve", np.resize(["-ve", "-ve", "trace"], len(table)))
    table.with_columns(sick=pl.Series(results)).write_csv(file)
    assert audit(file, "--positive", "+ve") == 2
    assert "as in --negative -ve" in capsys.readouterr().err
    coding = ["--positive", "+ve", "--negative", "-ve", "--negative", "trace"]
    assert audit(file, *coding, "--out", tmp_path / "out") == 0
    everyone = pl.read_csv(tmp_path / "out/tables/metrics.csv").filter(attribute="overall")
    cleared = (table.filter(sick=0)["risk"] < 0.3).mean()
    assert everyone.filter(metric="specificity")["estimate"].item() == pytest.approx(cleared)


def test_a_missing_file(file, capsys):
    assert audit(file.with_name("score.csv")) == 2
    assert 'Did you mean "scores.csv"?' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--refrence", "site=A"], "--reference"),
        (["--margin", "5"], "--margin"),
        (["--figures", "svg"], "Add --out."),
        (["--criterion", "fair"], "equalized-odds"),
        (["--reference", "site=Z"], 'no group "Z"'),
    ],
)
def test_bad_usage(file, capsys, flags, message):
    assert audit(file, *flags) == 2
    assert message in capsys.readouterr().err


def test_an_internal_fault_exits_with_3(file, monkeypatch, capsys):
    monkeypatch.setattr("healthparity.parity.verdicts.holm", lambda *_: 1 / 0)
    assert audit(file) == 3
    assert "fault in healthparity" in capsys.readouterr().err


def test_quiet_prints_nothing(file, capsys):
    assert audit(file, "--quiet") == 0
    assert capsys.readouterr() == ("", "")


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from healthparity.cli import main; main(['audit', 'classifier', '--help']); "
        "assert not {'numpy', 'polars'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Sampling design" in done.stdout and "Example" in done.stdout


def test_the_demo_runs_without_a_network(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("used the network"))
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    said = capsys.readouterr().out
    assert "understates risk for the Asian group" in said
    assert "Since about July 2024, cases were commoner at the same score for the Spanish" in said
    assert "By language, in all" in said
    assert re.search(r"Over 12 sites, by language, the model finds \d+% of cases for Somali", said)
    reports = list(tmp_path.glob("healthparity-demo/simulated-*/report.html"))
    assert len(reports) == 5 and all("SIMULATED" in one.read_text("utf-8") for one in reports)


@pytest.mark.parametrize(
    ("more", "advice"),
    [
        (["sex"], "Repeat a flag"),
        (["--margin", "5"], "is 5 points"),
        (["--margin", "0,1"], "0.19"),
        (["--reference"], "--reference: ATTRIBUTE=VALUE"),
    ],
)
def test_a_slip_on_the_command_line_gets_advice(file, capsys, more, advice):
    assert audit(file, *more) == 2
    assert advice in capsys.readouterr().err


def test_missing_flags_bring_likely_columns_and_a_command_that_runs(tmp_path, capsys):
    random, path = np.random.default_rng(0), tmp_path / "my patients.csv"
    risk = random.random(400)
    columns = {"patient_id": range(400), "Age": random.integers(20, 80, 400), "Risk Score": risk}
    columns |= {"Sex": ["F", "M"] * 200, "Sick": np.where(random.random(400) < risk, "Yes", "No")}
    pl.DataFrame(columns).write_csv(path)
    assert main(["audit", "classifier", str(path), "--margin", "0.1"]) == 2
    advice = capsys.readouterr().err
    assert '--score: "Risk Score" or "Age"' in advice and "patient_id" not in advice
    (line,) = (line for line in advice.splitlines() if line.startswith("  healthparity"))
    assert "--margin 0.1 --outcome Sick --score 'Risk Score' --group Sex" in line
    assert main(shlex.split(line.replace("CUT-OFF", "0.5"))[1:]) == 0
    shown = capsys.readouterr().out.splitlines()
    assert len(shown) < 14 and any(line.split()[:2] == ["F", "(reference)"] for line in shown)
