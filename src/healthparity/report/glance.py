"""The picture on the first screen: each group's figure on what was judged, the gravest first."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from healthparity.parity.groups import OVERALL
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.classes import CLASS
from healthparity.parity.result import Result
from healthparity.parity.specs import quantile_cut
from healthparity.parity.wording.vocabulary import figure_text, unit_text
from healthparity.report.grids import Row, with_interval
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


class _Column(NamedTuple):
    source: str
    metric: str
    # Classes stand side by side, so that a group has one line for them all.
    of_class: str | None


@dataclass(frozen=True)
class Mark:
    """A figure on a strip. Places are in percent of the strip's width."""

    text: str
    # With its interval.
    full_text: str
    verdict: str | None
    point: float | None
    span: tuple[float, float] | None
    guide: float | None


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


# A group's verdict in each column, the gravest first.
_Verdicts = dict[_Column, Row]


def glance(page: Page) -> Glance | None:
    """The groups with the gravest verdicts, beside their references. None if none was judged."""
    # Its answer is which outcomes differ from the paper's, and gaps would crowd those out.
    if page.result.kind == "reproduce":
        return None
    judged = judged_rows(page.result)
    keys = [key for key in page.keys_of(judged) if key != CLASS]
    if len(judged) and page.result.kind == "audit forecasts":
        judged = _of_forecasts(judged, page.result)
    if (
        len(judged)
        and page.result.kind == "audit corrections"
        and "forecasts" in page.result.tables
    ):
        judged = _of_corrections(judged, keys)
    if judged.is_empty():
        return None
    groups: dict[tuple[_Block, str], _Verdicts] = {}
    for row in judged.to_dicts():
        verdicts = groups.setdefault((_block(row, keys), row["group"]), {})
        verdicts.setdefault(_column(row), row)
    gaps = judged.filter(source="gaps").to_dicts()
    references = {_block(row, keys): row["reference"] for row in gaps}
    every = _columns(judged)
    columns = [one for one in _columns(judged.sort("place")) if one in every[:_MOST_COLUMNS]]
    chosen = _all_that_fit(groups, references, page)

    blocks = []
    for block, names in chosen.items():
        rows = (row for name in names for row in groups.get((block, name), {}).values())
        figures = _figures(page.result, next(rows))
        if quantile_cut(block.attribute) or page.result.kind == "audit forecasts":
            # These groups can have an order of their own, which is that of the table.
            order = {name: place for place, (name, *_) in enumerate(figures)}
            names.sort(key=lambda name: (name != references.get(block), order.get(name, 0)))
        own = [groups.get((block, name), {}) for name in names]
        strips = [
            _strips(
                column, [figures.get((name, column.metric, column.of_class)) for name in names], own
            )
            for column in columns
        ]
        if page.result.kind == "audit forecasts" and block in references:
            strips = [_on_the_worse(*pair, own) for pair in zip(strips, columns, strict=True)]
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


def _of_forecasts(judged: pl.DataFrame, result: Result) -> pl.DataFrame:
    """The two groups that the summary names, the gaps of concern, and then the rest of the first.

    One horizon is shown only if it is graver than all together, and a shortfall only if it is real.
    """
    if (advice := result.tables.get("recommendation")) is not None:  # Remedies decide nothing.
        judged = judged.filter(~pl.col("model").is_in(advice["audited_as"].implode()))
    model = [key for key in result.keys if key in judged and key != "horizon"]
    gravity, horizon = pl.col("verdict").cast(pl.Enum(GRAVITY)).to_physical(), pl.col("horizon")
    pooled = gravity.filter(horizon.is_null()).min().over(*model, "attribute")
    grave = gravity < GRAVITY.index("inconclusive")
    judged = judged.filter(
        horizon.is_null() | (grave & (gravity < pooled)) | pooled.is_null(),
        (pl.col("source") != "calibration_gaps") | grave.any().over(*model, "source"),
    )
    told = next((one.parts for one in result.findings if one.code == "worst-group"), None)
    if told is None:
        return judged
    keys = [key for key in (*model, "horizon", "attribute") if key in told]
    block = pl.all_horizontal(pl.col(key).eq_missing(told[key]) for key in keys)
    named = pl.col("group").is_in([str(told[side]) for side in ("group", "reference")])
    return judged.sort(~(block & named), ~grave, ~block, maintain_order=True)


def _on_the_worse(
    marks: Sequence[Mark | None], column: _Column, verdicts: Sequence[_Verdicts]
) -> list[Mark | None]:
    """Where a real gap is in a group's favour, its mark goes to the reference, which is first."""
    moved, lower_is_better = list(marks), metric(column.metric).better == "lower"
    for place, (mark, own) in enumerate(zip(marks, verdicts, strict=True)):
        gap, reference = own.get(column), moved[0]
        if not (mark and reference and gap and column.source == "gaps"):
            continue
        real = gap["verdict"] in ("exceeds", "differs")
        if real and (gap["group_value"] < gap["reference_value"]) == lower_is_better:
            gravest = min(filter(None, [mark.verdict, reference.verdict]), key=GRAVITY.index)
            moved[0], moved[place] = (
                replace(reference, verdict=gravest),
                replace(mark, verdict=None),
            )
    return moved


def _of_corrections(judged: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Every group at one horizon, before the same groups at another. Untested gaps come last."""
    if "note" in judged:
        untested = (pl.col("verdict") == "inconclusive") & pl.col("note").is_not_null()
        judged = judged.sort(untested, maintain_order=True)
    elsewhen = pl.col("horizon") != pl.col("horizon").first()
    block = pl.col("rank").min().over(*keys, "attribute")
    return judged.with_row_index("rank").sort(elsewhen, block, maintain_order=True)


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
    return page.titled(whom, dict(block.keys))


def _block(row: Row, keys: Sequence[str]) -> _Block:
    return _Block(tuple((key, row[key]) for key in keys), row["attribute"])


def _column(row: Row) -> _Column:
    return _Column(row["source"], row["metric"], row.get(CLASS))


def _columns(judged: pl.DataFrame) -> list[_Column]:
    return list(dict.fromkeys(map(_column, judged.to_dicts())))


def _label(column: _Column) -> str:
    label = metric(column.metric).label
    label += f" in class {column.of_class}" if column.of_class else ""
    return label if column.source == "gaps" else f"{label} against the {_GUIDES[column.source]}"


def _height(heading: str, names: Sequence[str]) -> float:
    """In lines. On a phone, a long name stands above its figures."""
    above = sum(1 + len(name) // _PHONE_WIDTH for name in names if len(name) > SHORT_NAME)
    headings = 1 + len(heading) // _PHONE_WIDTH
    return _HEADING_LINES * headings + len(names) + _LONG_NAME_LINES * above


def _strips(
    column: _Column, figures: Sequence[Row | None], verdicts: Sequence[_Verdicts]
) -> list[Mark | None]:
    """The marks of one column in one block, on a scale that they share."""
    judged = [own.get(column) for own in verdicts]
    if not any(judged):
        return [None] * len(judged)
    guide = next((row["against"] for row in judged if row and row["against"] is not None), None)
    # Some metrics have gaps and no row of their own. Only the reference has no gap.
    rows = [
        figure or {"estimate": gap.get("group_value") if gap else guide, "low": None, "high": None}
        for figure, gap in zip(figures, judged, strict=True)
    ]
    ends = [guide, *(row[end] for row in rows for end in ("estimate", "low", "high"))]
    known = [end for end in ends if end is not None]
    least, most = min(known, default=0), max(known, default=0)

    def place(value: float) -> float:
        return round(6 + 88 * (value - least) / (most - least), 1) if most > least else 50

    unit = next(row.get("unit") for row in judged if row)

    def text(value: float) -> str:
        return figure_text(column.metric, value, unit)

    return [
        Mark(
            "none" if row["estimate"] is None else text(row["estimate"]),
            with_interval(row, text) or row.get("note") or "no figure",
            gap["verdict"] if gap else None,
            None if row["estimate"] is None else place(row["estimate"]),
            None if None in (row["low"], row["high"]) else (place(row["low"]), place(row["high"])),
            None if guide is None else place(guide),
        )
        for row, gap in zip(rows, judged, strict=True)
    ]
