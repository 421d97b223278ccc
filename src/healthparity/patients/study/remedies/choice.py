"""What `--remedy` can say: a remedy, the outcome that gets it, and the attribute that it is for."""

from collections.abc import Sequence
from typing import NamedTuple

from healthparity.parity.recommendation import NONE
from healthparity.patients.study.remedies.makers import REMEDIES
from healthparity.runtime.errors import InputError, quoted, suggestion, typed
from healthparity.tables.text import folded

_FOR_EACH_GROUP = ("recalibrate", "per-group", "model-per-group")


class Choice(NamedTuple):
    """A remedy's name, and the place of its attribute."""

    name: str = NONE
    attribute: int = 0

    def flag(self, outcome: str, attributes: Sequence[str]) -> str:
        """How to ask for it."""
        suffix = f":{attributes[self.attribute]}" if self.attribute else ""
        return f"--remedy {typed(f'{outcome}={self.name}{suffix}')}"


def read_choices(
    given: Sequence[str], outcomes: Sequence[str], attributes: Sequence[str], site: str | None
) -> dict[str, Choice]:
    """For every outcome. A remedy that names none is for all that have no other."""
    found: dict[str, Choice] = {}
    for text in given:
        outcome, equals, rest = text.partition("=")
        outcome, rest = (_one_of(outcome, outcomes, "outcome"), rest) if equals else ("", text)
        name, colon, attribute = rest.partition(":")
        if outcome in found:
            whom = f" for {quoted(outcome)}" if outcome else ""
            raise InputError(
                f"--remedy is given twice{whom}.", f"Give one each, as in {outcomes[0]}={name}."
            )
        place = attributes.index(_one_of(attribute, attributes, "group")) if colon else 0
        found[outcome] = Choice(_one_of(name, REMEDIES, "choice"), place)
        if attributes[place] == site and found[outcome].name in _FOR_EACH_GROUP:
            raise InputError(
                f"--remedy {name} cannot be made for a site that is left out.",
                "To fit it for these very sites, give them as --group in place of --site.",
            )
    return {outcome: found.get(outcome, found.get("", Choice())) for outcome in outcomes}


def _one_of(text: str, names: Sequence[str], noun: str) -> str:
    if (name := {folded(name): name for name in names}.get(folded(text))) is None:
        raise InputError(
            f"--remedy names {quoted(text)}, which is no {noun} here.",
            suggestion(text, names, f"{noun}s"),
        )
    return name
