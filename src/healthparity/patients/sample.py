"""The people in an audit: their groups, how they were sampled, and who had to be left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.parity.exclusions import (
    ZERO_WEIGHT,
    exclude,
    lost_classes,
    lost_groups,
    reasons_text,
    require_references,
)
from healthparity.parity.findings import Finding
from healthparity.parity.groups import MISSING, Grouping, groupings, with_references
from healthparity.parity.measurement import FEWEST
from healthparity.parity.rounding import plural
from healthparity.parity.specs import columns_named
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.options import Column, Columns
from healthparity.stats.design import Design
from healthparity.tables.binary import Binary
from healthparity.tables.labels import identifiers
from healthparity.tables.numbers import numbers
from healthparity.tables.request import Request
from healthparity.tables.table import Table


@dataclass(frozen=True)
class Sample:
    groupings: Sequence[Grouping]
    design: Design
    # The rows of the table that are used.
    rows: Bools | slice
    excluded: pl.DataFrame
    about: Mapping[str, str]
    lost_classes: Sequence[Finding] = ()

    @property
    def n_rows(self) -> int:
        return len(self.groupings[0].codes)

    @property
    def with_overall(self) -> list[Grouping]:
        return [Grouping.overall(self.n_rows), *self.groupings]

    def doubts(self) -> list[Finding]:
        """Why these rows may not be fit to judge. A gate does not pass in spite of them."""
        doubts = [*lost_groups(self.groupings, self.excluded), *self.lost_classes]
        units = self.design.units_in_stratum
        if self.design.clusters is not None and units is not None and units.sum() < FEWEST:
            doubts.append(
                Finding(
                    f"There are only {units.sum()} clusters, too few to test a gap, however many "
                    "people they hold. If they are numbered anew in each stratum, add --strata.",
                    "warning",
                )
            )
        return doubts

    def take(self, rows: Ints | Bools) -> "Sample":
        """Some of the people, with the references that all of them gave."""
        fixed = (replace(g, chosen_reference=g.names[g.reference]) for g in self.groupings)
        taken = [grouping.take(rows) for grouping in fixed]
        return replace(self, groupings=taken, design=self.design.take(rows))


class SampleColumns:
    """Asks for the columns that describe the sample, and then reads the sample from them."""

    def __init__(
        self,
        request: Request,
        group: Columns,
        reference: Sequence[str] | Mapping[str, object],
        weight: Column | None = None,
        cluster: Column | None = None,
        strata: Column | None = None,
    ) -> None:
        self.groups = request.many(group, "group")
        if not self.groups:
            raise InputError("There is nothing to compare by.", "Add --group with a column.")
        request.perhaps(columns_named(self.groups))
        self.references = list(reference)
        self.weight = request.optional(weight, "weight", number=True)
        self.cluster = request.optional(cluster, "cluster")
        self.strata = request.optional(strata, "strata")

    def sample(
        self,
        table: Table,
        reasons: Mapping[str, Bools],
        outcome: Binary | None = None,
        *,
        need_first_group: bool = False,
    ) -> Sample:
        if outcome:
            reasons = {"missing outcome": ~outcome.known, **reasons}
        found = with_references(groupings(table, self.groups), self.references)
        design = self._design(table)
        # Clusters that mostly have few rows are patients, not clinics.
        if design.clusters is not None and np.median(np.bincount(design.clusters)) < FEWEST:
            found = [replace(grouping, patients=design.clusters) for grouping in found]
        if need_first_group and MISSING in (first := found[0]).names:
            reasons = {
                **reasons,
                f"missing {first.attribute}": first.codes == first.names.index(MISSING),
            }
        if design.weights is not None:
            reasons = {**reasons, ZERO_WEIGHT: design.weights == 0}
        kept, excluded = exclude(reasons, found)
        if not kept.any():
            raise InputError(
                f"{table.name} has no row that can be used: {reasons_text(excluded)}.",
                "Check that the columns are the right ones.",
            )
        require_references(found, kept, excluded)
        about = {
            "Data": f"{table.name}: {int(kept.sum()):,} of {plural(len(kept), 'row')} used",
            "Sampling": self._described(design),
        }
        lost = []
        if outcome:
            meant = (
                outcome.known if design.weights is None else outcome.known & (design.weights > 0)
            )
            lost = lost_classes(found, outcome.yes, meant, kept)
        if kept.all():
            return Sample(found, design, slice(None), excluded, about, lost)
        used = [_without_empty_missing(grouping.take(kept)) for grouping in found]
        return Sample(used, design.take(kept), kept, excluded, about, lost)

    def _design(self, table: Table) -> Design:
        design = Design.of(
            _weights(table, self.weight) if self.weight else None,
            _units(table, self.cluster, "cluster") if self.cluster else None,
            _units(table, self.strata, "stratum") if self.strata else None,
        )
        if design.strata is not None and design.units_in_stratum is not None:
            lonely = design.units_in_stratum[design.strata] == 1
            unit = "cluster" if self.cluster else "row"
            if self.strata:
                table.refuse(
                    self.strata,
                    pl.Series(lonely),
                    f"a stratum with only one {unit}, whose variance cannot be estimated",
                    "Merge it with a similar stratum, or leave --strata out for wider intervals.",
                )
            elif lonely.any():
                raise InputError(
                    f"{table.name} has only one {unit}, so no variance can be estimated.",
                    "Check the columns of the sampling design.",
                )
        return design

    def _described(self, design: Design) -> str:
        if design.units_in_stratum is None:
            return "rows are taken as independent people, equally weighted"
        parts = [f"weighted by {quoted(self.weight)}"] if self.weight else []
        if self.cluster:
            parts.append(f"{design.units_in_stratum.sum():,} clusters of {quoted(self.cluster)}")
        if self.strata:
            strata = np.count_nonzero(design.units_in_stratum)
            parts.append(f"{strata:,} strata of {quoted(self.strata)}")
        return ", ".join(parts)


def _without_empty_missing(grouping: Grouping) -> Grouping:
    """An excluded row must leave no trace in the splits, which are drawn group by group."""
    empty = grouping.names[-1] == MISSING and not grouping.counts[-1]
    return replace(grouping, names=grouping.names[:-1]) if empty else grouping


def _weights(table: Table, column: str) -> Floats:
    weights = numbers(table, column)
    table.refuse(
        column,
        pl.Series(~(weights >= 0)),
        "and a weight cannot be missing or negative",
        "Give every row a weight. A weight of 0 leaves the row out.",
    )
    return weights


def _units(table: Table, column: str, role: str) -> Ints:
    codes = identifiers(table, column)
    table.refuse(
        column, pl.Series(codes < 0), f"so its {role} is unknown", f"Give every row a {role}."
    )
    return codes
