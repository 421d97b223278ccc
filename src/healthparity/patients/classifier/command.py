"""`audit classifier`: compare a model's scores or decisions across groups of people."""

from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, Le

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError, MissingColumnError
from healthparity.runtime.options import Columns, Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Outcome = Annotated[
    Columns,
    Option(
        "The column of true results. Repeat it for several findings, each with its --score and "
        "--threshold in the same order. Without it, two models show who is reclassified.",
        "Data",
        list[str],
        "column",
        usually_one=True,
    ),
]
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
    outcome: Outcome = (),
    group: common.Group = (),
    positive: people.Positive = (),
    negative: people.Negative = (),
    score: people.Score = (),
    threshold: people.Threshold = (),
    lower_is_positive: people.LowerIsPositive = False,
    probability: people.Probability = None,
    prediction: people.Prediction = (),
    predicted_positive: people.PredictedPositive = (),
    time: people.Time = None,
    horizon: people.Horizon = None,
    competing: people.Competing = (),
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
    from healthparity.patients.classifier.further import Further
    from healthparity.patients.classifier.ignored_times import may_be_follow_up
    from healthparity.patients.classifier.run import Run
    from healthparity.patients.events import TimeColumn
    from healthparity.patients.predictions import ModelColumns
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.validation import require_group
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    standard = Standard.of(margin, ratio_margin, common.listed(floor), require)
    conventions = Conventions(
        sheet, common.listed(missing), decimal, negative=common.listed(negative)
    )
    request = Request(data, conventions)
    outcomes = request.several(outcome, "outcome")
    models = ModelColumns(
        request.many(score, "score", repeats=len(outcomes) > 1),
        request.many(prediction, "prediction", repeats=len(outcomes) > 1),
        common.listed(threshold),
        common.listed(predicted_positive),
        lower_is_positive,
        probability,
    )
    if not outcomes and len(models) < 2:
        raise MissingColumnError(
            "--outcome is needed.", "Add it, or a second model to see who is reclassified."
        )
    sampling = SampleColumns(
        request, group, reference, weight, cluster, strata, by, needs_group=False
    )
    columns = {"adjust": adjust, "feature": feature, "search": search, "similar": similar}
    named = {flag: request.many(given, flag) for flag, given in columns.items()}
    require_group(context, sampling.groups, **named)
    request.perhaps(columns_named([spec for specs in named.values() for spec in specs]))
    timed = TimeColumn(request, time, horizon, common.listed(competing))
    if len(outcomes) != 1:
        alone = {**named, "bootstrap": bootstrap, "prevalence": prevalence, "time": timed.name}
        for flag in (flag for flag, given in alone.items() if given):
            raise InputError(
                f"--{flag} needs exactly one --outcome.", "Audit one at a time for that."
            )
    elif timed.name is None:
        request.perhaps_any(may_be_follow_up)
    run = Run(request, models, sampling, timed, common.listed(positive), criterion, context)
    if len(outcomes) == 1:
        further = Further(**named, bootstrap=bootstrap, seed=seed)
        return conclude(run.one(outcomes[0], common.listed(prevalence), further), standard)
    return conclude(run.several(outcomes) if outcomes else run.without_outcome(), standard)
