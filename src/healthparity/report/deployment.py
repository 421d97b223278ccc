"""The files that go to a clinic: the model, its card, and the screening form."""

import json

import polars as pl

from healthparity.parity.result import Result
from healthparity.patients.saved import Saved
from healthparity.patients.study.export.model import ScreeningModel
from healthparity.report.html import render
from healthparity.report.page import Page
from healthparity.report.sections.gaps import gap_grid, metrics_grid

_ON_THE_CARD = [
    "prevalence",
    "sensitivity",
    "specificity",
    "ppv",
    "auc",
    "observed_expected",
    "ppv_target",
    "npv_target",
]


def deployment_files(result: Result) -> dict[str, str]:
    """A user's own estimator has a card and no more: only a pickle could hold it."""
    files = {
        f"{name}.json": saved.to_json()
        for name, saved in result.artifacts.items()
        if isinstance(saved, Saved) and "estimator" not in result.artifacts
    }
    if result.kind == "study" and "deployment" in result.tables:
        page, tables, model = Page(result), result.tables, result.artifacts.get("model")
        context = dict(tables["context"].select("question", "answer").rows())
        failed = tables["checks"].filter(status="failed") if "checks" in tables else None
        files["model_card.html"] = render(
            "card.html",
            result=result,
            context=context,
            failed=None if failed is None else failed.select("outcome", "code", "detail").rows(),
            grids=[
                page.plain_grid("Data", tables["training"]),
                metrics_grid(
                    page,
                    "Results by group, on held-out people",
                    tables["metrics"].filter(pl.col("metric").is_in(_ON_THE_CARD)),
                ),
                gap_grid(
                    page, "Gaps under the chosen criterion", tables["gaps"].drop_nulls("verdict")
                ),
                page.plain_grid("Cut-offs on the risk", tables["deployment"]),
            ],
        )
        if "model.json" in files and isinstance(model, ScreeningModel):
            inputs = [term.model_dump(mode="json") for term in model.inputs()]
            files["form.html"] = render(
                "form.html", context=context, model=json.loads(files["model.json"]), inputs=inputs
            )
    return files
