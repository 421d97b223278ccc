"""Two groups can each be near the reference, and far from each other."""

from collections.abc import Sequence
from dataclasses import replace
from math import comb

import numpy as np

from healthparity.parity.contrasts import Contrast, contrasts
from healthparity.parity.groups import FEWEST, Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.verdicts import Gap, Margins, judge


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
        shown = np.isin(np.arange(grouping.n_groups), grouping.definite) & ~measured.withheld
        for values in (one for one in measured.estimates if one.metric in measured.judged):
            groups = np.flatnonzero(shown & (values.support >= FEWEST) & ~np.isnan(values.low))
            n_pairs += comb(len(groups), 2)
            if len(groups) < 2:
                continue
            pair = groups[[values.low[groups].argmax(), values.high[groups].argmin()]]
            if grouping.reference in pair or values.estimate[pair[0]] <= values.estimate[pair[1]]:
                continue
            # A small group's variance is floored by the reference's, so the larger stands for it.
            pair = pair[np.argsort(-values.n[pair], kind="stable")]
            names = [grouping.names[group] for group in pair]
            two = Grouping(grouping.attribute, names, np.zeros(0, dtype=np.int16), names[0])
            alone = replace(measured, grouping=two, estimates=[values.take(pair)], ideals={})
            candidates += contrasts([alone])
    return [gap for gap in judge(candidates, margins, n_pairs) if gap.verdict == "exceeds"]
