"""AUCs and their gaps, against pROC, survey, brute force and simulation."""

import numpy as np
import pytest
from helpers import at_most_about
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from healthparity.stats.auc import auc, from_placements, overall_auc, placements
from healthparity.stats.contrasts import contrast
from healthparity.stats.design import Design
from healthparity.stats.ranking import Ranking

Z, SIMPLE = ndtri(0.975), Design()


def sample(n=200, shift=1.2):
    random = np.random.default_rng(0)
    case = random.random(n) < 0.3
    return random.normal(shift * case).round(1), case


def ranked(score, case, groups=None, design=SIMPLE):
    groups = np.zeros(len(case), dtype=int) if groups is None else groups
    return Ranking.of(score, case, groups, groups.max() + 1, design, keep_rows=True)


def placed(score, case, design=SIMPLE):
    ranking = ranked(score, case, design=design)
    return ranking.in_row_order(placements(ranking))


def wins(score, case):
    return (1 + np.sign(score[case][:, None] - score[~case])) / 2


def vector(values):
    return f"c({', '.join(map(str, np.asarray(values, dtype=float)))})"


@pytest.mark.parametrize("weighted", [False, True])
def test_placements_and_estimates_by_brute_force(weighted):
    score, case = sample()
    weights = np.random.default_rng(1).lognormal(size=200) if weighted else np.ones(200)
    design = Design.of(weights) if weighted else SIMPLE
    found, won = placed(score, case, design), wins(score, case)
    assert found[case] == pytest.approx(np.average(won, 1, weights[~case]))
    assert found[~case] == pytest.approx(np.average(won, 0, weights[case]))
    expected = roc_auc_score(case, score, sample_weight=weights)
    assert auc(ranked(score, case, design=design)).estimate == pytest.approx([expected])


def test_the_overall_auc_is_scikit_learns():
    score, case = sample()
    assert overall_auc(score, case) == pytest.approx(roc_auc_score(case, score))
    assert np.isnan(overall_auc(score, np.ones(200, dtype=bool)))


def test_standard_errors_are_those_of_proc_and_survey(r):
    score, case = sample()
    random = np.random.default_rng(1)
    second = score + random.normal(size=200)
    weights, clusters = random.lognormal(size=200), random.integers(0, 25, 200)
    design = Design.of(weights, clusters)
    variance, statistic, clustered = r(
        f"""y <- {vector(case)}
        one <- pROC::roc(y, {vector(score)}, direction = "<", quiet = TRUE)
        two <- pROC::roc(y, {vector(second)}, direction = "<", quiet = TRUE)
        d <- data.frame(y, v = {vector(placed(score, case, design))},
                        w = {vector(weights)}, k = {vector(clusters)})
        by <- survey::svyglm(v ~ 0 + factor(y), survey::svydesign(~k, weights = ~w, data = d))
        unname(c(pROC::var(one), pROC::roc.test(two, one)$statistic, sum(vcov(by))))"""
    )
    assert auc(ranked(score, case)).sampling.se ** 2 == pytest.approx([variance])
    assert auc(ranked(score, case, design=design)).sampling.se ** 2 == pytest.approx([clustered])
    paired = from_placements(placed(second, case) - placed(score, case), case * 1, 1, SIMPLE)
    assert paired.estimate / paired.sampling.se == pytest.approx([statistic])
    # A difference of AUCs keeps its plain interval.
    assert paired.sampling.variance_gradient is None
    assert paired.high - paired.estimate == pytest.approx(Z * paired.sampling.se)


@pytest.mark.parametrize(("n", "shift"), [(40, 2.5), (200, 1.2), (60, -1)])
def test_each_limit_is_the_farther_of_delongs_and_the_score_limit(n, shift):
    score, case = sample(n, shift)
    won = wins(score, case)
    area, sides = won.mean(), [won.mean(0), won.mean(1)]
    variance = sum(side.var(ddof=1) / len(side) for side in sides)
    influence = np.concatenate([(side - area) / len(side) for side in sides])

    def score_distance(sign, room):
        u = np.append(sign * influence, room / min(won.shape))
        gradient = max((u**3).sum() / (u**2).sum(), 0)
        return brentq(lambda d: d**2 - Z**2 * (variance + gradient * d * (1 - d / room)), 0, 1)

    low, high = expit(logit(area) + np.array([-Z, Z]) * variance**0.5 / (area * (1 - area)))
    found = auc(ranked(score, case))
    assert found.low == pytest.approx([max(min(low, area - score_distance(-1, area)), 0)])
    assert found.high == pytest.approx([min(max(high, area + score_distance(1, 1 - area)), 1)])


def test_a_perfect_split_has_wilsons_limit_on_the_smaller_class():
    case = np.arange(312) >= 300
    found = auc(ranked(np.arange(312.0), case))
    assert (*found.low, *found.high) == pytest.approx(proportion_confint(12, 12, method="wilson"))


def test_a_group_without_two_of_each_class_has_no_interval():
    score, case = sample()
    groups = np.zeros(200, dtype=int)
    groups[np.flatnonzero(~case)[:10]] = [1] * 5 + [2] * 5
    groups[np.flatnonzero(case)[:1]] = 2
    found = auc(ranked(score, case, groups))
    assert np.isnan(found.estimate).tolist() == [False, True, False]
    assert np.isnan([found.low[1:], contrast(found, 0).low[1:]]).all()


def test_a_gap_stays_between_minus_one_and_one():
    case = np.tile([False, False, True, True], 2)
    gaps = contrast(auc(ranked(np.arange(8.0), case, np.arange(8) // 4)), 0)
    assert (gaps.low[1], gaps.high[1]) == (-1, 1)


def many_groups(random, own, theirs, n_cases, scores, design):
    """A reference with 2,000 of each class, and 100 groups that have 100 non-cases each."""
    counts = np.array([2000, 2000] + [100, n_cases] * 100)
    cells = np.repeat(np.arange(len(counts)), counts)
    groups, case, draw = cells // 2, cells % 2 == 1, random.random(len(cells))
    area, top = np.where(groups > 0, own, theirs), np.sqrt(2) * ndtri(theirs)
    shift = {
        "binormal": np.sqrt(2) * ndtri(area),
        "like non-cases": np.where(draw < (area - 0.5) / (theirs - 0.5), top, 0),
        "below everyone": np.where(draw < area / theirs, top, -50),
    }[scores]
    score, rows = random.normal(shift * case), np.repeat(np.arange(len(cells)), 2)
    if design == "repeated":
        return auc(ranked(score[rows], case[rows], groups[rows], Design.of(clusters=rows)))
    weights = random.lognormal(0, 0.7, len(cells)) if design == "weighted" else None
    return auc(ranked(score, case, groups, Design.of(weights)))


@pytest.mark.long
@pytest.mark.parametrize(
    ("theirs", "n_cases", "scores", "design"),
    [
        (0.995, 12, "binormal", "simple"),
        (0.995, 12, "like non-cases", "simple"),
        (0.97, 100, "like non-cases", "simple"),
        (0.995, 25, "below everyone", "simple"),
        (0.995, 100, "below everyone", "simple"),
        (0.9, 300, "binormal", "simple"),
        (0.995, 50, "like non-cases", "weighted"),
        (0.995, 50, "like non-cases", "repeated"),
    ],
)
def test_a_gap_at_the_margin_is_seldom_within(theirs, n_cases, scores, design):
    random, within, too_high = np.random.default_rng(0), 0, 0
    for _ in range(10):
        found = many_groups(random, theirs - 0.05, theirs, n_cases, scores, design)
        gaps = contrast(found, 0)
        within += ((gaps.low >= -0.05) & (gaps.high <= 0.05))[1:].sum()
        too_high += (found.low[1:] > theirs - 0.05).sum()
    assert at_most_about(within, 1000, 0.025)
    assert at_most_about(too_high, 1000, 0.025)


@pytest.mark.parametrize("design", ["simple", "weighted", "clustered"])
def test_a_perfect_model_with_many_people_is_within(design):
    random, rows = np.random.default_rng(0), np.arange(4000)
    case = rows % 10 < 2
    weights = random.lognormal(0, 0.5, 4000) if design == "weighted" else None
    clusters = rows // 3 if design == "clustered" else None
    gaps = contrast(auc(ranked(case * 1.0, case, rows % 2, Design.of(weights, clusters))), 0)
    assert -0.05 < gaps.low[1] < 0 < gaps.high[1] < 0.05


@pytest.mark.parametrize("kind", ["continuous", "two values", "thirty clinics"])
def test_large_samples_keep_delongs_width(kind):
    score, case = sample(40_000)
    score = (score > 2) * 1.0 if kind == "two values" else score
    rows = np.arange(40_000)
    design = Design.of(clusters=rows // 2 % 30) if kind == "thirty clinics" else SIMPLE
    found = auc(ranked(score, case, rows % 2, design))
    gaps, plain = contrast(found, 0), from_placements(*as_cells(score, case, rows % 2, design))
    delong = contrast(plain, 0)
    assert gaps.low[1] <= delong.low[1] and delong.high[1] <= gaps.high[1]
    assert (gaps.high - gaps.low)[1] < 1.15 * (delong.high - delong.low)[1]


def as_cells(score, case, groups, design):
    ranking = ranked(score, case, groups, design)
    return placements(ranking), ranking.cells, ranking.n_groups, ranking.design
