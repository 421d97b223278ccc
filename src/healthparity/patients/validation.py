"""What `--context` adds to an audit of people: its purpose, and an account of its sample."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.findings import unjudged
from healthparity.parity.metrics import metric
from healthparity.parity.wording.rounding import interval
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.context.file import read_context
from healthparity.patients.description import described_sample
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.options import FilePath


def with_context(
    audit: Audit,
    source: FilePath | None,
    sample: Sample,
    case: Bools | None,
    people: Iterable[pl.DataFrame] = (),
) -> Audit:
    """With the tables from which a model card is drawn, if there is a context.

    `people` describe the samples, where there are several.
    """
    if source is None:
        return audit
    context = read_context(source)
    described = pl.concat(list(people) or [described_sample(sample, case)])
    write_up = WriteUp({"context": context.table(), "sample": described})
    audit = audit.also_with(Analysis.untested(write_up))
    if sample.grouped:
        return audit
    about = {key: text for key, text in audit.about.items() if key != "Criterion"}
    return replace(audit, about=about).also_with(
        Analysis(_without_groups), Groups="none: this is a validation over everyone"
    )


def require_group(context: FilePath | None, group: Sequence[str], **comparing: object) -> None:
    """Only a validation with a context can do without, and not with an option that compares."""
    if group:
        return
    for name in (name for name, given in comparing.items() if given):
        raise InputError(f"--{name} needs groups to compare.", "Add --group with a column.")
    if context is None:
        raise InputError(
            "There is nothing to compare by.",
            "Add --group with a column, or --context for a validation over everyone.",
        )


def criterion_for(given: str | None, *, grouped: bool, risks: bool) -> str | None:
    """With no groups to compare, all that a criterion can judge is whether risks are right."""
    if not grouped and given not in (None, "calibration"):
        raise InputError(f"--criterion {given} compares groups.", "Add --group with a column.")
    return "calibration" if risks and not grouped else given


def _without_groups(verdicts: Verdicts) -> WriteUp:
    """The finding blocks a clear decision and a gate, both of which would speak of fairness."""
    lead = "No groups were compared, so this says nothing about fairness."
    step = "Add --group, such as sex or ethnicity, to see whether it serves each group as well."
    gaps = [gap for gap in verdicts.counted if gap.low is not None]
    story = []
    if gaps and all(gap.keys == gaps[0].keys and gap.verdict != "exceeds" for gap in gaps):
        figures = listing(
            f"{metric(gap.metric).label} is {shown(gap.metric, gap.estimate)} "
            f"{interval(gap.low, gap.high)}"
            for gap in gaps
        )
        found, state = {gap.verdict for gap in verdicts.counted}, "are not shown to be right"
        if found == {"within"}:
            state = "are right to within the margin"
        elif "differs" in found:
            state = "are off, perhaps by more than the margin"
        story = [f"Its risks {state}: {figures}, where 1 is ideal."]
    return WriteUp(findings=[unjudged("no-groups", lead, step)], story=story, next_steps=[step])
