"""Forecasts that tell nothing have alike errors everywhere, which is no credit to them."""

from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.measurement import Measurement
from healthparity.parity.wording.rounding import interval, ratio_text
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.skill import error_over_chance


def no_skill(
    subject: str, medians: Floats, observed: Floats, regions: Ints, keys: Keys
) -> list[Finding]:
    """Forecasts must be shown to fit their own regions and dates better than others at random.

    Give both per person, or a forecast would have skill for knowing which regions are large.
    """
    against_chance = error_over_chance(medians, observed, regions)
    (error,) = Measurement(Grouping.overall(0), [against_chance], of_people=False).figures()
    if error.shown_below(1):
        return []
    lead = f"{subject} are not shown to be better than chance"
    if error.estimate is not None:
        lead += (
            f": their error is {ratio_text(error.estimate)} times what it would be if they were "
            "dealt out to regions and dates at random "
            f"{interval(error.low, error.high, ratio_text)}"
        )
    advice = "Check that they are set against the right regions, dates and counts."
    return [doubt("no-skill", f"{lead}.", advice, **keys, ratio=error.estimate, high=error.high)]
