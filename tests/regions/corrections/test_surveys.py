"""Whether a correction can be believed, on simulated epidemics whose infections are known."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import row
from scipy import stats
from surveyed_world import (
    DAYS,
    REGIONS,
    RIGHT,
    ROUNDS,
    START,
    SURVEY,
    TRUTH,
    WORLD,
    World,
    audit,
    codes,
    corrected,
)

from healthparity import InputError, correct, load_result


def test_the_check_tells_a_right_correction_from_wrong_ones(tmp_path):
    rates = WORLD.infections / WORLD.people[:, None]
    wrong = {
        "low": WORLD.infections * 0.6,
        "high": WORLD.infections * 1.6,
        "shuffled": np.roll(rates, 1, axis=0) * WORLD.people[:, None],
        "one_factor": WORLD.cases * 3,
    }
    methods = [RIGHT, *(WORLD.method(*named) for named in wrong.items()), "survey-anchored"]
    result = correct(**WORLD.options(method=methods, survey=SURVEY, out=tmp_path / "out"))
    assert dict(result.tables["survey_check"]["method", "verdict"].rows()) == {
        "reported": None,
        "right": "supported",
        "survey-anchored": "supported",
        **dict.fromkeys(wrong, "contradicted"),
    }
    # The right level overall hides that remote regions get half their share.
    assert 0.8 < row(result, "survey_check", method="one_factor")["level"] < 1.25
    assert row(result, "survey_groups", method="one_factor", group="Remote")["uneven"]
    assert "right and survey-anchored are supported" in result.summary
    assert load_result(tmp_path / "out").tables["survey_check"].shape[0] == 7
    assert "Do surveys bear it out?" in (tmp_path / "out/report.html").read_text()


def test_the_intervals_hold_the_known_levels():
    missed, worlds = np.zeros(2, dtype=int), 20
    for world in map(World, range(worlds)):
        result = correct(**world.options(method=lambda r: r["cases"], survey=world.survey()))
        remote = row(result, "survey_groups", method="reported", group="Remote")
        missed[0] += not remote["level_low"] < 0.2 < remote["level_high"]
        missed[1] += not remote["relative_low"] < 0.5 < remote["relative_high"]
    assert stats.binom.sf(missed.max() - 1, worlds, 0.05) > 0.01


def test_the_figures_against_scipy_for_states():
    survey = WORLD.survey(sites=WORLD.states)
    found = row(
        correct(**WORLD.options(method=RIGHT, survey=survey)), "survey_check", method="reported"
    )
    people = np.array([WORLD.people[WORLD.states == s].sum() for s in survey["region"]])
    cases = np.array(
        [
            WORLD.cases[WORLD.states == state, : (day - START).days + 1].sum()
            for state, day in survey["region", "date"].rows()
        ]
    )
    shares, prevalence = cases / people, survey["prevalence"].to_numpy()
    rounds = zip(np.split(shares, len(ROUNDS)), np.split(prevalence, len(ROUNDS)), strict=True)
    assert found["level"] == pytest.approx(cases.sum() / (prevalence @ people))
    assert found["log_error"] == pytest.approx(np.abs(np.log(shares / prevalence)).mean())
    assert found["rank_correlation"] == pytest.approx(
        np.mean([stats.spearmanr(*pair).statistic for pair in rounds])
    )


def test_a_code_names_its_state_only_if_the_states_agree():
    survey = WORLD.survey(sites=WORLD.states).with_columns(
        region=(pl.col("region").str.tail(-6).cast(int) + 1).cast(str).str.zfill(2)
    )

    def check(in_each):
        codes = {code: f"{i // in_each + 1:02}{i:03}" for i, code in enumerate(WORLD.codes)}
        counts, regions = (
            table.with_columns(pl.col("region").replace(codes))
            for table in (WORLD.table(WORLD.infections), WORLD.regions)
        )
        options = WORLD.options(counts=counts, regions=regions, survey=survey)
        return correct(method=lambda r: r["cases"], **options).tables["survey_check"]

    assert check(4)["verdict"][1] == "supported"
    with pytest.raises(InputError, match="names none of the regions"):
        check(6)


def test_support_from_surveys_says_what_they_cannot_show():
    early = WORLD.survey((40, 80), WORLD.states, size=20_000)
    result = correct(**WORLD.options(method=RIGHT, survey=early))
    assert "The surveys support right" in result.summary
    assert "cannot check by kind and end on 2001-03-22" in result.summary
    assert "though" not in correct(**WORLD.options(method=RIGHT, survey=SURVEY)).summary


def test_one_small_survey_settles_nothing_and_has_its_own_interval():
    survey = pl.DataFrame(
        {"region": "all", "date": date(2001, 6, 1), "prevalence": 0.06, "low": 0.02, "high": 0.1}
    )
    result = correct(**WORLD.options(method=[RIGHT, "survey-anchored"], survey=survey))
    check = row(result, "survey_check", method="right")
    assert check["level"] > 1.25 and check["verdict"] == "unsettled"
    assert check["level_high"] / check["level"] == pytest.approx(np.exp(0.04 / 0.06))
    assert "survey-unchecked" in codes(result, "note")


@pytest.mark.parametrize("rounds", [ROUNDS, (200,)])
def test_survey_anchored_is_checked_only_on_what_it_did_not_see(rounds):
    survey = WORLD.survey(rounds).filter(pl.col("region") < "R15")
    last = (pl.col("date") == pl.max("date")) & (pl.col("region") == "R01")
    altered = survey.with_columns(pl.col("prevalence", "low", "high") * (1 + 0.9 * last))
    before, after = (
        correct(**WORLD.options(method="survey-anchored", survey=one)) for one in (survey, altered)
    )
    assert not before.tables["corrected"].equals(after.tables["corrected"])
    shares = [one.tables["survey_points"].filter(last)["share"] for one in (before, after)]
    assert len(shares[0]) == 2 and shares[0].equals(shares[1])


def test_one_round_everywhere_leaves_survey_anchored_unchecked():
    result = correct(**WORLD.options(method="survey-anchored", survey=WORLD.survey((200,))))
    assert result.tables["survey_check"]["method"].to_list() == ["reported"]
    assert "the surveys cannot check it" in result.summary


def test_survey_anchored_recovers_the_infections_of_each_group():
    result = correct(**WORLD.options(method="survey-anchored", survey=SURVEY))
    totals = result.tables["corrected"].filter(date=pl.max("date"))["corrected"].to_numpy()
    for own in (WORLD.remote, ~WORLD.remote):
        assert 0.8 < totals[own].sum() / WORLD.infections[own].sum() < 1.25
    assert not codes(result)


@pytest.mark.parametrize("dated", [False, True])
def test_later_data_and_surveys_never_change_a_real_time_forecast(dated):
    def forecasts(survey, **options):
        survey = survey.with_columns(as_of=known) if dated else survey
        return audit(method="survey-anchored", survey=survey, **options).tables["forecasts"]

    known = pl.col("date") + timedelta(70 if dated else 42)
    before = forecasts(SURVEY)
    origin = before["origin"].unique().sort()[1]
    later = known >= origin
    # Some were made before the origin, and not yet published.
    assert len(SURVEY.filter(later, pl.col("date") < origin))
    after = forecasts(
        SURVEY.with_columns(pl.col("prevalence", "low", "high") / (1 + later)),
        counts=WORLD.table(WORLD.cases).with_columns(
            pl.col("cases") * (1 + 2 * (pl.col("date") >= origin))
        ),
    )
    by_then = pl.col("origin") <= origin
    assert after.filter(by_then).equals(before.filter(by_then))
    assert not after.filter(~by_then).equals(before.filter(~by_then))


def test_weekly_counts_are_read_at_the_surveys_own_day():
    weekly = WORLD.table(WORLD.cases).group_by_dynamic("date", every="1w", group_by="region")
    weekly = weekly.agg(pl.sum("cases"))
    levels = [
        correct(**WORLD.options(method="survey-anchored", survey=SURVEY, **options)).tables[
            "survey_check"
        ]["level"]
        for options in ({}, {"counts": weekly, "counts_are": "weekly"})
    ]
    assert levels[1][0] == pytest.approx(levels[0][0], rel=0.005)
    assert 0.8 < levels[1][1] < 1.25


def test_a_survey_from_before_the_counts_gives_the_earlier_infections():
    late = WORLD.table(WORLD.infections).filter(pl.col("date") > START + timedelta(ROUNDS[1]))
    result = correct(**WORLD.options(counts=late, method=lambda r: r["cases"], survey=SURVEY))
    check = row(result, "survey_check", method="reported")
    assert check["level_low"] < 1 < check["level_high"] and check["estimates"] == 3 * REGIONS


def taken_back(values):
    values = values.copy()
    values[:, 200] -= values[:, :200].sum(axis=1) // 4
    return values


@pytest.mark.parametrize(
    ("fault", "values"),
    [
        ("fewer", WORLD.cases * 0.5),
        ("none", WORLD.cases * 0),
        ("over_population", WORLD.infections * 100),
        ("falling", taken_back(WORLD.infections)),
    ],
)
def test_an_implausible_correction_leads_and_says_whom_it_falls_on(fault, values):
    result = corrected(np.where(WORLD.remote[:, None], values, WORLD.infections))
    counts = dict(result.tables["plausibility"]["group", fault].rows())
    assert counts == {"all": 16, "Remote": 16, "Urban": 0}
    assert result.decision == "problem" and codes(result) == ["implausible-correction"]
    assert "mine is implausible" in result.summary
    assert "16 of 16 regions with kind Remote" in result.summary


def test_no_alarm_for_a_sound_correction_or_one_odd_region():
    delayed = np.pad(WORLD.cases, ((0, 0), (3, 0)))[:, :DAYS]
    odd = np.where(np.arange(REGIONS)[:, None] == 1, 0, WORLD.infections)
    for values in (WORLD.infections, delayed, odd):
        assert not codes(corrected(values))
    revised = taken_back(WORLD.cases)
    assert not codes(corrected(3 * revised, counts=WORLD.table(revised)))


def test_an_audit_tells_of_an_implausible_correction_and_the_papers_protocol_does_not():
    halved = WORLD.method("halved", WORLD.cases / 2)
    assert "halved is implausible" in audit(method=halved).summary
    assert "plausibility" not in audit(method=halved, protocol="paper").tables


TOTALS = WORLD.table(WORLD.infections.cumsum(axis=1))
ON_ROUNDS = pl.col("date").is_in([START + timedelta(day) for day in range(0, DAYS, 17)]) | (
    pl.col("date") == pl.max("date")
)


@pytest.mark.parametrize(
    "options",
    [
        {"truth": SURVEY},
        {"truth": TRUTH.filter(ON_ROUNDS)},
        {"truth": TRUTH.filter(ON_ROUNDS), "line_list": "sum"},
        {"truth": TRUTH.with_columns(pl.col("cases") * ON_ROUNDS)},
        {"truth": TRUTH.filter(pl.col("date").dt.day() == 1)},
        {
            "truth": TOTALS.filter(ON_ROUNDS),
            "counts": WORLD.table(WORLD.cases.cumsum(axis=1)),
            "counts_are": "cumulative",
        },
    ],
)
def test_a_survey_given_as_the_truth_is_refused(options):
    with pytest.raises(InputError, match="give it as --survey"):
        audit(method=RIGHT, **options)


def test_a_day_missing_from_the_truth_is_not_a_day_without_infections():
    # The correction is the truth, so its forecasts lose the same against both, on any days.
    gaps = TRUTH.filter(pl.col("date").dt.ordinal_day() % 30 > 2 - 3 * (pl.col("date") == START))
    losses = audit(method=RIGHT, truth=gaps, end="2001-08-25").tables["losses"]
    losses = losses.filter(series="corrected")
    assert losses["loss_truth"].to_list() == pytest.approx(losses["loss"].to_list())


@pytest.mark.parametrize(
    ("survey", "message"),
    [
        (SURVEY.with_columns(pl.col("prevalence") * 100), "as 0.05, or with its sign, as 5%"),
        (SURVEY.rename({"low": "high", "high": "low"}), "above the prevalence"),
        (pl.concat([SURVEY, SURVEY[:1]]), "several estimates"),
        (SURVEY.with_columns(region="X" + pl.col("region")), "names none of the regions"),
        (SURVEY.with_columns(pl.col("date").dt.offset_by("5y")), "cover its dates"),
        (SURVEY.with_columns(as_of=START), "before its date"),
        ((), "needs surveys"),
    ],
)
def test_unusable_surveys_are_explained(survey, message):
    with pytest.raises(InputError, match=message):
        correct(**WORLD.options(method="survey-anchored", survey=survey))


def test_the_county_counts_against_the_state_serosurveys(data):
    folder = data / "counties"
    result = correct(
        counts=folder / "us-counties-2020.csv.gz",
        regions=folder / "cc-est2019-alldata.csv.gz",
        survey=folder / "state_serosurveys.csv",
        method=["cfr-benchmark", "survey-anchored"],
        jobs=1,
    )
    assert "1,434 of 3,134 regions with fewer cases than were reported (93 with" in result.summary
    reported, benchmark, anchored = result.tables["survey_check"].to_dicts()
    assert reported["level"] < 0.4 and 0.8 < anchored["level"] < 1.25
    assert benchmark["rank_high"] < reported["rank_correlation"] < anchored["rank_correlation"]


def test_a_first_survey_that_comes_too_late_is_named():
    with pytest.raises(InputError, match="The first survey is known on"):
        audit(method="survey-anchored", survey=SURVEY, survey_lag=900)
