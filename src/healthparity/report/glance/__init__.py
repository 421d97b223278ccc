"""The picture on the first screen: each group's figure on what was judged, the gravest first."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.classes import CLASS
from healthparity.parity.result import Result
from healthparity.parity.specs import quantile_cut
from healthparity.parity.wording.vocabulary import unit_text
from healthparity.report.glance.order import in_order
from healthparity.report.glance.strips import Column, Mark, Verdicts, column_marks, on_the_worse
from healthparity.report.grids import Row
from healthparity.report.judged import GRAVITY, judged_rows
from healthparity.report.page import Page

# What fits under a summary on a phone. A line is one group with a short name.
_MOST_COLUMNS, _MOST_LINES = 4, 10.0
_HEADING_LINES, _LONG_NAME_LINES = 0.7, 0.5
SHORT_NAME, _PHONE_WIDTH = 18, 52
_GUIDES = {"gaps": "reference", "calibration_gaps": "ideal", "floors": "floor"}
_MEANINGS = {
    "exceeds": "gap beyond the margin",
    "below": "below the floor",
    "differs": "real gap, size unsure",
    "inconclusive": "too few data",
    "within": "within the margin",
    "meets": "meets the floor",
}


class _Block(NamedTuple):
    """Groups that are compared with one another."""

    keys: tuple[tuple[str, object], ...]
    attribute: str


@dataclass(frozen=True)
class Line:
    """One group, with a mark or nothing in each column."""

    group: str
    is_reference: bool
    marks: list[Mark | None]


@dataclass(frozen=True)
class Glance:
    """The lines under each heading, and a count of all that there was no room for."""

    columns: list[str]
    blocks: list[tuple[str, list[Line]]]
    # By each group's gravest verdict.
    other_groups: dict[str, int]
    other_columns: list[str]
    # What the upright line on a strip stands for.
    guides: list[str]

    @property
    def key(self) -> dict[str, str]:
        """The meaning of each verdict that is shown."""
        marks = (mark for _, lines in self.blocks for line in lines for mark in line.marks)
        shown = {mark.verdict for mark in marks if mark}
        return {verdict: _MEANINGS[verdict] for verdict in GRAVITY if verdict in shown}


def glance(page: Page) -> Glance | None:
    """The groups with the gravest verdicts, beside their references. None if none was judged."""
    # Its answer is which outcomes differ from the paper's, and gaps would crowd those out.
    if page.result.kind == "reproduce":
        return None
    judged = judged_rows(page.result)
    keys = [key for key in page.keys_of(judged) if key != CLASS]
    judged = in_order(judged, page.result, keys)
    if judged.is_empty():
        return None
    groups: dict[tuple[_Block, str], Verdicts] = {}
    for row in judged.to_dicts():
        verdicts = groups.setdefault((_block(row, keys), row["group"]), {})
        verdicts.setdefault(_column(row), row)
    gaps = judged.filter(source="gaps").to_dicts()
    references = {_block(row, keys): row["reference"] for row in gaps}
    every = _columns(judged)
    columns = [one for one in _columns(judged.sort("place")) if one in every[:_MOST_COLUMNS]]
    chosen = _all_that_fit(groups, references, page)

    blocks, of_forecasts = [], page.result.kind == "audit forecasts"
    for block, names in chosen.items():
        rows = (row for name in names for row in groups.get((block, name), {}).values())
        figures = _figures(page.result, next(rows))
        if quantile_cut(block.attribute) or of_forecasts:
            # These groups can have an order of their own, which is that of the table.
            order = {name: place for place, (name, *_) in enumerate(figures)}
            names.sort(key=lambda name: (name != references.get(block), order.get(name, 0)))
        own = [groups.get((block, name), {}) for name in names]
        strips = [
            column_marks(
                column, [figures.get((name, column.metric, column.of_class)) for name in names], own
            )
            for column in columns
        ]
        for i, column in enumerate(columns):
            # Risks can be wrong on both sides of a gap, and the reference's can be the worse.
            if (of_forecasts or metric(column.metric).better == "one") and block in references:
                strips[i] = on_the_worse(strips[i], column, own, both=not of_forecasts)
        lines = [
            Line(name, name == references.get(block), [marks[i] for marks in strips])
            for i, name in enumerate(names)
        ]
        units = {row.get("unit") for one in own for key, row in one.items() if key in columns}
        said = "".join(f", errors {unit_text(unit)}" for unit in units if unit)
        blocks.append((_heading(block, page) + said, lines))
    rest = Counter(
        next(iter(verdicts.values()))["verdict"]
        for (block, group), verdicts in groups.items()
        if group not in chosen.get(block, ())
    )
    return Glance(
        [page.titled(_label(column), {}) for column in columns],
        blocks,
        {verdict: rest[verdict] for verdict in GRAVITY if rest[verdict]},
        [_label(column) for column in every[_MOST_COLUMNS:]],
        list(dict.fromkeys(_GUIDES[column.source] for column in columns)),
    )


def _all_that_fit(
    groups: Iterable[tuple[_Block, str]], references: Mapping[_Block, str], page: Page
) -> dict[_Block, list[str]]:
    """The first of these groups, in blocks that each begin with their reference."""
    chosen: dict[_Block, list[str]] = {}
    for block, group in groups:
        names = chosen.get(block, [references[block]] if block in references else [])
        longer = chosen | {block: list(dict.fromkeys([*names, group]))}
        height = sum(_height(_heading(one, page), longer[one]) for one in longer)
        if chosen and height > _MOST_LINES:
            break
        chosen = longer
    return chosen


def _figures(result: Result, judged: Row) -> dict[tuple[str, str, str | None], Row]:
    """The rows of `metrics` in the same block as this verdict, by group, metric and class."""
    table = result.tables["metrics"]
    same = (
        pl.col(key).eq_missing(judged.get(key))
        for key in (*result.keys, "attribute")
        if key in table and key != CLASS
    )
    return {
        (row["group"], row["metric"], row.get(CLASS)): row for row in table.filter(same).to_dicts()
    }


def _heading(block: _Block, page: Page) -> str:
    whom = "everyone" if block.attribute == OVERALL else f"by {block.attribute}"
    # A recent change is diluted in these figures, which must not seem to deny a signal.
    whom += ", in all rows so far and not only recent ones" * (page.result.kind == "monitor")
    return page.titled(whom, dict(block.keys))


def _block(row: Row, keys: Sequence[str]) -> _Block:
    return _Block(tuple((key, row[key]) for key in keys), row["attribute"])


def _column(row: Row) -> Column:
    return Column(row["source"], row["metric"], row.get(CLASS))


def _columns(judged: pl.DataFrame) -> list[Column]:
    return list(dict.fromkeys(map(_column, judged.to_dicts())))


def _label(column: Column) -> str:
    label = metric(column.metric).label
    label += f" in class {column.of_class}" if column.of_class else ""
    return label if column.source == "gaps" else f"{label} against the {_GUIDES[column.source]}"


def _height(heading: str, names: Sequence[str]) -> float:
    """In lines. On a phone, a long name stands above its figures."""
    above = sum(1 + len(name) // _PHONE_WIDTH for name in names if len(name) > SHORT_NAME)
    headings = 1 + len(heading) // _PHONE_WIDTH
    return _HEADING_LINES * headings + len(names) + _LONG_NAME_LINES * above
