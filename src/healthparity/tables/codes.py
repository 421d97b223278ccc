"""Columns of region codes, which spreadsheets strip of zeros or turn into decimals."""

import re
from functools import lru_cache

import polars as pl

from healthparity.tables.labels import distinct
from healthparity.tables.table import Table
from healthparity.tables.text import folded, spelled


@lru_cache(maxsize=1 << 14, typed=True)  # A hub names the same regions in every file.
def code_key(code: object) -> str:
    """Equal for 01001, 1001 and 1001.0, and for names in another letter case."""
    key = folded(code)
    if re.fullmatch(r"\d\.\d+e\+\d\d?", key):
        key = spelled(float(key))
    return key.lstrip("0") or "0" if key.isdecimal() else key


def region_codes(table: Table, column: str) -> pl.DataFrame:
    """Each row's `code` as written, and the `key` by which it is matched. Both can be null."""
    values, places = distinct(table.decoded(column), column)
    absent = set(map(code_key, table.conventions.missing_codes(column) | {""}))
    codes = [None if code_key(value) in absent else spelled(value) for value in values]
    keys = [code and code_key(code) for code in codes]
    lookup = pl.DataFrame(
        {"code": [*codes, None], "key": [*keys, None]}, dict.fromkeys(("code", "key"), pl.String)
    )
    return lookup.select(pl.all().gather(pl.Series(places)))
