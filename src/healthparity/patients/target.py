"""`--prevalence`: how common each disease is where the model will be used."""

from collections.abc import Sequence

from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.stats.prevalence import Prevalence
from healthparity.tables.text import folded


def prevalences(given: Sequence[str], outcomes: Sequence[str]) -> dict[str, Prevalence]:
    by_key, found = {folded(outcome): outcome for outcome in outcomes}, {}
    for text in given:
        name, _, value = text.rpartition("=")
        if not name and len(outcomes) > 1:
            raise InputError(
                f"--prevalence {quoted(text)} does not say which of {listing(outcomes)} it is for.",
                f"Write it as {outcomes[0]}={value}.",
            )
        if name and folded(name) not in by_key:
            raise InputError(
                f"--prevalence names {quoted(name)}, which is no outcome.",
                suggestion(name, outcomes, "outcomes"),
            )
        outcome = by_key[folded(name)] if name else outcomes[0]
        if outcome in found:
            raise InputError(f"--prevalence is given twice for {quoted(outcome)}.", "Give it once.")
        found[outcome] = _parsed(value.strip())
    return found


def _parsed(text: str) -> Prevalence:
    cases, slash, among = text.partition("/")
    try:
        if slash:
            prevalence = Prevalence(int(cases) / int(among), int(among))
        else:
            prevalence = Prevalence(float(text[:-1]) / 100 if text.endswith("%") else float(text))
    except (ValueError, ZeroDivisionError, OverflowError):
        prevalence = Prevalence(0)
    if not 0 < prevalence.share < 1 or (slash and int(among) < 0):
        raise InputError(
            f"--prevalence cannot be {quoted(text)}.",
            "Give a share between 0 and 1, such as 0.08, or a count, such as 16/200.",
        )
    return prevalence
