"""The content of each file in a result's folder."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import tomli_w

from healthparity.parity.result import Result
from healthparity.runtime.record import Record

RESULT_FORMAT = 1
SETTINGS_FORMAT = 1
# Longer tables are in their CSV files only.
_SUMMARY_TABLES = (
    "metrics",
    "gaps",
    "changes",
    "excluded",
    "thresholds",
    "published",
    "ranking",
    "checks",
    "conclusions",
    "bias",
    "remedies",
)
_NUMBER = r"^[+-]?[\d.,]*(\d[eE][+-]?\d+|%)?$"


def as_csv(table: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(text: pl.Expr) -> pl.Expr:
        formula = text.str.contains(r"^\s*[=+\-@]|^[\t\r]") & ~text.str.contains(_NUMBER)
        return pl.when(formula).then("'" + text).otherwise(text).name.keep()

    table = table.with_columns(_as_text(column) for column in table if not _is_plain(column.dtype))
    names = pl.DataFrame({"name": table.columns}).select(inert(pl.col("name"))).to_series()
    texts = [inert(pl.nth(i)) for i, kind in enumerate(table.dtypes) if kind == pl.String]
    safe = table.with_columns(texts)
    safe.columns = names.to_list()
    text = safe.write_csv()
    # Excel needs a byte-order mark to read accents. Other readers are better off without one.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _is_plain(kind: pl.DataType) -> bool:
    return kind.is_numeric() or kind in (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Time)


def _as_text(column: pl.Series) -> pl.Series:
    """Categories, and whatever else a Parquet file can hold and a CSV file cannot."""
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    texts = [None if cell is None else str(cell) for cell in column.to_list()]
    return pl.Series(column.name, texts, pl.String)


def fingerprint(content: bytes) -> str:
    """Git can change line endings, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def settings_toml(record: Record, folder: Path) -> bytes:
    """Files that share the working folder with the result are named from it, so both can move."""

    def portable(path: str) -> str:
        file, home = Path(path).parent.resolve() / Path(path).name, folder.resolve()
        together = all(place.is_relative_to(Path.cwd()) for place in (file, home))
        return Path(os.path.relpath(file, home)).as_posix() if together else path

    settings = dict(record.settings)
    for key in record.paths:
        given = settings[key]
        settings[key] = (
            [portable(path) for path in given] if isinstance(given, list) else portable(given)
        )
    header: dict[str, Any] = {"format": SETTINGS_FORMAT, "command": record.command}
    if record.unsaved:
        header["unsaved"] = record.unsaved
    return tomli_w.dumps(header | settings).encode(errors="replace")


def result_json(result: Result, files: Mapping[str, bytes]) -> bytes:
    content = {
        "format": RESULT_FORMAT,
        "program": "healthparity",
        "command": result.record.command,
        "title": result.title,
        "passed": result.passed,
        "findings": result.findings,
        "finding_verdicts": [finding.verdict for finding in result.findings],
        "next_steps": result.next_steps,
        "about": result.about,
        "assumptions": result.record.assumptions,
        "tables": {
            name: json.loads(table.write_json())
            for name, table in result.tables.items()
            if name in _SUMMARY_TABLES
        },
        "settings": result.record.settings,
        "inputs": [
            {"path": path, "sha256": digest}
            for path, digest in sorted(result.record.inputs.items())
        ],
        "versions": result.record.versions,
        "files": {name: fingerprint(content) for name, content in files.items()},
    }
    return json.dumps(content, indent=1, default=str, allow_nan=False).encode()
