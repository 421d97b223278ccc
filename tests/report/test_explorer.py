"""The threshold explorer, against fresh runs."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, people, row
from pages import opened

import healthparity as hp

pytestmark = pytest.mark.xdist_group("browser")
SWEEP = """() => {
    const slider = document.querySelector(".explorer input"), seen = {};
    for (let place = 0; place <= slider.max; place++) {
        slider.value = place;
        slider.dispatchEvent(new Event("input"));
        seen[document.querySelector(".explorer output").textContent] = [
            ...document.querySelectorAll(".explorer tbody tr"),
        ].map((row) => [...row.cells].map((cell) => cell.textContent));
    }
    return seen;
}"""


def compare_with_fresh_runs(browser, folder, table, options):
    """How many groups were shown at each threshold, having checked every figure."""
    result = hp.audit_classifier(table, **options)
    with opened(browser, result.save(folder), unfold=False) as page:
        seen = page.evaluate(SWEEP)
    shown = {}
    for threshold, rows in seen.items():
        fresh = hp.audit_classifier(table, **options | {"threshold": float(threshold)})
        figures = {group: cells for group, *cells in rows if len(cells) > 1}
        for group, cells in figures.items():
            found, cleared, right, sick = (
                row(fresh, group=group, metric=name)["estimate"]
                for name in ("sensitivity", "specificity", "ppv", "prevalence")
            )
            errors = [1000 * sick * (1 - found), 1000 * (1 - sick) * (1 - cleared)]
            assert [float(cell.rstrip("%")) for cell in cells] == pytest.approx(
                [100 * found, 100 * cleared, 100 * right, *errors], abs=0.5001
            )
        shown[float(threshold)] = len(figures)
    return shown


@pytest.mark.parametrize("lower", [False, True])
def test_each_figure_is_that_of_an_audit_at_a_round_threshold(browser, tmp_path, lower):
    table = people(n=450, decimals=6).with_columns(
        risk=250 * (1 - pl.col("risk") if lower else pl.col("risk")), w=pl.col("age") / 50
    )
    options = AUDIT | {"threshold": 123.4, "lower_is_positive": lower, "weight": "w"}
    shown = compare_with_fresh_runs(browser, tmp_path, table, options)
    assert shown.pop(123.4) == 3 and {1, 3} <= set(shown.values())
    assert len(shown) > 10 and all(threshold % 10 == 0 for threshold in shown)


def test_small_real_groups_show_their_true_figures_or_none(browser, data, tmp_path):
    options = {"outcome": "outcome", "positive": "Poor", "score": "s100b", "group": "gender"}
    shown = compare_with_fresh_runs(browser, tmp_path, data / "patients/asah.csv", options)
    assert set(shown.values()) == {1, 2}


@pytest.mark.parametrize("fewest", [10, 25])
def test_round_thresholds_set_no_small_number_of_people_apart(fewest):
    table = people(n=900, decimals=6)
    roc = hp.audit_classifier(table, **AUDIT, smallest_group=fewest).tables["roc"]
    for site in "ABC":
        scores, steps = table.filter(site=site)["risk"], roc.filter(group=site)
        counts = np.histogram(scores, [-1, *steps["threshold"].drop_nulls().sort(), 2])[0]
        assert counts.min() >= fewest and steps["in_explorer"].sum() >= 5


def test_it_opens_on_the_gravest_attribute_and_keeps_its_threshold(browser, tmp_path):
    lowered = pl.when(sex="female").then(pl.col("risk") / 2).otherwise("risk")
    table = people(n=5000).with_columns(risk=lowered)
    result = hp.audit_classifier(table, **AUDIT | {"group": ["site", "sex"]})
    with opened(browser, result.save(tmp_path), unfold=False) as page:
        assert page.inner_text(".explorer caption") == "Sex, at a threshold of 0.3"
        for _ in range(5):
            page.press(".explorer input", "ArrowRight")
        page.select_option(".explorer select", "Site")
        assert page.inner_text(".explorer caption") == "Site, at a threshold of 0.35"
