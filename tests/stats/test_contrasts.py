"""Gaps between groups, against statsmodels, SciPy, enumeration and simulation."""

import numpy as np
import pytest
from helpers import at_most_about
from scipy import optimize, stats
from statsmodels.stats.proportion import confint_proportions_2indep

from healthparity.stats.auc import auc
from healthparity.stats.confusion import FN, TP, Confusion, Rate
from healthparity.stats.contrasts import contrast
from healthparity.stats.design import Design
from healthparity.stats.means import mean_absolute, mean_amount, mean_level, root_mean_square
from healthparity.stats.ranking import Ranking
from healthparity.stats.skewness import cumulants, score_distance

SIMPLE = Design()


def rates(hits, sizes, design=SIMPLE):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    flagged = np.concatenate([np.arange(n) < k for k, n in zip(hits, sizes, strict=True)])
    counts = Confusion.of(np.ones(len(groups), dtype=bool), flagged, groups, len(sizes), design)
    return counts.rate(Rate(TP, TP + FN, "no cases"))


def means(estimator, *samples, design=SIMPLE):
    groups = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    return estimator(np.concatenate(samples), groups, len(samples), design)


@pytest.mark.parametrize(
    ("k", "m", "j", "n"), [(56, 70, 48, 80), (10, 10, 0, 20), (0, 15, 3, 900), (300, 500, 700, 999)]
)
def test_rate_gaps_have_newcombes_interval_and_fishers_p(k, m, j, n):
    gaps = contrast(rates([j, k], [n, m]), 0)
    expected = confint_proportions_2indep(k, m, j, n, method="newcomb")
    assert (gaps.low[1], gaps.high[1]) == pytest.approx(expected)
    tails = [stats.fisher_exact([[k, m - k], [j, n - j]], side)[1] for side in ("less", "greater")]
    assert gaps.p[1] == pytest.approx(min(2 * min(tails), 1))


@pytest.mark.parametrize(("k", "m", "j", "n"), [(0, 9, 1700, 2000), (3, 4, 8, 60), (20, 50, 7, 7)])
def test_a_denominator_under_ten_gets_exact_limits(k, m, j, n):
    own, theirs = (stats.binomtest(*pair).proportion_ci() for pair in ((k, m), (j, n)))
    gaps, gap = contrast(rates([j, k], [n, m]), 0), k / m - j / n
    assert gaps.low[1] == pytest.approx(gap - np.hypot(k / m - own.low, theirs.high - j / n))
    assert gaps.high[1] == pytest.approx(gap + np.hypot(own.high - k / m, j / n - theirs.low))
    assert gaps.p_beyond(0.05)[1] >= gaps.p[1]


@pytest.mark.parametrize("weighted", [False, True])
def test_none_of_nine_is_far_beyond_the_margin(weighted):
    weights = np.random.default_rng(0).uniform(1, 2, 2009) if weighted else None
    gaps = contrast(rates([1700, 0], [2000, 9], Design.of(weights)), 0)
    assert gaps.p_beyond(0.05)[1] < (0.01 if weighted else 1e-5)


@pytest.mark.parametrize("m", [1, 4, 9])
def test_the_size_of_the_exact_margin_test_by_enumeration(m):
    n, own = 60, np.arange(m + 1)
    p = np.array(
        [contrast(rates([j, *own], [n] + [m] * (m + 1)), 0).p_beyond(0.1)[1:] for j in range(n + 1)]
    )
    lower = np.linspace(0, 0.9, 181)[:, None]
    for theirs, ours in ((lower, lower + 0.1), (lower + 0.1, lower)):
        chances = stats.binom.pmf(np.arange(n + 1), n, theirs), stats.binom.pmf(own, m, ours)
        # The p-value is two-sided, so the end of the margin at which the truth lies has half.
        for level in (0.05, 0.005):
            assert np.einsum("tj,jk,tk->t", chances[0], p < level, chances[1]).max() <= level / 2


def test_symmetric_values_get_a_t_interval_with_a_floor():
    theirs, own = np.linspace(-3, 3, 200), 1 + np.linspace(-1, 1, 15)
    for values, spread in ((own, theirs.var(ddof=1)), (9 * own, 81 * own.var(ddof=1))):
        gaps = contrast(means(mean_level, theirs, values), 0)
        se = np.sqrt(spread / 15 + theirs.var(ddof=1) / 200)
        expected = stats.t.interval(0.95, 14, values.mean(), se)
        assert (gaps.low[1], gaps.high[1]) == pytest.approx(expected)
        assert gaps.p[1] == pytest.approx(2 * stats.t.sf(values.mean() / se, 14))


def test_a_skewed_ratio_follows_the_stated_formula():
    random = np.random.default_rng(0)
    theirs, own = random.exponential(size=300), random.lognormal(size=25)
    own_cv, their_cv = (stats.variation(x, ddof=1) for x in (own, theirs))
    variance = max(own_cv, their_cv) ** 2 / 25 + their_cv**2 / 300

    def distance(x):
        gradient, t = 2 * stats.skew(x) * stats.variation(x) / len(x), stats.t.ppf(0.975, 24)
        return optimize.brentq(lambda d: d**2 - t**2 * (variance + gradient * d), 0, 10)

    estimates = means(mean_amount, theirs, own)
    gaps = contrast(estimates, 0)
    expected = own.mean() / theirs.mean() * np.exp([-distance(theirs), distance(own)])
    assert [gaps.low[1], gaps.high[1]] == pytest.approx(expected)
    root = contrast(means(root_mean_square, theirs**0.5, own**0.5), 0)
    assert [root.low[1], root.high[1]] == pytest.approx(expected**0.5)
    turned = contrast(estimates.take(np.array([1, 0])), 0)
    assert [turned.low[1], turned.high[1]] == pytest.approx(1 / expected[::-1])


def test_cumulants_are_of_each_clusters_weighted_total():
    random = np.random.default_rng(0)
    values, weights = random.lognormal(size=(2, 300))
    clusters, groups = random.integers(0, 20, 300), random.integers(0, 3, 300)
    totals = np.zeros((20, 3))
    np.add.at(totals, (clusters, groups), values * weights)
    expected = np.array([(totals**2).sum(axis=0), (totals**3).sum(axis=0)])
    assert cumulants(Design.of(weights, clusters), groups, 3, values) == pytest.approx(expected)


def test_the_score_distance_of_a_rate_is_wilsons():
    rate, n, z = np.array(0.9), 40, stats.norm.ppf(0.975)
    # The variance at rate - d, less that at the rate, is d (2 rate - 1 - d) / n.
    distance = score_distance(rate * (1 - rate) / n, (2 * rate - 1) / n, z, 2 * rate - 1)
    assert rate - distance == pytest.approx(stats.binomtest(36, n).proportion_ci(0.95, "wilson")[0])


@pytest.mark.parametrize("design", ["simple", "clustered"])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("kind", ["level", "amount", "auc", "rate", "few"])
def test_the_margin_test_turns_where_the_interval_touches_the_margin(kind, sign, design):
    random, groups = np.random.default_rng(0), np.repeat([0, 1], [400, 8 if kind == "few" else 200])
    n, shift = len(groups), sign * (groups - 0.5)
    design = Design.of(clusters=np.arange(n) // 2) if design == "clustered" else SIMPLE
    case = np.arange(n) % 2 == 0
    if kind in ("rate", "few"):
        flagged = random.random(n) < 0.5 + (0.95 if kind == "few" else 0.5) * shift
        counts = Confusion.of(np.ones(n, dtype=bool), flagged, groups, 2, design)
        estimates = counts.rate(Rate(TP, TP + FN, "no cases"))
    elif kind == "auc":
        estimates = auc(Ranking.of(random.normal(case * (1 + 2 * shift)), case, groups, 2, design))
    else:
        estimator = mean_level if kind == "level" else mean_amount
        estimates = estimator(random.lognormal(shift, 0.7), groups, 2, design)
    gaps = contrast(estimates, 0)
    end = gaps.low[1] if sign > 0 else gaps.high[1]
    assert gaps.p_beyond(end**sign if kind == "amount" else end * sign)[1] == pytest.approx(0.05)


def test_constant_errors_are_certain():
    gaps = contrast(means(mean_amount, np.full(30, 0.1), np.full(20, 0.1), np.full(20, 0.3)), 0)
    assert gaps.low[1:] == pytest.approx([1, 3]) and gaps.high[1:] == pytest.approx([1, 3])
    assert gaps.p_beyond(1.25)[1:].tolist() == [1, 0]


# All have a mean absolute value of 1, but for the skewed, whose mean is 0.
ERRORS = {
    "normal": lambda random, size: random.normal(0, np.sqrt(np.pi / 2), size),
    "t": lambda random, size: random.standard_t(3, size) * np.pi / (2 * np.sqrt(3)),
    "lognormal": lambda random, size: random.lognormal(-1.125, 1.5, size),
    "pareto": lambda random, size: 1.5 * random.pareto(2.5, size),
    "skewed": lambda random, size: random.lognormal(-1.125, 1.5, size) - 1,
}


def simulated(estimator, theirs, own, n, ratio=1):
    """The low and high limits of 2,000 gaps."""
    random, limits = np.random.default_rng(0), []
    for _ in range(100):
        samples = ERRORS[theirs](random, 1000), *(ratio * ERRORS[own](random, (20, n)))
        gaps = contrast(means(estimator, *samples), 0)
        limits.append([gaps.low[1:], gaps.high[1:]])
    return np.concatenate(limits, axis=1)


@pytest.mark.long
@pytest.mark.parametrize(
    ("estimator", "theirs", "own", "n"),
    [
        (mean_absolute, "normal", "t", 15),
        (mean_absolute, "normal", "lognormal", 30),
        (mean_absolute, "normal", "pareto", 50),
        (root_mean_square, "lognormal", "lognormal", 500),
        (mean_level, "normal", "skewed", 200),
    ],
)
def test_heavy_tails_raise_few_false_alarms(estimator, theirs, own, n):
    low, high = simulated(estimator, theirs, own, n)
    truth = 0 if estimator is mean_level else 1
    assert at_most_about(((low > truth) | (high < truth)).sum(), 2000)


@pytest.mark.long
@pytest.mark.parametrize("own", ["t", "pareto"])
def test_a_heavy_tailed_ratio_at_the_margin_is_seldom_within(own):
    low, high = simulated(mean_absolute, "normal", own, 300, ratio=1.25)
    assert at_most_about(((low >= 0.8) & (high <= 1.25)).sum(), 2000, 0.025)


@pytest.mark.long
def test_normal_errors_keep_their_power():
    low, _ = simulated(mean_absolute, "normal", "normal", 50, ratio=2)
    assert (low > 1.25).mean() > 0.95
    low, high = simulated(mean_absolute, "normal", "normal", 200)
    assert ((low > 0.8) & (high < 1.25)).mean() > 0.85


def test_large_samples_keep_the_t_interval():
    theirs, own = np.random.default_rng(0).exponential(size=(2, 100_000))
    gaps = contrast(means(mean_level, theirs, own), 0)
    low, high = stats.ttest_ind(own, theirs, equal_var=False).confidence_interval()
    assert gaps.high[1] - gaps.low[1] == pytest.approx(high - low, rel=0.02)
