"""What an audit of corrections judges: each series' errors, and how a correction moved them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.findings import Finding
from healthparity.regions.corrections import findings as words
from healthparity.regions.corrections.backtest.forecasters import MEDIAN
from healthparity.regions.corrections.backtest.scoring import Backtest, Setting
from healthparity.regions.corrections.changes import changes_family, changes_table
from healthparity.regions.corrections.tables import (
    changes_of,
    errors_family,
    further_tables,
    main_tables,
)
from healthparity.regions.skill import no_skill
from healthparity.tables.periods import Step


def corrections_audit(
    tests: Sequence[Backtest], setting: Setting, adjust: Sequence[str], shapes: Mapping[str, object]
) -> Audit:
    """`tests` has one backtest for each method."""
    realtime = setting.plan.realtime
    tables = main_tables(tests) | further_tables(tests, adjust, realtime)
    doubts = [
        doubt
        for test in tests
        for doubt in setting.cohort.thin_groups(
            test.selection.rows, test.selection.excluded, f"With {test.method.name}"
        )
    ]
    doubts += [doubt for test in tests for doubt in _useless(test)]
    return Audit(
        f"Forecast fairness after {' and '.join(test.method.name for test in tests)}",
        ["method", "series", "horizon"],
        [errors_family(tests)],
        lambda gap: words.error_sentences(gap, tables.get("robustness"), setting.plan.step),
        [
            _changes_analysis(
                tests,
                tables,
                setting.plan.step,
                realtime=realtime,
                has_truth=setting.truth is not None,
            ),
            Analysis.untested(WriteUp(tables, doubts + words.size_findings(tables))),
        ],
        setting.described(tests),
        setting.cohort.by,
        shapes,
    )


def _useless(test: Backtest) -> Iterator[Finding]:
    """The reported and the corrected series, each over all its horizons."""
    subjects = {"reported": "reported cases", "corrected": f"cases corrected by {test.method.name}"}
    for series, subject in subjects.items():
        own = [scored for scored in test.scores if scored.series == series]
        people = test.cohort.places.population[:, None] if own[0].per_person else 1
        medians = np.hstack([scored.forecasts.quantiles[:, :, MEDIAN] for scored in own]) / people
        observed = np.hstack([scored.observed for scored in own]) / people
        regions = np.repeat(np.arange(len(medians)), medians.shape[1])
        keys = {"method": test.method.name, "series": series}
        yield from no_skill(
            f"the forecasts of {subject}", medians.ravel(), observed.ravel(), regions, keys
        )


def _changes_analysis(
    tests: Sequence[Backtest],
    tables: Mapping[str, pl.DataFrame],
    step: Step,
    *,
    realtime: bool,
    has_truth: bool,
) -> Analysis:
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
