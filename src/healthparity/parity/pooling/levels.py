"""`--by`: the levels' own gaps, pooled as those of sites are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.audit import Audit
from healthparity.parity.findings import Finding, note
from healthparity.parity.groups import BY, OVERALL, Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.pooling.figures import SiteFigures
from healthparity.parity.pooling.gaps import pooled_contrasts
from healthparity.parity.verdicts import Family, Gap, Margins, judge
from healthparity.runtime.record import current_record

OVERLAP = "levels-overlap"
# A few patients are seen at two sites, which changes no interval by much.
_MOST_OVERLAP = 1.1


def pooled_over_levels(
    audit: Audit, families: Sequence[Family], margins: Margins
) -> tuple[list[Gap], list[Finding]]:
    """The judged gaps of an audit of people, as one family, or else why they are not pooled."""
    measured = [one for family in families for one in family.measurements if one.of_people]
    of_all = [one for one in measured if BY not in one.keys and one.compared]
    if audit.by is None or not of_all or np.count_nonzero(audit.by.counts) < 2:
        return [], []
    if _overlap(audit.by, measured):
        lead = (
            f"The levels of {audit.by.attribute} share patients or clusters, so their gaps are not "
            "independent, and are not pooled."
        )
        return [], [note(OVERLAP, lead)]
    figures = SiteFigures.of_levels(one for one in measured if BY in one.keys)
    return judge(pooled_contrasts(of_all, figures, judged_only=True), margins), []


def _overlap(by: Grouping, measured: Sequence[Measurement]) -> bool:
    """Whether the levels have more independent units between them than the whole sample has."""
    whole, record = measured[0], current_record()
    if (patients := whole.grouping.patients) is not None:
        people = replace(by, patients=patients).people.sum()
        return bool(people > _MOST_OVERLAP * len(np.unique(patients)))
    if record.settings.get("cluster", "none") == "none" and "cluster" not in record.unsaved:
        return False
    # Larger clusters, such as clinics, show in the degrees of freedom.
    df, *in_levels = (
        one.estimates[0].sampling.df[0]
        for one in measured
        if one.grouping.attribute == OVERALL and one.keys.items() >= whole.keys.items()
        if one.estimates[0].metric == whole.estimates[0].metric
    )
    return bool(np.nansum(in_levels) > _MOST_OVERLAP * df)
