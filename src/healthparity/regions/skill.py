"""Whether forecasts are any good. Those that tell nothing err alike everywhere."""

from collections.abc import Sequence

import numpy as np

from healthparity.parity.findings import Finding, doubt
from healthparity.parity.floors import Floor
from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.forecasts import (
    LOG_SCORE,
    LOSS_PER_CASE,
    RELATIVE_LOSS,
    RPS,
    TYPICAL_RELATIVE_LOSS,
)
from healthparity.parity.wording.rounding import interval, ratio_text
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates
from healthparity.stats.means import ratio_of_totals
from healthparity.stats.skill import error_over_chance

_MOST_PER_PERSON = 0.1
_OF_NO_UNIT = {
    one.name for one in (RELATIVE_LOSS, LOSS_PER_CASE, TYPICAL_RELATIVE_LOSS, RPS, LOG_SCORE)
}


def no_skill(
    subject: str, medians: Floats, observed: Floats, regions: Ints, keys: Keys
) -> list[Finding]:
    """Forecasts must be shown to fit their own regions and dates better than others at random.

    Give both per person, or a forecast would have skill for knowing which regions are large.
    """
    if len(observed) and np.allclose(observed, observed[0], rtol=1e-9, atol=0):
        return []  # Every way to deal them out is the same.
    against_chance = error_over_chance(medians, observed, regions)
    how = "they were dealt out to regions and dates at random"
    return _unless_under_one(subject, against_chance, how, keys)


def no_skill_in_bins(
    subject: str, losses: Floats, constant: Floats, regions: Ints, keys: Keys
) -> list[Finding]:
    """Forecasts of categories must be shown to beat the best that is the same everywhere."""
    if not constant.any():
        return []
    used, units = np.unique(regions, return_inverse=True)
    own, theirs = (Design().totals(units, len(used), one) for one in (losses, constant))
    against = ratio_of_totals(own, theirs, np.zeros(len(own), dtype=np.int16), 1, Design())
    how = "they always gave each category its overall share"
    return _unless_under_one(subject, against, how, keys) if own.any() else []


def _unless_under_one(subject: str, against: Estimates, how: str, keys: Keys) -> list[Finding]:
    (error,) = Measurement(Grouping.overall(0), [against], of_people=False).figures()
    if error.shown_below(1):
        return []
    lead = f"{subject} are not shown to be better than chance"
    if error.estimate is not None:
        lead += (
            f": their error is {ratio_text(error.estimate)} times what it would be if {how} "
            f"{interval(error.low, error.high, ratio_text)}"
        )
    advice = "Check that they are set against the right regions, dates and counts."
    return [doubt("no-skill", f"{lead}.", advice, **keys, ratio=error.estimate, high=error.high)]


def require_floors_per_person(floors: Sequence[Floor], remedy: str = "") -> None:
    """A floor on an error that was meant in cases would be met by any error per person."""
    for floor in floors:
        is_error = metric(floor.metric).better == "lower" and floor.metric not in _OF_NO_UNIT
        if is_error and floor.value >= _MOST_PER_PERSON:
            raise InputError(
                f"Errors are per person here, so any model would meet --floor "
                f"{floor.metric}={floor.value:g}.",
                f"Give it per person, as 0.0001 for 10 in 100,000, or use relative_loss. {remedy}",
            )
