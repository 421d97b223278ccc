"""The screening form, in Chromium at the width of a phone."""

import json
import re

import polars as pl
import pytest
from pages import opened
from small_clinic import PATIENT, clinic, patients, studied

from healthparity.patients.context.words import WORDS
from healthparity.patients.study.remedies.makers import REMEDIES
from healthparity.report.form import form_html

pytestmark = pytest.mark.xdist_group("browser")
MARKUP = "</script><img src=x onerror=window.ran=1>{low}"
CONTEXT = """
[features]
age = { question = "Age", unit = "years" }
flow.question = "Peak flow"
height.question = "Height"
cholesterol = { unit = "mg/dL", other_units = { "mmol/L" = 38.67 } }
bmi.optional = true
[outcomes.copd]
if_positive = "Send for spirometry."
"""
# Sets every answer, and reads each disease's risk and decision.
ENTER = """(patient) => {
  for (const [name, value] of Object.entries(patient)) {
    const control = [...document.forms[0].elements].find((one) => one.name === name);
    if (control) control.value = value === "pipe" ? "(other)" : (value ?? "");
  }
  document.forms[0].dispatchEvent(new Event("input"));
  return [...document.querySelectorAll(".results > section")].map(
    (one) => [one.dataset.risk ?? null, one.querySelector(".decision").textContent]);
}"""


def form(browser, folder, result):
    (path := folder / "form.html").write_text(form_html(result.artifacts["model"], {}), "utf-8")
    return opened(browser, path, width=360, height=640)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return studied(tmp_path_factory.mktemp("study"), CONTEXT, outcome=["copd", "asthma"])


def keys(page, text):
    for key in text:
        page.keyboard.press({"\t": "Tab", "\n": "Enter"}.get(key, key))


def on_screen(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= 641


@pytest.mark.parametrize("remedy", REMEDIES)
def test_the_form_equals_predict(browser, tmp_path, remedy):
    group = "sex" if remedy == "drop-proxy" else "sex+age:60"
    result = studied(tmp_path, CONTEXT, remedy=remedy, group=group, prevalence="16/200")
    new = patients(
        *clinic(40, seed=1).to_dicts(),
        *({name: None} for name in PATIENT),
        *({"age": age} for age in (5, 20, 59.9, 60, 84, 118, 119, -58, "5b")),
        *({"bmi": bmi} for bmi in (25, 30)),
        {"cholesterol": 5.2},
        {"smoking": "pipe"},
        {"age": 118, "height": 100},
    )
    predicted = result.artifacts["model"].predict(new)
    assert set(predicted["copd_decision"]) == {0, 1, None}
    with form(browser, tmp_path, result) as page:
        shown = page.evaluate(f"(rows) => rows.map({ENTER})", new.to_dicts())
    for ((risk, decision),), row in zip(shown, predicted.to_dicts(), strict=True):
        assert float(risk or -1) == pytest.approx(row["copd_risk"] or -1, rel=1e-9)
        word = {0: "Negative", 1: "Positive", None: "No decision"}[row["copd_decision"]]
        cautioned = row["warning"] and risk
        assert decision == (f"{word}, with a caution" if cautioned else word)


def test_a_visit_by_keyboard_alone(browser, tmp_path, result):
    with form(browser, tmp_path, result) as page:
        page.keyboard.press("Tab")
        keys(page, "580\n260\n170\n200\t")  # Enter goes on, and the unit comes next.
        keys(page, "\t\tn\tn\t\n")  # The optional bmi is left blank.
        assert page.evaluate("document.activeElement.name") == "age" and on_screen(
            page, "[name=age]"
        )
        assert (
            page.locator("[aria-invalid=true]").count() == 1 and not page.locator(".result").count()
        )
        assert "20 to 118 years" in page.inner_text(".field:has([name=age])")
        page.keyboard.press("Control+A")
        keys(page, "58")
        assert "copd: Positive, with a caution" in page.inner_text(".brief")
        assert on_screen(page, ".brief")
        keys(page, "\t" * 8 + "\n")
        assert on_screen(page, ".decision") and "Send for spirometry." in page.inner_text(".result")
        assert "not given: bmi" in page.inner_text(".result")
        assert page.inner_text(".raises li").startswith("Peak flow 260")
        before = page.inner_text(".results")
        keys(page, "\t\n")
        assert page.input_value("[name=age]") == "" and not page.locator(".result").count()
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        assert page.inner_text(".results") == before


def test_another_unit_and_another_scripts_digits_give_the_same_risk(browser, tmp_path, result):
    with form(browser, tmp_path, result) as page:
        expected = page.evaluate(ENTER, PATIENT | {"cholesterol": 201.084})
        page.get_by_label("Unit: cholesterol").select_option("mmol/L")
        assert page.evaluate(ENTER, PATIENT)[0] == [None, "No decision"]
        assert page.evaluate(ENTER, {"cholesterol": "5,2", "age": "\u0665\u0668"}) == expected
        assert page.evaluate(ENTER, {"cholesterol": "\u06f5\u066b\u06f2", "age": "५८"}) == expected


def test_a_useless_model_gives_no_plain_decision(browser, tmp_path):
    result = studied(table=clinic().with_columns(pl.col("copd").shuffle(1)))
    with form(browser, tmp_path, result) as page:
        assert on_screen(page, ".fault") and "not shown to rank" in page.inner_text(".fault")
        assert page.evaluate(ENTER, PATIENT)[0][1].endswith("but not reliable")


def test_every_word_can_be_in_a_right_to_left_language(browser, axe, tmp_path):
    def arabic(text):
        return re.sub(r"(\{\w+\})|[A-Za-z']+", lambda found: found[1] or "كلمة", text)

    lines = ["[form]", 'language = "ar"']
    lines += [f"{key} = {json.dumps(arabic(text))}" for key, text in WORDS.items()]
    lines += ["[outcomes.copd]", 'name = "الانسداد"', "[features]"]
    lines += [f'{name}.question = "سؤال {i}"' for i, name in enumerate(PATIENT)]
    lines += [f"smoking.answers = {{ never = '{MARKUP}', former = 'سابقا', current = 'حاليا' }}"]
    result = studied(tmp_path, "\n".join(lines))
    assert "form-untranslated" not in [one.code for one in result.findings]
    with form(browser, tmp_path, result) as page:
        page.evaluate(axe)
        for change in ({"age": 84}, {"age": 580, "flow": None}):
            page.evaluate(ENTER, PATIENT | change)
            page.click("[type=submit]")
            page.wait_for_function("() => !document.getAnimations().length")
            assert page.evaluate("axe.run({resultTypes: ['violations']})")["violations"] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            page.evaluate("document.querySelectorAll('[lang=en]').forEach((one) => one.remove())")
            text = page.inner_text("main")
            assert MARKUP in text and not re.search("[A-Za-z]", text.replace(MARKUP, ""))
        assert page.evaluate("getComputedStyle(document.body).direction") == "rtl"
