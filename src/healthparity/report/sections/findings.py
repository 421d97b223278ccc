"""Several findings at once: one picture of findings by groups."""

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.wording.vocabulary import shown
from healthparity.report.charts import in_order, tooltips
from healthparity.report.grids import Row
from healthparity.report.judged import BY_GRAVITY, judged_rows
from healthparity.report.labels import most_lines
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.style import BAND, INK, LINE_HEIGHT

_FILLS = {"exceeds": "#f6c4ad", "differs": "#fbeec1", "inconclusive": "#edf0f3", "within": BAND}
_CELL_WIDTH, _GROUPS_ACROSS = 140, 6


def findings_by_groups(_: pl.DataFrame, page: Page) -> Section | None:
    """Each cell has a group's gravest verdict for one finding, and the figure that it is about."""
    judged = judged_rows(page.result)
    if "outcome" not in page.result.keys or judged.is_empty():
        return None
    keys = ["attribute", "group", *(key for key in page.result.keys if key != "outcome")]
    # Among equal verdicts, sensitivity comes first in the table.
    gaps = judged.filter(source="gaps").sort(BY_GRAVITY, "place")
    gravest = gaps.unique(["outcome", *keys], keep="first").sort("place")
    cells = pl.DataFrame(
        [
            (row["outcome"], _whom(row, page), row["verdict"], _figure(row))
            for row in gravest.to_dicts()
        ],
        dict.fromkeys(("finding", "group", "verdict", "figure"), pl.String),
        orient="row",
    )
    groups = cells["group"].unique(maintain_order=True)
    charts = [
        _chart(
            cells.filter(pl.col("group").is_in(groups[first : first + _GROUPS_ACROSS].implode()))
        )
        for first in range(0, len(groups), _GROUPS_ACROSS)
    ]
    explanation = (
        "Each cell gives the gravest verdict among a group's judged gaps for one finding, with "
        "that measure in the group and in its reference. All the verdicts share one allowance for "
        "chance."
    )
    return Section("Findings by groups", explanation, charts)


def _whom(row: Row, page: Page) -> str:
    whom = f"{row['attribute'].split(':')[0]} {row['group']} against {row['reference']}"
    return page.titled(whom, {key: value for key, value in row.items() if key != "outcome"})


def _figure(row: Row) -> str:
    """A line for the measure, and one for its two values."""
    own, theirs = (shown(row["metric"], row[side]) for side in ("group_value", "reference_value"))
    return f"{metric(row['metric']).label}\n" + (f"{own} against {theirs}" if own else "no figure")


def _chart(data: pl.DataFrame) -> Chart:
    above = {"orient": "top", "labelAngle": 0, "labelOffset": 0}
    above["labelPadding"] = 4 + LINE_HEIGHT * (most_lines(data["group"]) - 1)
    place = {
        "x": in_order(data, "group") | {"axis": above},
        "y": in_order(data, "finding"),
        "tooltip": tooltips(data),
    }
    scale = {"domain": list(_FILLS), "range": list(_FILLS.values())}
    fill = {"color": {"field": "verdict", "type": "nominal", "scale": scale, "legend": None}}
    text = {"type": "text", "color": INK, "fontSize": 11, "lineBreak": "\n"}
    layers = [
        {"mark": {"type": "rect", "stroke": "white", "strokeWidth": 2}, "encoding": fill},
        {
            "mark": {**text, "dy": -14, "fontWeight": "bold"},
            "encoding": {"text": {"field": "verdict"}},
        },
        {"mark": text, "encoding": {"text": {"field": "figure"}}},
    ]
    across, down = data["group"].n_unique(), data["finding"].n_unique()
    spec = {
        "encoding": place,
        "layer": layers,
        "width": _CELL_WIDTH * (across + 1),
        "height": 52 * down,
    }
    description = "The gravest verdict for each finding and group."
    return Chart("Verdicts by finding and group", description, data, spec, wide=across > 2)
