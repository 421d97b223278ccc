"""Columns of yes and no: outcomes and ready decisions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError, listing, quoted, typed
from healthparity.tables.labels import Labels, labels
from healthparity.tables.placeholders import declare_or_keep
from healthparity.tables.table import Table
from healthparity.tables.text import MISSING_MARKERS, NO_ANSWER, folded

_PLAIN = {
    **dict.fromkeys(("1", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "false", "no", "n"), False),
}
_MOST_VALUES = 1000
_USUAL_CODE = re.compile(r"-\d+|9+|77+|88+")


@dataclass(frozen=True)
class Binary:
    yes: Bools
    known: Bools
    # Whether each value of the column counts as positive, by its folded spelling.
    coding: dict[str, bool]


def binary(table: Table, column: str, positive: Sequence[str], flag: str = "--positive") -> Binary:
    """0/1, true/false and yes/no speak for themselves. Any other coding needs `positive`."""
    found = _values(table, column, positive)
    if positive:
        return _coded(found, _stated(table, column, found, positive, flag))
    if plain := _plain(table, column, found):
        return _coded(found, plain)
    answers = [name for name in found.names if folded(name) in _PLAIN]
    if len({_PLAIN[folded(name)] for name in answers}) == 2:
        other = next(name for name in found.names if name not in answers)
        table.refuse(
            column,
            pl.Series(found.codes == found.names.index(other)),
            f"besides {listing(answers)}",
            f"Correct it, or add --missing {typed(other)} if it means no result. "
            f"If it is a result, say which values are positive with {flag}, once for each.",
        )
    choices = listing((f"{flag} {typed(name)}" for name in found.names[:4]), word="or")
    several = " Repeat it for several. The rest are negative, unless --missing names them."
    raise InputError(
        f"{table.place(column)} holds {listing(map(typed, found.names))}, so it is not clear "
        "which is positive.",
        f"Add {choices}." + several * (len(found.names) > 2),
    )


def decisions(table: Table, column: str, outcome: Binary, positive: Sequence[str]) -> Binary:
    """A ready decision is coded like the outcome or plainly. Where those clash, the user says."""
    if not positive:
        found = _values(table, column, ())
        if len(found.names) > 20:
            raise InputError(
                f"{table.place(column)} has {len(found.names):,} different values, and a decision "
                "has two.",
                "If it is a score, give it as --score, with a --threshold.",
            )
        keys = {folded(name) for name in found.names}
        like_outcome = {key: outcome.coding[key] for key in keys & outcome.coding.keys()}
        plain = _plain(table, column, found)
        if keys == outcome.coding.keys() or (not plain and keys == like_outcome.keys()):
            if plain and plain != like_outcome:
                table.assume(column, "was read with the outcome's coding, as --positive gave it.")
            return _coded(found, like_outcome)
        overlaps = plain and keys == like_outcome.keys() and plain != like_outcome
        if overlaps or (plain and any(yes and not plain[key] for key, yes in like_outcome.items())):
            raise InputError(
                f"{table.place(column)} holds {listing(found.names)}, and the outcome is coded "
                "otherwise, so it is not clear which is a positive decision.",
                "Add --predicted-positive with that value.",
            )
    return binary(table, column, positive, "--predicted-positive")


def _values(table: Table, column: str, positive: Sequence[str]) -> Labels:
    # "None" is a real answer, as in "complications: None", at least as often as it is a marker.
    found = labels(table, column, _MOST_VALUES, markers=True)
    if positive and len(found.names) == 1:
        named = labels(table, column, _MOST_VALUES)
        if "none" in map(folded, named.names) and len(named.names) == 2:
            return named
    if not found.names:
        raise InputError(f"{table.place(column)} has no values.", "Choose another column.")
    return found


def _plain(table: Table, column: str, found: Labels) -> dict[str, bool]:
    keys = [folded(name) for name in found.names]
    if all(key in _PLAIN for key in keys):
        return {key: _PLAIN[key] for key in keys}
    stored = {folded(label): code for code, label in table.value_labels.get(column, {}).items()}
    if all(stored.get(key) in (0, 1) for key in keys):
        ones = [name for name in found.names if stored[folded(name)] == 1]
        table.assume(column, f"is stored as 0 and 1, so 1 ({listing(ones)}) is positive.")
        return {key: stored[key] == 1 for key in keys}
    return {}


def _stated(
    table: Table, column: str, found: Labels, positive: Sequence[str], flag: str
) -> dict[str, bool]:
    coding = {folded(name): False for name in found.names}
    by_code = {folded(code): folded(x) for code, x in table.value_labels.get(column, {}).items()}
    for value in positive:
        key = folded(value)
        alike = [other for other in coding if key in _PLAIN and _PLAIN.get(other) == _PLAIN[key]]
        named = [key] if key in coding else [by_code.get(key)]
        matches = [k for k in [*named, *alike] if k in coding]
        if not matches:
            marker = " That is a marker of missing values." if key in MISSING_MARKERS else ""
            raise InputError(
                f"{table.place(column)} never holds {quoted(value)}.{marker}",
                f"Give {flag} one of its values: {listing(map(typed, found.names), word='or')}.",
            )
        coding.update(dict.fromkeys(map(str, matches), True))
    _check_negatives(table, column, found, coding)
    return coding


def _check_negatives(table: Table, column: str, found: Labels, coding: dict[str, bool]) -> None:
    """Several diagnoses can all be non-cases. A missing result or a slip of the pen is none."""
    negative = {i: name for i, name in enumerate(found.names) if not coding[folded(name)]}
    if len(negative) < 2:
        return
    in_words = {_PLAIN[key] for key in coding if key in _PLAIN and key.isalpha()} == {True, False}
    for i, name in negative.items():
        stray = in_words and folded(name) not in _PLAIN
        doubtful = stray or NO_ANSWER.search(name) or _USUAL_CODE.fullmatch(name)
        if doubtful and not table.conventions.has_no_other_code(column):
            table.refuse(
                column,
                pl.Series(found.codes == i),
                "which would count as negative, and may mean that there is no result",
                declare_or_keep(column, name),
            )
    counts = (f"{quoted(name)} ({(found.codes == i).sum():,})" for i, name in negative.items())
    table.assume(column, f"holds {listing(counts)}, all counted as negative.")


def _coded(found: Labels, coding: dict[str, bool]) -> Binary:
    yes = np.zeros(len(found.codes), dtype=bool)
    for code, name in enumerate(found.names):
        if coding[folded(name)]:
            yes |= found.codes == code
    return Binary(yes, found.codes >= 0, coding)
