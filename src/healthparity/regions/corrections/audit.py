"""What an audit of corrections judges: each series' errors, and how a correction moved them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.exclusions import exclusion_findings
from healthparity.parity.findings import Finding
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.forecasts import RELATIVE_LOSS
from healthparity.regions.corrections import findings as words
from healthparity.regions.corrections.backtest.forecasters import MEDIAN, PERSISTENCE
from healthparity.regions.corrections.backtest.scoring import Backtest, Setting
from healthparity.regions.corrections.changes import changes_family, changes_table
from healthparity.regions.corrections.surveys.belief import Belief
from healthparity.regions.corrections.tables import (
    changes_of,
    errors_family,
    further_tables,
    main_tables,
)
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
    realtime = setting.plan.realtime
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
    title = "Forecast fairness of reported cases"
    if correcting := [test for test in tests if test.method.corrects]:
        title = f"Forecast fairness after {' and '.join(test.method.name for test in correcting)}"
        analyses.insert(0, _changes_analysis(correcting, tables, setting))
    return Audit(
        title,
        ["method", "series", "horizon"],
        [errors_family(tests)],
        lambda gap: words.error_sentences(gap, tables.get("robustness"), setting.plan.step),
        [belief.analysis, *analyses],
        setting.described(tests),
        setting.cohort.by,
        shapes,
    )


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
    observed = np.hstack([s.observed for s in test.scores if s.series == "reported"])
    if lacking := int(np.isnan(observed).sum()):
        yield words.unscored(lacking, observed.size, setting.plan.step)


def _uncorrected(test: Backtest, setting: Setting) -> Analysis:
    """With no correction to judge, the answer starts from how good the forecaster is."""
    subject = "regions for the forecasts"
    findings = exclusion_findings(test.selection.excluded, len(test.cohort), subject)
    if setting.forecaster is PERSISTENCE:
        return Analysis.untested(WriteUp(findings=findings))
    loss = np.mean([scored.loss for scored in test.scores], axis=0)
    baseline = np.mean([scored.baseline_loss for scored in test.scores], axis=0)
    everywhere = Grouping.overall(len(loss))
    relative = RELATIVE_LOSS.estimate(loss, baseline, everywhere.codes, 1, Design())
    (figure,) = Measurement(everywhere, [relative], of_people=False).figures()
    skill = words.against_persistence(setting.forecaster.name, figure)
    return Analysis.untested(WriteUp(findings=findings, leading=[skill]))


def _changes_analysis(
    tests: Sequence[Backtest], tables: Mapping[str, pl.DataFrame], setting: Setting
) -> Analysis:
    realtime, step, has_truth = setting.plan.realtime, setting.plan.step, setting.truth is not None
    # Against the truth a loss measures accuracy, so those findings lead.
    kinds = [True, False] if has_truth else [False]
    changes = {truth: list(changes_of(tests, against_truth=truth)) for truth in kinds}
    families = {truth: changes_family(own) for truth, own in changes.items()}

    def write_up(verdicts: Verdicts) -> WriteUp:
        made, findings = {}, []
        for truth, family in families.items():
            if gaps := verdicts.of[family]:
                table = changes_table(changes[truth], gaps)
                made["truth_changes" if truth else "changes"] = table
                findings += words.change_findings(table, gaps, tables, step, truth=truth)
        caveat = words.predictability(has_truth=has_truth)
        moved = any(gap.real for gap in verdicts.of[families[False]])
        return WriteUp(
            made,
            leading=[*findings[:2], caveat, *findings[2:]],
            caveats=[caveat.lead],
            next_steps=words.next_steps(realtime=realtime, moved=moved, has_truth=has_truth),
        )

    return Analysis(write_up, list(families.values()))
