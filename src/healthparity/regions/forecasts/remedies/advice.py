"""Whether to use a remedy. Each of its forecasts was made later than all that it learnt from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from healthparity.parity.audit import WriteUp
from healthparity.parity.findings import Finding, note
from healthparity.parity.groups import BY, FEWEST, OVERALL
from healthparity.parity.measurement import Figure, Measurement, tidy
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.forecasts import RELATIVE_LOSS
from healthparity.parity.recommendation import NONE
from healthparity.parity.wording.rounding import interval, plural, ratio_text
from healthparity.regions.forecasts.averages import Averages
from healthparity.regions.forecasts.coverage import NOMINAL, widest
from healthparity.regions.forecasts.doubts import forecasts_of, level_of
from healthparity.regions.forecasts.findings import where_of
from healthparity.regions.forecasts.hub import ROUND
from healthparity.regions.forecasts.measures import Scores
from healthparity.regions.forecasts.remedies.conformal import SUFFIX
from healthparity.regions.forecasts.remedies.ensemble import NAME
from healthparity.regions.forecasts.remedies.make import CONFORMAL, ENSEMBLE, Remedies
from healthparity.regions.forecasts.series import beside
from healthparity.runtime.errors import quoted

# A change in error of less than this share is worth no change of model, and is no harm.
_WORTHWHILE = 0.05
_IN_VAIN = {
    CONFORMAL: ("the conformal remedy", "not shown to be worth it for any model"),
    ENSEMBLE: ("the ensemble", "not shown to beat the best single model"),
}
_COLUMNS = {
    **dict.fromkeys(("attribute", "group"), pl.String),
    "n": pl.Int64,
    **dict.fromkeys(("estimate", "low", "high"), pl.Float64),
    **dict.fromkeys(("coverage", "coverage_before", "coverage_after"), pl.Float64),
}


@dataclass(frozen=True)
class Effect:
    """In one group: the remedy's error over the model's, and their widest intervals' coverage."""

    error: Figure
    before: Figure | None = None
    after: Figure | None = None

    @property
    def ratio(self) -> float:
        """It is 1 where the model has no error to compare with."""
        return 1 if self.error.estimate is None else self.error.estimate

    @property
    def shortfalls(self) -> tuple[float, float]:
        """How far coverage is under its level, before and after."""
        if not (self.before and self.after):
            return 0, 0
        level = NOMINAL[self.before.metric]
        return level - (self.before.estimate or 0), level - (self.after.estimate or 0)

    def fell_short(self, margin: float) -> bool:
        """Whether the model's own coverage is shown to be too low, and is so by over the margin."""
        held = self.before
        return bool(held and held.shown_below(NOMINAL[held.metric])) and self.shortfalls[0] > margin

    def row(self) -> dict[str, object]:
        """Of the table `remedy_effects`."""
        row = {name: value for name, value in vars(self.error).items() if name in _COLUMNS}
        if self.before and self.after:
            row["coverage"] = NOMINAL[self.before.metric]
            row |= {"coverage_before": self.before.estimate, "coverage_after": self.after.estimate}
        return row


@dataclass(frozen=True)
class Trial:
    """A remedy against one model, on the forecasts that both made. The first effect is overall."""

    remedy: str
    model: Scores
    effects: Sequence[Effect] = ()
    forecasts: int = 0
    rounds: int = 0
    # Whether they span enough runs of dates to be judged on.
    enough: bool = False

    @classmethod
    def of(cls, remedy: str, made: Scores | None, model: Scores) -> "Trial":
        """`made` is the remedy's series, if it has one."""
        if made is None:
            return cls(remedy, model)
        both = beside(made.forecasts.drop("own", "baseline"), model.forecasts)
        if (both := both.drop_nulls(["own", "baseline"])).is_empty():
            return cls(remedy, model)
        columns = {"own": pl.col("own"), "baseline": pl.col("baseline")}
        if (name := widest(model)) and widest(made):
            name = min(name, widest(made) or name, key=NOMINAL.__getitem__)
            theirs = model.forecasts.select("row", *ROUND, before=name)
            both = both.join(theirs, on=["row", *ROUND], maintain_order="left")
            columns |= {"before": pl.col("before"), "after": pl.col(name)}
        units = Averages.of(both, model.everywhere, **columns)
        effects = list(_effects(units, model, name))
        return cls(remedy, model, effects, len(both), both["origin"].n_unique(), units.runs.enough)

    def verdict(self, margin: float) -> tuple[bool, str]:
        """Whether to use it, and why. It must gain something, and cost no group much."""
        if not self.effects:
            return False, "too few earlier forecasts had a published truth for it to learn from"
        overall, *groups = self.effects
        large = [overall, *(one for one in groups if (one.error.n or 0) >= FEWEST)]
        error = (
            f"in {plural(self.rounds, 'later round')} it had {ratio_text(overall.ratio)} times "
            f"the error {interval(overall.error.low, overall.error.high, ratio_text)}"
        ).strip()
        if not self.enough:
            return False, f"{error}, which is too short a trial to go by"
        if (hurt := max(large, key=lambda one: one.ratio)).ratio > 1 + _WORTHWHILE:
            where = where_of(self.model, hurt.error)
            error += f", and {ratio_text(hurt.ratio)} times{where}" if where else ""
            return False, error + self._regrouping(large, margin)
        spoilt = max(large, key=lambda one: one.shortfalls[1] - max(one.shortfalls[0], 0))
        if spoilt.shortfalls[1] - max(spoilt.shortfalls[0], 0) > margin:
            return False, f"{error}, and {self._coverage(spoilt)}"
        short = max(large, key=lambda one: one.shortfalls[0])
        before, after = short.shortfalls
        mended = short.fell_short(margin) and after <= before / 2
        gained = overall.ratio < 1 - _WORTHWHILE and overall.error.shown_below(1)
        if before > margin:
            why, use = f"{error}, and {self._coverage(short)}", mended or gained
            if not use or after > margin:
                why += ", which is still too low" if use else ", which is no sure gain"
            return use, why + self._regrouping(large, margin)
        if gained:
            return True, error
        if small := [one for one in groups if one.fell_short(margin)]:
            few = max(small, key=lambda one: one.shortfalls[0])
            return False, f"{error}, and {self._coverage(few)}, which are too few to go by"
        return False, f"{error}, and there was no shortfall in coverage to mend"

    def _regrouping(self, large: Sequence[Effect], margin: float) -> str:
        """The conformal remedy learns by the first attribute, and cannot mend another's group."""
        short = max(large, key=lambda one: one.shortfalls[1])
        attribute, first = short.error.attribute, self.model.everywhere.groupings[0].attribute
        unmended = short.fell_short(margin) and short.shortfalls[1] > margin
        if self.remedy == CONFORMAL and unmended and attribute not in (OVERALL, first):
            return f"; try it with {attribute} as the first --group"
        return ""

    def _coverage(self, effect: Effect) -> str:
        assert effect.before
        assert effect.after
        return (
            f"{NOMINAL[effect.before.metric]:.0%} coverage went from {effect.before.estimate:.0%} "
            f"to {effect.after.estimate:.0%}{where_of(self.model, effect.before)}"
        )

    def subject(self) -> str:
        """What would be used, and for what."""
        model, target, geography = self.model.series
        if self.remedy == CONFORMAL:
            return f"the conformal remedy for {forecasts_of(self.model.series)}"
        return (
            f"the ensemble for {level_of(geography)}forecasts of {quoted(target)}, in place of "
            f"the best single model, {model}"
        )


def _effects(units: Averages, model: Scores, coverage: str | None) -> Iterator[Effect]:
    means, divisor = units.by_run, model.divisor(units.rows)[:, None]
    for part in (part for part in units.parts() if BY not in part.keys):
        estimates = [
            part.estimate(RELATIVE_LOSS, means["own"] / divisor, means["baseline"] / divisor)
        ]
        if coverage and {"before", "after"} <= means.keys():
            estimates += [part.estimate(metric(coverage), means[x]) for x in ("before", "after")]
        each = (Measurement(part.grouping, [one], of_people=False).figures() for one in estimates)
        yield from (Effect(*figures) for figures in zip(*each, strict=True) if figures[0].n)


def advice(series: Sequence[Scores], remedies: Remedies, margin: float) -> WriteUp:
    """The tables `recommendation` and `remedy_effects`, and a leading finding for each remedy."""
    rows, effects, findings = [], [], []
    models = [
        s for s in series if s.baseline and s.loss == "wis" and s.series[0] not in remedies.models
    ]
    for remedy in remedies.tried:
        judged = [(trial, *trial.verdict(margin)) for trial in _trials(remedy, series, models)]
        judged.sort(key=lambda one: (not one[1], -one[0].forecasts))
        for place, (trial, use, why) in enumerate(judged):
            reason = f"{'Use' if use else 'Do not use'} {trial.subject()}: {why}."
            labels = {**trial.model.labels, "tried": remedy}
            name = trial.model.series[0] + SUFFIX if remedy == CONFORMAL else NAME
            rows.append(
                labels
                | {
                    "audited_as": name,
                    "remedy": remedy if use else NONE,
                    "reason": reason,
                    "evidence": why,
                }
            )
            effects += [labels | effect.row() for effect in trial.effects]
            if not place:
                findings.append(_finding(rows[-1], judged))
    tables = {"recommendation": pl.DataFrame(rows)} if rows else {}
    tables |= {"remedy_effects": tidy(effects, _COLUMNS)} if effects else {}
    return WriteUp(tables, leading=findings)


def _finding(row: dict[str, str], judged: Sequence[tuple[Trial, bool, str]]) -> Finding:
    """`row` is that of the first trial, which is one that is advised if any is."""
    lead, rest, advised = row["reason"], "", sum(use for _, use, _ in judged)
    if len(judged) > 1 and advised:
        lead += f" It is advised for {advised} of the {len(judged)} sets of forecasts."
    elif len(judged) > 1:
        name, fault = _IN_VAIN[row["tried"]]
        why = f"on later rounds it was {fault}"
        if not any(trial.enough for trial, *_ in judged):
            why = "there are too few later rounds to judge it on"
        first, _, found = judged[0]
        lead, rest = (
            f"Do not use {name}: {why}.",
            f"Against {forecasts_of(first.model.series)}, {found}.",
        )
    parts = {name: value for name, value in row.items() if name not in ("reason", "evidence")}
    return note("recommendation", lead, rest, **parts)


def _trials(remedy: str, series: Sequence[Scores], models: Sequence[Scores]) -> Iterator[Trial]:
    """An ensemble meets the model that it does worst against, of those that make half as much."""
    named = {scores.series: scores for scores in series}
    if remedy == CONFORMAL:
        for model in models:
            name, target, geography = model.series
            yield Trial.of(remedy, named.get((name + SUFFIX, target, geography)), model)
        return
    for made in (scores for scores in series if scores.series[0] == NAME):
        trials = [Trial.of(remedy, made, s) for s in models if s.series[1:] == made.series[1:]]
        most = max((trial.forecasts for trial in trials), default=0)
        if rivals := [trial for trial in trials if trial.effects and trial.forecasts >= most / 2]:
            yield max(rivals, key=lambda trial: trial.effects[0].ratio)
