"""The remedies side by side, on the same held-out people."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl
from scipy.special import expit

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.groups import BY, FEWEST
from healthparity.parity.measurement import tidy
from healthparity.parity.verdicts import Family, Gap
from healthparity.patients.criteria import CRITERIA, Criterion
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.makers import REMEDIES, Remedies, Remedy
from healthparity.patients.study.remedies.recommend import recommendation_analysis
from healthparity.patients.walk import Walk
from healthparity.runtime.errors import InputError

_OVERALL = ("accuracy", "sensitivity", "specificity", "auc")
_COLUMNS = {
    **dict.fromkeys((*_OVERALL, "balanced_accuracy", "gap", "low", "high"), pl.Float64),
    **dict.fromkeys(("gap_metric", "gap_group", "verdict", "worst_group"), pl.String),
    "worst_sensitivity": pl.Float64,
    "needs_group": pl.Boolean,
    "note": pl.String,
}


def on_held_out(remedy: Remedy, test: Patients, criterion: Criterion) -> BinaryOutcome:
    """With its risks at the training prevalence."""
    log_odds = remedy.log_odds(test)
    threshold = float(expit(remedy.cuts[0])) if len(remedy.cuts) == 1 else None
    flagged = log_odds >= remedy.cuts_for(test)
    model = Predictions(test.outcome, expit(log_odds), threshold, flagged, probability=True)
    return BinaryOutcome(test.case, model, criterion)


def remedy_analyses(
    makers: Sequence[Remedies], tests: Sequence[Patients], criterion: Criterion
) -> list[Analysis]:
    """Each remedy's gaps are judged as the table `gaps` judges those of the exported model: every
    outcome, attribute and metric in one family. So a gap has one verdict in both tables.
    """
    made: dict[tuple[str, str], tuple[Remedy, Walk] | str] = {}
    for maker, test in zip(makers, tests, strict=True):
        for name in REMEDIES:
            try:
                remedy = maker.make(name)
            except InputError as why:
                made[test.outcome, name] = f"not made: {why.problem}"
            else:
                outcome, keys = on_held_out(remedy, test, criterion), {"outcome": test.outcome}
                made[test.outcome, name] = remedy, Walk.of(outcome, test.sample, keys)
    families = {
        name: Family(
            [
                measured
                for test in tests
                if not isinstance(one := made[test.outcome, name], str)
                for measured in one[1].measurements
            ]
        )
        for name in REMEDIES
    }

    def write_up(verdicts: Verdicts) -> WriteUp:
        tables = []
        for test in tests:
            rows: list[Mapping[str, object]] = []
            for name in REMEDIES:
                labels = {"outcome": test.outcome, "remedy": name}
                if isinstance(one := made[test.outcome, name], str):
                    first = test.sample.groupings[0].attribute
                    rows.append({**labels, "attribute": first, "note": one})
                    continue
                gaps = [
                    gap
                    for gap in verdicts.of[families[name]]
                    if gap.keys["outcome"] == test.outcome
                    and gap.metric in CRITERIA[criterion.of_rates]
                ]
                rows += [{**labels, **row} for row in _rows(*one, gaps)]
            tables.append(tidy(rows, _COLUMNS))
        return WriteUp(
            {"remedies": pl.concat(tables)},
            next_steps=["Compare the remedies, and export one with --remedy."],
        )

    recommended = []
    for maker, test in zip(makers, tests, strict=True):
        own = {name: made[test.outcome, name] for name in REMEDIES}
        remedies = {name: one[0] for name, one in own.items() if not isinstance(one, str)}
        recommended.append(recommendation_analysis(maker, remedies, test))
    return [Analysis(write_up, list(families.values())), *recommended]


def _rows(remedy: Remedy, walk: Walk, gaps: Sequence[Gap]) -> Iterator[Mapping[str, object]]:
    """One for each attribute."""
    overall = {name: walk.overall[name].estimate or 0.0 for name in _OVERALL}
    overall["balanced_accuracy"] = (overall["sensitivity"] + overall["specificity"]) / 2
    needs_group = bool(remedy.needs(walk.sample))
    for measured in (one for one in walk.measurements[1:] if BY not in one.keys):
        attribute = measured.grouping.attribute
        row = {
            "attribute": attribute,
            **overall,
            "note": remedy.note or None,
            "needs_group": needs_group,
        }
        if own := [
            gap for gap in gaps if (gap.tested or not gap.note) and gap.attribute == attribute
        ]:
            gap = max(reversed(own), key=lambda gap: abs(gap.estimate or 0))
            row |= {"gap": gap.estimate, "low": gap.low, "high": gap.high, "verdict": gap.verdict}
            row |= {"gap_metric": gap.metric, "gap_group": gap.group}
        found = [
            figure
            for figure in measured.figures()
            if figure.metric == "sensitivity" and (figure.n or 0) >= FEWEST
        ]
        if found:
            worst = min(found, key=lambda figure: figure.estimate or 0)
            row |= {"worst_group": worst.group, "worst_sensitivity": worst.estimate}
        yield row
