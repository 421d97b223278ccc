"""The files for a clinic or a committee: a model or rule, its card, checklist and form."""

from healthparity.parity.result import Result
from healthparity.patients.context.file import QUESTIONS
from healthparity.patients.saved import Saved
from healthparity.patients.study.export.model import ScreeningModel
from healthparity.report.card.checklist import checklist_html
from healthparity.report.card.evidence import Facts
from healthparity.report.card.page import card_html
from healthparity.report.form import form_html


def deployment_files(result: Result) -> dict[str, str]:
    """A user's own estimator has a card and no more: only a pickle could hold it."""
    files = {
        f"{name}.json": saved.to_json()
        for name, saved in result.artifacts.items()
        if isinstance(saved, Saved) and "estimator" not in result.artifacts
    }
    if ("deployment" if result.kind == "study" else "context") in result.tables:
        files["model_card.html"] = card_html(result)
        files["checklist.html"] = checklist_html(result)
    if "model.json" in files and isinstance(model := result.artifacts["model"], ScreeningModel):
        answers = Facts(result).answers
        files["form.html"] = form_html(model, {k: answers[k] for k in QUESTIONS if k in answers})
    return files
