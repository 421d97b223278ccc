"""A classifier audit as it grows: the gaps first, then whatever else was asked for."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.compare import Margins, compare
from healthparity.parity.exclusions import exclusion_findings
from healthparity.parity.findings import Finding, by_gravity, data_steps
from healthparity.parity.gate import gate
from healthparity.parity.measurement import Measurement, labelled, metrics_table
from healthparity.parity.result import Result
from healthparity.parity.vocabulary import criterion_text
from healthparity.patients.classifier import findings as words
from healthparity.patients.classifier.causes import cause_findings, explain_gaps
from healthparity.patients.classifier.consistency import consistency, consistency_findings
from healthparity.patients.classifier.model_comparison import compare_models, comparison_findings
from healthparity.patients.classifier.subgroups import search_subgroups, subgroup_findings
from healthparity.patients.features import Feature
from healthparity.patients.measures import Measures, restated
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError
from healthparity.stats.prevalence import Prevalence


class ClassifierAudit:
    def __init__(
        self,
        models: Sequence[Predictions],
        case: Bools,
        sample: Sample,
        criterion: str,
        margins: Margins,
        require: str | None,
    ) -> None:
        self.models, self.case, self.sample = models, case, sample
        self.criterion, self.margins, self.require = criterion, margins, require
        self.judged, self.measures = words.judged_metrics(models, criterion, require), Measures()
        for model in models:
            self.measures.add(model, case, sample, self.judged)
        metrics = metrics_table(self.measures.measurements)
        gaps = compare(self.measures.measurements, margins)
        self.tables = {"metrics": metrics, "gaps": gaps}
        self.findings: list[Finding] = words.classifier_findings(models, criterion, metrics, gaps)
        if len(models) > 1:
            self.tables["comparisons"] = compare_models(models, case, sample, self.judged)
            self.findings += comparison_findings(self.tables["comparisons"])

    def restate(self, prevalence: Prevalence) -> None:
        if not (at_target := restated(self.measures.measurements, prevalence)):
            raise InputError(
                "--prevalence restates what decisions come to, and there are none yet.",
                "Add --threshold.",
            )
        self.findings += words.target_findings(self._add_metrics(at_target), prevalence.share)

    def explain(self, features: Sequence[Feature]) -> None:
        parts = []
        for model in self.models:
            tables = explain_gaps(
                model,
                self.case,
                features,
                self.sample,
                self.tables["gaps"].filter(model=model.name),
            )
            parts.append(
                {name: labelled(table, model=model.name) for name, table in tables.items()}
            )
            self.findings += cause_findings(
                tables["causes"], f"{model.name}'s " * (len(self.models) > 1)
            )
        self.tables |= {name: pl.concat(part[name] for part in parts) for name in parts[0]}

    def search(self, features: Sequence[Feature], seed: int) -> None:
        found = search_subgroups(
            self.models, self.case, features, self.judged, self.sample.design, self.margins, seed
        )
        self.tables["subgroups"] = found
        self.findings += subgroup_findings(found, len(self.models) > 1)

    def check_consistency(self, features: Sequence[Feature], seed: int) -> None:
        self.findings += consistency_findings(
            self._add_metrics(consistency(self.models, features, self.sample, seed))
        )

    def result(self, title: str) -> Result:
        gaps, sample = self.tables["gaps"], self.sample
        return Result(
            title=title,
            findings=by_gravity(self.findings + sample.doubts())
            + exclusion_findings(sample.excluded, sample.n_rows, "rows"),
            tables={**self.tables, **self.measures.curves(), "excluded": sample.excluded},
            about={
                **sample.about,
                "Model": "; ".join(model.described() for model in self.models),
                "Criterion": criterion_text(self.criterion),
                "Margin": self.margins.described(gaps),
            },
            next_steps=words.next_steps(gaps, self.models, explained="causes" in self.tables)
            + data_steps(gaps),
            passed=self._passed(),
        )

    def _passed(self) -> bool | None:
        if self.require is None:
            return None
        if (
            "subgroups" in self.tables
            and "exceeds" in self.tables["subgroups"].filter("confirmed")["verdict"]
        ):
            return False
        doubts = self.sample.doubts() + words.doubts(self.tables["metrics"])
        return gate(self.tables["gaps"], self.require, doubts)

    def _add_metrics(self, measurements: Sequence[Measurement]) -> pl.DataFrame:
        added = metrics_table(measurements)
        self.tables["metrics"] = pl.concat([self.tables["metrics"], added])
        return added
