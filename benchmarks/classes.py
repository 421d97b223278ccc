"""An audit of five classes beside scikit-learn's metrics by group."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy.special import softmax
from timing import best_time, report

import healthparity as hp

CLASSES = list(range(5))


def graded_people(rows, groups=5):
    random = np.random.default_rng(0)
    truth = random.choice(CLASSES, rows, p=[0.3, 0.3, 0.2, 0.15, 0.05])
    risks = softmax(random.normal(size=(rows, 5)) + 2 * np.eye(5)[truth], axis=1)
    names = pl.Series([f"group {i}" for i in range(groups)])
    columns = {"grade": truth, "said": risks.argmax(axis=1)}
    columns["group"] = names.gather(random.integers(0, groups, rows))
    return pl.DataFrame(columns | {f"p{i}": risks[:, i] for i in CLASSES})


def by_scikit_learn(table, scores):
    from sklearn import metrics

    found = []
    for _, part in sorted(table.partition_by("group", as_dict=True).items()):
        truth, said = part["grade"].to_numpy(), part["said"].to_numpy()
        metrics.confusion_matrix(truth, said)
        metrics.precision_recall_fscore_support(truth, said)
        found.append(metrics.balanced_accuracy_score(truth, said))
        found.append(metrics.cohen_kappa_score(truth, said, weights="quadratic"))
        if scores:
            risks = part.select(scores.values()).to_numpy()
            found.append(metrics.roc_auc_score(truth, risks, multi_class="ovo"))
    return found


def five_classes():
    table = graded_people(1_000_000)
    options = {"outcome": "grade", "prediction": "said", "order": CLASSES, "group": "group"}
    for work, scores in (
        ("The whole audit of five classes; 1M rows, 5 groups", {}),
        ("The same, with scores and their AUC", {i: f"p{i}" for i in CLASSES}),
    ):
        ours, result = best_time(
            lambda own=scores: hp.audit_multiclass(table, score=own, **options)
        )
        theirs, expected = best_time(lambda own=scores: by_scikit_learn(table, own))
        shared = pl.col("metric").is_in(["balanced_accuracy", "kappa", "auc"])
        assert_allclose(
            result.tables["metrics"].filter(shared, attribute="group")["estimate"], expected
        )
        report(work, ours, "scikit-learn, no intervals", theirs, 3)
