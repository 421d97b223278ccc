"""What an audit of corrections judges: each series' errors, and how a correction moved them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Headline, Verdicts, WriteUp
from healthparity.parity.contrasts import contrasts
from healthparity.parity.exclusions import exclusion_findings
from healthparity.parity.findings import Finding, warning
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.forecasts import RELATIVE_LOSS
from healthparity.regions.corrections import answer
from healthparity.regions.corrections import findings as words
from healthparity.regions.corrections.backtest.forecasters import MEDIAN, PERSISTENCE
from healthparity.regions.corrections.backtest.records import Backtest, Setting
from healthparity.regions.corrections.changes import changes_family, changes_of, changes_table
from healthparity.regions.corrections.effects import error_changes, error_changes_table
from healthparity.regions.corrections.errors import errors_family
from healthparity.regions.corrections.ground import ground_of, steps_for
from healthparity.regions.corrections.surveys.belief import Belief
from healthparity.regions.corrections.tables import further_tables, main_tables
from healthparity.regions.panel import Periods
from healthparity.regions.skill import no_skill
from healthparity.runtime.arrays import Floats
from healthparity.stats.design import Design


def corrections_audit(
    tests: Sequence[Backtest],
    setting: Setting,
    adjust: Sequence[str],
    shapes: Mapping[str, object],
    belief: Belief,
) -> Audit:
    """`tests` has one backtest for each method."""
    realtime, periods = setting.plan.realtime, tests[0].periods
    tables = main_tables(tests) | further_tables(tests, adjust, realtime)
    doubts = [
        doubt
        for test in tests
        for doubt in setting.cohort.thin_groups(
            test.selection.rows, test.selection.excluded, f"With {test.method.subject}"
        )
    ]
    doubts += [doubt for test in tests for doubt in _useless(test)]
    notes = [*words.size_findings(tables), *_unscored(tests[0], setting)]
    analyses = [Analysis.untested(WriteUp(tables, doubts + notes))]
    analyses += [_uncorrected(test, setting) for test in tests if not test.method.corrects]
    if not setting.cohort.places.populated:
        caveat = words.no_populations()
        analyses.append(Analysis.untested(WriteUp(findings=[caveat], caveats=[caveat.lead])))
    title, changes = "Forecast fairness of reported cases", None
    if correcting := [test for test in tests if test.method.corrects]:
        title = f"Forecast fairness after {' and '.join(test.method.name for test in correcting)}"
        changes = _changes_analysis(correcting, tables, setting, "survey_check" in belief.tables)
        analyses.insert(0, changes)
    if periods:
        analyses.insert(0, _answer(tests, setting, periods, belief, changes, doubts))
    errors = errors_family(tests)
    shown = cache(lambda: contrasts(errors.measurements))
    return Audit(
        title,
        ["method", "series", "horizon"],
        [errors],
        words.Describer(tables.get("robustness"), setting.plan.step, periods, shown),
        [belief.analysis(deciding=realtime), *analyses],
        setting.described(tests),
        setting.cohort.by,
        shapes,
    )


def _answer(
    tests: Sequence[Backtest],
    setting: Setting,
    periods: Periods,
    belief: Belief,
    changes: Analysis | None,
    doubts: Sequence[Finding],
) -> Analysis:
    """In real time: can the correction be believed, and what did it do to whose error?"""
    correcting = [test for test in tests if test.method.corrects]
    measured = list(map(error_changes, correcting))
    useless = {one.parts["method"] for one in doubts if one.code == "no-skill"}
    changed = [
        answer.errors_changed(test, own, skilful=test.method.name not in useless)
        for test, own in zip(correcting, measured, strict=True)
    ]
    harms, truth = [one for one in changed if one.blocks], setting.truth is not None
    steps = [
        f"Do not adopt {one.parts['method']}: it is shown to raise error against the truth."
        for one in harms
    ]
    series = [(max(tests, key=lambda test: len(test.cohort)), "reported")]
    series += [(test, "corrected") for test in correcting]
    skills = [answer.forecaster_skill(*one, setting.forecaster.name) for one in series]
    notes = [finding for test in tests for finding in answer.not_scored(test)]
    short = [] if periods.enough else [warning("few-periods", periods.caveat)]
    every = [one for own in measured for one in own]
    tables = {"error_changes": error_changes_table(every)} if every else {}

    def write_up(verdicts: Verdicts) -> WriteUp:
        moves = changes.write_up(verdicts) if changes else WriteUp()
        table, lines = moves.tables.get("truth_changes" if truth else "changes"), []
        for test, finding in zip(correcting, changed, strict=True):
            lines.append(finding.lead)
            if table is not None:
                own = table.filter(method=test.method.name)
                lines.append(answer.ratio_shifted(own, setting.plan.step, truth=truth))
        lines += moves.caveats
        lines = [*belief.lines, *lines] if belief.against else [*lines, *belief.lines]
        ground = ground_of(verdicts.counted) if correcting else None
        poor = [one for one in skills if one.verdict == "warning"]
        # Beside a graver fault, a poor forecaster is left to the findings.
        if not correcting or (
            skills[0] in poor and not (ground or doubts or harms or belief.against)
        ):
            lines.append(skills[0].lead)
        lines += [one.lead for one in short]
        return WriteUp(
            tables,
            findings=[*harms, *notes, *short, *skills],
            leading=changed or skills,
            caveats=[one.lead for one in (*poor, *short)],
            headline=Headline(lines, {}, ground=ground),
            next_steps=[*steps, *steps_for(verdicts.counted)],
        )

    return Analysis(write_up)


def _useless(test: Backtest) -> Iterator[Finding]:
    """The reported and the corrected series, each over all its horizons."""
    subjects = {"reported": "reported cases", "corrected": f"cases corrected by {test.method.name}"}
    for series, subject in subjects.items():
        if not (own := [scored for scored in test.scores if scored.series == series]):
            continue
        medians = np.hstack([scored.forecasts.quantiles[:, :, MEDIAN] for scored in own])
        observed = np.hstack([scored.observed for scored in own])
        size: Floats = np.ones(len(medians))
        if own[0].per_person:
            size = test.cohort.places.population
        elif not (test.method.trend and series == "corrected"):
            size = 1 + np.abs(test.history.reported).mean(axis=1)
        regions, _ = known = np.nonzero(~np.isnan(observed))
        yield from no_skill(
            f"the forecasts of {subject}",
            medians[known] / size[regions],
            observed[known] / size[regions],
            regions,
            {"method": test.method.name, "series": series},
        )


def _unscored(test: Backtest, setting: Setting) -> Iterator[Finding]:
    own = [scored.forecasts for scored in test.scores if scored.series == "reported"]
    made = np.hstack([~np.isnan(one.quantiles[:, :, MEDIAN]) for one in own])
    unknown = np.hstack([setting.unknown[test.history.rows][:, one.targets] for one in own])
    if lacking := int((made & unknown).sum()):
        yield words.unscored(lacking, int(made.sum()), setting.plan.step)


def _uncorrected(test: Backtest, setting: Setting) -> Analysis:
    """With no correction to judge, the answer starts from how good the forecaster is."""
    subject = "regions for the forecasts"
    findings = exclusion_findings(test.selection.excluded, len(test.cohort), subject)
    if setting.forecaster is PERSISTENCE or setting.plan.realtime:
        return Analysis.untested(WriteUp(findings=findings))
    loss = np.mean([scored.loss for scored in test.scores], axis=0)
    baseline = np.mean([scored.baseline_losses[:, 0] for scored in test.scores], axis=0)
    everywhere = Grouping.overall(len(loss))
    relative = RELATIVE_LOSS.estimate(loss, baseline, everywhere.codes, 1, Design())
    (figure,) = Measurement(everywhere, [relative], of_people=False).figures()
    skill = words.against_persistence(setting.forecaster.name, figure)
    return Analysis.untested(WriteUp(findings=findings, leading=[skill]))


def _changes_analysis(
    tests: Sequence[Backtest], tables: Mapping[str, pl.DataFrame], setting: Setting, surveyed: bool
) -> Analysis:
    realtime, step, has_truth = setting.plan.realtime, setting.plan.step, setting.truth is not None
    # Against the truth a loss measures accuracy, so those findings lead.
    kinds = [True, False] if has_truth else [False]
    changes = {truth: list(changes_of(tests, against_truth=truth)) for truth in kinds}
    families = {truth: changes_family(own) for truth, own in changes.items()}

    def write_up(verdicts: Verdicts) -> WriteUp:
        made, findings = {}, []
        for truth, family in families.items():
            gaps = verdicts.of[family]
            if gaps and len(table := changes_table(changes[truth], gaps)):
                made["truth_changes" if truth else "changes"] = table
                findings += words.change_findings(
                    table, gaps, tables, step, tests[0].periods, truth=truth
                )
        caveat = words.predictability(has_truth=has_truth, surveyed=surveyed, realtime=realtime)
        moved = any(gap.real for gap in verdicts.of[families[False]])
        return WriteUp(
            made,
            leading=[*findings[:2], caveat, *findings[2:]],
            caveats=[] if realtime and has_truth else [caveat.lead],
            next_steps=words.next_steps(
                realtime=realtime, moved=moved, checked=has_truth or surveyed
            ),
        )

    return Analysis(write_up, list(families.values()))
