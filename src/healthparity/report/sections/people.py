"""The sections that a classifier audit has when it is asked for more than gaps."""

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.wording.rounding import p_value
from healthparity.report.grids import Columns
from healthparity.report.page import Page
from healthparity.report.parts import Section
from healthparity.report.sections.gaps import gap_text


def comparisons(table: pl.DataFrame, page: Page) -> Section | None:
    """Paired differences between models: overall, in each gap and in each group."""
    if table.is_empty():
        return None
    columns: Columns = {
        "Model": "model",
        "Less": "against",
        "Attribute": "attribute",
        "Group": "group",
        "Measure": lambda row: metric(row["metric"]).label,
        "Difference (95% interval)": gap_text,
        "Adjusted p": lambda row: p_value(row["p_adjusted"]),
    }
    overall = pl.col("attribute") == "overall"
    parts = {
        "Over everyone": table.filter(overall),
        "In each gap from the reference": table.filter(measure="gap"),
        "In each group": table.filter(~overall, measure="value"),
    }
    return Section(
        "Model against model",
        "Each difference is paired: the models are compared on the same people.",
        grids=[
            page.grid(title, part, columns, folded=len(part) > 24) for title, part in parts.items()
        ],
    )


def subgroups(table: pl.DataFrame, page: Page) -> Section | None:
    """The worst subgroups found in one half of the rows, as tested on the other half."""
    columns: Columns = {
        "Measure": lambda row: metric(row["metric"]).label,
        "Worst subgroup in the first half": "group",
        "Gap in the second half (95% interval)": gap_text,
        "Adjusted p": lambda row: p_value(row["p_adjusted"]),
        "Confirmed": "confirmed",
        "Note": "note",
    }
    explanation = (
        "A search always finds some subgroup that looks badly served. So it ran on half of the "
        "rows, and its worst find was tested once on the other half."
    )
    return (
        Section("Hidden subgroups", explanation, grids=[page.grid("Candidates", table, columns)])
        if len(table)
        else None
    )


def bootstrap(table: pl.DataFrame, page: Page) -> Section:
    """A folded table of percentile intervals, as a check on those that verdicts use."""
    explanation = (
        "Percentile intervals from resampling. They should be near the intervals above. In small "
        "groups they are too narrow, so no verdict rests on them."
    )
    return Section(
        "Bootstrap",
        explanation,
        grids=[page.plain_grid("Intervals by resampling", table)],
        folded=True,
    )
