"""Long names, and names that run from right to left."""

from dataclasses import replace

import polars as pl
import pytest
from helpers import AUDIT, people
from pages import HOSPITALS, narrowest_plot, opened, squeezed

import healthparity as hp
from healthparity.parity.findings import Finding

pytestmark = pytest.mark.xdist_group("browser")
ARABIC = ["مستشفى الملك", "مستشفى النور (2)", "בית חולים 7"]
LEFT_EDGES = """([selector, pieces]) => {
    const element = document.querySelector(selector);
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const places = [];
    while (walker.nextNode()) {
        for (let i = 0; i < walker.currentNode.length; i++) places.push([walker.currentNode, i]);
    }
    return pieces.map((piece) => {
        const [node, i] = places[element.textContent.indexOf(piece)];
        const range = new Range();
        range.setStart(node, i);
        range.setEnd(node, i + 1);
        return range.getBoundingClientRect().left;
    });
}"""


def test_long_names_are_whole_and_leave_every_plot_in_view(browser, tmp_path):
    names = [*HOSPITALS, "W" * 50, "北京协和医院东单院区国际医疗部门诊", *"ABCDE"]
    path = hp.audit_classifier(people(n=3000, groups=names), **AUDIT).save(tmp_path)
    with opened(browser, path, 1280) as page:
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function(
                """() => document.body.dataset.state && [...document.querySelectorAll(".chart svg")]
                .every((svg) => svg.getAttribute("width") <= svg.parentNode.clientWidth + 1)""",
                timeout=15_000,
            )
            assert narrowest_plot(page) >= 100
            for title in ("Sensitivity by site", "ROC curves by site"):
                chart = page.locator("figure", has_text=title).first.locator("svg")
                assert all(squeezed(name) in squeezed(chart.text_content()) for name in names)


def test_right_to_left_names_leave_a_sentence_in_order(browser, tmp_path):
    result = hp.audit_classifier(people(groups=ARABIC), **AUDIT)
    pieces = [ARABIC[0], "0.11", ARABIC[1], "0.22", ARABIC[2], "0.33"]
    sentence = "Cut-offs: {}: {}, {}: {}, {}: {}.".format(*pieces)
    finding = Finding("example", sentence)
    path = replace(result, summary=sentence, findings=[finding], next_steps=[sentence]).save(
        tmp_path
    )
    with opened(browser, path, unfold=False) as page:
        page.add_style_tag(content="* { white-space: nowrap }")
        for selector in (".summary", ".findings li", ".aside li"):
            edges = page.evaluate(LEFT_EDGES, [selector, pieces])
            assert edges == sorted(edges)
            assert page.locator(f"{selector} bdi").all_text_contents() == ARABIC
        assert page.text_content(".aside li") == sentence


def test_a_full_stop_in_a_name_ends_no_sentence(browser, tmp_path):
    lowered = pl.when(site="St. Mary's").then(pl.col("risk") / 3).otherwise("risk")
    table = people(n=3000, groups=["St. Mary's", "Guy's"]).with_columns(risk=lowered)
    path = hp.audit_classifier(table, **AUDIT, reference="Guy's").save(tmp_path)
    with opened(browser, path) as page:
        assert "St. Mary's" in page.inner_text(".summary")
        leads = page.eval_on_selector_all(
            ".findings .rest", "all => all.map((rest) => rest.previousSibling.textContent.trim())"
        )
        assert any("St. Mary's" in lead for lead in leads)
        assert not any(lead.endswith("St.") for lead in leads)


def test_a_download_of_gaps_names_the_reference(browser, tmp_path):
    path = hp.audit_classifier(people(), **AUDIT, reference="B").save(tmp_path)
    with opened(browser, path, unfold=False) as page:
        with page.expect_download() as download:
            page.locator("figure", has_text="Sensitivity by").get_by_role("button").click()
        gaps = pl.read_csv(download.value.path())
    assert gaps.select("group", "reference").sort("group").rows() == [("A", "B"), ("C", "B")]
