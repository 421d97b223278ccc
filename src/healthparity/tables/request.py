"""Column arguments, which are names in a table or else arrays, gathered into one `Table`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.options import Column, Columns, Source
from healthparity.tables.columns import as_series, is_pandas, require_same_index, side_by_side
from healthparity.tables.header import Wanted
from healthparity.tables.read import read_wanted
from healthparity.tables.table import Conventions, Table


class Request:
    """Collects the columns that a command needs, so that its source is read only once."""

    def __init__(self, source: Source | None, conventions: Conventions) -> None:
        self._source = source
        self._conventions = conventions
        self._names: list[str] = []
        self._arrays: dict[str, Any] = {}
        self._also: list[Callable[[str], bool]] = []

    def one(self, column: Column, role: str) -> str:
        """Ask for a column, and get the name that it will have in the table."""
        if isinstance(column, str):
            self._names.append(column)
            return column
        own = getattr(column, "name", None)
        return self._add(own if isinstance(own, str) and own else role, column)

    def perhaps(self, names: Iterable[str]) -> None:
        """Load these too, if there is a table and it has them."""
        if self._source is not None:
            self._names += names

    def perhaps_any(self, picks: Callable[[str], bool]) -> None:
        """Load too any column whose heading this picks."""
        self._also.append(picks)

    @property
    def asked_for(self) -> set[str]:
        """The columns that were named or given."""
        return {*self._names, *self._arrays}

    def optional(self, column: Column | None, role: str) -> str | None:
        """As `one`, but None asks for nothing and gives None."""
        return None if column is None else self.one(column, role)

    def many(self, columns: Columns | None, role: str, *, repeats: bool = False) -> list[str]:
        """Ask for one column, or a list, mapping or frame of them, and return their names.

        A name that is given twice counts once, unless it `repeats`.
        """
        given: Any = columns
        if given is None:
            return []
        if isinstance(given, Mapping):
            return [self._add(str(name), array) for name, array in given.items()]
        if isinstance(given, pl.DataFrame) or (is_pandas(given) and given.ndim == 2):
            return [self._add(str(name), given[name]) for name in given.columns]
        if type(given).__name__ == "Index" and self._source is not None:  # Some of frame.columns.
            given = list(given)
        if isinstance(given, list | tuple) and all(map(self._is_column, given)):
            names = [self.one(column, role) for column in given]
            return names if repeats else list(dict.fromkeys(names))
        return [self.one(given, role)]

    def several(self, columns: Columns | None, role: str) -> list[str]:
        """As `many`, where a list of text that repeats itself is one column's values."""
        texts: Any = columns if isinstance(columns, list | tuple) else ()
        if all(isinstance(one, str) for one in texts) and 2 * len(set(texts)) < len(texts):
            return [self.one(texts, role)]
        return self.many(columns, role)

    def read(self) -> Table:
        """Load the named columns from the source, and put the given arrays beside them."""
        require_same_index([self._source, *self._arrays.values()])
        if self._source is not None:
            names = [name for name in self._names if name not in self._arrays]
            wanted = Wanted(names, self._picks if self._also else None, first_will_do=True)
            table = read_wanted(self._source, wanted, self._conventions)
        elif unknown := [name for name in self._names if name not in self._arrays]:
            raise InputError(
                f"There is no table in which to find the column {quoted(unknown[0])}.",
                "Give a file or a frame first, or give every column as an array.",
            )
        else:
            table = Table("The data", list(self._arrays), pl.DataFrame(), self._conventions)
        arrays = {name: as_series(name, values) for name, values in self._arrays.items()}
        frame = side_by_side({**table.frame.to_dict(), **arrays})
        if frame.width and frame.is_empty():
            raise InputError("The columns have no rows.", "Give one value a person in each.")
        return replace(table, frame=frame)

    def _picks(self, heading: str) -> bool:
        return any(picks(heading) for picks in self._also)

    def _is_column(self, item: object) -> bool:
        if isinstance(item, str):
            return self._source is not None
        return hasattr(item, "__len__")

    def _add(self, name: str, array: Any) -> str:
        unique, copies = name, 1
        while unique in self._arrays or unique in self._names:
            copies += 1
            unique = f"{name} {copies}"
        self._arrays[unique] = array
        return unique
