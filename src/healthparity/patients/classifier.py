"""`audit classifier`: compare a model's scores or decisions across groups of people."""

from typing import TYPE_CHECKING, Annotated

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.options import Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Probability = Annotated[
    bool | None,
    Option("Whether the score is a risk. By default, one that lies in 0 to 1 is.", "Model"),
]


@command("audit classifier")
def audit_classifier(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    group: common.Group,
    positive: people.Positive = (),
    score: people.Score = (),
    threshold: people.Threshold = (),
    lower_is_positive: people.LowerIsPositive = False,
    probability: Probability = None,
    prediction: people.Prediction = (),
    predicted_positive: people.PredictedPositive = (),
    reference: common.Reference = (),
    criterion: people.Criterion = "equalized-odds",
    margin: common.Margin = None,
    ratio_margin: common.RatioMargin = None,
    require: common.Require = None,
    weight: people.Weight = None,
    cluster: people.Cluster = None,
    strata: people.Strata = None,
    sheet: common.Sheet = None,
    missing: common.Missing = (),
    decimal: common.Decimal = None,
    out: common.Out = None,
    figures: common.Figures = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
) -> "Result":
    """Compare a model's scores or decisions across groups of people.

    Each group gets its rates and AUC with 95% intervals. Each gap from the reference group that
    the criterion covers gets a verdict: exceeds, differs, within or inconclusive.

    Example:
        healthparity audit classifier scores.csv --outcome copd --score risk --threshold 0.19
            --group sex --group race_ethnicity --reference race_ethnicity=White --out copd-audit
    """
    from healthparity.parity.compare import Margins, compare
    from healthparity.parity.exclusions import exclusion_findings
    from healthparity.parity.findings import data_steps
    from healthparity.parity.gate import gate
    from healthparity.parity.measurement import metrics_table
    from healthparity.parity.result import Result
    from healthparity.patients import classifier_findings as words
    from healthparity.patients.measures import Measures
    from healthparity.patients.models import read_models
    from healthparity.patients.sample import SampleColumns
    from healthparity.tables.binary import binary
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    request = Request(data, Conventions(sheet, common.listed(missing), decimal))
    outcome_column = request.one(outcome, "outcome")
    scores, predictions = request.many(score, "score"), request.many(prediction, "prediction")
    sampling = SampleColumns(request, group, reference, weight, cluster, strata)
    table = request.read()

    truth = binary(table, outcome_column, common.listed(positive))
    models, lacking = read_models(
        table,
        scores,
        predictions,
        truth,
        thresholds=common.listed(threshold),
        predicted_positive=common.listed(predicted_positive),
        lower_is_positive=lower_is_positive,
        probability=probability,
    )
    sample = sampling.sample(table, {"missing outcome": ~truth.known, **lacking})
    case, models = truth.yes[sample.rows], [model.take(sample.rows) for model in models]

    judged, measures = words.judged_metrics(models, criterion, require), Measures()
    for model in models:
        measures.add(model, case, sample, judged)
    margins = Margins.of(margin, ratio_margin)
    metrics, gaps = metrics_table(measures.measurements), compare(measures.measurements, margins)

    return Result(
        title=f"Audit of {' and '.join(model.name for model in models)} for {outcome_column}",
        findings=[
            *words.classifier_findings(models, criterion, metrics, gaps),
            *exclusion_findings(sample.excluded, sample.size, "rows"),
        ],
        tables={"metrics": metrics, "gaps": gaps, **measures.curves(), "excluded": sample.excluded},
        about={
            **sample.about,
            "Model": "; ".join(model.described() for model in models),
            "Criterion": criterion.replace("-", " "),
            "Margin": margins.described(gaps),
        },
        next_steps=words.next_steps(gaps, models) + data_steps(gaps),
        passed=gate(gaps, require),
    )
