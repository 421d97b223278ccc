"""The classes of an outcome, matched across its column, the predictions and the options."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Ints
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.tables.binary import class_labels
from healthparity.tables.labels import label_key
from healthparity.tables.placeholders import declaring
from healthparity.tables.table import Table
from healthparity.tables.text import may_mean_missing

_MOST_CLASSES = 20


class Classes:
    """Those that the outcome holds, and any more that `--order` or `--score` names."""

    def __init__(
        self, table: Table, outcome: str, order: Sequence[str], scored: Sequence[str]
    ) -> None:
        self._table, self._outcome = table, outcome
        found, place = class_labels(table, outcome), table.place(outcome)
        self._held = {label_key(outcome, name): name for name in found.names}
        if len(order) == 1:
            order = order[0].split(",")
        named = {
            "--order": self._keyed(order, "--order"),
            "--score": self._keyed(scored, "--score"),
        }
        keyed = named["--order"] | named["--score"] | self._held
        if not 2 <= len(self._held) <= len(keyed) <= _MOST_CLASSES:
            raise InputError(
                f"{place} has {len(keyed) if found.names[1:] else 1:,} different value(s), and "
                f"there must be from 2 to {_MOST_CLASSES} classes.",
                "Check --outcome, or merge some classes. For a number, use audit regression.",
            )
        for flag, own in named.items():
            if own and (left := [name for key, name in keyed.items() if key not in own]):
                unknown = listing(quoted(own[key]) for key in own if key not in self._held)
                names = f"names {unknown}, which the outcome never holds, and "
                raise InputError(
                    f"{flag} {names if unknown else ''}leaves out {listing(map(quoted, left))}.",
                    f"Name every class once: {listing(map(quoted, found.names), _MOST_CLASSES)}. "
                    "Declare a value that means no result with --missing.",
                )
        for name in filter(may_mean_missing, () if order or scored else found.names):
            advice = f"If that means no result, add {declaring(outcome, name)}."
            table.assume(outcome, f"holds {quoted(name)}, kept as a class. {advice}")
        self.names, self._keys = list(keyed.values()), list(keyed)
        self.unseen = [name for key, name in keyed.items() if key not in self._held]
        self.truth = self._places(found.names)[found.codes]

    def place(self, name: str) -> int:
        """In `names`, or -1 for no class."""
        return self._keys.index(key) if (key := self._key(name)) in self._keys else -1

    def predicted(self, column: str) -> Ints:
        """Each row's place in `names`, or -1 if it has none."""
        found = class_labels(self._table, column)
        for code, name in enumerate(found.names):
            if self.place(name) < 0:
                self._table.refuse(
                    column,
                    pl.Series(found.codes == code),
                    f"which is no class of {quoted(self._outcome)}",
                    f"{suggestion(name, self.names, 'classes')} Code it like the outcome, or add "
                    f"{declaring(column, name)} if it means no result. Scores go in --score.",
                )
        return self._places(found.names)[found.codes]

    def _places(self, names: Sequence[str]) -> Ints:
        return np.array([*map(self.place, names), -1], dtype=np.int8)

    def _key(self, name: str) -> str:
        """A class can be named by its label or by its code."""
        key, labels = (
            label_key(self._outcome, name),
            self._table.value_labels.get(self._outcome, {}),
        )
        coded = (
            text for code, text in labels.items() if label_key(self._outcome, str(code)) == key
        )
        return key if key in self._held else label_key(self._outcome, next(coded, name))

    def _keyed(self, names: Sequence[str], flag: str) -> dict[str, str]:
        keyed: dict[str, str] = {}
        for name in names:
            if self._key(name) in keyed:
                raise InputError(f"{flag} names {quoted(name)} twice.", "Name every class once.")
            keyed[self._key(name)] = name.strip()
        return keyed
