"""What a target measures: a rate or a count, over a day, a week or a month."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from healthparity.tables.periods import Step
from healthparity.tables.text import folded

# Ends the name of a "1 day ahead" target, which a "1 wk ahead" one would otherwise share.
DAILY = " (daily)"

_RATE = re.compile(
    r"\b(prop|proportion|rates?|pct|perc|percent|percentage|share|fraction|ratio|positivity)\b"
    r"|\bper(?! ?(day|week|wk|month)\b)(\b|\d)|%|/ ?10|\b100 ?k\b"
)
_COUNT = re.compile(
    r"\b(counts?|numbers?|cases?|deaths?|hosp|hospitali[sz]ations?|admissions?|visits?"
    r"|infections?|icu|people|persons|patients|individuals)\b"
)
# Some hubs mean a count by these, and some a rate.
_EITHER = re.compile(r"\b(incidence|prevalence|mortality)\b")
# Influenza-like illness is published as a share of visits, or per 100,000.
_ILI = re.compile(r"\bw?ili\b")
_STEPS: dict[Step, str] = {
    "week": r"\b(wk|week|weekly)\b",
    "month": r"\b(month|monthly)\b",
    "day": r"^day\b|\bdaily\b",
}


@dataclass(frozen=True)
class Target:
    """What a hub declares of a target. None is where it declares nothing."""

    name: str
    unit: str | None = None
    # What one horizon counts.
    step: Step | None = None
    # Whether it is for a whole season, as a peak is, and so has no date.
    seasonal: bool = False
    # Each declared list of a pmf's or a cdf's categories. Rounds can differ.
    categories: Sequence[Sequence[str]] = ()
    # Whether its categories are declared to have no order.
    nominal: bool = False
    # False where a sample or a quantile of it would be a date or a name.
    numeric: bool = True

    @property
    def rate(self) -> bool | None:
        """True for a rate and False for a count: by its unit, or lacking one by its name."""
        words = _words(self.unit or self.name)
        if _RATE.search(words):
            return True
        if _COUNT.search(words) and not (self.unit is None and _EITHER.search(words)):
            return False
        return True if _ILI.search(words) else None


def step_named(target: str) -> Step | None:
    """The step that a name spells out, as "wk inc flu hosp" does."""
    return next((step for step, word in _STEPS.items() if re.search(word, _words(target))), None)


def is_chosen(target: str, choices: Sequence[str]) -> bool:
    """Whether a target is among the choices, with or without its "(daily)" ending."""
    return not {folded(target), folded(target.removesuffix(DAILY))}.isdisjoint(map(folded, choices))


def _words(text: str) -> str:
    return folded(text).replace("_", " ")
