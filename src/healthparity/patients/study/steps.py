"""The steps of a study. Each adds its tables and findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from healthparity.parity.compare import Margins, compare
from healthparity.parity.exclusions import exclusion_findings
from healthparity.parity.findings import Finding, by_gravity, data_steps, gap_findings, gap_sentence
from healthparity.parity.gate import gate
from healthparity.parity.groups import OVERALL
from healthparity.parity.measurement import Measurement, labelled, metrics_table
from healthparity.parity.result import Result
from healthparity.parity.vocabulary import CRITERIA, criterion_text
from healthparity.patients.classifier.causes import cause_findings, explain_gaps
from healthparity.patients.classifier.findings import DO_NOT_SIGN, overall_sentence, target_findings
from healthparity.patients.measures import Measures, restated
from healthparity.patients.predictions import Predictions
from healthparity.patients.study.appropriateness.checks import checks_table
from healthparity.patients.study.appropriateness.context import Context
from healthparity.patients.study.appropriateness.shift import population_shift
from healthparity.patients.study.bias.assessment import assess_bias
from healthparity.patients.study.export.deploy import deploy
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.comparison import (
    as_model,
    remedy_findings,
    remedy_table,
    unseen_levels,
)
from healthparity.patients.study.remedies.makers import Remedies, Remedy
from healthparity.patients.study.training.effects import odds_ratios
from healthparity.patients.study.training.fit import Recipe, train
from healthparity.patients.thresholds.cost import floor_findings
from healthparity.patients.thresholds.search import Goal
from healthparity.patients.usefulness import no_use
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.stats.prevalence import Prevalence
from healthparity.tables.table import Table


@dataclass
class Study:
    cohorts: Sequence[Patients]
    recipe: Recipe
    goal: Goal
    margins: Margins
    remedy: str
    context: Context
    targets: Mapping[str, Prevalence]
    findings: list[Finding] = field(default_factory=list)
    artifacts: dict[str, Any] = field(default_factory=dict)
    # Reasons why the gaps cannot pass a gate, however small they are.
    _doubts: list[Finding] = field(default_factory=list)
    _parts: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    @cached_property
    def _remedies(self) -> list[Remedies]:
        parts = (patients.training for patients in self.cohorts)
        return [
            Remedies(part, train(self.recipe, part), self.goal, self.margins.difference)
            for part in parts
        ]

    @cached_property
    def _chosen(self) -> list[Remedy]:
        return [remedies.make(self.remedy) for remedies in self._remedies]

    @property
    def _judged(self) -> list[str]:
        return [*CRITERIA[self.goal.criterion], "auc"]

    def _add(self, outcome: str | None, **tables: pl.DataFrame) -> None:
        for name, table in tables.items():
            self._parts.setdefault(name, []).append(
                table if outcome is None else labelled(table, outcome=outcome)
            )

    def check(self, target: Table | None) -> None:
        failures: dict[tuple[str, str], list[str]] = {}
        for patients, remedies in zip(self.cohorts, self._remedies, strict=True):
            shift, shift_checks = (
                population_shift(remedies.training, target) if target else (None, [])
            )
            checks = checks_table(
                patients, remedies.base, self.context.signs_for(patients.outcome), shift_checks
            )
            self._add(
                patients.outcome, checks=checks, **({} if shift is None else {"shift": shift})
            )
            for code, detail in checks.filter(status="failed").select("code", "detail").rows():
                failures.setdefault((code, detail), []).append(patients.outcome)
        for code in dict.fromkeys(code for code, _ in failures):
            (detail, outcomes), *others = (
                (text, names) for (other, text), names in failures.items() if other == code
            )
            more = f" The table of checks has {len(others)} more like it." * bool(others)
            grave = code in ("outcome-leak", "patient-on-both-sides", "unexpected-sign")
            self.findings.append(
                Finding(
                    f"The check {code} failed for {listing(outcomes)}: {detail}{more}",
                    "warning" if grave else "note",
                )
            )
        if unanswered := self.context.table().filter(answer="unanswered")["key"].to_list():
            self.findings.append(
                Finding(
                    f"The context leaves {listing(unanswered)} unanswered. Give it with --context."
                )
            )

    def train(self) -> None:
        """How the chosen model does on the held-out people."""
        measured: list[Measurement] = []
        for patients, remedy in zip(self.cohorts, self._chosen, strict=True):
            test, measures, learner = patients.test, Measures(), remedy.model.recipe.learner
            measures.add(model := as_model(remedy, test), test.case, test.sample, self._judged)
            measured += [
                replace(one, keys={"outcome": test.outcome}) for one in measures.measurements
            ]
            target = self.targets.get(test.outcome)
            metrics = metrics_table(
                [
                    *measures.measurements,
                    *(restated(measures.measurements, target) if target else []),
                ]
            )
            self.findings.append(
                Finding(
                    overall_sentence(
                        model,
                        metrics.filter(attribute=OVERALL),
                        "On held-out people, the model for",
                    )
                )
            )
            self.findings += target_findings(metrics, target.share) if target else []
            self._add(
                test.outcome,
                metrics=metrics.drop("model"),
                calibration=measures.curves()["calibration"].drop("model"),
            )
            first = test.sample.groupings[0].attribute
            self.findings += floor_findings(
                f"the {test.outcome} model", first, metrics, self.goal.min_sensitivity
            )
            self.findings += unseen_levels(remedy, test)
            self._doubts += patients.sample.doubts()
            self._doubts += no_use(f"On held-out people, the {test.outcome} model", metrics)
            sizes = {
                "n_train": len(patients) - len(test),
                "n_test": len(test),
                "cases_train": int(patients.case.sum() - test.case.sum()),
                "cases_test": int(test.case.sum()),
            }
            tuned = {
                "c": learner.c if learner.estimator is None else None,
                "case_weight": learner.case_weight,
            }
            self._add(test.outcome, training=pl.DataFrame([sizes | tuned]))
            if learner.estimator is None:
                self._add(test.outcome, odds_ratios=odds_ratios(remedy.model, patients.training))
        self._add(None, gaps=(gaps := compare(measured, self.margins)))
        self.findings += gap_findings(
            gaps, lambda gap: gap_sentence(gap, f"the {gap['outcome']} model")
        )

    def bias(self, refits: int, size: int | None) -> None:
        tables, findings = assess_bias(self.recipe, self.cohorts, refits, size)
        self._add(None, **tables)
        self.findings += findings

    def cause(self) -> None:
        """On everyone, each scored by a model that did not see them, before any remedy."""
        models, measured = [], []
        for patients, remedies in zip(self.cohorts, self._remedies, strict=True):
            log_odds = remedies.base.log_odds(patients.features)
            log_odds[~patients.testing] = remedies.base.cross_validated
            models.append(
                Predictions(patients.outcome, log_odds, None, log_odds >= remedies.none().cuts[0])
            )
            (measures := Measures()).add(models[-1], patients.case, patients.sample, self._judged)
            measured += measures.measurements
        gaps = compare(measured, self.margins)
        for patients, model in zip(self.cohorts, models, strict=True):
            tables = explain_gaps(
                model,
                patients.case,
                list(patients.features.values()),
                patients.sample,
                gaps.filter(model=model.name),
            )
            self._add(patients.outcome, **tables)
            self.findings += cause_findings(tables["causes"], f"{patients.outcome} ")

    def remedies(self) -> None:
        for patients, remedies in zip(self.cohorts, self._remedies, strict=True):
            self._add(None, remedies=(table := remedy_table(remedies, patients.test, self.margins)))
            self.findings += remedy_findings(table)

    def deploy(self, missing: Sequence[str]) -> None:
        chosen = [
            (remedies.training, remedy)
            for remedies, remedy in zip(self._remedies, self._chosen, strict=True)
        ]
        self.artifacts = deploy(chosen, self.targets, missing)
        for disease in self.artifacts["model"].diseases:
            cuts = disease.cutoffs.thresholds or {"all": disease.cutoffs.threshold}
            about = {"remedy": self.remedy, "attribute": disease.cutoffs.attribute or OVERALL}
            shares = {
                "training_prevalence": disease.training_prevalence,
                "prevalence": disease.prevalence,
            }
            self._add(
                disease.outcome,
                deployment=pl.DataFrame(
                    {**about, "group": group, "threshold": cut, **shares}
                    for group, cut in cuts.items()
                ),
            )
        if self.targets:
            assume(
                "The shift to the target prevalence takes cases and non-cases to look there "
                "as they do here."
            )
        attributes = [grouping.attribute for grouping in self.cohorts[0].sample.groupings]
        used = [
            name
            for i, name in enumerate(attributes)
            if any(r.uses(name) or (not i and len(r.cuts) > 1) for r in self._chosen)
        ]
        if used:
            self.findings.append(
                Finding(
                    f"The exported model needs {listing(map(quoted, used))} to make a "
                    "decision. Check that the law allows it.",
                    "warning",
                )
            )

    def result(self, require: str | None) -> Result:
        self._add(None, context=self.context.table())
        for patients in self.cohorts:
            self._add(patients.outcome, excluded=patients.sample.excluded)
            self.findings += exclusion_findings(
                patients.sample.excluded, len(patients), f"rows for {patients.outcome}"
            )
        tables = {
            name: pl.concat(parts, how="diagonal_relaxed") for name, parts in self._parts.items()
        }
        if require and "gaps" not in tables:
            raise InputError(f"--require {require} has no gap to judge.", "Add --step train.")
        learner, gaps = self.recipe.learner, tables.get("gaps")
        kind = (
            "L2 logistic regression"
            if learner.estimator is None
            else type(learner.estimator).__name__
        )
        about = {
            **self.cohorts[0].sample.about,
            "Model": f"{kind} on "
            f"{listing(dict.fromkeys(c for spec in self.recipe.specs for c in spec.columns), 40)}",
            "Imbalance": learner.imbalance.replace("-", " "),
            "Criterion": criterion_text(self.goal.criterion),
            "Remedy": self.remedy,
        }
        return Result(
            title="Pre-deployment study of "
            f"{listing(patients.outcome for patients in self.cohorts)}",
            findings=by_gravity(self._doubts + self.findings),
            tables=tables,
            about=about if gaps is None else about | {"Margin": self.margins.described(gaps)},
            next_steps=self._next_steps() + ([] if gaps is None else data_steps(gaps)),
            artifacts=self.artifacts,
            passed=None if gaps is None else gate(gaps, require, self._doubts),
        )

    def _next_steps(self) -> list[str]:
        steps = []
        if any(finding.verdict == "warning" for finding in self.findings):
            steps.append("Mend what the warnings name before you trust any other figure.")
        if any(finding.verdict == "exceeds" for finding in self.findings):
            steps.append(DO_NOT_SIGN)
        if "remedies" in self._parts:
            steps.append("Compare the remedies, and export one with --remedy.")
        if not self.targets:
            steps.append(
                "Give the clinic's prevalence with --prevalence, so that the risks suit it."
            )
        if self.artifacts:
            steps.append(
                "Read model_card.html, and test the model on the clinic's own patients before it "
                "is used."
            )
        return steps
