"""Intervals that hold at every look at a growing sample."""

import math
from dataclasses import replace

import numpy as np

from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import ALPHA, critical, wilson

# The sequence is narrowest at about twice the data of the first look, and widens very slowly.
_TUNING = 4


def widening(growth: float) -> float:
    """How many times wider than a plain interval Robbins' (1970) normal-mixture confidence
    sequence is, once the sample is `growth` times its size at the first look. It is about 1.6.
    """
    spent = _TUNING * max(growth, 1)
    bound = math.sqrt((1 + 1 / spent) * math.log((1 + spent) / ALPHA**2))
    return bound / float(critical(np.inf))


def widened(values: Estimates, factor: float) -> Estimates:
    """As if from a sample smaller by the square of `factor`. `se` stays as it is."""
    sampling, estimate = values.sampling, values.estimate
    scaled = sampling.scaled(np.full(len(estimate), factor))
    if sampling.variance_gradient is not None:
        scaled = replace(scaled, variance_gradient=sampling.variance_gradient * factor**2)
    ends = np.array([values.low, values.high])
    if values.kind == "rate":
        scaled = replace(scaled, effective_sizes=sampling.effective_sizes / factor**2)
        ends = np.array(wilson(estimate, scaled.effective_sizes[:, 0], critical(sampling.df)))
    elif values.kind == "amount":
        ends = estimate * np.exp(np.minimum(factor * np.log(ends / estimate), 700))
    else:
        ends = estimate + factor * (ends - estimate)
    low, high = ends.clip(0, 1) if values.kind == "auc" else ends
    return replace(values, low=low, high=high, sampling=scaled)
