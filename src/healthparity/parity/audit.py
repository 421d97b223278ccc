"""What an audit hands to `conclude`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from healthparity.parity.findings import Finding
from healthparity.parity.floors import Floor
from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.measurement import Measurement
from healthparity.parity.verdicts import Family, Gap, Margins


@dataclass(frozen=True)
class Standard:
    """What the user holds the model to."""

    margins: Margins = field(default_factory=Margins)
    floors: Sequence[Floor] = ()
    require: str | None = None

    @classmethod
    def of(
        cls,
        margin: float | None = None,
        ratio_margin: float | None = None,
        floors: Iterable[str] = (),
        require: str | None = None,
    ) -> "Standard":
        """From the options of the same names."""
        parsed = list(dict.fromkeys(map(Floor.of, floors)))
        return cls(Margins.of(margin, ratio_margin), parsed, require)


@dataclass(frozen=True)
class Verdicts:
    """Every family's gaps, as `conclude` has judged them.

    Attributes:
        of: By family. With `--by`, these are the gaps within each level.
        over_all_levels: By family, the gaps among all the rows. Without `--by` they are the same.
        counted: The judged gaps of the audit's own families that bear on the decision.
        on_demand: Judges a family that is measured only once other verdicts call for it. It never
            bears on the decision.
    """

    of: Mapping[Family, Sequence[Gap]]
    over_all_levels: Mapping[Family, Sequence[Gap]]
    counted: Sequence[Gap]
    on_demand: Callable[[Family], Sequence[Gap]]


@dataclass(frozen=True)
class Ground:
    """What the gaps come to, in an audit's own words: a clause, and a gap to quote after it."""

    clause: str
    example: Gap | None = None


@dataclass(frozen=True)
class Headline:
    """What a summary says first, where the reader's first question is not about a gap.

    Attributes:
        sentences: A few. Each answers another question, and so gets a line of its own.
        subject: The keys of what they are about, such as the best model.
        told: The gaps that they tell of.
        ground: In place of the usual sentence. If gaps are beyond the margin, it goes first.
    """

    sentences: Sequence[str]
    subject: Keys
    told: Collection[Gap] = ()
    ground: Ground | None = None


@dataclass(frozen=True)
class WriteUp:
    """What one analysis adds to the result.

    Attributes:
        tables: Its own tables. Those of one name from several analyses are stacked.
        findings: These are put in order of gravity.
        leading: Findings that are the audit's answer. They follow the doubts, in the order given.
        caveats: Sentences for the summary, on faults that no verdict covers.
        story: The summary's sentences on the gaps beyond the margin, if it knows their cause.
        overview: A sentence on how good the model is over everyone, for the summary.
        headline: The summary's first sentences. One more then gives the ground of the decision.
        if_failed: What to tell someone whose gate has failed.
        next_steps: What to do.
        from_base_rates: The gaps that come from unequal prevalence, and from no fault of the model.
    """

    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    leading: Sequence[Finding] = ()
    caveats: Sequence[str] = ()
    story: Sequence[str] = ()
    overview: str = ""
    headline: Headline | None = None
    if_failed: Sequence[str] = ()
    next_steps: Sequence[str] = ()
    from_base_rates: Collection[Gap] = ()


@dataclass(frozen=True)
class Analysis:
    """One part of an audit: the tests that it needs, and what it makes of their verdicts."""

    write_up: Callable[[Verdicts], WriteUp]
    families: Sequence[Family] = ()

    @classmethod
    def untested(cls, write_up: WriteUp) -> "Analysis":
        """One that needs no verdict."""
        return cls(lambda _: write_up)


class Sentences(NamedTuple):
    """A gap in words: its figures, which start in lower case, and then what they mean."""

    lead: str
    rest: str


@dataclass(frozen=True)
class Audit:
    """All that `conclude` needs.

    Attributes:
        title: What was audited, in a few words.
        keys: The columns that say what a row of a table is about, such as `model`.
        families: Their measurements make the tables `metrics` and `gaps`.
        figures: Further rows for `metrics`. Floors apply to them, and they are not compared.
        describe: Puts a gap into words. Without it, gaps are counted and not told one by one.
        analyses: Everything else, with the doubts about the model and the data.
        about: Facts about the run.
        by: The levels of `--by`.
        artifacts: What the run made.
    """

    title: str
    keys: Sequence[str]
    families: Sequence[Family] = ()
    describe: Callable[[Gap], Sentences] | None = None
    analyses: Sequence[Analysis] = ()
    about: Mapping[str, str] = field(default_factory=dict)
    by: Grouping | None = None
    artifacts: Mapping[str, object] = field(default_factory=dict)
    figures: Sequence[Measurement] = ()

    @property
    def measurements(self) -> list[Measurement]:
        """Those of all its families, and its further figures."""
        return [*(one for family in self.families for one in family.measurements), *self.figures]

    def also_measuring(self, figures: Sequence[Measurement]) -> "Audit":
        """With further figures."""
        return replace(self, figures=[*self.figures, *figures])

    def also_with(self, *analyses: Analysis, **about: str) -> "Audit":
        """With further analyses, and further facts about the run."""
        return replace(self, analyses=[*self.analyses, *analyses], about={**self.about, **about})
