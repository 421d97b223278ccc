"""The remedies side by side, on people who had no part in making them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.contrasts import contrasts
from healthparity.parity.groups import BY, FEWEST
from healthparity.parity.measurement import tidy
from healthparity.parity.recommendation import NONE
from healthparity.parity.verdicts import Family, Gap, Margins, real_gaps
from healthparity.parity.wording.vocabulary import VERDICTS
from healthparity.patients.classifier.risks import Diagnoser
from healthparity.patients.criteria import CRITERIA
from healthparity.patients.study.remedies.advice import Advice, advise
from healthparity.patients.study.remedies.choice import Choice
from healthparity.patients.study.remedies.makers import REMEDIES
from healthparity.patients.study.remedies.remedy import Remedy
from healthparity.patients.study.validation import Tried, Validation
from healthparity.patients.walk import Walk
from healthparity.runtime.errors import InputError

_OVERALL = ("accuracy", "sensitivity", "specificity", "auc")
_COLUMNS = {
    **dict.fromkeys((*_OVERALL, "balanced_accuracy", "gap", "low", "high"), pl.Float64),
    **dict.fromkeys(("gap_metric", "gap_group", "verdict", "worst_group"), pl.String),
    "worst_sensitivity": pl.Float64,
    **dict.fromkeys(("calibration_verdict", "made_for"), pl.String),
    "needs_group": pl.Boolean,
    "note": pl.String,
}


@dataclass(frozen=True)
class _Made:
    """One outcome's remedies, for the attribute with its gravest gap."""

    validation: Validation
    attribute: int
    tried: Mapping[str, Tried]
    walks: Mapping[str, Walk]
    refused: Mapping[str, str]

    @classmethod
    def of(cls, validation: Validation, site: str | None) -> "_Made":
        test, tried, refused = validation.patients.test, {}, {}

        def walk(one: Tried) -> Walk:
            return Walk.of(one.outcome, test.sample, {"outcome": test.outcome})

        attribute = _gravest_attribute(walk(validation.tried(Choice())), validation.margin, site)
        for name in REMEDIES:
            try:
                tried[name] = validation.tried(Choice(name, attribute))
            except InputError as why:
                refused[name] = f"not made: {why.problem}"
        return cls(validation, attribute, tried, {n: walk(t) for n, t in tried.items()}, refused)

    @property
    def outcome(self) -> str:
        return self.validation.patients.outcome


class RemedyComparison:
    """Each remedy's gaps are judged as the table `gaps` judges those of the exported model: every
    outcome, attribute and metric in one family. So a gap has one verdict in both tables.
    """

    def __init__(
        self, validations: Sequence[Validation], chosen: Mapping[str, Choice], site: str | None
    ) -> None:
        self._chosen, self._site = chosen, site
        self._made = [_Made.of(one, site) for one in validations]
        self._families = {
            name: Family(
                [m for one in self._made if name in one.walks for m in one.walks[name].measurements]
            )
            for name in REMEDIES
        }
        self._diagnoser = Diagnoser.of(
            self._families[NONE],
            "outcome",
            {one.outcome: one.tried[NONE].outcome for one in self._made},
            {one.outcome: one.walks[NONE].sample for one in self._made},
        )
        self._advice: dict[str, Advice] = {}

    def advice(self, verdicts: Verdicts) -> dict[str, Advice]:
        """For each outcome."""
        if not self._advice:
            found = self._diagnoser.diagnoses(verdicts.of[self._families[NONE]], verdicts)
            for one in self._made:
                own = [each for each in found if each.gap.keys["outcome"] == one.outcome]
                self._advice[one.outcome] = advise(
                    one.validation,
                    one.attribute,
                    one.tried,
                    own,
                    self._chosen[one.outcome],
                    self._site,
                )
        return self._advice

    def analysis(self) -> Analysis:
        """The tables `remedies`, `recommendation` and `steadiness`."""
        return Analysis(self._write_up, [*self._families.values(), *self._diagnoser.families])

    def _write_up(self, verdicts: Verdicts) -> WriteUp:
        advice = self.advice(verdicts).values()
        each = [one.write_up() for one in advice]
        tables = {name: pl.concat(one.tables[name] for one in each) for name in each[0].tables}
        rows = [row for one in self._made for row in self._rows(one, verdicts)]
        return WriteUp(
            {"remedies": tidy(rows, _COLUMNS), **tables},
            leading=[finding for one in each for finding in one.leading],
            next_steps=[step for one in advice for step in one.next_steps],
        )

    def _rows(self, made: _Made, verdicts: Verdicts) -> Iterator[Mapping[str, object]]:
        target = made.walks[NONE].sample.groupings[made.attribute].attribute
        rates = CRITERIA[made.validation.criterion.of_rates]
        for name in REMEDIES:
            labels = {"outcome": made.outcome, "remedy": name, "attribute": target}
            labels |= {} if name == NONE else {"made_for": target}
            if name in made.refused:
                yield {**labels, "note": made.refused[name]}
                continue
            gaps = [
                g for g in verdicts.of[self._families[name]] if g.keys["outcome"] == made.outcome
            ]
            for row in _by_attribute(made.tried[name].remedy, made.walks[name], gaps, rates):
                yield {**labels, **row}


def _gravest_attribute(walk: Walk, margin: float, site: str | None) -> int:
    """That with the real gap that lies furthest out, or else the first.

    A remedy for the sites cannot be made for one that is left out.
    """
    attributes = [grouping.attribute for grouping in walk.sample.groupings]

    real = [
        gap
        for gap in real_gaps(contrasts(walk.measurements), Margins(margin))
        if gap.metric != "auc" and gap.attribute in attributes and gap.attribute != site
    ]
    gravest = max(real, key=lambda g: min(map(g.in_margins, (g.low, g.high))), default=None)
    return attributes.index(gravest.attribute) if gravest else 0


def _gravest(gaps: Sequence[Gap]) -> Gap | None:
    """By its verdict first, as the widest estimate is often the least sure."""
    tested = [gap for gap in gaps if gap.tested or not gap.note]
    order = [*VERDICTS, None]
    return min(tested, key=lambda g: (order.index(g.verdict), -abs(g.estimate or 0)), default=None)


def _by_attribute(
    remedy: Remedy, walk: Walk, gaps: Sequence[Gap], rates: Sequence[str]
) -> Iterator[Mapping[str, object]]:
    overall = {name: walk.overall[name].estimate or 0.0 for name in _OVERALL}
    overall["balanced_accuracy"] = (overall["sensitivity"] + overall["specificity"]) / 2
    needs_group = bool(remedy.needs(walk.sample))
    for measured in (one for one in walk.measurements[1:] if BY not in one.keys):
        attribute = measured.grouping.attribute
        row = {
            "attribute": attribute,
            **overall,
            "note": remedy.note or None,
            "needs_group": needs_group,
        }
        own = [gap for gap in gaps if gap.attribute == attribute]
        if gap := _gravest([gap for gap in own if gap.metric in rates]):
            row |= {"gap": gap.estimate, "low": gap.low, "high": gap.high, "verdict": gap.verdict}
            row |= {"gap_metric": gap.metric, "gap_group": gap.group}
        if gap := _gravest([gap for gap in own if gap.metric == "observed_expected"]):
            row["calibration_verdict"] = gap.verdict
        found = [
            figure
            for figure in measured.figures()
            if figure.metric == "sensitivity" and (figure.n or 0) >= FEWEST
        ]
        if found:
            worst = min(found, key=lambda figure: figure.estimate or 0)
            row |= {"worst_group": worst.group, "worst_sensitivity": worst.estimate}
        yield row
