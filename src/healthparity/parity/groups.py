"""Attributes: how rows fall into groups, and which group the others are compared with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from healthparity.parity.specs import MOST_GROUPS, group_key, labels_of, quantile_cut
from healthparity.runtime.arrays import Bools, Ints
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.record import current_record
from healthparity.stats.blocks import counted
from healthparity.stats.design import Design
from healthparity.tables.labels import Labels
from healthparity.tables.table import Table
from healthparity.tables.text import SUMMARY, folded, is_numeral, may_mean_missing

MISSING = "(missing)"
OVERALL = "overall"
# The key that holds the level of `--by`.
BY = "by"
# Under this, a denominator is too small to be `within`. It is the default smallest group too.
FEWEST = 10
Keys: TypeAlias = Mapping[str, str | int | None]


def smallest_group() -> int:
    """The fewest people of whom the running command may show anything."""
    return int(current_record().settings.get("smallest_group", FEWEST))


@dataclass(frozen=True)
class Grouping:
    """The groups of one attribute. Each row's code is its group's place in `names`."""

    attribute: str
    names: Sequence[str]
    codes: Ints
    chosen_reference: str | None = None
    # Each row's patient, where one patient can have several rows.
    patients: Ints | None = None
    # The code of each row that was left out to protect its patient.
    protected: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int16))

    @classmethod
    def overall(cls, rows: int) -> "Grouping":
        """The whole sample as one group."""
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
    def n_groups(self) -> int:
        """With any that have no rows left."""
        return len(self.names)

    @cached_property
    def counts(self) -> Ints:
        """The rows in each group."""
        return counted(self.codes, self.n_groups)

    @cached_property
    def people(self) -> Ints:
        """The distinct people in each group."""
        if self.patients is None:
            return self.counts
        pairs = np.unique(self.patients.astype(np.int64) * self.n_groups + self.codes)
        return np.bincount(pairs % self.n_groups, minlength=self.n_groups)

    @cached_property
    def withheld(self) -> Bools:
        """The groups that have people, and too few to show anything of."""
        had_people = (self.people > 0) | np.isin(np.arange(self.n_groups), self.protected)
        return had_people & (self.people < smallest_group())

    @property
    def named(self) -> list[int]:
        """All the groups but the one for rows with no value."""
        return [i for i, name in enumerate(self.names) if name != MISSING]

    @cached_property
    def judged(self) -> list[int]:
        """The groups that get a verdict. Blank and Unknown do, as long as they have any rows."""
        return [i for i in range(self.n_groups) if self.counts[i] or i in self.definite]

    @cached_property
    def definite(self) -> list[int]:
        """Without Unknown and its like, against which no two real groups would be compared."""
        return [
            i
            for i in self.named
            if self.names[i] == self.chosen_reference
            or not any(map(may_mean_missing, self.names[i].split(" + ")))
        ]

    @property
    def reference(self) -> int:
        """The chosen group, or else the largest definite one."""
        if self.chosen_reference in self.names:
            return self.names.index(self.chosen_reference)
        return max(self.definite or self.named, key=lambda i: self.counts[i], default=0)

    def take(self, rows: Ints | Bools | slice) -> "Grouping":
        """Some of the rows, with every group's name."""
        patients = None if self.patients is None else self.patients[rows]
        return replace(self, codes=self.codes[rows], patients=patients)

    def under(self, design: Design) -> tuple[Ints, int, Design]:
        """The last three arguments of every estimator."""
        return self.codes, self.n_groups, design.within(self.attribute)

    def beside_reference(self, group: int, among: Bools | bool = True) -> tuple[Ints, "Grouping"]:
        """The rows of one group and of the reference, and those rows as groups 1 and 0."""
        rows = np.flatnonzero(((self.codes == group) | (self.codes == self.reference)) & among)
        names = [self.names[self.reference], self.names[group]]
        codes = (self.codes[rows] == group).astype(np.int16)
        return rows, Grouping(self.attribute, names, codes, names[0], self.take(rows).patients)


def groupings(table: Table, specs: Sequence[str]) -> list[Grouping]:
    """The groups that each specification of `--group` makes of the table's rows."""
    # Quantiles are of one size, so the largest would be any of them.
    found = [
        Grouping.of(spec, labels_of(table, spec), "Q1" if quantile_cut(spec) else None)
        for spec in specs
    ]
    for grouping in found:
        if grouping.attribute == OVERALL:
            raise InputError(f'"{OVERALL}" names the whole sample here.', "Rename that column.")
        if not grouping.named:
            raise InputError(
                f"{table.place(grouping.attribute)} has no values.", "Choose another --group."
            )
        if grouping.n_groups > MOST_GROUPS or (
            grouping.n_groups > 20 and np.median(grouping.counts) < 2
        ):
            raise InputError(
                f"{table.name}: {quoted(grouping.attribute)} makes {grouping.n_groups:,} groups of "
                f"{len(grouping.codes):,} rows, as an identifier or a measurement would.",
                f"An attribute can have up to {MOST_GROUPS} groups, most with several rows. "
                "Choose a coarser one, or cut a number, as in age:40,65.",
            )
        _refuse_subtotals(table, grouping)
        names = [grouping.names[group] for group in grouping.named]
        if len(names) > 20 and all(map(is_numeral, names)):
            table.assume(
                grouping.attribute,
                f"gives a group for each of its {len(names)} numbers. If it is a measurement, cut "
                f"it, as in {grouping.attribute}:q4.",
            )
    return found


def _refuse_subtotals(table: Table, grouping: Grouping) -> None:
    """Excel puts a row called "Asian Total" or "Asian Average" under each group's rows."""
    for name, rows in zip(grouping.names, grouping.counts, strict=True):
        parts = re.fullmatch(rf"(.+) ({SUMMARY})", name, re.IGNORECASE)
        if rows == 1 and parts and parts[1] in grouping.names:
            raise InputError(
                f"{table.place(grouping.attribute)} holds {quoted(name)}, which sums up others.",
                "Remove the subtotals.",
            )


def with_references(found: Sequence[Grouping], references: Sequence[str]) -> list[Grouping]:
    """Apply each ATTRIBUTE=VALUE. A cut number answers to its column's name too."""
    chosen = list(found)
    for reference in references:
        splits = [
            (reference[: m.start()], reference[m.end() :]) for m in re.finditer("=", reference)
        ]
        if not splits and len(found) == 1:
            splits = [(found[0].attribute, reference)]
        matches = [
            (i, value)
            for attribute, value in splits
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
            if len(same) > 1:  # Under :exact, letter case tells them apart.
                key = found[i].attribute
                typed = group_key(key, " + ".join(part.strip() for part in value.split("+")))
                same = [name for name in same if name == value or group_key(key, name) == typed]
            if not same:
                raise InputError(
                    f"{quoted(found[i].attribute)} has no group {quoted(value)}.",
                    suggestion(value, names, "groups"),
                )
            chosen[i] = replace(found[i], chosen_reference=value if value in same else same[0])
    return chosen


def _key(text: str) -> str:
    return folded(text).replace(" ", "")
