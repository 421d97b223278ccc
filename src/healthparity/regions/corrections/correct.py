"""`correct`: estimate true cases from reported counts."""

from typing import TYPE_CHECKING, Annotated, Literal

from healthparity.regions import options as regional
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.options import Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Series = Annotated[
    Literal["cumulative", "daily"],
    Option(
        "Running totals, or new counts: a 7-day mean, or each week's or month's. A trend is never "
        "a total.",
        "Correction",
    ),
]


@command("correct")
def correct(
    *,
    counts: regional.Counts,
    regions: regional.Regions = (),
    counts_are: regional.CountsAre = None,
    column: regional.Column = (),
    line_list: regional.LineList = None,
    survey: regional.Survey = (),
    method: regional.Method = (),
    series: Series = "cumulative",
    benchmark: regional.Benchmark = None,
    benchmark_cfr: regional.BenchmarkCfr = None,
    delay: regional.Delay = None,
    survey_lag: regional.SurveyLag = None,
    group: regional.Group = (),
    start: regional.Start = None,
    end: regional.End = None,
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
    """Estimate true cases from reported counts.

    The series are in the table `corrected`, by region, date and method. The summary says whether
    they can be believed, on their face and against any --survey.

    Example:
        healthparity correct --counts us-counties-2020.csv --regions cc-est2019-alldata.csv
            --method delay-cfr --out corrected-cases
    """
    from healthparity.parity.audit import Analysis, Audit, Headline, Standard, WriteUp
    from healthparity.parity.conclude import conclude
    from healthparity.regions.cohort import Cohort, matched
    from healthparity.regions.corrections.apply import apply_correction, require_deaths
    from healthparity.regions.corrections.backtest.protocols import window
    from healthparity.regions.corrections.findings import size_findings
    from healthparity.regions.corrections.inputs import places_of
    from healthparity.regions.corrections.methods import (
        benchmark_of,
        choose,
        distinctly_named,
    )
    from healthparity.regions.corrections.series_tables import series_tables
    from healthparity.regions.corrections.surveys.belief import belief_in
    from healthparity.regions.labels import cohort_of
    from healthparity.regions.sources.counts import read_counts
    from healthparity.regions.sources.surveys import read_surveys
    from healthparity.tables.roles import Roles
    from healthparity.tables.table import Conventions

    roles = Roles.of(common.listed(column))
    conventions = Conventions(
        sheet,
        common.listed(missing),
        decimal,
        date_order,
        weeks=weeks,
        line_list=line_list,
        roles=roles,
    )
    standard = benchmark_of(benchmark, benchmark_cfr, delay, conventions)
    surveys = read_surveys(common.listed(survey), conventions, survey_lag)
    named = common.listed(method) or ["cfr-benchmark"]
    methods = distinctly_named(choose(named, standard, surveys))
    if not all(one.corrects for one in methods):
        raise InputError("--method none corrects nothing.", "It is for audit corrections.")
    reported = read_counts(common.listed(counts), conventions, counts_are)
    require_deaths(methods, reported)
    places = places_of(reported, common.listed(counts), common.listed(regions), group, conventions)
    reported, unmatched = matched(reported, places)
    days = window(reported, start, end)
    tables = series_tables(
        [
            apply_correction(
                one, Cohort(places, []), reported, unmatched, days, "daily" if one.trend else series
            )
            for one in methods
        ]
    )
    advice = "Run healthparity audit corrections before you build forecasts on these series."
    # The groups only say whom a fault falls on, so the series and their tables stay whole.
    cohort = cohort_of(places, group, []) if group or places.shares else Cohort(places, [])
    belief = belief_in(methods, cohort, reported, days, surveys)
    sizes = size_findings(tables)
    headline = Headline([belief.further, sizes[0].lead], {})
    verdicts = [one for one in belief.notes if one.code.startswith("survey-")]
    write_up = WriteUp(tables, [], [*verdicts, *sizes], headline=headline, next_steps=[advice])
    audit = Audit(
        f"Cases corrected by {listing(one.name for one in methods)}",
        ["method"],
        analyses=[belief.analysis(deciding=True), Analysis.untested(write_up)],
        about={"Period": f"{reported.first_day(days.start)} to {reported.day(days.stop - 1)}"},
    )
    return conclude(audit, Standard())
