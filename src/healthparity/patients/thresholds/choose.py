"""Both kinds of rule for one attribute, with what the search can say about them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.parity.groups import FEWEST, Grouping
from healthparity.patients.thresholds.search import Choice, Goal, Search
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, listing, quoted

RULES = ("shared", "per-group")
_TRADE_OFF_MARGINS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 1.0)


@dataclass(frozen=True)
class Chosen:
    """The best rule of each kind. Groups that are `too_small` are not held to the margin."""

    grouping: Grouping
    search: Search
    goal: Goal
    margin: float
    rules: dict[str, Choice]
    too_small: list[str]

    def meets(self, rule: str) -> bool:
        """Whether it is inside the margin on the rows that chose it."""
        return self.rules[rule].gap <= self.margin + 1e-9

    def trade_off(self) -> pl.DataFrame:
        """The best rule of each kind at a range of margins, on the rows that chose it."""
        rows = [
            {
                "rule": rule,
                "margin": margin,
                "gap": choice.gap,
                "balanced_accuracy": (choice.sensitivity + choice.specificity) / 2,
                "sensitivity": choice.sensitivity,
                "specificity": choice.specificity,
                "useful": self.search.is_useful(choice),
            }
            for rule in RULES
            for margin in sorted({*_TRADE_OFF_MARGINS, self.margin})
            if (choice := self.search.best(rule, margin))
        ]
        return pl.DataFrame(rows)


def choose_cutoffs(
    score: Floats,
    case: Bools,
    grouping: Grouping,
    weights: Floats | None,
    goal: Goal,
    margin: float,
) -> Chosen:
    """Refuses data that are too few to choose from, and a score that no cut-off makes useful."""
    fewest = (
        np.bincount(grouping.codes * 2 + case, minlength=2 * grouping.n_groups)
        .reshape(-1, 2)
        .min(axis=1)
    )
    bound = [group for group in grouping.named if fewest[group] >= FEWEST]
    if grouping.reference not in bound or len(bound) < 2:
        raise InputError(
            f"Cut-offs by {quoted(grouping.attribute)} need {FEWEST} cases and {FEWEST} "
            "non-cases, among the rows that choose them, in the reference group and one other. "
            f"That holds for {listing(grouping.names[g] for g in bound) or 'no group'}.",
            "Add data, merge small groups, or hold fewer rows out.",
        )
    search = Search(
        score, case, grouping.codes, weights, grouping.n_groups, grouping.reference, bound, goal
    )
    if not search.is_useful(search.plain):
        demand = (
            f"With a sensitivity of {goal.min_sensitivity:g} in every group, no"
            if goal.min_sensitivity
            else "No"
        )
        raise InputError(
            f"{demand} cut-off does better than flagging everybody or nobody.",
            "Lower --min-sensitivity."
            if goal.min_sensitivity
            else "Change --miss-cost."
            if goal.miss_cost
            else "Check the score, --positive and --lower-is-positive.",
        )
    too_small = [grouping.names[group] for group in grouping.named if group not in bound]
    return Chosen(
        grouping,
        search,
        goal,
        margin,
        {rule: search.nearest(rule, margin) for rule in RULES},
        too_small,
    )
