"""The gaps that come from unequal prevalence, and from no fault of the model."""

from collections.abc import Mapping, Sequence

import numpy as np

from healthparity.parity.groups import BY
from healthparity.parity.verdicts import Gap
from healthparity.patients.criteria import CALIBRATED
from healthparity.patients.outcomes.binary import BinaryOutcome, one_metric
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.stats.calibration import recalibrated

# With right risks and one threshold, the way each rate goes in a group at higher risk.
WITH_PREVALENCE = {"sensitivity": 1, "specificity": -1, "selection_rate": 1, "ppv": 1}


def people_of(keys: Mapping[str, object], attribute: str) -> tuple[object, ...]:
    """What tells one set of people from another. Models of one outcome share theirs."""
    return keys.get("outcome"), keys.get(BY), attribute


def like_base_rates(
    concerns: Sequence[Gap], judged: Sequence[Gap], truth: Sequence[Gap], prevalence: Sequence[Gap]
) -> list[Gap]:
    """Only on positive evidence: both groups' risks are shown to be right, their AUCs to agree,
    and their prevalences to differ in the way that would open this gap.
    """
    right = {
        (*gap.keys.values(), gap.attribute, gap.group, gap.metric)
        for gap in (*truth, *judged)
        if gap.verdict == "within" and (gap.against_ideal or gap.metric == "auc")
    }
    higher = {(*people_of(g.keys, g.attribute), g.group): g.side for g in prevalence if g.real}
    explained = []
    for gap in (gap for gap in concerns if gap.metric in WITH_PREVALENCE):
        needed = [(group, name) for group in (gap.group, gap.reference) for name in CALIBRATED]
        sound = all(
            (*gap.keys.values(), gap.attribute, *one) in right
            for one in (*needed, (gap.group, "auc"))
        )
        way = higher.get((*people_of(gap.keys, gap.attribute), gap.group))
        if sound and way == gap.side * WITH_PREVALENCE[gap.metric]:
            explained.append(gap)
    return explained


def survives_recalibration(gap: Gap, outcome: BinaryOutcome, sample: Sample) -> bool:
    """Whether the gap stays as it is when each group's risks are made right.

    Risks that are each within the margin of the truth can still be most of a gap at one threshold.
    """
    (level,) = (one for one in sample.levels() if one.keys.get(BY) == gap.keys.get(BY))
    (grouping,) = (one for one in level.groupings if one.attribute == gap.attribute)
    rows, pair = grouping.beside_reference(grouping.names.index(gap.group))
    own, design = outcome.take(level.rows).take(rows), sample.design.take(level.rows).take(rows)
    assert own.model.score is not None and own.model.threshold is not None and gap.estimate
    cut, flagged = own.model.risk_at(np.array(own.model.threshold)), np.zeros(len(rows), dtype=bool)
    for side in (pair.codes == 0, pair.codes == 1):
        weights = design.take(side).weights
        flagged[side] = recalibrated(own.model.score[side], own.case[side], weights) >= cut
    right = Predictions("recalibrated", flagged=flagged)
    theirs, ours = one_metric(gap.metric, right, own.case, pair, design).estimate
    return bool(abs(ours - theirs - gap.estimate) < min(gap.margin_high, abs(gap.estimate) / 2))
