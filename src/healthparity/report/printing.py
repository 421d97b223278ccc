"""What it takes to put a report on paper at a readable size."""

import re
from collections.abc import Sequence

from markupsafe import Markup

from healthparity.report.parts import Grid

# In characters of a table's type, across A4 or US Letter.
_PAGE_WIDTH = 114
# A word longer than this may be broken, so that it cannot widen its table.
LONGEST_WORD = 14
_NARROWEST, _GUTTER, _BADGE = 7, 1, 5
_BREAK = re.compile(r" |(?<=[a-z]-)(?=[a-z])")


def column_sets(grid: Grid) -> list[list[int]]:
    """The columns of each table into which a grid is cut to fit a page. Each has the labels.

    A browser shrinks every page to fit the widest table, so none may be wider than the paper.
    """
    widths = [
        _width([heading, *(row[i] for row in grid.rows)]) + (_BADGE if i in grid.verdicts else 0)
        for i, heading in enumerate(grid.columns)
    ]
    labels = list(range(grid.n_labels))
    sets = [labels.copy()]
    for column in range(grid.n_labels, len(widths)):
        if sets[-1] != labels and sum(widths[i] for i in (*sets[-1], column)) > _PAGE_WIDTH:
            sets.append(labels.copy())
        sets[-1].append(column)
    return sets


def longest_word(text: str) -> int:
    """In characters. A line can also end after a hyphen between letters."""
    return max(map(len, _BREAK.split(text)))


def _width(texts: Sequence[str]) -> int:
    narrowest = min(_NARROWEST, max(map(len, texts)))
    return min(max(narrowest, *map(longest_word, texts)), LONGEST_WORD) + _GUTTER


def css_string(text: str) -> Markup:
    """Quoted for a style sheet, with every character escaped so that none can end the string."""
    return Markup('"' + "".join(f"\\{ord(character):06x}" for character in text) + '"')
