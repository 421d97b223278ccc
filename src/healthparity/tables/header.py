"""Finds the header among title rows, and a user's columns in the header."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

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

    def fit(self, row: Sequence[object]) -> tuple[int, int]:
        """How well a row would do as the header: the names it holds, then its width."""
        cells = [cell for cell in row if cell is not None and str(cell).strip()]
        # A number is no heading, and wide files have a great many.
        words = (cell for cell in cells if cell in self.names or str(cell).strip("0123456789.-"))
        keys = set(map(heading_key, words))
        return len(keys & self._keys), len(cells)

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(heading_key, self.names))

    def header_row(self, rows: Sequence[Sequence[object]]) -> int:
        fits = [self.fit(row) for row in rows]
        if max(fits)[0]:
            return fits.index(max(fits))
        # No name is there. The first full row gives the best suggestions.
        return next(i for i, (_, width) in enumerate(fits) if 2 * width >= max(fits)[1])

    def positions(self, header: Sequence[str], source: str) -> dict[str, int]:
        """The place of each wanted column that the header holds, under the name asked for."""
        keys = [heading_key(cell) for cell in header]
        names = list(self.names)
        if self.also:
            asked = {heading_key(name) for name in names}
            others = (cell for cell, key in zip(header, keys, strict=True) if key not in asked)
            names += [cell for cell in others if cell and self.also(cell)]
        found = {}
        if self.also and header and not header[0] and self.also(""):  # R's row names.
            found[""] = 0
        for name in names:
            key, exact = heading_key(name), spelled(name)
            places = [i for i, other in enumerate(keys) if other == key]
            places = [i for i in places if header[i] == exact] or places
            if len(places) > 1:
                raise InputError(
                    f"{source}: columns {listing(i + 1 for i in places)} are all called "
                    f"{quoted(name)}.",
                    "Rename or remove all but one.",
                )
            if places:
                found[name] = places[0]
        return found


def headings(row: Sequence[object]) -> list[str]:
    return ["" if cell is None else spelled(cell) for cell in row]
