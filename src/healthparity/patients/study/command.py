"""`study`: from a patient table to a screening model that a clinic can use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from annotated_types import Ge, Gt, Le, Lt

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Columns, FilePath, Option, Source

if TYPE_CHECKING:
    from healthparity.parity.result import Result

StepName = Literal["appropriateness", "train", "bias", "cause", "remedies", "deploy"]

Outcomes = Annotated[
    Columns,
    Option("A column of diagnoses. Repeat it for one model each.", "Data", list[str], "column"),
]
Features = Annotated[
    Columns,
    Option(
        "A column to predict from. age:40,65 and bmi:q4 cut it into bins, and peak_flow~age+sex "
        "takes it as a share of its expected value. code:category is never a number. Repeat it "
        "for more.",
        "Data",
        list[str],
        "column",
    ),
]
Context = Annotated[
    FilePath | None,
    Option("A TOML file that says what the model is for.", "Data", str | None, "file"),
]
TargetSample = Annotated[
    Source | None,
    Option(
        "Patients from where the model will be used. No outcome is needed.",
        "Target population",
        str | None,
        "file",
    ),
]
Test = Annotated[
    Sequence[str],
    Option(
        "COLUMN=VALUE: hold out these rows, such as one site, in place of cross-validation.",
        "Training",
        list[str],
    ),
]
TestShare = Annotated[
    Annotated[float, Gt(0), Lt(1)] | None,
    Option("Hold out this share, in place of cross-validation. The paper's is 0.2.", "Training"),
]
Site = Annotated[
    str | None,
    Option(
        "Leave out each site in this column in turn. The sites are compared as groups too.",
        "Training",
    ),
]
Imbalance = Annotated[
    Literal["class-weight", "under-sample", "smote", "ensemble", "none"],
    Option("How to handle a rare outcome.", "Training"),
]
Tune = Annotated[Literal["f1", "mcc"], Option("What the class weight is tuned for.", "Training")]
SingleDisease = Annotated[
    bool, Option("Leave patients with several of the outcomes out of training.", "Training")
]
Estimator = Annotated[
    Any,
    Option(
        "A scikit-learn classifier or pipeline, in place of logistic regression.",
        "Training",
        takes="object",
    ),
]
Refits = Annotated[
    Annotated[int, Ge(2), Le(100_000)], Option("Refits at each share of a group.", "Bias")
]
TrainSize = Annotated[
    Annotated[int, Ge(10)] | None,
    Option("Rows in each refit. The default is 500, or what the groups allow.", "Bias"),
]
Remedy = Annotated[
    str | Sequence[str],
    Option(
        "Which remedy to export: none, recalibrate, reweighing, drop-proxy, penalty, "
        "model-per-group, model-per-cause, shared or per-group. It is for the first --group, or as "
        "in per-group:sex. Repeat it as OUTCOME=REMEDY for one each.",
        "Cut-offs",
        list[str],
    ),
]
Step = Annotated[
    StepName | Sequence[StepName],
    Option("Run only this step. Repeat it for more.", "Running", list[StepName]),
]


@command("study")
def study(
    data: people.Data = None,
    *,
    outcome: Outcomes,
    feature: Features,
    group: common.Group,
    positive: people.Positive = (),
    negative: people.Negative = (),
    context: Context = None,
    reference: common.Reference = (),
    by: common.By = None,
    smallest_group: people.SmallestGroup = 10,
    weight: people.Weight = None,
    cluster: people.Cluster = None,
    strata: people.Strata = None,
    test: Test = (),
    test_share: TestShare = None,
    site: Site = None,
    imbalance: Imbalance = "class-weight",
    tune: Tune = "f1",
    single_disease: SingleDisease = False,
    estimator: Estimator = None,
    refits: Refits = 1000,
    train_size: TrainSize = None,
    criterion: people.Criterion = None,
    margin: common.Margin = None,
    floor: common.Floor = (),
    require: common.Require = None,
    min_sensitivity: people.MinSensitivity = None,
    miss_cost: people.MissCost = None,
    remedy: Remedy = (),
    prevalence: people.Prevalence = (),
    target_sample: TargetSample = None,
    sheet: common.Sheet = None,
    missing: common.Missing = (),
    decimal: common.Decimal = None,
    step: Step = (),
    out: common.Out = None,
    figures: common.Figures = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
) -> "Result":
    """Train a screening model, test it for bias, explain, remedy and export it.

    This is the workflow of Fletcher et al. It writes a report, a model card, model.json and a
    screening form that works offline.

    Example:
        healthparity study people.csv --outcome copd --feature age --feature wheeze
            --feature ever_smoker --group sex --prevalence copd=0.08 --out copd-study
    """
    from threadpoolctl import threadpool_limits

    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.patients.context.file import read_context
    from healthparity.patients.criteria import Criterion
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.study.cohorts import Testing, read_patients
    from healthparity.patients.study.export.clinic import for_clinic, with_warnings
    from healthparity.patients.study.remedies.choice import read_choices
    from healthparity.patients.study.steps import Study
    from healthparity.patients.study.training.fit import Recipe
    from healthparity.patients.study.training.learners import Learner
    from healthparity.patients.study.training.specs import columns_in, read_specs, to_read
    from healthparity.patients.target import prevalences
    from healthparity.patients.thresholds.search import Goal
    from healthparity.tables.binary import binary
    from healthparity.tables.read import read_table
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    listed = common.listed
    standard = Standard.of(margin, None, listed(floor), require)
    steps: list[str] = [*(listed(step) or get_args(StepName))]
    if "deploy" in steps:
        steps.append("train")
    if (require or floor) and "train" not in steps:
        flag = f"--require {require}" if require else "--floor"
        raise InputError(f"{flag} has no gap to judge.", "Add --step train.")
    conventions = Conventions(sheet, listed(missing), decimal, negative=listed(negative))
    request = Request(data, conventions)
    outcomes, features = request.many(outcome, "outcome"), request.many(feature, "feature")
    sampling = SampleColumns(request, group, reference, weight, cluster, strata, by)
    testing = Testing(listed(test), test_share, site, quick_fits=estimator is None)
    if site is not None and site not in sampling.groups:
        sampling.groups += request.many(site, "site")
    request.perhaps([*columns_in(features), *(text.partition("=")[0] for text in testing.rows)])
    table = request.read()
    specs = read_specs(table, features, outcomes)
    truths = {name: binary(table, name, listed(positive)) for name in outcomes}
    target = (
        None
        if target_sample is None
        else read_table(target_sample, [*columns_in(features), *sampling.groups], conventions)
    )

    rule, purpose = Criterion.of(criterion), read_context(context, outcomes)
    cohorts = read_patients(table, truths, to_read(specs), sampling, testing, seed)
    attributes = [grouping.attribute for grouping in cohorts[0].sample.groupings]
    choices = read_choices(listed(remedy), outcomes, attributes, site)
    work = Study(
        cohorts,
        testing,
        Recipe(specs, Learner(estimator, imbalance, seed), tune, single_disease),
        Goal(rule.of_rates, min_sensitivity or 0, miss_cost),
        rule,
        standard.margins.difference,
        choices,
        purpose,
        prevalences(listed(prevalence), outcomes),
    )
    # Several threads would add in another order, and results must not depend on the workers.
    with threadpool_limits(1, "blas"):
        audit = work.run(steps, target, refits, train_size, listed(missing))
        return with_warnings(conclude(for_clinic(audit, table, purpose, cohorts), standard))
