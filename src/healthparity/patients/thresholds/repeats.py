"""The rules, chosen afresh on each of several splits."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.parity.groups import FEWEST
from healthparity.parity.recommendation import Recommendation
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.splits import Splitter, split_seeds
from healthparity.patients.thresholds.choose import RULES, Chosen, choose_cutoffs
from healthparity.patients.thresholds.cost import START
from healthparity.patients.thresholds.recommend import Comparison, needing
from healthparity.patients.thresholds.search import Goal
from healthparity.patients.thresholds.trials import Trial, Trials, has_gap_to_mend
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError
from healthparity.stats.design import ratio


@dataclass(frozen=True)
class Split:
    """Each rule's cut-off for each group, and how it did on the held-out rows."""

    cuts: Mapping[str, Floats]
    trials: Mapping[str, Trial]


@dataclass(frozen=True)
class Chooser:
    """All that the choice of rules depends on, but for the split."""

    model: Predictions
    score: Floats
    case: Bools
    sample: Sample
    goal: Goal
    margin: float

    def choose(self, testing: Bools) -> Chosen:
        """On the rows that are not held out."""
        rows = np.flatnonzero(~testing)
        choosing = self.sample.take(rows)
        by = (choosing.groupings[0], choosing.design.weights)
        return choose_cutoffs(self.score[rows], self.case[rows], *by, self.goal, self.margin)

    def splits(self, chosen: Chosen, testing: Bools, holdout: float, seed: int) -> list[Split]:
        """That on which the rules were `chosen`, and then further ones like it."""
        splitter = Splitter.of(self.score, self.case, self.sample.groupings, self.sample.design)
        seeds = split_seeds(seed, len(self.case), 20, 3)[1:]
        further = (self._again(splitter.held_out(holdout, one)) for one in seeds)
        return [self._tried(chosen, testing), *further]

    def _tried(self, chosen: Chosen, testing: Bools) -> Split:
        """The starting rule and the chosen ones."""
        held = np.flatnonzero(testing)
        test, score, case = self.sample.take(held), self.score[held], self.case[held]
        grouping, start = test.groupings[0], chosen.search.plain.cuts
        if self.model.threshold is not None:
            start = np.full(grouping.n_groups, self.model.threshold)
        cuts = {START: start, **{rule: choice.cuts for rule, choice in chosen.rules.items()}}
        trials = {
            rule: Trial.of(
                score >= own[grouping.codes], case, grouping, test.design, self.goal.criterion
            )
            for rule, own in cuts.items()
        }
        return Split(cuts, trials)

    def _again(self, testing: Bools) -> Split:
        """A split on which no rule can be chosen is empty, and counts against every rule."""
        with suppress(InputError):
            return self._tried(self.choose(testing), testing)
        return Split({}, {})

    def recommend(self, trials: Trials, start: float) -> Recommendation:
        """A rule, or to stay with the cut-off `start`."""
        grouping, flagged = self.sample.groupings[0], self.score >= start
        needs = needing([grouping.attribute])
        remedies = {
            "shared": "a new cut-off for everyone",
            "per-group": f"a cut-off for each group {needs}",
        }
        comparison = Comparison(trials, remedies, grouping.attribute, self.margin)
        if self.model.threshold is not None and self._misses_too_many(flagged):
            return comparison.forced(
                f"The cut-off in use finds under {self.goal.min_sensitivity:.0%} of a group's cases"
            )
        real = has_gap_to_mend(
            flagged, self.case, grouping, self.sample.design, self.goal.criterion, self.margin
        )
        whose = "the best plain cut-off" if self.model.threshold is None else "the cut-off"
        subject = f"{whose} of {self.model.as_given(np.array([start]))[0]:.12g}"
        return comparison.recommend(
            gap_to_mend=real, keep=f"Keep {subject} for everyone", adopt="Use"
        )

    def cutoffs_table(self, splits: Sequence[Split]) -> pl.DataFrame:
        """The table `thresholds`: the first split's cut-offs, and their range over all splits."""
        grouping, rows = self.sample.groupings[0], []
        for rule in RULES:
            cuts = self.model.as_given(np.array([one.cuts[rule] for one in splits if one.cuts]))
            rows += [
                (
                    rule,
                    grouping.attribute,
                    grouping.names[g],
                    cuts[0, g],
                    min(cuts[:, g]),
                    max(cuts[:, g]),
                )
                for g in grouping.named
            ]
        columns = ["rule", "attribute", "group", "threshold", "lowest", "highest"]
        return pl.DataFrame(rows, columns, orient="row")

    def _misses_too_many(self, flagged: Bools) -> bool:
        cases = self.sample.groupings[0].take(self.case)
        design, groups = self.sample.design.take(self.case), (cases.codes, cases.n_groups)
        found = ratio(design.totals(*groups, flagged[self.case]), design.totals(*groups))
        return bool((found[cases.counts >= FEWEST] < self.goal.min_sensitivity).any())
