"""Choose the rules on some rows, measure them on the rest, and put the result together."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.parity.compare import Margins, compare
from healthparity.parity.exclusions import exclusion_findings
from healthparity.parity.findings import Finding
from healthparity.parity.gate import gate
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import metrics_table
from healthparity.parity.result import Result
from healthparity.parity.specs import quantile_cut
from healthparity.parity.vocabulary import CRITERIA
from healthparity.patients.classifier.curves import cut_points, roc_table
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.thresholds.choose import RULES, Chosen, choose_cutoffs
from healthparity.patients.thresholds.cost import (
    START,
    cost_findings,
    floor_findings,
    measure_rules,
)
from healthparity.patients.thresholds.crossing import crossings
from healthparity.patients.thresholds.rule import Cutoffs, ThresholdRule
from healthparity.patients.thresholds.search import Goal
from healthparity.patients.usefulness import no_use
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.stats.ranking import Ranking
from healthparity.stats.splits import held_out


def rules_result(
    model: Predictions,
    case: Bools,
    sample: Sample,
    goal: Goal,
    margins: Margins,
    *,
    holdout: float,
    seed: int,
    saved_rule: str | None,
    require: str | None,
    missing: Sequence[str],
) -> Result:
    assert model.score is not None
    score, grouping = model.score, sample.groupings[0]
    require_fixed_groups(grouping)
    others = [other.codes for other in sample.groupings[1:]]
    testing = held_out(holdout, grouping.codes * 2 + case, [score], sample.design, seed, others)
    if not testing.any():
        raise InputError("No row is left to measure the rules on.", "Raise --holdout, or add data.")
    rows, held = np.flatnonzero(~testing), np.flatnonzero(testing)
    choosing = sample.take(rows)
    chosen = choose_cutoffs(
        score[rows],
        case[rows],
        choosing.groupings[0],
        choosing.design.weights,
        goal,
        margins.difference,
    )

    start = (
        chosen.search.plain.cuts
        if model.threshold is None
        else np.full(grouping.n_groups, model.threshold)
    )
    cuts = {START: start, **{rule: choice.cuts for rule, choice in chosen.rules.items()}}
    decisions = {rule: score[held] >= own[grouping.codes[held]] for rule, own in cuts.items()}
    measures, costs = measure_rules(
        decisions, case[held], sample.take(held), CRITERIA[goal.criterion]
    )
    # Only one rule will be used, so each is a family of tests of its own.
    gaps = pl.concat(
        compare((m for m in measures if m.keys["rule"] == rule), margins) for rule in cuts
    )
    metrics = metrics_table(measures)
    ranking = Ranking.of(score, case, grouping.codes, grouping.n_groups, sample.design)
    roc = roc_table(model, grouping, ranking, cut_points(model, ranking))

    given = {rule: model.as_given(cuts[rule]) for rule in RULES}
    ends = model.as_given(np.array([score.min(), score.max()]))
    rules = {
        f"rule-{rule}": ThresholdRule(
            score=model.name,
            lower_is_positive=model.negated,
            zero_to_one=bool(ends.min() >= 0 and ends.max() <= 1),
            cutoffs=Cutoffs.of(rule, grouping, own),
            missing=list(missing),
        )
        for rule, own in given.items()
    }
    saved_rule = saved_rule or next((rule for rule in RULES if chosen.meets(rule)), "shared")
    findings = [_summary(saved_rule, chosen, given[saved_rule])]
    for rule in sorted(RULES, key=lambda rule: rule != saved_rule):
        findings += cost_findings(rule, [g.attribute for g in sample.groupings], costs, gaps)
        findings += floor_findings(
            f"the {rule} rule", grouping.attribute, metrics.filter(rule=rule), goal.min_sensitivity
        )
    findings[1 + len(sample.groupings) : 1 + len(sample.groupings)] = chosen.shortfalls()
    doubts = sample.doubts() + no_use(
        f"On held-out people, the {saved_rule} rule",
        metrics.filter(rule=saved_rule),
        if_reversed="Check --positive and --lower-is-positive.",
        if_one_sided="Check --threshold, --miss-cost and --min-sensitivity.",
    )
    return Result(
        title=f"Cut-offs for {model.name} by {grouping.attribute}",
        findings=doubts + findings + exclusion_findings(sample.excluded, sample.n_rows, "rows"),
        tables={
            "thresholds": thresholds_table(grouping, given),
            "costs": costs,
            "trade_off": chosen.trade_off(),
            "gaps": gaps,
            "metrics": metrics,
            "roc": roc,
            "crossings": crossings(roc, grouping),
            "excluded": sample.excluded,
        },
        about={
            **sample.about,
            "Rows": f"{len(rows):,} chose the rules and {len(held):,} measured them",
            "Starting rule": f"{model.as_given(start)[0]:.12g} for everyone, "
            + ("the best plain cut-off" if model.threshold is None else "as given"),
            "Saved rule": saved_rule,
            "Aim": _aim(goal),
            "Margin": margins.described(gaps),
        },
        next_steps=[
            "Weigh each group's missed cases and false alarms, not the gap alone.",
            *["Check that the law where you work allows a cut-off for each group."]
            * (saved_rule != "shared"),
            "Apply a rule to new rows with healthparity predict rule.json FILE.",
        ],
        artifacts={"rule": rules[f"rule-{saved_rule}"], **rules},
        passed=gate(gaps.filter(rule=saved_rule), require, doubts),
    )


def require_fixed_groups(grouping: Grouping) -> None:
    if any(map(quantile_cut, grouping.attribute.split("+"))):
        raise InputError(
            f"A rule cannot go by {quoted(grouping.attribute)}: new rows would have "
            "other quantiles.",
            "Give the cut points themselves, as in age:40,65.",
        )


def thresholds_table(grouping: Grouping, cuts: dict[str, Floats]) -> pl.DataFrame:
    rows = [
        (rule, grouping.attribute, grouping.names[g], own[g])
        for rule, own in cuts.items()
        for g in grouping.named
    ]
    return pl.DataFrame(rows, ["rule", "attribute", "group", "threshold"], orient="row")


def _summary(rule: str, chosen: Chosen, cuts: Floats) -> Finding:
    grouping = chosen.grouping
    each = listing((f"{cuts[g]:.12g} for {grouping.names[g]}" for g in grouping.named), 6)
    meets = "meets" if chosen.meets(rule) else "does NOT meet"
    return Finding(
        f"The saved rule is {rule}: "
        f"{f'{cuts[0]:.12g} for everyone' if rule == 'shared' else each}. It {meets} "
        f"{chosen.goal.criterion.replace('-', ' ')} on the rows that chose it.",
        "note" if chosen.meets(rule) else "warning",
    )


def _aim(goal: Goal) -> str:
    objective = "the highest balanced accuracy"
    if goal.miss_cost is not None:
        objective = f"the lowest cost, where a missed case is {goal.miss_cost:g} false alarms"
    floor = f", with a sensitivity of {goal.min_sensitivity:g} in every group" * bool(
        goal.min_sensitivity
    )
    return f"{objective}, under {goal.criterion.replace('-', ' ')}{floor}"
