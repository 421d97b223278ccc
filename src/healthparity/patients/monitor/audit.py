"""The signals, beside an audit of all the rows so far whose verdicts hold at every look."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from healthparity.parity.audit import Analysis, Audit, Sentences
from healthparity.parity.groups import Grouping
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import gap_sentences
from healthparity.parity.wording.rounding import plural
from healthparity.patients.classifier.audit import classifier_audit
from healthparity.patients.criteria import Criterion
from healthparity.patients.monitor.changes import changes_of
from healthparity.patients.monitor.charts import Charts, Tuning
from healthparity.patients.monitor.findings import write_up
from healthparity.patients.monitor.stream import Stream
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.outcomes.interface import Measured
from healthparity.patients.saved import require_fixed_groups
from healthparity.patients.validation import with_context
from healthparity.runtime.options import FilePath
from healthparity.stats.design import Design
from healthparity.stats.sequential import widened, widening


@dataclass(frozen=True, kw_only=True)
class _SoFar(BinaryOutcome):
    """Its intervals are confidence sequences, and so `factor` times as wide."""

    factor: float

    def measure(self, groupings: Sequence[Grouping], design: Design) -> Iterator[Measured]:
        for measured in super().measure(groupings, design):
            yield Measured([widened(values, self.factor) for values in measured.estimates])


def _describe(gap: Gap) -> Sentences:
    lead, rest = gap_sentences(gap)
    return Sentences(f"in all rows so far, {lead}", rest)


def _without_advice(analysis: Analysis) -> Analysis:
    """Advice that rests on all the rows so far is wrong once they are known to have changed."""
    return replace(
        analysis,
        write_up=lambda verdicts: replace(analysis.write_up(verdicts), if_failed=[], next_steps=[]),
    )


def monitoring_audit(
    outcome: str, stream: Stream, tuning: Tuning, criterion: str | None, context: FilePath | None
) -> Audit:
    """With no threshold, all that can be judged is calibration."""
    for grouping in stream.everyone.groupings:
        require_fixed_groups(grouping, "A monitor")
    charts, calendar = Charts.of(stream, tuning), stream.calendar
    signals = write_up(stream, charts, changes_of(stream, charts), tuning)

    model, sample, case = stream.model_so_far, stream.so_far, stream.case_so_far
    rule = Criterion.of(
        criterion or ("calibration" if model.flagged is None and model.probability else None)
    )
    so_far = _SoFar(case, model, rule, factor=widening(stream.growth))
    audit = classifier_audit(outcome, {model.name: so_far}, sample, explained=True, not_risks=False)
    others = list(map(_without_advice, audit.analyses)) if signals.next_steps else audit.analyses
    promise = f"5% false alarms over {plural(tuning.span, calendar.every)}"
    about = {
        **audit.about,
        "Pending": f"{plural(int(stream.pending.sum()), 'further row')}",
        "Baseline": f"up to {calendar.until}" if calendar.until else "the risks as they are given",
        "Limit": f"{charts.limit:.3g}, {'as given' if tuning.limit else 'for ' + promise}, on odds "
        f"{tuning.odds_ratio:g} times higher or lower",
        "Gaps": "of all the rows so far, with intervals that hold at every look",
    }
    audit = replace(
        audit,
        title=f"Monitoring of {model.name} for {outcome}, by {calendar.every}",
        describe=_describe,
        analyses=[Analysis.untested(signals), *others],
        about=about,
    )
    return with_context(audit, context, sample, case)
