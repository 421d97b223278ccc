"""An event by a horizon, where some people's follow-up ends before then."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.groups import Grouping
from healthparity.parity.metrics.decisions import SELECTION_RATE
from healthparity.parity.metrics.scores import OBSERVED_EXPECTED, RISK_METRICS
from healthparity.patients.curves import incidence
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.outcomes.interface import Measured
from healthparity.patients.predictions import Predictions
from healthparity.runtime.arrays import Bools, Floats
from healthparity.stats.censoring import CensoredDesign
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates
from healthparity.stats.ranking import Ranking


@dataclass(frozen=True)
class Cohort:
    """Everyone, censored or not, in the order that a `CensoredDesign` has them."""

    case: Bools
    time: Floats
    horizon: float
    model: Predictions


@dataclass(frozen=True, kw_only=True)
class SurvivalOutcome(BinaryOutcome):
    """The people whose fate is known, whose design does the rest.

    What needs no outcome is taken from the whole cohort: who is flagged, and the cases expected.
    """

    cohort: Cohort

    def measure(self, groupings: Sequence[Grouping], design: Design) -> Iterator[Measured]:
        """With each group's cumulative incidence up to the horizon."""
        assert isinstance(design, CensoredDesign)
        cases = np.flatnonzero(self.case)
        times = self.cohort.time.take(design.rows.take(cases))
        curves = incidence(cases, times, self.cohort.horizon, groupings, design)
        for measured, curve in zip(super().measure(groupings, design), curves, strict=True):
            yield replace(measured, tables={**measured.tables, "incidence": curve})

    def _of_risks(self, risks: Ranking) -> list[Estimates]:
        _, case, codes, n_groups, design = own = risks.as_rows()
        assert isinstance(design, CensoredDesign) and self.cohort.model.score is not None
        rows, groups = design.whole_groups(codes, n_groups)
        expected = self.cohort.model.risk_at(self.cohort.model.score[rows])
        cases = np.flatnonzero(case)
        seen = design.take(cases).spread(np.ones(len(cases)))[rows]
        return [
            OBSERVED_EXPECTED.estimate(expected, self.cohort.case[rows], *groups, seen)
            if one is OBSERVED_EXPECTED
            else one.estimate(*own)
            for one in RISK_METRICS
        ]

    def _of_decisions(self, grouping: Grouping, design: Design) -> list[Estimates]:
        estimates, own = super()._of_decisions(grouping, design), design.within(grouping.attribute)
        if (flagged := self.cohort.model.flagged) is None:
            return estimates
        assert isinstance(own, CensoredDesign)
        rows, groups = own.whole_groups(grouping.codes, grouping.n_groups)
        share = SELECTION_RATE.estimate(Confusion.of(flagged[rows], flagged[rows], *groups))
        return [share if one.metric == share.metric else one for one in estimates]
