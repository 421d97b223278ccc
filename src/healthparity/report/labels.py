"""Names in charts. They are broken into lines and never shortened, so no two look alike."""

from collections.abc import Iterable, Iterator
from unicodedata import east_asian_width

from healthparity.report.direction import isolated

# In lower-case letters. This leaves a plot room on a phone, and fits over a panel.
LABEL_WIDTH = 20


def label_lines(name: str, width: float = LABEL_WIDTH) -> list[str]:
    """The name in lines of at most this width, broken between words where that can be."""
    lines: list[str] = []
    for word in (piece for whole in name.split() for piece in _pieces(whole, width)):
        if lines and _width(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [isolated(line) for line in lines] or [name]


def most_lines(names: Iterable[object]) -> int:
    """The lines that the longest of these labels takes."""
    return max((len(label_lines(str(name))) for name in names), default=1)


def _pieces(word: str, width: float) -> Iterator[str]:
    piece = ""
    for character in word:
        if _width(piece + character) > width:
            yield piece
            piece = ""
        piece += character
    yield piece


def _width(text: str) -> float:
    return sum(2 if east_asian_width(one) in "WF" else 1.35 if one.isupper() else 1 for one in text)
