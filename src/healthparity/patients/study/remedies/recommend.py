"""Which remedy a study recommends. Those that help on the held-out people are put to more tests."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from healthparity.parity.audit import Analysis
from healthparity.parity.measurement import labelled
from healthparity.patients.recommendation import NONE
from healthparity.patients.splits import split_seeds
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.makers import Remedies, Remedy
from healthparity.patients.study.training.fit import train
from healthparity.patients.thresholds.recommend import Comparison, needing
from healthparity.patients.thresholds.trials import Trial, Trials, has_gap_to_mend
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError

_SPLITS, _HELD_OUT = 5, 0.3
# The simplest first. Those that need the group are last.
_IN_WORDS = {
    "shared": "a new cut-off for everyone",
    "reweighing": "reweighted training rows",
    "drop-proxy": "a model without the feature that best tells the groups apart",
    "penalty": "a penalty on gaps in training",
    "model-per-cause": "a model for each level of the leading cause",
    "per-group": "a cut-off for each group",
    "model-per-group": "a model for each group",
}


def recommendation_analysis(
    maker: Remedies, made: Mapping[str, Remedy], test: Patients
) -> Analysis:
    """For one outcome. The further splits are of the training rows, so they are a fresh test."""
    training, goal = maker.training, maker.goal
    grouping = training.sample.groupings[0]
    flagged = maker.base.cross_validated >= made[NONE].cuts[0]
    real = _has_gap(flagged, training, maker) or _has_gap(_flagged(made[NONE], test), test, maker)
    first = {name: _trial(remedy, test, goal.criterion) for name, remedy in made.items()}
    splits = [first]
    if real and (hopeful := [name for name in made if first[name].improves_on(first[NONE], goal)]):
        splitter = training.splitter()
        for seed in split_seeds(maker.base.recipe.learner.seed, len(training), _SPLITS, 3)[1:]:
            split = replace(training, testing=splitter.held_out(_HELD_OUT, seed))
            splits.append(_afresh(maker, split, hopeful))
    in_words = {
        name: f"{words} {needing(needs)}" if (needs := made[name].needs(test.sample)) else words
        for name, words in _IN_WORDS.items()
        if name in made
    }
    trials = Trials(splits, NONE, goal)
    recommended = Comparison(trials, in_words, grouping.attribute, maker.margin).recommend(
        gap_to_mend=real,
        keep=f"Apply no remedy to the {test.outcome} model",
        adopt=f"For the {test.outcome} model, use",
    )
    table = labelled(trials.table("remedy"), outcome=test.outcome)
    return recommended.analysis(table, outcome=test.outcome)


def _afresh(maker: Remedies, split: Patients, names: Iterable[str]) -> dict[str, Trial]:
    """A remedy that cannot be made on these rows is left out, which counts against it."""
    training, test, trials = split.training, split.test, {}
    with suppress(InputError):
        maker = replace(maker, training=training, base=train(maker.base.recipe, training))
        trials[NONE] = _trial(maker.none(), test, maker.goal.criterion)
        for name in names:
            with suppress(InputError):
                trials[name] = _trial(maker.make(name), test, maker.goal.criterion)
    return trials


def _flagged(remedy: Remedy, patients: Patients) -> Bools:
    return remedy.log_odds(patients) >= remedy.cuts_for(patients)


def _has_gap(flagged: Bools, patients: Patients, maker: Remedies) -> bool:
    groups = patients.sample.groupings[0], patients.sample.design
    return has_gap_to_mend(flagged, patients.case, *groups, maker.goal.criterion, maker.margin)


def _trial(remedy: Remedy, test: Patients, criterion: str) -> Trial:
    groups = test.sample.groupings[0], test.sample.design
    return Trial.of(_flagged(remedy, test), test.case, *groups, criterion)
