"""The Bland-Altman plot, drawn from bins so that it shows no patient."""

import polars as pl

from healthparity.parity.metrics.continuous import BIAS, LIMITS
from healthparity.report.charts import category, level, quantity, tooltips
from healthparity.report.grids import split
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section, Spec
from healthparity.report.sections.curves import titled_by
from healthparity.report.sections.gaps import metrics_grid


def bland_altman(table: pl.DataFrame, page: Page) -> Section:
    """A panel for each group: its mean difference in bins, its bias and its limits."""
    names = [one.name for one in (BIAS, *LIMITS)]
    figures = page.result.tables["metrics"].filter(pl.col("metric").is_in(names))
    of_device = table["binned_by"][0] == "outcome"
    device, truth = ("device", "reference") if of_device else ("prediction", "outcome")
    charts = []
    for which, part in split(table, *page.keys_of(table), "attribute"):
        rules = figures.filter(**which).join(part, on="group", how="semi", maintain_order="left")
        data = pl.concat(
            [
                part.select("group", "n", "mean", "difference"),
                rules.select("group", "metric", "low", "high", difference="estimate"),
            ],
            how="diagonal",
        )
        x = quantity("mean", "Mean of the two", scale={"zero": False, "padding": 10})
        y = quantity("difference", f"{device.capitalize()} less {truth}", scale={"padding": 10})
        colour = page.palette.colour(which["attribute"], data, legend=False)
        description = "Each group's mean difference in bins, with its bias and limits of agreement."
        title = titled_by(page, "agreement", which)
        charts.append(Chart(title, description, data, _panels(data, x, y, colour)))
    explanation = (
        f"Above 0, the {device} is too high. The solid line is a group's bias. If errors are "
        "normal and alike at every level, 95% of single ones lie between the dashed limits. Each "
        f"point is the mean of at least {page.smallest_group} people with a similar "
        f"{truth if of_device else device} value, so points scatter far less than single errors."
    )
    if not of_device:
        explanation += (
            " In such bins, a noisy device seems too low at the low end. For a device, add "
            "--threshold, which bins by the true value."
        )
    grid = metrics_grid(page, "Bias and limits of agreement", figures, fold_over=12)
    return Section("Agreement (Bland-Altman)", explanation, charts, grids=[grid])


def _panels(data: pl.DataFrame, x: Spec, y: Spec, colour: Spec) -> Spec:
    def layer(mark: Spec, rows: Spec, **place: Spec) -> Spec:
        encoding = {**place, "y": y, "color": colour, "tooltip": tooltips(data)}
        return {"transform": [{"filter": rows}], "mark": mark, "encoding": encoding}

    limits = {"field": "metric", "oneOf": [one.name for one in LIMITS]}
    layers = [
        level(0),
        layer({"type": "rule", "strokeWidth": 2}, {"field": "metric", "equal": BIAS.name}),
        layer({"type": "rule", "strokeDash": [5, 3]}, limits),
        layer({"type": "circle", "size": 50, "opacity": 1}, {"field": "mean", "valid": True}, x=x),
    ]
    panel = {"layer": layers, "width": 200, "height": 190}
    return {"facet": category("group"), "columns": 2, "spec": panel}
