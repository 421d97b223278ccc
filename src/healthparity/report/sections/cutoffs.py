"""The sections about threshold rules."""

from typing import Any

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.wording.rounding import points
from healthparity.parity.wording.vocabulary import shown
from healthparity.report.charts import category, intervals, lines, quantity
from healthparity.report.grids import GROUP, Columns, split
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.style import INK

_ERRORS = {"missed_per_1000": "cases missed", "false_alarms_per_1000": "false alarms"}


def recommendation(table: pl.DataFrame, page: Page) -> Section:
    """What is recommended and why, and how each remedy did over repeated splits."""
    steadiness = page.result.tables["steadiness"]
    columns: Columns = {
        "Splits": "splits",
        "With a narrower gap": "narrower",
        "And at a fair price": "better",
        "Widest gap, in points: mean (range)": lambda row: (
            ""
            if row["gap"] is None
            else f"{points(row['gap'])} ({points(row['gap_lowest'])} to "
            f"{points(row['gap_highest'])})"
        ),
        "Sensitivity": lambda row: shown("sensitivity", row["sensitivity"]),
        "Specificity": lambda row: shown("specificity", row["specificity"]),
    }
    return Section(
        "What we recommend",
        f"{' '.join(table['reason'])} In each split, a remedy is made afresh and measured on rows "
        "that it did not see. The splits share their people, so their range is no 95% interval. "
        "Compare the means only of remedies that were tried on as many splits.",
        grids=[page.grid("How steady each remedy is", steadiness, columns)],
    )


def thresholds(table: pl.DataFrame, page: Page) -> Section:
    """A table of the cut-off that each rule gives each group."""
    columns: Columns = {
        **GROUP,
        "Cut-off": lambda row: f"{row['threshold']:.12g}",
        "Range over the splits": lambda row: (
            f"{row['lowest']:.12g} to {row['highest']:.12g}" if "lowest" in row else ""
        ),
    }
    return Section(
        "The cut-offs",
        "A shared rule has one cut-off for all. A per-group rule has one for each group, so it "
        "needs the group when a decision is made. Neither is random: the same patient always "
        "gets the same result.",
        grids=[page.grid("Cut-offs", table, columns, folded=len(table) > 24)],
    )


def costs(table: pl.DataFrame, page: Page) -> Section:
    """Each group's errors per 1,000 people under each rule, and the change from the start."""
    charts, key = [], "rule" if "rule" in page.result.keys else "remedy"
    for which, part in split(
        table.filter(pl.col("attribute") != OVERALL).drop_nulls("estimate"), "attribute", "metric"
    ):
        data = part.select("group", key, "estimate", "low", "high")
        what = _ERRORS[which["metric"]]
        colour = page.palette.colour(which["attribute"], data, legend=False)
        spec = intervals(data, f"{what.capitalize()} per 1,000 people", colour, within=key)
        charts.append(
            Chart(
                page.titled(f"{what} by {which['attribute']}", {}),
                f"Each group's {what} under each {key}.",
                data,
                spec,
            )
        )

    def figure(centre: str, low: str, high: str, sign: str = "") -> Any:
        return lambda row: (
            ""
            if row[low] is None
            else f"{row[centre]:{sign}.1f} ({row[low]:.1f} to {row[high]:.1f})"
        )

    columns: Columns = {
        **GROUP,
        "Error": lambda row: _ERRORS[row["metric"]],
        "Per 1,000 people": figure("estimate", "low", "high"),
        "Change from the start": figure("change", "change_low", "change_high", "+"),
        "Note": "note",
    }
    explanation = f"Measured on rows that did not make the {key}, with 95% intervals."
    return Section(
        f"What each {key} costs",
        explanation,
        charts,
        [page.grid("Errors", table, columns, folded=len(table) > 30)],
    )


def trade_off(table: pl.DataFrame, page: Page) -> Section:
    """The best balanced accuracy against the widest gap, for shared and per-group rules."""
    charts = []
    for which, part in split(table, *(key for key in page.keys_of(table) if key != "rule")):
        data = part.select("rule", "margin", "gap", "balanced_accuracy")
        spec = lines(
            data,
            quantity("gap", "Widest gap", axis={"format": "%"}),
            quantity(
                "balanced_accuracy",
                "Balanced accuracy",
                axis={"format": "%"},
                scale={"zero": False},
            ),
            category("rule", scale={"domain": ["shared", "per-group"], "range": ["#9aa3ad", INK]}),
            points=True,
        )
        charts.append(
            Chart(
                page.titled("accuracy against the gap", which),
                "The best accuracy at each gap, by kind of rule.",
                data,
                spec,
            )
        )
    return Section(
        "The trade between accuracy and gap",
        "The best rule at each margin, on the rows that chose it, so new rows will do somewhat "
        "worse. Balanced accuracy is the mean of sensitivity and specificity; 50% is guessing. A "
        "rule is useful if it keeps half of what the best plain cut-off gains over guessing.",
        charts,
        [page.plain_grid("Best rules", table, folded=True)],
    )


def crossings(table: pl.DataFrame, page: Page) -> Section:
    """A table of the most accurate point at which each group's ROC curve meets the reference's."""
    return Section(
        "Where the ROC curves cross",
        "Where a group's curve crosses the reference's, the two have equal sensitivity and "
        "specificity, each at its own threshold. Curves need not cross, and curves that are much "
        "alike cross by chance.",
        grids=[page.plain_grid("The most accurate crossing for each group", table)],
    )
