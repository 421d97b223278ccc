"""A first command for someone who has named a file and not its columns."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from healthparity.patients.identifiers import may_name_a_patient
from healthparity.runtime.errors import listing, quoted
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

_MOST_GROUPS = 12
_YES_OR_NO = ({"0", "1"}, {"0.0", "1.0"}, {"no", "yes"}, {"false", "true"}, {"n", "y"})
# For each command, its flags and the kind of column that each takes.
_FLAGS = {
    "audit classifier": {"outcome": "yes or no", "score": "number", "group": "labels"},
    "audit regression": {"outcome": "number", "prediction": "number", "group": "labels"},
    "audit multiclass": {"outcome": "labels", "prediction": "labels", "group": "labels"},
    "study": {"outcome": "yes or no", "feature": "number", "group": "labels"},
}
_FLAGS |= dict.fromkeys(("thresholds", "recalibrate"), _FLAGS["audit classifier"])


def likely_command(command: str, path: str, given: Sequence[str]) -> str:
    """The columns that could fill each flag not `given`, and a command with the first of each."""
    if command not in _FLAGS:
        return ""
    table = read_table(path, [], Conventions(), lambda heading: not may_name_a_patient(heading))
    kinds = {cells.name: _kind(cells) for cells in table.frame}
    lines, words = [f"Likely columns in {table.name}:"], [Path(path).as_posix(), *given]
    flags = {word.partition("=")[0] for word in given}
    flags |= {"--score", "--threshold"} if "--prediction" in flags else set()
    for flag, wanted in _FLAGS[command].items():
        if f"--{flag}" in flags:
            continue
        # A score is more likely a risk than any other number.
        order = ("risk", wanted) if wanted == "number" else (wanted,)
        likely = [name for kind in order for name in kinds if kinds[name] == kind]
        lines.append(f"  --{flag}: {listing(map(quoted, likely), word='or') or 'none stands out'}")
        words += [f"--{flag}", next((name for name in likely if name not in words), "COLUMN")]
    if command in ("audit classifier", "recalibrate") and "--threshold" not in flags:
        words += ["--threshold", "CUT-OFF"]
    lines += ["Check them, and then run:", f"  healthparity {command} {shlex.join(words)}"]
    return "\n".join(lines)


def _kind(cells: pl.Series) -> str | None:
    if cells.dtype.is_nested():
        return None
    text = cells.cast(pl.String).str.strip_chars().str.to_lowercase().drop_nulls()
    values = text.filter(~text.is_in(["", "na"])).unique()
    if set(values.head(3)) in _YES_OR_NO:
        return "yes or no"
    if len(values) <= _MOST_GROUPS:
        return "labels" if len(values) > 1 else None
    numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.null_count() > len(numbers) / 10:
        return None
    return "risk" if numbers.is_between(0, 1).all() else "number"
