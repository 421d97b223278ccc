"""Saves a result as a folder: whole or not at all, and over nothing but an earlier result."""

import json
from pathlib import Path

from healthparity.parity.result import Result
from healthparity.report.figures import figure_files
from healthparity.report.files import as_csv, fingerprint, result_json, settings_toml
from healthparity.report.html import report_html
from healthparity.report.sections import sections
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.writing import write_together

_INDEX, _SETTINGS = "result.json", "settings.toml"


def save(result: Result, folder: Path, figures: str | None) -> Path:
    earlier = _earlier_result(folder)
    parts = sections(result)
    files = {f"tables/{name}.csv": as_csv(table) for name, table in result.tables.items()}
    if result.artifacts.keys() & {"model", "rule"}:
        from healthparity.report.deployment import deployment_files

        files |= {
            name: text.encode(errors="replace") for name, text in deployment_files(result).items()
        }
    if figures:
        files |= figure_files(parts, figures)
    files["report.html"] = report_html(result, parts).encode(errors="replace")
    files[_SETTINGS] = settings_toml(result.record, folder)
    files[_INDEX] = result_json(result, files)
    if foreign := [name for name in files if (folder / name).exists() and name not in earlier]:
        raise InputError(
            f"{folder} already holds {listing(foreign)}, which healthparity did not write, or "
            "which was changed since.",
            "Choose another --out folder, or move that away.",
        )
    write_together(folder, files, remove=earlier - files.keys())
    return folder / "report.html"


def _earlier_result(folder: Path) -> set[str]:
    """The files that are as an earlier run left them. Its settings are there to be edited."""
    try:
        index, inside = json.loads((folder / _INDEX).read_bytes()), folder.resolve()
        if index["program"] != "healthparity":
            return set()
        return {_INDEX, _SETTINGS} | {
            name
            for name, digest in index["files"].items()
            if (path := inside / name).parent.resolve().is_relative_to(inside)
            and path.is_file()
            and fingerprint(path.read_bytes()) == digest
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return set()
