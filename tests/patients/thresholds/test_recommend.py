"""The reason that is given for keeping a cut-off."""

from healthparity.patients.thresholds.recommend import Comparison
from healthparity.patients.thresholds.search import Goal
from healthparity.patients.thresholds.trials import Trial, Trials


def split(gap, sensitivity):
    def trial(gap, sensitivity):
        return Trial(gap, sensitivity, 0.7, 0.2 * (1 - sensitivity), 0.24, 0.2)

    return {"start": trial(0.3, 0.8), "new": trial(gap, sensitivity)}


def lead(*splits):
    comparison = Comparison(Trials(splits, "start", Goal()), {"new": "a new rule"}, "sex", 0.05)
    return comparison.recommend(gap_to_mend=True, keep="Keep it", adopt="Use").lead


def test_a_rule_that_fails_only_in_the_saved_split_is_called_close_and_not_unsteady():
    good, dear = split(0.05, 0.79), split(0.05, 0.7)
    assert lead(*[good] * 9, dear).startswith("Use a new rule")
    assert "in 9 of 10 splits, but not in the one that would be saved" in lead(dear, *[good] * 9)
    assert "no remedy that was tried steadily" in lead(*[dear] * 5, *[good] * 5)
