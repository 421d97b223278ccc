"""What a model needs besides its weights to go to a clinic: its questions, and its warnings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.audit import Analysis, Audit, WriteUp
from healthparity.parity.findings import Finding, note, warning
from healthparity.parity.result import Result
from healthparity.patients.context.file import Context
from healthparity.patients.context.sections import OutcomeText
from healthparity.patients.description import described_features, described_sample
from healthparity.patients.study.export.answers import any_of
from healthparity.patients.study.export.asking import asked
from healthparity.patients.study.export.model import Disease, ScreeningModel, StudyWarning
from healthparity.patients.study.export.questions import Question, inputs_table
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.terms import BinsTerm, CategoryTerm, Linear
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.tables.table import Table
from healthparity.tables.text import without_case_rule

# Above this share of rows with no decision, the study's figures are not those of the form.
_MANY_UNDECIDED = 0.05
_KINDS = {"exceeds": "gap", "below": "gap", "warning": "other"}
# These explain a gap that has its own finding, or are for the author alone.
_NOT_WARNINGS = ("diagnosis", "form-untranslated")


def for_clinic(audit: Audit, table: Table, context: Context, cohorts: Sequence[Patients]) -> Audit:
    """With an account of who was studied, and any model's questions as the context has them."""
    for one in cohorts:
        sample = described_sample(one.sample, one.case, one.outcome, one.testing)
        features = described_features(one.features.values(), one.outcome)
        write_up = WriteUp({"sample": sample, "sample_features": features})
        audit = audit.also_with(Analysis.untested(write_up))
    if not isinstance(model := audit.artifacts.get("model"), ScreeningModel):
        return audit
    for name in context.features:
        if without_case_rule(name) not in table.header and not table.has(name):
            raise InputError(
                f"{context.source}: [features.{name}] names no column of {table.name}.",
                suggestion(name, filter(None, table.header), "columns"),
            )
    for_cuts = {name for one in model.diseases if one.cut_by for name in one.cut_by.columns}
    described = {without_case_rule(name): i for i, name in enumerate(context.features)}

    def place(column: str) -> int:
        return described.get(without_case_rule(column), len(described))

    questions = {
        column: asked(column, default, table, context, cohorts[0], always=column in for_cuts)
        for column, default in sorted(model.questions.items(), key=lambda one: place(one[0]))
    }
    diseases = [_named(disease, questions, table, context) for disease in model.diseases]
    model = model.model_copy(
        update={"questions": questions, "diseases": diseases, "form": context.form}
    )
    findings = _undecided(model, table, cohorts) + _untranslated(context)
    audit = replace(audit, artifacts={**audit.artifacts, "model": model})
    return audit.also_with(
        Analysis.untested(WriteUp({"inputs": inputs_table(questions)}, findings))
    )


def with_warnings(result: Result) -> Result:
    """The same result, whose model now carries what the study found against it."""
    if isinstance(model := result.artifacts.get("model"), ScreeningModel):
        warnings = [
            StudyWarning.model_validate(
                {
                    "kind": "fault" if one.blocks and one.verdict == "warning" else kind,
                    "text": one.lead,
                    "outcome": one.parts.get("outcome"),
                }
            )
            for one in result.findings
            if (kind := "other" if one.code == "wrong-risks" else _KINDS.get(one.verdict))
            and (one.blocks or kind == "other")
            and one.code not in _NOT_WARNINGS
        ]
        result.artifacts["model"] = model.model_copy(update={"warnings": warnings})
    return result


def _named(
    disease: Disease, questions: dict[str, Question], table: Table, context: Context
) -> Disease:
    text = context.outcomes.get(disease.outcome, OutcomeText())
    name = text.name or table.variable_labels.get(disease.outcome) or None
    return disease.model_copy(
        update={
            "text": text.model_copy(update={"name": name}),
            "log_odds": _with_ranges(disease.log_odds, questions),
            "by_level": {k: _with_ranges(one, questions) for k, one in disease.by_level.items()},
        }
    )


def _with_ranges(linear: Linear, questions: dict[str, Question]) -> Linear:
    """A term's own range counts rows, and ten rows can be one patient's. A question's is safe."""
    terms = []
    for term in linear.terms:
        update: dict[str, object] = {}
        if not isinstance(term, CategoryTerm) and (usual := questions[term.name].usual):
            update = {"low": usual[0], "high": usual[1]}
        if isinstance(term, BinsTerm) and term.expected:
            update["expected"] = _with_ranges(term.expected, questions)
        terms.append(term.model_copy(update=update))
    return linear.model_copy(update={"terms": terms})


def _undecided(model: ScreeningModel, table: Table, cohorts: Sequence[Patients]) -> list[Finding]:
    used = np.zeros(len(table.frame), dtype=bool)
    for one in cohorts:
        used[one.sample.rows] = True
    stops = {reason: rows[used] for reason, rows in model.undecided(table).items()}
    if not (count := int(any_of(stops, used.sum()).sum())):
        return []
    counts = sorted(((int(rows.sum()), reason) for reason, rows in stops.items()), reverse=True)
    lead = (
        f"The exported model would give no decision for {count:,} of the study's {used.sum():,} "
        "rows, which its results include."
    )
    why = "; ".join(f"{reason} ({n:,})" for n, reason in counts[:3] if n)
    rest = (
        f"The reasons: {why}. Under [features] in --context, a question can be made optional, or "
        "given its range."
    )
    kind = warning if count > _MANY_UNDECIDED * used.sum() else note
    return [kind("undecided-rows", lead, rest, rows=count)]


def _untranslated(context: Context) -> list[Finding]:
    if not (keys := context.form.untranslated()):
        return []
    lead = (
        f"The form is in {quoted(context.form.language)}, but {len(keys)} of its texts are English."
    )
    return [warning("form-untranslated", lead, f"Under [form], give {listing(keys, 60)}.")]
