"""Brings a result.json of format 1 up to format 2.

Format 1 has no decision, keys or column types, and its findings are plain text.
"""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from healthparity.report.files import saved_settings

_KEYS = {
    "audit classifier": ["model"],
    "audit regression": ["model"],
    "thresholds": ["model", "rule"],
    "study": ["outcome", "remedy"],
    "audit forecasts": ["model", "target", "geography", "period", "horizon"],
    "audit corrections": ["method", "series", "horizon"],
    "correct": ["method"],
    "reproduce": ["table", "method", "series", "horizon"],
}
# The columns whose cells do not show their type: text that can look like a number, and any
# that can be empty throughout and are not floats.
_TEXT = (
    "against answer attribute check code conclusion detail direction feature finding gap_group "
    "gap_metric group level measure metric name note outcome reason reference region result state "
    "status term test varied_group verdict worst_attribute worst_group"
)
_WHOLE = "count dropped gap_rank horizon n needed needed_reference rank regions replicates tasks"
_PATHS = "benchmark context corrected counts data paths regions shapes target_sample truth"
_MARKS = "confirmed fragile in_use moved crossed needs_group significant"


def upgraded(old: dict[str, Any], home: Path, read: Callable[[str], bytes]) -> dict[str, Any]:
    """`read` gives the content of one of its files."""
    keys = _KEYS[old["command"]]
    found = (re.fullmatch(r"tables/(\w+)\.csv", name) for name in old["files"])
    verdicts = dict(zip(old["findings"], old["finding_verdicts"], strict=True))
    # Of cut-off rules, only the saved one counts.
    rule = old["about"].get("Saved rule")
    gaps = (gap for gap in old["tables"].get("gaps", ()) if gap.get("rule") == rule)
    tally = Counter(gap["verdict"] for gap in gaps if gap["verdict"])
    # Its release passed some models that it should not have, so it is never taken as clear.
    beyond = tally["exceeds"] or (not rule and "exceeds" in verdicts.values())
    summary = (
        "Problem. A gap is shown to be beyond the margin."
        if beyond
        else "Unsettled. No gap is shown to be beyond the margin."
    )
    return old | {
        "decision": "problem" if beyond else "unsettled",
        "summary": f"{summary} This result was saved by an earlier release, which made fewer "
        "checks: run it again for a full decision.",
        "gate_notes": [],
        "finding_details": [
            {
                "code": "format-1",
                "lead": text,
                "rest": "",
                "verdict": verdict,
                "blocks": False,
                "parts": {},
            }
            for text, verdict in verdicts.items()
        ],
        "tally": tally,
        "keys": keys,
        "columns": {one[1]: _types(one[1], read(one[0]), keys) for one in found if one},
        "paths": [key for key in _PATHS.split() if key in old["settings"]],
        "unsaved": saved_settings(home).get("unsaved", []),
    }


def _types(name: str, content: bytes, keys: list[str]) -> dict[str, str]:
    if not content.strip():
        return {}
    types = {}
    for column in pl.read_csv(content, infer_schema_length=None, try_parse_dates=True):
        if name == "regions":  # Its other columns are the user's own groups.
            kind = "Float64" if column.name == "population" else "String"
        elif (name, column.name) == ("binned", "outcome"):
            kind = "Float64"
        elif column.name in _WHOLE.split():
            kind = "Int64"
        elif column.name in (*keys, *_TEXT.split()):
            kind = "String"
        elif column.name in _MARKS.split():
            kind = "Boolean"
        else:
            kind = "Float64" if column.is_null().all() else column.dtype.base_type().__name__
        types[column.name] = kind
    return types
