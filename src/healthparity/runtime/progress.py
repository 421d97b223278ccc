"""Progress on long work. It is silent unless someone listens, as the command line does."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")


class Listener(Protocol):
    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]: ...

    def say(self, message: str) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(steps: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Pass the steps through, and report each one as it finishes."""
    listener = _listener.get()
    return iter(steps) if listener is None else listener.track(steps, label, total)


def say(message: str) -> None:
    if listener := _listener.get():
        listener.say(message)
