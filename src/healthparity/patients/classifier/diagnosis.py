"""Why each real gap is there: miscalibration, ranking or base rates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from healthparity.parity.contrasts import Contrast
from healthparity.parity.groups import BY, Keys
from healthparity.parity.verdicts import Gap
from healthparity.patients.classifier.evidence import Evidence
from healthparity.patients.criteria import CALIBRATED
from healthparity.patients.outcomes.binary import one_metric
from healthparity.patients.predictions import Predictions
from healthparity.stats.calibration import recalibrated

Cause: TypeAlias = Literal["miscalibration", "ranking", "base-rate", "unclear"]
# With right risks and one threshold, the way each rate goes in a group at higher risk.
_WITH_PREVALENCE = {"sensitivity": 1, "specificity": -1, "selection_rate": 1, "ppv": 1}
# Observed over expected within this factor of 1 is not worth telling.
ABOUT_RIGHT = 1.1
_COLUMNS = {
    **dict.fromkeys(("attribute", "group", "reference", "metric"), pl.String),
    **dict.fromkeys(("gap", "gap_recalibrated", "low", "high"), pl.Float64),
    "cause": pl.String,
}


def people_of(keys: Keys, attribute: str) -> tuple[object, ...]:
    """What tells one set of people from another. Models of one outcome share theirs."""
    return keys.get("outcome"), keys.get(BY), attribute


@dataclass(frozen=True)
class Tests:
    """What is shown of one group against its reference, apart from the gap to be explained.

    Attributes:
        auc: The gap in AUC.
        prevalence: The gap in prevalence.
        equal_scores: The ratio of their risks at equal scores near the threshold.
        truth: The risks of both against the truth, or nothing if the score is no risk.
    """

    auc: Gap
    prevalence: Gap
    equal_scores: Gap
    truth: Sequence[Gap]

    @property
    def sound(self) -> bool:
        """Whether the level of both groups' risks is shown to be right, with no sign of a fault.

        A score that is no risk must be shown to mean the same in both.
        """
        levels = [gap for gap in self.truth if gap.metric == "observed_expected"]
        right = all(gap.verdict == "within" for gap in levels or [self.equal_scores])
        return right and not any(gap.of_concern for gap in (self.auc, *self.truth))

    @property
    def level_off(self) -> bool:
        """Whether either group's observed over expected is shown to be off by enough to tell."""
        levels = (gap for gap in self.truth if gap.metric == "observed_expected" and gap.real)
        return any(not 1 / ABOUT_RIGHT < (gap.estimate or 0) < ABOUT_RIGHT for gap in levels)

    @property
    def risks_wrong(self) -> bool:
        """Whether either group's risks are shown to be."""
        return any(gap.verdict == "exceeds" for gap in self.truth)


@dataclass(frozen=True)
class Diagnosis:
    """One gap's cause, with the evidence for it."""

    gap: Gap
    cause: Cause
    after: Contrast | None
    evidence: Evidence
    tests: Tests

    @property
    def no_fault(self) -> bool:
        """Whether nothing is broken. A gap from base rates can stand beside a fault."""
        return self.cause == "base-rate" and self.tests.sound

    @property
    def harm(self) -> str:
        """The rate that tells the harm: false alarms if risk is only ever overstated."""
        ratios = [
            gap.estimate or 1 for gap in self.tests.truth if gap.metric == "observed_expected"
        ]
        overstated = self.cause == "miscalibration" and max(ratios, default=2) < ABOUT_RIGHT
        return "specificity" if overstated else "sensitivity"

    @property
    def partly_base_rates(self) -> bool:
        """Whether prevalence would keep most of the gap open after recalibrating."""
        left, whole = self.after and self.after.estimate, self.gap.estimate
        return self.goes_with_prevalence and bool(left and whole and left / whole >= 0.5)

    @property
    def goes_with_prevalence(self) -> bool:
        """Whether the groups differ in prevalence in the way that would open this gap."""
        return _goes_with_prevalence(self.gap, self.tests)


def diagnose(gap: Gap, evidence: Evidence, tests: Tests) -> Diagnosis:
    """A cause is named only on evidence for it, and never for want of evidence of another."""
    after = evidence.after_recalibration(gap)
    return Diagnosis(gap, _cause(gap, after, evidence, tests), after, evidence, tests)


def _cause(gap: Gap, after: Contrast | None, evidence: Evidence, tests: Tests) -> Cause:
    if gap.metric == "auc":
        return "ranking"
    if gap.metric in CALIBRATED:
        return "miscalibration"
    if after is None or after.estimate is None or not gap.estimate:
        return "unclear"
    way, half = np.sign(gap.estimate), abs(gap.estimate) / 2
    matters = min(gap.margin_high, half)
    by_ranking = way * evidence.beyond_any_cut_off(gap)
    # Wrong risks can also hide part of a gap, and are then not its cause.
    by_risks = way * (gap.estimate - after.estimate)
    # Risks that are wrong for both groups alike move a gap only as a new threshold would.
    wrong_alike = tests.risks_wrong and tests.equal_scores.verdict == "within"
    # The gap has been shown already, so its explanation makes no second allowance for many tests.
    unlike = tests.equal_scores.side != 0 and not wrong_alike
    # Noise in one group's scores makes its risks wrong too, and recalibrating would not help.
    if tests.auc.real and by_ranking >= half:
        return "ranking"
    if (unlike and by_risks >= matters) or (wrong_alike and by_risks >= half):
        return "miscalibration"
    if tests.auc.of_concern and by_ranking >= matters:
        return "ranking"
    if not _goes_with_prevalence(gap, tests) or after.side != gap.side or by_ranking >= half:
        return "unclear"
    if tests.truth and not wrong_alike:
        by_risks = max(by_risks, way * (gap.estimate - _with_right_risks(gap, evidence)))
    # A curve of any shape is noisy, so a small move counts only with other evidence.
    return "base-rate" if wrong_alike or by_risks < (matters if unlike else half) else "unclear"


def _goes_with_prevalence(gap: Gap, tests: Tests) -> bool:
    way = gap.side * _WITH_PREVALENCE.get(gap.metric, 0)
    return tests.prevalence.real and tests.prevalence.side == way


def _with_right_risks(gap: Gap, evidence: Evidence) -> float:
    """The gap under a curve of any shape: risks can be wrong only just around the threshold."""
    grouping, scores = evidence.measured.grouping, evidence.scores
    rows, pair = grouping.beside_reference(grouping.names.index(gap.group))
    model, case, design = evidence.model.take(rows), scores.case[rows], scores.design.take(rows)
    assert model.score is not None and model.threshold is not None
    cut, flagged = model.risk_at(np.array(model.threshold)), np.zeros(len(rows), dtype=bool)
    for side in (pair.codes == 0, pair.codes == 1):
        weights = design.take(side).weights
        flagged[side] = recalibrated(model.score[side], case[side], weights) >= cut
    right = Predictions("recalibrated", flagged=flagged)
    theirs, ours = one_metric(gap.metric, right, case, pair, design).estimate
    return float(ours - theirs)


def diagnosis_table(diagnoses: Iterable[Diagnosis], keys: Sequence[str]) -> pl.DataFrame:
    """A row for each real gap. `low` and `high` are those of the gap after recalibrating."""
    rows = [
        {
            **gap.keys,
            **{name: getattr(gap, name) for name in ("attribute", "group", "reference", "metric")},
            "gap": gap.estimate,
            "gap_recalibrated": after and after.estimate,
            "low": after and after.low,
            "high": after and after.high,
            "cause": one.cause,
        }
        for one in diagnoses
        for gap, after in [(one.gap, one.after)]
    ]
    return pl.DataFrame(rows, {**dict.fromkeys(keys, pl.String), **_COLUMNS})
