"""The metrics of regional forecasts. Each is estimated from one mean a region."""

from typing import Any

from healthparity.parity.metrics.definition import Metric, define
from healthparity.stats.means import mean_amount, mean_share, ratio_of_totals

_WIS = "Bracher et al. (2021), PLOS Computational Biology"
_HUB = "after Cramer et al. (2022), PNAS"
_PINBALL = "Koenker and Bassett (1978), Econometrica"


def _loss(name: str, label: str, meaning: str, source: str = _WIS) -> Metric[Any]:
    return define(Metric(name, label, meaning, mean_amount, "ratio", "lower", source, "regions"))


PINBALL = _loss("pinball", "forecast error", "the pinball loss of the forecast quantiles", _PINBALL)
PINBALL_TRUTH = _loss(
    "pinball_truth", "error against the truth", "the pinball loss against true infections", _PINBALL
)
WIS = _loss(
    "wis", "WIS", "the weighted interval score: the error of all a forecast's quantiles together"
)
WIS_PARTS = (
    _loss("dispersion", "dispersion", "the part of WIS that is the width of the intervals"),
    _loss(
        "overprediction",
        "overprediction",
        "the part of WIS or RPS from forecasts that were too high",
    ),
    _loss(
        "underprediction",
        "underprediction",
        "the part of WIS or RPS from forecasts that were too low",
    ),
)
RPS = _loss(
    "rps",
    "RPS",
    "the ranked probability score: the error of the chances given to ordered categories",
    "Epstein (1969), Journal of Applied Meteorology",
)
LOG_SCORE = _loss(
    "log_score",
    "log score",
    "minus the log of the chance that was given to what happened, and at most 10",
    "Good (1952), Journal of the Royal Statistical Society B",
)
COVERAGE = {
    width: define(
        Metric(
            f"coverage_{width}",
            f"{width}% coverage",
            f"how often the {width}% interval held the truth",
            mean_share,
            "proportion",
            "higher",
            _WIS,
            "regions",
        )
    )
    for width in (50, 80, 90, 95)
}
COMPLETENESS = define(
    Metric(
        "completeness",
        "completeness",
        "the share of the model's own dates and horizons for which a region has a forecast",
        mean_share,
        "proportion",
        "higher",
        _HUB,
        "regions",
    )
)
RELATIVE_LOSS = define(
    Metric(
        "relative_loss",
        "error over the baseline's",
        "under 1, the forecast beats the baseline forecast",
        ratio_of_totals,
        "ratio",
        "lower",
        _HUB,
        "regions",
    )
)
LOSS_PER_CASE = define(
    Metric(
        "loss_per_case",
        "error per case",
        "the forecast error over the cases that there were, so that incidence is set aside",
        ratio_of_totals,
        "ratio",
        "lower",
        _PINBALL,
        "regions",
    )
)
TYPICAL_RELATIVE_LOSS = define(
    Metric(
        "typical_relative_loss",
        "typical error over the baseline's",
        "the error over the baseline's, with each region or period counting alike",
        ratio_of_totals,
        "ratio",
        "lower",
        _HUB,
        "regions",
    )
)
