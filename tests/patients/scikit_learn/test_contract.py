"""Weights, routed metadata, several sensitive columns, and scikit-learn's own checks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fairlearn.metrics import equalized_odds_difference
from helpers import cohort
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import healthparity as hp
from healthparity.patients.scikit_learn import estimators

TABLE = cohort(0, 1500, "smoking").to_pandas()
X = TABLE[["a", "b"]].assign(smoker=TABLE["smoker"] == "yes", male=TABLE["sex"] == "male") * 1.0
Y, SEX = TABLE["sick"].to_numpy(), TABLE["sex"].to_numpy()
# These favour cases with a low score, so leaving them out anywhere changes the answer.
WEIGHTS = np.random.default_rng(0).integers(0, 3, len(Y)) * np.where((Y == 1) & (X["a"] < 0), 4, 1)
PATIENTS = np.arange(len(Y)) // 3


def logistic(routing=False):
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    return model.set_fit_request(sample_weight=True) if routing else model


def shift(estimator, **options):
    return hp.PrevalenceShift(estimator, prevalence=0.1, **options)


def rule(estimator, **options):
    return hp.ThresholdClassifier(estimator, **{"group": "male", "margin": 0.2} | options)


def learnt(fitted):
    if isinstance(fitted, hp.PrevalenceShift):
        return [fitted.intercept_, fitted.slope_]
    return list(fitted.cutoffs_.thresholds.values())


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("wrap", [shift, rule])
def test_a_weight_counts_as_that_many_rows(wrap, frozen, routing):
    inner = FrozenEstimator(logistic().fit(X, Y)) if frozen else logistic(routing)
    folds, rows = np.arange(len(Y)) % 3, np.repeat(np.arange(len(Y)), WEIGHTS)
    weighted = wrap(inner, cv=PredefinedSplit(folds)).fit(X, Y, sample_weight=WEIGHTS)
    repeated = wrap(inner, cv=PredefinedSplit(folds[rows])).fit(X.iloc[rows], Y[rows])
    assert learnt(weighted) == pytest.approx(learnt(repeated))
    assert learnt(weighted) != pytest.approx(learnt(clone(weighted).fit(X, Y)), rel=0.01)


@pytest.mark.parametrize("wrap", [lambda inner: inner, shift, rule])
def test_a_search_weights_the_fit_and_the_score(wrap, routing):
    model = wrap(logistic(routing))
    train, test = next(StratifiedKFold(2).split(X, Y))
    fitted = clone(model).fit(X.iloc[train], Y[train], sample_weight=WEIGHTS[train])
    decided = fitted.predict(X.iloc[test])
    gap, unweighted = (
        equalized_odds_difference(Y[test], decided, sensitive_features=SEX[test], sample_weight=w)
        for w in (WEIGHTS[test], None)
    )
    assert gap != pytest.approx(unweighted)
    for scoring in (hp.fairness_scorer("male"), {"score": hp.fairness_scorer("male")}):
        search = GridSearchCV(model, {}, scoring=scoring, cv=2, refit=False)
        search.fit(X, Y, sample_weight=WEIGHTS)
        assert search.cv_results_["split0_test_score"][0] == pytest.approx(-gap)


@pytest.mark.parametrize("wrap", [shift, rule])
def test_a_search_weights_the_default_score(wrap, routing):
    model = wrap(logistic(routing))
    train, test = next(StratifiedKFold(2).split(X, Y))
    fitted = clone(model).fit(X.iloc[train], Y[train], sample_weight=WEIGHTS[train])
    accuracy = np.average(fitted.predict(X.iloc[test]) == Y[test], weights=WEIGHTS[test])
    search = GridSearchCV(model, {}, cv=2).fit(X, Y, sample_weight=WEIGHTS)
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(accuracy)


@config_context(enable_metadata_routing=True)
def test_the_scorer_takes_metadata_under_another_name_or_not_at_all():
    def score(scorer, **metadata):
        search = GridSearchCV(logistic(routing=True), {}, scoring=scorer, cv=2)
        return search.fit(X, Y, sample_weight=WEIGHTS, **metadata).best_score_

    renamed = hp.fairness_scorer().set_score_request(sample_weight="w", sensitive_features="sex")
    unweighted = hp.fairness_scorer("male").set_score_request(sample_weight=False)
    assert score(renamed, w=WEIGHTS, sex=SEX) == score(hp.fairness_scorer("male"))
    assert score(renamed, w=np.ones(len(Y)), sex=SEX) == pytest.approx(score(unweighted))
    with pytest.raises(TypeError, match="takes no groups"):
        renamed.set_score_request(groups=True)


@pytest.mark.parametrize("wrap", [shift, rule])
def test_weights_never_miss_the_estimator_in_silence(wrap):
    piped = wrap(make_pipeline(FunctionTransformer(), logistic()))
    with pytest.warns(UserWarning, match="Pipeline takes no sample_weight"):
        piped.fit(X, Y, sample_weight=WEIGHTS)
    piped.fit(X, Y, sample_weight=WEIGHTS, logisticregression__sample_weight=WEIGHTS)
    assert learnt(piped) == learnt(wrap(logistic()).fit(X, Y, sample_weight=WEIGHTS))
    with config_context(enable_metadata_routing=True), pytest.raises(UnsetMetadataPassedError):
        wrap(logistic()).fit(X, Y, sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (-WEIGHTS, "Negative values"),
        (Y, "Each class needs"),
        (pd.Series(WEIGHTS).sample(frac=1, random_state=0), "different indexes"),
    ],
)
def test_weights_that_cannot_be_used(weights, message):
    with pytest.raises(ValueError, match=message):
        shift(logistic()).fit(X, Y, sample_weight=weights)


@pytest.mark.parametrize("wrap", [shift, rule])
def test_groups_reach_the_inner_folds(wrap, routing):
    folds = list(GroupKFold(3).split(X, Y, PATIENTS))
    model, expected = wrap(logistic(), cv=GroupKFold(3)), wrap(logistic(), cv=folds).fit(X, Y)
    assert learnt(model.fit(X, Y, groups=PATIENTS)) == learnt(expected)
    if routing:
        search = GridSearchCV(model, {}, cv=GroupKFold(2)).fit(X, Y, groups=PATIENTS)
        assert learnt(search.best_estimator_) == learnt(expected)


TWO = {"sex": SEX, "b+": np.where(X["b"] > 0, "high", "low")}
BOTH = np.array([f"{sex} and {b}" for sex, b in zip(*TWO.values(), strict=True)])


@pytest.mark.parametrize(
    "form",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: np.column_stack(list(columns.values())),
        lambda columns: list(zip(*columns.values(), strict=True)),
    ],
)
def test_several_sensitive_columns_are_their_intersection(form):
    one = rule(logistic(), reference="male and low").fit(X, Y, BOTH)
    two = rule(logistic(), reference=("male", "low")).fit(X, Y, form(TWO))
    assert len(two.cutoffs_.thresholds) == 4 and "male + low" in two.cutoffs_.thresholds
    assert (two.predict(X, form(TWO)) == one.predict(X, BOTH)).all()
    for reference, joined in ((None, None), (("female", "high"), "female and high")):
        expected = hp.fairness_scorer(reference=joined)(one, X, Y, BOTH)
        assert hp.fairness_scorer(reference=reference)(two, X, Y, form(TWO)) == expected < 0


@pytest.mark.parametrize(
    ("form", "group"),
    [(pd.DataFrame, ["male", "high"]), (np.asarray, (3, 4)), (csr_array, [3, 4])],
)
def test_several_columns_of_x_are_their_intersection(form, group):
    x = form(X.assign(high=(X["b"] > 0) * 1.0))
    by_columns, given = rule(logistic(), group=group).fit(x, Y), rule(logistic()).fit(x, Y, BOTH)
    assert (by_columns.predict(x) == given.predict(x, BOTH)).all()
    assert hp.fairness_scorer(group)(by_columns, x, Y) == hp.fairness_scorer()(given, x, Y, BOTH)


@pytest.mark.parametrize("columns", [["high", "male"], ["male"]])
def test_other_sensitive_columns_than_those_fitted_are_refused(columns):
    flags = X.assign(high=(X["b"] > 0) * 1.0)
    fitted = rule(logistic()).fit(X, Y, flags[["male", "high"]])
    with pytest.raises(hp.InputError, match="Give male and high, in that order"):
        fitted.predict(X, flags[columns])


@pytest.fixture
def array_api(monkeypatch):
    """Without this, one of scikit-learn's checks skips itself."""
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([hp.PrevalenceShift(LogisticRegression(), prevalence=0.5, cv=2)])
def test_scikit_learns_checks_of_the_shift(estimator, check, array_api):
    check(estimator)


class WithGroups(hp.ThresholdClassifier):
    """scikit-learn's checks pass no groups, so this makes some up."""

    def fit(self, X, y, sample_weight=None):
        groups = None if y is None else np.arange(len(np.asarray(y))) % 2
        return super().fit(X, y, groups, sample_weight)


@pytest.fixture
def enough_cases(monkeypatch):
    """Nor have their data ten cases a group, so each group gets ten copies of every score."""
    choose = estimators.choose_cutoffs

    def from_copies(scores, case, grouping, weights, *rest):
        grouping = replace(grouping, codes=np.repeat([0, 1], 10 * len(case)))
        return choose(np.tile(scores, 20), np.tile(case, 20), grouping, np.tile(weights, 20), *rest)

    monkeypatch.setattr(estimators, "choose_cutoffs", from_copies)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [WithGroups(LogisticRegression(), rule="shared", cv=2)],
    expected_failed_checks=lambda _: {
        "check_estimators_dtypes": "On its 20 rows no cut-off beats guessing, which is refused."
    },
    xfail_strict=True,
)
def test_scikit_learns_checks_of_the_rule(estimator, check, array_api, enough_cases):
    check(estimator)
