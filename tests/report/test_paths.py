"""A result is passed around, so it names no folder of the person who made it."""

import json
import tomllib

import pytest
from helpers import AUDIT, STUDY, cohort, people

import healthparity as hp
from healthparity.regions.simulate import simulate_forecasts


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "jsmith").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    return home


def test_no_saved_file_holds_the_users_name_and_run_still_finds_the_inputs(home):
    epidemic = hp.simulate_epidemic(40, 200)
    tables = {"people": people(), "cohort": cohort(), "counts": epidemic.counts}
    tables |= {"regions": epidemic.regions, "forecasts": simulate_forecasts(epidemic)}
    for name, table in tables.items():
        table.write_csv(home / f"{name}.csv")
    (home / "context.toml").write_bytes('question = "Qui dépister ?"'.encode("cp1252"))
    places = {"regions": home / "regions.csv", "counts_are": "daily", "group": "kind"}
    for i, result in enumerate(
        [
            hp.audit_classifier(home / "people.csv", **AUDIT),
            hp.study(home / "cohort.csv", **STUDY, context=home / "context.toml", step="deploy"),
            hp.audit_forecasts(home / "forecasts.csv", truth=home / "counts.csv", **places),
            hp.audit_corrections(counts=home / "counts.csv", horizon=7, **places),
        ]
    ):
        folder = result.save(f"out{i}").parent
        hp.load_result(folder).save(again := folder.with_name(f"again{i}"))
        for path in (path for one in (folder, again) for path in one.rglob("*.*")):
            assert b"jsmith" not in path.read_bytes(), path
        assert hp.run(again / "settings.toml").summary == result.summary


def test_result_json_has_only_the_names_of_files(tmp_path):
    people().write_csv(tmp_path / "scores.csv")
    result = hp.audit_classifier(tmp_path / "scores.csv", **AUDIT, out=tmp_path / "out")
    saved = json.loads((tmp_path / "out/result.json").read_bytes())
    assert saved["settings"]["data"] == saved["inputs"][0]["path"] == "scores.csv"
    assert saved["inputs"][0]["sha256"] == result.record.inputs[str(tmp_path / "scores.csv")]
    assert tomllib.loads((tmp_path / "out/settings.toml").read_text())["data"].endswith(
        "/scores.csv"
    )
    assert hp.load_result(tmp_path / "out").record.settings == result.record.settings
