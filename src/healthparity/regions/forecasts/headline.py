"""What a reader asks first: which model is best, for whom it is worst, and who is left out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.audit import Headline
from healthparity.parity.findings import Finding, note
from healthparity.parity.groups import BY
from healthparity.parity.measurement import PER_PERSON
from healthparity.parity.metrics.forecasts import COMPLETENESS, RELATIVE_LOSS, TYPICAL_RELATIVE_LOSS
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import parts_of
from healthparity.parity.wording.rounding import interval, plural, ratio_text
from healthparity.regions.forecasts.describer import sides_of
from healthparity.regions.forecasts.doubts import level_of
from healthparity.regions.forecasts.findings import Overall
from healthparity.regions.forecasts.hub import Series
from healthparity.regions.forecasts.measures import LOSSES, Scores, series_in
from healthparity.regions.forecasts.ranking import by_model, contests_of, labels_of
from healthparity.regions.forecasts.worst import BOTH_SIDES, TOO_HIGH, TOO_LOW, Worst, worst_among
from healthparity.runtime.errors import listing, quoted

# A row of the table `ranking`.
Row = Mapping[str, Any]
# With one of these, nothing that is said of a model's errors can be trusted.
_UNSAFE = ("off-scale", "no-skill")
# A lead of less than this ratio is called narrow.
_NARROW = 1.05
# Another model is named if it is scored in less than this share as many regions as the best.
_PATCHY = 0.9
_MOST_LISTED = 5
_SIDES = {
    TOO_HIGH: ", where it is mostly too high",
    TOO_LOW: ", where it is mostly too low",
    BOTH_SIDES: ", where it errs both ways",
    None: "",
}


def headline(
    overall: Sequence[Overall],
    ranking: pl.DataFrame,
    worst: Mapping[Series, Worst],
    gaps: Sequence[Gap],
    doubts: Sequence[Finding],
    caveats: Sequence[Finding],
    also: Sequence[Finding],
) -> tuple[Headline | None, list[Finding]]:
    """It is about the target with the most forecasts, and ends with the leads of `also`.

    The findings tell each target's ranking.
    """
    contests = sorted(contests_of([one.scores for one in overall]), key=_precedence)
    ranked = [_ranked(contest, ranking, overall) for contest in contests]
    findings, models = [finding for finding in ranked if finding], by_model(contests[0])
    model = ranked[0] and ranked[0].parts.get("model")
    own = models[str(model)] if model else _largest(models)
    subject = {"model": own[0].series[0], **labels_of(own)}
    subject = {key: value for key, value in subject.items() if value}
    if any(one.code in _UNSAFE and subject.items() <= one.parts.items() for one in doubts):
        return None, findings

    name, widest = own[0].series[0], worst_among(own, worst)
    largest = max(own, key=lambda scores: len(scores.forecasts))
    if ranked[0]:
        first = ranked[0].lead
    else:
        first = next(one for one in overall if one.scores is largest).sentence()
    # It must be plain which model the next sentences are about.
    plain = not ranked[0] or (model and own[0].baseline and not ranked[0].parts["rival"])
    for_whom = _for_whom(own, widest, gaps) if widest else ""
    left_out, told = _left_out(own, contests[0], gaps)
    sentences = [
        first,
        f"{'Its' if plain else f'For {name}, the'} {for_whom}."
        if widest
        else "No two groups have the data to say for whom it is worst.",
        f"It {left_out}.",
        *(finding.lead for finding in also),
    ]
    unplaced = [one for one in doubts if one.code == "unplaced"]
    faults = [one for one in caveats if subject.items() <= one.parts.items()]
    # That nobody is left out is worth less room than a fault.
    if graver := unplaced or (faults if not told and _scores_all(own) else []):
        sentences[2] = graver[0].lead
    if caveat := largest.periods.caveat:
        sentences.append(caveat)
        findings.append(note("few-periods", caveat, **subject))
    if widest:
        parts = parts_of(widest.gap) | {"side": widest.side}
        findings.append(note("worst-group", f"Model {name}'s {for_whom}.", **parts))
    findings.append(note("left-out", f"Model {name} {left_out}.", **subject))
    return Headline(sentences, subject, told), findings


def _scores_all(own: Sequence[Scores]) -> bool:
    return all(len(scores.regions.rows) == len(scores.everywhere) for scores in own)


def _precedence(contest: Sequence[Scores]) -> tuple[int, int]:
    return -_size(contest), min(LOSSES.index(scores.loss) for scores in contest)


def _size(series: Sequence[Scores]) -> int:
    return sum(len(scores.forecasts) for scores in series)


def _largest(models: Mapping[str, list[Scores]]) -> list[Scores]:
    """The model with the most forecasts, unless it is the baseline."""
    return max(models.values(), key=lambda own: (own[0].baseline is not None, _size(own)))


def _ranked(
    contest: Sequence[Scores], ranking: pl.DataFrame, overall: Sequence[Overall]
) -> Finding | None:
    """The best model is the first of those that share at least half as many tasks as is usual."""
    if len(by_model(contest)) < 2:
        return None
    labels = labels_of(contest)
    rows = ranking.filter(pl.col(key).eq_missing(value) for key, value in labels.items())
    subject = f"{level_of(labels['geography'])}forecasts of {quoted(str(labels['target']))}"
    apart = rows.filter(pl.col("rank").is_null(), pl.col("relative_skill") < 1)
    rows = rows.drop_nulls("rank")
    if rows.is_empty():
        lead = f"The models' {subject} have too little in common to be ranked"
        return note("not-ranked", f"{lead}{_each_alone(contest, overall)}.", **labels)
    best, *others = rows.filter(pl.col("tasks") >= pl.median("tasks") / 2).to_dicts()
    skill, baseline = best["relative_skill"], best["baseline"]
    lead = f"Of {len(rows)} models' {subject}, {best['model']}'s have the best relative skill"
    if best["model"] == baseline:
        lead = f"Of {len(rows)} models' {subject}, none beats those of the baseline, {baseline}"
    elif baseline and skill is not None:
        lead += f": {ratio_text(skill)} times the error of {baseline}"
        lead += ", so none of them beats that" if skill > 1 else ""
    elif not baseline:
        lead += ", though there is no baseline to compare them with"
    rival, beside = _rival(best, others, rows.row(0, named=True))
    for row in apart.sort("relative_skill").head(1).to_dicts():
        beside += (
            f"; {row['model']} has no quantiles to rank, and {ratio_text(row['relative_skill'])} "
            "times the baseline's absolute error"
        )
    order = (f"{row['model']} {ratio_text(row['relative_skill'])}" for row in rows.to_dicts())
    rest = (
        f"By pairwise relative skill, where less is better: {listing(order, _MOST_LISTED)}. The "
        "order is not tested, and may be chance."
    )
    parts = {"model": best["model"], **labels, "relative_skill": skill, "rival": rival}
    return note("ranking", f"{lead}{beside}.", rest, **parts)


def _rival(best: Row, others: Sequence[Row], first: Row) -> tuple[str | None, str]:
    """A model that might be called the best instead, and the end of a sentence that says so."""
    if first["rank"] < best["rank"]:
        tasks = plural(first["tasks"], "task")
        return first["model"], f"; {first['model']} ranks higher, but on only {tasks}"
    for second in others[:1]:
        name, skill = second["model"], best["relative_skill"]
        if second["rank"] == best["rank"]:
            return name, f", and {name}'s are as good"
        if skill and name != best["baseline"] and second["relative_skill"] < _NARROW * skill:
            return name, f", and {name}'s are close"
    return None, ""


def _each_alone(contest: Sequence[Scores], overall: Sequence[Overall]) -> str:
    """Each model's error over the baseline's, as the end of a sentence."""
    series = {scores.series for scores in contest}
    skills = sorted(
        (figure.estimate, one.scores.series[0], one.scores.baseline)
        for one in overall
        if one.scores.series in series
        and (figure := one.figures.get(RELATIVE_LOSS.name))
        and figure.estimate is not None
    )
    if not skills:
        return ""
    each = listing((f"{ratio_text(skill)} for {model}" for skill, model, _ in skills), 3)
    return f"; on their own tasks, error over that of {skills[0][2]} is {each}"


def _for_whom(own: Sequence[Scores], worst: Worst, gaps: Sequence[Gap]) -> str:
    if worst.few:
        return f"error is highest in {worst.few.sentence}"
    gap = worst.gap
    highest, lowest = sides_of(gap, own[0].everywhere.stratum)
    relative = gap.metric == TYPICAL_RELATIVE_LOSS.name
    error = f"{level_of(gap.keys['geography']) if len(own) > 1 else ''}error"
    if relative:
        error += " over the baseline's"
    elif gap.unit == PER_PERSON:
        error += " per person"
    text = (
        f"{error} is highest in {highest}{_SIDES[worst.side]}: {ratio_text(gap.estimate)} times "
        f"{interval(gap.low, gap.high, ratio_text)} that in {lowest}"
    )
    if not _is_real(gap, gaps):
        why = " or the noise of small counts" if relative else " among so many comparisons"
        return f"{text}, which could be chance{why if gap.side else ''}"
    if worst.own_doing is False:
        return f"{text}, though the first may only be harder to forecast"
    return text


def _is_real(pair: Gap, gaps: Sequence[Gap]) -> bool:
    """As its verdict has it, if it has one. Otherwise as its own test does."""
    names = {pair.group, pair.reference}
    judged = [
        gap
        for gap in gaps
        if (gap.keys, gap.attribute, gap.metric) == (pair.keys, pair.attribute, pair.metric)
    ]
    if same := [gap for gap in judged if {gap.group, gap.reference} == names]:
        return same[0].real
    # Between strata, only a judged gap has been tested for the noise of small counts.
    tested = pair.metric != TYPICAL_RELATIVE_LOSS.name
    return pair.real and (tested or any(gap.real and gap.group in names for gap in judged))


def _left_out(
    own: Sequence[Scores], contest: Sequence[Scores], gaps: Sequence[Gap]
) -> tuple[str, list[Gap]]:
    """The best model's count, and the widest real gap in completeness or the patchiest model."""
    model, stratum = own[0].series[0], own[0].everywhere.stratum
    rivals = {scores.series[1:] for scores in contest}
    real = [g for g in gaps if g.metric == COMPLETENESS.name and g.of_concern and BY not in g.keys]
    real = [gap for gap in real if series_in(gap.keys)[1:] in rivals]
    if not real:
        name, fewest = min(by_model(contest).items(), key=lambda one: _scored_regions(one[1]))
        if _scored_regions(fewest) < _PATCHY * _scored_regions(own):
            return f"{_unscored(own, contest)}; {name} {_unscored(fewest, contest)}", []
        return _unscored(own, contest), []
    widest = min(real, key=lambda gap: (gap.keys["model"] != model, -abs(gap.estimate or 0)))
    names, shares = sides_of(widest, stratum), (widest.group_value, widest.reference_value)
    fewer, more = (0, 1) if widest.side < 0 else (1, 0)
    joint = ", and" if widest.keys["model"] == model else f"; {widest.keys['model']}"
    text = (
        f"{_unscored(own, contest)}{joint} makes {shares[fewer]:.0%} of the forecasts that it "
        f"could for {names[fewer]}, against {shares[more]:.0%} for {names[more]}"
    )
    return text, [gap for gap in real if gap.question == widest.question]


def _scored_regions(own: Sequence[Scores]) -> int:
    return sum(len(scores.regions.rows) for scores in own)


def _unscored(own: Sequence[Scores], contest: Sequence[Scores]) -> str:
    """The regions, or strata, in which a model has no forecast that could be scored."""
    stratum, total, names = own[0].everywhere.stratum, 0, []
    for geography, cohort in {s.series[2]: s.everywhere for s in contest}.items():
        scored = [scores.regions.rows for scores in own if scores.series[2] == geography]
        absent = cohort.take(np.setdiff1d(np.arange(len(cohort)), scored))
        labels = absent.identities().with_columns(region=absent.places.labels["name"])
        names += [" ".join(row) for row in labels.rows()]
        total += len(cohort)
    if not names:
        return f"leaves out no {stratum.replace('_', ' ') if stratum else 'listed region'}"
    if len(names) == 1:
        return f"has no scored forecast for {names[0]}"
    noun = "strata" if stratum else "regions"
    return f"has no scored forecast for {len(names):,} of the {total:,} {noun}"
