"""Columns of region codes, which spreadsheets strip of zeros or turn into decimals."""

import re
from collections.abc import Collection

import polars as pl

from healthparity.runtime.arrays import Ints
from healthparity.tables.distinct import distinct
from healthparity.tables.table import Table
from healthparity.tables.text import folded, spelled

_SCIENTIFIC = re.compile(r"\d\.\d+e\+\d\d?")
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:[ ,]\d{3})+)(?:[.,]00?)?")


def code_key(code: object) -> str:
    """Equal for 01001, 1001, 1001.0 and 1 001, and for names in another letter case."""
    # A hub's every file has thousands of codes, and nearly all are this plain.
    key = (
        code.lower()
        if isinstance(code, str) and code.isascii() and code.isalnum()
        else folded(code)
    )
    if _SCIENTIFIC.fullmatch(key):
        key = spelled(float(key))
    elif grouped := _GROUPED.fullmatch(key):
        key = re.sub("[ ,]", "", grouped[1])
    return key.lstrip("0") or "0" if key.isdecimal() else key


def distinct_codes(
    table: Table, column: str, markers: Collection[str] = ()
) -> tuple[pl.DataFrame, Ints]:
    """Each `code` as written with the `key` that matches it, and each row's place among them.

    Both are null for `markers` and declared codes, and in the last place, which is for empty cells.
    """
    values, places = distinct(table.decoded(column), column)
    absent = set(map(code_key, table.conventions.missing_codes(column) | {"", *markers}))
    written = list(map(spelled, values.to_list()))
    keys = [None if key in absent else key for key in map(code_key, written)]
    codes = [key and code for key, code in zip(keys, written, strict=True)]
    columns = {"code": [*codes, None], "key": [*keys, None]}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), places


def region_codes(table: Table, column: str) -> pl.DataFrame:
    """The `code` and `key` of each row."""
    codes, places = distinct_codes(table, column)
    return codes[pl.Series(places, dtype=pl.UInt32)]


def known_codes(table: Table, column: str) -> tuple[pl.DataFrame, Ints]:
    """As `distinct_codes`, for a column in which every row must have one."""
    codes, places = distinct_codes(table, column)
    unknown = pl.Series(codes["key"].is_null().to_numpy()[places])
    table.refuse(column, unknown, "so its region is unknown", "Fill it in, or remove the row.")
    return codes, places


def region_keys(table: Table, column: str = "region") -> pl.Series:
    """Each row's code in the form on which tables are joined, however it was written."""
    codes, places = known_codes(table, column)
    return codes["key"].gather(places)
