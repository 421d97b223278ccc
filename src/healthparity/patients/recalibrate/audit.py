"""Try each recalibration on rows that it did not see, and judge the one that is saved."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.audit import Analysis, Audit, WriteUp
from healthparity.parity.findings import caveats_of
from healthparity.parity.groups import MISSING, OVERALL
from healthparity.parity.recommendation import NONE, in_doubt, overruled
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import THE_MODEL, gap_sentences
from healthparity.patients.classifier.risks import risk_analysis
from healthparity.patients.criteria import Criterion
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.recalibrate import findings as words
from healthparity.patients.recalibrate.choose import Candidates
from healthparity.patients.recalibrate.fit import Fitter, edge_of, remedies_for
from healthparity.patients.recalibrate.saved import Line, RecalibratedRisk
from healthparity.patients.recalibrate.scale import StartingRisk
from healthparity.patients.sample import Sample
from healthparity.patients.saved import require_fixed_groups
from healthparity.patients.thresholds.cost import Costs
from healthparity.patients.walk import Walk
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError, listing, quoted

_ADVICE = ("Check --positive and --lower-is-positive.", "Check --threshold.")


def recalibration_audit(
    model: Predictions,
    case: Bools,
    sample: Sample,
    criterion: Criterion,
    *,
    seed: int,
    saved: str | None,
    missing: Sequence[str],
) -> Audit:
    """Unless `saved` names a remedy, the recommended one is exported and judged."""
    start, remedies = StartingRisk.of(model, case, sample.design), remedies_for(sample)
    risk, threshold = start.risk, start.threshold
    for grouping in sample.groupings:
        require_fixed_groups(grouping)
    if saved not in (None, NONE, *remedies):
        raise InputError(f"--remedy {saved} needs several attributes.", "Add another --group.")
    fitter = Fitter.of(risk, case, sample)
    candidates = Candidates.of(risk, fitter, sample, threshold, seed)
    decisions = (
        {}
        if threshold is None
        else {name: own >= threshold for name, own in candidates.risks.items()}
    )
    outcomes = {
        name: BinaryOutcome(
            case,
            Predictions(model.name, own, threshold, decisions.get(name), probability=True),
            criterion,
            ["calibration"],
            *_ADVICE,
        )
        for name, own in candidates.risks.items()
    }
    walks = {name: Walk.of(one, sample, {"remedy": name}) for name, one in outcomes.items()}
    costs = Costs.of(decisions, case, sample, "remedy") if decisions else None

    # Lines for groups can give a useless score some skill, from the groups' prevalences alone.
    skilled = walks[NONE].overall["auc"].shown_above(0.5)
    if sample.doubts:
        recommended = in_doubt(saved, sample.doubts)
    elif not skilled:
        recommended = words.NO_SKILL
    elif (best := candidates.simplest_as_good()) == NONE:
        recommended = words.keep(candidates, scaled=start.scale is not None)
    else:
        recommended = words.adopt(best, candidates, walks, costs)
    saved = saved or recommended.remedy
    needs = [grouping.attribute for grouping in remedies.get(saved, [])]
    common, shifts = (None, []) if saved == NONE else fitter.lines(len(needs))
    export = RecalibratedRisk(
        score=model.name,
        lower_is_positive=model.negated,
        scale=start.scale,
        threshold=start.as_given if saved == NONE else threshold,
        edge=edge_of(risk),
        common=common,
        shifts=shifts,
        missing=list(missing),
        doubts=[one.lead for one in sample.doubts],
    )

    # Only one remedy will be used, so each is a family of tests of its own.
    families = {
        name: Family(walk.measurements, "always" if name == saved else "never")
        for name, walk in walks.items()
    }
    subject = THE_MODEL if saved == NONE else "the recalibrated model"
    unchecked = words.not_as_percentages(model)
    caveats = overruled(saved, recommended.remedy) + caveats_of(unchecked)
    caveats += [] if saved == NONE else ["The verdicts hold only once the risks are recalibrated."]
    own = WriteUp(
        {"recalibration": _lines_table(export), **({"costs": costs.table()} if costs else {})},
        unchecked if skilled else outcomes[NONE].doubts(THE_MODEL, walks[NONE].overall),
        caveats=caveats,
        next_steps=words.next_steps(needs, changed=saved != NONE),
    )
    attributes = listing(one.attribute for one in sample.groupings)
    return Audit(
        f"Recalibration of {model.name}" + (f" by {attributes}" if sample.grouped else ""),
        ["remedy"],
        list(families.values()),
        lambda gap: gap_sentences(gap, subject),
        [
            sample.analysis(),
            Analysis.untested(recommended.write_up(candidates.table())),
            Analysis.untested(own),
            *([] if saved == NONE else [Analysis.untested(WriteUp(walks[NONE].tables))]),
            walks[saved].analysis(subject),
            risk_analysis(
                families[saved],
                "remedy",
                {saved: outcomes[saved]},
                {saved: sample},
                {saved: subject},
                {"miscalibration": []},  # Its remedy has just been tried.
            ),
        ],
        {
            **sample.about,
            "Model": model.described() + (", once recalibrated" if saved != NONE else ""),
            "Criterion": criterion.described(risks=True),
            "Splits": f"{candidates.n_splits} held-out parts, each predicted from the other rows",
            "Saved remedy": saved,
            "Needed to decide": listing(map(quoted, [model.name, *needs])),
        },
        sample.by,
        {"recalibration": export},
    )


def _lines_table(export: RecalibratedRisk) -> pl.DataFrame:
    """The common line, and what each group adds to it."""
    lines = [(OVERALL, "all", export.common or Line(slope=1))]
    for one in export.shifts:
        lines += [(one.attribute, name, line) for name, line in one.groups.items()]
        lines += [(one.attribute, MISSING, one.blank)] if one.blank else []
    rows = [(*labels, float(line.intercept), float(line.slope)) for *labels, line in lines]
    return pl.DataFrame(rows, ["attribute", "group", "intercept", "slope"], orient="row")
