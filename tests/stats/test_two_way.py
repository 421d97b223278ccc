"""Gaps between groups of regions, where states and periods err alike."""

from datetime import date

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import at_most_about
from scipy import stats

from healthparity.parity.groups import Grouping
from healthparity.parity.metrics.forecasts import PINBALL, RELATIVE_LOSS
from healthparity.regions.panel import Panel, Periods, parts_of_means
from healthparity.regions.timeline import day_number
from healthparity.stats.contrasts import contrast
from healthparity.stats.design import Design


def losses(random, states=30, periods=10, state_sd=0.4, wave_sd=0.2, share=0.25):
    """Group 1 is mostly in a few states. Each group has waves of its own, and neither is worse."""
    state = np.repeat(np.arange(states), 8)
    group = (random.random(len(state)) < np.where(state < share * states, 0.9, 0.03)).astype(int)
    logs = random.normal(0, 0.5, (len(state), periods)) + random.normal(0, 0.6, periods)
    logs += random.normal(0, state_sd, states)[state, None]
    logs += random.normal(0, 0.3, (states, periods))[state]
    logs += random.normal(0, wave_sd, (2, periods))[group]
    panel = Panel(np.full(logs.shape, 1 / periods), state)
    return np.exp(logs) / periods, panel, Grouping("group", ["a", "b"], group)


def test_the_variance_of_a_paired_change_by_leaving_each_cluster_out():
    random = np.random.default_rng(0)
    before, panel, grouping = losses(random, 8, 6)
    after = before * random.lognormal(0, 0.3, (8, 6))[panel.states] * random.lognormal(0, 1, 6)
    state, period = np.broadcast_arrays(panel.states[:, None], np.arange(6))

    def change(kept):
        a, b = (kept & (grouping.codes == g)[:, None] for g in (0, 1))
        return np.log(after[b].sum() / before[b].sum() / (after[a].sum() / before[a].sum()))

    def jackknife(cluster):
        moves = [change(cluster != one) - change(cluster >= 0) for one in np.unique(cluster)]
        return np.sum(np.square(moves)) * (1 - 1 / len(moves))

    s, p, both = map(jackknife, (state, period, state * 6 + period))
    found = panel.estimate(RELATIVE_LOSS, grouping, after, before).sampling.clustered
    assert found.variance[0, 1] == pytest.approx(max(s + p - both, s, p))


def test_many_clusters_give_the_two_way_variance_of_statsmodels():
    parts, panel, grouping = losses(np.random.default_rng(1), 200, 150, wave_sd=0.5)
    state, period, group = np.broadcast_arrays(
        panel.states[:, None], np.arange(150), grouping.codes[:, None]
    )
    means = np.array([parts[group == g].mean() for g in (0, 1)])
    fit = sm.OLS((parts / means[group]).ravel(), sm.add_constant(group.ravel())).fit(
        cov_type="cluster", cov_kwds={"groups": np.column_stack([state.ravel(), period.ravel()])}
    )
    found = panel.estimate(PINBALL, grouping, parts).sampling.clustered
    assert np.sqrt(found.variance[0, 1]) == pytest.approx(fit.bse[1], rel=0.03)


def test_equal_states_and_few_periods_give_the_paired_t_interval():
    effects = np.random.default_rng(2).normal(0, 0.003, (6, 2))
    state, group = np.repeat(np.arange(6), 200), np.tile([0, 1], 600)
    parts = np.exp(effects[state, group])[:, None] * [0.5, 0.5]
    panel = Panel(np.full(parts.shape, 0.5), state)
    gap = contrast(panel.estimate(PINBALL, Grouping("g", ["a", "b"], group), parts), 0)
    expected = stats.ttest_rel(effects[:, 1], effects[:, 0]).confidence_interval()
    assert np.log([gap.low[1], gap.high[1]]) == pytest.approx(expected, abs=3e-5)


@pytest.mark.long
@pytest.mark.parametrize("design", [{}, {"periods": 6, "wave_sd": 0.4}, {"share": 0.1}])
def test_false_alarms_are_rare_where_independence_makes_them_common(design):
    random, alarms, naive = np.random.default_rng(3), 0, 0
    for _ in range(300):
        parts, panel, grouping = losses(random, **design)
        alarms += contrast(panel.estimate(PINBALL, grouping, parts), 0).p[1] < 0.05
        plain = PINBALL.estimate(parts.sum(axis=1), grouping.codes, 2, Design())
        naive += contrast(plain, 0).p[1] < 0.05
    assert at_most_about(alarms, 300) and naive > 60


def test_a_group_in_one_state_has_no_interval_unless_states_are_the_groups():
    parts, panel, _ = losses(np.random.default_rng(4))
    alone = Grouping("g", ["a", "b"], (panel.states == 0).astype(int))
    gap = contrast(panel.estimate(PINBALL, alone, parts), 0)
    assert gap.estimate[1] > 0 and np.isnan([gap.low[1], gap.p[1]]).all()
    each = Grouping("state", list(map(str, range(30))), panel.states)
    assert np.isfinite(contrast(panel.estimate(PINBALL, each, parts), 0).low).all()


def test_periods_are_long_enough_and_too_few_are_named():
    days = day_number(date(2020, 1, 4)) + 7 * np.arange(48)
    year = Periods.of_days(days, 28)
    assert np.bincount(year.of).tolist() == [8] * 6 and not year.opening + year.caveat
    assert Periods.of_days(days[:-1], 28).opening == "from 2020-01-04 to 2020-11-21, "
    assert len(Periods.of_days(days, 56)) == 3
    assert len(Periods.of_days(np.append(days[:8], days[-8:]), 7)) == 2
    parts = parts_of_means(np.arange(48.0), np.arange(48) % 2, year)
    assert parts.sum(axis=1) == pytest.approx([23, 24]) and parts[0, 0] == 12 / 24
