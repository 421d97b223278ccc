import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn import metrics as fair
from helpers import AUDIT, people, row
from scipy.stats import fisher_exact
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from healthparity import InputError, audit_classifier

ORACLES = {
    "prevalence": lambda y, d: np.mean(y),
    "selection_rate": fair.selection_rate,
    "sensitivity": fair.true_positive_rate,
    "specificity": fair.true_negative_rate,
    "ppv": sk.precision_score,
    "npv": lambda y, d: sk.precision_score(y, d, pos_label=0),
    "accuracy": sk.accuracy_score,
    "f1": sk.f1_score,
    "mcc": sk.matthews_corrcoef,
}


@pytest.mark.parametrize("seed", range(5))
def test_estimates_agree_with_scikit_learn_and_fairlearn(seed):
    table = people(seed, decimals=1)
    result = audit_classifier(table, **AUDIT)
    y, decided = table["sick"].to_numpy(), (table["risk"] >= 0.3).cast(int).to_numpy()
    expected = fair.MetricFrame(
        metrics=ORACLES, y_true=y, y_pred=decided, sensitive_features=table["site"].to_list()
    )
    for metric in ORACLES:
        assert row(result, group="all", metric=metric)["estimate"] == pytest.approx(
            expected.overall[metric]
        )
        for site in "ABC":
            assert row(result, group=site, metric=metric)["estimate"] == pytest.approx(
                expected.by_group[metric][site]
            )
    for (site,), part in table.group_by("site"):
        area = sk.roc_auc_score(part["sick"], part["risk"])
        assert row(result, group=site, metric="auc")["estimate"] == pytest.approx(area)


def test_figures_of_the_nhanes_scores(data):
    result = audit_classifier(
        data / "patients/nhanes_copd_scores.csv",
        outcome="copd",
        score="risk",
        threshold=0.19,
        group=["sex", "race_ethnicity"],
    )
    figures = [
        ("Mexican American", "sensitivity", 0.5185),
        ("White", "sensitivity", 0.7495),
        ("female", "auc", 0.8453),
        ("male", "auc", 0.8255),
    ]
    for group, metric, value in figures:
        assert row(result, group=group, metric=metric)["estimate"] == pytest.approx(value, abs=5e-5)
    assert "52% of cases for the Mexican American group and 75% for the White" in result.summary
    assert result.findings[0].parts["cause"] == "base-rate"
    assert "23 points fewer (95% interval 13 to 33)" in result.findings[0]


def test_auc_and_delong_variance_are_those_of_proc(data):
    result = audit_classifier(
        data / "patients/asah.csv", outcome="outcome", positive="Poor", score="ndka", group="gender"
    )
    area = row(result, group="all", metric="auc")
    assert area["estimate"] == pytest.approx(0.611957994579946, rel=1e-12)
    assert area["se"] ** 2 == pytest.approx(0.0031908105493913, rel=1e-12)
    assert set(result.tables["metrics"]["metric"]) == {"prevalence", "auc", "average_precision"}
    assert any("no threshold" in finding for finding in result.findings)


def two_groups(hits, sizes, **options):
    """Cases only matter here; each group also gets 2,000 non-cases, all cleared."""
    frames = [
        pl.DataFrame({"y": [1] * n + [0] * 2000, "d": [1] * k + [0] * (n - k + 2000), "g": name})
        for k, n, name in zip(hits, sizes, "abcd", strict=False)
    ]
    return audit_classifier(
        pl.concat(frames),
        outcome="y",
        prediction="d",
        group="g",
        reference="g=a",
        criterion="equal-opportunity",
        **options,
    )


@pytest.mark.parametrize(
    ("hits", "sizes"),
    [
        ((150, 12), (200, 30)),
        ((40, 11), (40, 11)),
        ((900, 0), (3000, 15)),
        ((7000, 7300), (10000, 10000)),
    ],
)
def test_a_rate_gap_has_newcombes_interval_and_fishers_test(hits, sizes):
    result = two_groups(hits, sizes)
    gap = row(result, "gaps", metric="sensitivity")
    own = row(result, group="b", metric="sensitivity")
    counts = (hits[1], sizes[1], hits[0], sizes[0])
    assert (own["low"], own["high"]) == pytest.approx(
        proportion_confint(*counts[:2], method="wilson"), abs=1e-12
    )
    assert (gap["low"], gap["high"]) == pytest.approx(
        confint_proportions_2indep(*counts, method="newcomb"), abs=1e-12
    )
    cells = [[hits[1], sizes[1] - hits[1]], [hits[0], sizes[0] - hits[0]]]
    tails = [fisher_exact(cells, alternative=side).pvalue for side in ("less", "greater")]
    assert gap["p"] == pytest.approx(min(1, 2 * min(tails)), rel=1e-8)
    assert gap["p_margin"] >= gap["p"]
    if gap["p"] < gap["p_margin"] < 1:
        touching = confint_proportions_2indep(*counts, method="newcomb", alpha=gap["p_margin"])
        assert min(map(abs, touching)) == pytest.approx(0.05, abs=1e-8)


@pytest.mark.parametrize(
    ("hits", "sizes", "verdict"),
    [
        ((750, 500), (1000, 1000), "exceeds"),
        ((750, 750), (1000, 1000), "within"),
        ((750, 690), (1000, 1000), "differs"),
        ((75, 72), (100, 100), "inconclusive"),
        ((1000, 0), (1000, 9), "exceeds"),
        ((1000, 9), (1000, 9), "inconclusive"),
        ((75000, 74000), (100000, 100000), "within"),
    ],
)
def test_the_four_verdicts(hits, sizes, verdict):
    assert row(two_groups(hits, sizes), "gaps", metric="sensitivity")["verdict"] == verdict


def test_holm_runs_over_every_judged_gap():
    gaps = audit_classifier(people(), **AUDIT | {"group": ["site", "sex"]}).tables["gaps"]
    judged = gaps.drop_nulls("verdict")
    assert set(judged["metric"]) == {"sensitivity", "specificity", "auc", "observed_expected"}
    for raw, adjusted in (("p", "p_adjusted"), ("p_margin", "p_margin_adjusted")):
        assert judged[adjusted].to_numpy() == pytest.approx(
            multipletests(judged[raw], method="holm")[1]
        )


@pytest.mark.parametrize(
    ("criterion", "metric"),
    [
        ("demographic-parity", "selection_rate"),
        ("equal-opportunity", "sensitivity"),
        ("predictive-parity", "ppv"),
        ("calibration", "observed_expected"),
    ],
)
def test_a_criterion_picks_the_judged_gaps(criterion, metric):
    gaps = audit_classifier(people(), **AUDIT, criterion=criterion).tables["gaps"]
    assert set(gaps.drop_nulls("verdict")["metric"]) == {metric, "auc"}


def test_an_auc_gap_has_the_floored_delong_variance():
    table = pl.concat([people(1, 900, "A"), people(2, 60, "B")])
    spreads, gradients = {}, {}
    for (site,), part in table.group_by("site"):
        cases, others = (part.filter(sick=y)["risk"].to_numpy() for y in (1, 0))
        wins = (cases[:, None] > others) + (cases[:, None] == others) / 2
        spreads[site] = (
            np.array([wins.mean(1).var(ddof=1), wins.mean(0).var(ddof=1)]),
            np.array(wins.shape),
        )
        area, gradients[site] = wins.mean(), {}
        seen = np.concatenate([(x - area) / len(x) for x in (wins.mean(0), wins.mean(1))])
        for sign, room in ((-1, area), (1, 1 - area)):
            influence = np.append(sign * seen, room / min(wins.shape))
            gradients[site][sign] = (influence**3).sum() / (influence**2).sum()
    (a, of_a), (b, of_b) = spreads["A"], spreads["B"]
    se = np.sqrt(max((b / of_b).sum(), (a / of_b).sum()) + (a / of_a).sum())
    gap = row(audit_classifier(table, **AUDIT), "gaps", metric="auc")
    # Each limit is at the d for which d^2 = z^2 (variance + gradient * d).
    for sign, limit in ((-1, gap["low"]), (1, gap["high"])):
        d = sign * (limit - gap["estimate"])
        gradient = max(gradients["B"][sign], gradients["A"][-sign], 0)
        assert d == pytest.approx(1.959963984540054 * np.sqrt(se**2 + gradient * d))


def test_a_perfect_split_of_few_people_is_not_certain():
    y = [0] * 10 + [1] * 10
    result = audit_classifier(
        outcome=y * 2, score=list(range(20)) * 2, group=["a"] * 20 + ["b"] * 20
    )
    assert row(result, group="a", metric="auc")["low"] < 0.9
    assert row(result, "gaps", metric="auc")["verdict"] == "inconclusive"


def test_undefined_is_not_zero_and_small_groups_are_withheld():
    healthy = people(1, 30, "H").with_columns(sick=pl.lit(0, pl.Int64))
    result = audit_classifier(pl.concat([people(), healthy, people(2, 9, "T")]), **AUDIT)
    sensitivity = row(result, group="H", metric="sensitivity")
    assert (sensitivity["estimate"], sensitivity["note"]) == (None, "undefined: no cases")
    for table in ("metrics", "gaps"):
        tiny = (
            result.tables[table]
            .filter(group="T")
            .select(pl.selectors.numeric())
            .drop("margin_low", "margin_high", strict=False)
        )
        assert len(tiny) and all(column.null_count() == len(tiny) for column in tiny)
    assert result.tables["roc"].filter(group="T").is_empty()


def test_every_row_is_accounted_for():
    index = pl.int_range(pl.len())
    table = people().with_columns(
        sick=pl.when(index % 10 > 0).then("sick"),
        risk=pl.when(index % 15 > 0).then("risk"),
        site=pl.when(index % 7 > 0).then("site"),
    )
    result = audit_classifier(table, **AUDIT)
    reasons = result.tables["excluded"].filter(attribute="overall")
    assert reasons.select("reason", "count").rows() == [
        ("missing outcome", 60),
        ("missing score", 20),
    ]
    for site, read in table["site"].fill_null("(missing)").value_counts().rows():
        dropped = result.tables["excluded"].filter(group=site)["count"].sum()
        assert row(result, group=site, metric="prevalence")["n"] + dropped == read


def test_intersections_cuts_and_references():
    table = people()
    result = audit_classifier(
        table,
        **AUDIT | {"group": ["site+sex", "age:40,65", "age:q4"]},
        reference=["site+sex=b+Male"],
    )
    expected = {
        "A + female": table.filter(site="A", sex="female"),
        "40 to under 65": table.filter(pl.col("age").is_between(40, 64)),
        "Q1": table.filter(pl.col("age") < np.quantile(table["age"], 0.25)),
    }
    for group, part in expected.items():
        assert row(result, group=group, metric="prevalence")["n"] == len(part)
    assert set(result.tables["gaps"].filter(attribute="site+sex")["reference"]) == {"B + male"}


def test_a_score_is_never_flipped_unless_asked():
    table = people().with_columns(low=1 - pl.col("risk"))
    wrong = audit_classifier(table, **AUDIT | {"score": "low"})
    assert "was not flipped" in wrong.findings[0]
    told = audit_classifier(
        table.with_columns(low=-pl.col("risk")),
        **AUDIT | {"score": "low", "threshold": -0.3},
        lower_is_positive=True,
    )
    plain = audit_classifier(table, **AUDIT, probability=False)
    assert told.tables["metrics"].drop("model").equals(plain.tables["metrics"].drop("model"))


def test_frames_and_arrays_give_one_result():
    table = people()
    expected = audit_classifier(table, **AUDIT).tables["metrics"]
    frame = table.to_pandas()
    for source in (
        frame,
        frame.convert_dtypes(),
        frame.astype({"site": "category"}),
        table.to_arrow(),
        table.lazy(),
        table.to_dict(),
    ):
        assert audit_classifier(source, **AUDIT).tables["metrics"].equals(expected)
    arrays = audit_classifier(
        outcome=table["sick"].to_numpy(),
        score=frame["risk"],
        threshold=0.3,
        group={"site": table["site"].to_list()},
    )
    assert arrays.tables["metrics"].equals(expected)
    assert sorted(arrays.record.unsaved) == ["group", "outcome", "score"]


def test_pandas_columns_with_different_indexes_are_refused():
    frame = people().to_pandas()
    with pytest.raises(InputError, match="different indexes"):
        audit_classifier(
            outcome=frame["sick"], score=frame["risk"].sort_values(), group=frame["site"]
        )
    with pytest.raises(InputError, match="different indexes"):
        audit_classifier(
            frame,
            outcome="sick",
            score=pd.Series(frame["risk"].to_numpy(), frame.index + 1),
            group="site",
        )


def test_decisions_are_read_in_the_outcomes_coding_or_plainly():
    table = people().with_columns(label=2 - pl.col("sick"), plain=(pl.col("risk") >= 0.3).cast(int))
    table = table.with_columns(
        alike=2 - pl.col("plain"), words=pl.col("plain").replace_strict({1: "refer", 0: "clear"})
    )
    expected = row(audit_classifier(table, **AUDIT), group="A", metric="sensitivity")["estimate"]
    options = {"outcome": "label", "positive": 1, "group": "site"}
    for more in (
        {"prediction": "plain"},
        {"prediction": "alike"},
        {"prediction": "words", "predicted_positive": "refer"},
    ):
        assert (
            row(audit_classifier(table, **options, **more), group="A", metric="sensitivity")[
                "estimate"
            ]
            == expected
        )
    with pytest.raises(InputError, match="--predicted-positive"):
        audit_classifier(table, **options, prediction="words")


def test_curves_match_scikit_learn_and_hold_ten_people_a_step():
    table = people(decimals=6)
    curve = audit_classifier(table, **AUDIT).tables["roc"].filter(group="A")
    part = table.filter(site="A")
    assert (curve["selection_rate"].diff().drop_nulls() * len(part)).round().min() >= 10
    assert 0.3 in curve["threshold"]
    for threshold, sensitivity in (
        curve.drop_nulls("threshold").select("threshold", "sensitivity").rows()
    ):
        assert sensitivity == pytest.approx(
            sk.recall_score(part["sick"], part["risk"] >= threshold)
        )


def test_a_group_that_is_wholly_excluded_is_named():
    table = people().with_columns(risk=pl.when(pl.col("site") != "B").then("risk"))
    assert "Nothing can be said of site B" in audit_classifier(table, **AUDIT).findings[0]
    with pytest.raises(InputError, match="missing score"):
        audit_classifier(table, **AUDIT, reference="site=B")


@pytest.mark.parametrize(("models", "pairs"), [(6, 15), (7, 6)])
def test_many_models_are_each_compared_with_the_first(models, pairs):
    scores = {f"m{i}": pl.col("risk") ** (1 + i / 10) for i in range(models)}
    result = audit_classifier(people().with_columns(**scores), **AUDIT | {"score": list(scores)})
    assert result.tables["comparisons"].n_unique(["model", "against"]) == pairs


@pytest.mark.parametrize(
    ("found", "alarms", "told"), [(400, 40, "misses 90% of cases"), (4000, 3400, "flags 85% of")]
)
def test_a_model_that_serves_every_group_badly_is_not_plainly_clear(found, alarms, told):
    place = np.arange(16_000) % 8000
    flagged = (place < found) | (place >= 8000 - alarms)
    result = audit_classifier(
        outcome=place < 4000, prediction=flagged, group=np.repeat(["A", "B"], 8000)
    )
    assert result.summary.startswith("Clear on what was judged, with a warning.")
    assert told in result.summary


def test_the_few_who_are_left_of_a_group_are_not_counted():
    place = np.arange(3000)
    group = np.where(place < 60, "C", np.where(place % 2, "A", "B"))
    score = np.where((place >= 6) & (place < 60), np.nan, 2.0 * (place % 3 == 0))
    result = audit_classifier(outcome=place % 3 == 0, score=score, threshold=1, group=group)
    (lost,) = (one for one in result.findings if one.code == "group-lost")
    assert "the few left" in lost
