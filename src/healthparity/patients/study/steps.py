"""The steps of a study. Each adds its analyses to the audit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl
from scipy.special import expit, logit

from healthparity.parity.audit import Analysis, Audit, WriteUp
from healthparity.parity.findings import Finding, warning
from healthparity.parity.recommendation import NONE
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import gap_sentences
from healthparity.patients.classifier.causes import cause_analysis
from healthparity.patients.classifier.risks import risk_analysis
from healthparity.patients.context.file import Context
from healthparity.patients.criteria import Criterion
from healthparity.patients.study.answers import answers_analysis
from healthparity.patients.study.appropriateness.analysis import (
    appropriateness_analysis,
    leak_analysis,
)
from healthparity.patients.study.bias.assessment import BiasAssessment
from healthparity.patients.study.cohorts import Testing
from healthparity.patients.study.export.deploy import cutoffs_table, deploy
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.choice import Choice
from healthparity.patients.study.remedies.comparison import RemedyComparison
from healthparity.patients.study.remedies.remedy import Remedy
from healthparity.patients.study.training.account import training_write_up
from healthparity.patients.study.training.fit import Recipe
from healthparity.patients.study.validation import Tried, Validation
from healthparity.patients.target import restated, target_analysis
from healthparity.patients.thresholds.findings import least_sensitivity_findings
from healthparity.patients.thresholds.search import Goal
from healthparity.patients.walk import Walk
from healthparity.runtime.errors import listing, quoted
from healthparity.runtime.record import assume
from healthparity.stats.prevalence import Prevalence
from healthparity.tables.table import Table

_STEPS = {"miscalibration": ["Mend the wrong risks: compare the remedies, such as recalibrate."]}


@dataclass
class Study:
    """One cohort for each outcome, and how their models are made and judged."""

    cohorts: Sequence[Patients]
    testing: Testing
    recipe: Recipe
    goal: Goal
    criterion: Criterion
    margin: float
    choices: Mapping[str, Choice]
    context: Context
    targets: Mapping[str, Prevalence]

    def run(
        self,
        steps: Collection[str],
        target: Table | None,
        refits: int,
        train_size: int | None,
        missing: Sequence[str],
    ) -> Audit:
        """The audit that these steps make."""
        audit = self._start()
        if "appropriateness" in steps:
            models = [one.base for one in self._validations]
            checks = appropriateness_analysis(self.cohorts, models, self.context, target)
            audit = audit.also_with(checks)
        elif "train" in steps:
            audit = audit.also_with(leak_analysis(self.cohorts))
        if "train" in steps:
            audit = self._train(audit)
        bias = remedies = None
        if "bias" in steps:
            mended = [outcome for outcome, choice in self.choices.items() if choice.name != NONE]
            bias = BiasAssessment(self.recipe, self.cohorts, refits, train_size, mended)
        if "remedies" in steps:
            remedies = RemedyComparison(self._validations, self.choices, self.testing.site)
        if bias and remedies:
            audit = audit.also_with(answers_analysis(bias, remedies))
        audit = audit.also_with(*(step.analysis() for step in (bias, remedies) if step))
        if "cause" in steps:
            audit = audit.also_with(*self._cause())
        return self._deploy(audit, missing) if "deploy" in steps else audit

    def _start(self) -> Audit:
        learner, sample = self.recipe.learner, self.cohorts[0].sample
        own = learner.users_own
        columns = dict.fromkeys(column for spec in self.recipe.specs for column in spec.columns)
        steps = ["Give the clinic's prevalence with --prevalence, so that the risks suit it."]
        context = WriteUp(
            {"context": self.context.table()}, next_steps=[] if self.targets else steps
        )
        samples = [one.sample for one in self.cohorts]
        return Audit(
            f"Pre-deployment study of {listing(patients.outcome for patients in self.cohorts)}",
            ["outcome", "remedy"],
            describe=lambda gap: gap_sentences(gap, f"the {gap.keys['outcome']} model"),
            analyses=[
                *(one.sample.analysis(one.outcome, samples) for one in self.cohorts),
                Analysis.untested(context),
            ],
            about={
                **sample.about,
                "Model": f"{type(learner.estimator).__name__ if own else 'L2 logistic regression'} "
                f"on {listing(columns, 40)}",
                "Imbalance": learner.imbalance.replace("-", " "),
                "Criterion": self.criterion.described(risks=True),
                "Validation": self.testing.described(self.cohorts[0]),
                "Remedy": self._remedies_in_words(),
            },
            by=sample.by,
        )

    def _train(self, audit: Audit) -> Audit:
        """How the chosen model does on people it did not see. Its gaps are the judged ones."""
        analyses = []
        for patients, tried, walk in zip(self.cohorts, self._chosen, self._walks, strict=True):
            subject, remedy = f"the {patients.outcome} model", tried.remedy
            findings = [
                finding
                for grouping in patients.sample.groupings
                for finding in least_sensitivity_findings(
                    subject, walk.measurements, grouping.attribute, self.goal.min_sensitivity
                )
            ]
            fit = training_write_up(patients, remedy.model)
            fit = replace(fit, findings=[*findings, *fit.findings])
            analyses += [walk.analysis(subject, "on people it did not see"), Analysis.untested(fit)]
            if target := self.targets.get(patients.outcome):
                at_target = restated(
                    walk.measurements, target, _exported_cut(patients, remedy, target)
                )
                audit = audit.also_measuring(at_target)
                analyses.append(target_analysis(at_target, "outcome", target.share))
        outcomes = {tried.outcome.model.name: tried.outcome for tried in self._chosen}
        samples = {patients.outcome: patients.test.sample for patients in self.cohorts}
        subjects = {name: f"the {name} model" for name in outcomes}
        risks = risk_analysis(self._family, "outcome", outcomes, samples, subjects, _STEPS)
        return replace(audit, families=[self._family], analyses=[risks, *audit.analyses, *analyses])

    def _cause(self) -> list[Analysis]:
        """Of the very gaps that are judged."""
        tests = (patients.test for patients in self.cohorts)
        return [
            cause_analysis(
                self._family,
                [tried.outcome.model],
                test.case,
                list(test.features.values()),
                test.sample,
                "outcome",
            )
            for test, tried in zip(tests, self._chosen, strict=True)
        ]

    def _deploy(self, audit: Audit, missing: Sequence[str]) -> Audit:
        """With the chosen model as its artifact."""
        pairs = zip(self.cohorts, self._chosen, strict=True)
        chosen = [(patients.training, tried.remedy) for patients, tried in pairs]
        artifacts = deploy(chosen, self.targets, missing)
        if self.targets:
            assume(
                "The shift to the target prevalence takes cases and non-cases to look there "
                "as they do here."
            )
        cutoffs = [
            cutoffs_table(disease, self.choices[disease.outcome].name)
            for disease in artifacts["model"].diseases
        ]
        write_up = WriteUp(
            {"deployment": pl.concat(cutoffs, how="diagonal_relaxed")},
            self._needs_attributes(),
            next_steps=[
                "Read model_card.html, and test the model on the clinic's own patients before it "
                "is used."
            ],
        )
        return replace(audit, artifacts=artifacts).also_with(Analysis.untested(write_up))

    @cached_property
    def _validations(self) -> list[Validation]:
        settings = self.recipe, self.goal, self.criterion, self.margin
        seed = self.recipe.learner.seed
        return [Validation(one, self.testing.repeats(one, seed), *settings) for one in self.cohorts]

    @cached_property
    def _chosen(self) -> list[Tried]:
        return [one.tried(self.choices[one.patients.outcome]) for one in self._validations]

    @cached_property
    def _walks(self) -> list[Walk]:
        return [
            Walk.of(
                replace(tried.outcome, curves=["calibration"]),
                patients.test.sample,
                {"outcome": patients.outcome},
            )
            for patients, tried in zip(self.cohorts, self._chosen, strict=True)
        ]

    @cached_property
    def _family(self) -> Family:
        return Family([one for walk in self._walks for one in walk.measurements], "always")

    def _remedies_in_words(self) -> str:
        groupings = self.cohorts[0].sample.groupings
        each = {
            outcome: name if name == NONE else f"{name} by {groupings[attribute].attribute}"
            for outcome, (name, attribute) in self.choices.items()
        }
        if len(set(each.values())) == 1:
            return each.popitem()[1]
        return "; ".join(f"{outcome}: {text}" for outcome, text in each.items())

    def _needs_attributes(self) -> list[Finding]:
        sample = self.cohorts[0].sample
        needed = dict.fromkeys(name for one in self._chosen for name in one.remedy.needs(sample))
        used = listing(map(quoted, needed))
        lead = f"The exported model needs {used} to make a decision."
        return [warning("needs-attribute", lead, "Check that the law allows it.")] if used else []


def _exported_cut(patients: Patients, remedy: Remedy, target: Prevalence) -> float | None:
    """The one cut-off, if there is one, as a risk at the target prevalence."""
    shift = logit(target.share) - logit(patients.training.prevalence)
    risk = float(expit(remedy.cuts[0] + shift))
    return risk if len(remedy.cuts) == 1 and 0 < risk < 1 else None
