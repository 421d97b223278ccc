"""Progress on long work. It is silent unless someone listens, as the command line does."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")


class Listener(Protocol):
    """Whatever shows progress to the user."""

    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]:
        """Yield the steps unchanged, while showing how many of `total` are done."""

    def say(self, message: str) -> None:
        """Show one message."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress made inside the block to `listener`. None silences it."""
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
    """Pass a message to the listener, if there is one."""
    if listener := _listener.get():
        listener.say(message)
