"""`audit forecasts`: compare forecast errors across groups of regions."""

from collections.abc import Sequence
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
Truth = Annotated[
    Sources,
    Option(
        "Hubverse target data, or daily counts. The default is the hub's own target-data.",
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
    Option("COLUMN=VALUE, to choose one age group or scenario.", "Forecasts", list[str]),
]
Geography = Annotated[
    Literal["county", "state"] | None,
    Option("Audit only US counties, or only states.", "Forecasts"),
]
Baseline = Annotated[
    str | None,
    Option("The model to measure skill against. The default is persistence.", "Forecasts"),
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


@command("audit forecasts")
def audit_forecasts(
    paths: Paths,
    *,
    regions: regional.Regions,
    truth: Truth = (),
    counts_are: regional.CountsAre = None,
    as_of: AsOf = None,
    shapes: regional.Shapes = None,
    shapes_key: regional.ShapesKey = None,
    target: Target = (),
    where: Where = (),
    geography: Geography = None,
    baseline: Baseline = None,
    per_person: PerPerson = None,
    scale: Scale = "natural",
    period: Period = None,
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
    from healthparity.regions.sources.hub_files import forecast_files, truth_files
    from healthparity.regions.sources.hub_tasks import parse_where
    from healthparity.regions.sources.hub_truth import read_hub_truth
    from healthparity.regions.sources.places import read_regions
    from healthparity.regions.sources.shapes import shapes_for
    from healthparity.tables.table import Conventions

    listed, chosen = common.listed, parse_where(where)
    standard = Standard.of(margin, ratio_margin, listed(floor), require)
    conventions = Conventions(sheet, listed(missing), decimal, date_order)
    files = forecast_files(listed(paths))
    vintage = date.fromisoformat(str(as_of)) if as_of else None
    observed = read_hub_truth(
        truth_files(listed(truth), listed(paths)), conventions, counts_are, vintage, chosen
    )
    places = read_regions(listed(regions), [*group, *adjust, *filter(None, [by])], conventions)
    hub = Hub(files, observed, conventions, target, chosen, bool(places.places.census), geography)

    asked = Asked(group, listed(reference), by, adjust, baseline, per_person, period, scale)
    audit = evaluate(hub, places, asked, standard, shapes_for(places.places, shapes, shapes_key))
    return conclude(audit, standard)
