"""What every audit of a classifier measures and asks."""

from collections.abc import Sequence

from healthparity.parity.audit import Analysis, Audit, WriteUp
from healthparity.parity.wording.gaps import THE_MODEL
from healthparity.patients.classifier.findings import cannot_judge, like_percentages, nearly_risks
from healthparity.patients.classifier.model_comparison import comparison_analysis
from healthparity.patients.classifier.risks import risk_analysis
from healthparity.patients.criteria import Criterion
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.walk import audit_people
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import quoted

_IF_REVERSED = (
    "It was not flipped. Check --positive, and --lower-is-positive for a score or "
    "--predicted-positive for a decision."
)
_IF_ONE_SIDED = "Check that the threshold is on the scale of the score."
_FIND_THE_CAUSE = (
    "Where the cause is unclear, add --feature columns to see which differences between the groups "
    "go with a gap."
)


def classifier_audit(
    outcome: str,
    models: Sequence[Predictions],
    case: Bools,
    sample: Sample,
    criterion: Criterion,
    *,
    explained: bool,
    not_risks: bool,
    target: float | None,
) -> Audit:
    """`explained` says whether the cause of a gap is being looked for already, and `not_risks`
    whether the user has said that the scores are none.
    """
    curves = ("roc", "calibration")
    outcomes = {
        model.name: BinaryOutcome(
            case, model, criterion, curves, _IF_REVERSED, _IF_ONE_SIDED, target
        )
        for model in models
    }
    audit = audit_people(f"Audit of {' and '.join(outcomes)} for {outcome}", outcomes, sample)
    risks = risk_analysis(
        audit.families[0],
        "model",
        outcomes,
        dict.fromkeys(outcomes, sample),
        {name: quoted(name) if len(models) > 1 else THE_MODEL for name in outcomes},
        {} if explained else {"unclear": [_FIND_THE_CAUSE]},
    )
    spared = (
        [] if criterion.named or not_risks else nearly_risks(models) or like_percentages(models)
    )
    unjudged = cannot_judge(models, criterion) if sample.grouped or criterion.named else []
    audit = audit.also_with(
        Analysis.untested(
            WriteUp(
                findings=[*unjudged, *spared],
                caveats=[one.lead for one in spared[:1] if not one.blocks],
            )
        ),
        risks,
        Model="; ".join(model.described() for model in models),
        Criterion=criterion.described(risks=any(model.probability for model in models)),
    )
    if len(models) > 1:
        return audit.also_with(comparison_analysis(models, case, sample, criterion.judged()))
    return audit
