"""How a way of deciding does on rows that did not make it, over repeated splits."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from healthparity.parity.contrasts import contrasts
from healthparity.parity.groups import FEWEST, Grouping
from healthparity.parity.measurement import Measurement, tidy
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import RATES
from healthparity.parity.verdicts import real_gaps
from healthparity.patients.criteria import CRITERIA
from healthparity.patients.thresholds.cost import errors_moved
from healthparity.patients.thresholds.search import Goal
from healthparity.runtime.arrays import Bools
from healthparity.stats.confusion import EVERYONE, FN, FP, Confusion, cell_of
from healthparity.stats.design import Design, ratio

# A gap is narrower only if it is so by a point.
_LEAST_NARROWING = 0.01
# The most sensitivity or balanced accuracy that a remedy may give up, over everyone.
_MOST_LOST = 0.05


@dataclass(frozen=True)
class Trial:
    """One set of decisions on held-out rows. The errors are shares of all the people."""

    gap: float
    sensitivity: float
    specificity: float
    missed: float
    false_alarms: float
    prevalence: float

    @classmethod
    def of(
        cls, flagged: Bools, case: Bools, grouping: Grouping, design: Design, criterion: str
    ) -> "Trial":
        """The gap is the widest from the reference, of groups with enough cases and non-cases."""
        cells, size = grouping.codes * 4 + cell_of(case, flagged), 4 * grouping.n_groups
        counts = np.bincount(cells, minlength=size).reshape(-1, 2, 2).sum(axis=2)
        enough = (counts.min(axis=1) >= FEWEST) & ~grouping.withheld
        totals = design.totals(cells, size).reshape(-1, 4)
        totals = np.vstack([totals, totals.sum(axis=0)])
        rates = {name: ratio(totals @ one.top, totals @ one.bottom) for name, one in RATES.items()}
        gaps = [
            abs(rates[name][group] - rates[name][grouping.reference])
            for name in CRITERIA[criterion]
            for group in grouping.named
            if group != grouping.reference and enough[group] and enough[grouping.reference]
        ]
        errors = (ratio(totals @ cell, totals @ EVERYONE) for cell in (FN, FP))
        overall = (rates["sensitivity"], rates["specificity"], *errors, rates["prevalence"])
        return cls(float(np.max(gaps or np.nan)), *(float(one[-1]) for one in overall))

    @classmethod
    def mean(cls, trials: Sequence["Trial"]) -> "Trial":
        """Each figure's mean, over the trials that have it."""
        values = np.array([astuple(trial) for trial in trials])
        return cls(*ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0)).tolist())

    @property
    def balanced_accuracy(self) -> float:
        """The mean of sensitivity and specificity."""
        return (self.sensitivity + self.specificity) / 2

    def errors_since(self, start: "Trial") -> str:
        """The change in each kind of error, in words."""
        return errors_moved(self.missed - start.missed, self.false_alarms - start.false_alarms)

    def narrower_than(self, other: "Trial") -> bool:
        """Never, if either gap could not be measured."""
        return self.gap <= other.gap - _LEAST_NARROWING

    def affordable(self, start: "Trial", goal: Goal) -> bool:
        """A stated cost or least sensitivity says how many missed cases the user will bear."""
        missed, false_alarms = self.missed - start.missed, self.false_alarms - start.false_alarms
        if goal.miss_cost is not None and goal.miss_cost * missed + false_alarms <= 0:
            return True
        if (risk := goal.risk_threshold) and goal.miss_cost is None and not goal.min_sensitivity:
            net_loss = missed + false_alarms * risk / (1 - risk)
            if net_loss > _MOST_LOST * start.prevalence:
                return False
        if start.sensitivity - self.sensitivity > _MOST_LOST and not goal.min_sensitivity:
            return False
        return start.balanced_accuracy - self.balanced_accuracy <= _MOST_LOST

    def improves_on(self, start: "Trial", goal: Goal) -> bool:
        """Whether it has a narrower gap at a fair price."""
        return self.narrower_than(start) and self.affordable(start, goal)


@dataclass(frozen=True)
class Trials:
    """For each split, a trial of each remedy that could be made there.

    Attributes:
        splits: The first is the split whose remedies are saved.
        start: The name of changing nothing.
        goal: What the user has said of the price.
    """

    splits: Sequence[Mapping[str, Trial]]
    start: str
    goal: Goal

    def mean(self, remedy: str) -> Trial:
        """Over the splits."""
        return Trial.mean([split[remedy] for split in self.splits if remedy in split])

    def narrower(self, remedy: str, than: str) -> int:
        """In how many splits."""
        pairs = (split for split in self.splits if remedy in split and than in split)
        return sum(split[remedy].narrower_than(split[than]) for split in pairs)

    def better(self, remedy: str) -> int:
        """In how many splits it improves on changing nothing."""
        made = (split for split in self.splits if remedy in split)
        return sum(split[remedy].improves_on(split[self.start], self.goal) for split in made)

    def table(self, key: str) -> pl.DataFrame:
        """The table `steadiness`, with the remedies' names under `key`."""
        rows = []
        for remedy in self.splits[0]:
            gaps, mean = (
                [one[remedy].gap for one in self.splits if remedy in one],
                self.mean(remedy),
            )
            rows.append(
                {
                    key: remedy,
                    "splits": len(gaps),
                    "narrower": None if remedy == self.start else self.narrower(remedy, self.start),
                    "better": None if remedy == self.start else self.better(remedy),
                    "gap": mean.gap,
                    "gap_lowest": np.fmin.reduce(gaps),
                    "gap_highest": np.fmax.reduce(gaps),
                    "sensitivity": mean.sensitivity,
                    "specificity": mean.specificity,
                }
            )
        figures = ("gap", "gap_lowest", "gap_highest", "sensitivity", "specificity")
        return tidy(
            rows,
            {
                **dict.fromkeys(("splits", "narrower", "better"), pl.Int64),
                **dict.fromkeys(figures, pl.Float64),
            },
        )


def has_gap_to_mend(
    flagged: Bools, case: Bools, grouping: Grouping, design: Design, criterion: str, margin: float
) -> bool:
    """Whether some group's gap is more than chance, and is estimated to be beyond the margin."""
    confusion = Confusion.of(case, flagged, *grouping.under(design))
    estimates = [metric(name).estimate(confusion) for name in CRITERIA[criterion]]
    made = contrasts([Measurement(grouping, estimates, CRITERIA[criterion])])
    return any(abs(gap.estimate or 0) > margin for gap in real_gaps(made))
