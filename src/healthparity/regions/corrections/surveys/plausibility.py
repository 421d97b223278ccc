"""What no count of infections can be, whatever a survey says."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding, note, warning
from healthparity.parity.groups import FEWEST, OVERALL, Grouping
from healthparity.parity.wording.rounding import plural
from healthparity.regions.counts import Counts
from healthparity.regions.timeline import YEAR, periods_in
from healthparity.regions.wording import regions_of
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import listing

# Smoothing, or a shift in time, can take a sound correction this far below the reported cases.
_SLACK = 0.1
# A correction is implausible if it is clearly wrong in this share of all regions, or of a group.
_OF_ALL, _OF_A_GROUP, _FEWEST_IN_A_GROUP = 0.05, 0.2, 3
_WORDS = {
    "fewer": "fewer cases than were reported",
    "over_population": "more cases in a year than people",
    "falling": "a total that falls",
}


@dataclass(frozen=True)
class Faults:
    """For each region of the cohort. One that was not corrected has none."""

    corrected: Bools
    fewer: Bools
    none: Bools
    over_population: Bools
    falling: Bools
    # With any fault but a shortfall that smoothing or chance could explain.
    clearly_wrong: Bools


def faults_of(totals: Floats, counts: Counts, population: Floats, window: slice) -> Faults:
    """`totals` are a correction's running totals up to the window's end, NaN where it has none."""
    known = np.isfinite(totals) & (np.arange(window.stop) >= window.start - 1)
    # Unless the series run from the beginning, only what they add can be compared.
    first = known.argmax(axis=1)[:, None]
    anew = (first > 0) | (window.start > 0)
    ours, theirs = (
        np.where(known, x - anew * np.take_along_axis(x, first, axis=1), np.nan)
        for x in (totals, counts.cases[:, : window.stop])
    )
    last = np.arange(len(known)), -1 - known[:, ::-1].argmax(axis=1)
    corrected, reported = ours[last], theirs[last]
    short, chance = reported - corrected, 2 * np.sqrt(np.abs(reported))
    year = periods_in(YEAR, counts.step)
    # A fault of the reports, such as a prison's cases in a small county, is not the correction's.
    over = (_most_within(ours, year) > population) & ~(_most_within(theirs, year) > population)
    falling = _deepest_fall(totals, known) > _deepest_fall(counts.cases, known) + _SLACK
    return Faults(
        known.any(axis=1),
        fewer=short > 1e-6,
        none=(corrected < 0.5) & (reported >= 1),
        over_population=over,
        falling=falling,
        clearly_wrong=(short > np.maximum(_SLACK * reported, chance)) | over | falling,
    )


def _most_within(totals: Floats, periods: int) -> Floats:
    earlier = np.nan_to_num(np.pad(totals, ((0, 0), (periods, 0)))[:, :-periods])
    return np.asarray(np.fmax.reduce(totals - earlier, axis=1))


def _deepest_fall(totals: Floats, known: Bools) -> Floats:
    """As a share of the highest total. A fall of a few cases is no more than a revision."""
    totals = np.where(known, totals[:, : known.shape[1]], np.nan)
    peaks = np.fmax.accumulate(totals, axis=1)
    return np.asarray(np.fmax.reduce(peaks - totals, axis=1) / np.maximum(peaks[:, -1], 100))


def plausibility_table(method: str, faults: Faults, groupings: Sequence[Grouping]) -> pl.DataFrame:
    """How many of each group's regions have each fault."""
    flags = {"n" if name == "corrected" else name: has for name, has in vars(faults).items()}
    return pl.concat(
        pl.DataFrame(
            {
                "method": method,
                "attribute": grouping.attribute,
                "group": grouping.names,
                **{
                    name: np.bincount(grouping.codes[has], minlength=grouping.n_groups)
                    for name, has in flags.items()
                },
            }
        )
        for grouping in groupings
    ).filter(pl.col("n") > 0)


def plausibility_finding(table: pl.DataFrame) -> Finding:
    """For one method's table. A few odd regions are a note, and many are a warning."""
    total = table.filter(attribute=OVERALL).row(0, named=True)
    method, share = total["method"], pl.col("clearly_wrong") / pl.col("n")
    parts = {name: total[name] for name in total if name not in ("attribute", "group")}
    if not total["clearly_wrong"]:
        lead = (
            f"In no region does {method} give clearly fewer cases than were reported, more cases "
            "than people, or a total that falls."
        )
        return note("plausible", lead, **parts)
    groups = table.filter(pl.col("attribute") != OVERALL).with_columns(share=share)
    hard_hit = groups.filter(share >= _OF_A_GROUP, pl.col("clearly_wrong") >= _FEWEST_IN_A_GROUP)
    widespread = total["clearly_wrong"] >= _OF_ALL * total["n"]
    kinds = sorted((kind for kind in _WORDS if total[kind]), key=lambda kind: -total[kind])
    told: list[str] = []
    for kind in kinds:
        among = "" if told else f" of {plural(total['n'], 'region')}"
        none = f" ({total['none']:,} with none)" if kind == "fewer" and total["none"] else ""
        told.append(f"{total[kind]:,}{among} with {_WORDS[kind]}{none}")
    rest = (
        f"It is clearly wrong, beyond smoothing or chance, in {total['clearly_wrong']:,}"
        f"{_whom(groups)}."
    )
    if not widespread and hard_hit.is_empty():
        return note("plausible", f"The correction {method} leaves {listing(told)}.", rest, **parts)
    where = ""
    only = hard_hit.filter(pl.col("n") < total["n"], clearly_wrong=total["clearly_wrong"])
    if len(only):
        worst = only.sort("share").row(-1, named=True)
        where = f" in {regions_of(worst['attribute'], worst['group'])}, and only there"
    elif not widespread:
        worst = hard_hit.sort("share").row(-1, named=True)
        where = f" in {regions_of(worst['attribute'], worst['group'])}"
    lead = f"The correction {method} is implausible{where}: it leaves {listing(told)}."
    return warning("implausible-correction", lead, rest, **parts)


def _whom(groups: pl.DataFrame) -> str:
    """The groups of the attribute whose shares differ most, from the hardest hit."""
    sizable = pl.col("n") >= FEWEST
    shares = pl.col("share").filter(sizable)
    spread = (shares.max() - shares.min()).over("attribute").fill_null(0)
    ordered = groups.sort(spread, sizable, "share", descending=True, maintain_order=True)
    hit = ordered.filter(pl.col("attribute") == pl.first("attribute"), pl.col("clearly_wrong") > 0)
    told = (
        f"{wrong:,} of {n:,} {regions_of(attribute, group)} ({wrong / n:.0%})"
        for attribute, group, wrong, n in hit["attribute", "group", "clearly_wrong", "n"].rows()
    )
    return f": {listing(told, 6)}" if len(hit) else ""
