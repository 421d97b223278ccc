"""Two groups can each be near the reference, and far from each other."""

from collections.abc import Sequence
from dataclasses import replace
from math import comb

import numpy as np

from healthparity.parity.contrasts import Contrast, contrasts
from healthparity.parity.groups import FEWEST, Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.verdicts import Gap, Margins, judge
from healthparity.runtime.arrays import Ints
from healthparity.stats.estimates import Estimates


def widest_pairs(measurements: Sequence[Measurement], margins: Margins) -> list[Gap]:
    """For each judged metric, the two groups farthest apart, if that is shown to be beyond the
    margin and neither is the reference.

    They are the groups with the highest lower bound and the lowest upper bound, so that a small,
    noisy group cannot hide a sure gap. The allowance for chance is for every pair there is.
    """
    candidates: list[Contrast] = []
    n_pairs = 0
    for measured in measurements:
        grouping = measured.grouping
        if grouping.n_groups < 3:
            continue
        # A second test is made only against the reference, so no other pair can be shown real.
        metrics = set(measured.judged) - set(measured.second_tests)
        for values in (one for one in measured.estimates if one.metric in metrics):
            groups = testable(measured, values)
            n_pairs += comb(len(groups), 2)
            if len(groups) < 2:
                continue
            pair = groups[[values.low[groups].argmax(), values.high[groups].argmin()]]
            if grouping.reference in pair or values.estimate[pair[0]] <= values.estimate[pair[1]]:
                continue
            # A small group's variance is floored by the reference's, so the larger stands for it.
            pair = pair[np.argsort(-values.n[pair], kind="stable")]
            candidates.append(between(measured, values, pair))
    return [gap for gap in judge(candidates, margins, n_pairs) if gap.verdict == "exceeds"]


def highest_over_lowest(measurements: Sequence[Measurement], name: str) -> Gap | None:
    """The group with the highest value of a metric, against the one with the lowest.

    Of several attributes, it is the one in which that gap has the highest lower bound. It is tested
    against no gap, with an allowance for every pair there is.
    """
    candidates, n_pairs = [], 0
    for measured in measurements:
        for values in (one for one in measured.estimates if one.metric == name):
            groups = testable(measured, values)
            n_pairs += comb(len(groups), 2)
            if len(groups) > 1:
                ordered = groups[np.argsort(values.estimate[groups], kind="stable")]
                candidates.append(between(measured, values, ordered[[0, -1]]))
    gaps = judge(candidates, None, n_pairs)
    return max(gaps, key=lambda gap: gap.low or 0, default=None)


def between(measured: Measurement, values: Estimates, pair: Ints) -> Contrast:
    """The second of two groups against the first."""
    names = [measured.grouping.names[group] for group in pair]
    two = Grouping(measured.grouping.attribute, names, np.zeros(0, dtype=np.int16), names[0])
    alone = replace(
        measured, grouping=two, estimates=[values.take(pair)], ideals={}, second_tests={}
    )
    (contrast,) = contrasts([alone])
    return contrast


def testable(measured: Measurement, values: Estimates) -> Ints:
    """The definite groups that have the data for a test."""
    grouping = measured.grouping
    shown = np.isin(np.arange(grouping.n_groups), grouping.definite) & ~measured.withheld
    return np.flatnonzero(shown & (values.support >= FEWEST) & ~np.isnan(values.low))
