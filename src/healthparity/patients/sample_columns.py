"""Reads the columns that describe the sample: its groups, and how it was drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.doubts import lost_classes, lost_groups
from healthparity.parity.exclusions import (
    ZERO_WEIGHT,
    exclude,
    reasons_text,
    require_references,
)
from healthparity.parity.findings import Finding, doubt, note
from healthparity.parity.groups import (
    FEWEST,
    MISSING,
    Grouping,
    groupings,
    smallest_group,
    with_references,
)
from healthparity.parity.levels import levels
from healthparity.parity.specs import columns_named
from healthparity.patients.events import Events
from healthparity.patients.follow_up import at_horizon
from healthparity.patients.identifiers import (
    may_name_a_patient,
    plainly_names_a_patient,
    repeated_patients,
)
from healthparity.patients.losses import loss_family
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.options import Column, Columns
from healthparity.runtime.record import assume
from healthparity.stats.design import Design
from healthparity.tables.binary import Binary
from healthparity.tables.labels import identifiers
from healthparity.tables.numbers import numbers
from healthparity.tables.request import Request
from healthparity.tables.table import Table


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
        by: Column | None = None,
        *,
        needs_group: bool = True,
    ) -> None:
        self.groups = request.many(group, "group")
        if not self.groups and (needs_group or reference):
            raise InputError("There is nothing to compare by.", "Add --group with a column.")
        self.by = request.optional(by, "by")
        request.perhaps(columns_named([*self.groups, *filter(None, [self.by])]))
        self.references = list(reference)
        self.weight = request.optional(weight, "weight")
        independent = isinstance(cluster, str) and cluster.lower() == "none"
        self.cluster = None if independent else request.optional(cluster, "cluster")
        self._request = request if cluster is None else None
        if cluster is None:
            request.perhaps_any(may_name_a_patient)
        self.strata = request.optional(strata, "strata")

    def sample(
        self,
        table: Table,
        reasons: Mapping[str, Bools],
        outcome: Binary | None = None,
        models: Sequence[Predictions] = (),
    ) -> Sample:
        """The rows that have an outcome, and none of the `reasons` to be left out.

        Any horizon is checked against the risks of the `models`.
        """
        sample = self.unprotected(table, reasons, outcome)
        if (exposed := sample.exposed()).all():
            raise InputError(
                f"{table.name} has no group of {smallest_group()} people that can be shown.",
                "Add data, or choose fewer or coarser groups.",
            )
        sample = sample.protecting(exposed)
        return at_horizon(sample, outcome, models) if isinstance(outcome, Events) else sample

    def unprotected(
        self, table: Table, reasons: Mapping[str, Bools], outcome: Binary | None = None
    ) -> Sample:
        """With the people whom a subtraction would give away, so no total of it may be shown."""
        if outcome:
            reasons = {"missing outcome": ~outcome.known, **reasons}
        if isinstance(outcome, Events):
            reasons = {**reasons, "missing time": np.isnan(outcome.time)}
        found = with_references(groupings(table, self.groups), self.references)
        found = found or [Grouping.overall(len(table.frame))]
        repeated = repeated_patients(table, self._request.asked_for) if self._request else None
        cluster, clusters = repeated or (self.cluster, None)
        if self.cluster:
            clusters = _units(table, self.cluster, "cluster")
        design = self._design(table, clusters)
        # Clusters that mostly have few rows are patients, not clinics.
        if (
            cluster
            and design.clusters is not None
            and (
                repeated
                or plainly_names_a_patient(cluster)
                or np.median(np.bincount(design.clusters)) < FEWEST
            )
        ):
            found = [replace(grouping, patients=design.clusters) for grouping in found]
        if design.weights is not None:
            reasons = {**reasons, ZERO_WEIGHT: design.weights == 0}
        kept, excluded = exclude(reasons, found)
        if not kept.any():
            raise InputError(
                f"{table.name} has no row that can be used: {reasons_text(excluded)}.",
                "Check that the columns are the right ones.",
            )
        require_references(found, kept, excluded)
        about = {"Sampling": self._described(design, cluster)}
        by = groupings(table, [self.by])[0] if self.by else None
        if by:
            about["Compared within"] = f"each level of {quoted(by.attribute)}"
        findings = _few_clusters(design)
        if outcome:
            meant = (
                outcome.known if design.weights is None else outcome.known & (design.weights > 0)
            )
            findings = lost_classes(found, outcome.yes, meant, kept) + findings
        whole = [Grouping.overall(len(kept)), *found] if self.groups else found
        losses = loss_family(levels(whole, by), design, kept, outcome)
        rows: Bools | slice = slice(None)
        if not kept.all():
            rows, by, design = kept, by and by.take(kept), design.take(kept)
            found = [_without_empty_missing(grouping.take(kept)) for grouping in found]
        findings = lost_groups(found, excluded) + findings
        findings += [_repeated(repeated[0])] if repeated else []
        return Sample(found, by, design, rows, excluded, table.name, about, findings, losses)

    def _design(self, table: Table, clusters: Ints | None) -> Design:
        design = Design.of(
            _weights(table, self.weight) if self.weight else None,
            clusters,
            _units(table, self.strata, "stratum") if self.strata else None,
        )
        if design.strata is not None and design.units_in_stratum is not None:
            lonely = design.units_in_stratum[design.strata] == 1
            unit = "row" if clusters is None else "cluster"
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

    def _described(self, design: Design, cluster: str | None) -> str:
        if design.units_in_stratum is None:
            return "rows are taken as independent people, equally weighted"
        parts = [f"weighted by {quoted(self.weight)}"] if self.weight else []
        if cluster:
            parts.append(f"{design.units_in_stratum.sum():,} clusters of {quoted(cluster)}")
        if self.strata:
            strata = np.count_nonzero(design.units_in_stratum)
            parts.append(f"{strata:,} strata of {quoted(self.strata)}")
        return ", ".join(parts)


def _repeated(column: str) -> Finding:
    lead = (
        f"Some values of {quoted(column)} have several rows, so each was taken as one patient, "
        "whose rows are not independent."
    )
    rest = "If they are different people, add --cluster none."
    assume(f"{lead} {rest}")
    return note("repeated-patients", lead, rest, column=column)


def _few_clusters(design: Design) -> list[Finding]:
    units = design.units_in_stratum
    if design.clusters is None or units is None or units.sum() >= FEWEST:
        return []
    lead = (
        f"There are only {units.sum()} clusters, too few to test a gap, however many people they "
        "hold."
    )
    rest = "If they are numbered anew in each stratum, add --strata."
    return [doubt("few-clusters", lead, rest, clusters=int(units.sum()))]


def _without_empty_missing(grouping: Grouping) -> Grouping:
    """An excluded row must leave no trace in the splits, which are drawn group by group."""
    empty = grouping.names[-1] == MISSING and not grouping.counts[-1]
    return replace(grouping, names=grouping.names[:-1]) if empty else grouping


def _weights(table: Table, column: str) -> Floats:
    weights = numbers(table, column, weights=True)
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
