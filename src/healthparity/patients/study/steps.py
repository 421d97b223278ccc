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
from healthparity.parity.measurement import Measurement, labelled
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import gap_sentences
from healthparity.patients.classifier.causes import cause_analysis
from healthparity.patients.classifier.risks import risk_analysis
from healthparity.patients.context.file import Context
from healthparity.patients.criteria import Criterion
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.study.appropriateness.analysis import appropriateness_analysis
from healthparity.patients.study.bias.assessment import bias_analysis
from healthparity.patients.study.export.deploy import deploy
from healthparity.patients.study.export.model import Disease
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.comparison import on_held_out, remedy_analyses
from healthparity.patients.study.remedies.makers import Remedies, Remedy
from healthparity.patients.study.training.effects import odds_ratios
from healthparity.patients.study.training.fit import Recipe, train
from healthparity.patients.target import restated, target_analysis
from healthparity.patients.thresholds.findings import least_sensitivity_findings
from healthparity.patients.thresholds.search import Goal
from healthparity.patients.walk import Walk
from healthparity.runtime.errors import listing, quoted
from healthparity.runtime.record import assume
from healthparity.stats.prevalence import Prevalence
from healthparity.tables.table import Table


@dataclass
class Study:
    """One cohort for each outcome, and how their models are made and judged."""

    cohorts: Sequence[Patients]
    recipe: Recipe
    goal: Goal
    criterion: Criterion
    margin: float
    remedy: str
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
                "Remedy": self.remedy,
            },
            by=sample.by,
        )

    def check(self, target: Table | None) -> Analysis:
        """Whether the data suit the model."""
        models = [remedies.base for remedies in self._remedies]
        return appropriateness_analysis(self.cohorts, models, self.context, target)

    def train(self, audit: Audit) -> Audit:
        """How the chosen model does on the held-out people. Its gaps are those that are judged."""
        measurements: list[Measurement] = []
        outcomes, samples, analyses = {}, {}, []
        for patients, remedy in zip(self.cohorts, self._chosen, strict=True):
            test, subject = patients.test, f"the {patients.outcome} model"
            outcome = replace(on_held_out(remedy, test, self.criterion), curves=["calibration"])
            walk = Walk.of(outcome, test.sample, {"outcome": test.outcome})
            outcomes[test.outcome], samples[test.outcome] = outcome, test.sample
            measurements += walk.measurements
            first = test.sample.groupings[0].attribute
            findings = least_sensitivity_findings(
                subject, walk.measurements, first, self.goal.min_sensitivity
            )
            fit = WriteUp(
                _training_tables(patients, remedy), findings + _unseen_levels(remedy, test)
            )
            analyses += [walk.analysis(subject, "on held-out people"), Analysis.untested(fit)]
            if target := self.targets.get(test.outcome):
                at_target = restated(
                    walk.measurements, target, _exported_cut(patients, remedy, target)
                )
                audit = audit.also_measuring(at_target)
                analyses.append(target_analysis(at_target, "outcome", target.share))
        family = Family(measurements, "always")
        subjects = {name: f"the {name} model" for name in outcomes}
        risks = risk_analysis(family, "outcome", outcomes, samples, subjects)
        return replace(audit, families=[family], analyses=[risks, *audit.analyses, *analyses])

    def bias(self, refits: int, size: int | None) -> Analysis:
        """Systematic bias, told from sampling bias."""
        return bias_analysis(self.recipe, self.cohorts, refits, size)

    def cause(self) -> list[Analysis]:
        """On everyone, each scored by a model that did not see them, before any remedy."""
        models = []
        measurements: list[Measurement] = []
        for patients, remedies in zip(self.cohorts, self._remedies, strict=True):
            log_odds = remedies.base.log_odds(patients.features)
            log_odds[~patients.testing] = remedies.base.cross_validated
            flagged = log_odds >= remedies.none().cuts[0]
            models.append(Predictions(patients.outcome, log_odds, None, flagged))
            outcome = BinaryOutcome(patients.case, models[-1], self.criterion)
            everyone = replace(patients.sample, by=None)
            measurements += Walk.of(outcome, everyone, {"outcome": patients.outcome}).measurements
        family = Family(measurements)
        return [
            cause_analysis(
                family, [model], one.case, list(one.features.values()), one.sample, "outcome"
            )
            for one, model in zip(self.cohorts, models, strict=True)
        ]

    def remedies(self) -> list[Analysis]:
        """Every remedy, on the same held-out people, and the one that is recommended."""
        return remedy_analyses(self._remedies, [one.test for one in self.cohorts], self.criterion)

    def deploy(self, audit: Audit, missing: Sequence[str]) -> Audit:
        """With the chosen model as its artifact."""
        pairs = zip(self._remedies, self._chosen, strict=True)
        artifacts = deploy([(one.training, remedy) for one, remedy in pairs], self.targets, missing)
        if self.targets:
            assume(
                "The shift to the target prevalence takes cases and non-cases to look there "
                "as they do here."
            )
        cutoffs = [_cutoffs_table(disease, self.remedy) for disease in artifacts["model"].diseases]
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
    def _remedies(self) -> list[Remedies]:
        parts = (patients.training for patients in self.cohorts)
        return [Remedies(part, train(self.recipe, part), self.goal, self.margin) for part in parts]

    @cached_property
    def _chosen(self) -> list[Remedy]:
        return [remedies.make(self.remedy) for remedies in self._remedies]

    def _needs_attributes(self) -> list[Finding]:
        attributes = [grouping.attribute for grouping in self.cohorts[0].sample.groupings]
        used = listing(
            quoted(name)
            for i, name in enumerate(attributes)
            if any(r.uses(name) or (not i and len(r.cuts) > 1) for r in self._chosen)
        )
        lead = f"The exported model needs {used} to make a decision."
        return [warning("needs-attribute", lead, "Check that the law allows it.")] if used else []


def _exported_cut(patients: Patients, remedy: Remedy, target: Prevalence) -> float | None:
    """The one cut-off, if there is one, as a risk at the target prevalence."""
    shift = logit(target.share) - logit(patients.case[~patients.testing].mean())
    risk = float(expit(remedy.cuts[0] + shift))
    return risk if len(remedy.cuts) == 1 and 0 < risk < 1 else None


def _training_tables(patients: Patients, remedy: Remedy) -> dict[str, pl.DataFrame]:
    learner, tested = remedy.model.recipe.learner, patients.testing
    row = {
        "n_train": int((~tested).sum()),
        "n_test": int(tested.sum()),
        "cases_train": int(patients.case[~tested].sum()),
        "cases_test": int(patients.case[tested].sum()),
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
