"""The metrics of a prediction of a number."""

from functools import partial

from healthparity.parity.metrics.definition import Metric, define
from healthparity.stats.agreement import limit_of_agreement
from healthparity.stats.means import mean_absolute, mean_level, root_mean_square
from healthparity.stats.regression import adjusted_means
from healthparity.stats.skill import r_squared

_ERRORS = "Hyndman and Koehler (2006), International Journal of Forecasting"
_LIMITS = "Bland and Altman (2007), Journal of Biopharmaceutical Statistics"

MAE = define(
    Metric(
        "mae",
        "mean absolute error",
        "how far off a prediction is, on average",
        mean_absolute,
        "ratio",
        "lower",
        _ERRORS,
    )
)
RMSE = define(
    Metric(
        "rmse",
        "root mean squared error",
        "like the mean absolute error, with large errors counting more",
        root_mean_square,
        "ratio",
        "lower",
        _ERRORS,
    )
)
BIAS = define(
    Metric(
        "bias",
        "bias",
        "the mean of the prediction less the outcome; under 0, predictions are too low",
        mean_level,
        "difference",
        "zero",
        "Bland and Altman (1986), The Lancet",
        sentence="on average {subject} predicts {own} for {group} and {theirs} for {reference}",
    )
)
AGREEMENT_LOW = define(
    Metric(
        "agreement_low",
        "lower limit of agreement",
        "the bias less 1.96 standard deviations; if errors are normal, 1 in 40 lies below it",
        partial(limit_of_agreement, z=-1.96),
        "difference",
        "higher",
        _LIMITS,
    )
)
AGREEMENT_HIGH = define(
    Metric(
        "agreement_high",
        "upper limit of agreement",
        "the bias plus 1.96 standard deviations; if errors are normal, 1 in 40 lies above it",
        partial(limit_of_agreement, z=1.96),
        "difference",
        "lower",
        _LIMITS,
    )
)
LIMITS = (AGREEMENT_LOW, AGREEMENT_HIGH)
NEED = define(
    Metric(
        "need",
        "need at the same prediction",
        "a group with more need at the same prediction gets too little of whatever the "
        "prediction allots",
        adjusted_means,
        "difference",
        "lower",
        "Obermeyer et al. (2019), Science",
        sentence="at the same prediction from {subject}, mean need is {own} for {group} and "
        "{theirs} for {reference}",
    )
)
R_SQUARED = define(
    Metric(
        "r_squared",
        "R²",
        "the share of the outcome's variance that is predicted; 0 is no better than its mean",
        r_squared,
        "difference",
        "higher",
        "Kvålseth (1985), The American Statistician",
    )
)
