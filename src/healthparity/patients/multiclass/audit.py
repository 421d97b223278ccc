"""What an audit of several classes judges, and what it says of itself."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from healthparity.parity.audit import Analysis, Audit
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.classes import CLASS
from healthparity.parity.pairs import testable
from healthparity.patients.multiclass import findings
from healthparity.patients.outcomes.classes import ClassOutcome
from healthparity.patients.sample import Sample
from healthparity.patients.walk import audit_people
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume

# Every two cells of an attribute's tables have a covariance, which comes to 200 MB at this many.
_MOST_CELLS = 5000


def multiclass_audit(column: str, outcomes: Mapping[str, ClassOutcome], sample: Sample) -> Audit:
    """`outcomes` are by model."""
    first = next(iter(outcomes.values()))
    most = _MOST_CELLS // len(first.names) ** 2
    for grouping in (one for one in sample.groupings if one.n_groups > most):
        raise InputError(
            f"{quoted(grouping.attribute)} has {grouping.n_groups} groups, and with "
            f"{len(first.names)} classes there can be at most {most}.",
            "Merge some groups or some classes.",
        )
    title = f"Audit of {listing(outcomes)} for {column}"
    about = {"Model": listing(map(quoted, outcomes)), "Classes": ", ".join(first.names)}
    grades = first.names if first.graded else ()
    for most_severe in grades[-1:]:
        # No data can show that the order is the wrong way round, so it goes where all will read it.
        title += f", where {most_severe} is the most severe"
        about["Classes"] += ", from the least severe to the most; kappa has quadratic weights"
        assume(
            f"By --order, {quoted(most_severe)} is the most severe class, so under-triage is "
            f"an error towards {quoted(first.names[0])}. If that is wrong, reverse --order."
        )
    if first.scores:
        about["AUC"] = "each class against each other class, averaged (Hand and Till, 2001)"
    audit = audit_people(title, outcomes, sample)
    (family,) = audit.families
    assert audit.describe
    return replace(
        audit,
        families=[replace(family, measurements=list(map(_comparable, family.measurements)))],
        describe=partial(findings.class_sentences, audit.describe, outcomes, sample),
    ).also_with(Analysis(partial(findings.write_up, family.measurements, grades)), **about)


def _comparable(measured: Measurement) -> Measurement:
    """A mean over classes is not judged where a rare class leaves no gap in it to test.

    That class's own gap is inconclusive, so nothing is cleared by this.
    """
    if measured.keys[CLASS] is not None:
        return measured
    judged = [
        values.metric
        for values in measured.estimates
        if values.metric in measured.judged
        if len(groups := testable(measured, values)) > 1 and measured.grouping.reference in groups
    ]
    return replace(measured, judged=judged)
