"""Scores in narrow bins about a threshold, from which the cause of a gap is worked out quickly."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import mapped, thinned
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates
from healthparity.stats.means import ratio_of_totals
from healthparity.stats.recalibration import Recalibration, fit_recalibration

# In standard deviations of the score: how far the bins reach, and what is near the threshold.
_REACH, _NEAR = 5, 0.5


@dataclass(frozen=True)
class BinnedScores:
    """Each row's outcome, and the bin of its score.

    Attributes:
        case: For each row.
        design: The rows' weights, clusters and strata.
        bins: For each row. The threshold is the edge of a bin.
        x: Each bin's mean score, in standard deviations from the threshold.
    """

    case: Bools
    design: Design
    bins: Ints
    x: Floats

    @classmethod
    def of(cls, x: Floats, threshold: float | None, case: Bools, design: Design) -> "BinnedScores":
        """With no threshold, the bins lie about the median. Far scores join the outer bins."""
        low, median, high = np.quantile(thinned(x), [0.25, 0.5, 0.75])
        centre, scale = median if threshold is None else threshold, (high - low) / 1.349
        scale = scale or x.std() or 1
        z = mapped(lambda own: ((own - centre) / scale).clip(-_REACH, _REACH), x)
        # A bin near the middle of the scores should hold some 50 rows.
        per_deviation = int(np.clip(len(x) / 125, 3, 40))
        middle = _REACH * per_deviation
        bins = mapped(lambda own: np.floor(own * per_deviation) + middle, z, dtype=np.int16)
        size, plain = int(bins.max()) + 1, Design()
        return cls(
            case, design, bins, ratio(plain.totals(bins, size, z), plain.totals(bins, size), 0)
        )

    def totals(self, groups: Ints, n_groups: int) -> Floats:
        """The weight in each group, of non-cases and of cases, in each bin."""
        cells = (groups.astype(np.int32) * 2 + self.case) * len(self.x) + self.bins
        return self.design.totals(cells, n_groups * 2 * len(self.x)).reshape(n_groups, 2, -1)

    def risk_near_threshold(self, groups: Ints, n_groups: int) -> Estimates:
        """Each group's cases, over those that people with the same scores have in all groups.

        That is indirect standardisation (Breslow and Day, 1987), with a normal kernel about the
        threshold. It assumes no shape for the calibration curve, and not that the score is a risk.
        """
        others, cases = self.totals(groups, n_groups).sum(axis=0)
        kernel = np.exp(-((self.x / _NEAR) ** 2) / 2)
        observed = mapped(lambda own, case: kernel.take(own) * case, self.bins, self.case)
        expected = mapped((kernel * ratio(cases, cases + others, 0)).take, self.bins)
        return ratio_of_totals(observed, expected, groups, n_groups, self.design)

    def recalibrated(self, groups: Ints, n_groups: int, folds: Ints) -> Floats:
        """Each row's risk under its group's line, fitted without its fold if it has others."""
        n_folds = int(folds.max()) + 1
        cells = folds.astype(np.int32) * n_groups + groups
        totals = self.totals(cells, n_folds * n_groups).reshape(n_folds, n_groups, 2, -1)
        every = np.repeat(np.arange(n_groups), len(self.x))
        log_odds = [
            self.fit(totals.sum(axis=0) - (own if n_folds > 1 else 0)).log_odds(
                np.tile(self.x, n_groups), [every]
            )
            for own in totals
        ]
        risks = expit(np.ravel(log_odds))
        return mapped(lambda cell, own: risks.take(cell * len(self.x) + own), cells, self.bins)

    def fit(self, totals: Floats) -> Recalibration:
        """A line in `x` for each group of these totals."""
        weight = totals.sum(axis=1)
        groups, bins = np.nonzero(weight > 0)
        # Sampling weights can be of any size, and the prior must be set against people.
        people = weight[groups, bins] * len(self.case) / self._weight
        share = totals[groups, 1, bins] / weight[groups, bins]
        return fit_recalibration(self.x[bins], share, [groups], [len(totals)], people)

    def log_odds_at_threshold(self) -> float:
        """Over everyone. A score of whole points is cut midway between two of its values."""
        totals = self.totals(np.zeros(len(self.case), dtype=np.int8), 1)
        x = self.x[totals.sum(axis=(0, 1)) > 0]
        midway = np.mean([*x[x < 0][-1:], *x[x >= 0][:1]])
        return float(self.fit(totals).log_odds(midway, [np.array(0)]))

    @property
    def _weight(self) -> float:
        return len(self.case) if self.design.weights is None else float(self.design.weights.sum())


def roc_points(totals: Floats) -> tuple[Floats, Floats]:
    """From a group's totals, the shares of non-cases and cases flagged as the cut-off falls."""
    flagged = np.pad(totals[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))
    others, cases = ratio(flagged, flagged[:, -1:])
    return others, cases
