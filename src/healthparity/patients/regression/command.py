"""`audit regression`: compare a continuous prediction's errors across groups of people."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from annotated_types import Gt, Lt

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Column, Columns, Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Prediction = Annotated[
    Columns,
    Option("A column of predictions. Repeat it for more models.", "Model", list[str], "column"),
]
Score = Annotated[Columns, Option("The same as --prediction.", "Model", list[str], "column")]
Need = Annotated[
    Column | None,
    Option(
        "A column of real need, where higher is more, to compare at the same prediction.",
        "Data",
        str | None,
        "column",
    ),
]
Margin = Annotated[
    Annotated[float, Gt(0)] | None,
    Option(
        "The largest tolerable gap in bias, in the outcome's units. The default is a tenth "
        "of its standard deviation.",
        "Verdicts",
    ),
]
Threshold = Annotated[
    float | None,
    Option(
        "A clinical threshold: an outcome at or above it is a true event. Each group gets the "
        "share of those that the device hides.",
        "Device",
    ),
]
DeviceThreshold = Annotated[
    float | None,
    Option("The reading at which the device shows an event, if not --threshold.", "Device"),
]
LowerIsPositive = Annotated[
    bool | None,
    Option(
        "Events are at or below the threshold, as for oxygen saturation. If most rows would be "
        "events, you are asked which side you mean.",
        "Device",
    ),
]
RateMargin = Annotated[
    Annotated[float, Gt(0), Lt(1)] | None,
    Option(
        "The largest tolerable gap in the share of events hidden. The default is 0.05, which "
        "is 5 points.",
        "Device",
    ),
]


@command("audit regression")
def audit_regression(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    group: common.Group = (),
    prediction: Prediction = (),
    score: Score = (),
    need: Need = None,
    threshold: Threshold = None,
    device_threshold: DeviceThreshold = None,
    lower_is_positive: LowerIsPositive = None,
    rate_margin: RateMargin = None,
    context: people.Context = None,
    reference: common.Reference = (),
    by: common.By = None,
    smallest_group: people.SmallestGroup = 10,
    margin: Margin = None,
    ratio_margin: common.RatioMargin = None,
    floor: common.Floor = (),
    require: common.Require = None,
    weight: people.Weight = None,
    cluster: people.Cluster = None,
    strata: people.Strata = None,
    adjust: people.Adjust = (),
    sheet: common.Sheet = None,
    missing: common.Missing = (),
    decimal: common.Decimal = None,
    out: common.Out = None,
    figures: common.Figures = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
) -> "Result":
    """Compare a continuous prediction's errors across groups of people.

    Each group gets its mean absolute error, root mean squared error and bias, and each gap from
    the reference group gets a verdict. For a device, the outcome is the reference measurement, and
    --threshold gives the share of true events that it hides.

    Example:
        healthparity audit regression costs.csv --outcome cost --prediction predicted_cost
            --group race --need chronic_conditions --out cost-audit
    """
    import numpy as np

    from healthparity.parity.audit import Analysis, Standard
    from healthparity.parity.conclude import conclude
    from healthparity.parity.specs import columns_named
    from healthparity.patients.adjusted import with_adjusted
    from healthparity.patients.features import read_features
    from healthparity.patients.outcomes.continuous import ContinuousOutcome
    from healthparity.patients.regression.audit import (
        default_margin,
        model_steps,
        regression_audit,
        with_need,
    )
    from healthparity.patients.regression.device import Events, check_options, with_events
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.validation import require_group, with_context
    from healthparity.tables.numbers import numbers
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    standard = Standard.of(margin, ratio_margin, common.listed(floor), require)
    check_options(
        threshold,
        need,
        device_threshold=device_threshold,
        lower_is_positive=lower_is_positive,
        rate_margin=rate_margin,
    )
    request = Request(data, Conventions(sheet, common.listed(missing), decimal))
    outcome_column = request.one(outcome, "outcome")
    need_column = request.optional(need, "need")
    models = request.many(prediction, "prediction")
    models += request.many(score, "score")
    if not models:
        raise InputError("There is no model to audit.", "Add --prediction with a column.")
    sampling = SampleColumns(
        request, group, reference, weight, cluster, strata, by, needs_group=False
    )
    adjusted = request.many(adjust, "adjust")
    require_group(context, sampling.groups, adjust=adjusted, need=need_column)
    request.perhaps(columns_named(adjusted))
    table = request.read()

    roles = {"outcome": outcome_column} | {
        f"prediction ({name})" if models[1:] else "prediction": name for name in models
    }
    values = {
        column: numbers(table, column) for column in filter(None, [*roles.values(), need_column])
    }
    sample = sampling.sample(
        table, {f"missing {role}": np.isnan(values[column]) for role, column in roles.items()}
    )
    used = {column: array[sample.rows] for column, array in values.items()}
    predictions = {name: used[name] for name in models}
    observed, device = used[outcome_column], threshold is not None
    outcomes = {name: ContinuousOutcome(observed, own, device) for name, own in predictions.items()}
    audit = regression_audit(outcome_column, outcomes, sample)
    if threshold is None:
        audit = audit.also_with(Analysis(model_steps))
    else:
        events = Events.of(outcome_column, observed, threshold, device_threshold, lower_is_positive)
        audit = with_events(audit, events, predictions, sample, rate_margin)
    if need_column:
        audit = with_need(audit, need_column, used[need_column], predictions, sample)
    if adjusted:
        audit = with_adjusted(audit, outcomes, read_features(table, adjusted, sample.rows), sample)
    audit = with_context(audit, context, sample, None)
    in_units = margin or default_margin(observed, sample.design)
    return conclude(
        audit, replace(standard, margins=replace(standard.margins, difference=in_units))
    )
