"""`recalibrate`: risks that are right in each group, if new rows show that a change helps."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Column, Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Score = Annotated[
    Column, Option("The column of risks, or of other scores.", "Model", str, "column")
]
Threshold = Annotated[
    float | None,
    Option(
        "The cut-off in use now. Recalibrated risks are cut at the risk that it stands for.",
        "Model",
    ),
]
Remedy = Annotated[
    Literal["none", "shared", "per-group", "multi-attribute"] | None,
    Option("Which becomes recalibration.json. The default is the recommended one.", "Model"),
]


@command("recalibrate")
def recalibrate(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    score: Score,
    group: common.Group = (),
    positive: people.Positive = (),
    negative: people.Negative = (),
    threshold: Threshold = None,
    lower_is_positive: people.LowerIsPositive = False,
    remedy: Remedy = None,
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
    sheet: common.Sheet = None,
    missing: common.Missing = (),
    decimal: common.Decimal = None,
    out: common.Out = None,
    figures: common.Figures = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
) -> "Result":
    """Make a model's risks right in each group, if that helps.

    This tries no change, one curve for everyone, one for each group of the first --group, and one
    over every --group at once. Each is measured on rows that it did not see, and the simplest that
    is as good as any is exported for predict.

    Example:
        healthparity recalibrate scores.csv --outcome copd --score risk --threshold 0.2
            --group race_ethnicity --group sex --out recalibrated
    """
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.patients.criteria import Criterion
    from healthparity.patients.events import TimeColumn
    from healthparity.patients.predictions import ModelColumns
    from healthparity.patients.recalibrate.audit import recalibration_audit
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.validation import criterion_for, require_group, with_context
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    if threshold is None and criterion not in (None, "calibration"):
        raise InputError(f"--criterion {criterion} is about decisions.", "Add --threshold.")
    standard = Standard.of(margin, ratio_margin, common.listed(floor), require)
    conventions = Conventions(
        sheet, common.listed(missing), decimal, negative=common.listed(negative)
    )
    request = Request(data, conventions)
    outcome_column = request.one(outcome, "outcome")
    score_column = request.one(score, "score")
    sampling = SampleColumns(
        request, group, reference, weight, cluster, strata, by, needs_group=False
    )
    require_group(context, sampling.groups, remedy=remedy in ("per-group", "multi-attribute"))
    judged = criterion_for(criterion, grouped=bool(sampling.groups), risks=True)
    timed = TimeColumn(request, time, horizon, common.listed(competing))
    table = request.read()
    truth = timed.outcome(table, outcome_column, common.listed(positive))
    starting = [] if threshold is None else [threshold]
    columns = ModelColumns([score_column], (), starting, (), lower_is_positive)
    (model,), lacking = columns.read(table, truth)
    as_risks = replace(model, probability=True)
    sample = sampling.sample(table, lacking, truth, [as_risks])
    audit = recalibration_audit(
        model.take(sample.rows),
        truth.yes[sample.rows],
        sample,
        Criterion.of("calibration" if threshold is None else judged),
        seed=seed,
        saved=remedy,
        missing=common.listed(missing),
    )
    audit = with_context(audit, context, sample, truth.yes[sample.rows])
    return conclude(audit, standard)
