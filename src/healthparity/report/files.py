"""The content of each file in a result's folder."""

import hashlib
import json
import math
import os
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import tomli_w

from healthparity.parity.result import Result
from healthparity.runtime.record import Record

INDEX, SETTINGS, ESTIMATES, SHAPES = "result.json", "settings.toml", "estimates.json", "shapes.json"
RESULT_FORMAT = 2
SETTINGS_FORMAT = 1
# Longer tables are in their CSV files only.
_SUMMARY_TABLES = (
    "metrics",
    "gaps",
    "calibration_gaps",
    "floors",
    "changes",
    "excluded",
    "thresholds",
    "published",
    "ranking",
    "checks",
    "conclusions",
    "bias",
    "remedies",
    "recommendation",
    "steadiness",
)


def fingerprint(content: bytes) -> str:
    """Git can change line endings, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def with_paths(record: Record, change: Callable[[str], str]) -> dict[str, Any]:
    """The settings, with each path changed."""
    settings = dict(record.settings)
    for key in record.paths:
        given = settings[key]
        settings[key] = list(map(change, given)) if isinstance(given, list) else change(given)
    return settings


def named_inputs(record: Record) -> list[tuple[str, str]]:
    """Each file's name and hash. Its folders can hold the user's name, so they are left off."""
    return sorted((PurePath(path).name, digest) for path, digest in record.inputs.items())


def settings_toml(record: Record, folder: Path) -> bytes:
    """Files that share the working folder with the result are named from it, so both can move.

    Others in the user's home folder are named from ~.
    """

    # Unlike Path.home, this does not raise for a user who has no home folder.
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111

    def portable(path: str) -> str:
        file = Path(path).parent.resolve() / Path(path).name
        if all(place.is_relative_to(Path.cwd()) for place in (file, folder.resolve())):
            return Path(os.path.relpath(file, folder.resolve())).as_posix()
        return f"~/{file.relative_to(home).as_posix()}" if file.is_relative_to(home) else path

    settings = with_paths(record, portable)
    header: dict[str, Any] = {"format": SETTINGS_FORMAT, "command": record.command}
    if record.unsaved:
        header["unsaved"] = record.unsaved
    return tomli_w.dumps(header | settings).encode(errors="replace")


def result_json(result: Result, files: Mapping[str, bytes]) -> bytes:
    """All of a result but its long tables and its estimates, with the hash of each other file."""
    record = result.record
    content = {
        "format": RESULT_FORMAT,
        "program": "healthparity",
        "command": result.kind,
        "title": result.title,
        "decision": result.decision,
        "summary": result.summary,
        "passed": result.passed,
        "gate_notes": result.gate_notes,
        "findings": result.findings,
        "finding_details": [vars(finding) for finding in result.findings],
        "tally": result.tally,
        "next_steps": result.next_steps,
        "about": result.about,
        "assumptions": record.assumptions,
        "keys": result.keys,
        "columns": {
            name: {column: kind.base_type().__name__ for column, kind in table.schema.items()}
            for name, table in result.tables.items()
        },
        "tables": {
            name: json.loads(table.write_json())
            for name, table in result.tables.items()
            if name in _SUMMARY_TABLES
        },
        "settings": with_paths(record, lambda path: PurePath(path).name),
        "paths": record.paths,
        "unsaved": record.unsaved,
        "inputs": [{"path": path, "sha256": digest} for path, digest in named_inputs(record)],
        "versions": record.versions,
        "files": {name: fingerprint(content) for name, content in files.items()},
    }
    return as_index(content)


def as_index(content: Mapping[str, object]) -> bytes:
    """The text of result.json."""
    return json.dumps(content, indent=1, default=str, allow_nan=False).encode()


def estimates_json(result: Result) -> bytes:
    """A covariance is listed as [row, column, value], without zeros or the lower triangle."""
    content = []
    for one in result.estimates:
        rows, columns = np.nonzero(np.triu(one.covariance))
        cells = zip(
            rows.tolist(), columns.tolist(), one.covariance[rows, columns].tolist(), strict=True
        )
        df = [value if math.isfinite(value) else None for value in one.df.tolist()]
        content.append(
            vars(one) | {"estimate": one.estimate.tolist(), "covariance": list(cells), "df": df}
        )
    return json.dumps(content, allow_nan=False).encode()


def saved_settings(folder: Path) -> dict[str, Any]:
    """A result's settings.toml, or nothing. It is there to be edited, so it may be unsound."""
    with suppress(OSError, ValueError):
        return tomllib.loads((folder / SETTINGS).read_text("utf-8"))
    return {}
