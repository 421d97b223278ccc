"""Reads each outcome's patients, and deals them into the folds that test its model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.groups import FEWEST
from healthparity.patients.features import read_features
from healthparity.patients.sample_columns import SampleColumns
from healthparity.patients.splits import contents_of, split_seeds
from healthparity.patients.study.patients import Patients
from healthparity.runtime.arrays import Bools, Ints
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.stats.splits import by_contents, canonical_order
from healthparity.tables.binary import Binary
from healthparity.tables.labels import label_key, labels
from healthparity.tables.table import Table

_FOLDS, _MOST_FOLDS = 5, 20
# With so few rows, one set of folds would leave the figures to chance.
_FEW_ROWS, _REPEATS = 2000, 4


@dataclass(frozen=True)
class Testing:
    """Who tests the model. With none of these set, everyone does, in random folds.

    Attributes:
        rows: Each COLUMN=VALUE whose rows are held out.
        share: The share to hold out at random.
        site: The attribute whose groups are each left out in turn.
        quick_fits: Whether the model is so quick to fit that a small sample's folds are repeated.
    """

    rows: Sequence[str] = ()
    share: float | None = None
    site: str | None = None
    quick_fits: bool = True

    def __post_init__(self) -> None:
        if self.site is not None and (self.rows or self.share):
            flag = "--test" if self.rows else "--test-share"
            raise InputError(f"--site and {flag} both say who tests the model.", "Choose one.")

    def folds(self, patients: Patients, seed: int) -> Ints:
        """Rows that `rows` names are in their fold already."""
        if self.rows:
            return patients.folds
        if self.share:
            return patients.splitter().held_out(self.share, seed) - 1
        if self.site is not None:
            return _site_folds(patients, self.site)
        return patients.splitter().even_folds(_FOLDS, seed)

    def repeats(self, patients: Patients, seed: int) -> list[Ints]:
        """The patients' own folds, and any further sets to average over."""
        random = not (self.rows or self.share) and self.site is None
        if not (random and self.quick_fits and len(patients) <= _FEW_ROWS):
            return [patients.folds]
        splitter, seeds = patients.splitter(), split_seeds(seed, len(patients), _REPEATS, _REPEATS)
        return [patients.folds, *(splitter.even_folds(_FOLDS, one) for one in seeds[1:])]

    def described(self, patients: Patients) -> str:
        """For the report."""
        count = len(np.unique(patients.folds))
        if not patients.cross_validated:
            tested = int(patients.testing.sum())
            where = f" ({listing(self.rows)})" if self.rows else ""
            return f"trained on {len(patients) - tested:,} rows, judged on {tested:,} others{where}"
        how = f"in {count} folds" if self.site is None else f"in {count} folds of whole sites"
        if (times := len(self.repeats(patients, 0))) > 1:
            how += f", {times} times over"
        return f"cross-validated {how}, each tuned afresh; the exported model is fitted to everyone"


def read_patients(
    table: Table,
    outcomes: Mapping[str, Binary],
    columns: Sequence[str],
    sampling: SampleColumns,
    testing: Testing,
    seed: int,
) -> list[Patients]:
    """A cohort for each outcome, in its folds, and in an order that ignores the file's."""
    diseases = np.sum([outcome.yes for outcome in outcomes.values()], axis=0)
    chosen = _chosen_for_test(table, testing.rows)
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
            chosen[sample.rows] - 1,
        )
        # Each side has its own order, so that no held-out row shapes the training.
        sides = (np.flatnonzero(patients.folds == side) for side in np.unique(patients.folds))
        patients = patients.take(np.concatenate([s[_order(patients.take(s))] for s in sides]))
        patients = replace(patients, folds=testing.folds(patients, seed))
        exposed = patients.sample.exposed(patients.testing)
        patients = replace(patients.take(~exposed), sample=patients.sample.protecting(exposed))
        _require_enough(patients, testing)
        cohorts.append(patients)
    return cohorts


def _site_folds(patients: Patients, site: str) -> Ints:
    """A fold for each site. Of very many sites, several share one, dealt out by their size."""
    (sites,) = (one for one in patients.sample.groupings if one.attribute == site)
    _, first, codes, sizes = np.unique(
        sites.codes, return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        raise InputError(f"{quoted(site)} has one site, so none can be left out.", "Drop --site.")
    return np.asarray(np.argsort(np.lexsort([first, -sizes]))[codes] % _MOST_FOLDS)


def _order(patients: Patients) -> Ints:
    """In it, no draw and no sum depends on the order of the file or on any group's name."""
    features = [patients.features[name] for name in sorted(patients.features)]
    contents, sample = contents_of(features, patients.case), patients.sample
    named = [grouping.codes for grouping in sample.groupings]
    named += [] if sample.design.clusters is None else [sample.design.clusters]
    weights = [] if sample.design.weights is None else [sample.design.weights]
    return canonical_order(
        contents, [patients.diseases, *weights, *(by_contents(codes, contents) for codes in named)]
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


def _require_enough(patients: Patients, testing: Testing) -> None:
    for noun, rows in (("cases", patients.case), ("non-cases", ~patients.case)):
        total, tested = int(rows.sum()), int((rows & patients.testing).sum())
        if not (testing.rows or testing.share):
            if total < 2 * FEWEST:
                raise InputError(
                    f"{quoted(patients.outcome)} has {total:,} {noun}, and needs {2 * FEWEST}.",
                    f"Gather at least {2 * FEWEST - total} more {noun}.",
                )
        elif min(tested, total - tested) < FEWEST:
            remedy = f"Gather at least {2 * FEWEST - total} more {noun}."
            if total >= 2 * FEWEST and testing.rows:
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
