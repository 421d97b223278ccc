"""`audit corrections`: what a case correction does to the fairness of forecasts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge

from healthparity.regions import options as regional
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.options import Option, Sources

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Truth = Annotated[
    Sources,
    Option(
        "True infections, laid out like the counts, to score against too.",
        "Data",
        list[str],
        "file",
    ),
]
Corrected = Annotated[
    Sources,
    Option(
        "Your own correction: a table of region, date, corrected and, for real time, as_of.",
        "Correction",
        list[str],
        "file",
    ),
]
Protocol = Annotated[
    Literal["realtime", "paper"],
    Option(
        "realtime uses only what was known at each origin. paper follows Smolyak et al.",
        "Forecasts",
    ),
]
TrainDays = Annotated[
    Annotated[int, Ge(4)] | None,
    Option(
        "Days before the first forecast. The default is about 3 months of days, 5 of weeks or 16 "
        "of months, and 70% of the window in the paper's protocol.",
        "Forecasts",
    ),
]
Horizon = Annotated[
    int | Sequence[int],
    Option(
        "Days ahead, or weeks or months for such counts. Repeat it for more. The default is 7, 14, "
        "21 and 28 days, 1 to 4 weeks, or 1 to 3 months.",
        "Forecasts",
        list[Annotated[int, Ge(1)]],
    ),
]
Origins = Annotated[
    Annotated[int, Ge(1)] | None,
    Option(
        "The most origins to use in real time. The default is 24, or 8 with infection-dynamics.",
        "Forecasts",
    ),
]
Forecaster = Annotated[
    Any,
    Option(
        "pooled (the default in real time), quantile-regression (the paper's), persistence or "
        "seasonal; in Python, also a quantile estimator.",
        "Forecasts",
        str | None,
        "column",
    ),
]


@command("audit corrections")
def audit_corrections(
    *,
    counts: regional.Counts,
    regions: regional.Regions = (),
    counts_are: regional.CountsAre = None,
    column: regional.Column = (),
    line_list: regional.LineList = None,
    truth: Truth = (),
    survey: regional.Survey = (),
    shapes: regional.Shapes = None,
    shapes_key: regional.ShapesKey = None,
    method: regional.Method = (),
    corrected: Corrected = (),
    benchmark: regional.Benchmark = None,
    benchmark_cfr: regional.BenchmarkCfr = None,
    delay: regional.Delay = None,
    survey_lag: regional.SurveyLag = None,
    start: regional.Start = None,
    end: regional.End = None,
    protocol: Protocol = "realtime",
    train_days: TrainDays = None,
    horizon: Horizon = (),
    origins: Origins = None,
    forecaster: Forecaster = None,
    group: regional.Group = (),
    reference: common.Reference = (),
    by: regional.By = None,
    adjust: regional.Adjust = (),
    ratio_margin: common.RatioMargin = None,
    floor: common.Floor = (),
    require: common.Require = None,
    sheet: common.Sheet = None,
    missing: common.Missing = (),
    decimal: common.Decimal = None,
    date_order: common.DateOrder = None,
    weeks: regional.Weeks = None,
    out: common.Out = None,
    figures: common.Figures = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
) -> "Result":
    """Show what a case correction does to the fairness of forecasts.

    Each region's cases are forecast before and after the correction. Each group of regions gets
    its error over the reference group's, and a paired test of whether the correction moved it.
    With --method none, the forecasts of reported cases are audited alone.

    Example:
        healthparity audit corrections --counts us-counties-2020.csv
            --regions cc-est2019-alldata.csv --method cfr-benchmark --out county-audit
    """
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.regions.cohort import matched
    from healthparity.regions.corrections.apply import require_deaths
    from healthparity.regions.corrections.audit import corrections_audit
    from healthparity.regions.corrections.backtest.forecasters import choose_forecaster
    from healthparity.regions.corrections.backtest.protocols import Plan, window
    from healthparity.regions.corrections.backtest.records import Setting
    from healthparity.regions.corrections.backtest.run import backtest
    from healthparity.regions.corrections.inputs import default_groups, places_of, with_mean_cases
    from healthparity.regions.corrections.methods import (
        PAPER_DELAY,
        benchmark_of,
        choose,
        distinctly_named,
    )
    from healthparity.regions.corrections.methods.own import from_file
    from healthparity.regions.corrections.surveys.belief import Belief, belief_in
    from healthparity.regions.labels import cohort_of
    from healthparity.regions.skill import require_floors_per_person
    from healthparity.regions.sources.counts import read_counts, read_truth
    from healthparity.regions.sources.shapes import shapes_for
    from healthparity.regions.sources.surveys import read_surveys
    from healthparity.tables.roles import Roles
    from healthparity.tables.table import Conventions

    listed, paper = common.listed, protocol == "paper"
    standard = Standard.of(None, ratio_margin, listed(floor), require)
    roles = Roles.of(common.listed(column))
    conventions = Conventions(
        sheet, listed(missing), decimal, date_order, weeks=weeks, line_list=line_list, roles=roles
    )
    delay = PAPER_DELAY if paper and delay is None else delay
    rates = benchmark_of(benchmark, benchmark_cfr, delay, conventions)
    surveys = read_surveys(listed(survey), conventions, survey_lag)
    named = listed(method) or ([] if listed(corrected) else ["cfr-benchmark"])
    methods = choose(named, rates, surveys)
    methods += [from_file(source, conventions, counts_are) for source in listed(corrected)]
    methods = distinctly_named(methods)

    reported = read_counts(listed(counts), conventions, counts_are)
    require_deaths(methods, reported)
    columns = [*group, *adjust, *filter(None, [by])]
    places = places_of(
        reported, listed(counts), listed(regions), columns, conventions, as_in_paper=paper
    )
    reported, unmatched = matched(reported, places)
    short = paper and all(one.on_totals for one in methods)
    forecasting = choose_forecaster(forecaster, realtime=not paper)
    plan = Plan.of(
        not paper,
        window(reported, start, end),
        train_days,
        listed(horizon),
        # A trend takes long to fit, and is fitted again at each origin.
        origins or (8 if any(one.trend for one in methods) else 24),
        short,
        reported.step,
        forecasting.looks_back,
    )
    places = with_mean_cases(places, reported, plan.before_forecasts)
    groups = group or default_groups(places)
    cohort = cohort_of(places, groups, listed(reference), by, as_in_paper=paper)
    true_counts = read_truth(listed(truth), conventions, counts_are, reported, plan.window)
    setting = Setting(cohort, reported, unmatched, plan, forecasting, true_counts)
    if places.populated and not all(one.trend for one in methods):
        require_floors_per_person(standard.floors)
    artifacts = shapes_for(places, shapes, shapes_key)

    tests = backtest(methods, setting)
    # The paper's protocol reports what the paper does, unless a survey asks for more.
    belief = Belief()
    if surveys or not paper:
        belief = belief_in(methods, cohort, reported, plan.window, surveys)
    return conclude(corrections_audit(tests, setting, adjust, artifacts, belief), standard)
