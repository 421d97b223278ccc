"""Contrasts get verdicts, one declared family of tests at a time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from healthparity.parity.contrasts import Contrast
from healthparity.parity.groups import BY
from healthparity.parity.measurement import Measurement, known, table_of
from healthparity.runtime.errors import InputError
from healthparity.stats.intervals import ALPHA, holm

_TESTS = ("estimate", "low", "high", "p", "p_adjusted", "p_margin", "margin_low", "margin_high")
COLUMNS = {
    **dict.fromkeys(("reference", "metric", "measure"), pl.String),
    **dict.fromkeys(_TESTS, pl.Float64),
    **dict.fromkeys(("verdict", "note"), pl.String),
    **dict.fromkeys(("p_margin_adjusted", "group_value", "reference_value"), pl.Float64),
    **dict.fromkeys(("needed", "needed_reference"), pl.Int64),
}


@dataclass(frozen=True)
class Margins:
    """The largest tolerable difference and ratio, and whether the user chose each."""

    difference: float = 0.05
    ratio: float = 1.25
    own_difference: bool = False
    own_ratio: bool = False

    @classmethod
    def of(cls, difference: float | None, ratio: float | None) -> "Margins":
        """From `--margin` and `--ratio-margin`. A ratio of 0.8 is the same as one of 1.25."""
        if ratio == 1:
            raise InputError("--ratio-margin 1 allows no gap at all.", "Give a ratio such as 1.25.")
        return cls(
            difference or cls.difference,
            max(ratio, 1 / ratio) if ratio else cls.ratio,
            difference is not None,
            ratio is not None,
        )


@dataclass(frozen=True, eq=False)
class Family:
    """Tests that share one allowance for chance, by Holm's adjustment.

    Attributes:
        measurements: Their judged contrasts are the tests.
        counts: Whether its verdicts bear on the decision and the gate. Those of a search count
            only `if real`, as a search that finds nothing has asked nothing. Those of single
            sites count only `if beyond` the margin.
        margin: What a gap is set against. With `none`, the only question is whether there is a
            gap, and the verdict is `differs` or `inconclusive`. The `default` margins are for
            shares that are not in the audit's own units.
        testable_only: Whether to leave out the contrasts that have a note.
        given: Contrasts that are ready made, as pooled ones are.
    """

    measurements: Sequence[Measurement]
    counts: Literal["always", "if real", "if beyond", "never"] = "never"
    margin: Literal["audit", "default", "none"] = "audit"
    testable_only: bool = False
    given: Sequence[Contrast] = ()


@dataclass(kw_only=True, eq=False)
class Gap(Contrast):
    """A contrast with its margin and, if it is judged, its verdict: a row of `gaps`."""

    p_adjusted: float | None = None
    p_margin: float | None = None
    p_margin_adjusted: float | None = None
    margin_low: float = -math.inf
    margin_high: float = math.inf
    verdict: str | None = None
    needed: int | None = None
    needed_reference: int | None = None

    @property
    def real(self) -> bool:
        """Whether it is shown not to be chance, however small it is."""
        return self.verdict == "exceeds" or (not self.note and _rejects(self.p_adjusted))

    @property
    def question(self) -> tuple[object, ...]:
        """What it is a gap in, whatever the group, the level or the horizon."""
        keys = (value for key, value in self.keys.items() if key not in (BY, "horizon"))
        return *keys, self.attribute, self.metric, self.against_ideal

    @property
    def tested(self) -> bool:
        """Whether it is judged, and had the data for its verdict to mean something."""
        return self.verdict == "exceeds" or (self.judged and not self.note)

    @property
    def of_concern(self) -> bool:
        """Whether it is real, and not shown to be tolerable."""
        return self.verdict in ("exceeds", "differs")

    def in_margins(self, value: float | None) -> float:
        """How many margins from no gap a value lies, such as the estimate or an end."""
        if value is None:
            return 0
        if self.measure == "ratio":
            return abs(math.log(max(value, 1e-300))) / math.log(self.margin_high)
        return (max(-value, 0) if self.one_sided else abs(value)) / self.margin_high


def judge(
    made: Iterable[Contrast], margins: Margins | None, n_tests: int | None = None
) -> list[Gap]:
    """The verdicts of one family. `n_tests` is its size, if these were picked from more."""
    gaps = [_with_margin(contrast, margins) for contrast in made]
    judged = [gap for gap in gaps if gap.judged]
    against_none = holm(np.array([gap.p for gap in judged], dtype=float), n_tests)
    against_margin = holm(np.array([gap.p_margin for gap in judged], dtype=float), n_tests)
    for gap, p, p_margin in zip(judged, against_none, against_margin, strict=True):
        gap.p_adjusted, gap.p_margin_adjusted = known(p), known(p_margin)
        gap.verdict = _verdict(gap)
        sizes = gap.evidence.sizes if gap.evidence and margins else None
        if sizes and gap.verdict in ("differs", "inconclusive"):
            gap.needed, gap.needed_reference = sizes(gap.margin_high, len(judged))
    return gaps


def real_gaps(made: Iterable[Contrast], margins: Margins | None = None) -> list[Gap]:
    """Those that are more than chance, as one family. This is for choices that no table shows."""
    return [gap for gap in judge(made, margins) if _rejects(gap.p_adjusted)]


def _verdict(gap: Gap) -> str:
    if gap.evidence is None or gap.low is None or gap.high is None:
        return "inconclusive"
    if _rejects(gap.p_margin_adjusted) and (gap.evidence.exact or not gap.note):
        return "exceeds"
    if gap.note:
        return "inconclusive"
    inside = gap.margin_low <= gap.low and (gap.high <= gap.margin_high or gap.one_sided)
    if gap.p_margin is not None and inside:
        return "within"
    return "differs" if _rejects(gap.p_adjusted) else "inconclusive"


def _rejects(p: float | None) -> bool:
    return p is not None and p < ALPHA


def _with_margin(contrast: Contrast, margins: Margins | None) -> Gap:
    gap = Gap(**vars(contrast))
    if margins is None:
        return gap
    if gap.measure == "ratio":
        gap.margin_low, gap.margin_high = 1 / margins.ratio, margins.ratio
    else:
        gap.margin_high = gap.own_margin or margins.difference
        gap.margin_low = -gap.margin_high
    if gap.evidence:
        gap.p_margin = known(gap.evidence.p_beyond(gap.margin_high)[gap.evidence.group])
    return gap


def gaps_table(gaps: Sequence[Gap]) -> pl.DataFrame:
    """A row for each gap."""
    return table_of(gaps, COLUMNS)
