"""The pieces of which a report is made."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from healthparity.report.labels import label_lines

Spec = dict[str, Any]
# Vega keys objects by a group's name, and trips on names that every object already has.
# A space of no width sets them apart.
_INHERITED = re.compile(r'"(__proto__|constructor|toString|valueOf|hasOwnProperty)"')


@dataclass(frozen=True)
class Chart:
    """A Vega-Lite chart. Users' text enters as data only, never as a field or an expression."""

    title: str
    # What the chart shows, for a reader who cannot see it.
    description: str
    data: pl.DataFrame
    spec: Spec
    wide: bool = False

    def complete(self) -> Spec:
        """The specification with its data, and the lines of each label that needs them."""
        texts = (
            text
            for column in self.data
            if column.dtype == pl.String
            for text in column.unique(maintain_order=True)
        )
        broken = {text: lines for text in texts if text and (lines := label_lines(text)) != [text]}
        params = [
            {"name": "label_names", "value": list(broken)},
            {"name": "label_lines", "value": list(broken.values())},
        ]
        values = json.loads(self.data.write_json())
        text = json.dumps({**self.spec, "params": params, "data": {"values": values}})
        spec: Spec = json.loads(_INHERITED.sub(r'"\1\\u200b"', text))
        return spec


@dataclass(frozen=True)
class Grid:
    """A table as it is shown. Its cells are text."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    folded: bool = False
    # The places of the columns that hold verdicts.
    verdicts: Sequence[int] = ()
    # How many of the first columns say what a row is about.
    n_labels: int = 1
    # All that a signature covers is printed, whether or not it is folded on the screen.
    printed: bool = True


@dataclass(frozen=True)
class Widget:
    """Something to explore. `kind` names its template and its script."""

    kind: str
    data: Any


@dataclass(frozen=True)
class Section:
    """A heading of the report, with what stands under it."""

    title: str
    explanation: str
    charts: Sequence[Chart] = ()
    grids: Sequence[Grid] = ()
    terms: dict[str, str] = field(default_factory=dict)
    widget: Widget | None = None
    folded: bool = False
    # Whether it is printed even where it is folded.
    printed: bool = True
