"""One column of the first screen: each group's figure, as a mark on a shared scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from healthparity.parity.wording.gaps import fares_worse
from healthparity.parity.wording.vocabulary import figure_text
from healthparity.report.grids import Row, with_interval
from healthparity.report.judged import GRAVITY


class Column(NamedTuple):
    """One metric, with the table from which its verdicts come."""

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


# A group's verdict in each column, the gravest first.
Verdicts = dict[Column, Row]


def column_marks(
    column: Column, figures: Sequence[Row | None], verdicts: Sequence[Verdicts]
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


def on_the_worse(
    marks: Sequence[Mark | None], column: Column, verdicts: Sequence[Verdicts], *, both: bool
) -> list[Mark | None]:
    """Where a real gap is in a group's favour, its mark goes to the reference, which is first.

    With `both`, the group keeps it too.
    """
    moved = list(marks)
    for place, (mark, own) in enumerate(zip(marks, verdicts, strict=True)):
        gap, reference = own.get(column), moved[0]
        if not (mark and reference and gap and column.source == "gaps"):
            continue
        real = gap["verdict"] in ("exceeds", "differs")
        if real and fares_worse(column.metric, gap["group_value"], gap["reference_value"]) is False:
            gravest = min(filter(None, [mark.verdict, reference.verdict]), key=GRAVITY.index)
            moved[0], moved[place] = (
                replace(reference, verdict=gravest),
                mark if both else replace(mark, verdict=None),
            )
    return moved
