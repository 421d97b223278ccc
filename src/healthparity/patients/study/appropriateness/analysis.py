"""The checks of every outcome, as one table and a finding for each kind that fails."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import polars as pl

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.findings import Finding, doubt, note, warning
from healthparity.parity.measurement import labelled
from healthparity.patients.context.file import Context
from healthparity.patients.study.appropriateness import checks
from healthparity.patients.study.appropriateness.checks import Check
from healthparity.patients.study.appropriateness.shift import Shift
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import Trained
from healthparity.runtime.errors import listing
from healthparity.tables.table import Table

_GRAVE = {"outcome-leak": doubt, "patient-on-both-sides": doubt, "unexpected-sign": warning}
_CONSEQUENCES = {
    "outcome-leak": ": a feature gives the outcome away, so the results may be too good to be true",
    "patient-on-both-sides": ": the model seems to be tested on people whom it was trained on",
}
_NO_TARGET = Check(
    "population-shift", "not applicable", "No sample of the target population was given."
)
_COLUMNS = dict.fromkeys(("code", "status", "feature", "detail"), pl.String)


def appropriateness_analysis(
    cohorts: Sequence[Patients], models: Sequence[Trained], context: Context, target: Table | None
) -> Analysis:
    """`models` are those before any remedy, one for each cohort."""
    missing = [checks.missingness(patients) for patients in cohorts]
    shifts = [Shift.of(patients.training, target) if target else None for patients in cohorts]

    def write_up(verdicts: Verdicts) -> WriteUp:
        made, shift_tables = {}, []
        for patients, model, family, shift in zip(cohorts, models, missing, shifts, strict=True):
            of_shift, training = [_NO_TARGET], patients.training
            if shift:
                table, of_shift = shift.write_up(verdicts.of[shift.family])
                shift_tables.append(labelled(table, outcome=patients.outcome))
            made[patients.outcome] = [
                *checks.class_sizes(training, len(model.encoding.labels())),
                *checks.leaks(patients),
                *checks.uneven_missingness(verdicts.of[family]),
                *checks.proxies(training),
                *checks.unexpected_signs(model, context.signs_for(patients.outcome)),
                *of_shift,
            ]
        tables = {
            "checks": pl.concat(
                labelled(pl.DataFrame(map(asdict, own), _COLUMNS), outcome=outcome)
                for outcome, own in made.items()
            )
        }
        if shift_tables:
            tables["shift"] = pl.concat(shift_tables)
        findings = _failures(made)
        if unanswered := listing(context.unanswered()):
            lead = f"The context leaves {unanswered} unanswered."
            findings.append(note("context-unanswered", lead, "Give it with --context."))
        return WriteUp(tables, findings)

    return Analysis(write_up, [*missing, *(shift.family for shift in shifts if shift)])


def leak_analysis(cohorts: Sequence[Patients]) -> Analysis:
    """For a model that is judged without the other checks."""
    made = {patients.outcome: checks.leaks(patients) for patients in cohorts}
    return Analysis.untested(WriteUp(findings=_failures(made)))


def _failures(made: Mapping[str, Sequence[Check]]) -> list[Finding]:
    by_code: dict[str, dict[str, list[str]]] = {}
    for outcome, own in made.items():
        for check in (check for check in own if check.status == "failed"):
            by_code.setdefault(check.code, {}).setdefault(check.detail, []).append(outcome)
    findings = []
    for code, details in by_code.items():
        (detail, outcomes), *others = details.items()
        more = f" The table of checks has {len(others)} more like it." if others else ""
        lead = f"The check {code} failed for {listing(outcomes)}{_CONSEQUENCES.get(code, '')}."
        findings.append(_GRAVE.get(code, note)("check-failed", lead, detail + more, check=code))
    return findings
