"""The section drawn from each group's confusion matrix."""

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.report.charts import in_order, quantity, tooltips
from healthparity.report.grids import split
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section, Spec
from healthparity.report.sections.curves import by_attribute
from healthparity.report.style import COLOURS, INK

# In pixels: the side of a cell, and the most for a whole matrix.
_CELL, _MATRIX = 34, 400


def confusion(table: pl.DataFrame, page: Page) -> Section:
    """A matrix for each group, all shaded on one scale."""
    charts = [
        _matrix(page.titled(_whom(which["attribute"], own["group"]), which), cells)
        for which, part in by_attribute(page, table)
        for own, cells in split(part, "group")
    ]
    explanation = (
        "Each row is the people of one true class, with their number in brackets, and shows the "
        "percentage that the model put in each class. The outlined cells are right. Compare a row "
        "with the same row in another group; one with few people says little."
    )
    if "order" in page.result.record.settings:
        explanation += (
            f" The most severe class is {table['true_class'][-1]}. Cells to the left of the "
            "outlined ones are under-triage, and those to the right over-triage."
        )
    return Section("Where each class goes", explanation, charts)


def _whom(attribute: str, group: str) -> str:
    return "everyone" if attribute == OVERALL else f"{attribute} {group}"


def _matrix(title: str, cells: pl.DataFrame) -> Chart:
    size = pl.sum("n").over("true_class")
    data = cells.select(
        "true_class",
        "predicted_class",
        "n",
        "share",
        row=pl.format("{} ({})", "true_class", size),
    )
    k = data["true_class"].n_unique()
    place = {
        "x": in_order(data, "predicted_class")
        | {"title": "Predicted class", "axis": _labels(data)},
        "y": in_order(data, "row") | {"title": "True class"},
        "tooltip": tooltips(data.drop("row")),
    }
    scale = {"domain": [0, 1], "range": ["#ffffff", COLOURS[5]], "interpolate": "rgb"}
    shade = quantity("share", None, scale=scale, legend=None)
    layers = [
        {"mark": "rect", "encoding": {"color": shade}},
        {
            "transform": [{"filter": "datum.true_class === datum.predicted_class"}],
            "mark": {"type": "rect", "filled": False, "stroke": INK, "strokeWidth": 1},
        },
        {
            "transform": [
                {"filter": "datum.n > 0"},
                {"calculate": "100 * datum.share", "as": "pc"},
            ],
            "mark": {"type": "text", "color": INK, "fontSize": 12 if k <= 10 else 9},
            "encoding": {"text": quantity("pc", None, format=".0f")},
        },
    ]
    found = data.filter(pl.col("true_class") == pl.col("predicted_class")).drop_nulls("share")
    each = "; ".join(f"{name}: {share:.0%}" for name, share in found["true_class", "share"].rows())
    spec = {"encoding": place, "layer": layers, "height": min(_CELL * k, _MATRIX)}
    return Chart(title, f"The share of each class that is classed rightly. {each}.", data, spec)


def _labels(data: pl.DataFrame) -> Spec:
    """Upright, if they fit side by side on a phone."""
    names = data["predicted_class"].unique()
    return {"labelAngle": 0 if max(map(len, names)) * len(names) <= 32 else -40}
