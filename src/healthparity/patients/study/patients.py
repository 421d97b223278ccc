"""The patients of one outcome's study, and which of them are held out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.groups import FEWEST
from healthparity.patients.features import Feature, read_features
from healthparity.patients.sample import Sample
from healthparity.patients.sample_columns import SampleColumns
from healthparity.patients.splits import Splitter, contents_of
from healthparity.runtime.arrays import Bools, Ints
from healthparity.runtime.errors import InputError, quoted, suggestion
from healthparity.stats.splits import by_contents, canonical_order
from healthparity.tables.binary import Binary
from healthparity.tables.labels import label_key, labels
from healthparity.tables.table import Table


@dataclass(frozen=True)
class Patients:
    """One outcome's rows, with their features, their groups and which are held out."""

    outcome: str
    case: Bools
    features: Mapping[str, Feature]
    sample: Sample
    # How many of the study's diseases each patient has.
    diseases: Ints
    testing: Bools

    def __len__(self) -> int:
        return len(self.case)

    def take(self, rows: Ints | Bools) -> "Patients":
        """These rows only, in the order given, each still marked as held out or not."""
        features = {name: feature.take(rows) for name, feature in self.features.items()}
        taken = self.sample.take(rows), self.diseases[rows], self.testing[rows]
        return Patients(self.outcome, self.case[rows], features, *taken)

    def splitter(self, attribute: int = 0) -> Splitter:
        """For parts that hold their share of each group's cases."""
        place, sample = np.arange(len(self), dtype=float), self.sample
        return Splitter.of(place, self.case, [sample.groupings[attribute]], sample.design)

    @property
    def training(self) -> "Patients":
        """The rows that are not held out."""
        return self.take(~self.testing)

    @property
    def test(self) -> "Patients":
        """The rows that are held out."""
        return self.take(self.testing)


def read_patients(
    table: Table,
    outcomes: Mapping[str, Binary],
    columns: Sequence[str],
    sampling: SampleColumns,
    test: Sequence[str],
    test_share: float,
    seed: int,
) -> list[Patients]:
    """A cohort for each outcome, split for testing, in an order that ignores the file's."""
    diseases = np.sum([outcome.yes for outcome in outcomes.values()], axis=0)
    chosen = _chosen_for_test(table, test)
    cohorts = []
    for name, outcome in outcomes.items():
        sample = sampling.sample(table, {}, outcome)
        features = {feature.name: feature for feature in read_features(table, columns, sample.rows)}
        patients = Patients(
            name,
            outcome.yes[sample.rows],
            features,
            sample,
            diseases[sample.rows],
            chosen[sample.rows],
        )
        # Each side has its own order, so that no held-out row shapes the training.
        sides = (np.flatnonzero(patients.testing == side) for side in np.unique(patients.testing))
        patients = patients.take(np.concatenate([s[_order(patients.take(s))] for s in sides]))
        if not test:
            patients = replace(patients, testing=patients.splitter().held_out(test_share, seed))
        exposed = patients.sample.exposed(patients.testing)
        patients = replace(patients.take(~exposed), sample=patients.sample.protecting(exposed))
        _require_enough(patients, chosen_by_user=bool(test))
        cohorts.append(patients)
    return cohorts


def _order(patients: Patients) -> Ints:
    """In it, no draw and no sum depends on the order of the file or on any group's name."""
    features = [patients.features[name] for name in sorted(patients.features)]
    contents, sample = contents_of(features, patients.case), patients.sample
    named = [grouping.codes for grouping in sample.groupings]
    named += [] if sample.design.clusters is None else [sample.design.clusters]
    return canonical_order(
        contents, [patients.diseases, *(by_contents(codes, contents) for codes in named)]
    )


def _chosen_for_test(table: Table, test: Sequence[str]) -> Bools:
    chosen = np.zeros(len(table.frame), dtype=bool)
    for text in test:
        column, equals, value = text.partition("=")
        if not equals:
            raise InputError(
                f"--test {quoted(text)} names no value.", "Write COLUMN=VALUE, as in site=Hungary."
            )
        found = labels(table, column)
        keys = [label_key(column, name) for name in found.names]
        if label_key(column, value) not in keys:
            raise InputError(
                f"{table.place(column)} never holds {quoted(value)}.",
                suggestion(value, found.names, "values"),
            )
        chosen |= found.codes == keys.index(label_key(column, value))
    return chosen


def _require_enough(patients: Patients, *, chosen_by_user: bool) -> None:
    for noun, rows in (("cases", patients.case), ("non-cases", ~patients.case)):
        total, tested = int(rows.sum()), int((rows & patients.testing).sum())
        if min(tested, total - tested) < FEWEST:
            remedy = f"Gather at least {2 * FEWEST - total} more {noun}."
            if total >= 2 * FEWEST and chosen_by_user:
                remedy = (
                    "Choose other rows with --test. Rows with no outcome count on neither side."
                )
            elif total >= 2 * FEWEST:
                share = min(math.ceil(100 * FEWEST / total) / 100, 0.5)
                span = f"from {share:g} to {1 - share:g}" if share < 0.5 else "of 0.5"
                remedy = f"A --test-share {span} would fit."
            raise InputError(
                f"{quoted(patients.outcome)} has {total:,} {noun}: {total - tested:,} to train on "
                f"and {tested:,} to test on. Each side needs {FEWEST}.",
                remedy,
            )
