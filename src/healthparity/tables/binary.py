"""Columns of yes and no: outcomes and ready decisions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError, listing, quoted, typed
from healthparity.tables.labels import Labels, labels
from healthparity.tables.placeholders import declaring
from healthparity.tables.table import Table
from healthparity.tables.text import MISSING_MARKERS, NO_ANSWER, folded, is_numeral

_PLAIN = {
    **dict.fromkeys(("1", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "false", "no", "n"), False),
}
_MOST_VALUES = 1000
_RARE = 10


@dataclass(frozen=True)
class Binary:
    """A column read as yes or no. `known` is false where the value is missing."""

    yes: Bools
    known: Bools
    # Whether each value of the column counts as positive, by its folded spelling.
    coding: dict[str, bool]

    def means(self, value: str) -> bool:
        """Whether this value of the column is positive."""
        return self.coding[folded(value)]


def yes_or_no(name: str) -> bool | None:
    """The meaning of 1, true, yes or y, or of their opposites. None for any other word."""
    return _PLAIN.get(folded(name))


def binary(table: Table, column: str, positive: Sequence[str]) -> Binary:
    """0/1, true/false and yes/no speak for themselves. Any other coding needs `positive`."""
    return _binary(table, column, class_labels(table, column), positive, "--positive")


def endings(
    table: Table, column: str, positive: Sequence[str], competing: Sequence[str]
) -> tuple[Binary, Bools, list[str]]:
    """How follow-up ended: in the event, in a competing one, or in one of the other values."""
    found = class_labels(table, column)
    if competing and not positive:
        raise InputError("--competing goes with --positive.", "Add --positive with the event.")
    if positive:
        events = _coded(found, _named(table, column, found, positive, "--positive"))
    else:
        events = _binary(table, column, found, (), "--positive")
    rivals = _coded(found, _named(table, column, found, competing, "--competing"))
    if both := [name for name in found.names if events.means(name) and rivals.means(name)]:
        raise InputError(f"{quoted(both[0])} is both --positive and --competing.", "Choose one.")
    rest = [name for name in found.names if not (events.means(name) or rivals.means(name))]
    return events, rivals.yes, rest


def _binary(table: Table, column: str, found: Labels, positive: Sequence[str], flag: str) -> Binary:
    if positive:
        return _coded(found, _stated(table, column, found, positive, flag))
    if table.conventions.negative and flag == "--positive":
        raise InputError("--negative goes with --positive.", "Add --positive with each case value.")
    if plain := _plain(table, column, found):
        return _coded(found, plain)
    answers = [name for name in found.names if yes_or_no(name) is not None]
    if len(set(map(yes_or_no, answers))) == 2:
        other = next(name for name in found.names if name not in answers)
        table.refuse(
            column,
            pl.Series(found.codes == found.names.index(other)),
            f"besides {listing(answers)}",
            f"Correct it, or add {declaring(column, other)} if it means no result. If it is a "
            f"result, name the positive values with {flag} and the others with --negative.",
        )
    choices = listing((f"{flag} {typed(name)}" for name in found.names[:4]), word="or")
    raise InputError(
        f"{table.place(column)} holds {listing(map(typed, found.names))}, so it is not clear "
        "which is positive.",
        f"Add {choices}." + (" Repeat it for several." if len(found.names) > 2 else ""),
    )


def decisions(table: Table, column: str, outcome: Binary, positive: Sequence[str]) -> Binary:
    """A ready decision is coded like the outcome or plainly. Where those clash, the user says."""
    found = class_labels(table, column)
    if not positive:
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
    return _binary(table, column, found, positive, "--predicted-positive")


def class_labels(table: Table, column: str) -> Labels:
    """An outcome's values, in which NA and its like are missing."""
    found = labels(table, column, _MOST_VALUES, markers=MISSING_MARKERS - {"none", "-"})
    keys = [folded(name) for name in found.names]
    # These two markers are answers too: None beside Mild and Severe, and - beside +.
    others = set(keys) - {"none", "-"}
    in_words = not (others <= _PLAIN.keys() or all(map(is_numeral, others)))
    are_answers = {"none": in_words or len(others) == 1, "-": "+" in others or len(others) == 1}
    found = found.only([are_answers.get(key, True) for key in keys])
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
    coding = _named(table, column, found, positive, flag)
    stated = {_key(table, column, value, coding) for value in table.conventions.negative}
    clash = [name for name in found.names if folded(name) in stated and coding[folded(name)]]
    if clash and flag == "--positive":  # Grade 1 can be a non-case, and decision 1 positive.
        raise InputError(
            f"{table.place(column)}: {quoted(clash[0])} is both positive and --negative.",
            "Choose one.",
        )
    _check_negatives(table, column, found, coding, stated)
    return coding


def _named(
    table: Table, column: str, found: Labels, values: Sequence[str], flag: str
) -> dict[str, bool]:
    """Whether each of the column's values is among those that a flag gave."""
    coding = {folded(name): False for name in found.names}
    for value in values:
        key = folded(value)
        alike = [other for other in coding if key in _PLAIN and _PLAIN.get(other) == _PLAIN[key]]
        matches = [k for k in [_key(table, column, value, coding), *alike] if k in coding]
        if not matches:
            marker = " That is a marker of missing values." if key in MISSING_MARKERS else ""
            raise InputError(
                f"{table.place(column)} never holds {quoted(value)}.{marker}",
                f"Give {flag} one of its values: {listing(map(typed, found.names), word='or')}.",
            )
        coding.update(dict.fromkeys(matches, True))
    return coding


def _check_negatives(
    table: Table, column: str, found: Labels, coding: dict[str, bool], stated: set[str]
) -> None:
    """Only the user can tell a second kind of non-case from a lost sample or a slip of the pen."""
    negative = {i: name for i, name in enumerate(found.names) if not coding[folded(name)]}
    unsaid = {i: name for i, name in negative.items() if folded(name) not in stated}
    if len(negative) == 1 and not any(map(NO_ANSWER.search, negative.values())):
        return
    # Beside yes, no is negative. Beside 2, 0 could be anything.
    if any(_PLAIN.get(key) for key, yes in coding.items() if yes and key.isalpha()):
        unsaid = {i: name for i, name in unsaid.items() if yes_or_no(name) is not False}
    if not unsaid:
        return
    counts = found.counts()
    commonest = sorted(unsaid, key=lambda i: -counts[i])
    if table.conventions.has_no_other_code(column):
        # A rare value can be one patient's free text, and assumptions go into the report.
        usual = [f"{quoted(unsaid[i])} ({counts[i]:,})" for i in commonest if counts[i] >= _RARE]
        rare = len(unsaid) - len(usual)
        values = listing([*usual, f"{rare:,} rare value(s)"] if rare else usual)
        table.assume(column, f"holds {values}, counted as negative.")
        return
    first, last = unsaid[commonest[0]], unsaid[commonest[-1]]
    raise InputError(
        f"{table.place(column)} also holds "
        f"{listing(f'{quoted(unsaid[i])} ({counts[i]:,})' for i in commonest)}, and it is not "
        "clear whether that is a negative result or no result.",
        f"Name each negative one, as in --negative {typed(first)}, and each that means no result, "
        f"as in {declaring(column, last)}."
        + (f" If all are negative, {declaring(column, 'NA')} says so." if len(unsaid) > 3 else ""),
    )


def _key(table: Table, column: str, value: str, coding: dict[str, bool]) -> str:
    """A value can be named by its label or by its code."""
    by_code = {folded(code): folded(x) for code, x in table.value_labels.get(column, {}).items()}
    key = folded(value)
    return key if key in coding else by_code.get(key, key)


def _coded(found: Labels, coding: dict[str, bool]) -> Binary:
    yes = np.zeros(len(found.codes), dtype=bool)
    for code, name in enumerate(found.names):
        if coding[folded(name)]:
            yes |= found.codes == code
    return Binary(yes, found.codes >= 0, coding)
