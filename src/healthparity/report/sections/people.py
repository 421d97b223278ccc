"""The sections that a classifier audit has when it is asked for more than gaps."""

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.wording.rounding import p_value
from healthparity.report.charts import intervals
from healthparity.report.grids import Columns, split
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.sections.gaps import gap_text, metrics_grid


def adjusted_gaps(table: pl.DataFrame, page: Page) -> Section | None:
    """Each gap among people who are alike, beside the plain one."""
    if table.is_empty():
        return None
    which = [*(key for key in page.result.keys if key in table), "attribute", "group", "metric"]
    plain = page.result.tables["gaps"]
    texts = pl.Series("plain", [gap_text(gap) for gap in plain.to_dicts()], pl.String)
    table = table.join(plain.select(*which, texts), on=which, how="left", maintain_order="left")
    columns: Columns = {
        "Attribute": "attribute",
        "Group": "group",
        "Reference": "reference",
        "Measure": lambda row: metric(row["metric"]).label,
        "Plain gap (95% interval)": "plain",
        "Among people who are alike (95% interval)": gap_text,
        "Its verdict": "verdict",
        "Note": "note",
    }
    explanation = (
        "Both groups are weighted to the people whom they have in common, and each gap is measured "
        "again. A gap that goes was one of case mix. That can still be an inequity, so the "
        "decision rests on the plain gaps."
    )
    judged = pl.col("verdict").is_not_null()
    grids = [
        page.grid("Judged gaps, adjusted", table.filter(judged), columns),
        page.grid("Other gaps, adjusted", table.filter(~judged), columns, folded=True),
    ]
    return Section("Among people who are alike", explanation, grids=grids)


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


def reclassification(table: pl.DataFrame, page: Page) -> Section:
    """The share of each group that would get another decision."""
    moves = table.with_columns(move=pl.col("metric").str.replace_all("_", " "))
    charts, drawn = [], moves.filter(pl.col("attribute") != "overall").drop_nulls("estimate")
    drawn = drawn.filter(pl.col("by").is_null()) if "by" in drawn else drawn
    for which, part in split(
        drawn.filter(pl.col("among") != "non-cases"), "model", "among", "attribute"
    ):
        data = part.select("group", "move", "estimate", "low", "high")
        colour = page.palette.colour(which["attribute"], data, legend=False)
        spec = intervals(
            data, f"Share of {which['among']}", colour, within="move", neutral=0, percent=True
        )
        title = (
            f"{which['among'].capitalize()} whom {which['model']} moves, by {which['attribute']}"
        )
        charts.append(Chart(title, "The shares newly flagged and no longer flagged.", data, spec))
    explanation = (
        f"The first model, {table['against'][0]}, is taken to be the one in use. These are the "
        "people whose decision another would change. A case that is no longer flagged is a harm, "
        "even where as many others are newly flagged."
    )
    grids = [
        metrics_grid(page, f"Among {which['among']}", part, fold_over=20)
        for which, part in split(table, "among")
    ]
    return Section("Who is reclassified", explanation, charts, grids)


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
