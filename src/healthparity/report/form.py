"""The screening form: one page that holds a model, and needs no network."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from healthparity.patients.context.words import WORDS
from healthparity.patients.study.export.groups import Attribute
from healthparity.patients.study.export.model import ScreeningModel
from healthparity.patients.study.training.terms import OTHER
from healthparity.report.html import render
from healthparity.tables.binary import yes_or_no


def form_html(model: ScreeningModel, purpose: Mapping[str, str]) -> str:
    """`purpose` has the context's answers, by their keys."""
    # In a page that runs from right to left, English would have its numbers and stops reordered.
    english = "\u2066{}\u2069" if model.form.runs == "rtl" else "{}"
    words = {key: english.format(text) for key, text in WORDS.items()} | model.form.words
    names = {one.outcome: one.text.name or one.outcome for one in model.diseases}
    # Lists keep their order in JavaScript, where an object puts the keys that are numbers first.
    questions = [
        {
            **question.model_dump(mode="json"),
            "column": column,
            "answers": _worded(question.answers, words),
            "other_units": [
                [unit, one.times, one.plus] for unit, one in question.other_units.items()
            ],
        }
        for column, question in model.questions.items()
    ]
    diseases = [
        {
            **json.loads(disease.model_dump_json(), object_hook=_listed_weights),
            "name": names[disease.outcome],
            "columns": disease.columns(),
            "inputs": list(disease.inputs()),
            "split": _attribute(disease.split),
            "cut_by": _attribute(disease.cut_by),
        }
        for disease in model.diseases
    ]
    warnings = [one.model_dump() for one in model.warnings]
    return render(
        "form.html",
        title=words["title"].replace("{outcomes}", ", ".join(names.values())),
        form=model.form,
        words=words,
        purpose=purpose,
        warnings=model.warnings,
        content={
            "questions": questions,
            "diseases": diseases,
            "warnings": warnings,
            "words": words,
        },
    )


def _worded(answers: Mapping[str, str | None], words: Mapping[str, str]) -> list[tuple[str, str]]:
    plain = len(answers) == 2 and set(map(yes_or_no, answers)) == {True, False}
    usual = {value: words["yes" if yes_or_no(value) else "no"] for value in answers if plain}
    # 0 and 1 can as well be male and female, so the codes stay in sight.
    usual |= {value: f"{text} ({value})" for value, text in usual.items() if value.isdigit()}
    usual[OTHER] = words["other"]
    return [(value, text or usual.get(value, value)) for value, text in answers.items()]


def _listed_weights(part: dict[str, object]) -> dict[str, object]:
    weights = part.get("weights")
    if isinstance(weights, dict) and isinstance(part.get("kind"), str):
        return part | {"weights": list(weights.items())}
    return part


def _attribute(attribute: Attribute | None) -> dict[str, object] | None:
    return asdict(attribute) if attribute else None
