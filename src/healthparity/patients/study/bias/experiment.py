"""The sampling experiment: one balanced test set, and many training sets of each make-up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from healthparity.parity.groups import FEWEST, Grouping, smallest_group
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import Recipe, Trained, can_train, train
from healthparity.patients.study.training.learners import Learner, rows_of, scores_of
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.parallel import batches, parallel_map
from healthparity.solvers.refits import draw, rank_scores

SHARES = (0.5, 0.375, 0.25, 0.125, 0.0)
_TEST_SHARE, _MOST_TESTED, _USUAL_SIZE, _FEWEST_DRAWN = 0.4, 1000, 500, 5
# A column that is constant in a refit has no effect. The solver's error must not break its ties.
_ZERO = 3e-5


class TooFew(Exception):
    """The experiment cannot be run for an attribute. The message says what would fit."""


@dataclass(frozen=True)
class Refits:
    """What the refits at one share came to."""

    # A row for each refit, and a column for each tested group, then one for everyone.
    areas: Floats
    placements: Floats
    coefficients: Floats | None
    # The largest share of any pool that one refit draws.
    drawn: float

    def variance(self, group: int, reference: int) -> float:
        """That of the mean gap in AUC, from the number of refits and from the pool's own chance.

        Draws of a share f of a pool vary by (1 - f) / f times as much as the whole pool would.
        """
        drawn = min(self.drawn, 0.9)
        spread = np.var(self.areas[:, group] - self.areas[:, reference])
        return float(spread * (1 / len(self.areas) + drawn / (1 - drawn)))


@dataclass(frozen=True)
class Experiment:
    """The refits for one attribute, with the balanced test set that scored them all."""

    test: Patients
    # The tested groups, over the test rows.
    grouping: Grouping
    left_out: Sequence[str]
    # Fitted once to the whole pool.
    model: Trained
    size: int
    # By varied group and share.
    refits: dict[tuple[int, float], Refits]


def run_experiment(
    recipe: Recipe, patients: Patients, attribute: int, refits: int, size: int | None
) -> Experiment:
    """Set aside a balanced test set, then refit at each share of each non-reference group."""
    # The sets are drawn to a make-up of their own, so sampling weights have no part in them.
    design = replace(patients.sample.design, weights=None)
    patients = replace(patients, sample=replace(patients.sample, design=design))
    seed, whole = recipe.learner.seed, patients.sample.groupings[attribute]
    cells = whole.codes * 2 + patients.case
    spare = patients.splitter(attribute).held_out(_TEST_SHARE, seed + 1)
    tested, rows = _balanced_test(whole, cells, spare, np.random.default_rng([seed, 2]))
    test, pool = patients.take(rows), patients.take(~spare & recipe.teaching(patients))
    names = [whole.names[group] for group in tested]
    codes = np.searchsorted(tested, whole.codes[rows]).astype(np.int16)
    grouping = Grouping(whole.attribute, names, codes, whole.names[whole.reference])
    varied = {
        i: pool.sample.groupings[attribute].codes == g
        for i, g in enumerate(tested)
        if g != whole.reference
    }
    size = _training_size(size, list(varied.values()), pool.case, whole.attribute)
    if not can_train(recipe, pool):
        raise TooFew("too few rows are left to train on")

    # Resampling thousands of times would take hours, so weights that balance the classes stand in.
    if recipe.learner.resamples:
        recipe = replace(recipe, learner=recipe.learner.balanced(pool.case))
    model = train(recipe, pool)
    learner = model.recipe.learner
    x, x_test = (learner.inputs(model.encoding, part.features) for part in (pool, test))
    own = learner.users_own
    if not own:  # Refits only rank people, and single precision is ample for that.
        x = np.ascontiguousarray(x, np.float32)
    test_cells = codes.astype(np.int64) * 2 + test.case
    work = _Work(learner, x, pool.case, x_test, test_cells, None if own else model.fit)
    cuts = batches(refits, 25 if own else 250)
    tasks = [
        (
            list(_strata(member, pool.case, share, size)),
            cut.stop - cut.start,
            # A group's first row stands for it, as its code would follow its name.
            [seed, attribute, int(member.argmax()), i, cut.start],
        )
        for member in varied.values()
        for i, share in enumerate(SHARES)
        for cut in cuts
    ]
    label = f"Refitting {patients.outcome} by {whole.attribute}"
    done = iter(parallel_map(partial(_refit, work), tasks, label, users_code=own))
    results = {
        (group, share): _joined([next(done) for _ in cuts], refits)
        for group in varied
        for share in SHARES
    }
    left_out = [whole.names[group] for group in whole.named if group not in tested]
    return Experiment(test, grouping, left_out, model, size, results)


def _balanced_test(
    grouping: Grouping, cells: Ints, spare: Bools, random: np.random.Generator
) -> tuple[list[int], Ints]:
    """The groups that can be tested, and as many rows from each."""
    counts = np.bincount(cells[spare], minlength=2 * grouping.n_groups).reshape(-1, 2)
    large = (counts.min(axis=1) >= FEWEST) & (counts.sum(axis=1) >= smallest_group())
    tested = [group for group in grouping.named if large[group]]
    if grouping.reference not in tested or len(tested) < 2:
        raise TooFew(
            f"the reference and one other group each need about {math.ceil(FEWEST / _TEST_SHARE)} "
            "cases and as many non-cases, which holds for "
            f"{listing(grouping.names[group] for group in tested) or 'no group'}"
        )
    each, rows = min(counts[tested].sum(axis=1).min(), _MOST_TESTED), []
    shuffled = random.permutation(np.flatnonzero(spare))
    for group in tested:
        others, cases = counts[group]
        drawn = int(
            np.clip(
                round(each * cases / (others + cases)),
                max(FEWEST, each - others),
                min(each - FEWEST, cases),
            )
        )
        for cell, count in ((2 * group, each - drawn), (2 * group + 1, drawn)):
            rows.append(shuffled[cells[shuffled] == cell][:count])
    return tested, np.sort(np.concatenate(rows))


def _training_size(asked: int | None, members: Sequence[Bools], case: Bools, attribute: str) -> int:
    """By default, no draw takes over half of its pool.

    Larger draws would be nearly the same set.
    """
    usual = min(min(int(member.sum()), int((~member).sum()) // 2) for member in members)
    rarest = min(
        min(case[rows].mean(), 1 - case[rows].mean()) if rows.any() else 0
        for m in members
        for rows in (m | ~m, ~m)
    )
    least = math.ceil(_FEWEST_DRAWN / max(rarest, 1e-6))
    if asked is not None and not least <= asked <= 2 * usual:
        fits = (
            f"From {least:,} to {2 * usual:,} would fit."
            if least <= 2 * usual
            else "No size would fit; add data."
        )
        raise InputError(
            f"--train-size {asked:,} does not fit every share of {quoted(attribute)}.", fits
        )
    if asked is None and least > usual:
        raise TooFew(
            f"a training set needs {least:,} rows to hold {_FEWEST_DRAWN} cases and "
            f"{_FEWEST_DRAWN} non-cases, and the groups allow {usual:,}; about "
            f"{least / max(usual, 1):.1f} times the data would fit"
        )
    return asked or min(usual, max(_USUAL_SIZE, least))


def _strata(member: Bools, case: Bools, share: float, size: int) -> Iterator[tuple[Ints, int]]:
    """Pools, and how many to draw from each. The group and the rest each keep their prevalence."""
    inside = round(share * size)
    for rows, count in ((member, inside), (~member, size - inside)):
        cases = round(count * case[rows].mean())
        yield np.flatnonzero(rows & case), cases
        yield np.flatnonzero(rows & ~case), count - cases


@dataclass(frozen=True)
class _Work:
    learner: Learner
    x: Any
    case: Bools
    x_test: Any
    test_cells: Ints
    start: Floats | None


def _refit(work: _Work, task: tuple[list[tuple[Ints, int]], int, list[int]]) -> Refits:
    """Placements and coefficients are summed here, and averaged once the batches are joined."""
    strata, refits, seed = task
    random, learner = np.random.default_rng(seed), work.learner
    subsets = np.hstack([draw(pool, random.random((refits, count))) for pool, count in strata])
    coefficients = None
    if not learner.users_own:
        fits = learner.coefficients(work.x, work.case, np.ones(len(work.x)), subsets, work.start)
        fits[np.abs(fits) < _ZERO] = 0
        # Equal rows must tie, whatever order the matrix product adds in.
        scores, coefficients = (fits[:, 1:] @ work.x_test.T).round(10), fits.sum(axis=0)
    else:
        fitted = (
            learner.fit(rows_of(work.x, rows), work.case[rows], np.ones(len(rows)))
            for rows in subsets
        )
        scores = np.array([scores_of(fit, work.x_test) for fit in fitted])
    placed = np.zeros(len(work.test_cells))
    areas = rank_scores(
        scores, np.argsort(scores, axis=1), work.test_cells, np.bincount(work.test_cells), placed
    )
    return Refits(areas, placed, coefficients, max(n / len(pool) for pool, n in strata if n))


def _joined(parts: Sequence[Refits], refits: int) -> Refits:
    sums = [part.coefficients for part in parts if part.coefficients is not None]
    return Refits(
        np.concatenate([part.areas for part in parts]),
        np.sum([part.placements for part in parts], axis=0) / refits,
        np.sum(sums, axis=0) / refits if sums else None,
        parts[0].drawn,
    )
