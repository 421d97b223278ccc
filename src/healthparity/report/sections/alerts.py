"""The sections of an audit of alerts."""

import polars as pl

from healthparity.parity.wording.rounding import number
from healthparity.report.charts import lines, quantity
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.sections import explorer as slider
from healthparity.report.sections.curves import SHARE, by_attribute, titled_by

_COLUMNS: slider.Columns = {
    "Cases warned in time": ("sensitivity", slider.share),
    "Non-cases with no alert": ("specificity", slider.share),
    "Flagged who are cases": ("ppv", slider.share),
    "Alerts per 100 encounters": ("alerts_per_100", lambda value: number(value, 2)),
    "Alerts for each case found": ("alerts_per_case_found", lambda value: number(value, 2)),
}


def explorer(table: pl.DataFrame, page: Page) -> Section | None:
    """The alarm run again at each round threshold, with the same window and silence."""
    return slider.explorer(table, page, _COLUMNS)


def lead_times(table: pl.DataFrame, page: Page) -> Section | None:
    """The share of all cases that had at least so much warning, with a line for each group."""
    charts = []
    for which, part in by_attribute(page, table):
        data = part.select("group", "lead", "warned")
        spec = lines(
            data,
            quantity("lead", "Time before onset, in the window's unit"),
            quantity("warned", "Cases warned by then", **SHARE),
            page.palette.colour(which["attribute"], data),
            points=True,
        )
        title = titled_by(page, "warning time", which)
        charts.append(Chart(title, "The share of cases warned at least so early.", data, spec))
    explanation = (
        "Each point is the share of all cases with an alert in the window at least that long "
        "before onset. At 0 it is the sensitivity, and a higher line is better. A point that would "
        f"set fewer than {page.smallest_group} cases apart is left out. Here "
        f"{page.result.about['Window']}."
    )
    return Section("How early is the warning?", explanation, charts) if charts else None
