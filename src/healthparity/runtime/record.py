"""What a run was given and what it assumed, so that its result can be checked and repeated."""

import hashlib
import io
import platform
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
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


_hasher: ContextVar[ThreadPoolExecutor | None] = ContextVar("hasher", default=None)


@contextmanager
def recording(record: Record) -> Iterator[None]:
    """Files are hashed beside the work, and all the hashes are in when this ends."""
    with ThreadPoolExecutor(1) as hasher:
        tokens = _record.set(record), _hasher.set(hasher)
        try:
            yield
            record.versions.update(_versions())
        finally:
            _record.reset(tokens[0])
            _hasher.reset(tokens[1])


def _versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"healthparity": VERSION, "python": platform.python_version(), **loaded}


def note_input(source: Path | bytes) -> None:
    """Bytes are those of standard input."""
    record = current_record()

    def add_hash() -> None:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        record.inputs["-" if isinstance(source, bytes) else str(source.absolute())] = digest

    if hasher := _hasher.get():
        hasher.submit(add_hash)


def current_record() -> Record:
    """That of the command that is running, or an empty one."""
    return _record.get() or Record()


def assume(sentence: str) -> None:
    """Note a choice made on the user's behalf. The report lists them all."""
    assumptions = current_record().assumptions
    if sentence not in assumptions:
        assumptions.append(sentence)
