"""Users' text that runs from right to left, set apart so that it cannot reorder its neighbours."""

import re
from collections.abc import Iterator

import polars as pl
from markupsafe import Markup

from healthparity.parity.result import Result

# The blocks of right-to-left scripts, and the controls that start a run in either direction.
_TURNING = (
    "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
    "\u200f\u202a-\u202e\u2066-\u2068"
)
_TURNS = f"[{_TURNING}]"
_WORDS = f"{_TURNS}+(?:[ \u200c]{_TURNS}+)*"


def isolated(name: str) -> str:
    """For where there can be no markup, as in a chart. Other names are left as they are."""
    return f"\u2068{name}\u2069" if re.search(_TURNS, name) else name


class Names:
    """Finds a result's right-to-left names in any text."""

    def __init__(self, result: Result) -> None:
        names = sorted(set(_turning_names(result)), key=len, reverse=True)
        # A whole name keeps its digits and brackets. Words that are no known name go by runs.
        whole = (f"{re.escape(name)}(?!{_TURNS})" for name in names)
        self._pattern = re.compile(f"({'|'.join([*whole, _WORDS])})")

    def marked(self, text: str) -> str:
        """As HTML, with each in a `bdi` element. That adds nothing to a command that is copied."""
        if not re.search(_TURNS, text):
            return text
        pieces = self._pattern.split(text)
        return Markup().join(
            Markup("<bdi>{}</bdi>").format(piece) if i % 2 else piece
            for i, piece in enumerate(pieces)
        )


def _turning_names(result: Result) -> Iterator[str]:
    naming = {"attribute", "group", "reference", "feature", "level", "name", *result.keys}
    for table in result.tables.values():
        for column in table:
            if column.name in naming and column.dtype == pl.String:
                values = column.unique()
                yield from values.filter(values.str.contains(_TURNS))
    for finding in result.findings:
        texts = (part for part in finding.parts.values() if isinstance(part, str))
        yield from (text for text in texts if re.search(_TURNS, text))
