"""With a model that is fair by construction, verdicts are rare and intervals cover the truth."""

from collections import Counter

import numpy as np
import pytest
from helpers import at_most_about
from scipy.integrate import quad
from scipy.stats import norm

from healthparity import audit_classifier


def truths(prevalence, shift, threshold):
    sensitivity, specificity = norm.sf(threshold - shift), norm.cdf(threshold)
    tp, fn = prevalence * sensitivity, prevalence * (1 - sensitivity)
    tn, fp = (1 - prevalence) * specificity, (1 - prevalence) * (1 - specificity)

    def precision_of_a_case(score):
        found, alarms = prevalence * norm.sf(score - shift), (1 - prevalence) * norm.sf(score)
        return norm.pdf(score - shift) * found / (found + alarms)

    return {
        "prevalence": prevalence,
        "selection_rate": tp + fp,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": tp / (tp + fp),
        "npv": tn / (tn + fn),
        "accuracy": tp + tn,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        "lr_positive": sensitivity / (1 - specificity),
        "lr_negative": (1 - sensitivity) / specificity,
        "average_precision": quad(precision_of_a_case, -8, 12)[0],
        "auc": norm.cdf(shift / np.sqrt(2)),
    }


@pytest.mark.parametrize(
    ("sizes", "prevalence", "shift", "reference"),
    [
        ([2000, 20], 0.5, 1.5, ()),
        ([2000, 40], 0.4, 2.5, "group=1"),
        ([2000, 500, 100, 60, 40], 0.3, 1.2, ()),
        ([2000] + [30] * 9, 0.5, 2.3, ()),
        ([200] * 10, 0.1, 1.0, ()),
    ],
)
@pytest.mark.long
def test_false_alarms_and_coverage(sizes, prevalence, shift, reference):
    random, runs, alarms = np.random.default_rng(1), 300, 0
    group, truth = np.repeat(np.arange(len(sizes)), sizes), truths(prevalence, shift, shift / 2)
    covered, tried = Counter(), Counter()
    for _ in range(runs):
        y = random.random(len(group)) < prevalence
        score = random.normal(shift * y)
        result = audit_classifier(
            outcome=y, score=score, threshold=shift / 2, group=group, reference=reference
        )
        gaps = result.tables["gaps"]
        alarms += gaps["verdict"].is_in(["exceeds", "differs"]).any()
        for gap in gaps.filter(gaps["note"].is_null()).to_dicts():
            tried["gap", gap["metric"]] += 1
            covered["gap", gap["metric"]] += (
                gap["low"] <= (gap["measure"] == "ratio") <= gap["high"]
            )
        cases = np.bincount(group, y)
        enough = [str(g) for g, n in enumerate(sizes) if 10 <= cases[g] <= n - 10]
        for one in result.tables["metrics"].drop_nulls("low").to_dicts():
            if one["group"] in enough and one["n"] >= 10:
                tried[one["metric"]] += 1
                covered[one["metric"]] += one["low"] <= truth[one["metric"]] <= one["high"]
    assert at_most_about(alarms, runs)
    assert len(tried) == 26
    assert {key: covered[key] / n for key, n in tried.items() if covered[key] < 0.9 * n} == {}
