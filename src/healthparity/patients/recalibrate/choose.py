"""The remedies side by side on rows that they did not see, and the simplest that is as good."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from healthparity.parity.groups import FEWEST
from healthparity.parity.measurement import tidy
from healthparity.parity.recommendation import NONE
from healthparity.patients.recalibrate.fit import Fitter, edge_of, remedies_for
from healthparity.patients.sample import Sample
from healthparity.patients.splits import Splitter, split_seeds
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Estimates
from healthparity.stats.means import mean_level

_FOLDS, _REPEATS = 5, 5
# Two remedies are alike unless some group's risks differ, on average, by this share of their mean.
_LEAST_CHANGE = 0.05


@dataclass(frozen=True)
class Candidates:
    """Each remedy's risks for people whom it did not see.

    Attributes:
        case: For each person.
        sample: Who they are.
        threshold: On the risk.
        risks: By remedy, the simplest first. Each is the mean over the repeats.
        fold_losses: By remedy, the total log loss in each fold of each repeat.
    """

    case: Bools
    sample: Sample
    threshold: float | None
    risks: Mapping[str, Floats]
    fold_losses: Mapping[str, Floats]

    @classmethod
    def of(
        cls, risk: Floats, fitter: Fitter, sample: Sample, threshold: float | None, seed: int
    ) -> "Candidates":
        """By repeated cross-validation, in which a cluster stays whole."""
        case, remedies, edge = fitter.case, remedies_for(sample), edge_of(risk)
        splitter, seeds = (
            Splitter.of(risk, case, sample.groupings, sample.design),
            split_seeds(seed, len(case), _REPEATS, 1),
        )
        risks = {NONE: risk, **{name: np.zeros(len(case)) for name in remedies}}
        losses: dict[str, list[float]] = {name: [] for name in risks}
        for one in seeds:
            folds = splitter.folds(_FOLDS, one)
            _require_enough(case, folds.max())
            new = {name: fitter.cross_fitted(len(needs), folds) for name, needs in remedies.items()}
            for name, own in new.items():
                risks[name] += own / len(seeds)
            for name, own in {NONE: risk, **new}.items():
                loss = _log_loss(own, case, edge)
                losses[name] += sample.design.totals(folds, folds.max() + 1, loss).tolist()
        return cls(
            case, sample, threshold, risks, {name: np.array(own) for name, own in losses.items()}
        )

    def simplest_as_good(self) -> str:
        """The first remedy that no other beats, of those that beat no change and do no harm."""
        helpful = [
            name
            for name in self.risks
            if self.beats(name, NONE) and not self.lowers_net_benefit(name)
        ]
        unbeaten = (name for name in helpful if not any(self.beats(one, name) for one in helpful))
        return next(unbeaten, NONE)

    def beats(self, remedy: str, other: str) -> bool:
        """By the one-standard-error rule (Breiman et al., 1984), and by enough to matter."""
        if remedy == other:
            return False
        change = self._mean(self._losses[remedy] - self._losses[other])
        return bool(change.estimate[0] + change.sampling.se[0] < 0) and self._differ(remedy, other)

    def lowers_net_benefit(self, remedy: str) -> bool:
        """A line can fit better over all, and worse where the decisions are made."""
        change = self._benefit_change(remedy)
        return change is not None and bool(change.high[0] < 0)

    def better(self, remedy: str) -> int:
        """In how many folds its log loss is lower than with no change."""
        return int((self.fold_losses[remedy] < self.fold_losses[NONE]).sum())

    @property
    def n_splits(self) -> int:
        """The folds of all the repeats."""
        return len(self.fold_losses[NONE])

    def table(self) -> pl.DataFrame:
        """The table `steadiness`."""
        rows = []
        for remedy in self.risks:
            row: dict[str, object] = {"remedy": remedy, "splits": self.n_splits}
            row["log_loss"] = self._mean(self._losses[remedy]).estimate[0]
            row["needs_group"] = bool(remedies_for(self.sample).get(remedy))
            if remedy != NONE:
                row["better"] = self.better(remedy)
                row |= _columns("log_loss", self._mean(self._losses[remedy] - self._losses[NONE]))
                row |= _columns("net_benefit", self._benefit_change(remedy))
            rows.append(row)
        figures = ["log_loss", *_columns("log_loss", None), *_columns("net_benefit", None)]
        counts = {"splits": pl.Int64, "better": pl.Int64, "needs_group": pl.Boolean}
        return tidy(rows, counts | dict.fromkeys(figures, pl.Float64))

    def _differ(self, remedy: str, other: str) -> bool:
        moved, design = np.abs(self.risks[remedy] - self.risks[other]), self.sample.design
        for grouping in self.sample.groupings:
            groups = (grouping.codes, grouping.n_groups)
            share = ratio(
                design.totals(*groups, moved), design.totals(*groups, self.risks[other]), 0
            )
            if (share[~grouping.withheld] >= _LEAST_CHANGE).any():
                return True
        return False

    @cached_property
    def _losses(self) -> dict[str, Floats]:
        edge = edge_of(self.risks[NONE])
        return {name: _log_loss(risk, self.case, edge) for name, risk in self.risks.items()}

    def _benefit_change(self, remedy: str) -> Estimates | None:
        if (threshold := self.threshold) is None:
            return None
        worth = np.where(self.case, 1, -threshold / (1 - threshold))
        after, before = (self.risks[name] >= threshold for name in (remedy, NONE))
        return self._mean(worth * after - worth * before)

    def _mean(self, values: Floats) -> Estimates:
        return mean_level(values, np.zeros(len(values), dtype=np.int16), 1, self.sample.design)


def _log_loss(risk: Floats, case: Bools, edge: float) -> Floats:
    return np.asarray(-np.log(np.clip(np.where(case, risk, 1 - risk), edge, 1 - edge)))


def _columns(name: str, change: Estimates | None) -> dict[str, float | None]:
    values: Sequence[float | None] = [None] * 3
    if change is not None:
        values = [change.estimate[0], change.low[0], change.high[0]]
    return dict(zip((f"{name}_change", f"{name}_low", f"{name}_high"), values, strict=True))


def _require_enough(case: Bools, last_fold: int) -> None:
    cases, others = int(case.sum()), int((~case).sum())
    if min(cases, others) < 2 * FEWEST or last_fold < _FOLDS - 1:
        raise InputError(
            f"Recalibrating needs {2 * FEWEST} cases and {2 * FEWEST} non-cases, in at least "
            f"{_FOLDS} clusters if there are any. There are {cases:,} and {others:,}.",
            "Add data.",
        )
