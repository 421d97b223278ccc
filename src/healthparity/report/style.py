"""Colours and chart settings that every report shares."""

from collections.abc import Iterable

import polars as pl

from healthparity.parity.result import Result
from healthparity.report.parts import Spec

# Okabe and Ito's colours, without the yellow that is too pale for a line, then three of Paul Tol's.
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
)
DASHES = ([1, 0], [6, 3], [2, 2], [8, 3, 2, 3])
INK, MUTED, BAND = "#1c2430", "#55606e", "#e3efe6"
_NO_GROUP = {"all": MUTED, "(missing)": "#9aa3ad", "(the other groups)": "#9aa3ad"}
VERDICT_SHAPES = {
    "exceeds": "triangle-up",
    "differs": "diamond",
    "inconclusive": "cross",
    "within": "circle",
}

LINE_HEIGHT = 13
# `Chart.complete` gives the lines of each name that needs them.
_PLACE = "indexof(label_names, datum.value)"
_IN_LINES = {"labelExpr": f"{_PLACE} < 0 ? datum.value : label_lines[{_PLACE}]"}
_RAISED = f"{_PLACE} < 0 ? 0 : (1 - length(label_lines[{_PLACE}])) * {LINE_HEIGHT / 2}"

CONFIG: Spec = {
    "font": "Liberation Sans, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelColor": INK,
        "titleColor": MUTED,
        "gridColor": "#edf0f3",
        "domainColor": "#c4cbd4",
        "tickColor": "#c4cbd4",
        "labelLimit": 0,
    },
    "axisDiscrete": {**_IN_LINES, "labelLineHeight": LINE_HEIGHT, "labelOffset": {"expr": _RAISED}},
    "legend": {
        "orient": "bottom",
        "labelFontSize": 12,
        "labelLimit": 0,
        "columns": 2,
        "title": None,
    },
    "header": {
        "labelFontSize": 11,
        "title": None,
        "labelLimit": 0,
        **_IN_LINES,
    },
}


class Palette:
    """One colour for each group, the same in every chart."""

    def __init__(self, result: Result) -> None:
        self._groups: dict[str, list[str]] = {}
        for table in result.tables.values():
            if {"attribute", "group"} <= set(table.columns):
                pairs = table.select("attribute", "group").drop_nulls().unique(maintain_order=True)
                for attribute, group in pairs.rows():
                    self._add(attribute, [group])

    def _add(self, attribute: str, groups: Iterable[str]) -> list[str]:
        # The two ways to label a region have the same groups.
        known = self._groups.setdefault("majority" if attribute == "plurality" else attribute, [])
        known += [group for group in dict.fromkeys(groups) if group not in known]
        return known

    def colours(self, attribute: str, groups: Iterable[str]) -> dict[str, str]:
        """A colour for each of these groups, which stays the same in every chart of the report."""
        wanted = dict.fromkeys(groups)
        known = enumerate(self._add(attribute, wanted))
        return {
            name: _NO_GROUP.get(name, COLOURS[i % len(COLOURS)])
            for i, name in known
            if name in wanted
        }

    def colour(self, attribute: str, data: pl.DataFrame, *, legend: bool = True) -> Spec:
        """The colour channel for the `group` column."""
        colours = self.colours(attribute, data["group"])
        scale = {"domain": list(colours), "range": list(colours.values())}
        shown = _IN_LINES if legend else None
        return {"field": "group", "type": "nominal", "scale": scale, "legend": shown}
