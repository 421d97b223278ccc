"""The counterparts of the tables and figures of Smolyak et al."""

import polars as pl

from healthparity.parity.wording.rounding import p_value
from healthparity.report.charts import DATE, category, level, lines, quantity
from healthparity.report.grids import Columns, split
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.sections.corrections import loss_chart
from healthparity.runtime.errors import listing

_FIGURES = {"A1": 3, "A2": 5, "A3": 7}


def published(table: pl.DataFrame, page: Page) -> Section:
    """The paper's group sizes and Mann-Whitney tests beside ours, with mismatches marked."""
    columns: Columns = {
        "Attribute": "attribute",
        "Group": "group",
        "Match": "verdict",
        "Published outcome": "published_outcome",
        "Our outcome": "outcome",
        "Published p, reported": lambda row: p_value(row["published_p_reported"]),
        "Our p, reported": lambda row: p_value(row["p_reported"]),
        "Published p, corrected": lambda row: p_value(row["published_p_corrected"]),
        "Our p, corrected": lambda row: p_value(row["p_corrected"]),
    }
    table = table.with_columns(
        verdict=pl.when("matches").then(pl.lit("match")).otherwise(pl.lit("mismatch"))
    )
    missed = table.filter(~pl.col("matches"))
    where = f"Outcomes that differ from the paper's ({listing(missed['table'].unique().sort())})"
    grids = [
        page.grid(where, missed, {"Horizon": "horizon", **columns}),
        page.plain_grid("Table 1: counties in each group", page.result.tables["cohorts"]),
    ]
    grids += [
        page.grid(f"Table {which['table']}: Mann-Whitney tests", part, columns)
        for which, part in split(table, "table")
    ]
    explanation = (
        "The paper calls a pair of groups unfair when a Mann-Whitney test of their counties' "
        "errors is under 0.05. Its outcome compares that test before and after the correction."
    )
    return Section("The paper's tables, beside ours", explanation, grids=grids)


def figures(table: pl.DataFrame, page: Page) -> Section:
    """The figures of the paper's main text, redrawn from our results."""
    charts = [
        _over_time(f"Figure 1: daily {name} in the United States", table, name, "7-day mean")
        for name in ("cases", "deaths")
    ]
    for which, part in split(
        page.result.tables["example"].filter(pl.col("table") != "A3"), "table", "method"
    ):
        for series in ("reported", "corrected"):
            unit = (
                part["unit"][0] if series == "corrected" or which["table"] == "A2" else "7-day mean"
            )
            title = (
                f"Figure 2{'a' if which['table'] == 'A1' else 'b'}: King County, {series} "
                f"({which['method']})"
            )
            charts.append(_over_time(title, part, series, unit))
    for which, part in split(page.result.tables["changes"], "table", "attribute"):
        number = _FIGURES[which["table"]] + (which["attribute"] == "plurality")
        about = f"{which['attribute']}, study {which['table']}"
        charts.append(_ratios(f"Figure {number}a: error ratio by {about}", part, page))
        losses = _losses(page).filter(horizon=14, **which)
        charts.append(loss_chart(f"Figure {number}b: error 14 days ahead by {about}", losses, page))
    explanation = (
        "The paper prints no numbers for its figures, so these show ours alone. Errors are per "
        "person on a log scale, where the paper multiplies them by the median county's population. "
        "In study A1 the corrected series is a log trend, whose error is not per person and cannot "
        "be compared with the reported series' error."
    )
    return Section("The paper's figures", explanation, charts)


def appendix(table: pl.DataFrame, page: Page) -> Section:
    """A chart of mean errors for each study, horizon and attribute."""
    charts = [
        loss_chart(
            f"Figure {w['table']}: error by {w['attribute']}, horizon {w['horizon']}", part, page
        )
        for w, part in split(_losses(page), "table", "horizon", "attribute")
    ]
    return Section(
        "The paper's appendix figures", "Mean errors at every horizon.", charts, folded=True
    )


def _losses(page: Page) -> pl.DataFrame:
    kept = (pl.col("attribute") != "overall") & (pl.col("series") != "control")
    return page.result.tables["metrics"].filter(kept, metric="pinball").drop_nulls("estimate")


def _over_time(title: str, table: pl.DataFrame, column: str, unit: str) -> Chart:
    data = table.select("date", column)
    spec = lines(data, DATE, quantity(column, unit), None, height=150)
    return Chart(title, f"A line of {column} by date.", data, spec)


def _ratios(title: str, part: pl.DataFrame, page: Page) -> Chart:
    series = part.select(
        "group", "reference", "horizon", reported="ratio_reported", corrected="ratio_corrected"
    )
    data = series.unpivot(
        index=["group", "reference", "horizon"], variable_name="series", value_name="ratio"
    )
    colour = page.palette.colour(part["attribute"][0], data)
    ahead = quantity(
        "horizon",
        "Days ahead",
        axis={"values": sorted(set(data["horizon"]))},
        scale={"zero": False, "nice": False, "padding": 12},
    )
    spec = lines(
        data,
        ahead,
        quantity("ratio", "Error over White counties'"),
        colour,
        points=True,
        guide=level(1),
    )
    dashes = {"domain": ["reported", "corrected"], "range": [[4, 3], [1, 0]]}
    spec["layer"][1]["encoding"]["strokeDash"] = category("series", scale=dashes)
    return Chart(title, "Each group's error ratio by horizon, reported and corrected.", data, spec)
