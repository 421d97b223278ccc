"""Each site's own gap from the reference, and the mean of those gaps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from healthparity.parity.contrasts import TO_ZERO, TOO_FEW, Contrast, Evidence, Spread, unmeasured
from healthparity.parity.groups import FEWEST, OVERALL
from healthparity.parity.measurement import Measurement, known
from healthparity.parity.metrics import metric
from healthparity.parity.pooling.figures import Shown, SiteFigures, subject_of
from healthparity.parity.verdicts import Gap, gaps_table
from healthparity.runtime.arrays import Floats
from healthparity.stats.intervals import critical, two_sided_p
from healthparity.stats.meta_analysis import Pooled

SITE = "site"


def pooled_contrasts(
    measurements: Iterable[Measurement], figures: SiteFigures, *, judged_only: bool = False
) -> Iterator[Contrast]:
    """The contrasts that these measurements of all the sites declare, made within each site."""
    for measured in (one for one in measurements if one.grouping.attribute != OVERALL):
        grouping = measured.grouping
        subject = subject_of(measured.keys, grouping.attribute)
        for values in measured.estimates:
            for group in (g for g in range(grouping.n_groups) if g != grouping.reference):
                gap = unmeasured(measured, values, group)
                if gap.judged or not judged_only:
                    yield _pooled(gap, figures.shown(subject, gap.metric, gap.group, gap.reference))


def without_the_reference(
    measurements: Iterable[Measurement], figures: SiteFigures
) -> Iterator[Contrast]:
    """A site that lacks the reference adds to no mean, yet its own gaps must still be judged."""
    for measured in (one for one in measurements if one.grouping.attribute != OVERALL):
        names = measured.grouping.names
        subject = subject_of(measured.keys, measured.grouping.attribute)
        for values in (one for one in measured.estimates if one.metric in measured.judged):
            lacking = figures.without(subject, values.metric, names[measured.grouping.reference])
            for site, groups in lacking.items():
                # Against Unknown, no two real groups would be compared.
                groups.sort(key=lambda name: names.index(name) not in measured.grouping.definite)
                for group in groups[1:]:
                    gap = unmeasured(measured, values, names.index(group))
                    shown = figures.shown(subject, gap.metric, group, groups[0], at=site)
                    spread = _pooled(replace(gap, reference=groups[0]), shown).spread
                    yield from (replace(one, weight=0.0) for one in spread.each) if spread else ()


def _pooled(gap: Contrast, shown: Shown | None) -> Contrast:
    if shown is None:
        return replace(gap, note="no site shows it for both groups", spread=Spread(0))
    if (found := shown.pooled()) is None:
        return replace(gap, note=TO_ZERO, spread=Spread(len(shown.sites)))
    pooled, means = found
    each = _at_sites(gap, shown, pooled) if gap.judged or not pooled.df else []
    if not pooled.df:
        alone = replace(each[0], keys=gap.keys, note="only one site shows it for both groups")
        return replace(alone, spread=Spread(1, each=each if gap.judged else ()))
    (gap,) = _tested(gap, *(np.array([x]) for x in (pooled.estimate, pooled.se, pooled.df)))
    gap.group_value, gap.reference_value = means.tolist()
    gap.note = TOO_FEW if shown.support.sum(axis=0).min() < FEWEST else None
    low, high = _on_its_scale(gap, pooled.limits(pooled.se_new)).tolist()
    gap.spread = Spread(len(shown.sites), pooled.tau, low, high, each)
    return gap


def _at_sites(gap: Contrast, shown: Shown, pooled: Pooled) -> list[Contrast]:
    """With the larger of a site's own variance and the one that set its weight."""
    values = shown.values
    if gap.measure == "ratio":
        values = np.log(np.where(values > 0, values, np.nan))
    own = shown.variances.sum(axis=1) - 2 * shown.covariances
    se = np.sqrt(np.maximum(own, pooled.variances))
    each = _tested(gap, values @ [1, -1], se, shown.df.min(axis=1))
    few = shown.support.min(axis=1) < FEWEST
    for i, (one, site) in enumerate(zip(each, shown.sites, strict=True)):
        one.keys, one.note = {**gap.keys, SITE: site}, TOO_FEW if few[i] else None
        one.group_value, one.reference_value = shown.values[i].tolist()
        one.weight, one.variance = float(pooled.weights[i]), float(pooled.variances[i])
    return each


def _tested(gap: Contrast, sizes: Floats, se: Floats, df: Floats) -> list[Contrast]:
    """A copy for each size, with its t interval and tests. Ratios come as their logarithms."""

    def p_from(limit: float) -> Floats:
        return two_sided_p(np.maximum(np.abs(sizes) - limit, 0) / se, df)

    @cache
    def p_beyond(margin: float) -> Floats:
        return p_from(np.log(margin) if gap.measure == "ratio" else margin)

    ends = _on_its_scale(gap, sizes + np.array([[0], [-1], [1]]) * critical(df) * se)
    made = []
    for i, row in enumerate(np.vstack([ends, p_from(0)]).T.tolist()):
        made.append(one := replace(gap, evidence=Evidence(i, p_beyond)))
        one.estimate, one.low, one.high, one.p = map(known, row)
    return made


def _on_its_scale(gap: Contrast, values: Floats) -> Floats:
    if gap.measure == "ratio":
        return np.asarray(np.exp(values.clip(-700, 700)))
    return values.clip(-1, 1) if metric(gap.metric).percent or gap.metric == "auc" else values


def with_spread(table: pl.DataFrame, spreads: Sequence[Spread]) -> pl.DataFrame:
    """With the columns that say how much the sites differ, given one for each row."""
    numbers = dict.fromkeys(("tau", "predicted_low", "predicted_high"), pl.Float64)
    return table.with_columns(
        pl.Series(name, [getattr(one, name) for one in spreads], kind)
        for name, kind in {"sites": pl.Int64, **numbers}.items()
    )


def pooled_table(gaps: Sequence[Gap]) -> pl.DataFrame:
    """The columns of `gaps`, and the spread between sites."""
    return with_spread(gaps_table(gaps), [gap.spread or Spread(0) for gap in gaps])
