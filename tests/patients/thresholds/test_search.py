"""The search finds the exact best cut-offs."""

from itertools import product

import numpy as np
import pytest

from healthparity.patients.thresholds.search import Goal, Search

CRITERIA = ["equalized-odds", "equal-opportunity", "demographic-parity", "predictive-parity"]


def judged(cuts, score, y, group, w, goal):
    """The objective and the widest gap from group 0, or None if the rule is not allowed."""
    flagged, rates = score >= np.asarray(cuts)[group], []
    for own in (group == g for g in range(len(cuts))):
        tp, fp, cases, others = (w[own & rows].sum() for rows in (flagged & y, flagged & ~y, y, ~y))
        if tp / cases < goal.min_sensitivity - 1e-12 or (
            goal.criterion == "predictive-parity" and not tp + fp
        ):
            return None
        options = (
            [tp / cases, fp / others],
            [tp / cases],
            [(tp + fp) / (cases + others)],
            [tp / ((tp + fp) or 1)],
        )
        rates.append(options[CRITERIA.index(goal.criterion)])
    tp, fp = w[flagged & y].sum(), w[flagged & ~y].sum()
    value = (
        tp / w[y].sum() - fp / w[~y].sum()
        if goal.miss_cost is None
        else (goal.miss_cost * tp - fp) / w.sum()
    )
    return value, np.abs(np.array(rates) - rates[0]).max()


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(12))
def test_the_search_equals_brute_force(criterion, seed):
    random, size = np.random.default_rng(seed), 2 + seed % 2
    group, y = np.arange(48) % size, np.arange(48) // size % 3 == 0
    score = (random.integers(0, 5, 48) + y * random.integers(0, 4, 48) + group).astype(float)
    w = random.uniform(0.5, 2, 48) if seed % 3 == 0 else np.ones(48)
    goal = Goal(criterion, [0, 0.5][seed % 4 == 1], [None, 3][seed % 5 == 2])
    search = Search(score, y, group, w, size, 0, range(size), goal)
    candidates = {
        "shared": [[cut] * size for cut in [*np.unique(score), np.inf]],
        "per-group": product(*([*np.unique(score[group == g]), np.inf] for g in range(size))),
    }
    for rule, every in candidates.items():
        allowed = [found for cuts in every if (found := judged(cuts, score, y, group, w, goal))]
        for margin in (0.02, 0.125, 0.25):
            best = max((value for value, gap in allowed if gap <= margin + 1e-12), default=None)
            choice = search.best(rule, margin)
            assert (choice and choice.value) == pytest.approx(best)
            if choice:
                assert judged(choice.cuts, score, y, group, w, goal) == pytest.approx(
                    (choice.value, choice.gap)
                )
        enough = search.gain(search.plain) / 2 + search.plain.value - search.gain(search.plain)
        useful = [gap for value, gap in allowed if value >= enough]
        if search.is_useful(search.plain) and min(useful) > 0.02:
            assert search.nearest(rule, 0.02).gap == pytest.approx(min(useful), abs=2e-5)
