"""What a run was given and what it assumed, so that its result can be checked and repeated."""

import hashlib
import io
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from healthparity.runtime.version import VERSION

_LIBRARIES = ("numpy", "scipy", "polars", "numba", "sklearn", "imblearn")


@dataclass(frozen=True)
class Record:
    """The settings of one run, and what it read and assumed."""

    command: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    # The settings that are paths.
    paths: list[str] = field(default_factory=list)
    # Options that were given as frames, arrays or callables, which no file can hold.
    unsaved: list[str] = field(default_factory=list)
    # The SHA-256 of each file read, by path.
    inputs: dict[str, str] = field(default_factory=dict)
    assumptions: list[str] = field(default_factory=list)
    # Of healthparity, Python and the libraries that the run used.
    versions: dict[str, str] = field(default_factory=dict)


_record: ContextVar[Record | None] = ContextVar("record", default=None)


@contextmanager
def recording(record: Record) -> Iterator[None]:
    """Inside this, the files read and the assumptions made are noted in `record`."""
    token = _record.set(record)
    try:
        yield
        record.versions.update(_versions())
    finally:
        _record.reset(token)


def _versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"healthparity": VERSION, "python": platform.python_version(), **loaded}


def note_input(path: Path | None, content: bytes | None = None) -> None:
    """Record the hash of `content`, or else of the file. Standard input has no path."""
    with path.open("rb") if path and content is None else io.BytesIO(content or b"") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    current_record().inputs[str(path.absolute()) if path else "-"] = digest


def current_record() -> Record:
    """That of the command that is running, or an empty one."""
    return _record.get() or Record()


def assume(sentence: str) -> None:
    """Note a choice made on the user's behalf. The report lists them all."""
    assumptions = current_record().assumptions
    if sentence not in assumptions:
        assumptions.append(sentence)
