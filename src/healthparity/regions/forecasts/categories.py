"""A file's pmf and cdf forecasts as probabilities of bins, with the bin that came true."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.regions.forecasts.quantiles import by_levels, tidied
from healthparity.regions.sources.hub import CDF, PMF, Submitted
from healthparity.regions.sources.hub_bins import Bins, is_number, ordering
from healthparity.regions.sources.hub_oracle import BEYOND
from healthparity.regions.sources.hub_targets import Target
from healthparity.runtime.arrays import Bools, Floats, Ints

# Starts the name of a set of bins, in the column `levels`.
BINS = "bins "
# How far from 1 rounding may leave a pmf's sum, and how far it may make a cdf fall.
_SUM_TOLERANCE, _FALL_TOLERANCE = 0.01, 1e-6
_NO_DISTRIBUTION = "probabilities that are not a distribution"


@dataclass(frozen=True)
class Binned:
    """Forecasts on one set of bins. A cdf has a last, open bin."""

    # Their rows in the table of tasks.
    members: Ints
    # A row for each forecast, which sums to 1.
    probabilities: Floats
    # The bin that came true, or -1 if that is not known.
    outcome: Ints
    ordered: bool
    levels: str
    # Why none of them can be used.
    problem: str | None = None

    def part(self, rows: Bools, problem: str | None) -> Iterator["Binned"]:
        """These of its forecasts, if there are any."""
        if rows.any():
            kept = self.members[rows], self.probabilities[rows], self.outcome[rows]
            yield Binned(*kept, self.ordered, self.levels, problem)


def binned(submitted: Submitted, tasks: pl.DataFrame, observed: Floats) -> Iterator[Binned]:
    """The oracle's category is the outcome. Without one, the observed number is placed in a bin."""
    if not submitted.categories:
        return
    rows, flags = tidied(submitted, binned=True)
    kinds, oracle = tasks["kind"].to_numpy(), tasks["outcome"].fill_null("").to_numpy()
    named = submitted.tasks["target"].cast(pl.String).rank("dense").to_numpy().astype(int)
    for members, codes, values in by_levels(rows, 2 * named + (kinds == PMF)):
        names = [submitted.categories[code] for code in codes]
        target = submitted.targets[submitted.tasks["target"][int(members[0])]]
        read = _cdf if kinds[members[0]] == CDF else _pmf
        for block in read(members, names, values, target, oracle[members], observed[members]):
            clash = flags["conflicting"][block.members]
            yield from block.part(clash, "conflicting duplicates")
            yield from block.part(~clash, block.problem)


def _cdf(
    members: Ints, names: list[str], values: Floats, target: Target, oracle: Ints, observed: Floats
) -> Iterator[Binned]:
    bins = ordering(names, target)
    rises = np.diff(_spread(values, names, bins), axis=1, prepend=0, append=1)
    outcome = np.full(len(members), -1)
    if (thresholds := bins.numbers) is not None:
        outcome = np.where(np.isnan(observed), -1, np.searchsorted(thresholds, observed))
    for name in set(oracle) - {""}:
        if name == BEYOND:
            outcome[oracle == name] = len(bins.names)
        elif thresholds is not None and is_number(name):
            outcome[oracle == name] = np.searchsorted(thresholds, float(name))
        else:
            outcome[oracle == name] = bins.place(name)
    block = Binned(members, _normalised(rises), outcome, True, f"{_named(bins)}|{BEYOND}")
    sound = rises.min(axis=1) >= -_FALL_TOLERANCE
    if not bins.ordered:
        yield from block.part(sound | ~sound, "categories in no declared order")
        return
    yield from block.part(sound, None)
    yield from block.part(~sound, _NO_DISTRIBUTION)


def _pmf(
    members: Ints, names: list[str], values: Floats, target: Target, oracle: Ints, observed: Floats
) -> Iterator[Binned]:
    bins = ordering(names, target, whole=True)
    sound = (values >= 0).all(axis=1) & (np.abs(values.sum(axis=1) - 1) <= _SUM_TOLERANCE + 1e-9)
    held = bins.holding(observed)
    outcome = np.full(len(members), -1) if held is None else held
    # An outcome that is not among a forecast's categories is one that it ruled out.
    ruled_out = np.full(len(members), "", dtype=object)
    if held is not None:
        outside = (held < 0) & ~np.isnan(observed)
        ruled_out[outside] = observed[outside].astype(str)
    for name in set(oracle) - {""}:
        outcome[oracle == name] = place = bins.place(name)
        ruled_out[oracle == name] = name if place < 0 else ""
    for name in sorted(set(ruled_out)):
        own = ordering([*bins.names, name], target) if name else bins
        block = Binned(
            members,
            _normalised(_spread(values, names, own)),
            np.full(len(members), own.place(name)) if name else outcome,
            bins.ordered,
            _named(bins),
        )
        misfit = (
            "an outcome that is none of the categories" if own.ordered != bins.ordered else None
        )
        yield from block.part((ruled_out == name) & sound, misfit)
        yield from block.part((ruled_out == name) & ~sound, _NO_DISTRIBUTION)


def _spread(values: Floats, names: list[str], bins: Bins) -> Floats:
    """With a column for each bin, in order. One that a forecast leaves out has 0."""
    spread = np.zeros((len(values), len(bins.names)))
    spread[:, [bins.place(name) for name in names]] = values
    return spread


def _normalised(probabilities: Floats) -> Floats:
    kept = probabilities.clip(0)
    return np.asarray(kept / kept.sum(axis=1, keepdims=True).clip(1e-300))


def _named(bins: Bins) -> str:
    return BINS + "|".join(bins.names)
