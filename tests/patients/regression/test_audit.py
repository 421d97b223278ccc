import numpy as np
import polars as pl
import pytest
from helpers import at_most_about, row
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from healthparity import audit_regression

USUAL = {"outcome": "cost", "prediction": "predicted", "group": "site", "reference": "site=A"}


def costs(seed=0, sizes=(3000, 1000), unmet=0.0):
    """Cost is predicted equally well everywhere. In site B, the same need brings less cost."""
    random = np.random.default_rng(seed)
    site = np.repeat(list("ABCDEF")[: len(sizes)], sizes)
    predicted = random.gamma(3, 100, len(site)) * np.where(site == "B", 0.8, 1)
    return pl.DataFrame(
        {
            "site": site,
            "predicted": predicted,
            "cost": predicted + random.normal(0, 80, len(site)),
            "need": np.sqrt(predicted) / 5 + unmet * (site == "B") + random.normal(size=len(site)),
            "w": random.lognormal(0, 0.5, len(site)),
            "clinic": random.integers(0, 40, len(site)),
        }
    )


def test_errors_agree_with_scikit_learn_and_survey(r, tmp_path):
    (table := costs()).write_csv(tmp_path / "d.csv")
    result = audit_regression(table, **USUAL, weight="w", cluster="clinic")
    part = table.filter(site="B")
    for name, oracle in (("mae", mean_absolute_error), ("rmse", root_mean_squared_error)):
        assert row(result, group="B", metric=name)["estimate"] == pytest.approx(
            oracle(part["cost"], part["predicted"], sample_weight=part["w"])
        )
    expected = r(f"""
        library(survey); d <- read.csv("{tmp_path / "d.csv"}"); d$e <- d$predicted - d$cost
        m <- svymean(~e + abs(e), subset(svydesign(ids=~clinic, weights=~w, data=d), site == "B"))
        unname(c(coef(m)[1], SE(m)))
    """)
    bias, mae = (row(result, group="B", metric=name) for name in ("bias", "mae"))
    assert [bias["estimate"], bias["se"], mae["se"]] == pytest.approx(expected)


def test_a_fair_model_raises_few_false_alarms():
    gaps = [
        audit_regression(costs(seed, (2000, 300, 40, 20, 20)), **USUAL, need="need").tables["gaps"]
        for seed in range(300)
    ]
    assert at_most_about(
        sum(table["verdict"].is_in(["exceeds", "differs"]).any() for table in gaps), 300
    )
    null = pl.when(measure="ratio").then(1).otherwise(0)
    covered = pl.concat(gaps).group_by("metric").agg(null.is_between("low", "high").mean())
    assert len(covered) == 4 and covered.to_series(1).min() >= 0.9


def test_cost_as_a_stand_in_for_need():
    result = audit_regression(costs(sizes=(20_000, 8000), unmet=0.5), **USUAL, need="need")
    need = row(result, "gaps", metric="need")
    assert need["estimate"] == pytest.approx(0.5, abs=0.04) and need["verdict"] == "exceeds"
    assert set(result.tables["gaps"].filter(pl.col("metric") != "need")["verdict"]) == {"within"}
    assert "the group with site B is worse off" in result.findings[0]
    assert result.tables["binned"].drop_nulls("need")["n"].sum() == 28_000


def test_verdicts_do_not_depend_on_the_outcomes_units():
    table = costs().with_columns(pl.col("predicted") + 25 * (pl.col("site") == "B"))
    verdicts = [
        audit_regression(table.with_columns(pl.col("cost", "predicted") * unit), **USUAL).tables[
            "gaps"
        ]["verdict"]
        for unit in (1, 1e-4)
    ]
    assert verdicts[0].equals(verdicts[1])
    assert (
        row(audit_regression(table, **USUAL, margin=10), "gaps", metric="bias")["verdict"]
        == "exceeds"
    )


def test_missing_values_are_counted_and_bins_hold_ten_people():
    table = costs(sizes=(300, 25)).with_columns(
        pl.col("predicted") // 100 * 100, cost=pl.when(pl.int_range(pl.len()) > 4).then("cost")
    )
    result = audit_regression(table, **USUAL)
    assert (
        row(result, "excluded", group="A")["count"] == 5
        and result.tables["binned"]["n"].min() >= 10
    )


def test_rows_with_no_need_still_count_for_the_errors():
    table = costs().with_columns(need=pl.when(pl.col("cost") > 200).then("need"))
    assert (
        audit_regression(table, **USUAL, need="need")
        .tables["metrics"]
        .equals(audit_regression(table, **USUAL).tables["metrics"])
    )
