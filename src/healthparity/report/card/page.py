"""The model card: what the model is for, what it is, on whom it was judged, and how it did."""

from typing import Any

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.result import Result
from healthparity.patients.context.file import QUESTIONS
from healthparity.patients.study.export.model import ScreeningModel
from healthparity.patients.study.export.questions import inputs_table
from healthparity.report.card.exported import coefficient_grids, described, inputs_grid
from healthparity.report.grids import Row, cell
from healthparity.report.html import render
from healthparity.report.judged import saved_choice
from healthparity.report.page import Page
from healthparity.report.parts import Grid
from healthparity.report.sections.gaps import gap_grid, metrics_grid

_MEASURES = {
    "Decisions": ["sensitivity", "specificity", "ppv", "npv", "ppv_target", "npv_target"],
    "Ranking and calibration": ["auc", "observed_expected", "calibration_slope"],
    "Classes": ["balanced_accuracy", "kappa", "under_triage", "over_triage"],
    "Errors": ["mae", "rmse", "bias", "r_squared", "agreement_low", "agreement_high"],
    "Alerts": ["lead_time", "mean_lead_time", "alerts_per_100"],
}
# The tables that say what a saved rule or recalibration is.
_SAVED = {"thresholds": "The saved cut-offs", "recalibration": "The saved recalibration"}


def card_html(result: Result) -> str:
    """For a study, the model is described from its export, and not from what was asked for."""
    page, tables = Page(result), result.tables
    answers = dict(tables["context"].select("key", "answer").rows())
    about, model, diseases = dict(result.about), result.artifacts.get("model"), []
    grids = [
        page.plain_grid(title, _of_the_saved(result, tables[name]))
        for name, title in _SAVED.items()
        if name in tables and result.kind != "study"
    ]
    if isinstance(model, ScreeningModel) and "estimator" not in result.artifacts:
        grids.append(inputs_grid(inputs_table(model.questions)))
        diseases = [
            {
                "name": one.text.name or one.outcome,
                "facts": {"Remedy": _remedy(result, one.outcome), **described(one)},
                "grids": list(coefficient_grids(model, one)),
            }
            for one in model.diseases
        ]
    elif "inputs" in tables:  # The user's own estimator has no coefficients, and is not saved.
        grids += [inputs_grid(tables["inputs"]), page.plain_grid("Cut-offs", tables["deployment"])]
    if result.kind == "study" and grids:
        about["Model"] = kind_of_model(result)
    failed = tables["checks"].filter(status="failed") if "checks" in tables else None
    return render(
        "card.html",
        result=result,
        purpose={question: answers[key] for key, question in QUESTIONS.items()},
        about=about,
        model_grids=grids,
        diseases=diseases,
        people=_people(page),
        results=_results(page),
        grouped=compares_groups(result),
        failed=None if failed is None else failed.select("outcome", "code", "detail").rows(),
    )


def kind_of_model(study: Result) -> str:
    """Without the candidate features, of which a remedy can drop one."""
    return study.about["Model"].partition(" on ")[0]


def compares_groups(result: Result) -> bool:
    """Whether it is more than a plain validation."""
    return all(finding.code != "no-groups" for finding in result.findings)


def _remedy(result: Result, outcome: str) -> str:
    return str(result.tables["deployment"].filter(outcome=outcome)["remedy"][0])


def _of_the_saved(result: Result, table: pl.DataFrame) -> pl.DataFrame:
    """Of several rules or recalibrations that were tried, the card is about the saved one."""
    saved = {key: name for key, name in saved_choice(result).items() if key in table}
    return table.filter(**saved) if saved else table


def _people(page: Page) -> list[Grid]:
    tables = page.result.tables
    columns: dict[str, Any] = {
        "Attribute": lambda row: "everyone" if row["attribute"] == OVERALL else row["attribute"],
        "Group": "group",
        "Rows": "n",
        "People": "people",
        "Share": lambda row: _percent(row["share"]),
        "Weighted share": lambda row: _percent(row["weighted_share"]),
        "Cases": _cases,
        "Censored": lambda row: cell(row.get("censored")),
        "Note": "note",
    }
    grids = [page.grid("By group", tables["sample"], columns)] if "sample" in tables else []
    if "sample_features" in tables:
        columns = {
            "Feature": "feature",
            "Value": "level",
            "Rows": "n",
            "Share": lambda row: _percent(row["share"]),
            "Mean (SD)": lambda row: (
                "" if row["sd"] is None else f"{row['mean']:g} ({row['sd']:g})"
            ),
        }
        grids.append(page.grid("By feature", tables["sample_features"], columns, folded=True))
    if "training" in tables:
        grids.append(page.plain_grid("Training and testing", tables["training"]))
    excluded = tables["excluded"].filter(attribute=OVERALL)
    columns = {"Outcome": "outcome"} if "outcome" in excluded else {}
    columns |= {"Reason": "reason", "Rows": "count"}
    return [*grids, page.grid("Rows left out", excluded, columns)]


def _results(page: Page) -> list[Grid]:
    result, grids = page.result, []
    if "answers" in result.tables:
        grids.append(page.plain_grid("Bias, its cause and its remedy", result.tables["answers"]))
    metrics = _of_the_saved(result, result.tables["metrics"])
    # A rate's own n is its denominator. The card gives the group's size.
    metrics = metrics.with_columns(pl.max("n").over(*page.keys_of(metrics), "attribute", "group"))
    for title, names in _MEASURES.items():
        own = metrics.filter(pl.col("metric").is_in(names))
        grids += [metrics_grid(page, f"{title}, with 95% intervals", own)] if len(own) else []
    for name, title in (("gaps", "Gaps between groups"), ("calibration_gaps", "Calibration")):
        if name in result.tables:
            judged = _of_the_saved(result, result.tables[name]).drop_nulls("verdict")
            grids += [gap_grid(page, title, judged)] if len(judged) else []
    return grids


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _cases(row: Row) -> str:
    if row["cases"] is None:
        return ""
    # With censoring, cases over rows is not the risk.
    plain = row["n"] and not row.get("censored")
    return f"{row['cases']:,}" + (f" ({row['cases'] / row['n']:.1%})" if plain else "")
