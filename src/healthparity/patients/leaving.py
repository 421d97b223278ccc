"""Whether follow-up ends sooner at some risks, against what the weights for censoring assume."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import Grouping, smallest_group
from healthparity.parity.wording.gaps import in_level, the_group
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import mapped
from healthparity.stats.calibration_line import platt_line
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
    cohort = sample.cohort
    found: dict[tuple[str, str], Finding] = {}
    for model in models:
        if (risks := _risks(model.take(cohort.rows), case[cohort.rows], sample, known)) is None:
            continue
        for level in cohort.levels():
            where = in_level(cohort.by.attribute, level.keys) if cohort.by else ""
            for grouping in level.groupings[cohort.grouped :]:
                design = sample.design.within(grouping.attribute)
                assert isinstance(design, CensoredDesign)
                for name, shift in _shifts(risks, level.rows, grouping, design):
                    own = _doubt(where, grouping.attribute, name, shift)
                    found.setdefault((grouping.attribute, name), own)
    return list(found.values())


def _doubt(where: str, attribute: str, name: str, shift: float) -> Finding:
    level, side = ("low", "high") if shift > 1 else ("high", "low")
    lead = (
        f"{where}in {the_group(attribute, name)}, people at {level} risk leave follow-up sooner, "
        f"so its observed risk is likely too {side}, and its gaps may be false."
    )
    rest = (
        f"The mean risk of those who stay is {abs(shift - 1):.0%} from everyone's, and the error "
        "can be larger. The weights assume that those who leave are like the rest of their group. "
        "If they left through an event such as death, name it with --competing. If they differ in "
        "a column such as age, add it as a --group."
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
    risks: Floats, rows: Ints | slice, grouping: Grouping, design: CensoredDesign
) -> list[tuple[str, float]]:
    """Each group's weighted risks over everyone's, where that is surely and far from 1.

    The `risks` are the cohort's, and the `grouping` is of these `rows` of it.
    """
    censoring = design.censoring
    codes, n_groups, cohort = grouping.under(censoring.cohort.take(rows))
    known = ~censoring.censored[rows]
    carried = mapped(lambda p, g, seen: p / g * seen, risks[rows], censoring.staying[rows], known)
    shifts = ratio(
        cohort.totals(codes, n_groups, carried), cohort.totals(codes, n_groups, risks[rows])
    )
    if not (far := np.abs(shifts - 1) >= _LEAST_SHIFT).any():
        return []
    pseudo = design.spread(risks.take(design.rows))[rows]
    se = ratio_of_totals(pseudo, risks[rows], codes, n_groups, cohort).sampling.se
    shown = grouping.take(known).people >= smallest_group()
    sure = np.flatnonzero(far & shown & (np.abs(shifts - 1) > _SURE * se)).tolist()
    return [(grouping.names[group], float(shifts[group])) for group in sure]
