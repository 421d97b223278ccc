"""One thing that a run found: a sentence, with the facts behind it."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

Part: TypeAlias = str | int | float | bool | None
# The codes of findings that fail a gate by themselves: a monitor has shown a change for the worse,
# and one site of a pool is shown to miss a floor.
SIGNAL, SITE_BELOW = FAULTS = ("signal", "site-below")
# A reader takes in no more findings of one kind, or names in one sentence.
MOST_TOLD = 4


class Finding(str):
    """A sentence or a few. It is a plain string, which also knows what it reports.

    Attributes:
        code: The kind of finding. A code stays the same when its wording changes.
        lead: The first sentence, which can stand alone.
        rest: Any further sentences.
        verdict: The verdict that it reports, or `warning` or `note`.
        blocks: Whether no gate can pass in spite of it.
        parts: The names and figures in the sentence, unrounded.
    """

    code: str
    lead: str
    rest: str
    verdict: str
    blocks: bool
    parts: dict[str, Part]

    def __new__(
        cls,
        code: str,
        lead: str,
        rest: str = "",
        verdict: str = "note",
        blocks: bool = False,
        parts: Mapping[str, Part] | None = None,
    ) -> "Finding":
        """The text is the lead, with a capital, and then the rest."""
        lead, rest = capitalised(lead), rest.strip()
        finding = super().__new__(cls, f"{lead} {rest}".strip())
        finding.code, finding.lead, finding.rest = code, lead, rest
        finding.verdict, finding.blocks = verdict, blocks
        finding.parts = {name: _plain(value) for name, value in (parts or {}).items()}
        return finding

    def within(self, scope: str, **parts: Part) -> "Finding":
        """The same, after a few words that say where it holds."""
        lead = f"{scope}, {self.lead[:1].lower()}{self.lead[1:]}"
        return Finding(self.code, lead, self.rest, self.verdict, self.blocks, self.parts | parts)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.code, self.lead, self.rest


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def _plain(value: Part) -> Part:
    """As JSON can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def note(code: str, lead: str, rest: str = "", /, **parts: Part) -> Finding:
    """Something to know, which asks for nothing."""
    return Finding(code, lead, rest, "note", False, parts)


def warning(code: str, lead: str, rest: str = "", /, **parts: Part) -> Finding:
    """Something to weigh before signing, which does not stop a gate."""
    return Finding(code, lead, rest, "warning", False, parts)


def doubt(code: str, lead: str, rest: str = "", /, **parts: Part) -> Finding:
    """A sign that the model or the data are unfit, so that equal figures prove nothing."""
    return Finding(code, lead, rest, "warning", True, parts)


def unjudged(code: str, lead: str, rest: str = "", /, **parts: Part) -> Finding:
    """Something that was to be judged and cannot be. It is no sign of a fault, and no pass."""
    return Finding(code, lead, rest, "inconclusive", True, parts)


def caveats_of(findings: Iterable[Finding]) -> list[str]:
    """For the summary: the warnings that do not stop a gate, and so are in no decision."""
    return [one.lead for one in findings if one.verdict == "warning" and not one.blocks]
