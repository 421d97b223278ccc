"""The case-correction paper, on the real county files."""

import functools
import http.server
import threading

import polars as pl
import pytest
from helpers import row
from scipy.stats import mannwhitneyu

from healthparity import InputError, audit_corrections, reproduce

pytestmark = pytest.mark.xdist_group("paper")


@pytest.fixture(scope="module")
def files(data):
    return {
        "counts": data / "counties/us-counties-2020.csv.gz",
        "regions": data / "counties/cc-est2019-alldata.csv.gz",
    }


@pytest.fixture(scope="module")
def server(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for path in files.values():
        (folder / path.stem).symlink_to(path)
    (folder / "portal").mkdir()
    (folder / "portal/us-counties-2020.csv").write_text("<html>Sign in</html>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as local:
        threading.Thread(target=local.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{local.server_port}"
        local.shutdown()


@pytest.fixture(scope="module")
def paper(server, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        cache = tmp_path_factory.mktemp("cache")
        patch.setattr("platformdirs.user_cache_path", lambda *_, **__: cache)
        return reproduce(download=True, mirror=server)


@pytest.mark.parametrize(("path", "message"), [("/none", "404"), ("/portal", "web page")])
def test_a_failed_download_is_explained_and_not_kept(server, tmp_path, monkeypatch, path, message):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path)
    with pytest.raises(InputError, match=message):
        reproduce(download=True, mirror=server + path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_nothing_is_downloaded_unless_asked():
    with pytest.raises(InputError, match="--download"):
        reproduce()


def test_outcomes_match_the_published_ones(paper):
    published = paper.tables["published"]
    matches = dict(
        published.group_by("table")
        .agg((pl.col("outcome") == pl.col("published_outcome")).sum())
        .rows()
    )
    assert (matches["A2"], matches["A3"]) == (18, 18)
    assert matches["A1"] >= 20
    assert sum("Mismatch" in finding for finding in paper.findings) == 24 - matches["A1"]


def test_cohort_sizes(paper):
    sizes = paper.tables["cohorts"].filter(attribute="majority")
    assert sizes.filter(table="A2")["n"].to_list() == [11, 8, 43, 165]
    assert sizes.filter(table="A3")["n"].to_list() == [26, 13, 63, 411]


def test_the_majority_black_ratios(paper):
    a1, a2 = (
        row(paper, "changes", table=t, attribute="majority", group="Black", horizon=14)
        for t in ("A1", "A2")
    )
    assert a2["ratio_reported"] == pytest.approx(0.889, abs=0.001)
    assert 1.21 <= a2["ratio_corrected"] <= 1.23
    assert (a2["direction"], a2["crossed"]) == ("farther", True)
    assert [a1[f"ratio_{s}"] for s in ("reported", "control", "corrected")] == pytest.approx(
        [0.35, 0.48, 0.87], abs=0.015
    )


def test_the_report_has_every_table_and_figure(paper, tmp_path):
    page = paper.save(tmp_path).read_text()
    names = [f"Figure {n}" for n in (*range(1, 9), "A1", "A2", "A3")] + [
        f"Table {n}" for n in (1, "A1", "A2", "A3")
    ]
    assert [name for name in names if name not in page] == []


def test_the_audit_gives_what_reproduce_does(files, paper):
    result = audit_corrections(**files, start="2020-04-24", end="2020-06-06", protocol="paper")
    assert result.tables["changes"].equals(paper.tables["changes"].filter(table="A3").drop("table"))
    losses = (
        result.tables["losses"]
        .filter(series="corrected", horizon=7)
        .join(result.tables["regions"], on="region")
    )
    black, white = (
        losses.filter(majority=group)["loss"].to_numpy() for group in ("Black", "White")
    )
    assert (
        row(result, "changes", attribute="majority", group="Black", horizon=7)["p_corrected"]
        == mannwhitneyu(black, white).pvalue
    )
    assert "36998" in result.tables["excluded_regions"]["region"]


def test_the_default_mends_the_labels_and_adds_new_york_city(files, data):
    joined = [
        files["regions"],
        data / "counties/SVI2018_US_COUNTY.csv.gz",
        data / "counties/PovertyEstimates.csv.gz",
    ]
    groups = ["majority", "above-average", "RPL_THEMES:q4", "Rural-urban_Continuum_Code_2013:4"]
    result = audit_corrections(
        counts=files["counts"],
        regions=joined,
        group=groups,
        adjust="PCTPOVALL_2019",
        horizon=7,
        origins=2,
    )
    assert row(result, "regions", region="36998")["population"] == 8_336_817
    assert row(result, "regions", region="04001")["majority"] == "American Indian"
    assert row(result, "regions", region="13121")["Black share"] == "above average"
    assert row(result, "regions", region="35039")["RPL_THEMES:q4"] == "(missing)"
    assert "PCTPOVALL_2019, 1 more" in result.tables["regression"]["term"]
    # The Census has 3,142 counties, and five of them are now one region.
    excluded = result.tables["excluded"].filter(
        pl.col("reason") != "not in the table of regions", attribute="overall"
    )
    assert len(result.tables["regions"]) + excluded["count"].sum() == 3138
