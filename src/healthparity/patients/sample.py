"""The people in an audit: their groups, how they were sampled, and who had to be left out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Standard, Verdicts, WriteUp
from healthparity.parity.conclude import conclude
from healthparity.parity.disclosure import exposed
from healthparity.parity.exclusions import EXCLUDED, exclusion_findings
from healthparity.parity.findings import Finding, caveats_of
from healthparity.parity.groups import OVERALL, Grouping, smallest_group
from healthparity.parity.levels import Level, levels
from healthparity.parity.measurement import labelled
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.rounding import plural
from healthparity.patients.losses import BY_OUTCOME, FIND_THE_LOST, loss_findings
from healthparity.runtime.arrays import Bools, Ints
from healthparity.runtime.errors import quoted
from healthparity.stats.design import Design


@dataclass(frozen=True)
class Sample:
    """The rows that are used.

    Attributes:
        groupings: One for each `--group`, or else everyone as one group.
        by: The levels of `--by`.
        design: Their weights, clusters and strata.
        rows: Which rows of the table they are.
        excluded: The table `excluded`.
        source: The name of the table.
        facts: Those for the report, but for the count of rows.
        findings: Why they may not be fit to judge, and anything else to know of them.
        losses: The tests of whether some group lost more rows than another.
        cohort: Where follow-up is censored, everyone whom these people stand for.
        n_censored: How many of those are not among these.
        outcome_in_doubt: Whether a finding says that follow-up may misstate the outcomes.
    """

    groupings: Sequence[Grouping]
    by: Grouping | None
    design: Design
    rows: Bools | slice
    excluded: pl.DataFrame
    source: str
    facts: Mapping[str, str]
    findings: Sequence[Finding]
    losses: Family
    cohort: "Sample | None" = None
    n_censored: int = 0
    outcome_in_doubt: bool = False

    @property
    def n_rows(self) -> int:
        """How many are used."""
        return len(self.groupings[0].codes)

    @property
    def n_used(self) -> int:
        """With any who are censored, and count through the weights of others."""
        return self.n_rows + self.n_censored

    @cached_property
    def doubts(self) -> list[Finding]:
        """Each sign that these rows would mislead a remedy that is fitted to them."""
        alone = conclude(Audit(self.source, [], analyses=[self.analysis()]), Standard())
        return [one for one in alone.findings if one.blocks or one.code == BY_OUTCOME]

    @property
    def grouped(self) -> bool:
        """Whether there is an attribute to compare by. A plain validation has none."""
        return self.groupings[0].attribute != OVERALL

    @property
    def with_overall(self) -> list[Grouping]:
        """Everyone as one group, and then each attribute."""
        everyone = replace(Grouping.overall(self.n_rows), patients=self.groupings[0].patients)
        return [everyone, *self.groupings] if self.grouped else [everyone]

    @property
    def about(self) -> dict[str, str]:
        """Facts for the report."""
        read = self.n_used + int(self.excluded.filter(attribute=OVERALL)["count"].sum())
        return {
            "Data": f"{self.source}: {self.n_used:,} of {plural(read, 'row')} used",
            **self.facts,
        }

    def levels(self) -> Iterator[Level]:
        """Everyone, and then each level of `--by`."""
        return levels(self.with_overall, self.by)

    def judged_levels(self) -> Iterator[Level]:
        """Those within which groups are compared: each level of `--by`, or else everyone."""
        return (level for level in self.levels() if level.keys or not self.by)

    def take(self, rows: Ints | Bools) -> "Sample":
        """Some of the people, with the references that all of them gave."""
        fixed = (replace(g, chosen_reference=g.names[g.reference]) for g in self.groupings)
        taken = [grouping.take(rows) for grouping in fixed]
        by = self.by and self.by.take(rows)
        return replace(self, groupings=taken, by=by, design=self.design.take(rows))

    def in_table(self, chosen: Bools) -> Bools:
        """Which rows of the table some of these people are."""
        if isinstance(self.rows, slice):
            return chosen
        (rows := self.rows.copy())[self.rows] = chosen
        return rows

    def exposed(self, among: Bools | None = None) -> Bools:
        """The rows whose figures a subtraction would give away, if those `among` were shown."""
        if among is None:
            return exposed(self.groupings, self.by)
        found = np.zeros(self.n_rows, dtype=bool)
        rows = np.flatnonzero(among)
        found[rows[self.take(rows).exposed()]] = True
        return found

    def protecting(self, exposed: Bools) -> "Sample":
        """Without these rows. They are counted, but not by group, which would describe them."""
        if not (count := int(exposed.sum())):
            return self

        def without(grouping: Grouping) -> Grouping:
            protected = np.append(grouping.protected, grouping.codes[exposed])
            return replace(grouping.take(~exposed), protected=protected)

        reason = f"in a group of fewer than {smallest_group()} people"
        counts = [(reason, OVERALL, "all", count)]
        counts += [(reason, one.attribute, "(withheld)", count) for one in self.with_overall[1:]]
        excluded = pl.concat([self.excluded, pl.DataFrame(counts, EXCLUDED, orient="row")])
        return replace(
            self,
            groupings=list(map(without, self.groupings)),
            by=self.by and without(self.by),
            design=self.design.take(~exposed),
            rows=self.in_table(~exposed),
            excluded=excluded.group_by("reason", "attribute", "group", maintain_order=True).sum(),
        )

    def analysis(self, outcome: str | None = None, samples: Collection["Sample"] = ()) -> Analysis:
        """The account of the rows that were left out.

        Among the `samples` of several outcomes, what is not so for them all names its `outcome`.
        """
        table = labelled(self.excluded, outcome=outcome) if outcome else self.excluded
        noun = f"rows for {outcome}" if outcome else "rows"

        def write_up(verdicts: Verdicts) -> WriteUp:
            losses = loss_findings(verdicts.of[self.losses], self.findings)
            findings = [
                one
                if all(other is self or one in other.findings for other in samples)
                else one.within(f"for {quoted(outcome)}", outcome=outcome)
                for one in (*self.findings, *losses)
            ]
            findings += exclusion_findings(self.excluded, self.n_used, noun)
            steps = [FIND_THE_LOST] if any(one.code == BY_OUTCOME for one in losses) else []
            return WriteUp(
                {"excluded": table}, findings, caveats=caveats_of(findings), next_steps=steps
            )

        return Analysis(write_up, [self.losses])
