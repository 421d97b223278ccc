"""A patient's group is worked out from their answers, so that the two cannot disagree."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from healthparity.parity.specs import crossed, cut_points_of, range_names, with_ties
from healthparity.patients.features import Feature
from healthparity.patients.study.training.terms import Features
from healthparity.runtime.arrays import Ints
from healthparity.runtime.errors import InputError
from healthparity.tables.labels import Labels
from healthparity.tables.text import is_numeral

BLANK, UNKNOWN = -1, -2


@dataclass(frozen=True)
class Piece:
    """One column of an attribute. With `cuts` it is a number, and `names` are its ranges."""

    column: str
    cuts: Sequence[float]
    names: Sequence[str]

    def labels(self, answer: Feature) -> Labels:
        """What each row's answer is called in the name of a group."""
        known, values = ~np.isnan(answer.values), answer.values
        if answer.levels is not None:
            codes = np.where(known, values, -1).astype(int)
            if not self.cuts:
                return Labels(answer.levels, codes)
            numerals = [float(level) if is_numeral(level) else np.nan for level in answer.levels]
            values = np.array([*numerals, np.nan])[codes]
        if self.cuts:
            bins = np.searchsorted(self.cuts, with_ties(values, self.cuts), "right")
            bins[np.isnan(values)] = len(self.names)
            return Labels([*self.names, ""], np.where(known, bins, -1))
        listed = [name for name in self.names if is_numeral(name)]
        codes = np.where(known, len(listed), -1)
        for i, name in enumerate(listed):
            codes[values == float(name)] = i
        return Labels([*listed, ""], codes)


@dataclass(frozen=True)
class Attribute:
    """What a model or a cut-off goes by, such as `sex+age:60`, and the groups that it knows."""

    pieces: Sequence[Piece]
    levels: Sequence[str]

    @classmethod
    def of(cls, spec: str, levels: Collection[str]) -> "Attribute":
        """A heading can itself hold + or :, and the groups' names show whether it does."""
        parts = spec.split("+")
        if not all(level.count(" + ") >= len(parts) - 1 for level in levels):
            parts = [spec]
        split = [level.split(" + ", len(parts) - 1) for level in levels]
        names = [list(dict.fromkeys(level[i] for level in split)) for i in range(len(parts))]
        return cls(list(map(_piece, parts, names)), list(levels))

    @property
    def columns(self) -> list[str]:
        """Those that it is worked out from."""
        return [piece.column for piece in self.pieces]

    def codes(self, answers: Features) -> Ints:
        """Each row's place in `levels`, or else `BLANK` or `UNKNOWN`."""
        found = reduce(crossed, (piece.labels(answers[piece.column]) for piece in self.pieces))
        place = {level: i for i, level in enumerate(self.levels)}
        return np.array([*(place.get(name, UNKNOWN) for name in found.names), BLANK])[found.codes]


def _piece(spec: str, names: Sequence[str]) -> Piece:
    column, _, text = spec.rpartition(":")
    try:
        cuts = cut_points_of(spec, text) if column else 0
    except InputError:
        cuts = 0
    if isinstance(cuts, list) and set(names) <= set(range_names(cuts)):
        return Piece(column, cuts, range_names(cuts))
    return Piece(spec, [], names)
