"""The metrics of a choice among several classes or grades."""

from functools import partial

from healthparity.parity.metrics.definition import Metric, define
from healthparity.stats.classes import balanced_share, kappa, share_called, share_called_far

# The key that holds the class. It is empty for all classes together.
CLASS = "class"
_BRODERSEN = "Brodersen et al. (2010), The balanced accuracy and its posterior distribution, ICPR"
_TRIAGE = "Sax et al. (2023), JAMA Network Open"

BALANCED_ACCURACY = define(
    Metric(
        "balanced_accuracy",
        "balanced accuracy",
        "the mean of the classes' sensitivities, so that a rare class counts as much as any",
        partial(balanced_share, way=0),
        "proportion",
        "higher",
        _BRODERSEN,
    )
)
KAPPA = define(
    Metric(
        "kappa",
        "kappa",
        "agreement with the outcome, where 0 is guessing and 1 is perfect; for grades, an error "
        "counts as the square of its distance; it moves with the mix of classes",
        kappa,
        "difference",
        "higher",
        "Cohen (1968), Weighted kappa, Psychological Bulletin",
    )
)
UNDER_TRIAGE = define(
    Metric(
        "under_triage",
        "under-triage",
        "the share of people who are put in a less severe class than their own",
        partial(share_called, way=-1),
        "proportion",
        "lower",
        _TRIAGE,
        "cases",
        "{subject} under-triages {own} for {group} and {theirs} for {reference}",
    )
)
FAR_UNDER_TRIAGE = define(
    Metric(
        "far_under_triage",
        "far under-triage",
        "the share of people who are put two or more grades below their own",
        partial(share_called_far, way=-1),
        "proportion",
        "lower",
        f"after {_TRIAGE}",
        "cases",
        "{subject} under-triages by two grades or more {own} for {group} and {theirs} for "
        "{reference}",
    )
)
OVER_TRIAGE = define(
    Metric(
        "over_triage",
        "over-triage",
        "the share of people who are put in a more severe class than their own",
        partial(share_called, way=1),
        "proportion",
        "lower",
        _TRIAGE,
        "cases",
    )
)
FAR_OVER_TRIAGE = define(
    Metric(
        "far_over_triage",
        "far over-triage",
        "the share of people who are put two or more grades above their own",
        partial(share_called_far, way=1),
        "proportion",
        "lower",
        f"after {_TRIAGE}",
        "cases",
        "{subject} over-triages by two grades or more {own} for {group} and {theirs} for "
        "{reference}",
    )
)
BALANCED_UNDER_TRIAGE = define(
    Metric(
        "balanced_under_triage",
        "balanced under-triage",
        "the mean of the under-triage in each class but the least severe, which does not move "
        "with how ill a group is",
        partial(balanced_share, way=-1),
        "proportion",
        "lower",
        f"after {_BRODERSEN}",
    )
)
