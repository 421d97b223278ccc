"""Whether follow-up ends sooner at some risks, against what the weights for censoring assume."""

import numpy as np

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.findings import doubt
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.scores import OBSERVED_EXPECTED
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import parts_of, the_group
from healthparity.patients.outcomes.survival import SurvivalOutcome
from healthparity.patients.sample import Sample
from healthparity.stats.censoring import CensoredDesign
from healthparity.stats.design import ratio
from healthparity.stats.means import ratio_of_totals

# A mean risk that weighting moves by this much could make or hide half of a margin.
_LEAST_SHIFT = 0.1


def censoring_analysis(outcome: SurvivalOutcome, sample: Sample) -> Analysis:
    """If censoring has nothing to do with risk, those who stay have, weighted, everyone's risks."""
    family = Family(_shifts(outcome, sample), margin="none")

    def write_up(verdicts: Verdicts) -> WriteUp:
        findings = []
        for gap in verdicts.of[family]:
            if gap.real and abs(shift := (gap.estimate or 1) - 1) >= _LEAST_SHIFT:
                lead = (
                    f"In {the_group(gap.attribute, gap.group)}, people at "
                    f"{'low' if shift > 0 else 'high'} risk leave follow-up sooner, so its "
                    f"observed risk is likely about {abs(shift):.0%} too "
                    f"{'high' if shift > 0 else 'low'}."
                )
                rest = (
                    "The weights assume that those who leave are like the rest of their group. If "
                    "they left through an event such as death, name it with --competing. "
                    "If they differ in a column such as age, add it as --by."
                )
                findings.append(doubt("informative-censoring", lead, rest, **parts_of(gap)))
        return WriteUp(findings=findings)

    return Analysis(write_up, [family])


def _shifts(outcome: SurvivalOutcome, sample: Sample) -> list[Measurement]:
    """Each group's weighted risks over everyone's, unless none is far enough from 1 to test."""
    model, everyone = outcome.model, outcome.cohort.model
    if not model.probability or model.score is None or everyone.score is None:
        return []
    assert sample.cohort
    stayed, at_start = model.risk_at(model.score), everyone.risk_at(everyone.score)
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
    measurements = []
    for grouping, whole in pairs:
        design = sample.design.within(grouping.attribute)
        assert isinstance(design, CensoredDesign)
        groups = whole.under(sample.cohort.design)
        shift = OBSERVED_EXPECTED.named(ratio_of_totals(design.spread(stayed), at_start, *groups))
        ideals = {OBSERVED_EXPECTED.name: 1.0}
        measurements.append(Measurement(grouping, [shift], ideals=ideals, compared=False))
    return measurements
