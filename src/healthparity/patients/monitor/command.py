"""`monitor`: watch a classifier in each group, from one period to the next."""

import datetime
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Ge, Gt

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Column, Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Score = Annotated[Column | None, Option("The column of scores.", "Model", str | None, "column")]
Threshold = Annotated[float | None, Option("Scores at or above this are positive.", "Model")]
Prediction = Annotated[
    Column | None,
    Option("A column of ready decisions, in place of a score.", "Model", str | None, "column"),
]
Date = Annotated[
    Column, Option("The day on which each row was scored.", "Over time", str, "column")
]
Every = Annotated[
    Literal["day", "week", "month", "quarter"], Option("The period between looks.", "Over time")
]
BaselineUntil = Annotated[
    datetime.date | str | None,
    Option(
        "The last day of the baseline, as in 2024-12-31. Without it, only calibration is watched, "
        "against the risks as they are given.",
        "Over time",
        datetime.date | None,
    ),
]
Span = Annotated[
    Annotated[int, Ge(1)] | None,
    Option(
        "The number of looks over which false alarms are held to 5%. The default is three years'.",
        "Over time",
    ),
]
OutcomeDays = Annotated[
    Annotated[int, Ge(0)],
    Option(
        "How many days an outcome takes to be sure. Give it if a row whose outcome is still open "
        "is coded as a non-case, and not left blank.",
        "Over time",
    ),
]
OddsRatio = Annotated[
    Annotated[float, Gt(1)], Option("The change in the odds to look for, up or down.", "Over time")
]
Limit = Annotated[
    Annotated[float, Gt(0)] | None,
    Option("Your own limit for every chart, in place of the one that --span gives.", "Over time"),
]


@command("monitor")
def monitor(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    date: Date,
    group: common.Group,
    every: Every = "month",
    baseline_until: BaselineUntil = None,
    span: Span = None,
    outcome_days: OutcomeDays = 0,
    odds_ratio: OddsRatio = 2,
    limit: Limit = None,
    positive: people.Positive = (),
    negative: people.Negative = (),
    score: Score = None,
    threshold: Threshold = None,
    lower_is_positive: people.LowerIsPositive = False,
    probability: people.Probability = None,
    prediction: Prediction = None,
    predicted_positive: people.PredictedPositive = (),
    context: people.Context = None,
    reference: common.Reference = (),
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
    date_order: common.DateOrder = None,
    out: common.Out = None,
    figures: common.Figures = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
) -> "Result":
    """Watch a classifier over time, in each group.

    It signals a change from the baseline in calibration, sensitivity or the share flagged, and
    says when it began and whether the model or the patients changed. Run it as often as you like:
    false alarms stay at 5% over all groups, measures and looks. A signal fails --require.

    Example:
        healthparity monitor scores.csv --outcome died --score risk --threshold 0.2 --group sex
            --date admitted --baseline-until 2024-12-31 --require no-excess --out watch
    """
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.patients.monitor.audit import monitoring_audit
    from healthparity.patients.monitor.charts import Tuning
    from healthparity.patients.monitor.stream import Calendar, Stream
    from healthparity.patients.predictions import ModelColumns
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.tables.binary import binary
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    standard = Standard.of(margin, ratio_margin, common.listed(floor), require)
    conventions = Conventions(
        sheet, common.listed(missing), decimal, date_order, common.listed(negative)
    )
    request = Request(data, conventions)
    outcome_column, date_column = request.one(outcome, "outcome"), request.one(date, "date")
    columns = ModelColumns(
        [] if score is None else [request.one(score, "score")],
        [] if prediction is None else [request.one(prediction, "prediction")],
        [] if threshold is None else [threshold],
        common.listed(predicted_positive),
        lower_is_positive,
        probability,
    )
    if len(columns) > 1:
        raise InputError("One model is watched at a time.", "Give --score or --prediction.")
    sampling = SampleColumns(request, group, reference, weight, cluster, strata)
    table = request.read()
    truth = binary(table, outcome_column, common.listed(positive))
    (model,), lacking = columns.read(table, truth)
    assert not isinstance(baseline_until, str)  # The option has been parsed.
    calendar = Calendar.of(table, date_column, every, baseline_until, outcome_days)
    stream = Stream.of(table, truth, model, lacking, sampling, calendar)
    tuning = Tuning(odds_ratio, span or calendar.looks_in_three_years, limit)
    return conclude(monitoring_audit(outcome_column, stream, tuning, criterion, context), standard)
