"""REDCap's checkbox fields, which are exported as one column for each choice."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from healthparity.tables.binary import yes_or_no
from healthparity.tables.header import checkboxes
from healthparity.tables.labels import labels
from healthparity.tables.table import Table
from healthparity.tables.text import MISSING_MARKERS, folded, natural_order


def with_checkboxes(table: Table, names: Sequence[str]) -> Table:
    """Add a column of the ticked choices, as in "Asian & White", for each name that is a field."""
    for name in names:
        if not table.has(name) and (boxes := checkboxes(table.frame.columns, name)):
            ticks = [
                pl.when(_ticked(table, box, choice, name)).then(pl.lit(choice))
                for box, choice in sorted(boxes.items(), key=lambda box: natural_order(box[1]))
            ]
            joined = pl.concat_str(ticks, separator=" & ", ignore_nulls=True).alias(name)
            table = replace(table, frame=table.frame.with_columns(joined))
            table.assume(name, f"was made from {len(boxes)} checkboxes. No tick is missing.")
    return table


def _ticked(table: Table, box: str, choice: str, field: str) -> pl.Series:
    found = labels(table, box, markers=MISSING_MARKERS - {folded(choice)})
    # An export with labels has Checked and Unchecked, or else the choice itself and nothing.
    words = {"checked": True, "unchecked": False}
    plain = [words.get(folded(name), yes_or_no(name)) for name in found.names]
    own = [folded(name) == folded(choice) or None for name in found.names]
    meanings = [*(own if None in plain else plain), False]
    ticked = pl.Series(meanings, dtype=pl.Boolean).gather(found.codes)
    table.refuse(box, ticked.is_null(), "which is no tick", "Use 1 and 0, or export it again.")
    return ticked & (folded(choice) not in table.missing_codes(field))
