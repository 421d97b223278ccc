"""Choose the rules on some rows, and measure them on the rest."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.groups import MISSING, Grouping
from healthparity.parity.measurement import labelled
from healthparity.parity.specs import quantile_cut
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import gap_sentences
from healthparity.patients.criteria import Criterion
from healthparity.patients.curves import cut_points, roc_table
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.thresholds import findings as words
from healthparity.patients.thresholds.choose import RULES, Chosen, choose_cutoffs
from healthparity.patients.thresholds.cost import START, Costs
from healthparity.patients.thresholds.crossing import crossings
from healthparity.patients.thresholds.rule import Cutoffs, ThresholdRule
from healthparity.patients.thresholds.search import Goal
from healthparity.patients.walk import Walk
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume
from healthparity.stats.ranking import Ranking
from healthparity.stats.splits import held_out

_ADVICE = (
    "Check --positive and --lower-is-positive.",
    "Check --threshold, --miss-cost and --min-sensitivity.",
)


def rules_audit(
    model: Predictions,
    case: Bools,
    sample: Sample,
    goal: Goal,
    margin: float,
    *,
    holdout: float,
    seed: int,
    saved_rule: str | None,
    missing: Sequence[str],
) -> Audit:
    """The starting rule and the best rule of each kind, of which the saved one is judged."""
    assert model.score is not None
    score, grouping = model.score, sample.groupings[0]
    require_fixed_groups(grouping)
    if MISSING in grouping.names:
        assume(
            f"People with no {grouping.attribute} are not held to the margin when the rules are "
            "chosen, and are judged with the rest. Under the per-group rule they are measured at "
            "the best plain cut-off, and predict refuses them."
        )
    others = [other.codes for other in sample.groupings[1:]]
    testing = held_out(holdout, grouping.codes * 2 + case, [score], sample.design, seed, others)
    exposed = sample.exposed(testing)
    sample, model = sample.protecting(exposed), model.take(~exposed)
    score, case, testing = score[~exposed], case[~exposed], testing[~exposed]
    grouping = sample.groupings[0]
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
        margin,
    )

    start = (
        chosen.search.plain.cuts
        if model.threshold is None
        else np.full(grouping.n_groups, model.threshold)
    )
    cuts = {START: start, **{rule: choice.cuts for rule, choice in chosen.rules.items()}}
    decisions = {rule: score[held] >= own[grouping.codes[held]] for rule, own in cuts.items()}
    saved_rule = saved_rule or next((rule for rule in RULES if chosen.meets(rule)), "shared")
    test, criterion = sample.take(held), Criterion.of(goal.criterion)
    walks = {
        rule: Walk.of(
            BinaryOutcome(case[held], Predictions(rule, flagged=flagged), criterion, (), *_ADVICE),
            test,
            {"rule": rule},
        )
        for rule, flagged in decisions.items()
    }
    # Only one rule will be used, so each is a family of tests of its own.
    families = {
        rule: Family(walk.measurements, "always" if rule == saved_rule else "never")
        for rule, walk in walks.items()
    }
    costs = Costs.of(decisions, case[held], test)
    ranking = Ranking.of(score, case, grouping.codes, grouping.n_groups, sample.design)
    roc = labelled(
        roc_table(model, grouping, ranking, cut_points(model, ranking)), model=model.name
    )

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
    tables = {
        "thresholds": _thresholds_table(grouping, given),
        "costs": costs.table(),
        "trade_off": chosen.trade_off(),
        "roc": roc,
        "crossings": crossings(roc, grouping),
    }
    saved = words.saved_rule_finding(saved_rule, chosen, given[saved_rule])
    whose = "the best plain cut-off" if model.threshold is None else "as given"
    return Audit(
        f"Cut-offs for {model.name} by {grouping.attribute}",
        ["model", "rule"],
        list(families.values()),
        lambda gap: gap_sentences(gap, f"the {saved_rule} rule"),
        [
            sample.analysis(),
            Analysis.untested(
                WriteUp(tables, leading=[saved], next_steps=words.next_steps(saved_rule))
            ),
            _rule_analysis(saved_rule, families, costs, chosen, test, saved=True),
            Analysis.untested(WriteUp(leading=words.shortfalls(chosen))),
            *(
                _rule_analysis(rule, families, costs, chosen, test, saved=False)
                for rule in RULES
                if rule != saved_rule
            ),
            walks[saved_rule].analysis(f"the {saved_rule} rule", "on held-out people"),
        ],
        {
            **sample.about,
            "Rows": f"{len(rows):,} chose the rules and {len(held):,} measured them",
            "Starting rule": f"{model.as_given(start)[0]:.12g} for everyone, {whose}",
            "Saved rule": saved_rule,
            "Aim": words.aim_text(goal),
        },
        sample.by,
        {"rule": rules[f"rule-{saved_rule}"], **rules},
    )


def _rule_analysis(
    rule: str,
    families: Mapping[str, Family],
    costs: Costs,
    chosen: Chosen,
    test: Sample,
    *,
    saved: bool,
) -> Analysis:
    """How one rule does on the held-out rows, and whom it harms."""
    harms = costs.harms(rule, chosen.grouping)
    overall = next(one for one in costs.changes if one.of_everyone and one.keys["rule"] == rule)

    def write_up(verdicts: Verdicts) -> WriteUp:
        gaps, starting = verdicts.of[families[rule]], verdicts.of[families[START]]
        price = words.price_sentence(overall.by_metric())
        fairness = [
            words.held_out_finding(rule, grouping.attribute, gaps, starting, "" if i else price)
            for i, grouping in enumerate(test.groupings)
        ]
        harmed = words.harm_findings(rule, verdicts.of[harms])
        harmed += words.least_sensitivity_findings(
            f"the {rule} rule",
            families[rule].measurements,
            chosen.grouping.attribute,
            chosen.goal.min_sensitivity,
        )
        caveats = [finding.lead for finding in harmed if saved and finding.verdict == "warning"]
        return WriteUp(leading=[*fairness, *harmed], caveats=caveats)

    return Analysis(write_up, [harms])


def require_fixed_groups(grouping: Grouping) -> None:
    """A saved rule must find the same groups in new rows."""
    if any(map(quantile_cut, grouping.attribute.split("+"))):
        raise InputError(
            f"A rule cannot go by {quoted(grouping.attribute)}: new rows would have "
            "other quantiles.",
            "Give the cut points themselves, as in age:40,65.",
        )


def _thresholds_table(grouping: Grouping, cuts: dict[str, Floats]) -> pl.DataFrame:
    rows = [
        (rule, grouping.attribute, grouping.names[g], own[g])
        for rule, own in cuts.items()
        for g in grouping.named
    ]
    return pl.DataFrame(rows, ["rule", "attribute", "group", "threshold"], orient="row")
