"""Which remedy for a gap in decisions is worth its price, if any is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from healthparity.parity.recommendation import NONE, Recommendation
from healthparity.parity.wording.rounding import points
from healthparity.patients.thresholds.trials import Trial, Trials
from healthparity.runtime.errors import listing

# The share of the splits in which a remedy must be better.
_STEADY = 0.8


@dataclass(frozen=True)
class Comparison:
    """Remedies against changing nothing.

    Attributes:
        trials: How each did.
        remedies: Each in words, the simplest first.
        attribute: Whose gaps they are to narrow.
        margin: A gap that needs no further narrowing.
    """

    trials: Trials
    remedies: Mapping[str, str]
    attribute: str
    margin: float

    def recommend(self, *, gap_to_mend: bool, keep: str, adopt: str) -> Recommendation:
        """The simplest remedy that steadily narrows a real gap at a fair price.

        The sentence opens with `keep` if there is none, and otherwise with `adopt`.
        """
        if not gap_to_mend:
            lead = (
                f"{keep}: over everyone, its decisions show no gap by {self.attribute} that is "
                "both more than chance and wider than the margin."
            )
            return Recommendation(
                NONE, lead, "With few cases, that does not show that there is none."
            )
        faults = {name: self.fault(name) for name in self.remedies}
        if sound := [name for name, fault in faults.items() if not fault]:
            return self._adopt(self._simplest(sound), adopt)
        lead = (
            f"{keep}: on new rows, no remedy that was tried steadily narrows the gap by "
            f"{self.attribute} at a fair price."
        )
        splits = len(self.trials.splits)
        for name in (name for name in faults if self.trials.better(name) >= _STEADY * splits):
            lead = (
                f"{keep} for now: {self.remedies[name]} narrows the gap by {self.attribute} at a "
                f"fair price in {self.trials.better(name)} of {splits} splits, but not in the one "
                "that would be saved, so it is a close call."
            )
        each = (f"With {self.remedies[name]}, {fault}." for name, fault in faults.items())
        return Recommendation(NONE, lead, " ".join(each))

    def forced(self, why: str) -> Recommendation:
        """The better remedy, where changing nothing is ruled out."""
        return self._adopt(self._simplest(list(self.remedies)), f"{why}, so use")

    def fault(self, remedy: str) -> str:
        """Why it is not to be recommended, or nothing."""
        trials = self.trials
        before, after = trials.splits[0][trials.start], trials.splits[0][remedy]
        if not after.narrower_than(before):
            return f"the widest gap is no narrower on held-out rows, and {_price(before, after)}"
        if not after.affordable(before, trials.goal):
            return f"the price is too high: {_price(before, after)}"
        if trials.better(remedy) < _STEADY * len(trials.splits):
            return (
                f"the widest gap is narrower in {self._count(remedy)}, and at a fair price in only "
                f"{trials.better(remedy)}: on average, "
                f"{_price(trials.mean(trials.start), trials.mean(remedy))}"
            )
        return ""

    def _steadily_narrower(self, remedy: str, than: str) -> bool:
        return self.trials.narrower(remedy, than) >= _STEADY * len(self.trials.splits)

    def _simplest(self, remedies: list[str]) -> str:
        best = remedies[0]
        for remedy in remedies[1:]:
            if self.trials.mean(best).gap > self.margin and self._steadily_narrower(remedy, best):
                best = remedy
        return best

    def _count(self, remedy: str) -> str:
        narrower = self.trials.narrower(remedy, self.trials.start)
        return f"{narrower} of {len(self.trials.splits)} splits"

    def _adopt(self, remedy: str, opening: str) -> Recommendation:
        before, after = (self.trials.splits[0][name] for name in (self.trials.start, remedy))
        errors = after.errors_since(before)
        lead = f"{opening} {self.remedies[remedy]}: on new rows that means {errors}"
        if math.isnan(after.gap) or math.isnan(before.gap):
            return Recommendation(remedy, f"{lead}.", "Too few are held out to measure its gaps.")
        lead += (
            f", and the widest gap by {self.attribute} goes from {points(before.gap)} to "
            f"{points(after.gap)} points."
        )
        rest = (
            f"Made afresh each time, it narrows that gap in {self._count(remedy)}, and leaves "
            f"{points(self.trials.mean(remedy).gap)} points on average."
        )
        return Recommendation(remedy, lead, rest)


def needing(attributes: Sequence[str]) -> str:
    """To follow the name of a remedy that goes by them."""
    return f"(so each decision needs {listing(attributes)})"


def _price(before: Trial, after: Trial) -> str:
    return (
        f"sensitivity goes from {before.sensitivity:.0%} to {after.sensitivity:.0%} and "
        f"specificity from {before.specificity:.0%} to {after.specificity:.0%}"
    )
