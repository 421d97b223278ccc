"""The metrics of a yes-or-no decision."""

from functools import partial
from typing import Literal

from healthparity.parity.metrics.definition import Metric, define
from healthparity.stats.confusion import EVERYONE, FN, FP, TN, TP, Confusion, Rate
from healthparity.stats.estimates import Estimates
from healthparity.stats.means import mean_agreement
from healthparity.stats.prevalence import net_benefit_at, npv_at, number_needed_to_screen, ppv_at

_TESTS = "Altman and Bland (1994), Diagnostic tests 1 and 2, BMJ"
_FLETCHER = "Fletcher, Nakeshimana and Olubeko (2021), Frontiers in Artificial Intelligence"

# The cells of each rate, for paired differences, the bootstrap and the search for subgroups.
RATES: dict[str, Rate] = {}


def _rate(
    name: str,
    label: str,
    meaning: str,
    cells: Rate,
    verb: str,
    unit: str = "people",
    better: Literal["higher"] | None = "higher",
    source: str = _TESTS,
) -> Metric[[Confusion]]:
    def estimator(confusion: Confusion, /) -> Estimates:
        return confusion.rate(cells)

    RATES[name] = cells
    sentence = verb + " for {group} and {theirs} for {reference}"
    return define(
        Metric(name, label, meaning, estimator, "proportion", better, source, unit, sentence)
    )


PREVALENCE = _rate(
    "prevalence",
    "prevalence",
    "the share of people who are cases",
    Rate(TP + FN, EVERYONE, "no people"),
    "{own} are cases",
    better=None,
)
SELECTION_RATE = _rate(
    "selection_rate",
    "selection rate",
    "the share of people who are flagged",
    Rate(TP + FP, EVERYONE, "no people"),
    "{subject} flags {own} of people",
    better=None,
    source=_FLETCHER,
)
SENSITIVITY = _rate(
    "sensitivity",
    "sensitivity",
    "the share of cases that are found",
    Rate(TP, TP + FN, "no cases"),
    "{subject} finds {own} of cases",
    "cases",
)
SPECIFICITY = _rate(
    "specificity",
    "specificity",
    "the share of non-cases that are cleared",
    Rate(TN, TN + FP, "no non-cases"),
    "{subject} clears {own} of non-cases",
    "non-cases",
)
PPV = _rate(
    "ppv",
    "PPV",
    "the share of flagged people who are cases",
    Rate(TP, TP + FP, "no positive decisions"),
    "{own} of those whom {subject} flags are cases",
    "flagged people",
)
NPV = _rate(
    "npv",
    "NPV",
    "the share of cleared people who are not cases",
    Rate(TN, TN + FN, "no negative decisions"),
    "{own} of those whom {subject} clears are not cases",
    "cleared people",
)
ACCURACY = _rate(
    "accuracy",
    "accuracy",
    "the share of decisions that are right",
    Rate(TP + TN, EVERYONE, "no people"),
    "{subject} is right in {own}",
    source="Metz (1978), Basic principles of ROC analysis, Seminars in Nuclear Medicine",
)
_PENCINA = "Pencina et al. (2008), Statistics in Medicine"
# In these two, the decision in use stands where the outcome would.
NEWLY_FLAGGED, NO_LONGER_FLAGGED = (
    define(
        Metric(
            name,
            f"share {name.replace('_', ' ')}",
            f"the share whom the new model {meaning}",
            partial(Confusion.rate, definition=Rate(cell, EVERYONE, "no people")),
            "proportion",
            None,
            _PENCINA,
        )
    )
    for name, cell, meaning in (
        ("newly_flagged", FP, "flags and the one in use does not"),
        ("no_longer_flagged", FN, "clears and the one in use flags"),
    )
)
F1 = define(
    Metric(
        "f1",
        "F1",
        "the harmonic mean of sensitivity and PPV",
        Confusion.f1,
        "difference",
        "higher",
        "van Rijsbergen (1979), Information Retrieval",
        "cases or flagged people",
    )
)
MCC = define(
    Metric(
        "mcc",
        "MCC",
        "the correlation between the decision and the outcome",
        Confusion.mcc,
        "difference",
        "higher",
        "Matthews (1975), Biochimica et Biophysica Acta",
    )
)
_SIMEL = "Simel, Samsa and Matchar (1991), Journal of Clinical Epidemiology"
LR_POSITIVE = define(
    Metric(
        "lr_positive",
        "positive likelihood ratio",
        "the factor by which being flagged multiplies the odds of being a case",
        partial(Confusion.likelihood_ratio, positive=True),
        "ratio",
        "higher",
        _SIMEL,
    )
)
LR_NEGATIVE = define(
    Metric(
        "lr_negative",
        "negative likelihood ratio",
        "the factor by which being cleared multiplies the odds of being a case",
        partial(Confusion.likelihood_ratio, positive=False),
        "ratio",
        "lower",
        _SIMEL,
    )
)
NET_BENEFIT = define(
    Metric(
        "net_benefit",
        "net benefit",
        "in this sample, cases found per person, less false alarms weighed at the threshold's odds",
        Confusion.net_benefit,
        "difference",
        "higher",
        "Vickers and Elkin (2006), Medical Decision Making",
    )
)
CONSISTENCY = define(
    Metric(
        "consistency",
        "consistency",
        "how often people get the same decision as those most like them",
        mean_agreement,
        "proportion",
        "higher",
        "Zemel et al. (2013), Learning fair representations, ICML",
    )
)
PPV_TARGET = define(
    Metric(
        "ppv_target",
        "PPV at the target",
        "PPV at the target population's prevalence",
        ppv_at,
        "proportion",
        "higher",
        _TESTS,
    )
)
NPV_TARGET = define(
    Metric(
        "npv_target",
        "NPV at the target",
        "NPV at the target population's prevalence",
        npv_at,
        "proportion",
        "higher",
        _TESTS,
    )
)
NET_BENEFIT_TARGET = define(
    Metric(
        "net_benefit_target",
        "net benefit at the target",
        "net benefit at the target population's prevalence, and not the sample's",
        net_benefit_at,
        "difference",
        "higher",
        NET_BENEFIT.source,
    )
)
NUMBER_NEEDED_TO_SCREEN = define(
    Metric(
        "number_needed_to_screen",
        "number needed to screen",
        "people to screen in the target population for each case found",
        number_needed_to_screen,
        "difference",
        "lower",
        "1 / (prevalence x sensitivity), with the terms of " + _TESTS,
    )
)


def decision_metrics(confusion: Confusion) -> list[Estimates]:
    """Every metric that needs only the four counts."""
    rates = (PREVALENCE, SELECTION_RATE, SENSITIVITY, SPECIFICITY, PPV, NPV, ACCURACY)
    return [
        *(one.estimate(confusion) for one in rates),
        *(one.estimate(confusion) for one in (F1, MCC, LR_POSITIVE, LR_NEGATIVE)),
    ]
