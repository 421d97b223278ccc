import numpy as np
import polars as pl
import pytest
from helpers import gate, row
from sklearn.metrics import recall_score

from healthparity import InputError, audit_regression, load_result

PLAIN = {"outcome": "sao2", "prediction": "spo2", "group": "skin", "reference": "skin=Light"}
DEVICE = PLAIN | {"threshold": 88, "lower_is_positive": True}
LIMITS = ("agreement_low", "agreement_high")


def readings(seed=0, patients=1500, fault=0.0, shallow=False):
    """Three a patient. In Dark skin, `fault` is added at low saturations only."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), 3)
    dark = patient % 3 == 0
    true = 100 - random.gamma(3, 2.6, len(patient))
    true = np.where(dark & shallow & (true < 88), 88 - (88 - true) * random.random(len(true)), true)
    error = random.normal(0, 1.4, patients)[patient] + random.normal(0, 1.4, len(patient))
    return pl.DataFrame(
        {
            "patient_id": patient,
            "skin": np.where(dark, "Dark", "Light"),
            "sao2": true.round(1),
            "spo2": (true + error + fault * dark * (true < 90)).round(),
            "site": np.where(patient % 2, "north", "south"),
            "w": random.lognormal(0, 0.5, patients)[patient],
        }
    )


def limits(result, group, of="estimate"):
    return [row(result, group=group, metric=name)[of] for name in LIMITS]


def bland_altman_2007(errors, patients):
    """From a one-way analysis of variance, for a true value that varies."""
    own = [errors[patients == one] for one in np.unique(patients)]
    m, k, n = np.array([len(one) for one in own]), len(own), len(errors)
    within = sum(((one - one.mean()) ** 2).sum() for one in own) / (n - k)
    between = sum(len(one) * (one.mean() - errors.mean()) ** 2 for one in own) / (k - 1)
    deviation = np.sqrt(within + (between - within) * (k - 1) * n / (n**2 - (m**2).sum()))
    return errors.mean() + np.array([-1.96, 1.96]) * deviation


def test_limits_on_real_oximetry(data):
    table = pl.read_csv(data / "patients/oximetry.csv").with_columns(ward=pl.lit("one"))
    columns = {"outcome": "co_oximetry", "prediction": "pulse_oximetry", "group": "ward"}
    rows = audit_regression(table, **columns)
    assert row(rows, group="all", metric="bias")["estimate"] == pytest.approx(-2.477, abs=5e-4)
    assert limits(rows, "all") == pytest.approx([-14.58, 9.63], abs=5e-3)
    children = audit_regression(table, **columns, cluster="child")
    errors = (table["pulse_oximetry"] - table["co_oximetry"]).to_numpy()
    expected = bland_altman_2007(errors, table["child"].to_numpy())
    assert limits(children, "all") == pytest.approx(expected, abs=5e-3)


def test_limits_with_equal_repeats_are_bland_and_altmans():
    table = readings(patients=45)
    errors = (table["spo2"] - table["sao2"]).to_numpy()
    expected = bland_altman_2007(errors, table["patient_id"].to_numpy())
    assert limits(audit_regression(table, **PLAIN), "all") == pytest.approx(expected)


def test_limits_and_their_errors_agree_with_survey(r, tmp_path):
    (table := readings(fault=2)).write_csv(tmp_path / "d.csv")
    result = audit_regression(table, **PLAIN, weight="w")
    expected = r(f"""
        library(survey); d <- read.csv("{tmp_path / "d.csv"}"); d$e <- d$spo2 - d$sao2; d$q <- d$e^2
        m <- svymean(~e + q, subset(svydesign(~patient_id, weights=~w, data=d), skin == "Dark"))
        v <- SE(m)[[1]]^2
        ends <- svycontrast(m, list(
            bquote(e - 1.96 * sqrt(q - e^2 + .(v))), bquote(e + 1.96 * sqrt(q - e^2 + .(v)))
        ))
        unname(c(coef(ends), SE(ends)))
    """)
    assert [*limits(result, "Dark"), *limits(result, "Dark", "se")] == pytest.approx(expected)


def test_limits_are_not_compared_and_take_floors():
    result = audit_regression(readings(), **PLAIN, floor=["agreement_high=3", "agreement_low=-5"])
    assert set(result.tables["gaps"]["metric"]) == {"mae", "rmse", "bias"}
    verdicts = result.tables["floors"].select("metric", "verdict").unique().rows()
    assert set(verdicts) == {("agreement_high", "below"), ("agreement_low", "meets")}


@pytest.mark.parametrize(("sign", "cut"), [(1, None), (1, 91), (-1, 91)])
def test_rates_agree_with_scikit_learn_and_a_value_on_the_cut_counts(sign, cut):
    table = readings(fault=2).with_columns(pl.col("sao2").round())
    result = audit_regression(
        table.with_columns(pl.col("sao2", "spo2") * sign),
        **PLAIN,
        threshold=sign * 88,
        device_threshold=cut and sign * cut,
        lower_is_positive=sign > 0,
        weight="w",
    )
    dark = table.filter(skin="Dark")
    event, shown = dark["sao2"] <= 88, dark["spo2"] <= (cut or 88)
    for name, label in (("sensitivity", True), ("specificity", False)):
        expected = recall_score(event, shown, pos_label=label, sample_weight=dark["w"])
        assert row(result, group="Dark", metric=name)["estimate"] == pytest.approx(expected)


def test_a_fault_at_low_saturations_is_found_and_told_first(tmp_path):
    table = readings(fault=2)
    result = audit_regression(table, **DEVICE, margin=2, require="no-excess", out=tmp_path / "a")
    events = table.filter(pl.col("sao2") <= 88)
    dark, light = ((events.filter(skin=skin)["spo2"] > 88).mean() for skin in ("Dark", "Light"))
    assert result.summary.startswith(
        f"Problem. By skin, the device hides {dark:.0%} of true events (sao2 at 88 or under) in "
        f"the Dark group against {light:.0%} in the Light group"
    )
    assert "false alarms" in result.summary and "depth alone does not explain" in result.summary
    assert result.passed is False and "reference method" in result.next_steps[0]
    assert row(result, "gaps", metric="sensitivity")["margin_high"] == 0.05
    assert audit_regression(table, **DEVICE, margin=2, rate_margin=0.5).decision != "problem"
    assert audit_regression(table, **PLAIN, margin=2).decision != "problem"
    loaded = load_result(tmp_path / "a")
    assert loaded.summary == result.summary
    assert loaded.tables["agreement"].equals(result.tables["agreement"])
    assert "Bland-Altman" in (tmp_path / "a/report.html").read_text("utf-8")


def test_a_fair_device_is_clear_and_a_floor_still_holds():
    table = readings(patients=20_000)
    assert audit_regression(table, **DEVICE).decision == "clear"
    assert audit_regression(table, **DEVICE, floor="sensitivity=0.95").decision == "problem"


def test_a_gap_from_shallower_events_is_named_as_such():
    result = audit_regression(readings(patients=20_000, shallow=True), **DEVICE)
    assert row(result, "gaps", metric="sensitivity")["verdict"] == "exceeds"
    assert row(result, "depth_gaps")["verdict"] == "within"
    assert "may come from how deep" in result.summary


def test_deeper_events_do_not_cover_a_fault():
    table = readings(patients=20_000, fault=1)
    deeper = 6 * ((pl.col("skin") == "Dark") & (pl.col("sao2") <= 88) & (pl.col("w") > 1.1))
    result = audit_regression(table.with_columns(pl.col("sao2", "spo2") - deeper), **DEVICE)
    assert row(result, "gaps", metric="sensitivity")["verdict"] == "within"
    assert "which the plain shares do not show" in result.summary
    assert not result.summary.startswith("Clear.")


@pytest.mark.parametrize(
    "useless", [pl.col("spo2").shuffle(0), pl.col("spo2").clip(89), pl.col("spo2") * 0 + 97]
)
def test_a_useless_device_is_a_problem(useless):
    table = readings().with_columns(useless)
    assert audit_regression(table, **DEVICE).decision == "problem"
    assert not gate(audit_regression, table, **DEVICE, require="no-excess")


def test_a_perfect_device_is_no_problem():
    result = audit_regression(readings().with_columns(spo2="sao2"), **DEVICE)
    assert result.decision != "problem" and "hides 0%" in result.summary
    assert limits(result, "Dark") == [0, 0]


def test_the_level_and_the_device_at_fault_are_named():
    table = readings(patients=6000).with_columns(
        other=pl.when(site="south").then(readings(0, 6000, 3)["spo2"]).otherwise("spo2")
    )
    result = audit_regression(table, **DEVICE | {"prediction": ["spo2", "other"]}, by="site")
    assert result.summary.startswith('Problem. Where site is south, by skin, "other" hides')


def test_a_validation_with_no_groups(tmp_path):
    (tmp_path / "c.toml").write_text('question = "Is oxygen low?"')
    options = DEVICE | {"group": (), "reference": (), "context": tmp_path / "c.toml"}
    result = audit_regression(readings(), **options, out=tmp_path / "a")
    assert result.summary.startswith("Unsettled. Over everyone, the device hides")
    assert "the device hides" in (tmp_path / "a/model_card.html").read_text("utf-8")
    assert set(result.tables["agreement"]["group"]) == {"all"}


def test_a_result_has_one_set_of_bins():
    table = readings(fault=2)
    plain = audit_regression(table, **PLAIN).tables
    binned = plain["binned"].select("n", difference=pl.col("prediction") - pl.col("outcome"))
    assert plain["agreement"].select("n", "difference").equals(binned)
    device = audit_regression(table, **DEVICE).tables
    assert "binned" not in device
    lowest = device["agreement"].filter(group="Dark").row(0, named=True)
    rows = table.filter(skin="Dark").sort("sao2").head(lowest["n"])
    assert lowest["difference"] == pytest.approx((rows["spo2"] - rows["sao2"]).mean())
    assert lowest["mean"] == pytest.approx((rows["spo2"] + rows["sao2"]).mean() / 2)


def test_a_small_group_is_withheld():
    few = pl.when(pl.col("patient_id") < 12).then(pl.format("Rare {}", "site")).otherwise("skin")
    result = audit_regression(readings().with_columns(skin=few), **DEVICE)
    assert set(result.tables["agreement"]["group"]) == {"Dark", "Light"}
    for name in ("metrics", "gaps", "depth_gaps"):
        rare = result.tables[name].filter(group="Rare north")
        assert len(rare) and rare["estimate"].is_null().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 88}, "Are those the events"),
        ({"threshold": 0.88, "lower_is_positive": True}, "No row has"),
        ({"threshold": 0.88}, "Every row has"),
        ({"lower_is_positive": True}, "--lower-is-positive needs"),
        ({"device_threshold": 92}, "--device-threshold needs"),
        ({"threshold": 88, "need": "w"}, "--need"),
    ],
)
def test_unclear_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        audit_regression(readings(patients=100), **PLAIN, **options)


def test_most_rows_can_be_events_if_the_side_is_stated():
    result = audit_regression(readings(), **PLAIN, threshold=88, lower_is_positive=False)
    assert "sao2 at 88 or over" in result.summary


def test_a_bin_holds_ten_patients_and_not_just_ten_readings():
    patient = np.repeat(np.arange(50), 20)
    table = pl.DataFrame({"patient_id": patient, "skin": "Light", "sao2": 80 + patient / 2.5})
    result = audit_regression(table.with_columns(spo2=pl.col("sao2") + 1), **DEVICE)
    assert result.tables["agreement"]["n"].to_list() == [200] * 5


def test_the_summary_names_a_harmed_reference_and_a_device_that_hides_many_events_in_everyone():
    harmed = audit_regression(readings(fault=3), **DEVICE | {"reference": "skin=Dark"})
    assert harmed.summary.startswith("Problem. More true events are hidden in the Dark group")
    high = readings(patients=20_000).with_columns(pl.col("spo2") + 3)
    blind = audit_regression(high, **DEVICE, margin=1)
    assert "with a warning" in blind.summary and "Warning: Over everyone" in blind.summary


def test_a_device_that_reads_far_too_high_for_all_is_said_to():
    table = readings().with_columns(spo2=pl.col("sao2") + 5 + pl.int_range(pl.len()) % 3 - 1)
    result = audit_regression(table, **DEVICE)
    assert result.decision == "problem" and "5.00 too high on average" in result.summary
