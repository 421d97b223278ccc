"""The content of each file in a result's folder."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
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
)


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
        "settings": record.settings,
        "paths": record.paths,
        "unsaved": record.unsaved,
        "inputs": [
            {"path": path, "sha256": digest} for path, digest in sorted(record.inputs.items())
        ],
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
