"""From the columns that were named to an audit: of one outcome, of several, or of none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.audit import Audit
from healthparity.patients.classifier.audit import classifier_audit, findings_audit, outcome_of
from healthparity.patients.classifier.further import Further
from healthparity.patients.classifier.ignored_times import ignored_follow_up
from healthparity.patients.classifier.reclassification import audit_without_outcome
from healthparity.patients.criteria import Criterion
from healthparity.patients.description import described_sample
from healthparity.patients.events import Events, TimeColumn
from healthparity.patients.predictions import ModelColumns, Predictions
from healthparity.patients.sample_columns import SampleColumns
from healthparity.patients.target import for_this_sample, prevalences, with_target
from healthparity.patients.validation import criterion_for, with_context
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import FilePath
from healthparity.tables.binary import Binary
from healthparity.tables.request import Request


@dataclass(frozen=True)
class Run:
    """All that `audit classifier` has asked of its table."""

    request: Request
    models: ModelColumns
    sampling: SampleColumns
    timed: TimeColumn
    positive: Sequence[str]
    criterion: str | None
    context: FilePath | None

    def one(self, column: str, prevalence: Sequence[str], further: Further) -> Audit:
        """Every model for one outcome."""
        target = prevalences(prevalence, [column]).get(column)
        table, share = self.request.read(), target.share if target else None
        truth = self.timed.outcome(table, column, self.positive)
        models, lacking = self.models.read(table, truth)
        sample = self.sampling.sample(table, lacking, truth, models)
        rule = self._criterion(models)
        if share:
            case = truth.yes[sample.rows]
            models = [for_this_sample(model, case, sample, share) for model in models]
        outcomes = {model.name: outcome_of(truth, model, sample, rule, share) for model in models}
        if isinstance(truth, Events):
            title, ignored = f"{column} at a horizon of {truth.horizon:g}", []
        else:
            title, ignored = column, [ignored_follow_up(table, truth, self.request.asked_for)]
        if not further.reads_columns:  # A large table's text is a third of the memory in use.
            table = replace(table, frame=table.frame.clear())
        audit = classifier_audit(
            title,
            outcomes,
            sample,
            explained=bool(further.feature),
            not_risks=self.models.probability is False,
        )
        # Its warning goes before all that it would overturn.
        audit = replace(audit, analyses=[*ignored, *audit.analyses])
        if target:
            audit = with_target(audit, [one.model for one in outcomes.values()], target)
        audit = further.added_to(audit, table, outcomes, sample)
        return with_context(audit, self.context, sample, outcomes[models[0].name].case)

    def several(self, columns: Sequence[str]) -> Audit:
        """A model for each outcome. A row that lacks one outcome still counts for the others."""
        if len(self.models) != len(columns) or (self.models.scores and self.models.predictions):
            raise InputError(
                f"There are {len(columns)} outcomes, {len(self.models.scores)} score(s) and "
                f"{len(self.models.predictions)} prediction(s).",
                "Give each --outcome its --score, or each its --prediction, in the same order.",
            )
        table, read, samples = self.request.read(), {}, {}
        for column, own in zip(columns, self.models.each(), strict=True):
            truth = self.timed.outcome(table, column, self.positive)
            (model,), lacking = own.read(table, truth)
            read[column], samples[column] = (
                (truth, model),
                self.sampling.sample(table, lacking, truth, [model]),
            )
        rule = self._criterion([model for _, model in read.values()])
        outcomes = {name: outcome_of(*read[name], samples[name], rule) for name in columns}
        audit = findings_audit(outcomes, samples, not_risks=self.models.probability is False)
        people = (described_sample(samples[name], outcomes[name].case, name) for name in columns)
        return with_context(audit, self.context, samples[columns[0]], None, people)

    def without_outcome(self) -> Audit:
        """Who is reclassified."""
        table = self.request.read()
        unknown = np.zeros(len(table.frame), dtype=bool)
        scores = replace(self.models, probability=False)
        models, lacking = scores.read(table, Binary(unknown, unknown, {}))
        sample = self.sampling.sample(table, lacking)
        audit = audit_without_outcome(
            [one.take(sample.rows) for one in models], sample, self.criterion
        )
        return with_context(audit, self.context, sample, None)

    def _criterion(self, models: Sequence[Predictions]) -> Criterion:
        risks, grouped = all(one.probability for one in models), bool(self.sampling.groups)
        return Criterion.of(criterion_for(self.criterion, grouped=grouped, risks=risks))
