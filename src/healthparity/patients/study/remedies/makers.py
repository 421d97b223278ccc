"""Ways to mend a gap. Each is made from the training rows, for one attribute."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from healthparity.parity.groups import FEWEST, MISSING, Grouping, smallest_group
from healthparity.patients.classifier.causes import feature_weights, ranked_features
from healthparity.patients.predictions import Predictions
from healthparity.patients.recalibrate.fit import Fitter
from healthparity.patients.study.appropriateness.checks import proxy_strengths
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.remedy import Remedy, Split
from healthparity.patients.study.training.fit import Trained, can_train, train
from healthparity.patients.thresholds.choose import choose_cutoffs
from healthparity.patients.thresholds.search import Goal
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, quoted
from healthparity.stats.design import ratio

# Strong enough that the groups' mean scores nearly meet.
_PENALTY = 10.0
_WEAKEST_PROXY = 0.6


@dataclass(frozen=True)
class Remedies:
    """A remedy that cannot be made raises `InputError`, with the reason."""

    training: Patients
    base: Trained
    goal: Goal
    margin: float
    attribute: int = 0

    def make(self, name: str) -> Remedy:
        """Build the remedy that `--remedy` knows by this name."""
        return replace(_MAKERS[name](self), attribute=self.attribute)

    @property
    def grouping(self) -> Grouping:
        """The groups whose gaps are to be mended."""
        return self.training.sample.groupings[self.attribute]

    @property
    def _by_group(self) -> Split:
        grouping, place = self.grouping, self.attribute
        return Split(
            grouping.attribute, list(grouping.names), lambda p: p.sample.groupings[place].codes
        )

    def _with_cut(self, model: Trained, note: str = "") -> Remedy:
        return Remedy(
            model, np.array([_best_cut(model.cross_validated, self.training, self.goal)]), note
        )

    def none(self) -> Remedy:
        """The base model at its best shared cut-off, against which the others are compared."""
        return self._with_cut(self.base)

    def reweighing(self) -> Remedy:
        """Kamiran and Calders: weights under which the outcome is independent of the group."""
        grouping = self.grouping
        cells = grouping.codes * 2 + self.training.case
        seen = np.bincount(cells, self.training.weights, 2 * grouping.n_groups).reshape(-1, 2)
        weights = ratio(np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(cells), seen).ravel()[
            cells
        ]
        return self._with_cut(train(self.base.recipe, self.training, weights))

    def drop_proxy(self) -> Remedy:
        """Retrain without the feature that best tells the groups apart."""
        strengths = proxy_strengths(self.training, self.attribute)
        proxy = max(strengths, key=strengths.__getitem__)
        if strengths[proxy] < _WEAKEST_PROXY:
            raise InputError(
                f"No feature tells the groups apart with an AUC of {_WEAKEST_PROXY}.",
                "Choose another --remedy.",
            )
        kept = [
            replace(s, given=[c for c in s.given if c != proxy])
            for s in self.base.recipe.specs
            if s.column != proxy
        ]
        if not kept:
            raise InputError(
                "There is only one feature, so none can be dropped.", "Choose another --remedy."
            )
        model = train(replace(self.base.recipe, specs=kept), self.training)
        return self._with_cut(
            model,
            f"without {quoted(proxy)}, which tells the group with an AUC of {strengths[proxy]:.2f}",
        )

    def penalty(self) -> Remedy:
        """A penalty on the gaps in mean log odds, among the people whom the criterion compares."""
        recipe = self.base.recipe
        case, weights = self.training.case, self.training.weights
        grouping = self.grouping
        if recipe.learner.users_own:
            raise InputError(
                "A penalty can be added only to our own logistic regression.",
                "Choose another --remedy.",
            )
        x = self.base.encoding.matrix(self.training.features)
        compared = {"equal-opportunity": [case], "demographic-parity": [case | ~case]}.get(
            self.goal.criterion, [case, ~case]
        )
        penalty = np.zeros((x.shape[1] + 1,) * 2)
        for rows in compared:
            theirs = rows & (grouping.codes == grouping.reference)
            for own in (rows & (grouping.codes == group) for group in grouping.named):
                if min(own.sum(), theirs.sum()) >= FEWEST:
                    gap = np.subtract(*(np.average(x[r], 0, weights[r]) for r in (own, theirs)))
                    penalty[1:, 1:] += _PENALTY * weights[own].sum() * np.outer(gap, gap)
        return self._with_cut(
            train(replace(recipe, learner=replace(recipe.learner, penalty=penalty)), self.training)
        )

    def model_per_group(self) -> Remedy:
        """Train on each group alone. One with too few rows keeps the common model."""
        return self._per_level(self._by_group)

    def recalibrate(self) -> Remedy:
        """An intercept and a slope for each group, as `healthparity recalibrate` fits them."""
        base, grouping = self.base, self.grouping
        sample = replace(self.training.sample, groupings=[grouping])
        lines = Fitter.of(expit(base.cross_validated), self.training.case, sample).fit(1)
        (shifts,), own = lines.shifts, {}
        for group in grouping.named:
            if grouping.people[group] >= smallest_group():
                intercept, slope = (lines.common + shifts[group]).tolist()
                line = intercept + slope * base.line[0], slope * base.line[1]
                own[group] = replace(base, line=line)
        held_back = lines.log_odds(base.cross_validated, [grouping.codes])
        cut = np.array([_best_cut(held_back, self.training, self.goal)])
        return Remedy(base, cut, "", self._by_group, own)

    def model_per_cause(self) -> Remedy:
        """Train on each level of the leading cause of a gap. A number is cut near its median."""
        grouping = self.grouping
        features = list(self.training.features.values())
        weights = feature_weights(Predictions("risk", self.base.cross_validated), features)
        others = [
            group
            for group in grouping.named
            if group != grouping.reference and grouping.counts[group] >= FEWEST
        ]
        ranked = [
            entry
            for group in others
            for entry in ranked_features(
                features, weights, grouping, group, self.training.sample.design
            )
        ]
        if not ranked:
            raise InputError("No feature can be ranked as the cause.", "Choose another --remedy.")
        cause = max(ranked, key=lambda entry: entry[1] * entry[2])[0]
        spec, points = cause.name, None if cause.levels is not None else cause.midpoints(2)
        if points:
            spec += f":{points[0]:.12g}"
        return self._per_level(
            Split(spec, cause.cut_at(points)[0], lambda p: p.features[cause.name].cut_at(points)[1])
        )

    def _per_level(self, split: Split) -> Remedy:
        """A level with too few cases or non-cases keeps the common model."""
        codes, case = split.codes(self.training), self.training.case
        held_back, own = self.base.cross_validated.copy(), {}
        for level, name in enumerate(split.names):
            rows = codes == level
            enough = min((rows & case).sum(), (rows & ~case).sum()) >= 2 * FEWEST
            if (
                name != MISSING
                and enough
                and can_train(self.base.recipe, part := self.training.take(rows))
            ):
                own[level] = train(self.base.recipe, part)
                held_back[rows] = own[level].cross_validated
        if not own:
            raise InputError(
                f"No level of {quoted(split.spec)} has {2 * FEWEST} cases and non-cases "
                "to train on.",
                "Choose another --remedy.",
            )
        cut = np.array([_best_cut(held_back, self.training, self.goal)])
        return Remedy(self.base, cut, f"{len(own)} model(s), by {quoted(split.spec)}", split, own)

    def _cutoffs(self, rule: str) -> Remedy:
        chosen = choose_cutoffs(
            self.base.cross_validated,
            self.training.case,
            self.grouping,
            self.training.sample.design.weights,
            self.goal,
            self.margin,
        )
        cuts = chosen.rules[rule].cuts
        note = "" if chosen.meets(rule) else "no useful rule meets the margin; this is the nearest"
        return Remedy(self.base, cuts[:1] if rule == "shared" else cuts, note)


def _best_cut(log_odds: Floats, patients: Patients, goal: Goal) -> float:
    """One cut-off for all, lowered if need be for a least sensitivity in every group.

    For calibrated risks, balanced accuracy peaks at the prevalence, and the cost of errors is least
    at odds of 1 to the cost of a miss. A search for the peak would only add noise to those.
    """
    cut = float(-np.log(goal.miss_cost) if goal.miss_cost else logit(patients.prevalence))
    for grouping in patients.sample.with_overall if goal.min_sensitivity else ():
        for cases in (patients.case & (grouping.codes == g) for g in range(grouping.n_groups)):
            if cases.sum() >= FEWEST:
                own, weights = -log_odds[cases], patients.weights[cases]
                last = np.quantile(
                    own, goal.min_sensitivity, weights=weights, method="inverted_cdf"
                )
                cut = min(cut, float(np.floor(-100 * last) / 100))  # No patient's own score.
    return cut


_MAKERS: dict[str, Callable[[Remedies], Remedy]] = {
    "none": Remedies.none,
    "recalibrate": Remedies.recalibrate,
    "reweighing": Remedies.reweighing,
    "drop-proxy": Remedies.drop_proxy,
    "penalty": Remedies.penalty,
    "model-per-group": Remedies.model_per_group,
    "model-per-cause": Remedies.model_per_cause,
    "shared": lambda remedies: remedies._cutoffs("shared"),
    "per-group": lambda remedies: remedies._cutoffs("per-group"),
}
REMEDIES = tuple(_MAKERS)
