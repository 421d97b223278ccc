"""The decision, the summary and the picture of the groups."""

import re
from dataclasses import replace

import polars as pl
import pytest
from helpers import AUDIT, decisions, people, row
from pages import HOSPITALS, opened

import healthparity as hp
from healthparity.report.glance import glance
from healthparity.report.page import Page

pytestmark = pytest.mark.xdist_group("browser")
DECIDED = {"outcome": "sick", "prediction": "flagged", "group": "site"}
# Words of the length that real summaries have.
LONGEST_SUMMARY = " ".join(["The screen finds 43% of cases among Asian people, sadly."] * 12)


def lines_of(result):
    return {line.group: line for _, lines in glance(Page(result)).blocks for line in lines}


@pytest.mark.parametrize("groups", ["AB", HOSPITALS, [f"Clinic {i}" for i in range(14)]])
def test_the_answer_fits_the_first_screen(browser, tmp_path, groups):
    result = hp.audit_classifier(people(n=3000, groups=groups), **AUDIT)
    path = replace(result, summary=LONGEST_SUMMARY).save(tmp_path)
    for width, height in ((1280, 800), (390, 844)):
        with opened(browser, path, width, height, unfold=False) as page:
            assert page.inner_text(".label") == result.decision.capitalize()
            for part in (".label", ".summary", ".glance table"):
                box = page.locator(part).bounding_box()
                assert box["y"] + box["height"] <= height and box["x"] + box["width"] <= width
            reference = result.tables["gaps"]["reference"][0]
            assert page.locator(".glance th:has(small) bdi").inner_text() == reference


def test_of_300_groups_the_worst_are_shown_and_the_rest_are_counted():
    sites = {f"site {i}": (30, 30, 0.8, 0.8) for i in range(298)}
    table = decisions(**sites, big=(900, 900, 0.8, 0.8), worst=(300, 300, 0.3, 0.8))
    result = hp.audit_classifier(table, **DECIDED)
    lines = lines_of(result)
    assert list(lines)[:2] == ["big", "worst"] and lines["big"].is_reference
    assert len(lines) + sum(glance(Page(result)).other_groups.values()) == 300
    mark, found = lines["worst"].marks[0], table.filter(site="worst", sick=1)["flagged"].mean()
    assert (mark.text, mark.verdict) == (f"{found:.0%}", "exceeds")
    assert mark.span[0] < mark.point < mark.span[1] < mark.guide == lines["big"].marks[0].point


def test_a_missed_floor_is_in_the_picture_though_no_gap_is_wide():
    table = decisions(A=(4000, 4000, 0.6, 0.8), B=(4000, 4000, 0.6, 0.8))
    result = hp.audit_classifier(table, **DECIDED, floor="sensitivity=0.8")
    place = glance(Page(result)).columns.index("Sensitivity against the floor")
    assert {line.marks[place].verdict for line in lines_of(result).values()} == {"below"}


@pytest.mark.parametrize("rule", ["shared", "per-group"])
def test_a_report_on_cut_offs_shows_and_names_the_saved_rule(tmp_path, rule):
    lowered = pl.when(site="B").then(pl.col("risk") / 2).otherwise("risk")
    table = people(n=4000).with_columns(risk=lowered)
    result = hp.choose_thresholds(table, **AUDIT, rule=rule)
    found = row(result, rule=rule, group="B", metric="sensitivity")["estimate"]
    assert lines_of(result)["B"].marks[0].text == f"{found:.0%}"
    assert f"Judged gaps of the saved rule, {rule}:" in result.save(tmp_path).read_text("utf-8")


def test_a_regression_says_which_way_each_groups_predictions_are_wrong(tmp_path):
    off = pl.col("site").replace_strict({"A": 3, "B": -5}) + (pl.col("risk") - 0.35) / 1000
    table = people(groups="AB").with_columns(guess=pl.col("age") + off)
    result = hp.audit_regression(table, outcome="age", prediction="guess", group="site")
    biases = {name: line.marks[-1].text for name, line in lines_of(result).items()}
    assert biases == {"A": "3.00 too high", "B": "5.00 too low"}
    assert re.search(r"<td>5.00 too low \(", result.save(tmp_path).read_text("utf-8"))
