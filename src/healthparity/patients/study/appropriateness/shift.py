"""How a sample of the target population differs from the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import MISSING, Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.decisions import PREVALENCE
from healthparity.parity.specs import group_key, labels_of
from healthparity.parity.verdicts import Family, Gap
from healthparity.patients.features import Feature
from healthparity.patients.study.appropriateness.checks import Check, checks_of
from healthparity.patients.study.patients import Patients
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import quoted
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design
from healthparity.stats.means import mean_level
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table

# A difference must be this many standard deviations, as well as real.
_NOTABLE = 0.25
_COLUMNS = ["feature", "measure", "training", "target", "standardised_difference", "differs"]


@dataclass(frozen=True)
class Shift:
    """Each figure of the target sample against the training rows', as one family of tests."""

    family: Family
    # For each of the family's gaps, the two samples' mean standard deviation.
    deviations: Sequence[float]

    @classmethod
    def of(cls, training: Patients, target: Table) -> "Shift":
        """For the features, and any attribute that the sample has."""
        columns = dict(training.features)
        for grouping in (g for g in training.sample.groupings if target.has(g.attribute)):
            codes = np.where(np.isin(grouping.codes, grouping.named), grouping.codes, np.nan)
            columns.setdefault(
                grouping.attribute, Feature(grouping.attribute, codes, grouping.names)
            )
        measurements, deviations = [], []
        for name, feature in columns.items():
            for what, ours, theirs in _comparable(feature, target):
                if min(len(ours), len(theirs)) > 1:
                    measurements.append(_side_by_side(name, what, ours, theirs))
                    deviations.append(float(np.sqrt((ours.var() + theirs.var()) / 2)))
        return cls(Family(measurements, margin="none"), deviations)

    def write_up(self, gaps: Sequence[Gap]) -> tuple[pl.DataFrame, list[Check]]:
        """The table `shift` and its check, from the family's verdicts."""
        rows = []
        for gap, deviation in zip(gaps, self.deviations, strict=True):
            size = (gap.estimate or 0) / (deviation or abs(gap.estimate or 0) or 1)
            differs = gap.real and abs(size) > _NOTABLE
            rows.append(
                (gap.attribute, gap.metric, gap.reference_value, gap.group_value, size, differs)
            )
        problems = {
            name: f"For {quoted(name)}, the {what} is {ours:.3g} in training and {theirs:.3g} in "
            "the target sample."
            for name, what, ours, theirs, _, differs in sorted(rows, key=lambda row: abs(row[4]))
            if differs
        }
        checks = checks_of(
            "population-shift", problems, "The target sample is like the training rows."
        )
        return pl.DataFrame(rows, _COLUMNS, orient="row"), checks


def _side_by_side(
    name: str, what: str, ours: Floats | Bools, theirs: Floats | Bools
) -> Measurement:
    values: Any = np.concatenate([ours, theirs])
    side = np.repeat(np.arange(2, dtype=np.int16), [len(ours), len(theirs)])
    if values.dtype == bool:
        estimates = PREVALENCE.estimate(Confusion.of(values, values, side, 2, Design()))
    else:
        estimates = mean_level(values, side, 2, Design())
    grouping = Grouping(name, ["training", "target"], side, "training")
    return Measurement(grouping, [replace(estimates, metric=what)], [what], of_people=False)


def _comparable(
    feature: Feature, target: Table
) -> Iterator[tuple[str, Floats | Bools, Floats | Bools]]:
    known = ~np.isnan(feature.values)
    if feature.levels is None:
        values = numbers(target, feature.name)
        lacks, ours = np.isnan(values), feature.values[known]
        yield "mean", ours, values[~lacks]
        outside = (values < ours.min(initial=np.inf)) | (values > ours.max(initial=-np.inf))
        yield "share outside the training range", np.zeros(len(ours), dtype=bool), outside[~lacks]
    else:
        found = labels_of(target, feature.name, ask=False)
        key = partial(group_key, feature.name)
        lacks = found.codes < 0
        own_keys, their_keys = (
            np.array([*map(key, names), ""]) for names in (feature.levels, found.names)
        )
        own, their = own_keys[feature.values[known].astype(int)], their_keys[found.codes[~lacks]]
        for level in (level for level in feature.levels if level != MISSING):
            yield f"share {level}", (own == key(level)), (their == key(level))
        yield "share with a new value", np.zeros(len(own), dtype=bool), ~np.isin(their, own_keys)
    yield "share missing", ~known, lacks
