"""A forecast audit in plain words."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.exclusions import exclusion_findings, reasons_text
from healthparity.parity.findings import (
    IS_REAL,
    Finding,
    Gap,
    data_steps,
    gap_findings,
    gap_size,
    verdict_sentence,
)
from healthparity.parity.groups import OVERALL
from healthparity.parity.measurement import FEWEST
from healthparity.parity.rounding import interval, plural, ratio_text
from healthparity.regions.forecasts.hub import SERIES
from healthparity.regions.forecasts.measures import Scores
from healthparity.regions.wording import checks_sentence, ratio_sentence, regions_of
from healthparity.runtime.errors import quoted

Tables = Mapping[str, pl.DataFrame]
_MOST_TOLD = 4
# A day set against a week is off by seven.
_OFF_SCALE = 4


def forecast_findings(tables: Tables, used: int, baseline: str) -> list[Finding]:
    def describe(gap: Gap) -> str:
        opening = (
            f"For the {gap['geography']} forecasts of {quoted(gap['target'])} by {gap['model']}"
        )
        if gap["metric"] == "completeness":
            own, theirs = (
                regions_of(gap["attribute"], gap[side]) for side in ("group", "reference")
            )
            less = own if gap["estimate"] < 0 else theirs
            return (
                f"{opening}, {own} get {gap['group_value']:.0%} of the forecasts that they could, "
                f"and {theirs} {gap['reference_value']:.0%}: {gap_size(gap)}. "
                f"{verdict_sentence(gap)}"
                + f" It leaves out more of the {less}."
                * bool(gap["verdict"] != "inconclusive")
            )
        opening += "" if gap["horizon"] is None else f" at horizon {gap['horizon']}"
        checks = checks_sentence(tables.get("robustness"), gap, finding="ratio")
        return ratio_sentence(
            gap, opening, "error", checks + _against_baseline(gap, tables["gaps"], baseline)
        )

    findings = gap_findings(tables["gaps"], describe) + _each_model(tables["gaps"])
    findings += _ranking(tables.get("ranking", pl.DataFrame()))
    findings += exclusion_findings(tables["excluded"], used, "forecasts")
    if len(tables["adjusted"]):
        findings.append(Finding(f"Among the forecasts used: {reasons_text(tables['adjusted'])}."))
    return findings


def unscored(
    forecasts: pl.DataFrame, series: Sequence[Scores], excluded: pl.DataFrame
) -> list[Finding]:
    """A model that cannot be scored, or not in some group, is not thereby fair."""
    scored = {tuple(scores.keys[key] for key in SERIES) for scores in series}
    totals = excluded.filter(pl.col("geography") != "nation", attribute=OVERALL)
    lost = {k: part for k, part in totals.group_by(SERIES, maintain_order=True) if k not in scored}
    warnings = []
    for (model, target, geography), reasons in list(lost.items())[:_MOST_TOLD]:
        ends = forecasts.filter(model=model, target=target, geography=geography)["end"].drop_nulls()
        span = f", for {ends.min()!s} to {ends.max()!s}," if len(ends) else ""
        warnings.append(
            f"None of the {geography} forecasts of {quoted(target)} by {model}{span} can be "
            f"scored: {reasons_text(reasons)}. Check --truth, or leave them out."
        )
    if len(lost) > _MOST_TOLD:
        warnings[-1] += f" The same holds for {len(lost) - _MOST_TOLD:,} more, listed as excluded."
    thin = [
        warning
        for one in series
        for warning in one.everywhere.thin_groups(
            one.forecasts["row"].to_numpy(),
            excluded.filter(**{key: one.keys[key] for key in SERIES}),
            f"For {quoted(one.keys['target'])} by {one.keys['model']}",
        )
    ]
    return [Finding(warning, "warning") for warning in warnings] + thin[:_MOST_TOLD]


def off_scale(series: Sequence[Scores]) -> list[Finding]:
    """Against the wrong truth, the errors are all of its size, and alike in every group."""
    warnings = []
    for scores in series:
        known = scores.forecasts.select("error", "observed").drop_nulls()
        errors, truth = known["error"].to_numpy(), float(known["observed"].sum())
        ratio = 1 + errors.sum() / truth if truth > 0 else 1
        agreeing, erring = np.count_nonzero(errors * (ratio - 1) > 0), np.count_nonzero(errors)
        if not 1 / _OFF_SCALE < ratio < _OFF_SCALE and agreeing > 0.9 * erring >= FEWEST:
            warnings.append(
                f"The {scores.keys['geography']} forecasts of {quoted(scores.keys['target'])} by "
                f"{scores.keys['model']} add up to {ratio:.2g} times the truth, and nearly all err "
                "the same way. Check that --truth counts the same thing, over as many days."
            )
    return [Finding(warning, "warning") for warning in warnings[:_MOST_TOLD]]


def _each_model(gaps: pl.DataFrame) -> list[Finding]:
    """Where a model shows no real gap in error, the group in which it comes nearest to one."""
    errors = gaps.filter(pl.col("verdict").is_not_null(), pl.col("metric") != "completeness")
    highest = (
        errors.filter(~IS_REAL.any().over(SERIES), pl.col("note").is_null())
        .filter(pl.col("horizon").is_null())
        .sort("estimate", descending=True, maintain_order=True)
        .unique(SERIES, keep="first", maintain_order=True)
    )
    return [
        Finding(
            f"Over all horizons, the highest error ratio of the {gap['geography']} forecasts of "
            f"{quoted(gap['target'])} by {gap['model']} is {ratio_text(gap['estimate'])} "
            f"{interval(gap['low'], gap['high'], ratio_text)}, in "
            f"{regions_of(gap['attribute'], gap['group'])}. Allowing for the number of "
            "comparisons, none is shown to be real."
        )
        for gap in highest.head(_MOST_TOLD).to_dicts()
    ]


def _against_baseline(gap: Gap, gaps: pl.DataFrame, baseline: str) -> str:
    """Tells regions that are hard to forecast from a model that neglects them."""
    same = (pl.col(key).eq_missing(gap[key]) for key in (*SERIES, "horizon", "attribute", "group"))
    skill = gaps.filter(*same, metric="relative_loss").drop_nulls("low")
    if skill.is_empty() or gap["verdict"] == "inconclusive":
        return ""
    row = skill.row(0, named=True)
    own_doing = row["low"] > 1 if gap["estimate"] > 1 else row["high"] < 1
    reading = (
        "so the model itself adds to the gap"
        if own_doing
        else "so the gap may be only how hard the regions are to forecast"
    )
    return (
        f" Relative to {baseline}, the ratio is {ratio_text(row['estimate'])} "
        f"{interval(row['low'], row['high'], ratio_text)}, {reading}."
    )


def _ranking(ranking: pl.DataFrame) -> list[Finding]:
    findings = []
    for (target, geography), rows in (
        ranking.group_by("target", "geography", maintain_order=True) if len(ranking) else ()
    ):
        subject, ranked = f"{geography} forecasts of {quoted(target)}", rows.drop_nulls("rank")
        if ranked.is_empty():
            findings.append(
                Finding(f"The models' {subject} share no task, so they are not ranked.")
            )
            continue
        best = ranked.row(0, named=True)
        sentence = (
            f"On the {plural(best['tasks'], 'task')} in {plural(best['regions'], 'region')} that "
            f"{len(ranked)} models' {subject} share, {best['model']} has the lowest error."
        )
        for fairest in ranked.filter(gap_rank=1).head(1).to_dicts():
            sentence += (
                f" {fairest['model']} has the narrowest worst gap, a ratio of "
                f"{ratio_text(fairest['worst_gap'])}."
            )
        findings.append(Finding(f"{sentence} The order is not tested, and may be chance."))
    return findings


def next_steps(gaps: pl.DataFrame) -> list[str]:
    real = gaps.filter(IS_REAL, pl.col("attribute") != OVERALL)["metric"]
    steps = []
    if "completeness" in real:
        steps.append("Ask why a model leaves some regions out: no forecast is the worst forecast.")
    if (real != "completeness").any():
        steps.append(
            "Check each gap against the baseline and under Robustness before you act on it."
        )
    judged = gaps.drop_nulls("verdict")
    if "inconclusive" in judged["verdict"]:
        steps.append(
            "Treat an inconclusive gap as open. Regions are the units here, so more weeks of "
            "forecasts narrow it only a little."
        )
        if judged.select(*SERIES, "horizon").n_unique() > 1:
            steps.append(
                f"The allowance for chance is shared among {len(judged):,} gaps. For one question, "
                "chosen beforehand, give one model's folder, a --target or --where horizon=1."
            )
    return steps or data_steps(gaps)
