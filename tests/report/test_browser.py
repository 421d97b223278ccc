"""The pages, in Chromium."""

import polars as pl
import pytest
from helpers import AUDIT, STUDY, cohort, people, row
from pages import narrowest_plot, opened

import healthparity as hp
from healthparity.regions.simulate import simulate_forecasts

pytestmark = pytest.mark.xdist_group("browser")
AWKWARD = [
    "</script><script>window.ran=1</script>",
    "=1+1",
    "[bold]x",
    "a.b[0]",
    "\"quoted\" 'too'",
    "__proto__",
    "<img src=x onerror=window.ran=1>",
]
COLUMN = "we.ird[0] </script> 'col\""


def named(table, column):
    names = dict(zip(table[column].unique().sort(), AWKWARD, strict=False))
    return table.with_columns(pl.col(column).replace(names)).rename({column: COLUMN})


def classifier():
    table = named(people(n=3000, groups="ABCDEFG"), "site").with_columns(other=pl.col("risk") ** 2)
    more = {
        "search": [COLUMN, "age"],
        "feature": ["age", "sex"],
        "similar": "age",
        "prevalence": 0.1,
    }
    return hp.audit_classifier(
        table, **AUDIT | {"group": [COLUMN, "sex"], "score": ["risk", "other"]}, **more
    )


def many_groups():
    names = [
        f"The district hospital of a place with a very long name, number {i}" for i in range(30)
    ]
    return hp.audit_classifier(people(n=9000, groups=names), **AUDIT)


def thresholds():
    return hp.choose_thresholds(
        named(people(n=6000, groups="ABCDEFG"), "site"), **AUDIT | {"group": COLUMN}
    )


def recalibrated():
    table = named(people(n=6000, groups="ABCDEFG"), "site")
    return hp.recalibrate(table, **AUDIT | {"group": [COLUMN, "sex"]}, remedy="per-group")


def trained():
    table = named(cohort(plant="smoking"), "smoker").with_columns(
        sex=pl.col("sex").replace({"male": AWKWARD[6]})
    )
    return hp.study(
        table, **STUDY | {"feature": ["a", "b:q3", COLUMN]}, refits=20, remedy="per-group"
    )


def corrections():
    epidemic = hp.simulate_epidemic(60, 220)
    regions = named(epidemic.regions, "kind").with_columns(name=pl.col("name") + AWKWARD[0])
    return hp.audit_corrections(
        counts=epidemic.counts,
        regions=regions,
        truth=epidemic.truth,
        counts_are="daily",
        group=COLUMN,
        horizon=[7, 14],
        origins=2,
        method=["cfr-benchmark", "infection-dynamics"],
    )


def forecasts():
    epidemic = hp.simulate_epidemic(120, 200)
    made = simulate_forecasts(epidemic).with_columns(
        pl.col("model_id").replace({"careful": AWKWARD[0]})
    )
    return hp.audit_forecasts(
        made,
        truth=epidemic.counts,
        regions=named(epidemic.regions, "kind"),
        counts_are="daily",
        group=COLUMN,
        period="month",
    )


def regression():
    return hp.audit_regression(
        named(people(n=3000), "site"), outcome="age", prediction="risk", need="sick", group=COLUMN
    )


@pytest.mark.parametrize(
    "make",
    [
        classifier,
        many_groups,
        thresholds,
        recalibrated,
        trained,
        corrections,
        forecasts,
        regression,
    ],
)
def test_pages_are_quiet_safe_accessible_and_fit_a_phone(browser, axe, tmp_path, make):
    make().save(tmp_path)
    for path in tmp_path.glob("*.html"):
        with opened(browser, path, width=380) as page:
            assert page.evaluate("document.documentElement.scrollWidth") <= 380
            if path.name == "report.html":
                assert page.locator(".glance circle").count() >= 2
                assert narrowest_plot(page) >= 100
            page.evaluate(axe)
            violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
            assert [
                (v["id"], v["nodes"][0]["html"][:200])
                for v in violations
                if v["impact"] in ("serious", "critical")
            ] == []


def test_awkward_names_are_shown_as_typed_and_are_inert_in_a_spreadsheet(browser, tmp_path):
    with opened(browser, classifier().save(tmp_path)) as page:
        assert all(name in page.inner_text("body") for name in [*AWKWARD, COLUMN])
        with page.expect_download() as download:
            page.locator("figure", has_text="ROC curves").first.get_by_role("button").press("Enter")
        chart = pl.read_csv(download.value.path())
    assert "'=1+1" in chart["group"] and "sensitivity" in chart.columns
    assert "'=1+1" in pl.read_csv(tmp_path / "tables/metrics.csv")["group"]


def test_no_patients_score_is_in_any_file(tmp_path):
    table = people(n=400, decimals=9)
    hp.audit_classifier(table, **AUDIT, out=tmp_path / "a")
    hp.choose_thresholds(table, **AUDIT, out=tmp_path / "b")
    everything = "".join(path.read_text() for path in tmp_path.rglob("*.*"))
    assert [score for score in table["risk"] if f"{score:.9f}" in everything] == []


def test_the_county_map_and_its_search(browser, data, tmp_path):
    result = hp.audit_corrections(
        counts=data / "counties/us-counties-2020.csv.gz",
        regions=data / "counties/cc-est2019-alldata.csv.gz",
        horizon=7,
        origins=1,
    )
    loss = row(result, "losses", region="06037", series="reported")["loss"] * 100_000
    with opened(browser, result.save(tmp_path), width=380) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        page.select_option(".places .layer", index=1)
        page.fill(".places .search", "los angeles")
        page.wait_for_selector(".places .series svg")
        assert float(page.inner_text(".places .chosen").rpartition(" ")[2]) == pytest.approx(
            loss, rel=5e-3
        )
        for typed, found in {
            "cook county illinois": "Cook County, Illinois",
            "Dona Ana": "Doña Ana County",
            "6037": "Los Angeles County",
            "Kings County": "New York City",
        }.items():
            before = page.evaluate("document.querySelector('.map canvas').toDataURL()")
            page.fill(".places .search", typed)
            assert page.inner_text(".places .chosen").startswith(found)
            marked = "(old) => document.querySelector('.map canvas').toDataURL() !== old"
            page.wait_for_function(marked, arg=before)
        page.click(".others button:text('Kings County, California')")
        assert "06031" in page.inner_text(".places .chosen")
        with page.expect_download() as download:
            page.click(".map + .download")
        mapped = pl.read_csv(download.value.path()).filter(region=6037)
        assert mapped["value"].item() == pytest.approx(loss, rel=5e-3)
        colours = (
            "new Set(new Uint32Array(c.getContext('2d').getImageData(0, 0, c.width, "
            "c.height).data.buffer)).size"
        )
        page.wait_for_function(
            "() => "
            f"{{ const c = document.querySelector('.map canvas'); return c && {colours} > 200; }}"
        )
