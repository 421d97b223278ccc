"""Columns of names: groups, categories and identifiers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Ints
from healthparity.runtime.errors import InputError, listing, quoted, typed
from healthparity.tables.columns import widened
from healthparity.tables.distinct import distinct
from healthparity.tables.placeholders import declaring
from healthparity.tables.table import Table
from healthparity.tables.text import (
    ANY_CASE,
    EXACT,
    MISSING_MARKERS,
    NEVER_NAMES,
    folded,
    is_numeral,
    natural_order,
    spelled,
    without_case_rule,
)

_FEW = 50
# Pairs of one letter, such as Aa, A/a and AaBb, once folded.
GENOTYPE = re.compile(r"(([a-z])/?\2[ /;]?)+")


@dataclass(frozen=True)
class Labels:
    """`codes` index `names`. A row with no value has -1."""

    names: Sequence[str]
    codes: Ints

    def counts(self) -> Ints:
        """How many rows have each name."""
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def only(self, kept: Sequence[bool]) -> "Labels":
        """The rows of the other names have no value."""
        if all(kept):
            return self
        lookup = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
        return Labels(list(compress(self.names, kept)), lookup[self.codes])


def labels(
    table: Table,
    column: str,
    most: int | None = None,
    *,
    markers: Collection[str] = (),
    ask: bool = False,
) -> Labels:
    """Spellings that differ in case or spacing are one label, shown as most rows have it.

    A group can really be called NA, so the usual markers are missing only in a column that
    otherwise holds numbers, unless `markers` says which are. With `ask`, spellings that
    may be genotypes, or that would leave one label, are not merged without the user's word.
    """
    values, places = distinct(table, column, most)
    value_labels = table.value_labels.get(column, {})
    stored = widened(values).to_list()
    names = [spelled(value_labels.get(value, value)) for value in stored]
    keys = [folded(name) for name in names]

    declared = table.conventions.missing_codes(column)
    as_typed = {spelled(code.rpartition("=")[2]) for code in table.conventions.missing}
    absent = declared | {""}
    usual = {key for name, key in zip(names, keys, strict=True) if name.lower() in MISSING_MARKERS}
    others = set(keys) - usual - absent
    if certain := sorted(NEVER_NAMES.intersection(names)):
        absent |= set(map(folded, certain))
        table.assume(column, f"holds {listing(map(quoted, certain))}, taken as missing.")
    if markers:
        absent |= set(map(folded, markers))
    elif others and all(map(is_numeral, others)):
        absent |= usual
    elif kept := [name for name, key in zip(names, keys, strict=True) if key in usual - absent]:
        table.assume(
            column,
            f"holds {listing(map(quoted, kept))}, kept as a name. If that means missing, say so "
            "with --missing.",
        )

    for code in sorted({"-9", "-99", "-999"} & set(keys) - absent):
        table.assume(
            column,
            f"holds {code}, kept as a value. If that means missing, add {declaring(column, code)}.",
        )
    # Rows are counted only to choose between spellings.
    counts = np.bincount(places) if len(set(keys)) < len(keys) else np.ones(len(keys), dtype=int)
    spellings: dict[str, dict[str, int]] = {}
    for i, (value, name, key) in enumerate(zip(stored, names, keys, strict=True)):
        # Where letter case counts, declaring aa missing leaves AA.
        other_case = column.endswith(EXACT) and key in declared and name not in as_typed
        if (key in absent or folded(value) in absent) and not other_case:
            keys[i] = ""
        else:
            keys[i] = label_key(column, name)
            seen = spellings.setdefault(keys[i], {})
            seen[name] = seen.get(name, 0) + counts[i]
    shown = {key: max(sorted(seen), key=seen.__getitem__) for key, seen in spellings.items()}
    for key, seen in spellings.items():
        if len(seen) > 1:
            spelt = listing(map(quoted, sorted(seen)))
            by_case = len({label_key(EXACT, name) for name in seen}) > 1
            in_doubt = by_case and (len(spellings) == 1 or GENOTYPE.fullmatch(key))
            if ask and in_doubt and column == without_case_rule(column):
                raise InputError(
                    f"{table.place(column)} holds {spelt}, which differ only in letter case.",
                    f"Give it as {typed(column + EXACT)} to keep them apart, or as "
                    f"{typed(column + ANY_CASE)} to merge them.",
                )
            table.assume(column, f"has the spellings {spelt}, all read as {quoted(shown[key])}.")
    order = sorted(shown, key=natural_order)
    position = {key: i for i, key in enumerate(order)}
    lookup = np.array([*(position.get(key, -1) for key in keys), -1], dtype=places.dtype)
    in_order = (lookup[:-1] == np.arange(len(keys))).all() and places.max() < len(keys)
    return Labels([shown[key] for key in order], places if in_order else lookup[places])


def label_key(column: str, name: str) -> str:
    """Equal for the spellings of one label. Letter case counts in a column given as `:exact`."""
    return folded(name, keep_case=column.endswith(EXACT))


def identifiers(table: Table, column: str) -> Ints:
    """A code for each distinct identifier, such as a patient's. Letter case counts here."""
    values, places = distinct(table, column)
    text = values.cast(pl.String).str.strip_chars().str.replace(r"^(\d+)\.0+$", "$1")
    if len(accented := text.str.contains(r"[\x80-\u036f]").arg_true()):
        text = text.scatter(accented, list(map(spelled, text[accented])))
    absent = table.conventions.missing_codes(column) | {""}
    markers = text.str.to_lowercase().is_in(list(MISSING_MARKERS))
    missing = text.str.to_lowercase().is_in(list(absent)) | text.is_in(list(NEVER_NAMES))
    # Among a few names, such as those of strata, NA can be one.
    if len(text) > _FEW or text.filter(~markers & ~missing).str.contains(r"^\d+$").all():
        missing |= markers
    lookup = np.where(missing, -1, text.rank("dense").cast(pl.Int32) - 1)
    return np.append(lookup, -1)[places]
