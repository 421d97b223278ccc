"""Whether follow-up ends sooner at some risks, against what the weights for censoring assume."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import Grouping
from healthparity.parity.wording.gaps import the_group
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.calibration import platt_line
from healthparity.stats.censoring import CensoredDesign
from healthparity.stats.design import ratio
from healthparity.stats.means import ratio_of_totals

# A mean risk that weighting moves by this much could make or hide half of a margin.
_LEAST_SHIFT = 0.1
# In standard errors. It is strict, as one site's doubt is a doubt about a whole pool of sites.
_SURE = 4


def informative_censoring(
    models: Sequence[Predictions], case: Bools, sample: Sample, known: Ints
) -> list[Finding]:
    """If censoring has nothing to do with risk, those who stay have, weighted, everyone's risks.

    The `models` and `case` are of the table's rows, and the sample is the cohort's rows `known`.
    """
    assert sample.cohort
    rows, found = sample.cohort.rows, {}
    for model in models:
        if (risks := _risks(model.take(rows), case[rows], sample, known)) is None:
            continue
        for own, whole in zip(sample.groupings, sample.cohort.groupings, strict=True):
            design = sample.design.within(own.attribute)
            assert isinstance(design, CensoredDesign)
            for name, shift in _shifts(risks, known, own, whole, design):
                found[own.attribute, name] = _doubt(own.attribute, name, shift)
    return list(found.values())


def _doubt(attribute: str, name: str, shift: float) -> Finding:
    level, side = ("low", "high") if shift > 1 else ("high", "low")
    lead = (
        f"In {the_group(attribute, name)}, people at {level} risk leave follow-up sooner, so its "
        f"observed risk is likely too {side}, by up to about {abs(shift - 1):.0%}."
    )
    rest = (
        "That is how far the mean risk of those who stay is from everyone's. The weights assume "
        "that those who leave are like the rest of their group. If they left through an event such "
        "as death, name it with --competing. If they differ in a column such as age, add it as a "
        "--group."
    )
    return doubt("informative-censoring", lead, rest, attribute=attribute, group=name, ratio=shift)


def _risks(model: Predictions, case: Bools, sample: Sample, known: Ints) -> Floats | None:
    """Of the whole cohort. A score that is no risk is made one by the outcomes that are known."""
    if (score := model.score) is None:
        return None
    if model.probability and model.zero_to_one:
        return model.risk_at(score)
    if (seen := case[known]).all() or not seen.any():
        return None
    intercept, slope = platt_line(score[known], seen, sample.design.weights)
    return np.asarray(expit(intercept + slope * score))


def _shifts(
    risks: Floats, known: Ints, own: Grouping, whole: Grouping, design: CensoredDesign
) -> list[tuple[str, float]]:
    """Each group's weighted risks over everyone's, where that is surely and far from 1."""
    stayed, cohort = risks.take(known), design.censoring.cohort
    shifts = ratio(
        design.totals(own.codes, own.n_groups, stayed),
        cohort.totals(whole.codes, whole.n_groups, risks),
    )
    if not (far := (np.abs(shifts - 1) >= _LEAST_SHIFT) & ~own.withheld).any():
        return []
    se = ratio_of_totals(design.spread(stayed), risks, *whole.under(cohort)).sampling.se
    sure = np.flatnonzero(far & (np.abs(shifts - 1) > _SURE * se)).tolist()
    return [(own.names[group], float(shifts[group])) for group in sure]
