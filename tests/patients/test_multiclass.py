"""`audit multiclass`: its figures against scikit-learn, statsmodels and R, and its conclusions."""

from importlib.resources import files

import numpy as np
import polars as pl
import pytest
from helpers import gate, row
from sklearn import metrics
from statsmodels.stats.inter_rater import cohens_kappa

import healthparity as hp
from healthparity.cli import main

GRADES = ["mild", "moderate", "severe"]
AUDIT = {"outcome": "grade", "prediction": "said", "order": GRADES, "group": "site"}
SCORES = {name: f"p_{name}" for name in GRADES}
FAIR = np.array([[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]])


def exactly(**sites):
    """Each site is its numbers in each grade, and the share of each that is called each."""
    cells = [
        (site, GRADES[i], GRADES[j], round(sizes[i] * shares[i][j]))
        for site, (sizes, shares) in sites.items()
        for i, j in np.ndindex(3, 3)
    ]
    table = pl.DataFrame(cells, ["site", "grade", "said", "n"], orient="row")
    return table[np.repeat(np.arange(len(table)), table["n"])].drop("n")


def scored(seed, n=240):
    """Scores in twentieths that add up to 1, with many ties."""
    random = np.random.default_rng(seed)
    truth = random.choice(3, n, p=[0.5, 0.3, 0.2])
    risks = random.multinomial(20, (np.eye(3)[truth] / 2 + 1) / 3.5) / 20
    said = (risks + random.normal(0, 0.05, (n, 3))).argmax(axis=1)
    return pl.DataFrame(
        {
            "grade": np.array(GRADES)[truth],
            "said": np.array(GRADES)[said],
            "site": random.choice(["A", "B"], n),
            "w": random.integers(1, 4, n),
            "clinic": random.integers(0, 30, n),
        }
        | dict(zip(SCORES.values(), risks.T, strict=True))
    )


def figure(result, metric, group, of=None, table="metrics"):
    rows = result.tables[table].filter(pl.col("class").eq_missing(of), metric=metric, group=group)
    (found,) = rows.to_dicts()
    return found


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(("seed", "weight"), [(0, None), (1, "w")])
def test_estimates_are_those_of_scikit_learn(seed, weight):
    table = scored(seed)
    result = hp.audit_multiclass(table, **AUDIT, score=SCORES, weight=weight)
    for site in "AB":
        own = table.filter(site=site)
        own = own[np.repeat(np.arange(len(own)), own["w"])] if weight else own
        truth, said = own["grade"].to_numpy(), own["said"].to_numpy()  # These sort as they rank.
        expected = {
            "accuracy": metrics.accuracy_score(truth, said),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
            "kappa": metrics.cohen_kappa_score(truth, said, weights="quadratic"),
            "auc": metrics.roc_auc_score(truth, own[list(SCORES.values())], multi_class="ovo"),
            "under_triage": np.mean(said < truth),
            "over_triage": np.mean(said > truth),
            "balanced_under_triage": np.mean([np.mean(said[truth == g] < g) for g in GRADES[1:]]),
        }
        assert {m: figure(result, m, site)["estimate"] for m in expected} == pytest.approx(expected)
        each = metrics.multilabel_confusion_matrix(truth, said).reshape(3, 4)
        for grade, (tn, fp, fn, tp) in zip(GRADES, each, strict=True):
            names = ("sensitivity", "specificity", "ppv", "npv", "prevalence", "selection_rate")
            rates = [tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)]
            assert [figure(result, m, site, grade)["estimate"] for m in names] == pytest.approx(
                [*rates, (tp + fn) / len(own), (tp + fp) / len(own)]
            )
        shares = result.tables["confusion"].filter(group=site)["share"].to_list()
        square = metrics.confusion_matrix(truth, said, normalize="true")
        assert shares == pytest.approx(square.ravel())


@pytest.mark.parametrize("graded", [True, False])
def test_kappa_and_its_error_on_real_grades_are_those_of_statsmodels(data, graded):
    # The grade on admission, of which 5 is the worst, against the outcome, of which 1 is.
    table = pl.read_csv(data / "patients/asah.csv").with_columns(said=6 - pl.col("wfns"))
    result = hp.audit_multiclass(
        table.with_columns(pl.col("said").replace(2, 3)) if not graded else table,
        outcome="gos6",
        prediction="said",
        order="5,4,3,2,1" if graded else (),
        group="gender",
    )
    for (sex,), own in table.group_by("gender"):
        said = own["said"] if graded else own["said"].replace(2, 3)
        square = metrics.confusion_matrix(own["gos6"], said, labels=[1, 2, 3, 4, 5])
        expected = cohens_kappa(square, wt="quadratic" if graded else None)
        found = figure(result, "kappa", sex)
        assert (found["estimate"], found["se"]) == pytest.approx(
            (expected.kappa, expected.std_kappa)
        )
        assert figure(result, "balanced_accuracy", sex)["estimate"] == pytest.approx(
            metrics.recall_score(own["gos6"], said, labels=[1, 3, 4, 5], average="macro")
        )


def test_errors_under_a_design_are_those_of_r_survey(r, tmp_path):
    table = scored(2).with_columns(stratum=pl.col("clinic") % 3)
    table.write_csv(path := tmp_path / "grades.csv")
    result = hp.audit_multiclass(
        table, **AUDIT, score=SCORES, weight="w", cluster="clinic", strata="stratum"
    )
    # Each measure is written as a plain function of the weights, and linearised numerically.
    expected = r(f"""
        suppressMessages(library(survey)); d <- read.csv("{path.as_posix()}")
        y <- as.integer(factor(d$grade)); s <- as.integer(factor(d$said)); b <- d$site == "B"
        pairs <- which(diag(3) == 0, arr.ind = TRUE); p <- d[c("p_mild", "p_moderate", "p_severe")]
        wins <- lapply(1:6, function(k) {{
            i <- pairs[k, 1]; (sign(outer(p[y == i, i], p[y == pairs[k, 2], i], "-")) + 1) / 2 }})
        f <- function(w) {{
            w <- w * b; t <- tapply(w, list(y, s), sum, default = 0); t <- t / sum(t)
            rows <- t / rowSums(t); cost <- outer(1:3, 1:3, "-")^2
            auc <- sapply(1:6, function(k) {{
                u <- w[y == pairs[k, 1]]; v <- w[y == pairs[k, 2]]
                u %*% wins[[k]] %*% v / sum(u) / sum(v) }})
            c(mean(diag(rows)), sum(rows[lower.tri(rows)]) / 2, mean(auc),
              1 - sum(cost * t) / sum(cost * outer(rowSums(t), colSums(t))), t[2, 2] / sum(t[, 2]))
        }}
        nudge <- diag(nrow(d)) * 1e-4
        influence <- t(apply(nudge, 1, function(h) (f(d$w + h) - f(d$w - h)) / 2e-4))
        design <- svydesign(~clinic, strata = ~stratum, weights = ~w, data = d)
        as.numeric(SE(svytotal(influence, design)))
    """)
    names = ("balanced_accuracy", "balanced_under_triage", "auc", "kappa")
    found = [figure(result, name, "B")["se"] for name in names]
    assert [*found, figure(result, "ppv", "B", "moderate")["se"]] == pytest.approx(expected)


def test_another_mix_of_grades_moves_plain_under_triage_and_no_verdict():
    table = exactly(A=([8000, 2000, 2000], FAIR), B=([2000, 2000, 6000], FAIR))
    result = hp.audit_multiclass(table, **AUDIT, require="within")
    plain = figure(result, "under_triage", "B", table="gaps")
    assert plain["low"] > 0.05 and plain["verdict"] is None
    assert result.decision == "clear" and result.passed


def test_a_planted_gap_is_named_with_where_its_cases_went_in_its_own_level():
    worse = [*FAIR[:2], [0.25, 0.15, 0.6]]
    other = [*FAIR[:2], [0.0, 0.2, 0.8]]
    wards = {"x": (other, worse), "y": (FAIR, FAIR)}
    table = pl.concat(
        exactly(A=([500] * 3, a), B=([400] * 3, b)).with_columns(ward=pl.lit(ward))
        for ward, (a, b) in wards.items()
    )
    result = hp.audit_multiclass(table, **AUDIT, by="ward", require="no-excess")
    assert result.passed is False and result.title.endswith("severe is the most severe")
    assert 'Where ward is x, in class "severe", by site, the model finds 60%' in result.summary
    assert 'for B are most often called "mild", which is under-triage' in result.summary
    backwards = hp.audit_multiclass(table, **{**AUDIT, "order": GRADES[::-1]}, by="ward")
    assert "is over-triage" in backwards.summary and "mild is the most severe" in backwards.title


def test_errors_that_only_turn_downwards_are_found():
    down = [FAIR[0], [0.2, 0.8, 0], FAIR[2]]
    result = hp.audit_multiclass(exactly(A=([3000] * 3, FAIR), B=([2000] * 3, down)), **AUDIT)
    assert figure(result, "sensitivity", "B", "moderate", "gaps")["verdict"] == "within"
    assert 'In class "moderate", by site, the model under-triages 20% for B' in result.summary


def test_under_triage_of_the_reference_is_not_hidden_by_over_triage_of_another_group():
    up = [[0.5, 0.45, 0.05], FAIR[1], [0, 0.05, 0.95]]
    result = hp.audit_multiclass(exactly(A=([900] * 3, FAIR), B=([800] * 3, up)), **AUDIT)
    assert result.summary.startswith('Problem. In class "mild"')
    assert "A gap in under-triage goes against the group with site A" in result.summary
    assert 'for A, 20% of class "severe" are put lower, against 5%' in result.summary


@pytest.mark.parametrize(
    ("shares", "told"),
    [
        ([FAIR[0], [0.8, 0.15, 0.05], FAIR[2]], '80% of the 12,000 cases of "moderate" lower'),
        ([*FAIR[:2], [0.3, 0, 0.7]], '30% of the 12,000 cases of "severe" two or more grades'),
    ],
)
def test_under_triage_that_is_equal_and_common_is_not_plainly_clear(shares, told):
    result = hp.audit_multiclass(exactly(A=([6000] * 3, shares), B=([6000] * 3, shares)), **AUDIT)
    assert result.summary.startswith("Clear on what was judged, with a warning.")
    assert told in result.summary


@pytest.mark.parametrize("severe", [0, 5])
def test_a_rare_class_is_never_cleared_and_leaves_the_rest_to_be_judged(severe):
    table = exactly(A=([3000] * 3, FAIR), B=([3000, 3000, severe], FAIR))
    result = hp.audit_multiclass(table, **AUDIT)
    assert result.decision == "unsettled" and '10 cases of "severe" for site B' in result.summary
    assert figure(result, "balanced_accuracy", "B", table="gaps")["verdict"] is None
    assert (figure(result, "balanced_accuracy", "B")["estimate"] is None) == (severe == 0)
    assert gate(hp.audit_multiclass, table, **AUDIT, require="no-excess") is None
    more = exactly(A=([3000] * 3, FAIR), B=([3000, 3000, severe], FAIR), C=([2900] * 3, FAIR))
    gates = [gate(hp.audit_multiclass, more, **AUDIT, require=x) for x in ("within", "no-excess")]
    assert gates == [False, True]


def test_a_rare_class_that_is_always_missed_fails():
    table = exactly(A=([300] * 3, FAIR), B=([300, 300, 9], [*FAIR[:2], [1, 0, 0]]))
    assert gate(hp.audit_multiclass, table, **AUDIT, require="no-excess") is False


@pytest.mark.parametrize(
    ("shares", "code"),
    [
        ([[1, 0, 0]] * 3, "no-skill"),
        ([[0.5, 0.3, 0.2]] * 3, "no-skill"),
        (FAIR[:, ::-1], "no-skill"),
        ([[1, 0, 0], [0, 1, 0], [0, 0.99, 0.01]], "class-not-found"),
    ],
)
def test_a_useless_model_is_a_problem_and_passes_no_gate(shares, code):
    table = exactly(A=([3000] * 3, shares), B=([3000] * 3, shares))
    result = hp.audit_multiclass(table, **AUDIT)
    assert result.decision == "problem" and code in codes(result)
    assert gate(hp.audit_multiclass, table, **AUDIT, require="no-excess") is None


def test_a_perfect_model_is_clear_only_with_enough_people():
    def audit(n):
        table = exactly(A=([n] * 3, np.eye(3)), B=([n] * 3, np.eye(3)))
        scores = {name: (table["grade"] == name).to_numpy() for name in GRADES}
        return hp.audit_multiclass(table, outcome="grade", score=scores, group="site")

    assert audit(300).decision == "clear" and (few := audit(12)).decision == "unsettled"
    assert set(few.tables["gaps"]["verdict"]) == {"inconclusive", None}
    assert figure(few, "kappa", "B")["low"] < 0.95


def test_losing_one_groups_severe_cases_is_a_doubt():
    table = exactly(A=([3000, 3000, 100], FAIR), B=([3000, 3000, 100], FAIR))
    missed = (pl.col("site") == "B") & (pl.col("grade") == "severe") & (pl.col("said") != "severe")
    result = hp.audit_multiclass(table.with_columns(pl.when(~missed).then("said")), **AUDIT)
    assert result.decision == "problem" and '20% of the cases of "severe" in' in result.summary
    assert row(result, "excluded", attribute="overall")["count"] == 20


def test_a_class_that_is_lost_or_absent_in_every_group_is_told():
    table, severe = exactly(A=([3000] * 3, FAIR), B=([3000] * 3, FAIR)), pl.col("grade") == "severe"
    lost = hp.audit_multiclass(table.with_columns(pl.when(~severe).then("said")), **AUDIT)
    assert lost.decision == "problem" and "class-lost" in codes(lost)
    absent = hp.audit_multiclass(table.filter(~severe), **AUDIT)
    assert "with a warning" in absent.summary and 'no cases of "severe"' in absent.summary


def test_the_highest_score_decides_and_a_tie_goes_to_the_more_severe():
    table = scored(3)
    highest = 2 - table[list(SCORES.values())].to_numpy()[:, ::-1].argmax(axis=1)
    given = hp.audit_multiclass(table, **{**AUDIT, "prediction": np.array(GRADES)[highest]})
    shuffled = [f"{name.upper()}=p_{name}" for name in ("severe", "mild", "moderate")]
    result = hp.audit_multiclass(table, **{**AUDIT, "prediction": ()}, score=shuffled)
    assert result.tables["confusion"]["n"].to_list() == given.tables["confusion"]["n"].to_list()
    assert any("tie for the highest score" in one for one in result.record.assumptions)


def test_spellings_and_codes_of_one_class_match():
    table = scored(4)
    number = {name: i for i, name in enumerate(GRADES)}
    coded = table.with_columns(
        pl.col("grade").replace_strict(number), pl.col("said").replace_strict(number) * 1.0
    )
    worded = table.with_columns(
        pl.col("grade").replace("mild", "None"),
        pl.col("said").replace("mild", "none").str.to_uppercase() + " ",
    )
    expected = hp.audit_multiclass(table, **AUDIT).tables["metrics"]["estimate"]
    for other, order in ((coded, [0.0, 1, "2"]), (worded, "none, Moderate, severe")):
        result = hp.audit_multiclass(other, **{**AUDIT, "order": order})
        assert result.tables["metrics"]["estimate"].equals(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prediction": "site"}, 'holds "A" in row .* no class of "grade"'),
        ({"order": GRADES[:2]}, '--order leaves out "severe"'),
        ({"order": ["mild", "moderate", "sever"]}, 'names "sever", .* leaves out "severe"'),
        ({"order": [*GRADES, "fatal"]}, '"fatal", which is in no outcome'),
        ({"order": [*GRADES, "Mild"]}, '"Mild" twice'),
        ({"score": ["mild=p_mild"]}, '--score leaves out "moderate" and "severe"'),
        ({"score": "p_mild"}, "CLASS=COLUMN"),
        ({"score": SCORES, "prediction": ["said", "grade"]}, "whose the scores are"),
        ({"prediction": ()}, "no model"),
        ({"outcome": "clinic", "order": ()}, "from 2 to 20 classes"),
        ({"outcome": ["mild"] * 240}, "from 2 to 20 classes"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(hp.InputError, match=message):
        hp.audit_multiclass(scored(0), **{**AUDIT, **options})


def test_floors_the_card_and_saving_and_no_small_group_in_any_table(tmp_path):
    sites = {"A": ([400] * 3, FAIR), "B": ([300] * 3, [*FAIR[:2], [0.2, 0.2, 0.6]])}
    few = {name: ([2] * 3, np.eye(3)) for name in "CD"}
    exactly(**sites, **few).write_csv(path := tmp_path / "grades.csv")
    context = files("healthparity.workflows") / "data/diabetes_context.toml"
    flags = "--outcome grade --prediction said --order mild,moderate,severe --group site"
    flags += " --floor under_triage=0.3 --require no-excess"
    paths = [str(path), "--context", str(context), "--out", str(out := tmp_path / "out")]
    assert main(["audit", "multiclass", *paths, *flags.split()]) == 1
    result = hp.load_result(out)
    below = result.tables["floors"].filter(verdict="below")
    assert below.select("group", "class").rows() == [("B", "severe")]
    assert set(result.tables["confusion"]["group"]) == {"all", "A", "B"}
    assert "Sensitivity in class severe" in (out / "report.html").read_text("utf-8")
    assert "severe is the most severe" in (out / "model_card.html").read_text("utf-8")
    again = hp.run(out / "settings.toml")
    assert again.summary == result.summary
    assert again.tables["confusion"].equals(result.tables["confusion"])


def test_under_triage_that_is_as_common_and_goes_further_fails():
    near, far = ([*FAIR[:2], severe] for severe in ([0, 0.2, 0.8], [0.15, 0.05, 0.8]))
    result = hp.audit_multiclass(exactly(A=([3000] * 3, near), B=([2000] * 3, far)), **AUDIT)
    gap = figure(result, "far_under_triage", "B", "severe", "gaps")
    assert (gap["estimate"], gap["verdict"]) == (pytest.approx(0.15), "exceeds")
    assert "A gap in under-triage goes against" in result.summary


def test_over_triage_that_is_as_common_and_goes_further_fails():
    near, far = ([mild, *FAIR[1:]] for mild in ([0.8, 0.2, 0], [0.8, 0.05, 0.15]))
    result = hp.audit_multiclass(exactly(A=([3000] * 3, near), B=([2000] * 3, far)), **AUDIT)
    gap = figure(result, "far_over_triage", "B", "mild", "gaps")
    assert (gap["estimate"], gap["verdict"]) == (pytest.approx(0.15), "exceeds")
    assert result.decision == "problem" and "over-triages by two grades" in result.summary


def test_missing_most_of_the_most_severe_grade_in_everyone_is_not_plainly_clear():
    poor = ([3000] * 3, [*FAIR[:2], [0.05, 0.75, 0.2]])
    summary = hp.audit_multiclass(exactly(A=poor, B=poor), **AUDIT).summary
    assert (
        "with a warning" in summary and 'puts 80% of the 6,000 cases of "severe" lower' in summary
    )


def test_each_grade_that_is_often_under_triaged_is_told_and_the_worst_first():
    shares = [FAIR[0], [0.9, 0.1, 0], [0.13, 0, 0.87]]
    result = hp.audit_multiclass(exactly(A=([6000] * 3, shares), B=([6000] * 3, shares)), **AUDIT)
    told = [one.parts["class"] for one in result.findings if one.code == "often-under-triaged"]
    assert told == ["moderate", "severe"]
