"""What every audit of a classifier measures and asks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.audit import Analysis, Audit, WriteUp
from healthparity.parity.wording.gaps import THE_MODEL
from healthparity.patients.classifier.findings import cannot_judge, like_percentages, nearly_risks
from healthparity.patients.classifier.model_comparison import comparison_analysis
from healthparity.patients.classifier.reclassification import reclassification_analysis
from healthparity.patients.classifier.risks import risk_analysis
from healthparity.patients.criteria import Criterion
from healthparity.patients.events import Events
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.outcomes.survival import Cohort, SurvivalOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.walk import Walk, audit_of, audit_people
from healthparity.runtime.errors import listing, quoted
from healthparity.tables.binary import Binary

_IF_REVERSED = (
    "It was not flipped. Check --positive, and --lower-is-positive for a score or "
    "--predicted-positive for a decision."
)
_IF_ONE_SIDED = "Check that the threshold is on the scale of the score."
_FIND_THE_CAUSE = (
    "Where the cause is unclear, add --feature columns to see which differences between the groups "
    "go with a gap."
)


def outcome_of(
    truth: Binary,
    model: Predictions,
    sample: Sample,
    criterion: Criterion,
    target: float | None = None,
) -> BinaryOutcome:
    """`truth` and `model` are of all the table's rows."""
    # Each row's number picks it faster than a mask does.
    rows = sample.rows if isinstance(sample.rows, slice) else np.flatnonzero(sample.rows)
    curves = ("roc", "calibration")
    plain = (truth.yes[rows], model.take(rows), criterion, curves, _IF_REVERSED, _IF_ONE_SIDED)
    if not (isinstance(truth, Events) and sample.cohort):
        return BinaryOutcome(*plain, target)
    whole = sample.cohort.rows
    cohort = Cohort(truth.yes[whole], truth.time[whole], truth.horizon, model.take(whole))
    return SurvivalOutcome(*plain, target, cohort=cohort)


def classifier_audit(
    outcome: str,
    outcomes: Mapping[str, BinaryOutcome],
    sample: Sample,
    *,
    explained: bool,
    not_risks: bool,
) -> Audit:
    """Of some models, by name, for one outcome. `explained` says whether the cause of a gap is
    being looked for already, and `not_risks` whether the user has said that the scores are none.
    """
    first, models = next(iter(outcomes.values())), [one.model for one in outcomes.values()]
    audit = _with_risks(
        audit_people(f"Audit of {' and '.join(outcomes)} for {outcome}", outcomes, sample),
        "model",
        outcomes,
        dict.fromkeys(outcomes, sample),
        {name: quoted(name) if len(models) > 1 else THE_MODEL for name in outcomes},
        {} if explained else {"unclear": [_FIND_THE_CAUSE]},
        not_risks=not_risks,
    )
    if len(models) > 1:
        audit = audit.also_with(
            comparison_analysis(
                audit.families[0], models, first.case, sample, first.criterion.judged()
            ),
            reclassification_analysis(models, first.case, sample),
        )
    return audit


def findings_audit(
    outcomes: Mapping[str, BinaryOutcome], samples: Mapping[str, Sample], *, not_risks: bool
) -> Audit:
    """Of several outcomes, by name. Each has its own model, and all the rows that have both."""
    walks = {name: Walk.of(one, samples[name], {"outcome": name}) for name, one in outcomes.items()}
    subjects = {name: f"the model for {quoted(name)}" for name in outcomes}
    accounts = [sample.analysis(name, samples.values()) for name, sample in samples.items()]
    audit = audit_of(f"Audit for {listing(outcomes)}", "outcome", walks, subjects, accounts)
    if len(data := {one.about["Data"] for one in samples.values()}) > 1:
        each = (f"{one.n_rows:,} rows for {quoted(name)}" for name, one in samples.items())
        data = {f"{next(iter(samples.values())).source}: {listing(each, len(samples))}"}
    audit = replace(audit, about={**audit.about, "Data": data.pop()})
    return _with_risks(audit, "outcome", outcomes, samples, subjects, {}, not_risks=not_risks)


def _with_risks(
    audit: Audit,
    key: str,
    outcomes: Mapping[str, BinaryOutcome],
    samples: Mapping[str, Sample],
    subjects: Mapping[str, str],
    steps_for: Mapping[str, Sequence[str]],
    *,
    not_risks: bool,
) -> Audit:
    """With the cause of each gap, and whatever the criterion asks of a model that it lacks."""
    models = [one.model for one in outcomes.values()]
    criterion, grouped = (
        next(iter(outcomes.values())).criterion,
        next(iter(samples.values())).grouped,
    )
    spared = (
        [] if criterion.named or not_risks else nearly_risks(models) or like_percentages(models)
    )
    unjudged = cannot_judge(models, criterion) if grouped or criterion.named else []
    return audit.also_with(
        Analysis.untested(
            WriteUp(
                findings=[*unjudged, *spared],
                caveats=[one.lead for one in spared[:1] if not one.blocks],
            )
        ),
        risk_analysis(audit.families[0], key, outcomes, samples, subjects, steps_for),
        Model="; ".join(model.described() for model in models),
        Criterion=criterion.described(risks=any(model.probability for model in models)),
    )
