"""The sections drawn from a score's curves."""

from collections.abc import Iterator

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.report.charts import diagonal, level, lines, quantity
from healthparity.report.grids import Row, split
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section

SHARE = {"scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 5}}


def by_attribute(page: Page, table: pl.DataFrame) -> Iterator[tuple[Row, pl.DataFrame]]:
    """A part for each chart's keys and attribute. Everyone has one only if there are no groups."""
    groups = table.filter(pl.col("attribute") != OVERALL)
    return split(groups if len(groups) else table, *page.keys_of(table), "attribute")


def titled_by(page: Page, what: str, which: Row) -> str:
    """The title of the chart for one such part."""
    whom = "over everyone" if which["attribute"] == OVERALL else f"by {which['attribute']}"
    return page.titled(f"{what} {whom}", which)


def roc(table: pl.DataFrame, page: Page) -> Section | None:
    """Sensitivity against the false positive rate, with a line for each group."""
    charts = []
    for which, part in by_attribute(page, table.drop_nulls(["sensitivity", "specificity"])):
        data = part.select(
            "group", "threshold", "sensitivity", false_alarms=1 - pl.col("specificity")
        )
        spec = lines(
            data,
            quantity("false_alarms", "Non-cases flagged", **SHARE),
            quantity("sensitivity", "Cases found", **SHARE),
            page.palette.colour(which["attribute"], data),
            guide=diagonal(),
            height=320,
        )
        title = titled_by(page, "ROC curves", which)
        description = "Cases found against non-cases flagged, for each group, at every threshold."
        charts.append(Chart(title, description, data, spec))
    explanation = (
        "As the threshold falls, more cases are found and more non-cases are flagged. A curve "
        "nearer the top left is better. A lower curve cannot be mended by moving the threshold. "
        f"Each step holds at least {page.smallest_group} people, so small groups are coarse."
    )
    return Section("ROC curves", explanation, charts) if charts else None


def calibration(table: pl.DataFrame, page: Page) -> Section | None:
    """Observed against predicted risk, as points for bins and a smooth line for each group."""
    charts, smooth = [], page.result.tables.get("calibration_curve")
    for which, part in by_attribute(page, table):
        data = part.select("group", "n", "predicted", "observed")
        if smooth is not None:
            curve = smooth.filter(**which).select("group", "predicted", smooth="observed")
            data = pl.concat([data, curve], how="diagonal")
        highest = data.drop("group", "n").fill_null(0).to_numpy().max()
        top = min(1.05 * highest + 0.01, 1)
        axes = {"scale": {"domain": [0, top]}, "axis": {"format": "%", "tickCount": 5}}
        spec = lines(
            data,
            quantity("predicted", "Predicted risk", **axes),
            quantity("observed" if smooth is None else "smooth", "Share who are cases", **axes),
            page.palette.colour(which["attribute"], data),
            points=quantity("observed", "Share who are cases", **axes),
            guide=diagonal(top),
        )
        title = titled_by(page, "calibration", which)
        charts.append(Chart(title, "Observed against predicted risk in each group.", data, spec))
    explanation = (
        "On the dotted line, a predicted risk can be taken at its word. Above it, the model "
        "understates risk."
    )
    if smooth is not None:
        explanation += (
            " Each point is a bin of people, and each line a smooth curve, which is least sure at "
            "its ends. A group with few people, cases or distinct risks has no line."
        )
    return Section("Calibration", explanation, charts) if charts else None


def incidence(table: pl.DataFrame, page: Page) -> Section | None:
    """Each group's cumulative incidence, and at the horizon the risk that the model gives it."""
    charts, metrics = [], page.result.tables["metrics"].filter(metric="observed_expected")
    for which, part in by_attribute(page, table):
        ratios = metrics.filter(**which).select("group", "estimate")
        at_horizon = pl.col("time") == pl.col("time").max()
        data = part.join(ratios, on="group", how="left", maintain_order="left").select(
            "group",
            "time",
            "observed",
            predicted=pl.when(at_horizon, pl.col("estimate") > 0).then(
                pl.col("observed") / pl.col("estimate")
            ),
        )
        share = {"axis": {"format": "~%", "tickCount": 5}}
        spec = lines(
            data,
            quantity("time", "Time", scale={"nice": False, "domainMax": 1.04 * max(data["time"])}),
            quantity("observed", "Share with the event", **share),
            page.palette.colour(which["attribute"], data),
            points=quantity("predicted", "Share with the event", **share),
        )
        title = titled_by(page, "observed and predicted incidence", which)
        description = "The share of each group with the event over time, and its predicted risk."
        charts.append(Chart(title, description, data, spec))
    explanation = (
        "Each line is the share of a group with the event so far, allowing for censoring and "
        "competing events. If the score is a risk, the dot is the group's mean risk at the "
        "horizon: a line that ends above its dot shows understated risk. Each step holds at least "
        f"{page.smallest_group} events."
    )
    return Section("Incidence over time", explanation, charts) if charts else None


def decision_curves(table: pl.DataFrame, page: Page) -> Section | None:
    """Each group's net benefit over the better of flagging everybody and flagging nobody."""
    if "net_benefit" not in table.columns:
        return None
    charts, where = [], "They are at this sample's prevalence."
    if "net_benefit_target" in table.columns:
        table = table.with_columns(
            net_benefit="net_benefit_target", net_benefit_flag_all="net_benefit_flag_all_target"
        )
        where = "They are at the target prevalence."
    gain = pl.col("net_benefit") - pl.col("net_benefit_flag_all").clip(0)
    for which, part in by_attribute(
        page, table.filter(pl.col("risk_threshold").is_between(0.01, 0.8))
    ):
        data = part.select(
            "group", "risk_threshold", "net_benefit", "net_benefit_flag_all", gain=gain
        )
        spec = lines(
            data,
            quantity(
                "risk_threshold",
                "Risk at which it is worth acting",
                axis={"format": "%", "tickCount": 5},
            ),
            quantity("gain", "Net cases gained per person"),
            page.palette.colour(which["attribute"], data),
            guide=level(0),
        )
        title = titled_by(page, "net benefit", which)
        description = "The model's net benefit over flagging everybody or nobody, by threshold."
        charts.append(Chart(title, description, data, spec))
    explanation = (
        "Net benefit is the cases found, less the false alarms weighed at the odds of the "
        "threshold. The curves show what the model adds to the better of flagging everybody and "
        f"flagging nobody. Below zero, it does harm. {where}"
    )
    return Section("Decision curves", explanation, charts, folded=True) if charts else None


def binned(table: pl.DataFrame, page: Page) -> Section | None:
    """Each group's mean outcome, and need if given, in bins of the prediction."""
    charts = []
    for which, part in by_attribute(page, table):
        for column in (name for name in ("outcome", "need") if name in part.columns):
            data = part.select("group", "n", "prediction", column).drop_nulls()
            equal = {
                "mark": {"type": "line", "color": "#aab2bd", "strokeDash": [3, 3], "aria": False},
                "encoding": {
                    axis: {"field": "prediction", "type": "quantitative"} for axis in "xy"
                },
            }
            spec = lines(
                data,
                quantity("prediction", "Mean prediction", scale={"zero": False}),
                quantity(column, f"Mean {column}", scale={"zero": False}),
                page.palette.colour(which["attribute"], data),
                points=True,
                guide=equal if column == "outcome" else None,
            )
            title = titled_by(page, f"{column} against prediction", which)
            description = f"The mean {column} at each level of the prediction, for each group."
            charts.append(Chart(title, description, data, spec))
    explanation = (
        f"Each point is a bin of at least {page.smallest_group} people. "
        "A group whose line lies above the others has "
        "more of the outcome, or more need, than others with the same prediction."
    )
    return Section("At the same prediction", explanation, charts) if charts else None
