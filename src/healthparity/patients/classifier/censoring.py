"""Whether follow-up ends sooner at some risks, against what the weights for censoring assume."""

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.findings import doubt
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.scores import OBSERVED_EXPECTED
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import parts_of, the_group
from healthparity.patients.outcomes.survival import SurvivalOutcome
from healthparity.patients.sample import Sample
from healthparity.stats.censoring import CensoredDesign
from healthparity.stats.means import ratio_of_totals

# A mean risk that weighting moves by this much could make or hide half of a margin.
_LEAST_SHIFT = 0.1


def censoring_analysis(outcome: SurvivalOutcome, sample: Sample) -> Analysis:
    """If censoring has nothing to do with risk, those who stay have, weighted, everyone's risks."""
    model, everyone, measurements = outcome.model, outcome.cohort.model, []
    if model.probability and model.score is not None and everyone.score is not None:
        for grouping in sample.groupings:
            design = sample.design.within(grouping.attribute)
            assert isinstance(design, CensoredDesign)
            rows, groups = design.whole_groups(grouping.codes, grouping.n_groups)
            stayed = design.spread(model.risk_at(model.score))[rows]
            shift = ratio_of_totals(stayed, everyone.risk_at(everyone.score[rows]), *groups)
            named, ideals = [OBSERVED_EXPECTED.named(shift)], {OBSERVED_EXPECTED.name: 1.0}
            measurements.append(Measurement(grouping, named, ideals=ideals, compared=False))
    family = Family(measurements, margin="none")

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
