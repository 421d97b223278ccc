"""Gaps that are pooled over sites, or over the levels of `--by`."""

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.wording.rounding import points
from healthparity.parity.wording.vocabulary import VERDICTS
from healthparity.report.charts import intervals
from healthparity.report.grids import Columns, Row, cell
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Grid, Section
from healthparity.report.sections.gaps import gap_text
from healthparity.report.style import COLOURS, INK, MUTED

_MOST_FORESTS, _MOST_SITES = 8, 25
_POOLED, _NEW = "Pooled mean", "Range at a new site"
_ENDS = ("estimate", "low", "high")


def forests(table: pl.DataFrame, page: Page) -> Section | None:
    """A forest plot for each of the gravest gaps, and who is at each site."""
    if table.is_empty():
        return None
    judged = page.result.tables["gaps"].drop_nulls("verdict")
    labels = [
        *(key for key in page.result.keys if key in table),
        "attribute",
        "group",
        "reference",
        "metric",
    ]
    parts = table.partition_by(labels, as_dict=True)
    drawn = [
        (gap, parts[tuple(gap[label] for label in labels)])
        for gap in judged.drop_nulls("predicted_low").to_dicts()
    ]
    drawn.sort(
        key=lambda one: (not one[1]["verdict"].count(), list(VERDICTS).index(one[0]["verdict"]))
    )
    columns: Columns = {
        "Attribute": "attribute",
        "Group": "group",
        "Reference": "reference",
        "Measure": lambda gap: metric(gap["metric"]).label,
        "Site": "site",
        "Gap (95% interval)": gap_text,
        "Weight": lambda gap: f"{gap['weight']:.1%}",
        "Verdict": "verdict",
        "Note": "note",
    }
    own = table.sort(pl.col("verdict").is_null(), maintain_order=True)
    return Section(
        "Site by site",
        "Each site compares its own groups, and the pooled gap is the mean of those gaps. The "
        "range at a new site is wider than the mean's interval, as the sites differ. A site's "
        "own gap that is shown to be beyond the margin counts against the model, whatever the "
        f"mean. At most {_MOST_FORESTS} gaps are drawn, the gravest first, each with at most "
        f"{_MOST_SITES} sites: any beyond the margin, and then those with most weight.",
        [_forest(gap, part, page.keys_of(judged), page) for gap, part in drawn[:_MOST_FORESTS]],
        [
            _spread_grid(judged, "Sites", page),
            page.grid("Each site's own gaps", own, columns, folded=True, printed=False),
            page.plain_grid(
                "People at each site", page.result.tables["sites"], folded=True, printed=False
            ),
        ],
    )


def over_levels(table: pl.DataFrame, page: Page) -> Section:
    """With `--by`, the mean of the levels' own gaps."""
    explanation = (
        "Each gap is the mean of the levels' own gaps, so it does not reflect which levels a group "
        "is in. One that is beyond the margin counts. With few levels the intervals are wide."
    )
    return Section(
        "Pooled over the levels", explanation, grids=[_spread_grid(table, "Levels", page)]
    )


def _spread_grid(gaps: pl.DataFrame, sites: str, page: Page) -> Grid:
    columns: Columns = {
        "Attribute": "attribute",
        "Group": "group",
        "Reference": "reference",
        "Measure": lambda gap: metric(gap["metric"]).label,
        sites: "sites",
        "Pooled gap (95% interval)": gap_text,
        "Verdict": "verdict",
        "Range at a new one": _range,
        "Note": "note",
    }
    return page.grid("Pooled gaps", gaps, columns, folded=len(gaps) > 30)


def _range(gap: Row) -> str:
    ends = (gap["predicted_low"], gap["predicted_high"])
    if None in ends:
        return ""
    if metric(gap["metric"]).percent:
        return " to ".join(map(points, ends)) + " points"
    return " to ".join(map(cell, ends))


def _forest(gap: Row, part: pl.DataFrame, keys: list[str], page: Page) -> Chart:
    about, is_ratio = metric(gap["metric"]), gap["measure"] == "ratio"
    first = part.drop_nulls("estimate").sort(pl.col("verdict").is_null(), -pl.col("weight"))
    sites = first.head(_MOST_SITES).sort("estimate").select("site", *_ENDS).rows()
    rows = [(*row, "site") for row in sites]
    rows.append((_POOLED, *(gap[end] for end in _ENDS), "mean"))
    rows.append((_NEW, gap["estimate"], gap["predicted_low"], gap["predicted_high"], "range"))
    data = pl.DataFrame(rows, ["site", *_ENDS, "shows"], orient="row")
    scale = {"domain": ["site", "mean", "range"], "range": [MUTED, INK, COLOURS[1]]}
    spec = intervals(
        data,
        f"{'Ratio to' if is_ratio else 'Difference from'} {gap['reference']}",
        {"field": "shows", "type": "nominal", "scale": scale, "legend": None},
        rows="site",
        neutral=1 if is_ratio else 0,
        margin=(gap["margin_low"], gap["margin_high"]),
        log=is_ratio,
        percent=about.percent,
    )
    title = f"{about.label} for {gap['attribute']} {gap['group']}, by site"
    title += f": {len(sites):,} of {len(part):,}" if len(sites) < len(part) else ""
    description = f"Pooled gap {gap_text(gap)}, {gap['verdict']}. At a new site, {_range(gap)}."
    return Chart(page.titled(title, {key: gap[key] for key in keys}), description, data, spec)
