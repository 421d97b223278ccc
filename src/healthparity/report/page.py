"""A result as it is laid out: which keys tell its rows apart, and each group's colour."""

from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

import polars as pl

from healthparity.parity.groups import FEWEST
from healthparity.parity.result import Result
from healthparity.parity.wording.rounding import p_value
from healthparity.report.grids import Columns, Row, cell, with_interval
from healthparity.report.parts import Grid
from healthparity.report.style import Palette

_MOST_ROWS, _MOST_PRINTED_ROWS = 600, 5000
_LABELS = ("Attribute", "Group", "Reference", "Against", "Measure", "Metric", "Finding", "Feature")
_OF_REGIONS = ("audit forecasts", "audit corrections", "correct", "reproduce")


class Page:
    """What every section is drawn with."""

    def __init__(self, result: Result) -> None:
        self.result, self.palette = result, Palette(result)
        self.smallest_group = result.record.settings.get("smallest_group", FEWEST)
        self.of_people = result.kind not in _OF_REGIONS

    def keys_of(self, table: pl.DataFrame) -> list[str]:
        """The result's keys that tell this table's rows apart."""
        return [key for key in self.result.keys if key in table and table[key].n_unique() > 1]

    def reference(self, labels: Mapping[str, object]) -> str | None:
        """The reference group of the gaps that have these labels, if there is just one."""
        gaps = self.result.tables.get("gaps", pl.DataFrame({"reference": []}))
        known = {key: value for key, value in labels.items() if key in gaps}
        names = gaps.filter(pl.lit(True), **known)["reference"].unique()
        return str(names[0]) if len(names) == 1 else None

    def titled(self, title: str, labels: Mapping[str, object]) -> str:
        """With the values of any keys among `labels`."""
        which = [
            f"horizon {value}" if key == "horizon" else str(value)
            for key, value in labels.items()
            if key in self.result.keys and value is not None
        ]
        return title[:1].upper() + title[1:] + (f" ({', '.join(which)})" if which else "")

    def grid(
        self,
        title: str,
        table: pl.DataFrame,
        columns: Columns,
        *,
        folded: bool = False,
        printed: bool = True,
    ) -> Grid:
        """These columns, after the keys. A column that is empty throughout is left off."""
        keys = {key.capitalize(): key for key in self.keys_of(table)}
        shown: Columns = {**keys, **columns}
        most = _MOST_PRINTED_ROWS if printed else _MOST_ROWS
        if len(table) > most:
            title += f": the first {most:,} of {len(table):,} rows; the CSV file has them all"
        rows = table.head(most).to_dicts()
        texts = {heading: [_text(row, shown[heading]) for row in rows] for heading in shown}
        headings = [heading for heading in shown if any(texts[heading])]
        labels = {*_LABELS, *(key.capitalize() for key in self.result.keys)}
        leading = list(takewhile(lambda heading: heading in labels, headings))
        return Grid(
            title,
            headings,
            [[texts[heading][i] for heading in headings] for i in range(len(rows))],
            folded=folded,
            verdicts=[i for i, heading in enumerate(headings) if shown[heading] == "verdict"],
            n_labels=max(len(leading), 1),
            printed=printed,
        )

    def plain_grid(
        self, title: str, table: pl.DataFrame, *, folded: bool = False, printed: bool = True
    ) -> Grid:
        """Every column, with `low` and `high` beside the estimate."""
        columns: dict[str, Any] = {}
        for name in table.columns:
            heading = name.replace("_", " ").capitalize()
            if name == "estimate" and "low" in table.columns:
                columns["Estimate (95% interval)"] = with_interval
            elif name == "p" or name.startswith("p_") or name.endswith("_p"):
                columns[name.replace("_", " ")] = lambda row, name=name: p_value(row[name])
            elif name not in ("low", "high") or "estimate" not in table.columns:
                columns[heading] = name
        return self.grid(title, table, columns, folded=folded, printed=printed)


def _text(row: Row, source: str | Callable[[Row], str]) -> str:
    if callable(source):
        return source(row)
    return "all" if source == "horizon" and row[source] is None else cell(row[source])
