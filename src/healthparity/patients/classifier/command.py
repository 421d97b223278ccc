"""`audit classifier`: compare a model's scores or decisions across groups of people."""

from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, Le

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.options import Columns, Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Feature = Annotated[
    Columns,
    Option(
        "A column that may account for a gap. Repeat it for more.",
        "Looking further",
        list[str],
        "column",
    ),
]
Bootstrap = Annotated[
    Annotated[int, Ge(2), Le(100_000)] | None,
    Option("Also check the intervals with this many bootstrap replicates.", "Looking further"),
]
Search = Annotated[
    Columns,
    Option(
        "A column to search for a badly served subgroup. Repeat it for more.",
        "Looking further",
        list[str],
        "column",
    ),
]
Similar = Annotated[
    Columns,
    Option(
        "A column on which similar people should get the same decision. Repeat it for more.",
        "Looking further",
        list[str],
        "column",
    ),
]


@command("audit classifier")
def audit_classifier(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    group: common.Group = (),
    positive: people.Positive = (),
    negative: people.Negative = (),
    score: people.Score = (),
    threshold: people.Threshold = (),
    lower_is_positive: people.LowerIsPositive = False,
    probability: people.Probability = None,
    prediction: people.Prediction = (),
    predicted_positive: people.PredictedPositive = (),
    context: people.Context = None,
    reference: common.Reference = (),
    by: common.By = None,
    smallest_group: people.SmallestGroup = 10,
    criterion: people.Criterion = None,
    margin: common.Margin = None,
    ratio_margin: common.RatioMargin = None,
    floor: common.Floor = (),
    require: common.Require = None,
    weight: people.Weight = None,
    cluster: people.Cluster = None,
    strata: people.Strata = None,
    prevalence: people.Prevalence = (),
    adjust: people.Adjust = (),
    feature: Feature = (),
    search: Search = (),
    similar: Similar = (),
    bootstrap: Bootstrap = None,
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
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.parity.specs import columns_named
    from healthparity.patients.adjusted import with_adjusted
    from healthparity.patients.classifier.audit import classifier_audit
    from healthparity.patients.classifier.bootstrap import bootstrap_analysis
    from healthparity.patients.classifier.causes import cause_analysis
    from healthparity.patients.classifier.consistency import with_consistency
    from healthparity.patients.classifier.subgroups import subgroup_analysis
    from healthparity.patients.criteria import Criterion
    from healthparity.patients.features import read_features
    from healthparity.patients.outcomes.binary import BinaryOutcome
    from healthparity.patients.predictions import read_models
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.target import for_this_sample, prevalences, with_target
    from healthparity.patients.validation import criterion_for, require_group, with_context
    from healthparity.tables.binary import binary
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    standard = Standard.of(margin, ratio_margin, common.listed(floor), require)
    conventions = Conventions(
        sheet, common.listed(missing), decimal, negative=common.listed(negative)
    )
    request = Request(data, conventions)
    outcome_column = request.one(outcome, "outcome")
    scores = request.many(score, "score")
    predictions = request.many(prediction, "prediction")
    sampling = SampleColumns(
        request, group, reference, weight, cluster, strata, by, needs_group=False
    )
    searched, alike = request.many(search, "search"), request.many(similar, "similar")
    features, adjusted = request.many(feature, "feature"), request.many(adjust, "adjust")
    require_group(
        context, sampling.groups, adjust=adjusted, feature=features, search=searched, similar=alike
    )
    request.perhaps(columns_named(features + adjusted + searched + alike))
    target = prevalences(common.listed(prevalence), [outcome_column]).get(outcome_column)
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
    sample = sampling.sample(table, lacking, truth)
    case, models = truth.yes[sample.rows], [model.take(sample.rows) for model in models]

    if target:
        models = [for_this_sample(model, case, sample.design, target.share) for model in models]

    risks = all(model.probability for model in models)
    rule = Criterion.of(criterion_for(criterion, grouped=sample.grouped, risks=risks))
    audit = classifier_audit(
        outcome_column,
        models,
        case,
        sample,
        rule,
        explained=bool(features),
        not_risks=probability is False,
        target=target.share if target else None,
    )
    if target:
        audit = with_target(audit, models, target)
    if adjusted:
        outcomes = {model.name: BinaryOutcome(case, model, rule) for model in models}
        audit = with_adjusted(audit, outcomes, read_features(table, adjusted, sample.rows), sample)
    if features:
        described = read_features(table, features, sample.rows)
        audit = audit.also_with(cause_analysis(audit.families[0], models, case, described, sample))
    if searched:
        described = read_features(table, searched, sample.rows)
        audit = audit.also_with(
            subgroup_analysis(models, case, described, rule, sample.design, seed)
        )
    if alike:
        audit = with_consistency(
            audit, models, read_features(table, alike, sample.rows), sample, seed
        )
    if bootstrap:
        audit = audit.also_with(bootstrap_analysis(models, case, sample, bootstrap, seed))
    return conclude(with_context(audit, context, sample, case), standard)
