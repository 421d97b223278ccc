"""Finds the header among title rows, and a user's columns in the header."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import itemgetter

from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.tables.text import heading_key, spelled

# How far down a file the header may be.
HEADER_ROWS = 100
UNNAMED = "unnamed column"


@dataclass(frozen=True)
class Wanted:
    """The columns to load: those named, and any others that `also` picks by their heading."""

    names: Sequence[str]
    also: Callable[[str], bool] | None = None
    # Those whose text is of no use, and which a reader may therefore give as numbers.
    numbers: Collection[str] = ()
    also_numbers: bool = False
    # Whether the first will do, of several that `also` picks under one heading.
    first_will_do: bool = False

    def is_number(self, column: str) -> bool:
        """Whether a reader may give this column as numbers, and drop its text."""
        return column in self.numbers or (self.also_numbers and column not in self.names)

    def header_row(self, rows: Sequence[Sequence[object]]) -> int:
        """The place of the row with the most wanted names or, with none, of the first full row."""
        best, (held, widest) = self.best_fit(rows)
        if held:
            return best
        # No name is there. The first full row gives the best suggestions.
        return next(i for i, row in enumerate(rows) if 2 * _width(row) >= widest)

    def best_fit(self, rows: Sequence[Sequence[object]]) -> tuple[int, tuple[int, int]]:
        """The first row that would do best as the header, with the names it holds and its width."""
        keys = set(map(heading_key, self.names)) - {""}
        named = self._named(set(rows[0]), keys)
        if len(set(named.values())) == len(keys) and _width(rows[0]) == max(map(len, rows)):
            return 0, (len(keys), len(rows[0]))  # No row can do better.
        named |= self._named(set().union(*rows[1:]), keys)
        found = set(named)
        held = [
            0 if found.isdisjoint(row) else len({*map(named.get, row)} - {None}) for row in rows
        ]
        most = max(held)
        widths = {i: _width(row) for i, row in enumerate(rows) if held[i] == most}
        best = max(widths, key=widths.__getitem__)
        return best, (most, widths[best])

    def _named(self, cells: set[object], keys: set[str]) -> dict[object, str]:
        # A number is no heading, and wide files have a great many.
        words = [cell for cell in cells - {None} if str(cell).strip("0123456789.-/")]
        words += cells.intersection(self.names)
        return {cell: key for cell in words if (key := heading_key(cell)) in keys}

    def positions(self, header: Sequence[str], source: str) -> dict[str, int]:
        """The place of each wanted column that the header holds, under the name asked for.

        With `also`, they come in the file's order.
        """
        places_of: dict[str, list[int]] = {}
        for i, cell in enumerate(header):
            places_of.setdefault(heading_key(cell), []).append(i)
        found = {}
        for name in self.names:
            if places := places_of.get(heading_key(name)):
                exact = [i for i in places if header[i] == spelled(name)]
                found[name] = _only(exact or places, name, source)
        if not self.also:
            return found
        taken = set(found.values())
        for i, cell in enumerate(header):
            if i not in taken and self.also(cell) and not (self.first_will_do and cell in found):
                name = cell or (f"{UNNAMED} {i + 1}" if i else "row name")  # As R writes them.
                found[name] = _only([found[name], i] if name in found else [i], name, source)
        return dict(sorted(found.items(), key=itemgetter(1)))


def _only(places: Sequence[int], name: str, source: str) -> int:
    if len(places) > 1:
        raise InputError(
            f"{source}: columns {listing(i + 1 for i in places)} are all called {quoted(name)}.",
            "Rename or remove all but one.",
        )
    return places[0]


def _width(row: Sequence[object]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def headings(row: Sequence[object]) -> list[str]:
    """A row's cells as text, with "" for an empty one."""
    return ["" if cell is None else spelled(cell) for cell in row]
