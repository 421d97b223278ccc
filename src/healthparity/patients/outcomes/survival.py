"""An event by a horizon, where some people's follow-up ends before then."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.groups import Grouping
from healthparity.parity.metrics.decisions import SELECTION_RATE
from healthparity.parity.metrics.scores import OBSERVED_EXPECTED
from healthparity.patients.curves import incidence
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.outcomes.interface import Measured
from healthparity.patients.predictions import Predictions
from healthparity.runtime.arrays import Bools, Floats
from healthparity.stats.censoring import CensoredDesign
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates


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

    def _measured_apart(self, grouping: Grouping, design: Design) -> dict[str, Estimates]:
        own, model, found = design.within(grouping.attribute), self.cohort.model, []
        assert isinstance(own, CensoredDesign)
        rows, groups = own.whole_groups(grouping.codes, grouping.n_groups)
        if model.flagged is not None:
            flagged = model.flagged[rows]
            found.append(SELECTION_RATE.estimate(Confusion.of(flagged, flagged, *groups)))
        if model.score is not None and model.probability:
            cases = np.flatnonzero(self.case)
            seen = own.take(cases).spread(np.ones(len(cases)))[rows]
            expected, case = model.risk_at(model.score[rows]), self.cohort.case[rows]
            found.append(OBSERVED_EXPECTED.estimate(expected, case, *groups, seen))
        return {one.metric: one for one in found}
