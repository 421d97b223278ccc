"""Attributes: how rows fall into groups, and which group the others are compared with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.record import assume
from healthparity.stats.blocks import counted
from healthparity.tables.labels import Labels, labels
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table
from healthparity.tables.text import folded

MISSING = "(missing)"
OVERALL = "overall"
MOST_GROUPS = 500


@dataclass(frozen=True)
class Grouping:
    attribute: str
    names: Sequence[str]
    codes: Ints
    chosen_reference: str | None = None
    # Each row's patient, where one patient can have several rows.
    patients: Ints | None = None

    @classmethod
    def overall(cls, rows: int) -> "Grouping":
        return cls(OVERALL, ["all"], np.zeros(rows, dtype=np.int16))

    @classmethod
    def of(cls, attribute: str, found: Labels, reference: str | None = None) -> "Grouping":
        """Rows with no value form the last group."""
        names, codes = list(found.names), found.codes.astype(np.int16)
        if codes.min(initial=0) < 0:
            if MISSING not in names:
                names.append(MISSING)
            codes[codes < 0] = names.index(MISSING)
        return cls(attribute, names, codes, reference)

    @property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def counts(self) -> Ints:
        return counted(self.codes, self.size)

    @cached_property
    def people(self) -> Ints:
        if self.patients is None:
            return self.counts
        pairs = np.unique(self.patients.astype(np.int64) * self.size + self.codes)
        return np.bincount(pairs % self.size, minlength=self.size)

    @property
    def named(self) -> list[int]:
        """The groups that get a verdict: all but the one for rows with no value."""
        return [i for i, name in enumerate(self.names) if name != MISSING]

    @property
    def reference(self) -> int:
        if self.chosen_reference in self.names:
            return self.names.index(self.chosen_reference)
        return max(self.named, key=lambda i: self.counts[i], default=0)

    def take(self, rows: Ints | Bools | slice) -> "Grouping":
        patients = None if self.patients is None else self.patients[rows]
        return replace(self, codes=self.codes[rows], patients=patients)


def columns_named(specs: Sequence[str]) -> list[str]:
    """Every column that the specifications could mean. A header may itself hold + or :."""
    pieces = [piece for spec in specs for piece in (spec, *spec.split("+"))]
    names = (name for piece in pieces for name in (piece, piece.rpartition(":")[0]))
    return list(dict.fromkeys(filter(None, names)))


def groupings(table: Table, specs: Sequence[str]) -> list[Grouping]:
    found = [Grouping.of(spec, labels_of(table, spec)) for spec in specs]
    for grouping in found:
        if grouping.attribute == OVERALL:
            raise InputError(f'"{OVERALL}" names the whole sample here.', "Rename that column.")
        if not grouping.named:
            raise InputError(
                f"{table.place(grouping.attribute)} has no values.", "Choose another --group."
            )
        if grouping.size > MOST_GROUPS or (grouping.size > 20 and np.median(grouping.counts) < 2):
            raise InputError(
                f"{table.name}: {quoted(grouping.attribute)} makes {grouping.size:,} groups of "
                f"{len(grouping.codes):,} rows, as an identifier or a measurement would.",
                f"An attribute can have up to {MOST_GROUPS} groups, most with several rows. "
                "Choose a coarser one, or cut a number, as in age:40,65.",
            )
    return found


def with_references(found: Sequence[Grouping], references: Sequence[str]) -> list[Grouping]:
    """Apply each ATTRIBUTE=VALUE. A cut number answers to its column's name too."""
    chosen = list(found)
    for reference in references:
        splits = [
            (reference[: m.start()], reference[m.end() :]) for m in re.finditer("=", reference)
        ]
        matches = [
            (i, value)
            for attribute, value in splits or [(found[0].attribute, reference)] * (len(found) == 1)
            for i, grouping in enumerate(found)
            if _key(attribute) in map(_key, (grouping.attribute, grouping.attribute.split(":")[0]))
        ]
        if not matches:
            attributes = listing((quoted(grouping.attribute) for grouping in found), word="or")
            raise InputError(
                f"--reference {quoted(reference)} names no attribute of this audit.",
                f"Write ATTRIBUTE=VALUE, where ATTRIBUTE is {attributes}.",
            )
        for i, value in matches:
            names = [found[i].names[group] for group in found[i].named]
            same = [name for name in names if name == value or _key(name) == _key(value)]
            if not same:
                raise InputError(
                    f"{quoted(found[i].attribute)} has no group {quoted(value)}.",
                    suggestion(value, names, "groups"),
                )
            chosen[i] = replace(found[i], chosen_reference=value if value in same else same[0])
    return chosen


def _key(text: str) -> str:
    return folded(text).replace(" ", "")


def labels_of(table: Table, spec: str) -> Labels:
    if table.has(spec):
        return labels(table, spec, 4 * MOST_GROUPS)
    if len(parts := spec.split("+")) > 1 and all(parts):
        return reduce(crossed, (labels_of(table, part) for part in parts))
    column, colon, cuts = spec.rpartition(":")
    if not colon:
        return labels(table, spec)
    values, points = numbers(table, column), cut_points_of(spec, cuts)
    if isinstance(points, int):
        return quantile_groups(spec, values, points)
    return _cut(values, points, range_names(points))


def cut_points_of(spec: str, cuts: str) -> list[float] | int:
    """The points in `40,65`, or the number of quantiles in `q4`."""
    if quantiles := re.fullmatch(r"[qQ]([2-9]|[1-9]\d)", cuts.strip()):
        return int(quantiles[1])
    try:
        points = sorted({float(point) for point in cuts.split(",")})
    except ValueError:
        points = [np.nan]
    if not np.isfinite(points).all():
        raise InputError(
            f"{quoted(spec)} is no column, and has no cut points that can be read.",
            "Give numbers, as in age:40,65, or a number of quantiles, as in age:q4.",
        )
    return points


def range_names(points: Sequence[float]) -> list[str]:
    texts = [f"{point:.12g}" for point in points]
    middle = [f"{low} to under {high}" for low, high in pairwise(texts)]
    return [f"under {texts[0]}", *middle, f"{texts[-1]} and over"]


def quantile_groups(spec: str, values: Floats, count: int) -> Labels:
    known = values[~np.isnan(values)]
    if not len(known):
        return Labels([], np.full(len(values), -1))
    points = np.quantile(known, np.arange(1, count) / count).tolist()
    assume(f"{spec} is cut at {listing((f'{point:.4g}' for point in points), 20)}; Q1 is lowest.")
    return _cut(values, points, [f"Q{i + 1}" for i in range(count)])


def _cut(values: Floats, points: Sequence[float], names: Sequence[str]) -> Labels:
    codes = np.where(np.isnan(values), -1, np.searchsorted(points, values, "right"))
    return present(names, codes)


def crossed(first: Labels, second: Labels) -> Labels:
    if len(first.names) * len(second.names) > MOST_GROUPS**2:
        raise InputError("That intersection has far too many groups.", "Cross fewer attributes.")
    known = (first.codes >= 0) & (second.codes >= 0)
    codes = np.where(known, first.codes.astype(np.int32) * len(second.names) + second.codes, -1)
    return present([f"{a} + {b}" for a in first.names for b in second.names], codes)


def present(names: Sequence[str], codes: Ints) -> Labels:
    """Without the names that no row has."""
    used = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
    lookup = np.append(np.cumsum(used) - 1, -1).astype(np.int32)
    return Labels([name for name, kept in zip(names, used, strict=True) if kept], lookup[codes])
