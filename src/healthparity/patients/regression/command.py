"""`audit regression`: compare a continuous prediction's errors across groups of people."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from annotated_types import Gt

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


@command("audit regression")
def audit_regression(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    group: common.Group = (),
    prediction: Prediction = (),
    score: Score = (),
    need: Need = None,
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
    the reference group gets a verdict.

    Example:
        healthparity audit regression costs.csv --outcome cost --prediction predicted_cost
            --group race --need chronic_conditions --out cost-audit
    """
    import numpy as np

    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.parity.specs import columns_named
    from healthparity.patients.adjusted import with_adjusted
    from healthparity.patients.features import read_features
    from healthparity.patients.outcomes.continuous import ContinuousOutcome
    from healthparity.patients.regression.audit import default_margin, regression_audit, with_need
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.validation import require_group, with_context
    from healthparity.tables.numbers import numbers
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    standard = Standard.of(margin, ratio_margin, common.listed(floor), require)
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
    audit = regression_audit(outcome_column, used[outcome_column], predictions, sample)
    if need_column:
        audit = with_need(audit, need_column, used[need_column], predictions, sample)
    if adjusted:
        observed = used[outcome_column]
        outcomes = {name: ContinuousOutcome(observed, own) for name, own in predictions.items()}
        audit = with_adjusted(audit, outcomes, read_features(table, adjusted, sample.rows), sample)
    audit = with_context(audit, context, sample, None)
    in_units = margin or default_margin(used[outcome_column], sample.design)
    return conclude(
        audit, replace(standard, margins=replace(standard.margins, difference=in_units))
    )
