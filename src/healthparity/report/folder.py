"""Saves a result as a folder: whole or not at all, and over nothing but an earlier result."""

import json
from collections.abc import Set
from pathlib import Path

from healthparity.parity.result import Result
from healthparity.report.csv_files import as_csv
from healthparity.report.figures import figure_files
from healthparity.report.files import (
    ESTIMATES,
    INDEX,
    SETTINGS,
    SHAPES,
    as_index,
    estimates_json,
    fingerprint,
    result_json,
    settings_toml,
)
from healthparity.report.html import report_html
from healthparity.report.sections import sections
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.writing import is_inside, locked, write_together

_REPORT = "report.html"


def save(result: Result, folder: Path, figures: str | None) -> Path:
    """Write every file of a result, and return the report's path."""
    files = {
        f"tables/{name}.csv": as_csv(table, reversibly=True)
        for name, table in result.tables.items()
    }
    if result.kind in ("thresholds", "recalibrate") or "context" in result.tables:
        from healthparity.report.deployment import deployment_files

        files |= {
            name: text.encode(errors="replace") for name, text in deployment_files(result).items()
        }
    if result.estimates:
        files[ESTIMATES] = estimates_json(result)
    if "shapes" in result.artifacts:
        files[SHAPES] = json.dumps(result.artifacts["shapes"]).encode()
    files |= _drawn(result, figures)
    files[SETTINGS] = settings_toml(result.record, folder)
    files[INDEX] = result_json(result, files)
    with locked(folder):
        earlier = _earlier_result(folder)
        _refuse_to_replace(folder, files.keys() - earlier)
        write_together(folder, files, remove=earlier - files.keys())
    return folder / _REPORT


def redraw(result: Result, folder: Path, figures: str | None) -> Path:
    """Write the report again in the folder that `result` was loaded from. Its numbers stay."""
    files = _drawn(result, figures)
    with locked(folder):
        _require_still_saved(result, folder)
        _refuse_to_replace(folder, files.keys() - _earlier_result(folder))
        index = json.loads((folder / INDEX).read_bytes())
        index["files"] |= {name: fingerprint(content) for name, content in files.items()}
        write_together(folder, files | {INDEX: as_index(index)})
    return folder / _REPORT


def _require_still_saved(result: Result, folder: Path) -> None:
    from healthparity.report.loading import load_result

    saved = load_result(folder)
    if (saved.record, saved.findings) != (result.record, result.findings) or not all(
        name in saved.tables and saved.tables[name].equals(table)
        for name, table in result.tables.items()
    ):
        raise InputError(
            f"Another run saved its result in {folder} while this report was drawn.",
            "Run this again.",
        )


def _drawn(result: Result, figures: str | None) -> dict[str, bytes]:
    parts = sections(result)
    files = figure_files(parts, figures) if figures else {}
    return files | {_REPORT: report_html(result, parts).encode(errors="replace")}


def _refuse_to_replace(folder: Path, names: Set[str]) -> None:
    if foreign := sorted(name for name in names if (folder / name).exists()):
        raise InputError(
            f"{folder} already holds {listing(foreign)}, which healthparity did not write, or "
            "which was changed since.",
            "Choose another --out folder, or move that away.",
        )


def _earlier_result(folder: Path) -> set[str]:
    """The files that are as an earlier run left them. Its settings are there to be edited."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index["program"] != "healthparity":
            return set()
        return {INDEX, SETTINGS} | {
            name
            for name, digest in index["files"].items()
            if is_inside(folder, name)
            and (path := folder / name).is_file()
            and fingerprint(path.read_bytes()) == digest
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return set()
