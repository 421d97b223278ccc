"""Choose the rules on some rows, and measure them on the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.groups import MISSING
from healthparity.parity.measurement import labelled
from healthparity.parity.recommendation import NONE, in_doubt, overruled
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import THE_MODEL, gap_sentences
from healthparity.patients.classifier.risks import risk_analysis
from healthparity.patients.criteria import Criterion
from healthparity.patients.curves import Curves
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.saved import require_fixed_groups
from healthparity.patients.splits import Splitter
from healthparity.patients.thresholds import findings as words
from healthparity.patients.thresholds.choose import RULES, Chosen
from healthparity.patients.thresholds.cost import START, Costs
from healthparity.patients.thresholds.crossing import crossings
from healthparity.patients.thresholds.repeats import Chooser
from healthparity.patients.thresholds.rule import Cutoffs, ThresholdRule
from healthparity.patients.thresholds.search import Goal
from healthparity.patients.thresholds.trials import Trials
from healthparity.patients.walk import Walk
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.stats.ranking import Ranking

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
    """The starting rule and the best rule of each kind, of which the saved one is judged.

    Unless `saved_rule` names one, that is the recommended rule, or else the starting one.
    """
    chooser, testing = _set_aside(model, case, sample, goal, margin, holdout, seed)
    model, score, case, sample = chooser.model, chooser.score, chooser.case, chooser.sample
    grouping, held = sample.groupings[0], np.flatnonzero(testing)
    chosen = chooser.choose(testing)
    splits = chooser.splits(chosen, testing, holdout, seed)
    cuts, trials = splits[0].cuts, Trials([split.trials for split in splits], START, goal)
    recommended = (
        in_doubt(None if saved_rule == START else saved_rule, sample.doubts)
        if sample.doubts
        else chooser.recommend(trials, cuts[START][0])
    )
    saved_rule = saved_rule or (START if recommended.remedy == NONE else recommended.remedy)

    decisions = {rule: score[held] >= own[grouping.codes[held]] for rule, own in cuts.items()}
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
    causes = []
    if saved_rule != "per-group":
        at_cut = replace(
            model.take(held), threshold=float(cuts[saved_rule][0]), flagged=decisions[saved_rule]
        )
        causes = [_causes(saved_rule, BinaryOutcome(case[held], at_cut, criterion), test)]
    costs = Costs.of(decisions, case[held], test)
    given = {rule: model.as_given(own) for rule, own in cuts.items()}
    rules = {rule: _as_saved(model, rule, sample, own, missing) for rule, own in given.items()}
    tables = {
        "thresholds": chooser.cutoffs_table(splits),
        "costs": costs.table(),
        "trade_off": chosen.trade_off(),
        **_curves(chooser),
    }
    saved = words.saved_rule_finding(
        saved_rule, chosen, given[saved_rule], splits[0].trials[saved_rule].gap
    )
    caveats = [] if saved_rule == START else overruled(saved_rule, recommended.remedy)
    own = WriteUp(tables, leading=[saved], caveats=caveats, next_steps=words.next_steps(saved_rule))
    each = {
        rule: _rule_analysis(rule, families, costs, chosen, test, saved=rule == saved_rule)
        for rule in RULES
    }
    whose = "the best plain cut-off" if model.threshold is None else "as given"
    return Audit(
        f"Cut-offs for {model.name} by {grouping.attribute}",
        ["model", "rule"],
        list(families.values()),
        lambda gap: gap_sentences(gap, f"the {saved_rule} rule"),
        [
            sample.analysis(),
            Analysis.untested(recommended.write_up(trials.table("rule"))),
            *causes,
            Analysis.untested(own),
            *(each[rule] for rule in RULES if rule == saved_rule),
            Analysis.untested(WriteUp(leading=words.shortfalls(chosen))),
            *(each[rule] for rule in RULES if rule != saved_rule),
            walks[saved_rule].analysis(f"the {saved_rule} rule", "on held-out people"),
        ],
        {
            **sample.about,
            "Rows": f"{len(case) - len(held):,} chose the rules and {len(held):,} measured them",
            "Splits": f"{len(splits)}, on each of which the rules were chosen afresh",
            "Starting rule": f"{given[START][0]:.12g} for everyone, {whose}",
            "Saved rule": saved_rule,
            "Aim": words.aim_text(goal),
        },
        sample.by,
        {"rule": rules[saved_rule], **{f"rule-{rule}": rules[rule] for rule in RULES}},
    )


def _set_aside(
    model: Predictions,
    case: Bools,
    sample: Sample,
    goal: Goal,
    margin: float,
    holdout: float,
    seed: int,
) -> tuple[Chooser, Bools]:
    """The rows that are held out, once any people whom the split would expose are left out."""
    assert model.score is not None
    require_fixed_groups(grouping := sample.groupings[0])
    if MISSING in grouping.names:
        assume(
            f"People with no {grouping.attribute} are not held to the margin when the rules are "
            "chosen, and are judged with the rest. Under the per-group rule they are measured at "
            "the best plain cut-off, and predict refuses them."
        )
    splitter = Splitter.of(model.score, case, sample.groupings, sample.design)
    testing = splitter.held_out(holdout, seed)
    kept = ~sample.exposed(testing)
    sample = sample.protecting(~kept)
    if not testing[kept].any():
        raise InputError("No row is left to measure the rules on.", "Raise --holdout, or add data.")
    chooser = Chooser(model.take(kept), model.score[kept], case[kept], sample, goal, margin)
    return chooser, testing[kept]


def _as_saved(
    model: Predictions, rule: str, sample: Sample, cuts: Floats, missing: Sequence[str]
) -> ThresholdRule:
    return ThresholdRule(
        score=model.name,
        lower_is_positive=model.negated,
        zero_to_one=model.zero_to_one,
        cutoffs=Cutoffs.of("shared" if rule == START else rule, sample.groupings[0], cuts),
        missing=list(missing),
        doubts=[one.lead for one in sample.doubts],
    )


def _curves(chooser: Chooser) -> dict[str, pl.DataFrame]:
    model, grouping = chooser.model, chooser.sample.groupings[0]
    ranking = Ranking.of(chooser.score, chooser.case, *grouping.under(chooser.sample.design))
    roc = labelled(Curves.alone(model, grouping, ranking).roc(), model=model.name)
    return {"roc": roc, "crossings": crossings(roc, grouping)}


def _causes(rule: str, outcome: BinaryOutcome, test: Sample) -> Analysis:
    """Why one cut-off for everyone leaves its gaps. It takes the score, and not only decisions."""
    scored = Family(Walk.of(outcome, test, {"rule": rule}).measurements)
    steps = {"base-rate": [words.RISKS_ARE_RIGHT]}
    return risk_analysis(scored, "rule", {rule: outcome}, {rule: test}, {rule: THE_MODEL}, steps)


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
