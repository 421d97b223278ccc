import inspect
import pickle
import pydoc

import numpy as np
import pytest
from fairlearn.metrics import equalized_odds_difference
from helpers import cohort
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import healthparity as hp


def arrays(seed=0, n=6000):
    table = cohort(seed, n, "smoking").to_pandas()
    x = (
        table[["a", "b"]]
        .assign(smoker=table["smoker"] == "yes", male=table["sex"] == "male")
        .astype(float)
    )
    return x, np.where(table["sick"], "yes", "no"), table["sex"].to_numpy()


def test_the_scorer_gives_grid_search_fairlearns_gap():
    x, y, sex = arrays()
    train, test = next(StratifiedKFold(3).split(x, y))
    decided = LogisticRegression().fit(x.iloc[train], y[train]).predict(x.iloc[test])
    expected = -equalized_odds_difference(
        y[test] == "yes", decided == "yes", sensitive_features=sex[test]
    )

    def first_score(scorer, **metadata):
        search = GridSearchCV(
            LogisticRegression(), {"C": [1]}, scoring=pickle.loads(pickle.dumps(scorer)), cv=3
        )
        return search.fit(x, y, **metadata).cv_results_["split0_test_score"][0]

    assert (
        first_score(hp.fairness_scorer("male"))
        == first_score(hp.fairness_scorer(3))
        == pytest.approx(expected)
    )
    with config_context(enable_metadata_routing=True):
        assert first_score(hp.fairness_scorer(), sensitive_features=sex) == pytest.approx(expected)


def test_the_threshold_classifier_closes_the_gap_on_new_rows():
    (x, y, sex), (new, truth, new_sex) = arrays(n=30_000), arrays(1, 30_000)
    rule = hp.ThresholdClassifier(
        LogisticRegression(), criterion="equal-opportunity", margin=0.02
    ).fit(x, y, sensitive_features=sex)

    def gap(decided):
        return np.ptp(
            [
                (decided[(truth == "yes") & (new_sex == own)] == "yes").mean()
                for own in ("male", "female")
            ]
        )

    assert (
        gap(rule.estimator_.predict(new)) > 0.3
        and gap(rule.predict(new, sensitive_features=new_sex)) < 0.06
    )
    by_column = clone(rule).set_params(group="male").fit(x, y)
    assert (by_column.predict(new) == rule.predict(new, sensitive_features=new_sex)).all()
    with pytest.raises(hp.InputError, match="not among"):
        rule.predict(new[:1], sensitive_features=["unknown"])
    with pytest.warns(UserWarning, match="No useful shared rule"):
        assert (
            not hp.ThresholdClassifier(
                FrozenEstimator(rule.estimator_), rule="shared", group="male", margin=0.001
            )
            .fit(x, y)
            .meets_margin_
        )


def test_the_prevalence_shift():
    (x, y, _), (new, truth, _) = arrays(), arrays(1, 100_000)
    target = np.concatenate(
        [np.flatnonzero(truth == "yes")[:4000], np.flatnonzero(truth == "no")[:46_000]]
    )
    shifted = hp.PrevalenceShift(
        LogisticRegression(C=0.001, class_weight="balanced"), prevalence="16/200"
    ).fit(x, y)
    assert shifted.predict_proba(new.iloc[target])[:, 1].mean() == pytest.approx(0.08, rel=0.1)


def test_help_shows_the_real_options():
    assert list(inspect.signature(hp.audit_classifier).parameters)[:3] == [
        "data",
        "outcome",
        "group",
    ]
    page = pydoc.render_doc(hp.audit_classifier, renderer=pydoc.plaintext)
    assert "lower_is_positive=False" in page and "weight: A column of sampling weights." in page
    assert all(getattr(hp, name).__doc__ for name in hp.__all__)


def test_pandas_rows_are_never_paired_by_position():
    x, y, _ = arrays()
    shuffled = x["male"].sample(frac=1, random_state=0)
    rule = hp.ThresholdClassifier(LogisticRegression(), margin=0.5).fit(x, y, x["male"])
    for call in (
        lambda: clone(rule).fit(x, y, shuffled),
        lambda: rule.predict(x, shuffled),
        lambda: hp.fairness_scorer()(rule.estimator_, x, y, shuffled),
    ):
        with pytest.raises(hp.InputError, match="different indexes"):
            call()


def test_the_threshold_rule_is_tuned_with_routed_groups():
    x, y, sex = arrays()
    rule = hp.ThresholdClassifier(LogisticRegression(), margin=0.5)
    train, test = next(StratifiedKFold(3).split(x, y))
    decided = clone(rule).fit(x.iloc[train], y[train], sex[train]).predict(x.iloc[test], sex[test])
    gap = equalized_odds_difference(
        y[test] == "yes", decided == "yes", sensitive_features=sex[test]
    )
    for scoring, expected in ((hp.fairness_scorer(), -gap), (None, (decided == y[test]).mean())):
        with config_context(enable_metadata_routing=True):
            search = GridSearchCV(rule, {"margin": [0.5]}, scoring=scoring, cv=3)
            search.fit(x, y, sensitive_features=sex)
        assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)


def test_options_out_of_range_are_refused():
    with pytest.raises(hp.InputError, match="criterion"):
        hp.fairness_scorer("male", criterion="calibration")
    with pytest.raises(hp.InputError, match="margin"):
        hp.ThresholdClassifier(LogisticRegression(), margin=5).fit(*arrays())
