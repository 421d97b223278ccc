"""`audit multiclass`: compare a choice among several classes or grades across groups of people."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.options import Column, Columns, Option, Value, Values

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Prediction = Annotated[
    Columns,
    Option(
        "A column of predicted classes, coded like the outcome. Repeat it for more models.",
        "Model",
        list[str],
        "column",
    ),
]
Score = Annotated[
    Sequence[str] | Mapping[Value, Column],
    Option(
        "CLASS=COLUMN, the model's score for a class. Repeat it for every class. Without "
        "--prediction, the class with the highest score is the model's choice.",
        "Model",
        list[str],
        "column",
    ),
]
Order = Annotated[
    Values,
    Option(
        "For grades: every class, from the LEAST severe to the MOST severe, as in "
        "mild,moderate,severe. Where 1 is the most urgent, as in ESI, that is 5,4,3,2,1.",
        "Data",
        list[str],
    ),
]


@command("audit multiclass")
def audit_multiclass(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    order: Order = (),
    group: common.Group = (),
    prediction: Prediction = (),
    score: Score = (),
    context: people.Context = None,
    reference: common.Reference = (),
    by: common.By = None,
    smallest_group: people.SmallestGroup = 10,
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
    """Compare a choice among several classes or grades across groups of people.

    Each group gets its confusion matrix. Gaps in each class's sensitivity and in balanced accuracy
    get a verdict, and so do those in under-triage for grades, and in AUC for scores.

    Example:
        healthparity audit multiclass visits.csv --outcome esi --prediction predicted_esi
            --order 5,4,3,2,1 --group race --out triage-audit
    """
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.patients.multiclass.audit import multiclass_audit
    from healthparity.patients.multiclass.columns import ClassColumns
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.validation import require_group, with_context
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    standard = Standard.of(margin, ratio_margin, common.listed(floor), require)
    request = Request(data, Conventions(sheet, common.listed(missing), decimal))
    columns = ClassColumns(request, outcome, prediction, score, common.listed(order))
    sampling = SampleColumns(
        request, group, reference, weight, cluster, strata, by, needs_group=False
    )
    require_group(context, sampling.groups)
    outcomes, sample = columns.read(request.read(), sampling)
    audit = multiclass_audit(columns.outcome, outcomes, sample)
    return conclude(with_context(audit, context, sample, None), standard)
