"""Automatic checks of whether the data suit the model. Each has a code that will not change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from healthparity.parity.groups import FEWEST
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.decisions import PREVALENCE
from healthparity.parity.verdicts import Family, Gap
from healthparity.patients.classifier.causes import defines
from healthparity.patients.features import Feature
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import Trained
from healthparity.patients.study.training.terms import NumberTerm
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.stats.auc import overall_auc
from healthparity.stats.confusion import Confusion
from healthparity.tables.text import folded

_CASES_A_COLUMN, _RARE, _LEAK, _PROXY = 10, 0.1, 0.95, 0.75
_UNEVEN = 0.05


@dataclass(frozen=True)
class Check:
    """A row of the table `checks`."""

    code: str
    status: str
    detail: str
    feature: str | None = None


def checks_of(code: str, problems: Mapping[str, str], otherwise: str) -> list[Check]:
    """A failure for each feature with a problem, or else one pass."""
    return [Check(code, "failed", text, name) for name, text in problems.items()] or [
        Check(code, "passed", otherwise)
    ]


def leaks(patients: Patients) -> list[Check]:
    """Ways in which the test rows can flatter a model. They are checked whenever one is judged."""
    return [*_outcome_leaks(patients.training), _overlap(patients)]


def class_sizes(training: Patients, columns: int) -> Iterator[Check]:
    """Whether there are enough of the rarer class for `columns` coefficients."""
    rarer = int(min(training.case.sum(), (~training.case).sum()))
    noun = "cases" if rarer == training.case.sum() else "non-cases"
    few, rare = rarer < _CASES_A_COLUMN * columns, rarer < _RARE * len(training)
    detail = (
        f"Training has {rarer:,} {noun} for {columns:,} coefficients; "
        f"{_CASES_A_COLUMN * columns:,} would be ten for each."
    )
    yield Check("few-cases-per-feature", "failed" if few else "passed", detail)
    detail = f"{rarer / len(training):.1%} of the training rows are {noun}."
    if rare:
        detail += " Accuracy will flatter the model."
    yield Check("class-imbalance", "failed" if rare else "passed", detail)


def univariate_auc(feature: Feature, targets: Sequence[Bools]) -> float:
    """The best AUC with which one feature alone tells a target, in any direction or shape."""
    values, known = feature.values, ~np.isnan(feature.values)
    codes = feature.binned(most=max(2, min(10, len(values) // 50)))[1]
    cells, size = codes * 2 + np.arange(len(values)) % 2, 2 * codes.max() + 2
    rows, areas = np.bincount(cells, minlength=size), []
    for target in targets:
        hits = np.bincount(cells, target, size)
        # Each half is scored by the other's rates, so that many small levels do not tell by chance.
        rates = ((hits + target.mean()) / (rows + 1))[np.arange(size) ^ 1]
        areas.append(_auc_of_cells(rates, hits, rows - hits))
        if feature.levels is None and min(target[known].sum(), (~target[known]).sum()) >= FEWEST:
            areas.append(0.5 + abs(overall_auc(values[known], target[known]) - 0.5))
    return max(areas, default=0.5)


def _auc_of_cells(scores: Floats, cases: Ints, others: Ints) -> float:
    places = np.unique(scores, return_inverse=True)[1]
    cases, others = np.bincount(places, cases), np.bincount(places, others)
    return float(cases @ (np.cumsum(others) - others / 2) / (cases.sum() * others.sum()))


def _outcome_leaks(training: Patients) -> list[Check]:
    problems = {
        name: f"{quoted(name)} alone tells the outcome with an AUC of {area:.3f}. It "
        "may be part of the diagnosis, or be recorded after it."
        for name, feature in training.features.items()
        if (area := univariate_auc(feature, [training.case])) >= _LEAK
    }
    return checks_of("outcome-leak", problems, f"No feature alone reaches an AUC of {_LEAK}.")


def _overlap(patients: Patients) -> Check:
    code = "patient-on-both-sides"
    testing = patients.folds == patients.folds.max()
    clusters = patients.sample.design.clusters
    if clusters is not None:
        places = np.unique([clusters, patients.folds], axis=1)[0]
        both = int(np.count_nonzero(np.bincount(places) > 1))
        return Check(
            code,
            "failed" if both else "passed",
            f"{both:,} patients or clusters have rows on both sides of the split.",
        )
    # With no identifier, a copy shows as rows that agree on every feature. Chance would seldom
    # do that with the same outcome, if it seldom does it with different ones.
    values = np.nan_to_num(
        np.column_stack([f.values for f in patients.features.values()]), nan=-np.inf
    )
    kind = np.unique(values, axis=0, return_inverse=True)[1] * 2 + patients.case
    copies, coincidences = (
        int(np.isin(kind[testing] ^ flip, kind[~testing]).sum()) for flip in (0, 1)
    )
    share = float(patients.case.mean())
    # Rounded measurements do tie, and alike people mostly share their outcome. So either ties must
    # be too rare to happen, or the copies too many for every outcome to agree.
    ties = testing.sum() * (~testing).sum()
    for column in values.T:
        ties = ties * np.sum((np.unique(column, return_counts=True)[1] / len(column)) ** 2)
    beyond_chance = ties < 0.01 or (1 - share * (1 - share)) ** copies < 1e-4
    if copies >= 3 and coincidences <= copies / 50 and beyond_chance:
        detail = (
            f"{copies:,} test rows equal a training row in every feature. If they are the same "
            "patients, take the copies out or add --cluster."
        )
        return Check(code, "failed", detail)
    return Check(
        code,
        "not applicable",
        "No patient identifier was given with --cluster, and no copied rows stand out.",
    )


def missingness(patients: Patients) -> Family:
    """The tests of whether each feature is missing more often in some group."""
    measurements = []
    for name, feature in patients.features.items():
        if (lacks := np.isnan(feature.values)).any():
            for grouping in (g for g in patients.sample.groupings if g.attribute != name):
                groups = (grouping.codes, grouping.n_groups, patients.sample.design)
                rate = PREVALENCE.estimate(Confusion.of(lacks, lacks, *groups))
                measurements.append(
                    Measurement(grouping, [rate], ["prevalence"], {"feature": name})
                )
    return Family(measurements, margin="none")


def uneven_missingness(gaps: Sequence[Gap]) -> list[Check]:
    """From the verdicts of `missingness`. Each feature is told of by its widest gap."""
    uneven = [gap for gap in gaps if gap.real and abs(gap.estimate or 0) >= _UNEVEN]
    problems = {
        str(gap.keys["feature"]): f"{quoted(gap.keys['feature'])} is missing for "
        f"{gap.group_value:.0%} of {gap.attribute} {gap.group} and {gap.reference_value:.0%} of "
        f"{gap.reference}."
        for gap in sorted(uneven, key=lambda gap: abs(gap.estimate or 0))
    }
    return checks_of(
        "uneven-missingness", problems, "No feature is missing 5 points more often in one group."
    )


def proxy_strengths(training: Patients, attribute: int) -> dict[str, float]:
    """How well each feature alone tells some group of the attribute from the others."""
    grouping = training.sample.groupings[attribute]
    sizeable = [
        g for g in grouping.named if 3 * FEWEST <= grouping.counts[g] <= len(training) - 3 * FEWEST
    ]
    members = [grouping.codes == group for group in sizeable]
    return {name: univariate_auc(feature, members) for name, feature in training.features.items()}


def proxies(training: Patients) -> list[Check]:
    """The features that can stand in for a group, other than those that it is made from."""
    found: dict[str, list[str]] = {}
    for i, grouping in enumerate(training.sample.groupings):
        for name, area in proxy_strengths(training, i).items():
            if area >= _PROXY and not defines(training.features[name], grouping):
                found.setdefault(name, []).append(f"{grouping.attribute} (AUC {area:.2f})")
    problems = {
        name: f"{quoted(name)} can stand in for {listing(told)}." for name, told in found.items()
    }
    return checks_of(
        "proxy-feature", problems, f"No feature alone tells a group with an AUC of {_PROXY}."
    )


def unexpected_signs(trained: Trained, signs: Mapping[str, int]) -> list[Check]:
    """The effects in the model that go against those that the context expects."""
    if not signs or trained.recipe.learner.users_own:
        why = (
            "Only our logistic regression has signs to read."
            if signs
            else "The context states no expected effect."
        )
        return [Check("unexpected-sign", "not applicable", why)]
    effects = {}
    for term in trained.linear().terms:
        if isinstance(term, NumberTerm):
            effects[term.name] = term.weight
            continue
        weights = {folded(level): weight for level, weight in term.weights.items()}
        for level, weight in term.weights.items():  # Against the mean of the other levels.
            effects[f"{term.name}={level}"] = weight - (sum(weights.values()) - weight) / max(
                len(weights) - 1, 1
            )
        if term.kind == "bins":
            effects[term.name] = list(weights.values())[-1]
        for yes, no in (("yes", "no"), ("true", "false")):
            if {yes, no} <= weights.keys():
                effects[term.name] = weights[yes] - weights[no]
    by_key, problems = {folded(name): effect for name, effect in effects.items()}, {}
    for name, sign in signs.items():
        if folded(name) not in by_key:
            raise InputError(
                f"The context expects an effect of {quoted(name)}, which the model lacks.",
                suggestion(name, effects, "effects"),
            )
        if by_key[folded(name)] * sign < 0:
            expected, found = ("raise", "lowers") if sign > 0 else ("lower", "raises")
            problems[name] = (
                f"{quoted(name)} should {expected} the risk, and in the model it {found} it. The "
                "outcome may reflect the care that such patients got, not their illness."
            )
    return checks_of("unexpected-sign", problems, "Every stated effect has the expected sign.")
