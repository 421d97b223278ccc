"""How a sample of the target population differs from the training rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from healthparity.parity.groups import MISSING
from healthparity.parity.specs import labels_of
from healthparity.patients.features import Feature
from healthparity.patients.study.appropriateness.checks import Check, verdicts
from healthparity.patients.study.patients import Patients
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import quoted
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table
from healthparity.tables.text import folded

# A difference must be this many standard deviations, and this many standard errors.
_NOTABLE, _SURE = 0.25, 3.3


def population_shift(training: Patients, target: Table) -> tuple[pl.DataFrame, list[Check]]:
    """The features, and any attribute that the sample has."""
    columns = dict(training.features)
    for grouping in (g for g in training.sample.groupings if target.has(g.attribute)):
        codes = np.where(np.isin(grouping.codes, grouping.named), grouping.codes, np.nan)
        columns.setdefault(grouping.attribute, Feature(grouping.attribute, codes, grouping.names))
    rows = []
    for name, feature in columns.items():
        for what, ours, theirs in _comparable(feature, target):
            if min(len(ours), len(theirs)) > 1:
                gap = theirs.mean() - ours.mean()
                sd = np.sqrt((ours.var() + theirs.var()) / 2) or abs(gap) or 1
                pooled = np.concatenate([ours, theirs]).std()
                sure = abs(gap) > _SURE * pooled * np.sqrt(1 / len(ours) + 1 / len(theirs))
                rows.append(
                    (
                        name,
                        what,
                        ours.mean(),
                        theirs.mean(),
                        gap / sd,
                        bool(sure and abs(gap) > _NOTABLE * sd),
                    )
                )
    names = ["feature", "measure", "training", "target", "standardised_difference", "differs"]
    table = pl.DataFrame(rows, names, orient="row")
    problems = {}
    for row in table.filter("differs").sort(pl.col("standardised_difference").abs()).to_dicts():
        problems[row["feature"]] = (
            f"For {quoted(row['feature'])}, the {row['measure']} is {row['training']:.3g} in "
            f"training and {row['target']:.3g} in the target sample."
        )
    return table, verdicts(
        "population-shift", problems, "The target sample is like the training rows."
    )


def _comparable(feature: Feature, target: Table) -> Iterator[tuple[str, Floats, Floats]]:
    known = ~np.isnan(feature.values)
    if feature.levels is None:
        values = numbers(target, feature.name)
        lacks, ours = np.isnan(values), feature.values[known]
        yield "mean", ours, values[~lacks]
        outside = (values < ours.min(initial=np.inf)) | (values > ours.max(initial=-np.inf))
        yield "share outside the training range", np.zeros(len(ours)), outside[~lacks] * 1.0
    else:
        found = labels_of(target, feature.name)
        lacks = found.codes < 0
        own_keys, their_keys = (
            np.array([*map(folded, names), ""]) for names in (feature.levels, found.names)
        )
        own, their = own_keys[feature.values[known].astype(int)], their_keys[found.codes[~lacks]]
        for level in (level for level in feature.levels if level != MISSING):
            yield f"share {level}", (own == folded(level)) * 1.0, (their == folded(level)) * 1.0
        yield "share with a new value", np.zeros(len(own)), ~np.isin(their, own_keys) * 1.0
    yield "share missing", ~known * 1.0, lacks * 1.0
