"""Individual fairness: whether similar patients get the same decision (Zemel et al., 2013)."""

from collections.abc import Sequence

import numpy as np

from healthparity.parity.audit import Analysis, Audit, WriteUp
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.decisions import CONSISTENCY
from healthparity.patients.classifier.findings import consistency_finding
from healthparity.patients.features import Feature, standardised
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.splits import contents_of
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.stats.splits import by_contents, shuffled

NEIGHBOURS = 5
_MOST_PEOPLE = 20_000


def with_consistency(
    audit: Audit,
    models: Sequence[Predictions],
    features: Sequence[Feature],
    sample: Sample,
    seed: int,
) -> Audit:
    """One less the distance between a person's decision and the mean of their neighbours'."""
    decided = {model.name: model.flagged for model in models if model.flagged is not None}
    if not decided:
        raise InputError(
            "--similar compares the decisions of similar people.",
            "Add --threshold.",
        )
    # Rounding keeps people with equal values equal, whatever order they were summed in.
    points = standardised(features).round(9)
    contents = contents_of(features, *decided.values())
    pool = shuffled([*contents, *(by_contents(g.codes, contents) for g in sample.groupings)], seed)
    if (patients := sample.groupings[0].patients) is not None:
        assume(
            "Consistency uses one row of each patient, drawn at random, so that nobody is "
            "their own neighbour."
        )
        pool = pool[np.sort(np.unique(patients[pool], return_index=True)[1])]
    if len(pool) <= NEIGHBOURS:
        raise InputError(f"--similar needs more than {NEIGHBOURS} people.", "Add data.")
    if len(rows := pool[:_MOST_PEOPLE]) < len(pool):
        assume(
            f"Consistency is that of {_MOST_PEOPLE:,} people drawn at random, with "
            "neighbours from all."
        )
    decisions = np.array(list(decided.values()), dtype=float)[:, pool]
    first = np.arange(len(rows))
    agreement = 1 - np.abs(decisions[:, first] - _neighbours_mean(points[pool], decisions, first))
    asked, measurements, findings = sample.take(rows), [], []
    for model, values in zip(decided, agreement, strict=True):
        own = [
            Measurement(
                grouping,
                [
                    CONSISTENCY.estimate(
                        values[level.rows],
                        grouping.codes,
                        grouping.n_groups,
                        asked.design.take(level.rows),
                    )
                ],
                keys={"model": model, **level.keys},
            )
            for level in asked.levels()
            for grouping in level.groupings
        ]
        measurements += own
        of_all = (figure for one in own[: len(asked.with_overall)] for figure in one.figures())
        if figures := [figure for figure in of_all if figure.estimate is not None]:
            lowest = min(figures, key=lambda figure: figure.estimate or 0)
            findings.append(consistency_finding(figures[0], lowest, NEIGHBOURS))
    return audit.also_measuring(measurements).also_with(
        Analysis.untested(WriteUp(findings=findings))
    )


def _neighbours_mean(points: Floats, decisions: Floats, rows: Ints) -> Floats:
    """People with equal values are all equally near, so they are taken in or left out together."""
    from sklearn.neighbors import NearestNeighbors

    distinct, kind, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS + 1, len(distinct))).fit(distinct)
    nearest = search.kneighbors(distinct[kind[rows]], return_distance=False)
    people = counts[nearest] - (nearest == kind[rows, None])
    needed = people.cumsum(axis=1) - people < NEIGHBOURS
    flagged = np.array(
        [(np.bincount(kind, model)[nearest] * needed).sum(axis=1) for model in decisions]
    )
    return np.asarray((flagged - decisions[:, rows]) / (people * needed).sum(axis=1))
