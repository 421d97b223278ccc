"""The sections of a forecast audit."""

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.recommendation import NONE
from healthparity.parity.wording.rounding import ratio_text
from healthparity.parity.wording.vocabulary import shown, unit_factor, with_unit
from healthparity.report.charts import DATE, intervals, lines, quantity
from healthparity.report.grids import (
    Columns,
    Row,
    cell,
    split,
    with_interval,
)
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.sections.gaps import gap_grid, gap_text
from healthparity.report.sections.ratios import ratio_charts

_SIDES = {"too high": "too high", "too low": "too low", "both": "off both ways"}


def ranking(table: pl.DataFrame, page: Page) -> Section:
    """A table of the models for each target, the best first."""
    if "relative_skill" not in table:
        return _ranking_on_shared_tasks(table, page)
    columns: Columns = {
        "Rank": "rank",
        "Relative skill": lambda row: ratio_text(row["relative_skill"]),
        "Mean error": _mean_error,
        "Highest error in": lambda row: _group(row, "worst_group"),
        "There it is": lambda row: _SIDES.get(row["worst_side"], ""),
        "Lowest error in": "best_group",
        "Highest over lowest (95% interval)": _worst_gap,
        "Tasks": "tasks",
        "Regions": "regions",
        "Note": "note",
    }
    first = next(
        (one.parts["target"] for one in page.result.findings if one.code == "left-out"), None
    )
    contests = sorted(
        split(table, "target", "geography"),
        key=lambda one: (one[0]["target"] != first, -one[1]["tasks"].sum()),
    )
    grids = []
    for which, part in contests:
        baselines = part["baseline"].drop_nulls().head(1)
        title = ", ".join(
            filter(None, [which["target"], *(f"against {name}" for name in baselines)])
        )
        level = "" if which["geography"] in (None, "region") else f" ({which['geography']})"
        grids.append(page.grid(title + level, part, columns))
    explanation = (
        "Each pair of models is compared on the tasks that both made: a task is one region, date "
        "and horizon. A model's relative skill is the geometric mean of its ratios. Less is "
        "better, and the baseline has 1. Mean errors are on each model's own tasks, so they do not "
        "rank the models. The order is not tested, and nor is the highest error."
    )
    return Section("Models side by side", explanation, grids=grids)


def _ranking_on_shared_tasks(table: pl.DataFrame, page: Page) -> Section:
    """For a result that was saved before models were ranked in pairs."""
    columns: Columns = {
        "Rank by error": "rank",
        "Error": _mean_error,
        "Rank by widest gap": "gap_rank",
        "Error ratio farthest from 1 (95% interval)": _worst_gap,
        "For": lambda row: _group(row, "worst_group"),
        "Shared tasks": "tasks",
        "Regions": "regions",
        "Note": "note",
    }
    explanation = "Models are ranked on the regions, dates, horizons and levels that they all have."
    return Section("Models side by side", explanation, grids=[page.grid("Ranking", table, columns)])


def _mean_error(row: Row) -> str:
    if row["metric"] is None:
        return ""
    value = with_unit(shown(row["metric"], row["loss"], row.get("unit")), row.get("unit"))
    return f"{value} ({metric(row['metric']).label})"


def _worst_gap(row: Row) -> str:
    return with_interval(row, ratio_text, "worst_gap")


def _group(row: Row, column: str) -> str:
    return cell(row[column] and f"{row['worst_attribute']} {row[column]}")


def recommendation(table: pl.DataFrame, page: Page) -> Section:
    """Whether to use each remedy, and what it did to each group's error and coverage."""

    def held(row: Row) -> str:
        if row["coverage"] is None:
            return ""
        before, after = row["coverage_before"], row["coverage_after"]
        return f"{before:.0%} to {after:.0%} (should be {row['coverage']:.0%})"

    advice: Columns = {
        "Remedy": "tried",
        "Use it?": lambda row: "no" if row["remedy"] == NONE else "yes",
        "Why": "evidence",
    }
    columns: Columns = {
        "Remedy": "tried",
        "Attribute": "attribute",
        "Group": "group",
        "Error over the model's (95% interval)": lambda row: with_interval(row, ratio_text),
        "Coverage, before and after": held,
    }
    grids = [page.grid("For each model", table, advice)]
    if (effects := page.result.tables.get("remedy_effects")) is not None:
        grids.append(page.grid("In each group", effects, columns, folded=len(effects) > 12))
    explanation = (
        "The conformal remedy widens or narrows a model's intervals, for each group, by as much as "
        "its earlier forecasts needed. The ensemble is the models' median, weighted by their "
        "earlier skill, and is set against the single model that did best. Each forecast used only "
        "truth from before its own day. A remedy is advised if it mends a shortfall in "
        "coverage or is shown to cut error, and raises no group's error by over 5%."
    )
    return Section("What we recommend", explanation, grids=grids)


def absurd(table: pl.DataFrame, page: Page) -> Section:
    """The forecasts that were set aside."""
    columns: Columns = {
        "Region": lambda row: " ".join(filter(None, [row["name"], row.get("stratum")])),
        "Made on": "origin",
        "For": "target_end_date",
        "Truth": "observed",
        "Median": "median",
        "Error": "loss_raw",
    }
    explanation = (
        "Each of these is off by over 100 times the most that its region gave reason to expect. "
        "They are left out of every other figure, and no model passes a gate with one."
    )
    grids = [page.grid("Set aside", table, columns, folded=len(table) > 12)]
    return Section("Absurd forecasts", explanation, grids=grids)


def coverage(table: pl.DataFrame, page: Page) -> Section:
    """Each model's widest interval, judged against the share of truths that it should hold."""
    columns: Columns = {
        "Attribute": "attribute",
        "Group": "group",
        "Should hold": lambda gap: shown(gap["metric"], gap["reference_value"]),
        "Holds": lambda gap: shown(gap["metric"], gap["group_value"]),
        "Gap (95% interval)": gap_text,
        "Verdict": "verdict",
        "Note": "note",
    }
    explanation = (
        "Groups can agree with each other and all have intervals that are too narrow. Only a "
        "shortfall counts. These gaps allow for waves that are missed in many regions at once, so "
        "a model with few rounds of forecasts has no row."
    )
    grids = [page.grid("Coverage", table, columns, folded=len(table) > 30)]
    return Section("Do the intervals hold the truth?", explanation, grids=grids)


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
        unit = part.row(0, named=True).get("unit")
        data = part.select("group", "date", "n", pl.col("loss") * unit_factor(unit))
        spec = lines(
            data,
            DATE,
            quantity("loss", with_unit("Mean error", unit)),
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


def ratios_over_time(table: pl.DataFrame, page: Page) -> Section:
    """The three ratios by target date, for the summary's model and for any with a real gap."""
    told = [
        {key: one.parts[key] for key in ("model", "target", "geography") if one.parts.get(key)}
        for one in page.result.findings
        if one.code == "left-out" or one.verdict in ("exceeds", "differs")
    ]
    forms = ["ratio", "ratio_per_case", "ratio_relative"]
    charts = [
        chart
        for which, part in split(table, *page.keys_of(table), "attribute")
        if not told or any(one.items() <= part.row(0, named=True).items() for one in told)
        for chart in ratio_charts(which, part, page, "the baseline", forms)
    ]
    explanation = (
        "Error follows incidence, so a group's ratio swings as waves come and go. Per case, "
        "incidence is set aside. Relative to the baseline, it shows what the model itself adds. "
        "These are for the summary's model and any with a real gap; the CSV file has the rest."
    )
    return Section("Each ratio over time", explanation, charts, folded=len(charts) > 6)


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
