"""The categories of a pmf or a cdf: their order, and the numbers that each covers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from healthparity.regions.sources.hub_targets import Target
from healthparity.runtime.arrays import Floats, Ints
from healthparity.tables.text import folded

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf)"
_INTERVAL = re.compile(rf"([\[(]) ?({_NUMBER}) ?[,;] ?({_NUMBER}) ?([\])])")
# These sort as text.
_TIME = re.compile(r"\d{4}-\d\d-\d\d|ew\d{6}|\d{4}-?e?w\d\d")


@dataclass(frozen=True)
class Bins:
    """Categories, as `bin_key` spells them. They stand in their order if they have one."""

    names: Sequence[str]
    ordered: bool

    def place(self, name: str) -> int:
        """Where a category stands, or -1."""
        return self._places.get(bin_key(name), -1)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @property
    def numbers(self) -> Floats | None:
        """The categories as numbers, if all are."""
        return np.array(self.names, dtype=float) if all(map(is_number, self.names)) else None

    def holding(self, observed: Floats) -> Ints | None:
        """The bin of each number, or -1. None unless the bins are intervals or whole numbers."""
        if (values := self.numbers) is not None:
            # 0, 5, 10 could be the bins' lower edges, their upper edges or their middles.
            if (np.diff(values) != 1).any() or (np.append(values, observed) % 1 > 0).any():
                return None
            inside = observed[:, None] == values
        elif all(intervals := [*map(_INTERVAL.fullmatch, self.names)]):
            inside = np.column_stack([_inside(observed, one) for one in intervals if one])
        else:
            return None
        return np.where(inside.any(axis=1), inside.argmax(axis=1), -1)


def _inside(observed: Floats, interval: re.Match[str]) -> Floats:
    above = np.greater_equal if interval[1] == "[" else np.greater
    below = np.less_equal if interval[4] == "]" else np.less
    return np.asarray(above(observed, float(interval[2])) & below(observed, float(interval[3])))


def is_number(name: str) -> bool:
    """Whether a category is a threshold or a count."""
    return bool(re.fullmatch(_NUMBER, folded(name)))


def is_numeric(name: str) -> bool:
    """Whether an observed number can be placed by this category."""
    return is_number(name) or bool(_INTERVAL.fullmatch(folded(name)))


def bin_key(name: str) -> str:
    """Equal for 1, 1.0 and 1e0, and for names in another letter case."""
    return f"{float(folded(name)):.12g}" if is_number(name) else folded(name)


def ordering(names: Sequence[str], target: Target, *, whole: bool = False) -> Bins:
    """Numbers, intervals and dates have their own order, and names the one that is declared.

    With `whole`, the declared categories that are not among `names` are there too.
    """
    keys = set(map(bin_key, names))
    lists = ([*map(bin_key, own)] for own in target.categories)
    declared = next((own for own in lists if keys <= set(own)), None)
    keys = set(declared) if declared and whole else keys
    if target.nominal:
        return Bins(sorted(keys), ordered=False)
    if all(map(is_numeric, keys)):
        return Bins(sorted(keys, key=_edges), ordered=True)
    if all(map(_TIME.fullmatch, keys)):
        return Bins(sorted(keys), ordered=True)
    return Bins(sorted(keys, key=declared.index if declared else None), ordered=bool(declared))


def _edges(key: str) -> tuple[float, float]:
    found = _INTERVAL.fullmatch(key)
    return (float(found[2]), float(found[3])) if found else (float(key), float(key))
