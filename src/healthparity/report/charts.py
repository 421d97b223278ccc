"""The few kinds of chart from which every figure is drawn."""

from typing import Any

import polars as pl

from healthparity.report.labels import label_lines, most_lines
from healthparity.report.parts import Spec
from healthparity.report.style import BAND, DASHES, INK, LINE_HEIGHT, MUTED, VERDICT_SHAPES

# With more lines than this, a chart gives each its own panel.
_MOST_LINES = 8
_AXIS_TITLE_WIDTH = 34
DATE = {
    "field": "date",
    "type": "temporal",
    "title": None,
    "scale": {"type": "utc"},
    "axis": {"format": "%-d %b %y", "tickCount": 5},
}
_NUMBERED = [{"window": [{"op": "row_number", "as": "step"}]}]


def quantity(field: str, title: str | list[str] | None, **more: Any) -> Spec:
    """A Vega-Lite encoding of a numeric field."""
    return {"field": field, "type": "quantitative", "title": title, **more}


def category(field: str, **more: Any) -> Spec:
    """In the order of the data."""
    return {"field": field, "type": "nominal", "title": None, "sort": None, **more}


def in_order(data: pl.DataFrame, field: str) -> Spec:
    """In the order of the data, even if some layer leaves rows out."""
    return category(field, scale={"domain": data[field].unique(maintain_order=True).to_list()})


def tooltips(data: pl.DataFrame) -> list[Spec]:
    """A tooltip line for every column, with floats to four significant digits."""
    return [
        {"field": name, "type": "quantitative", "format": ".4~g"}
        if kind.is_float()
        else {"field": name, "type": "nominal"}
        for name, kind in data.schema.items()
    ]


def _once(mark: Spec, encoding: Spec) -> Spec:
    """A layer that is drawn one time, and not once for each row."""
    count = [{"aggregate": [{"op": "count", "as": "rows"}]}]
    return {"transform": count, "mark": {**mark, "aria": False}, "encoding": encoding}


def intervals(
    data: pl.DataFrame,
    axis: str,
    colour: Spec | None = None,
    *,
    rows: str = "group",
    within: str | None = None,
    neutral: float | None = None,
    margin: tuple[float, float] | None = None,
    log: bool = False,
    percent: bool = False,
) -> Spec:
    """`estimate` with `low` to `high` in each row. `within` splits a row into several."""
    scale: Spec = {"nice": False, "padding": 12} | ({"type": "log"} if log else {"zero": False})
    if log and "low" in data.columns and len(data):
        # One endless interval must not flatten the rest.
        least, most, low, high = data.select(
            pl.min("estimate").alias("a"), pl.max("estimate"), pl.min("low"), pl.max("high")
        ).row(0)
        if (low or least) < least / 10 or (high or most) > most * 10:
            scale |= {
                "domain": [min(least, neutral or least) / 10, max(most, neutral or most) * 10],
                "clamp": True,
            }
    ticks: Spec = {"tickCount": 5, "labelOverlap": True, "format": "~%" if percent else ",~r"}
    ticks["labelSeparation"] = 6
    title = label_lines(axis, _AXIS_TITLE_WIDTH)
    place: Spec = {"y": in_order(data, rows), "color": colour or {"value": INK}}
    point: Spec = {
        "x": quantity("estimate", title, scale=scale, axis=ticks),
        "tooltip": tooltips(data),
    }
    if within:
        place["yOffset"] = in_order(data, within)
        legend = {"title": within, "titleOrient": "left", "titleFontWeight": "normal"}
        point["shape"] = {**in_order(data, within), "title": within, "legend": legend}
    layers = []
    if margin:
        ends = {"x": {"datum": margin[0], "type": "quantitative"}, "x2": {"datum": margin[1]}}
        layers.append(_once({"type": "rect", "color": BAND}, ends))
    if neutral is not None:
        at = {"x": {"datum": neutral, "type": "quantitative"}}
        layers.append(_once({"type": "rule", "color": MUTED}, at))
    if "low" in data.columns:
        span = {"x": quantity("low", title), "x2": {"field": "high"}}
        layers.append({"mark": {"type": "rule", "strokeWidth": 2}, "encoding": place | span})
    if "verdict" in data.columns:
        shapes = {"domain": list(VERDICT_SHAPES), "range": list(VERDICT_SHAPES.values())}
        point.setdefault("shape", {"field": "verdict", "scale": shapes, "legend": None})
        words = {"x": {"value": "width"}, "text": {"field": "verdict"}, "color": {"value": INK}}
        mark = {"type": "text", "align": "left", "dx": 6, "fontSize": 11}
        layers.append({"mark": mark, "encoding": place | words})
    dot = {"type": "point", "filled": True, "size": 80, "opacity": 1}
    layers.append({"mark": dot, "encoding": place | point})
    return {
        "layer": layers,
        "height": _height(data[rows], 17 * data[within].n_unique() if within else 26),
    }


def _height(labels: pl.Series, each: int) -> int:
    """Of a chart with a row for each label. A row is taller if a label needs it."""
    names = labels.unique()
    return len(names) * max(each, LINE_HEIGHT * most_lines(names) + 8) + 6


def lines(
    data: pl.DataFrame,
    x: Spec,
    y: Spec,
    colour: Spec | None,
    *,
    points: bool | Spec = False,
    guide: Spec | None = None,
    height: int = 250,
) -> Spec:
    """A line for each value of the colour's field, through the rows in their order.

    `points` may be a y of their own. `guide` is a layer to draw beneath, such as a diagonal.
    """
    field = colour["field"] if colour else None
    count = data[field].n_unique() if field else 1
    encoding: Spec = {"x": x, "y": y, "order": {"field": "step"}, "tooltip": tooltips(data)}
    if colour:
        encoding["color"] = colour if count <= _MOST_LINES else {**colour, "legend": None}
    if colour and count <= _MOST_LINES:
        domain = (
            colour.get("scale", {}).get("domain")
            or data[colour["field"]].unique(maintain_order=True).to_list()
        )
        dashes = {"domain": domain, "range": [DASHES[i % len(DASHES)] for i in range(count)]}
        encoding["strokeDash"] = {"field": field, "type": "nominal", "scale": dashes}
    mark = {"type": "line", "strokeWidth": 2, "clip": True}
    layers = [{"mark": mark, "encoding": encoding}]
    if points:
        plain = {key: encoding[key] for key in encoding if key not in ("strokeDash", "order")}
        plain |= {} if points is True else {"y": points}
        layers.append({"mark": {"type": "circle", "opacity": 1, "clip": True}, "encoding": plain})
    view = {"layer": [guide, *layers] if guide else layers}
    if not colour or count <= _MOST_LINES:
        return {"transform": _NUMBERED, **view, "height": height}
    panels = category(colour["field"], sort={"field": "step", "op": "min"})
    panel = {**view, "width": 130, "height": 110}
    return {"transform": _NUMBERED, "facet": panels, "columns": 5, "spec": panel}


def diagonal(end: float = 1) -> Spec:
    """A dashed guide along y = x, from 0 to `end`."""
    ends = {axis: {"datum": 0, "type": "quantitative"} for axis in "xy"}
    ends |= {"x2": {"datum": end}, "y2": {"datum": end}}
    return _once({"type": "rule", "color": "#aab2bd", "strokeDash": [3, 3], "clip": True}, ends)


def level(value: float) -> Spec:
    """A horizontal guide at this value."""
    return _once({"type": "rule", "color": MUTED}, {"y": {"datum": value, "type": "quantitative"}})


def bars(data: pl.DataFrame, rows: str, length: Spec, colour: Spec) -> Spec:
    """One stacked bar in each row."""
    encoding = {
        "y": in_order(data, rows),
        "x": length,
        "color": colour,
        "order": {"field": "step"},
        "tooltip": tooltips(data),
    }
    mark = {"type": "bar", "stroke": "white"}
    return {
        "transform": _NUMBERED,
        "mark": mark,
        "encoding": encoding,
        "height": _height(data[rows], 26),
    }
