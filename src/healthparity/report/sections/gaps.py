"""The sections that every audit has: gaps, figures by group, and what was excluded."""

from typing import Any

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.wording.rounding import alike, p_value, points, ratio_text
from healthparity.parity.wording.vocabulary import figure_text, unit_factor, unit_text, with_unit
from healthparity.report.charts import intervals
from healthparity.report.grids import GAP, GROUP, MEASURE, Columns, Row, cell, split, with_interval
from healthparity.report.judged import BY_GRAVITY, GRAVITY
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Grid, Section, Spec

# These share a chart. Other keys get a chart each.
_SIDE_BY_SIDE = ("horizon", "rule")
_MOST_CHARTS = 18


def gaps(table: pl.DataFrame, page: Page) -> Section | None:
    """Charts of the judged gaps, and tables of every gap with the gravest verdicts first."""
    if table.is_empty():
        return None
    judged = table.drop_nulls("verdict")
    drawn = judged.drop_nulls("estimate")
    keys = [key for key in page.keys_of(drawn) if key not in _SIDE_BY_SIDE]
    charts = [
        _gap_chart(which, part, page) for which, part in split(drawn, *keys, "attribute", "metric")
    ]
    left_off = ""
    if len(charts) > _MOST_CHARTS:
        charts.sort(key=lambda chart: min(map(GRAVITY.index, chart.data["verdict"]), default=9))
        charts = charts[:_MOST_CHARTS]
        left_off = (
            f" The {_MOST_CHARTS} charts with the gravest verdicts are shown; the table "
            "has every gap."
        )
    gravest_first = judged.sort(BY_GRAVITY, maintain_order=True)
    others = table.filter(pl.col("verdict").is_null())
    terms = {metric(name).label: metric(name).meaning for name in judged["metric"]}
    return Section(
        "Gaps between groups",
        "Each point is a group's gap from the reference group, and its line is the 95% interval. A "
        "point with no line has too few data for one. The green band is the margin: the gaps that "
        "count as tolerable. Verdicts allow for the number of gaps judged, so a line can clear the "
        "band and still not be called beyond it." + left_off,
        charts,
        [
            gap_grid(page, "Judged gaps", gravest_first, folded=len(judged) > 30),
            gap_grid(page, "Other gaps, without verdicts", others, folded=True, printed=False),
        ],
        terms,
    )


def against_truth(table: pl.DataFrame, page: Page) -> Section:
    """Each group's calibration, judged against the truth."""
    explanation = (
        "Groups can agree with each other and all have the wrong risks. So each is also judged "
        "against the ideal, which is 1. Observed over expected above 1 means that risk is "
        "understated, and a slope under 1 that the risks are too extreme."
    )
    grids = [gap_grid(page, "Against the ideal", table, folded=len(table) > 30)]
    return Section("Are the risks right in each group?", explanation, grids=grids)


def floors(table: pl.DataFrame, page: Page) -> Section:
    """Each group against each floor."""
    columns: Columns = {
        **GROUP,
        **MEASURE,
        "Estimate (95% interval)": _figure,
        "Floor": lambda row: f"{row['floor'] * unit_factor(row.get('unit')):.12g}",
        "Unit": lambda row: unit_text(row.get("unit")),
        "Verdict": "verdict",
    }
    explanation = (
        "A group meets a floor if its whole 95% interval reaches it. It is below if it is shown "
        "to miss it, allowing for the number of checks. For an error, it is the most allowed."
    )
    return Section("Floors", explanation, grids=[page.grid("Each group", table, columns)])


def widest_pairs(table: pl.DataFrame, page: Page) -> Section:
    """Groups that are far from each other."""
    columns: Columns = {
        **GROUP,
        "Against": "reference",
        **MEASURE,
        "Gap (95% interval)": gap_text,
    }
    explanation = (
        "These two groups are shown to be more than the margin apart, allowing for every pair "
        "there is. Neither is the reference, so the gap has no verdict."
    )
    grids = [page.grid("Pairs", table, columns, folded=len(table) > 12)]
    return Section("The widest pairs", explanation, grids=grids)


def over_all_levels(table: pl.DataFrame, page: Page) -> Section:
    """With `--by`, the gaps among all the rows."""
    explanation = (
        "These gaps are among all the rows, so they also reflect which levels each group is in. "
        "One that is beyond the margin counts, unless it is within the margin in every level."
    )
    grids = [
        gap_grid(page, "Gaps", table.drop_nulls("verdict")),
        metrics_grid(page, "Estimates", page.result.tables["overall_metrics"], fold_over=0),
    ]
    return Section("All levels together", explanation, grids=grids, folded=True)


def _gap_chart(which: dict[str, Any], part: pl.DataFrame, page: Page) -> Chart:
    first, about = part.row(0, named=True), metric(which["metric"])
    within = next((key for key in page.keys_of(part) if key in _SIDE_BY_SIDE), None)
    about_what = ["attribute", "group", "reference", *filter(None, [within]), "metric", "measure"]
    data = part.select(*about_what, "estimate", "low", "high", "verdict")
    if within == "horizon":
        data = data.with_columns(pl.col("horizon").cast(pl.String).fill_null("all"))
    data = data.filter(pl.col("estimate") > 0) if first["measure"] == "ratio" else data
    colour = page.palette.colour(which["attribute"], data, legend=False)
    spec = gap_intervals(data, first, colour, within=within)
    title = page.titled(f"{about.label} by {which['attribute']}", which)
    each = "; ".join(
        f"{gap['group']}: {gap_text(gap)}, {gap['verdict']}" for gap in part.head(12).to_dicts()
    )
    return Chart(title, f"Gaps from {first['reference']}. {each}.", data, spec)


def gap_intervals(data: pl.DataFrame, gap: Row, colour: Spec, **layout: Any) -> Spec:
    """A chart of intervals on this gap's scale, with its margin as a band."""
    is_ratio = gap["measure"] == "ratio"
    return intervals(
        data,
        f"{'Ratio to' if is_ratio else 'Difference from'} {gap['reference']}",
        colour,
        neutral=1 if is_ratio else 0,
        margin=(gap["margin_low"], gap["margin_high"]),
        log=is_ratio,
        percent=metric(gap["metric"]).percent,
        **layout,
    )


def gap_text(gap: Row) -> str:
    """A gap with its interval, in its own units."""
    if gap["estimate"] is None:
        return ""
    if gap["measure"] == "ratio":
        return f"ratio {with_interval(gap, ratio_text)}"
    if metric(gap["metric"]).percent:
        return with_interval(gap, points) + " points"
    factor = unit_factor(gap.get("unit"))
    ends = {end: gap[end] and gap[end] * factor for end in ("estimate", "low", "high")}
    return with_unit(with_interval(ends, alike(*ends.values())), gap.get("unit"))


def _needed(gap: Row, unit: str | None) -> str:
    sides = ((gap["needed"], gap["group"]), (gap["needed_reference"], gap["reference"]))
    more = ", ".join(f"{count:,} for {name}" for count, name in sides if count)
    if not more and gap["verdict"] in ("differs", "inconclusive") and not gap["note"]:
        return "too near the margin to say"
    return more and f"{unit or metric(gap['metric']).unit}: {more}"


def gap_grid(
    page: Page, title: str, table: pl.DataFrame, *, folded: bool = False, printed: bool = True
) -> Grid:
    """A row for each gap, with its interval, its verdict and the data needed to settle it."""
    unit = None if page.of_people else page.result.about.get("Units compared", "regions")
    columns: dict[str, Any] = {
        **GAP,
        "Gap (95% interval)": gap_text,
        "Verdict": "verdict",
        "Adjusted p": lambda gap: p_value(gap["p_adjusted"]),
        "More needed to settle it": lambda gap: _needed(gap, unit),
        "Note": "note",
    }
    return page.grid(title, table, columns, folded=folded, printed=printed)


def metrics(table: pl.DataFrame, page: Page) -> Section:
    """Every group's estimates, with the meaning and source of each metric."""
    withheld = (
        f" A group of under {page.smallest_group} people shows no figures."
        if page.of_people
        else ""
    )
    return Section(
        "Figures by group",
        f"Each figure has its 95% interval.{withheld}",
        grids=[metrics_grid(page, "Estimates", table, fold_over=40)],
        terms={
            metric(name).label: f"{metric(name).meaning}. Source: {metric(name).source}."
            for name in table["metric"].unique(maintain_order=True)
        },
    )


def metrics_grid(
    page: Page, title: str, table: pl.DataFrame, fold_over: float = float("inf")
) -> Grid:
    """A row for each group and a column for each metric, folded if over `fold_over` rows."""
    index = [*page.keys_of(table), "attribute", "group"]
    texts = pl.Series([_figure(row) for row in table.to_dicts()], dtype=pl.String)
    wide = table.with_columns(text=texts).pivot("metric", index=index, values="text")
    about = table.group_by(index).agg(pl.max("n"), pl.col("^unit$").max())
    wide = wide.join(about, on=index, maintain_order="left", nulls_equal=True)
    columns: dict[str, Any] = {**GROUP, "n": "n"}
    columns["Errors are"] = lambda row: unit_text(row.get("unit"))
    columns |= {
        page.titled(metric(name).label, {}): name
        for name in table["metric"].unique(maintain_order=True)
    }
    return page.grid(title, wide, columns, folded=len(wide) > fold_over)


def _figure(row: Row) -> str:
    text = with_interval(row, lambda value: figure_text(row["metric"], value, row.get("unit")))
    return text or cell(row["note"])


def excluded(table: pl.DataFrame, page: Page) -> Section:
    """Counts of exclusions by reason and group, or a line to say that there were none."""
    if table.is_empty():
        return Section("What was excluded", "Nothing was excluded.")
    return Section(
        "What was excluded",
        "Each exclusion counts once, under the first reason that applies. If they fall mostly on "
        "one group, its figures may not stand for the whole of that group.",
        grids=[page.plain_grid("Exclusions by reason and group", table, folded=len(table) > 30)],
    )
