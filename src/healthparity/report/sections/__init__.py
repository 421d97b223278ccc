"""Which sections a report has. Each is drawn from one table, when the result holds that table."""

from collections.abc import Callable

import polars as pl

from healthparity.parity.result import Result
from healthparity.report.parts import Section
from healthparity.report.sections import (
    corrections,
    curves,
    cutoffs,
    forecasts,
    gaps,
    paper,
    people,
    places,
    robustness,
    study,
)
from healthparity.report.style import Palette

Builder = Callable[[pl.DataFrame, Result, Palette], Section | None]

_SECTIONS: list[tuple[str, Builder]] = [
    ("published", paper.published),
    ("national", paper.figures),
    ("national", paper.appendix),
    ("truth_changes", corrections.truth_changes),
    ("changes", corrections.changes),
    ("correction_size", corrections.size),
    ("checks", study.checks),
    ("odds_ratios", study.odds_ratios),
    ("thresholds", cutoffs.thresholds),
    ("costs", cutoffs.costs),
    ("gaps", gaps.gaps),
    ("ranking", forecasts.ranking),
    ("metrics", forecasts.skill),
    ("over_time", forecasts.over_time),
    ("binned", curves.binned),
    ("trade_off", cutoffs.trade_off),
    ("comparisons", people.comparisons),
    ("subgroups", people.subgroups),
    ("conclusions", study.bias),
    ("composition", study.thinning),
    ("composition", study.partitions),
    ("roc", curves.roc),
    ("causes", study.causes),
    ("remedies", study.remedies),
    ("deployment", study.deployment),
    ("crossings", cutoffs.crossings),
    ("roc", curves.explorer),
    ("calibration", curves.calibration),
    ("roc", curves.decision_curves),
    ("metrics", corrections.absolute_losses),
    ("regions", places.places),
    ("robustness", robustness.robustness),
    ("regression", robustness.regression),
    ("metrics", gaps.metrics),
    ("bootstrap", people.bootstrap),
    ("excluded", gaps.excluded),
    ("adjusted", forecasts.adjusted),
    ("excluded_regions", corrections.excluded_regions),
]


def sections(result: Result) -> list[Section]:
    palette = Palette(result)
    present = [(result.tables[name], build) for name, build in _SECTIONS if name in result.tables]
    return [section for table, build in present if (section := build(table, result, palette))]
