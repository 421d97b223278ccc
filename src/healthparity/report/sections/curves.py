"""The sections drawn from a score's curves."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.result import Result
from healthparity.report.charts import diagonal, lines, quantity
from healthparity.report.grids import keys_of, split, titled
from healthparity.report.parts import Chart, Section
from healthparity.report.style import Palette

SHARE = {"scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 5}}


def by_attribute(table: pl.DataFrame) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    return split(table.filter(pl.col("attribute") != OVERALL), *keys_of(table), "attribute")


def roc(table: pl.DataFrame, result: Result, palette: Palette) -> Section | None:
    charts = []
    for which, part in by_attribute(table.drop_nulls(["sensitivity", "specificity"])):
        data = part.select(
            "group", "threshold", "sensitivity", false_alarms=1 - pl.col("specificity")
        )
        spec = lines(
            data,
            quantity("false_alarms", "Non-cases flagged", **SHARE),
            quantity("sensitivity", "Cases found", **SHARE),
            palette.colour(which["attribute"], data),
            guide=diagonal(),
            height=320,
        )
        title = titled(f"ROC curves by {which['attribute']}", which)
        description = "Cases found against non-cases flagged, for each group, at every threshold."
        charts.append(Chart(title, description, data, spec))
    explanation = (
        "As the threshold falls, more cases are found and more non-cases are flagged. A curve "
        "nearer the top left is better. A lower curve cannot be mended by moving the threshold. "
        "Each step holds at least 10 people, so small groups have coarse curves."
    )
    return Section("ROC curves", explanation, charts) if charts else None
