"""Which remedy a study recommends. It follows from the cause of the gap."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace

from healthparity.parity.recommendation import NONE, Recommendation
from healthparity.patients.recalibrate.choose import Candidates
from healthparity.patients.splits import split_seeds
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import train
from healthparity.patients.study.validation import Tried, Validation
from healthparity.patients.thresholds.recommend import Comparison, needing
from healthparity.patients.thresholds.trials import Trial, Trials, has_gap_to_mend
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError

_SPLITS, _HELD_OUT = 5, 0.3
_RECALIBRATE = "recalibrate"
# The simplest first. Those that need the group are last.
_IN_WORDS = {
    "shared": "a new cut-off for everyone",
    "reweighing": "reweighted training rows",
    "drop-proxy": "a model without the feature that best tells the groups apart",
    "penalty": "a penalty on gaps in training",
    "model-per-cause": "a model for each level of the leading cause",
    _RECALIBRATE: "risks recalibrated for each group",
    "per-group": "a cut-off for each group",
    "model-per-group": "a model for each group",
}


class Adviser:
    """Chooses among the remedies that were tried for one outcome and attribute."""

    def __init__(self, validation: Validation, attribute: int, tried: Mapping[str, Tried]) -> None:
        self._test, self._criterion = validation.patients.test, validation.criterion
        self._maker, self._tried = validation.maker(attribute), tried
        self._attribute = self._maker.grouping.attribute
        self._goal = replace(
            validation.goal, risk_threshold=tried[NONE].outcome.model.risk_threshold
        )
        self._first = {name: self._trial(one.flagged, self._test) for name, one in tried.items()}
        self._keep = f"Apply no remedy to the {self._test.outcome} model"
        self._adopt = f"For the {self._test.outcome} model, use"
        self.in_words = {name: self._worded(name) for name in _IN_WORDS if name in tried}

    def recommend(self, causes: Set[str]) -> tuple[Recommendation, Trials]:
        """Wrong risks are recalibrated and right ones left alone, unless equal rates are asked for.

        The trials that it rests on follow.
        """
        remedies, once = self.in_words, Trials([self._first], NONE, self._goal)
        if self._criterion.named and not self._criterion.is_calibration:
            return self._by_rates(remedies)
        if "miscalibration" in causes and self._mends_risks():
            return self._recalibration(), once
        if causes == {"base-rate"}:
            why = (
                f"its gaps by {self._attribute} come from base rates, and closing them would treat "
                "people at the same risk differently"
            )
            rest = f"For one that does, add --criterion {self._goal.criterion}."
            return self._none(why, rest), once
        if "ranking" in causes and not (remedies := self._no_worse()):
            why = (
                f"it ranks some groups by {self._attribute} less well, and each remedy only levels "
                "down"
            )
            return self._none(why, "That takes better features or data."), once
        if self._criterion.is_calibration:
            return self._none(f"recalibrating by {self._attribute} is not shown to help"), once
        return self._by_rates(remedies)

    def _worded(self, name: str) -> str:
        needs = self._tried[name].remedy.needs(self._test.sample)
        return f"{_IN_WORDS[name]} {needing(needs)}" if needs else _IN_WORDS[name]

    def _none(self, why: str, rest: str = "") -> Recommendation:
        return Recommendation(NONE, f"{self._keep}: {why}.", rest)

    def _no_worse(self) -> dict[str, str]:
        """Where one group is ranked less well, serving the others worse would narrow the gap."""
        start = self._first[NONE].balanced_accuracy
        return {
            name: words
            for name, words in self.in_words.items()
            if self._first[name].balanced_accuracy >= start
        }

    def _mends_risks(self) -> bool:
        """By the test of `healthparity recalibrate`."""
        models = {name: self._tried[name].outcome.model for name in (NONE, _RECALIBRATE)}
        risks = {name: one.score for name, one in models.items() if one.score is not None}
        test, threshold = self._test, self._goal.risk_threshold
        candidates = Candidates(test.case, test.sample, threshold, risks, {})
        return candidates.simplest_as_good() == _RECALIBRATE

    def _recalibration(self) -> Recommendation:
        errors = self._first[_RECALIBRATE].errors_since(self._first[NONE])
        return Recommendation(
            _RECALIBRATE,
            f"{self._adopt} {self.in_words[_RECALIBRATE]}: on new rows that means {errors}.",
            "People at the same risk then get the same decision. Gaps from base rates will remain.",
        )

    def _by_rates(self, remedies: Mapping[str, str]) -> tuple[Recommendation, Trials]:
        """By the test of `healthparity thresholds`."""
        test, first, goal, margin = self._test, self._first, self._goal, self._maker.margin
        groups = test.sample.groupings[self._maker.attribute], test.sample.design
        real = has_gap_to_mend(
            self._tried[NONE].flagged, test.case, *groups, goal.criterion, margin
        )
        hopeful = [name for name in remedies if first[name].improves_on(first[NONE], goal)]
        further = self._further_splits(hopeful) if real and hopeful else []
        trials = Trials([first, *further], NONE, goal)
        comparison = Comparison(trials, remedies, self._attribute, margin)
        return comparison.recommend(gap_to_mend=real, keep=self._keep, adopt=self._adopt), trials

    def _further_splits(self, names: Sequence[str]) -> list[dict[str, Trial]]:
        """A remedy that cannot be made on a split is left out, which counts against it."""
        maker, splits = self._maker, []
        whole, recipe = maker.training, maker.base.recipe
        splitter = whole.splitter(maker.attribute)
        for seed in split_seeds(recipe.learner.seed, len(whole), _SPLITS, 3)[1:]:
            held = splitter.held_out(_HELD_OUT, seed)
            training, test, trials = whole.take(~held), whole.take(held), {}
            with suppress(InputError):
                again = replace(maker, training=training, base=train(recipe, training))
                for name in (NONE, *names):
                    with suppress(InputError):
                        remedy = again.make(name)
                        flagged = remedy.log_odds(test) >= remedy.cuts_for(test)
                        trials[name] = self._trial(flagged, test)
            splits.append(trials)
        return splits

    def _trial(self, flagged: Bools, test: Patients) -> Trial:
        groups = test.sample.groupings[self._maker.attribute], test.sample.design
        return Trial.of(flagged, test.case, *groups, self._goal.criterion)
