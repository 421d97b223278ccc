"""Whether follow-up ends sooner at some risks, against what the weights for censoring assume."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from healthparity.parity.audit import Analysis, WriteUp
from healthparity.parity.findings import Finding, doubt
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.scores import OBSERVED_EXPECTED
from healthparity.parity.verdicts import Family, Gap
from healthparity.parity.wording.gaps import parts_of, the_group
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.calibration import platt_line
from healthparity.stats.censoring import CensoredDesign
from healthparity.stats.design import ratio
from healthparity.stats.means import ratio_of_totals

# A mean risk that weighting moves by this much could make or hide half of a margin.
_LEAST_SHIFT = 0.1


def leaving_analysis(
    models: Sequence[Predictions], case: Bools, sample: Sample, known: Ints
) -> Analysis:
    """If censoring has nothing to do with risk, those who stay have, weighted, everyone's risks.

    The `models` and `case` are of the table's rows, and the sample is the cohort's rows `known`.
    """
    assert sample.cohort
    rows, shifts = sample.cohort.rows, []
    for model in models:
        if (risks := _risks(model.take(rows), case[rows], sample, known)) is not None:
            shifts += _shifts(model.name, risks, sample, known)
    family = Family(shifts, margin="none")
    return Analysis(lambda verdicts: WriteUp(findings=list(_doubts(verdicts.of[family]))), [family])


def _doubts(gaps: Sequence[Gap]) -> Iterator[Finding]:
    told = set()
    for gap in gaps:
        shift, group = (gap.estimate or 1) - 1, the_group(gap.attribute, gap.group)
        if gap.real and abs(shift) >= _LEAST_SHIFT and group not in told:
            told.add(group)
            lead = (
                f"In {group}, people at {'low' if shift > 0 else 'high'} risk leave follow-up "
                f"sooner, so its observed risk is likely about {abs(shift):.0%} too "
                f"{'high' if shift > 0 else 'low'}."
            )
            rest = (
                "The weights assume that those who leave are like the rest of their group. If "
                "they left through an event such as death, name it with --competing. "
                "If they differ in a column such as age, add it as a --group."
            )
            yield doubt("informative-censoring", lead, rest, **parts_of(gap))


def _risks(model: Predictions, case: Bools, sample: Sample, known: Ints) -> Floats | None:
    """Of the whole cohort. A score that is no risk is made one by the outcomes that are known."""
    if (score := model.score) is None:
        return None
    if model.probability and model.zero_to_one:
        return model.risk_at(score)
    if (seen := case[known]).all() or not seen.any():
        return None
    intercept, slope = platt_line(score[known], seen, sample.design.weights)
    return np.asarray(expit(intercept + slope * score))


def _shifts(model: str, at_start: Floats, sample: Sample, known: Ints) -> list[Measurement]:
    """Each group's weighted risks over everyone's, unless none is far enough from 1 to test."""
    assert sample.cohort
    stayed = at_start.take(known)
    pairs = list(zip(sample.groupings, sample.cohort.groupings, strict=True))
    shifts = (
        ratio(
            sample.design.within(own.attribute).totals(own.codes, own.n_groups, stayed),
            sample.cohort.design.totals(whole.codes, whole.n_groups, at_start),
        )
        for own, whole in pairs
    )
    if not any((np.abs(shift - 1) >= _LEAST_SHIFT).any() for shift in shifts):
        return []
    measurements, keys, ideals = [], {"model": model}, {OBSERVED_EXPECTED.name: 1.0}
    for grouping, whole in pairs:
        design = sample.design.within(grouping.attribute)
        assert isinstance(design, CensoredDesign)
        groups = whole.under(sample.cohort.design)
        shift = OBSERVED_EXPECTED.named(ratio_of_totals(design.spread(stayed), at_start, *groups))
        measurements.append(
            Measurement(grouping, [shift], keys=keys, ideals=ideals, compared=False)
        )
    return measurements
