"""`thresholds`: cut-offs that meet a fairness criterion, and what they cost."""

from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Gt, Lt

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.options import Column, Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Score = Annotated[Column, Option("The column of scores.", "Model", str, "column")]
Starting = Annotated[
    float | None,
    Option(
        "The cut-off in use now, to measure the cost from. The default is the best plain one.",
        "Model",
    ),
]
Holdout = Annotated[
    Annotated[float, Gt(0), Lt(1)],
    Option("The share of rows that measure the rules and do not choose them.", "Cut-offs"),
]
Rule = Annotated[
    Literal["shared", "per-group"] | None,
    Option(
        "Which becomes rule.json. The default is the recommended one, or else the starting one.",
        "Cut-offs",
    ),
]


@command("thresholds")
def choose_thresholds(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    score: Score,
    group: common.Group,
    positive: people.Positive = (),
    negative: people.Negative = (),
    threshold: Starting = None,
    lower_is_positive: people.LowerIsPositive = False,
    probability: people.Probability = None,
    time: people.Time = None,
    horizon: people.Horizon = None,
    competing: people.Competing = (),
    context: people.Context = None,
    reference: common.Reference = (),
    by: common.By = None,
    smallest_group: people.SmallestGroup = 10,
    criterion: people.RateCriterion = "equalized-odds",
    margin: common.Margin = None,
    floor: common.Floor = (),
    require: common.Require = None,
    min_sensitivity: people.MinSensitivity = None,
    miss_cost: people.MissCost = None,
    holdout: Holdout = 0.5,
    rule: Rule = None,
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
    """Find cut-offs that meet a fairness criterion, and their cost.

    This gives the best shared cut-off and the best cut-off for each group of the first --group.
    Both are chosen on some rows and measured on the others, for every --group. One is recommended
    only if it narrows the gap on new rows, over repeated splits, at a fair price.

    Example:
        healthparity thresholds scores.csv --outcome copd --score risk --group race_ethnicity
            --criterion equal-opportunity --min-sensitivity 0.7 --out cut-offs
    """
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.patients.events import TimeColumn
    from healthparity.patients.predictions import ModelColumns
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.thresholds.audit import rules_audit
    from healthparity.patients.thresholds.search import Goal
    from healthparity.patients.validation import with_context
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    standard = Standard.of(margin, None, common.listed(floor), require)
    conventions = Conventions(
        sheet, common.listed(missing), decimal, negative=common.listed(negative)
    )
    request = Request(data, conventions)
    outcome_column = request.one(outcome, "outcome")
    score_column = request.one(score, "score")
    sampling = SampleColumns(request, group, reference, weight, cluster, strata, by)
    timed = TimeColumn(request, time, horizon, common.listed(competing))
    table = request.read()
    truth = timed.outcome(table, outcome_column, common.listed(positive))
    starting = [] if threshold is None else [threshold]
    columns = ModelColumns([score_column], (), starting, (), lower_is_positive, probability)
    (model,), lacking = columns.read(table, truth)
    sample = sampling.sample(table, lacking, truth, [model])
    model = model.take(sample.rows)
    audit = rules_audit(
        model,
        truth.yes[sample.rows],
        sample,
        Goal(criterion, min_sensitivity or 0, miss_cost, model.risk_threshold),
        standard.margins.difference,
        holdout=holdout,
        seed=seed,
        saved_rule=rule,
        missing=common.listed(missing),
    )
    # Less the held-out cases, a small group's cases would tell of the few who chose the rule.
    audit = with_context(audit, context, sample, None)
    return conclude(audit, standard)
