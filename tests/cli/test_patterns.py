"""Patterns reach the program as they were typed, as they do on Windows."""

import os
import tomllib
from pathlib import Path

import pytest

from healthparity import simulate_epidemic
from healthparity.cli import main
from healthparity.regions.simulate import simulate_forecasts


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    epidemic, home = simulate_epidemic(30, 200), Path("week [1]")
    home.mkdir()
    forecasts = simulate_forecasts(epidemic)
    forecasts.head(len(forecasts) // 2).write_csv(home / "forecasts-a.csv")
    forecasts.slice(len(forecasts) // 2).write_csv(home / "forecasts-b.csv")
    epidemic.counts.write_csv(home / "counts.csv")
    epidemic.regions.write_csv(home / "regions.csv")
    return home


def audit(folder, forecasts, regions):
    files = [folder / forecasts, "--truth", folder / "c*.csv", "--regions", folder / regions]
    flags = ["--counts-are", "daily", "--group", "kind", "--out", "out", "--quiet"]
    return main(["audit", "forecasts", *map(str, files), *flags])


def names(setting):
    settings = tomllib.loads(Path("out/settings.toml").read_text())
    return [Path(path).name for path in settings[setting]]


def test_patterns_are_expanded_in_paths_and_in_repeated_flags(folder):
    assert audit(folder, "forecasts-*.csv", "region?.csv") == 0
    assert names("paths") == ["forecasts-a.csv", "forecasts-b.csv"]
    assert names("truth") == ["counts.csv"] and names("regions") == ["regions.csv"]


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such name")
def test_a_file_with_that_very_name_comes_first(folder):
    (folder / "r*.csv").write_bytes((folder / "regions.csv").read_bytes())
    assert audit(folder, "forecasts-*.csv", "r*.csv") == 0
    assert names("regions") == ["r*.csv"]


def test_a_pattern_that_matches_nothing_is_named(folder, capsys):
    assert audit(folder, "forecasts-*.csv", "places*.csv") == 2
    assert "places*.csv" in capsys.readouterr().err
