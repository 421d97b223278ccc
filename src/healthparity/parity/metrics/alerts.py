"""The metrics of an alarm that scores each encounter many times."""

from healthparity.parity.metrics.definition import Metric, define
from healthparity.stats.alerts import case_excess, median
from healthparity.stats.means import mean_amount

_GUIDE = "the guide to alerts, docs/alerts.md"

LEAD_TIME = define(
    Metric(
        "lead_time",
        "median lead time",
        "among the cases that are found, the median time from the first alert in the window to "
        "onset, in the window's unit",
        median,
        "difference",
        "higher",
        "Woodruff (1952), Journal of the American Statistical Association, for its interval",
        "cases found",
    )
)
MEAN_LEAD_TIME = define(
    Metric(
        "mean_lead_time",
        "mean lead time",
        "among the cases that are found, the mean time from the first alert in the window to "
        "onset, in the window's unit",
        mean_amount,
        "ratio",
        "higher",
        _GUIDE,
        "cases found",
    )
)
ALERTS_PER_100 = define(
    Metric(
        "alerts_per_100",
        "alerts per 100 encounters",
        "every alert that is delivered up to any onset, whether true, false or too early",
        mean_amount,
        "ratio",
        "lower",
        _GUIDE,
        "encounters",
    )
)
SCORES_PER_NON_CASE = define(
    Metric(
        "scores_per_non_case",
        "scores per non-case",
        "how many chances of a false alarm an encounter with no onset has, on average",
        mean_amount,
        "ratio",
        None,
        _GUIDE,
        "non-cases",
    )
)
SCORES_PER_CASE = define(
    Metric(
        "scores_per_case",
        "scores in a case's window",
        "how many chances of a timely alert an encounter with an onset has, on average",
        mean_amount,
        "ratio",
        None,
        _GUIDE,
        "cases",
    )
)
WINDOW_EXCESS = define(
    Metric(
        "window_excess",
        "excess of high scores in the window",
        "the share of a case's scores in the window that reach the threshold, less that share in "
        "a non-case; 0 is chance, however long the stays",
        case_excess,
        "difference",
        "higher",
        _GUIDE,
        "encounters",
    )
)
