"""The errors that healthparity raises on purpose."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class HealthparityError(Exception):
    """The base of every error that healthparity raises on purpose."""


class InputError(HealthparityError, ValueError):
    """The data or the options cannot be used. The message gives the problem, then the remedy."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}\n{remedy}".strip())
        self.problem, self.remedy = problem, remedy


class MissingColumnError(InputError):
    """A column must be named. The command line answers with the file's likely ones."""


def listing(values: Iterable[object], most: int = 8, word: str = "and") -> str:
    """Join values for a sentence: `a, b and c`, cut short after `most`."""
    names = [str(value) for value in values]
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {word} {names[-1]}"


def quoted(value: object, most: int = 60) -> str:
    """Quote a user's text for a message, cut short if it is long."""
    text = str(value)
    return f'"{text}"' if len(text) <= most else f'"{text[:most]}..."'


def typed(value: str) -> str:
    """A value as it is typed after a flag: in quotes, unless it is one word or a number."""
    return value if re.fullmatch(r"(\w+=)?-?\w[\w.]*", value) else quoted(value)


def suggestion(name: str, known: Iterable[str], what: str) -> str:
    """The remedy for an unknown name: the nearest known one, or else all of them."""
    names = {option.casefold(): option for option in known}
    if close := get_close_matches(name.casefold(), names, n=1, cutoff=0.7):
        return f"Did you mean {quoted(names[close[0]])}?"
    return f"The {what} are {listing(map(quoted, names.values()), most=20)}."
