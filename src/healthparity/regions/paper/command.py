"""`reproduce`: the case-correction paper, run again beside its published tables."""

from typing import TYPE_CHECKING, Annotated

from healthparity.regions import options as regional
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Option

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Download = Annotated[
    bool, Option("Fetch whichever of the two public files you have not given.", "Data")
]
Mirror = Annotated[
    str | None,
    Option(
        "An address that serves both files, to download from in place of the publishers.", "Data"
    ),
]


@command("reproduce")
def reproduce(
    *,
    counts: regional.Counts = (),
    regions: regional.Regions = (),
    download: Download = False,
    mirror: Mirror = None,
    date_order: common.DateOrder = None,
    out: common.Out = None,
    figures: common.Figures = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
) -> "Result":
    """Rerun the case-correction paper beside its published tables.

    This runs the three studies of Smolyak et al. on NYT's county counts for 2020 and the Census
    estimates for 2019, and shows every outcome that differs from the paper's.

    Example:
        healthparity reproduce --download --out paper
    """
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.regions.cohort import matched, places_for
    from healthparity.regions.corrections.backtest.forecasters import choose_forecaster
    from healthparity.regions.corrections.backtest.protocols import Plan, window
    from healthparity.regions.corrections.backtest.records import Setting
    from healthparity.regions.corrections.backtest.run import backtest
    from healthparity.regions.corrections.methods import (
        PAPER_DELAY,
        benchmark_of,
        choose,
    )
    from healthparity.regions.labels import cohort_of
    from healthparity.regions.paper import download as public
    from healthparity.regions.paper.comparison import paper_audit
    from healthparity.regions.paper.studies import STUDIES
    from healthparity.regions.sources.counts import read_counts
    from healthparity.tables.table import Conventions

    if not download and not (common.listed(counts) and common.listed(regions)):
        raise InputError(
            "reproduce needs NYT's us-counties-2020.csv and the Census file "
            "cc-est2019-alldata.csv.",
            "Give them with --counts and --regions, or add --download to fetch them.",
        )
    conventions = Conventions(date_order=date_order)
    everywhere = read_counts(
        common.listed(counts) or [public.fetch(public.COUNTS, mirror)], conventions, None
    )
    census = common.listed(regions) or [public.fetch(public.REGIONS, mirror)]
    places = places_for(everywhere, census, [], conventions, as_in_paper=True)
    cohort = cohort_of(places, [], [], as_in_paper=True)
    reported, unmatched = matched(everywhere, places)

    benchmark = benchmark_of(None, None, PAPER_DELAY, conventions)
    forecaster, studies = choose_forecaster("quantile-regression"), []
    for study in STUDIES:
        plan = Plan(
            False, window(reported, study.start, study.end), study.train_days, study.horizons
        )
        setting = Setting(cohort, reported, unmatched, plan, forecaster)
        studies.append(backtest(choose([study.method], benchmark), setting))
    return conclude(paper_audit(studies, everywhere), Standard())
