"""The sections on whether a correction can be believed."""

from collections.abc import Callable

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.wording.rounding import ratio_text
from healthparity.report.charts import diagonal, intervals, quantity, tooltips
from healthparity.report.grids import Columns, Row, split, with_interval
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.style import INK

_MOST_POINTS = 2000
_TERMS = {
    "Level": "a series' cases over the infections that the surveys imply; 0.8 to 1.25 is right",
    "Rank correlation": "how well it orders the places within a round of surveys; 1 is perfectly",
    "Change": "its rank correlation less that of the reported cases",
    "Log error": "the mean absolute log of series over survey; 0.69 is out by a factor of 2",
    "Within interval": "the share of the estimates whose 95% interval holds the series",
}


def plausibility(table: pl.DataFrame, page: Page) -> Section:
    """How many regions of each group get counts that infections cannot have."""

    def count(name: str) -> Callable[[Row], str]:
        return lambda row: f"{row[name]:,} ({row[name] / row['n']:.0%})" if row[name] else "0"

    columns: Columns = {
        "Attribute": "attribute",
        "Group": "group",
        "Regions": "n",
        "Fewer than reported": count("fewer"),
        "None at all": count("none"),
        "More than people": count("over_population"),
        "Total falls": count("falling"),
        "Clearly wrong": count("clearly_wrong"),
    }
    explanation = (
        "Infections cannot be fewer than the reported cases, or more in a year than the people, "
        "and their total cannot fall. Clearly wrong leaves out a shortfall that is under a tenth, "
        "or within chance. This covers every region that a method corrects."
    )
    faulty = pl.col("clearly_wrong").max().over("method") > 0
    shown = table.filter((pl.col("attribute") == OVERALL) | faulty)
    grid = page.grid("Regions with impossible counts", shown, columns)
    sound = not any(one.code == "implausible-correction" for one in page.result.findings)
    return Section("Is the correction plausible?", explanation, grids=[grid], folded=sound)


def survey_check(table: pl.DataFrame, page: Page) -> Section:
    """Each series' level and order of places against the surveys, and its level by group."""
    first = table.row(0, named=True)
    explanation = (
        f"Every series is set against the same {first['estimates']:,} estimates, from "
        f"{first['start']} to {first['end']}, each at its own place and date. A correction should "
        "mend the level without spoiling the order of places, on which a comparison of communities "
        "rests. Antibodies wane, so a survey is no perfect truth."
    )
    if first["rank_ceiling"] is not None:
        explanation += (
            " With these surveys' sampling error, the true infections would have a rank "
            f"correlation of about {first['rank_ceiling']:.2f}."
        )
    columns: Columns = {
        "Verdict": lambda row: row["verdict"] or "",
        "Level (95% interval)": _spanned("level", "level"),
        "Rank correlation": _spanned("rank_correlation", "rank", "{:.2f}".format),
        "Change": _spanned("rank_change", "rank_change", "{:+.2f}".format),
        "Log error": lambda row: f"{row['log_error']:.2f}",
        "Within interval": lambda row: (
            "" if row["within_interval"] is None else f"{row['within_interval']:.0%}"
        ),
    }
    charts = [*_summaries(table), *_scatters(page.result.tables["survey_points"])]
    grids = [page.grid("Each series against the surveys", table, columns)]
    if (groups := page.result.tables.get("survey_groups")) is not None:
        by_group: Columns = {
            "Attribute": "attribute",
            "Group": "group",
            "Places": "sites",
            "Level (95% interval)": _spanned("level", "level"),
            "Over the reference's": _spanned("relative", "relative"),
            "Uneven": lambda row: "yes" if row["uneven"] else "",
        }
        even = not groups["uneven"].any()
        grids.append(page.grid("The level in each group", groups, by_group, folded=even))
    return Section("Do surveys bear it out?", explanation, charts, grids, _TERMS)


def _spanned(
    name: str, prefix: str, text: Callable[[float], str] = ratio_text
) -> Callable[[Row], str]:
    def cell(row: Row) -> str:
        shown = {"estimate": row[name], "low": row[f"{prefix}_low"], "high": row[f"{prefix}_high"]}
        return with_interval(shown, text)

    return cell


def _summaries(table: pl.DataFrame) -> list[Chart]:
    levels = table.select("method", estimate="level", low="level_low", high="level_high")
    levels = levels.filter(pl.col("estimate") > 0)
    spec = intervals(
        levels, "Cases over infections", rows="method", neutral=1, margin=(0.8, 1.25), log=True
    )
    charts = [Chart("Level", "Each series' level, with its interval.", levels, spec)]
    ranks = table.select("method", estimate="rank_correlation", low="rank_low", high="rank_high")
    if len(ranks := ranks.drop_nulls("estimate")):
        spec = intervals(ranks, "Rank correlation", rows="method", neutral=ranks["estimate"][0])
        description = "Each series' rank correlation, with a line at that of the reported cases."
        charts.append(Chart("Order of places", description, ranks, spec))
    return charts


def _scatters(points: pl.DataFrame) -> list[Chart]:
    end = 1.05 * points.select(pl.max_horizontal("prevalence", "share").max()).item()
    axis = {"scale": {"domain": [0, end], "nice": False}, "axis": {"format": "~%", "tickCount": 5}}
    charts = []
    for which, part in split(points, "method"):
        data = part.select("region", pl.col("date").cast(pl.String), "prevalence", "share")
        data = data.gather_every(len(data) // _MOST_POINTS + 1)
        dots = {
            "mark": {"type": "circle", "size": 18, "opacity": 0.45, "color": INK, "clip": True},
            "encoding": {
                "x": quantity("prevalence", "Infected, by the survey", **axis),
                "y": quantity("share", "Cases, as a share of people", **axis),
                "tooltip": tooltips(data),
            },
        }
        description = "A point for each estimate. A right series lies along the diagonal."
        spec = {"layer": [diagonal(end), dots], "height": 220}
        charts.append(Chart(f"Each estimate against {which['method']}", description, data, spec))
    return charts
