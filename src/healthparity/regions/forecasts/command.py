"""`audit forecasts`: compare forecast errors across groups of regions."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal

from healthparity.regions import options as regional
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.options import Option, Sources

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Paths = Annotated[
    Sources,
    Option("A hub's folder, a model's folder, or files of forecasts.", "Data", list[str], "file"),
]
Regions = Annotated[
    Sources,
    Option(
        "The Census county file, or a table of region and population. Repeat it to join other "
        "tables by region code. The default is the hub's own locations.",
        "Data",
        list[str],
        "file",
    ),
]
Truth = Annotated[
    Sources,
    Option(
        "Hubverse target data, or counts. The default is the hub's own target-data.",
        "Data",
        list[str],
        "file",
    ),
]
AsOf = Annotated[
    date | str | None,
    Option("Score against the truth as it stood on this day.", "Data", date | None),
]
Target = Annotated[
    Sequence[str],
    Option('A target to audit, such as "inc case". The default is all.', "Forecasts", list[str]),
]
Where = Annotated[
    Sequence[str],
    Option(
        "COLUMN=VALUE to choose an age group or a scenario, or COLUMN!=VALUE to leave one out.",
        "Forecasts",
        list[str],
    ),
]
TimeStep = Annotated[
    Literal["day", "week", "month"] | None,
    Option(
        "What a horizon counts, and a target covers. The default is what the hub declares.",
        "Forecasts",
    ),
]
Geography = Annotated[
    Literal["county", "state", "region"] | None,
    Option("Audit only counties, only states, or only other regions.", "Forecasts"),
]
Baseline = Annotated[
    str | None,
    Option(
        "The model to measure skill against. The default is the hub's own, or else persistence.",
        "Forecasts",
    ),
]
PerPerson = Annotated[
    bool | None,
    Option("Whether to divide errors by population. By default, all but rates are.", "Forecasts"),
]
Scale = Annotated[
    Literal["natural", "log"], Option("Score log(1 + x), or x as it stands.", "Forecasts")
]
Period = Annotated[
    Literal["month", "quarter", "year"] | None,
    Option("Also give every figure for each such period.", "Forecasts"),
]
Remedy = Annotated[
    Literal["conformal", "ensemble", "both"] | None,
    Option(
        "Also audit models that are made from the past only: each model with its intervals "
        "recalibrated, or the models' weighted median. The report says whether to use them.",
        "Forecasts",
    ),
]


@command("audit forecasts")
def audit_forecasts(
    paths: Paths,
    *,
    regions: Regions = (),
    truth: Truth = (),
    counts_are: regional.CountsAre = None,
    as_of: AsOf = None,
    column: regional.Column = (),
    line_list: regional.LineList = None,
    shapes: regional.Shapes = None,
    shapes_key: regional.ShapesKey = None,
    target: Target = (),
    where: Where = (),
    time_step: TimeStep = None,
    geography: Geography = None,
    baseline: Baseline = None,
    per_person: PerPerson = None,
    scale: Scale = "natural",
    period: Period = None,
    remedy: Remedy = None,
    group: regional.Group = (),
    reference: common.Reference = (),
    by: regional.By = None,
    adjust: regional.Adjust = (),
    margin: common.Margin = None,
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
) -> "Result":
    """Compare forecast errors across groups of regions.

    Each model's forecasts are scored, averaged within each region, and compared between groups.
    So is how complete they are.

    Example:
        healthparity audit forecasts rsv-hub --regions cc-est2019-alldata.csv
            --baseline RSVHub-baseline --out hub-audit
    """
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.regions.forecasts.evaluate import Asked, evaluate
    from healthparity.regions.forecasts.hub import Hub
    from healthparity.regions.sources import hub_files
    from healthparity.regions.sources.hub_columns import Reading, declared_strata
    from healthparity.regions.sources.hub_config import read_config
    from healthparity.regions.sources.hub_regions import compared_column, read_hub_regions
    from healthparity.regions.sources.hub_strata import Strata
    from healthparity.regions.sources.hub_truth import read_hub_truth
    from healthparity.regions.sources.shapes import shapes_for
    from healthparity.tables.roles import Roles
    from healthparity.tables.table import Conventions

    listed = common.listed
    standard = Standard.of(margin, ratio_margin, listed(floor), require)
    roles = Roles.of(listed(column))
    conventions = Conventions(
        sheet, listed(missing), decimal, date_order, weeks=weeks, line_list=line_list, roles=roles
    )
    files, roots = hub_files.forecast_files(listed(paths)), hub_files.hub_roots(listed(paths))
    config = read_config(roots)
    strata = Strata.of(where, declared_strata(config))
    reading = Reading(conventions, config, strata, target, time_step)
    tables = listed(regions) or hub_files.locations_files(roots)
    strata = replace(strata, compared=compared_column(group, files[0], tables, reading))
    reading = replace(reading, strata=strata)
    observed = read_hub_truth(
        hub_files.truth_files(listed(truth), roots),
        reading,
        counts_are,
        date.fromisoformat(str(as_of)) if as_of else None,
        {file.target for file in files if file.target},
    )
    if baseline == "seasonal":
        observed.series.baseline = baseline
    places, people = read_hub_regions(tables, [*group, *adjust, *filter(None, [by])], reading)
    hub = Hub(files, observed, reading, places.places, geography, scale, people)

    remedies = ["conformal", "ensemble"] if remedy == "both" else [remedy] if remedy else []
    asked = Asked(
        group, listed(reference), by, adjust, baseline, per_person, period, scale, remedies
    )
    audit = evaluate(hub, places, asked, standard, shapes_for(places.places, shapes, shapes_key))
    return conclude(audit, standard)
