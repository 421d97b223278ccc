"""Groups that are a column of the forecasts, such as age group, and so lie within each region."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.parity.groups import FEWEST, Grouping
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.forecasts import TYPICAL_RELATIVE_LOSS
from healthparity.parity.specs import present
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.averages import Averages, Part
from healthparity.regions.forecasts.hub import ROUND
from healthparity.regions.forecasts.measures import IN_TARGET_UNITS, ON_LOG_SCALE, Scores
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.stats.contrasts import SecondTest, contrast
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Estimates
from healthparity.stats.losses import with_counting_noise

# The mean loss of an ideal forecast of a normal variable, in standard deviations.
_LOSS_PER_SD = {"wis": 1 / np.sqrt(np.pi), "mae": np.sqrt(2 / np.pi)}


@dataclass(frozen=True)
class Strata:
    """The column, and the `key`, `stratum` and `population` of each region's strata if known."""

    column: str
    populations: pl.DataFrame | None


def stratified(regions: Cohort, strata: Strata, forecasts: pl.DataFrame) -> Cohort | None:
    """A row for each stratum of each region that is forecast by stratum, if any is."""
    sound = pl.col("problem").is_null() | (pl.col("problem") == "no truth")
    made = forecasts.filter(sound).select(pl.col("key", "stratum").cast(pl.String)).unique()
    known = regions.places.labels.select("key").with_row_index("row")
    known = known.join(made, on="key", how="semi", maintain_order="left")
    names = sorted(made.join(known, on="key")["stratum"].unique(), key=_natural)
    if not names:
        return None
    by_round = len(known) < FEWEST
    if by_round and (other := next(iter([*regions.groupings, regions.by]))):
        raise InputError(
            f"Only {len(known)} of the regions are forecast by {strata.column}, which is too few "
            f"to compare by {quoted(other.attribute)} too.",
            "Leave out one of the two.",
        )
    cells = known.join(pl.DataFrame({"stratum": names}), how="cross", maintain_order="left_right")
    cohort = regions.take(cells["row"].to_numpy().astype(int))
    codes = np.tile(np.arange(len(names)), len(known))
    places, reference = cohort.places, None
    if strata.populations is not None:
        places = replace(places, population=_populations(cells, strata))
        reference = names[np.bincount(codes, places.population).argmax()]
    groupings = [Grouping.of(strata.column, present(names, codes), reference), *cohort.groupings]
    return Cohort(places, groupings, cohort.by, strata.column, by_round)


def _natural(name: str) -> tuple[int, str]:
    """So that 5-17 comes before 18-49."""
    digits = name[: len(name) - len(name.lstrip("0123456789"))]
    return int(digits or 0), name


def _populations(cells: pl.DataFrame, strata: Strata) -> Floats:
    assert strata.populations is not None
    given = strata.populations.with_columns(pl.col("key", "stratum").cast(pl.String))
    found = cells.join(given, on=["key", "stratum"], how="left", maintain_order="left")
    for key, stratum in found.filter(pl.col("population").is_null())["key", "stratum"].rows():
        raise InputError(
            f"--regions has no population for {strata.column} {quoted(stratum)} in {quoted(key)}.",
            f"Add that row, or leave it out with --where {strata.column}!={stratum}.",
        )
    return found["population"].to_numpy().astype(float)


def against_baseline(scores: Scores) -> Iterator[Measurement]:
    """What strata are judged on: their error over the baseline's.

    Error, and error per person, follow a stratum's size and how much illness it has, and so does
    the baseline's. But the noise of a small count is beyond any model. So a gap in counts is real
    only if it remains once the two strata are given the same noise.
    """
    if (
        not scores.everywhere.stratum
        or scores.loss not in IN_TARGET_UNITS
        or scores.paired.is_empty()
    ):
        return
    for part, rows, values in _skill(scores.paired, scores.everywhere):
        names, reference = part.grouping.names, part.grouping.reference
        second = {}
        if scores.of_counts:
            forecasts = scores.paired.filter(pl.col("row").is_in(rows.tolist()))
            higher = values.estimate > values.estimate[reference]
            p = [
                _p_with_like_noise(scores, forecasts, (name, names[reference]), higher[group])
                for group, name in enumerate(names)
            ]
            second[values.metric] = SecondTest(np.array(p))
        keys = {**scores.keys, **part.keys}
        yield Measurement(
            part.grouping, [values], [values.metric], keys, of_people=False, second_tests=second
        )


def _skill(forecasts: pl.DataFrame, cohort: Cohort) -> Iterator[tuple[Part, Ints, Estimates]]:
    """The strata in each level, with the level's rows of the cohort."""
    units = Averages.of(forecasts, cohort, own=pl.col("own"), baseline=pl.col("baseline"))
    # Totals would rest on the few weeks of the highest wave, and so could settle nothing.
    cells = units.rows + len(cohort) * units.runs.of if cohort.by_round else units.rows
    size = np.bincount(cells, (units.by_run["own"] + units.by_run["baseline"]).sum(axis=1))[cells]
    shares = [ratio(losses, size[:, None], 0) for losses in units.by_run.values()]
    for part in units.parts():
        if part.grouping.attribute == cohort.stratum:
            yield (
                part,
                np.unique(units.rows[part.units]),
                part.estimate(TYPICAL_RELATIVE_LOSS, *shares),
            )


def _p_with_like_noise(
    scores: Scores, forecasts: pl.DataFrame, pair: tuple[str, str], higher: bool
) -> float:
    """Against no gap between a stratum and the reference. It is 1 if the gap changes sides."""
    cohort = replace(scores.everywhere, by=None)
    strata, rows = cohort.groupings[0], forecasts["row"].to_numpy()
    group, reference = map(strata.names.index, pair)
    marked = forecasts.with_columns(region=rows // strata.n_groups, stratum=strata.codes[rows])
    theirs = marked.select(
        "region", *ROUND, other="observed", stratum=group + reference - pl.col("stratum")
    )
    both = marked.filter(pl.col("stratum").is_in([group, reference])).join(
        theirs, on=["region", "stratum", *ROUND], maintain_order="left"
    )
    if group == reference or both.is_empty():
        return 1
    own, other = (both[name].clip(0).to_numpy() for name in ("observed", "other"))
    size = 1 if scores.unit == ON_LOG_SCALE else 1 + own
    # The baseline starts from a noisy count too, and so has twice the variance.
    factors = {"own": _LOSS_PER_SD[scores.loss], "baseline": _LOSS_PER_SD[scores.loss] * np.sqrt(2)}
    noisier = {
        name: size * with_counting_noise(both[name].to_numpy() / size, own, other, factor)
        for name, factor in factors.items()
    }
    ((_, _, values),) = _skill(both.with_columns(**noisier), cohort)
    found = contrast(values, reference)
    return float(found.p[group]) if (found.estimate[group] > 1) == higher else 1
