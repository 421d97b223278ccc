"""The sections of a correction audit."""

from typing import Any

import polars as pl

from healthparity.parity.groups import BY, FEWEST, OVERALL
from healthparity.parity.metrics import metric
from healthparity.parity.wording.rounding import p_value, ratio_text
from healthparity.parity.wording.vocabulary import unit_factor, unit_text, with_unit
from healthparity.regions.corrections.reasons import INELIGIBLE
from healthparity.report.charts import intervals
from healthparity.report.grids import (
    Columns,
    cell,
    split,
    with_interval,
)
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.sections.ratios import ratio_charts

_TERMS = {
    "Error ratio (AER)": "a group's mean forecast error over the reference group's; 1 is equal",
    "Change": "the ratio after the correction over the ratio before it; 1 is no change",
    "Moved": "whether a paired test, allowing for the number of tests, shows a change",
    "Paper's outcome": "whether a Mann-Whitney test is under 0.05 before and after; no "
    "test of change",
    "Control": "the ratio when the reported cases are only logged, not corrected",
}


def changes(table: pl.DataFrame, page: Page) -> Section:
    """How the correction moved each error ratio, with each series scored against itself."""
    explanation = (
        "Each point is the factor by which the correction multiplied a group's error ratio. Each "
        "series is scored against itself, so this is about how predictable it is, not how accurate."
    )
    return _changes("Did the correction move the error ratios?", explanation, table, page)


def truth_changes(table: pl.DataFrame, page: Page) -> Section:
    """How the correction moved each error ratio, scored against the true infections."""
    explanation = (
        "Each point is the factor by which the correction multiplied a group's error ratio, with "
        "the forecasts scored against the true infections. This measures accuracy."
    )
    return _changes("Did it move them against the truth?", explanation, table, page)


def _changes(title: str, explanation: str, table: pl.DataFrame, page: Page) -> Section:
    charts = []
    drawn = table.filter(pl.col("change") > 0)
    for which, part in split(
        drawn, *(key for key in page.keys_of(table) if key != "horizon"), "attribute"
    ):
        data = part.select(
            "group", "reference", "horizon", "low", "high", "moved", estimate="change"
        )
        colour = page.palette.colour(which["attribute"], data, legend=False)
        spec = intervals(
            data, "Ratio after, over ratio before", colour, within="horizon", neutral=1, log=True
        )
        description = (
            f"The change in each group's error ratio by horizon; {part['moved'].sum()} moved."
        )
        charts.append(
            Chart(
                page.titled(f"change in error ratio by {which['attribute']}", which),
                description,
                data,
                spec,
            )
        )

    def pair(name: str, text: Any) -> Any:
        return lambda row: " → ".join(
            text(row[f"{name}_{side}"]) for side in ("reported", "corrected")
        )

    losses = page.result.tables.get("losses", pl.DataFrame())
    units = losses.select("method", "series", "unit").unique().rows() if "unit" in losses else []
    unit_of = {(method, series): unit for method, series, unit in units}

    def errors(name: str) -> Any:
        def text(row: dict[str, Any], side: str) -> str:
            unit, loss = unit_of.get((row["method"], side)), row[f"{name}_{side}"]
            return with_unit(cell(loss and loss * unit_factor(unit)), unit)

        return lambda row: f"{text(row, 'reported')} → {text(row, 'corrected')}"

    def ratio(value: float | None) -> str:
        return "" if value is None else ratio_text(value)

    columns: Columns = {
        "Attribute": "attribute",
        "Group": "group",
        "Regions": "n",
        "Error ratio": pair("ratio", ratio),
        "Control": lambda row: ratio(row["ratio_control"]),
        "Change (95% interval)": lambda row: with_interval(row, ratio, "change"),
        "Moved": "moved",
        "Direction": lambda row: (
            f"{row['direction'] or ''}{', across 1' if row['crossed'] else ''}"
        ),
        "Group's error": errors("loss"),
        "Reference's error": errors("reference_loss"),
        "Mann-Whitney p": pair("p", p_value),
        "Paper's outcome": "outcome",
        "Note": "note",
    }
    grids = [page.grid("Reported → corrected", table, columns, folded=len(table) > 30)]
    return Section(title, explanation, charts, grids, _TERMS)


def error_changes(table: pl.DataFrame, page: Page) -> Section:
    """The factor by which the correction multiplied each group's own error."""
    charts = []
    for which, part in split(table.filter(pl.col("estimate") > 0), "method", "against"):
        several = part["attribute"].n_unique() > 2
        name = pl.format("{}: {}", "attribute", "group") if several else pl.col("group")
        name = pl.when(attribute=OVERALL).then(pl.lit("All regions")).otherwise(name)
        data = part.select(name.alias("group"), "n", "estimate", "low", "high")
        spec = intervals(data, "Error after, over error before", neutral=1, log=True)
        title = f"{which['method']}, scored against {which['against']}"
        description = "The change in each group's error, with its 95% interval."
        charts.append(Chart(title, description, data, spec))
    return Section(
        "What happened to each group's error",
        "Right of 1, the correction raised the error. This is over all horizons. Scored against "
        "itself, error grows with the counts, and a lower one can come from cases that stay "
        "uncounted. A trend is set against the logarithm of the reported cases.",
        charts,
    )


def over_time(table: pl.DataFrame, page: Page) -> Section:
    """Each group's error ratio at each origin, per person and relative to persistence."""
    longest = table.filter(pl.col("series") != "control", horizon=table["horizon"].max())
    charts = [
        chart
        for which, part in split(longest, "method", "series", "horizon", "attribute")
        for chart in ratio_charts(which, part, page, "persistence", ["ratio", "ratio_relative"])
    ]
    return Section(
        "Each ratio over time",
        "Error follows incidence, so a group's ratio swings as waves come and go. Relative to "
        "persistence, it shows what the forecaster itself adds. These are for the longest horizon, "
        f"and leave out groups of under {FEWEST} regions if there are larger ones; the CSV file "
        "has the rest.",
        charts,
        folded=len(charts) > 8,
    )


def skill(table: pl.DataFrame, page: Page) -> Section | None:
    """Each group's error over that of persistence, and how often its intervals held."""
    if "coverage_90" not in table["metric"]:
        return None
    own = table.filter(pl.col("series") != "control", pl.col("attribute") != OVERALL)
    own = own.filter(pl.col("estimate") > 0, horizon=table["horizon"].max())
    by = [key for key in page.result.keys if key != "series"]
    charts = []
    for name, ideal in (("relative_loss", 1), ("coverage_90", 0.9)):
        about = metric(name)
        for which, part in split(own.filter(metric=name), *by, "attribute"):
            data = part.select("group", "series", "estimate", "low", "high")
            colour = page.palette.colour(which["attribute"], data, legend=False)
            axis = "Share of outcomes held" if about.percent else "Error over that of persistence"
            spec = intervals(
                data,
                axis,
                colour,
                within="series",
                neutral=ideal,
                log=not about.percent,
                percent=about.percent,
            )
            title = page.titled(f"{about.label} by {which['attribute']}", which)
            charts.append(Chart(title, f"Each group's {about.label}, by series.", data, spec))
    return Section(
        "How good the forecasts are",
        "Under 1, the forecaster beats repeating the last count. Its 90% intervals should hold 90% "
        "of outcomes in every group. These are for the longest horizon.",
        charts,
    )


def size(table: pl.DataFrame, page: Page) -> Section:
    """A table of each group's reported and corrected cases."""
    return Section(
        "How much each group was corrected",
        "The multiplier is corrected cases over reported cases. Errors grow with the counts, so a "
        "group that is corrected less gets a lower error for that reason alone. A trend has no "
        "multiplier; its detection change is the median region's last detection rate "
        "over its first.",
        grids=[page.plain_grid("Reported and corrected cases", table, folded=len(table) > 30)],
    )


def absolute_losses(table: pl.DataFrame, page: Page) -> Section | None:
    """Charts of each group's pinball loss at the longest horizon."""
    losses = table.filter(
        pl.col("metric").is_in(["pinball", "pinball_truth"]), pl.col("attribute") != "overall"
    )
    losses = losses.filter(horizon=losses["horizon"].max()).drop_nulls("estimate")
    charts = [
        loss_chart(
            page.titled(f"{metric(which['metric']).label} by {which['attribute']}", which),
            part,
            page,
        )
        for which, part in split(
            losses,
            "method",
            "horizon",
            *(key for key in page.result.keys if key == BY),
            "attribute",
            "metric",
        )
    ]
    explanation = "These are the errors themselves, at the longest horizon."
    if "changes" in page.result.tables:
        explanation += " A ratio can come closer to 1 while every group's error grows."
    if "regions" in page.result.tables and page.result.tables["regions"]["population"].has_nulls():
        explanation += " With no populations, they are in cases, and grow with a region's size."
    elif "control" in table["series"]:
        explanation += (
            " Errors in counts are per person; errors in a log trend are not, so the two cannot be "
            "compared with each other."
        )
    elif "unit" not in table:
        explanation += " They are per person."
    return Section("The errors themselves", explanation, charts)


def loss_chart(title: str, part: pl.DataFrame, page: Page) -> Chart:
    """Each group's mean loss and interval by series, on a log scale that leaves out zeros."""
    units = part["unit"].unique().to_list() if "unit" in part else []
    unit = units[0] if len(units) == 1 else None
    data = part.filter(pl.col("estimate") > 0).select(
        "group", "series", pl.col("estimate", "low", "high") * unit_factor(unit)
    )
    axis = " ".join(filter(None, ["Mean pinball loss", unit_text(unit), "(log scale)"]))
    colour = page.palette.colour(part["attribute"][0], data, legend=False)
    spec = intervals(data, axis, colour, within="series", log=True)
    return Chart(
        title, "Each group's mean error with its 95% interval, for each series.", data, spec
    )


def excluded_regions(table: pl.DataFrame, page: Page) -> Section | None:
    """Names the regions left out for a reason other than eligibility, if there are any."""
    # Most exclusions follow from the rule for eligibility. The rest deserve to be named.
    unusual = table.filter(~pl.col("reason").is_in(INELIGIBLE))
    if unusual.is_empty():
        return None
    explanation = (
        "The regions that were left out for want of data or of a fit. The CSV file names all."
    )
    return Section(
        "Excluded regions, by name",
        explanation,
        grids=[page.plain_grid("Regions", unusual, folded=True, printed=False)],
        folded=True,
    )
