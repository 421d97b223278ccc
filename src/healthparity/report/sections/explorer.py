"""The threshold explorer. It shows rows of a table, and never anything between them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.wording.vocabulary import shown
from healthparity.report.judged import judged_rows
from healthparity.report.page import Page
from healthparity.report.parts import Section, Widget
from healthparity.report.sections.curves import by_attribute

# Under each heading, a column of the table and how its values are written.
Columns = Mapping[str, tuple[str, Callable[[float], str]]]
share = partial(shown, "sensitivity")
_OF_ROC: Columns = {
    "Cases found": ("sensitivity", share),
    "Non-cases cleared": ("specificity", share),
    "Flagged who are cases": ("ppv", share),
    "Cases missed per 1,000": ("missed_per_1000", "{:.0f}".format),
    "False alarms per 1,000": ("false_alarms_per_1000", "{:.0f}".format),
}


def explorer(table: pl.DataFrame, page: Page, columns: Columns = _OF_ROC) -> Section | None:
    """A slider over round thresholds, at which each group has its true figures or none."""
    if table.is_empty():
        return None
    steps = table.drop_nulls("threshold").filter(
        (pl.col("attribute") != OVERALL) | pl.col("in_use")
    )
    # Where a table marks no round thresholds, all that it has are offered.
    offered = steps.filter("in_explorer") if "in_explorer" in steps else steps
    parts = [one for one in by_attribute(page, table) if one[0]["attribute"] != OVERALL]
    views = [_view(which, part, offered, page, columns) for which, part in parts]
    if not any(group["steps"] for view in views for group in view["groups"]):
        return None
    gravest = next(iter(judged_rows(page.result).head(1).to_dicts()), {})
    matches = (
        i
        for i, (which, _) in enumerate(parts)
        if all(gravest.get(key) == value for key, value in which.items())
    )
    explanation = (
        "Drag the threshold to see what each group would get. The figures are for all rows, and "
        f"exact. A group shows none where that would set fewer than {page.smallest_group} of its "
        "people apart. There are no intervals, and a threshold that you pick here will look "
        "better on these people than on new ones."
    )
    data = {"columns": list(columns), "views": views, "first": next(matches, 0)}
    return Section("Explore the threshold", explanation, widget=Widget("explorer", data))


def _view(
    which: dict[str, Any], part: pl.DataFrame, offered: pl.DataFrame, page: Page, columns: Columns
) -> dict[str, Any]:
    """All the views of one score offer the same thresholds, so that the slider can stay put."""
    key = page.result.keys[0]  # The model or, among several findings, the outcome.
    score = part[key][0]
    of_score = offered.filter(pl.col(key) == score)
    thresholds = of_score["threshold"].unique().sort().to_list()
    places = {threshold: place for place, threshold in enumerate(thresholds)}
    colours = page.palette.colours(which["attribute"], part["group"])
    steps: dict[str, dict[int, list[str]]] = {name: {} for name in colours}
    for row in part.filter(pl.col("threshold").is_in(thresholds)).to_dicts():
        steps[row["group"]][places[row["threshold"]]] = [
            "undefined" if row[name] is None else text(row[name]) for name, text in columns.values()
        ]
    in_use = of_score.filter("in_use")["threshold"]
    return {
        "title": page.titled(which["attribute"], which),
        "score": score,
        "thresholds": [f"{threshold:z.12g}" for threshold in thresholds],
        "start": places[in_use[0]] if len(in_use) else len(thresholds) // 2,
        "groups": [
            {"name": name, "colour": colour, "steps": steps[name]}
            for name, colour in colours.items()
        ],
    }
