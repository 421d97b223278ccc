"""For whom a model is worst, and on which side its forecasts err."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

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

TOO_HIGH, TOO_LOW, BOTH_SIDES = "too high", "too low", "both"
# The share of the misses, by size, that must be on one side for it to be named.
_MOSTLY = 0.6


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

    def side(self, keys: Keys, attribute: str, group: str) -> str | None:
        """Which way a group's forecasts mostly miss, if they have a direction."""
        means = self.of(keys, attribute, group)
        misses = []
        if "overprediction" in means:
            misses.append((means["overprediction"], means["underprediction"]))
        # The median must agree: as counts are skewed, sound intervals are overshot by the most.
        if "bias" in means:
            misses.append((means["mae"] + means["bias"], means["mae"] - means["bias"]))
        if not (shares := [over / (over + under) for over, under in misses if over + under > 0]):
            return None
        if min(shares) >= _MOSTLY:
            return TOO_HIGH
        return TOO_LOW if max(shares) <= 1 - _MOSTLY else BOTH_SIDES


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


def worst_of(measured: Sequence[Measurement], figures: Figures) -> Worst | None:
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
        figures.side(gap.keys, gap.attribute, gap.group),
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
