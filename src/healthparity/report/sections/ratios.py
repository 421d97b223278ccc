"""Each group's error over the reference's, by date."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from healthparity.parity.groups import FEWEST
from healthparity.report.charts import DATE, level, lines, quantity
from healthparity.report.page import Page
from healthparity.report.parts import Chart


def ratio_charts(
    which: Mapping[str, Any], part: pl.DataFrame, page: Page, baseline: str, forms: Sequence[str]
) -> Iterator[Chart]:
    """For one series and attribute of `ratios_over_time`, a chart of each of these columns."""
    labels = {
        "ratio": "error ratio",
        "ratio_per_case": "ratio per case",
        "ratio_relative": f"ratio relative to {baseline}",
    }
    # A handful of regions swings so far that the other lines would be flat.
    large = part.filter(pl.col("n").max().over("group") >= FEWEST)
    shown = large if len(large) else part
    axis = quantity(
        "ratio",
        f"Over {part['reference'][0]}",
        scale={"type": "log", "nice": False, "padding": 8},
        axis={"format": ",~r", "tickCount": 5},
    )
    for form in forms:
        data = shown.select("group", "date", "n", ratio=form).filter(pl.col("ratio") > 0)
        if len(data):
            colour = page.palette.colour(which["attribute"], data)
            spec = lines(data, DATE, axis, colour, points=True, guide=level(1), height=190)
            title = page.titled(f"{labels[form]} by {which['attribute']}", which)
            yield Chart(title, f"Each group's {labels[form]}, date by date.", data, spec)
