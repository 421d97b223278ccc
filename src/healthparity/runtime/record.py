"""What a run was given and what it assumed, so that its result can be checked and repeated."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Record:
    command: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    # The settings that are paths.
    paths: list[str] = field(default_factory=list)
    # Options that were given as frames, arrays or callables, which no file can hold.
    unsaved: list[str] = field(default_factory=list)
    # The SHA-256 of each file read, by path.
    inputs: dict[str, str] = field(default_factory=dict)
    assumptions: list[str] = field(default_factory=list)


_record: ContextVar[Record | None] = ContextVar("record", default=None)


@contextmanager
def recording(record: Record) -> Iterator[None]:
    token = _record.set(record)
    try:
        yield
    finally:
        _record.reset(token)


def current_record() -> Record:
    return _record.get() or Record()


def assume(sentence: str) -> None:
    """Note a choice made on the user's behalf. The report lists them all."""
    assumptions = current_record().assumptions
    if sentence not in assumptions:
        assumptions.append(sentence)
