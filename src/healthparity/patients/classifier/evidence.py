"""What one score's groups would look like with right risks, or with another cut-off."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from healthparity.parity.contrasts import Contrast, contrasts
from healthparity.parity.groups import BY, OVERALL
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import RATES
from healthparity.parity.metrics.scores import OBSERVED_EXPECTED
from healthparity.parity.verdicts import Gap
from healthparity.patients.outcomes.binary import BinaryOutcome, one_metric
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.splits import Splitter
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.binned_scores import BinnedScores, roc_points
from healthparity.stats.blocks import counted
from healthparity.stats.confusion import FN, FP, TN, TP, Confusion
from healthparity.stats.recalibration import log_odds, wants_logs

# With this many cases and non-cases in every group, a line cannot overfit and needs no folds.
_FOLDS, _PLENTY = 5, 1000
# Risks of exactly 0 and 1 have no log odds. They only need to land in the outer bins.
_SUREST = 1e-12


@dataclass(frozen=True)
class Evidence:
    """For one score and one attribute, in one level of `--by`.

    Attributes:
        measured: The audit's own measurement of these groups.
        overall: Its measurement of them all together.
        model: The scores of these people.
        scores: The same, in bins.
    """

    measured: Measurement
    overall: Measurement
    model: Predictions
    scores: BinnedScores

    @classmethod
    def each(
        cls, measurements: list[Measurement], outcome: BinaryOutcome, sample: Sample
    ) -> Iterator["Evidence"]:
        """One for each of a score's measurements whose gaps are judged."""
        for level in sample.judged_levels():
            own, design = outcome.take(level.rows), sample.design.take(level.rows)
            if own.model.score is None or not len(own.case):
                continue
            x, cut = own.model.score, own.model.threshold
            if own.model.probability:
                x = log_odds(own.model.risk_at(x), _SUREST)
                if cut is not None:
                    cut = float(log_odds(own.model.risk_at(np.array(cut)), _SUREST))
            elif wants_logs(given := own.model.as_given(x)):
                x = own.model.as_given(np.log(given))
                if cut is not None:
                    logged = np.log(own.model.as_given(np.array(cut)).clip(_SUREST))
                    cut = float(own.model.as_given(logged))
            scores = BinnedScores.of(x, cut, own.case, design)
            here = [one for one in measurements if one.keys.get(BY) == level.keys.get(BY)]
            (overall,) = (one for one in here if one.grouping.attribute == OVERALL)
            for one in (one for one in here if one is not overall):
                within = replace(scores, design=design.within(one.grouping.attribute))
                yield cls(one, overall, own.model, within)

    def about(self, gap: Contrast) -> bool:
        """Whether a gap is between two of these groups."""
        return (gap.keys, gap.attribute) == (self.measured.keys, self.measured.grouping.attribute)

    def risk_at_equal_scores(self) -> Measurement:
        """The test of whether a score near the threshold means the same risk in each group."""
        grouping = self.measured.grouping
        found = self.scores.risk_near_threshold(grouping.codes, grouping.n_groups)
        estimates = [OBSERVED_EXPECTED.named(found)]
        return Measurement(grouping, estimates, [OBSERVED_EXPECTED.name], self.measured.keys)

    def value(self, metric: str, group: str) -> float:
        """A figure that the audit has measured."""
        (found,) = (one for one in self.measured.estimates if one.metric == metric)
        return float(found.estimate[self.measured.grouping.names.index(group)])

    def after_recalibration(self, gap: Gap) -> Contrast | None:
        """The same gap once each group's risks are right. A rate needs one threshold for all."""
        if gap.metric == "auc":
            return gap
        if gap.metric in RATES and self.model.threshold is None:
            return None
        grouping, scores = self.measured.grouping, self.scores
        if gap.metric not in self._after:
            found = (
                metric(gap.metric).estimate(self._confusion)
                if gap.metric in RATES
                else one_metric(
                    gap.metric, self._recalibrated, scores.case, grouping, scores.design
                )
            )
            made = contrasts([Measurement(grouping, [found])])
            self._after[gap.metric] = {one.group: one for one in made}
        return self._after[gap.metric][gap.group]

    def rates_after_recalibration(self, group: str | None = None) -> tuple[float, float]:
        """The sensitivity and specificity of a group, or of everyone."""
        totals = self._confusion.totals
        cells = totals[self._place(group)] if group else totals.sum(axis=0)
        return float(cells @ TP / (cells @ (TP + FN))), float(cells @ TN / (cells @ (TN + FP)))

    def specificity_at(self, group: str, sensitivity: float) -> float:
        """The group's specificity at the cut-off that finds this share of its cases."""
        others, cases = roc_points(self._totals[self._place(group)])
        return 1 - float(np.interp(sensitivity, cases, others))

    def beyond_any_cut_off(self, gap: Gap) -> float:
        """The part of a gap in a rate that ranking alone would open.

        The group gets the reference's prevalence, and the cut-off that matches its other rate.
        """
        sensitivity, specificity, share = (
            self.value(name, gap.reference) for name in ("sensitivity", "specificity", "prevalence")
        )
        if gap.metric == "sensitivity":
            others, cases = roc_points(self._totals[self._place(gap.group)])
            sensitivity = float(np.interp(1 - specificity, others, cases))
        else:
            specificity = self.specificity_at(gap.group, sensitivity)
        cells = share * (sensitivity * TP + (1 - sensitivity) * FN)
        cells += (1 - share) * (specificity * TN + (1 - specificity) * FP)
        top, bottom = (float(cells @ side) for side in RATES[gap.metric][:2])
        return top / bottom - self.value(gap.metric, gap.reference) if bottom else 0

    def _place(self, group: str) -> int:
        return self.measured.grouping.names.index(group)

    @cached_property
    def _after(self) -> dict[str, dict[str, Contrast]]:
        return {}

    @cached_property
    def _totals(self) -> Floats:
        return self.scores.totals(self.measured.grouping.codes, self.measured.grouping.n_groups)

    @cached_property
    def _confusion(self) -> Confusion:
        grouping, flagged = self.measured.grouping, self._recalibrated.flagged
        assert flagged is not None
        return Confusion.of(
            self.scores.case, flagged, grouping.codes, grouping.n_groups, self.scores.design
        )

    @cached_property
    def _recalibrated(self) -> Predictions:
        """A threshold that is no risk becomes the risk that it means over everyone."""
        grouping, scores, model = self.measured.grouping, self.scores, self.model
        fewest = counted(grouping.codes * 2 + scores.case, 2 * grouping.n_groups)
        fold: Ints = np.zeros(len(scores.case), dtype=np.int8)
        if fewest.min() < _PLENTY:
            # Drawn by bin, so that a score's last digits do not change them.
            splitter = Splitter.of(scores.bins * 1.0, scores.case, [grouping], scores.design)
            fold = splitter.folds(_FOLDS, 0)
        risk = scores.recalibrated(grouping.codes, grouping.n_groups, fold)
        if model.probability and model.threshold is not None:
            cut = float(model.risk_at(np.array(model.threshold)))
        else:
            cut = float(expit(scores.log_odds_at_threshold()))
        return Predictions(model.name, risk, cut, risk >= cut, probability=True)
