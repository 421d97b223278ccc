"""Finds the header among title rows, and a user's columns in the header."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.tables.text import heading_key, spelled

# How far down a file the header may be.
HEADER_ROWS = 100


@dataclass(frozen=True)
class Wanted:
    """The columns to load: those named, and any others that `also` picks by their heading."""

    names: Sequence[str]
    also: Callable[[str], bool] | None = None
    # Those whose text is of no use, and which a reader may therefore give as numbers.
    numbers: Collection[str] = ()
    also_numbers: bool = False

    def is_number(self, column: str) -> bool:
        return column in self.numbers or (self.also_numbers and column not in self.names)

    def header_row(self, rows: Sequence[Sequence[object]]) -> int:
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
        """The place of each wanted column that the header holds, under the name asked for."""
        keys = [heading_key(cell) for cell in header]
        places_of: dict[str, list[int]] = {}
        for i, key in enumerate(keys):
            places_of.setdefault(key, []).append(i)
        asked = {name: heading_key(name) for name in self.names}
        found = {}
        if self.also:
            taken = set(asked.values())
            asked |= {
                cell: key
                for cell, key in zip(header, keys, strict=True)
                if cell and key not in taken and self.also(cell)
            }
            if header and not header[0] and self.also(""):  # R's row names.
                found[""] = 0
        for name, key in asked.items():
            places = places_of.get(key, [])
            if len(places) > 1:
                places = [i for i in places if header[i] == spelled(name)] or places
            if len(places) > 1:
                raise InputError(
                    f"{source}: columns {listing(i + 1 for i in places)} are all called "
                    f"{quoted(name)}.",
                    "Rename or remove all but one.",
                )
            if places:
                found[name] = places[0]
        return found


def _width(row: Sequence[object]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def headings(row: Sequence[object]) -> list[str]:
    return ["" if cell is None else spelled(cell) for cell in row]
