"""Relative skill, against brute force."""

from statistics import geometric_mean

import numpy as np
import pytest

from healthparity.stats.relative_skill import relative_skill


def test_relative_skill_by_brute_force():
    random = np.random.default_rng(0)
    # The last two models share no task.
    spans = [range(40), range(0, 40, 3), range(5, 30), range(10), range(30, 40)]
    models = [{task: random.exponential(1 + task) for task in span} for span in spans]
    expected = [
        geometric_mean(
            sum(own[task] for task in both) / sum(other[task] for task in both)
            for other in models
            if (both := own.keys() & other.keys())
        )
        for own in models
    ]
    losses = [np.array(list(own.values())) for own in models]
    assert relative_skill(list(map(np.array, spans)), losses) == pytest.approx(expected)


def test_a_perfect_model_is_best_and_leaves_the_others_as_they_were():
    skills = relative_skill([np.arange(3)] * 3, [np.zeros(3), np.ones(3), np.full(3, 4.0)])
    assert skills == pytest.approx([0, 0.5, 2])
