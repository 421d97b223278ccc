"""The steps of a study. Each adds its analyses to the audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit, logit

from healthparity.parity.audit import Analysis, Audit, WriteUp
from healthparity.parity.findings import Finding, warning
from healthparity.parity.groups import OVERALL
from healthparity.parity.measurement import labelled
from healthparity.parity.recommendation import NONE
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import gap_sentences
from healthparity.patients.classifier.causes import cause_analysis
from healthparity.patients.classifier.risks import risk_analysis
from healthparity.patients.context.file import Context
from healthparity.patients.criteria import Criterion
from healthparity.patients.study.appropriateness.analysis import appropriateness_analysis
from healthparity.patients.study.bias.assessment import BiasAssessment
from healthparity.patients.study.export.deploy import deploy
from healthparity.patients.study.export.model import Disease
from healthparity.patients.study.patients import Patients, Testing
from healthparity.patients.study.remedies.choice import Choice
from healthparity.patients.study.remedies.comparison import RemedyComparison
from healthparity.patients.study.remedies.makers import Remedy
from healthparity.patients.study.training.effects import odds_ratios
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

    def start(self) -> Audit:
        """The audit before any step."""
        learner, sample = self.recipe.learner, self.cohorts[0].sample
        own = learner.estimator is not None
        columns = dict.fromkeys(column for spec in self.recipe.specs for column in spec.columns)
        steps = ["Give the clinic's prevalence with --prevalence, so that the risks suit it."]
        context = WriteUp(
            {"context": self.context.table()}, next_steps=[] if self.targets else steps
        )
        return Audit(
            f"Pre-deployment study of {listing(patients.outcome for patients in self.cohorts)}",
            ["outcome", "remedy"],
            describe=lambda gap: gap_sentences(gap, f"the {gap.keys['outcome']} model"),
            analyses=[
                *(patients.sample.analysis(patients.outcome) for patients in self.cohorts),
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

    def check(self, target: Table | None) -> Analysis:
        """Whether the data suit the model."""
        models = [one.base for one in self._validations]
        return appropriateness_analysis(self.cohorts, models, self.context, target)

    def train(self, audit: Audit) -> Audit:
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
            findings += _unseen_levels(remedy, patients.test)
            fit = WriteUp(_training_tables(patients, remedy), findings)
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

    def bias(self, refits: int, size: int | None) -> BiasAssessment:
        """Systematic bias, told from sampling bias."""
        mended = [outcome for outcome, choice in self.choices.items() if choice.name != NONE]
        return BiasAssessment(self.recipe, self.cohorts, refits, size, mended)

    def cause(self) -> list[Analysis]:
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

    def remedies(self) -> RemedyComparison:
        """Every remedy, on the same people, and the one that is recommended."""
        return RemedyComparison(self._validations, self.choices, self.testing.site)

    def deploy(self, audit: Audit, missing: Sequence[str]) -> Audit:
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
            _cutoffs_table(disease, self.choices[disease.outcome].name)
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


def _training_tables(patients: Patients, remedy: Remedy) -> dict[str, pl.DataFrame]:
    learner, training, test = remedy.model.recipe.learner, patients.training, patients.test
    row = {
        "n_train": len(training),
        "n_test": len(test),
        "cases_train": int(training.case.sum()),
        "cases_test": int(test.case.sum()),
        "folds": len(np.unique(test.folds)),
        "c": learner.c if learner.estimator is None else None,
        "case_weight": learner.case_weight,
    }
    tables = {"training": pl.DataFrame([row])}
    if learner.estimator is None:
        tables["odds_ratios"] = odds_ratios(remedy.model, patients.training)
    return {name: labelled(table, outcome=patients.outcome) for name, table in tables.items()}


def _unseen_levels(remedy: Remedy, test: Patients) -> list[Finding]:
    findings = []
    for term in remedy.model.encoding.terms:
        if term.kind == "category" and not term.takes_others:
            feature = test.features[term.name]
            new = [i for i, level in enumerate(feature.levels or ()) if level not in term.weights]
            if rows := int(np.isin(feature.values, new).sum()):
                lead = (
                    f"{rows:,} held-out rows have a value of {quoted(term.name)} that training "
                    "never saw."
                )
                rest = (
                    "Here they are scored as its commonest value; the exported model refuses such "
                    "rows."
                )
                findings.append(warning("unseen-level", lead, rest, feature=term.name, rows=rows))
    return findings


def _cutoffs_table(disease: Disease, remedy: str) -> pl.DataFrame:
    cuts: Mapping[str, float | None] = disease.cutoffs.thresholds or {
        "all": disease.cutoffs.threshold
    }
    return pl.DataFrame(
        {
            "outcome": disease.outcome,
            "remedy": remedy,
            "attribute": disease.cutoffs.attribute or OVERALL,
            "group": group,
            "threshold": cut,
            "training_prevalence": disease.training_prevalence,
            "prevalence": disease.prevalence,
        }
        for group, cut in cuts.items()
    )
