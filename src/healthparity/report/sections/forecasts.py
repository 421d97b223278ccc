"""The sections of a forecast audit."""

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.wording.rounding import ratio_text
from healthparity.report.charts import DATE, intervals, lines, quantity
from healthparity.report.grids import (
    Columns,
    cell,
    split,
    with_interval,
)
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.sections.gaps import gap_grid


def ranking(table: pl.DataFrame, page: Page) -> Section:
    """A table of the models, ranked by error and by worst gap on the tasks that they share."""
    columns: Columns = {
        "Rank by error": "rank",
        "Error": lambda row: cell(
            row["metric"] and f"{cell(row['loss'])} ({metric(row['metric']).label})"
        ),
        "Rank by worst gap": "gap_rank",
        "Worst error ratio (95% interval)": lambda row: with_interval(row, ratio_text, "worst_gap"),
        "For": lambda row: cell(
            row["worst_group"] and f"{row['worst_attribute']} {row['worst_group']}"
        ),
        "Shared tasks": "tasks",
        "Regions": "regions",
        "Note": "note",
    }
    explanation = (
        "Models are ranked only on the regions, dates, horizons and quantile levels that they all "
        "have. The worst gap is the error ratio farthest from 1, among groups of at least 10 "
        "regions."
    )
    return Section("Models side by side", explanation, grids=[page.grid("Ranking", table, columns)])


def skill(table: pl.DataFrame, page: Page) -> Section | None:
    """Charts of each group's error over the baseline's, at each model's first horizon."""
    relative = table.filter(
        pl.col("attribute") != "overall", pl.col("estimate") > 0, metric="relative_loss"
    )
    relative = relative.filter(
        pl.col("horizon").eq_missing(pl.col("horizon").first().over("model", "target", "geography"))
    )
    charts = []
    for which, part in split(
        relative, *(key for key in page.keys_of(relative) if key != "horizon"), "attribute"
    ):
        data = part.select("group", "estimate", "low", "high")
        spec = intervals(
            data,
            "Error over the baseline's",
            page.palette.colour(which["attribute"], data, legend=False),
            neutral=1,
            log=True,
        )
        charts.append(
            Chart(
                page.titled(f"skill by {which['attribute']}", which),
                "Each group's error over the baseline's.",
                data,
                spec,
            )
        )
    explanation = (
        "Under 1, the model beats the baseline. If a group has a high error and as much skill as "
        "the others, its regions are hard to forecast. If its skill is less too, the model "
        "neglects it."
    )
    return Section("Skill against the baseline", explanation, charts, folded=len(charts) > 4)


def over_time(table: pl.DataFrame, page: Page) -> Section:
    """Each group's mean error by target date, and the gaps by period if there are any."""
    charts = []
    for which, part in split(table, *page.keys_of(table), "attribute"):
        data = part.select("group", "date", "n", "loss")
        spec = lines(
            data,
            DATE,
            quantity("loss", "Mean error"),
            page.palette.colour(which["attribute"], data),
            points=True,
            height=170,
        )
        charts.append(
            Chart(
                page.titled(f"error by {which['attribute']}", which),
                "Each group's mean error by target date.",
                data,
                spec,
            )
        )
    grids = (
        [
            gap_grid(
                page, "Gaps in each period", page.result.tables["period_gaps"].drop_nulls("verdict")
            )
        ]
        if "period_gaps" in page.result.tables
        else []
    )
    return Section(
        "Over time", "A gap can come from a few weeks alone.", charts, grids, folded=len(charts) > 4
    )


def adjusted(table: pl.DataFrame, page: Page) -> Section | None:
    """A table of the repairs to forecasts that were still used, if there were any."""
    explanation = (
        "These forecasts were used. A negative truth comes from a downward revision of a "
        "running total."
    )
    return (
        Section(
            "What was repaired",
            explanation,
            grids=[page.plain_grid("Repairs", table, folded=len(table) > 20)],
        )
        if len(table)
        else None
    )
