"""A monitor's signals, and a control chart for each group."""

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.metrics import metric
from healthparity.parity.wording.vocabulary import shown
from healthparity.report.charts import DATE, category, level, lines, quantity
from healthparity.report.grids import GROUP, MEASURE, Columns, split
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section
from healthparity.report.style import COLOURS


def signals(table: pl.DataFrame, page: Page) -> Section | None:
    """Each alarm, and what each change has come to."""
    if table.is_empty():
        return None
    labels: Columns = {
        **GROUP,
        **MEASURE,
        "Direction": "direction",
        "Probably began": "began",
    }
    sizes: Columns = {
        "Ended": "ended",
        "Baseline": lambda row: shown(row["metric"], row["baseline"]),
        "During it": lambda row: shown(row["metric"], row["since"]),
        "What changed": "cause",
    }
    explanation = (
        "A date is the first day of its period. An alarm stays as it is in later runs. The size "
        "and cause of a change use every row of it, so they can move, and a size that has "
        "just signalled tends to be overstated."
    )
    grids = [
        page.grid("Changes", page.result.tables["changes"], {**labels, **sizes}),
        page.grid("Alarms", table, {**labels, "Signalled": "date"}, folded=len(table) > 12),
    ]
    return Section("Signals", explanation, grids=grids)


def control_charts(table: pl.DataFrame, page: Page) -> Section | None:
    """The evidence of a change in each measure, between its limits."""
    if table.is_empty():
        return None
    limit, charts = table["limit"][0], []
    labels = {name: metric(name).label for name in table["metric"].unique(maintain_order=True)}
    colour = category("measure", scale={"domain": list(labels.values()), "range": COLOURS[:3]})
    scale = {"domain": [-2 * limit, 2 * limit], "clamp": True, "nice": False}
    for which, part in split(table, "attribute", "group"):
        data = part.select("date", "evidence", measure=pl.col("metric").replace(labels))
        y = quantity("evidence", "Evidence of a fall or a rise", scale=scale)
        guides = {"layer": [level(-limit), level(limit)]}
        who = "Everyone" if which["attribute"] == OVERALL else "{attribute} {group}".format(**which)
        description = (
            f"The evidence of a change over time. It signals beyond {limit:.3g} either way."
        )
        spec = lines(data, DATE, y, colour, points=len(data) < 20, guide=guides, height=170)
        charts.append(Chart(f"Control chart: {who}", description, data, spec))
    explanation = (
        "A line stays near 0 while a measure is as it was in the baseline. It signals when it "
        "crosses a grey limit: above for a rise, and below for a fall. Observed over expected "
        "allows for each patient's score, so sicker patients do not move it. Lines are cut off at "
        f"twice the limit, and each point holds at least {page.smallest_group} people."
    )
    return Section("Control charts", explanation, charts)
