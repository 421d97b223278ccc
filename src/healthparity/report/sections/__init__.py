"""Which sections the report of each kind of result has, in order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from healthparity.parity.result import Result
from healthparity.report.page import Page
from healthparity.report.parts import Section
from healthparity.report.sections import (
    agreement,
    alerts,
    causes,
    classes,
    corrections,
    curves,
    cutoffs,
    explorer,
    findings,
    forecasts,
    gaps,
    monitoring,
    paper,
    people,
    places,
    pooling,
    recalibration,
    robustness,
    study,
    surveys,
)
from healthparity.report.sections.diagnosis import diagnosis

Builder = Callable[[pl.DataFrame, Page], Section | None]
# Each section, after the table that it draws. It is left out if the run did not make that table.
Outline = Sequence[tuple[str, Builder]]


def _as_background(build: Builder, table: pl.DataFrame, page: Page) -> Section | None:
    """No signature covers it, so whatever of it is folded on the screen stays off paper."""
    if (section := build(table, page)) is None:
        return None
    grids = [replace(grid, printed=False) for grid in section.grids]
    return replace(section, grids=grids, printed=False)


_VERDICTS: Outline = [
    ("gaps", gaps.gaps),
    ("diagnosis", diagnosis),
    ("calibration_gaps", gaps.against_truth),
    ("floors", gaps.floors),
    ("widest_pairs", gaps.widest_pairs),
    ("pooled_gaps", pooling.over_levels),
    ("overall_gaps", gaps.over_all_levels),
]
_FIGURES: Outline = [("metrics", gaps.metrics), ("excluded", gaps.excluded)]
_ROBUSTNESS: Outline = [
    ("robustness", robustness.robustness),
    ("regression", robustness.regression),
]
_BELIEF: Outline = [("plausibility", surveys.plausibility), ("survey_check", surveys.survey_check)]
_BY_NAME = ("excluded_regions", corrections.excluded_regions)
_OUTLINES: dict[str, Outline] = {
    "audit classifier": [
        ("gaps", findings.findings_by_groups),
        *_VERDICTS,
        ("incidence", curves.incidence),
        ("adjusted_gaps", people.adjusted_gaps),
        ("comparisons", people.comparisons),
        ("reclassification", people.reclassification),
        ("subgroups", people.subgroups),
        ("roc", curves.roc),
        ("causes", causes.causes),
        ("roc", explorer.explorer),
        ("calibration", curves.calibration),
        ("roc", curves.decision_curves),
        ("metrics", gaps.metrics),
        ("bootstrap", people.bootstrap),
        ("excluded", gaps.excluded),
    ],
    "audit regression": [
        *_VERDICTS,
        ("adjusted_gaps", people.adjusted_gaps),
        ("agreement", agreement.bland_altman),
        ("binned", curves.binned),
        *_FIGURES,
    ],
    "audit alerts": [
        *_VERDICTS,
        ("alert_thresholds", alerts.explorer),
        ("lead_times", alerts.lead_times),
        *_FIGURES,
    ],
    "audit multiclass": [*_VERDICTS, ("confusion", classes.confusion), *_FIGURES],
    "thresholds": [
        ("recommendation", cutoffs.recommendation),
        ("thresholds", cutoffs.thresholds),
        ("costs", cutoffs.costs),
        *_VERDICTS,
        ("trade_off", cutoffs.trade_off),
        ("roc", curves.roc),
        ("crossings", cutoffs.crossings),
        ("roc", explorer.explorer),
        *_FIGURES,
    ],
    "recalibrate": [
        ("recommendation", recalibration.recommendation),
        ("recommendation", recalibration.by_group),
        ("calibration", curves.calibration),
        ("costs", cutoffs.costs),
        ("recalibration", recalibration.lines),
        *_VERDICTS,
        *_FIGURES,
    ],
    "pool": [_VERDICTS[0], ("site_gaps", pooling.forests), *_VERDICTS[1:], *_FIGURES],
    "study": [
        ("answers", study.answers),
        ("checks", study.checks),
        ("odds_ratios", study.odds_ratios),
        *_VERDICTS,
        ("conclusions", study.bias),
        ("composition", study.thinning),
        ("composition", study.partitions),
        ("roc", curves.roc),
        ("causes", causes.causes),
        ("recommendation", cutoffs.recommendation),
        ("remedies", study.remedies),
        ("deployment", study.deployment),
        ("calibration", curves.calibration),
        *_FIGURES,
    ],
    "monitor": [
        ("signals", monitoring.signals),
        ("cusum", monitoring.control_charts),
        *_VERDICTS,
        *_FIGURES,
    ],
    "audit forecasts": [
        ("recommendation", forecasts.recommendation),
        ("ranking", forecasts.ranking),
        ("absurd", forecasts.absurd),
        *(
            (name, forecasts.coverage if name == "calibration_gaps" else build)
            for name, build in _VERDICTS
        ),
        *(
            (name, partial(_as_background, build))
            for name, build in (
                ("metrics", forecasts.skill),
                ("ratios_over_time", forecasts.ratios_over_time),
                ("over_time", forecasts.over_time),
                ("regions", places.places),
                *_ROBUSTNESS,
                *_FIGURES,
                ("adjusted", forecasts.adjusted),
            )
        ),
    ],
    "audit corrections": [
        *_BELIEF,
        ("error_changes", corrections.error_changes),
        ("truth_changes", corrections.truth_changes),
        ("changes", corrections.changes),
        ("correction_size", corrections.size),
        *_VERDICTS,
        ("ratios_over_time", corrections.over_time),
        ("metrics", corrections.skill),
        ("metrics", corrections.absolute_losses),
        ("regions", places.places),
        *_ROBUSTNESS,
        *_FIGURES,
        _BY_NAME,
    ],
    "correct": [
        *_BELIEF,
        ("correction_size", corrections.size),
        ("regions", places.places),
        *_FIGURES,
        _BY_NAME,
    ],
    "reproduce": [
        ("published", paper.published),
        ("national", paper.figures),
        ("national", paper.appendix),
        ("changes", corrections.changes),
        ("correction_size", corrections.size),
        *_VERDICTS,
        *_FIGURES,
        _BY_NAME,
    ],
}
# With many levels or models, more charts than this would make a page too slow to open.
_MOST_CHARTS = 60


def sections(result: Result) -> list[Section]:
    """A kind of result with no outline of its own gets the sections that every audit has."""
    page, outline = Page(result), _OUTLINES.get(result.kind, [*_VERDICTS, *_FIGURES])
    built = (build(result.tables[name], page) for name, build in outline if name in result.tables)
    return [_shortened(section) for section in built if section]


def _shortened(section: Section) -> Section:
    if len(section.charts) <= _MOST_CHARTS:
        return section
    left_off = (
        f" The first {_MOST_CHARTS} of {len(section.charts):,} charts are shown; the CSV files "
        "have every number."
    )
    return replace(
        section, explanation=section.explanation + left_off, charts=section.charts[:_MOST_CHARTS]
    )
