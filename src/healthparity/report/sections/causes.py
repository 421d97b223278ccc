"""Which differences between groups go with a gap."""

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.report.charts import bars, category, quantity
from healthparity.report.grids import (
    Columns,
    split,
    with_interval,
)
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section


def causes(table: pl.DataFrame, page: Page) -> Section | None:
    """The three leading features for each gap, and charts of their mix in each group."""
    if table.is_empty():
        return None
    mix, charts = page.result.tables["feature_mix"], []
    for which, part in split(mix, *page.keys_of(mix), "attribute", "feature"):
        data = part.drop_nulls("share").select("group", "level", "n", "share")
        levels = category(
            "level",
            scale={
                "domain": part["level"].unique(maintain_order=True).to_list(),
                "scheme": "cividis",
            },
        )
        spec = bars(
            data, "group", quantity("share", "Share of the group", axis={"format": "%"}), levels
        )
        title = page.titled(f"{which['feature']} by {which['attribute']}", which)
        charts.append(Chart(title, "The mix of this feature's levels in each group.", data, spec))
    columns: Columns = {
        "Group": lambda row: f"{row['attribute']} {row['group']}",
        "Measure": lambda row: metric(row["metric"]).label,
        "Feature": "feature",
        "Weight": "weight",
        "Imbalance": "imbalance",
        "Gap": "gap",
        "With the same mix (95% interval)": lambda row: with_interval(
            row, "{:.3f}".format, "gap_after"
        ),
        "People left out": "dropped",
    }
    return Section(
        "What goes with the gaps?",
        "Features are ranked by their weight in the model times how much they differ between the "
        "groups. Then both groups are given the same mix of one feature, and the gap is measured "
        "again. This is association, not proof of cause. A gap in AUC can come from case mix "
        f"alone. Counts under {page.smallest_group} are left off the charts. "
        "(Figures 10 and 11 of Fletcher et al.)",
        charts,
        [
            page.grid(
                "The leading features for each gap",
                table.filter(pl.col("rank") <= 3),
                columns,
                folded=len(table.filter(rank=1)) > 6,
            )
        ],
        {
            "Weight": "the spread that the feature gives to the score, as a share of the "
            "score's own spread",
            "Imbalance": "the share of one group that would have to change level to "
            "match the other",
        },
    )
