"""Progress and messages, on standard error. Users' text is never read as markup."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

from healthparity.runtime.printable import printable

T = TypeVar("T")


class Progress:
    """Shows messages and, on a terminal, progress bars."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._busy = False
        self._said: set[str] = set()

    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]:
        """With one bar at a time."""
        if self._busy or total < 2 or not self._console.is_terminal:
            yield from steps
            return
        self._busy = True
        try:
            yield from track(steps, escape(label), total, console=self._console, transient=True)
        finally:
            self._busy = False

    def say(self, message: str) -> None:
        """Each message once."""
        if message not in self._said:
            self._said.add(message)
            self._console.print(printable(message), style="dim", soft_wrap=True)
