"""Finds the header among title rows, and a user's columns in the header."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.tables.text import heading_key, spelled, without_case_rule

# How far down a file the header may be.
HEADER_ROWS = 100
UNNAMED = "unnamed column"
# REDCap's heading for one box of a checkbox field: race___1, or with labels Race (choice=Asian).
CHECKBOX = re.compile(r"(\w+?)___(\w+)|(.+?)\s*\(choice=(.+)\)", re.DOTALL)


@dataclass(frozen=True)
class Wanted:
    """The columns to load: those named, and any others that `also` picks by their heading."""

    names: Sequence[str]
    also: Callable[[str], bool] | None = None
    # Whether the first will do, of several that `also` picks under one heading.
    first_will_do: bool = False
    # Whether every other column is wanted too, under its exact heading, to be written out again.
    everything: bool = False

    def header_row(self, rows: Sequence[Sequence[object]]) -> tuple[int, tuple[int, int]]:
        """The first row that would do best as the header, with the names it holds and its width."""
        keys = {heading_key(without_case_rule(name)) for name in self.names} - {""}
        # A number is no heading, and wide files have a great many.
        cells = {cell for cell in set().union(*rows) if str(cell).strip("0123456789.-/")} - {None}
        key_of = {cell: heading_key(cell) for cell in cells.union(self.names)}
        fits = [(len(keys.intersection(map(key_of.get, row))), _width(row)) for row in rows]
        held, width = max(fits)
        # If no name is there, the first full row gives the best suggestions.
        full = (i for i, (_, own) in enumerate(fits) if 2 * own >= width)
        return fits.index((held, width)) if held else next(full), (held, width)

    def positions(self, header: Sequence[str], source: str) -> dict[str, int]:
        """The place of each wanted column that the header holds, under the name asked for."""
        places_of: dict[str, list[int]] = {}
        for i, cell in enumerate(header):
            places_of.setdefault(heading_key(cell), []).append(i)
        found, boxes = {}, set[str]()
        for name in self.names:
            own = name if heading_key(name) in places_of else without_case_rule(name)
            if places := places_of.get(heading_key(own)):
                exact = [i for i in places if spelled(header[i]) == spelled(own)]
                found[name] = _only(exact or places, name, source)
            else:
                boxes.update(checkboxes(header, name))
        taken = set(found.values())
        for i, cell in enumerate(header):
            name = cell if self.everything or cell in boxes else spelled(cell)
            picked = self.everything or cell in boxes or (self.also and self.also(name))
            if picked and i not in taken and not (self.first_will_do and name in found):
                name = name or (f"{UNNAMED} {i + 1}" if i else "row name")  # As R writes them.
                found[name] = _only([found[name], i] if name in found else [i], name, source)
        return dict(sorted(found.items(), key=itemgetter(1)))


def checkboxes(header: Sequence[str], field: str) -> dict[str, str]:
    """The choice that each of a REDCap checkbox field's headings stands for."""
    boxes = {cell: box for cell in header if (box := CHECKBOX.fullmatch(cell.strip()))}
    return {
        cell: box[4] or re.sub("^_", "-", box[2])  # The code -99 gives race____99.
        for cell, box in boxes.items()
        if heading_key(box[1] or box[3]) == heading_key(field)
    }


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
    return ["" if cell is None or not spelled(cell) else str(cell) for cell in row]
