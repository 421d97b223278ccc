"""For whom a model is worst, and on which side its forecasts err."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.parity.contrasts import Contrast
from healthparity.parity.groups import BY, Keys
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.forecasts import RELATIVE_LOSS, TYPICAL_RELATIVE_LOSS
from healthparity.parity.pairs import between, highest_over_lowest, testable
from healthparity.parity.verdicts import Gap, Margins
from healthparity.parity.wording.rounding import ratio_text
from healthparity.regions.forecasts.hub import Series
from healthparity.regions.forecasts.measures import LOSSES, Scores
from healthparity.regions.wording import regions_of
from healthparity.runtime.arrays import Floats

TOO_HIGH, TOO_LOW, BOTH_SIDES = "too high", "too low", "both"
# The share of the misses, by size and by number, that must be on one side for it to be named.
_MOSTLY, _MORE_OFTEN = 0.6, 0.55


class Figures:
    """Each group's estimates, to look up by what they are about."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self._about: dict[tuple[object, ...], list[Measurement]] = {}
        for one in measurements:
            if one.listed:
                self._about.setdefault((*one.keys.values(), one.grouping.attribute), []).append(one)

    def of(self, keys: Keys, attribute: str, group: str) -> dict[str, float]:
        """By metric."""
        return {
            values.metric: float(values.estimate[one.grouping.names.index(group)])
            for one in self._about.get((*keys.values(), attribute), ())
            for values in one.estimates
            if group in one.grouping.names
        }

    def beside(self, gap: Contrast, metric: str) -> Contrast | None:
        """The same two groups' gap in another metric, if it has a figure."""
        for one in self._about.get((*gap.keys.values(), gap.attribute), ()):
            names = one.grouping.names
            for values in one.estimates:
                if values.metric == metric and {gap.group, gap.reference} <= {*names}:
                    pair = np.array([names.index(gap.reference), names.index(gap.group)])
                    found = between(one, values, pair)
                    return found if found and found.estimate else None
        return None

    def side(self, scores: Scores, keys: Keys, attribute: str, group: str) -> str | None:
        """Which way a group's forecasts mostly miss, if they have a direction."""
        means = self.of(keys, attribute, group)
        if "overprediction" in means:
            over, under = means["overprediction"], means["underprediction"]
        elif "bias" in means:
            over, under = means["mae"] + means["bias"], means["mae"] - means["bias"]
        else:
            return None
        if not over + under > 0:
            return None
        # Counts are skewed, so even a calibrated model's larger misses are on one side.
        errors = _errors_in(scores, keys, attribute, group)
        agreeing = np.count_nonzero(errors * (over - under) > 0)
        if max(over, under) < _MOSTLY * (over + under) or agreeing < _MORE_OFTEN * len(errors):
            return BOTH_SIDES
        return TOO_HIGH if over > under else TOO_LOW


def _errors_in(scores: Scores, keys: Keys, attribute: str, group: str) -> Floats:
    """Those of a group's medians that missed, in the level of `--by` that the keys name."""
    cohort = scores.everywhere
    grouping = next(one for one in cohort.with_overall if one.attribute == attribute)
    inside = grouping.codes == grouping.names.index(group)
    if cohort.by and BY in keys:
        inside &= cohort.by.codes == cohort.by.names.index(keys[BY])
    missed = scores.forecasts.select("row", "error").filter(pl.col("error") != 0)
    return np.asarray(missed["error"].to_numpy()[inside[missed["row"].to_numpy()]])


@dataclass(frozen=True)
class Few:
    """A group with too few regions to test, whose error is well above that of any that is."""

    attribute: str
    group: str
    regions: int
    times: float

    @property
    def sentence(self) -> str:
        """To follow "is highest in"."""
        return (
            f"the {self.regions:,} {regions_of(self.attribute, self.group)}, too few for a "
            f"verdict: {ratio_text(self.times)} times that of any larger group"
        )


@dataclass(frozen=True)
class Worst:
    """A model's group with the highest error, against the one with the lowest."""

    gap: Gap
    side: str | None
    # Whether the gap is shown to remain relative to the baseline, if there is one.
    own_doing: bool | None
    few: Few | None = None


def worst_of(scores: Scores, measured: Sequence[Measurement], figures: Figures) -> Worst | None:
    """From one model's measurements over all horizons. None if no two groups can be compared."""
    everywhere = [one for one in measured if BY not in one.keys]
    judged = {name for one in everywhere for name in one.judged}
    losses = [name for name in (TYPICAL_RELATIVE_LOSS.name, *LOSSES) if name in judged]
    if not losses or not (gap := highest_over_lowest(everywhere, losses[0])) or not gap.estimate:
        return None
    skill = figures.beside(gap, RELATIVE_LOSS.name) if gap.metric in LOSSES else None
    own_doing = skill.side > 0 if skill else None
    return Worst(
        gap,
        figures.side(scores, gap.keys, gap.attribute, gap.group),
        own_doing,
        _few(everywhere, losses[0]),
    )


def _few(measured: Sequence[Measurement], loss: str) -> Few | None:
    found = []
    for one, values in ((m, v) for m in measured for v in m.estimates if v.metric == loss):
        large = testable(one, values)
        if loss in LOSSES and len(large) and (most := values.estimate[large].max()) > 0:
            # Its interval must clear the others, so that one region's bad luck is not told.
            for group in np.flatnonzero(values.low > most).tolist():
                names = one.grouping.attribute, one.grouping.names[group]
                found.append(Few(*names, int(values.n[group]), values.estimate[group] / most))
    return max(
        (one for one in found if one.times > Margins.ratio), key=lambda one: one.times, default=None
    )


def worst_among(series: Sequence[Scores], worst: Mapping[Series, Worst]) -> Worst | None:
    """Of one model's geographies, the one whose gap is surest to be wide."""
    found = (worst[scores.series] for scores in series if scores.series in worst)
    return max(found, key=lambda one: one.gap.low or 0, default=None)
