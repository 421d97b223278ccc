"""Regions fall into groups by who lives in them, or by any column that describes them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.groups import FEWEST, Grouping, groupings, with_references
from healthparity.parity.specs import present
from healthparity.regions.cohort import Cohort
from healthparity.regions.places import Places
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.tables.labels import Labels

BY_SHARES = ("majority", "plurality", "above-average")


def cohort_of(
    places: Places,
    specs: Sequence[str],
    references: Sequence[str],
    by: str | None = None,
    *,
    as_in_paper: bool = False,
) -> Cohort:
    """The regions with their groups. `by` can be anything that a group can."""
    found = label_regions(places, specs, references, as_in_paper=as_in_paper)
    return Cohort(places, found, levels_by(places, by, as_in_paper=as_in_paper))


def levels_by(places: Places, by: str | None, *, as_in_paper: bool = False) -> Grouping | None:
    """The levels of `--by`, if it was given."""
    if by is None:
        return None
    within, *others = label_regions(places, [by], [], as_in_paper=as_in_paper)
    if others:
        raise InputError(f"--by {by} gives several attributes.", "Choose one column.")
    return within


def label_regions(
    places: Places, specs: Sequence[str], references: Sequence[str], *, as_in_paper: bool = False
) -> list[Grouping]:
    """A grouping for each specification, and for `above-average` one for each share."""
    assert places.attributes is not None
    shares = dict(places.shares)
    if as_in_paper and places.census:
        del shares["American Indian"]
    found = []
    referred = [name for name in BY_SHARES[:2] if any(r.startswith(f"{name}=") for r in references)]
    for spec in specs or dict.fromkeys([*_defaults(places, as_in_paper), *referred]):
        if spec not in BY_SHARES or (places.attributes.has(spec) and not places.census):
            found += groupings(places.attributes, [spec])
        elif not shares:
            raise InputError(
                f"--group {spec} needs each region's demographic shares.",
                "Add columns such as share_urban to the table of regions, or choose "
                "another --group.",
            )
        elif spec == "above-average":
            found += _above_average(places, shares)
        else:
            labels = _largest_group(places, shares, spec == "majority", as_in_paper)
            found.append(Grouping.of(spec, labels, "White" if places.census else None))
    return with_references(found, references)


def reference_share(places: Places) -> str:
    """The demographic group that the others are set against: White, or else the largest."""
    people = {name: np.nansum(share * places.population) for name, share in places.shares.items()}
    return "White" if places.census else max(people, key=people.__getitem__)


def _defaults(places: Places, as_in_paper: bool) -> list[str]:
    if not places.shares:
        assume("With no --group and no demographic shares, regions were grouped by population.")
        return ["population:q3" if len(places) >= 3 * FEWEST else "population:q2"]
    if places.census == "us-states":  # Nearly every state is majority White.
        return ["above-average"]
    if as_in_paper:
        return ["majority", "plurality"]
    # The two mostly hold the same regions, so one is audited and the other checks it.
    has_majority = np.max(list(places.shares.values()), axis=0) >= 0.5
    return ["majority" if has_majority.mean() > 0.5 else "plurality"]


def _largest_group(
    places: Places, shares: Mapping[str, Floats], majority: bool, as_in_paper: bool
) -> Labels:
    names, matrix = list(shares), np.array(list(shares.values()))
    codes = matrix.argmax(axis=0)
    if majority:
        none = matrix.max(axis=0) < 0.5
        if as_in_paper and places.census:
            none |= codes == names.index("Asian")
        # The label for no majority sorts before White, as the paper lists it.
        place = len(names) - bool(places.census)
        names.insert(place, "Non-White" if places.census else "No majority")
        codes = np.where(none, place, codes + (codes >= place))
    return present(names, np.where(np.isnan(matrix).any(axis=0), -1, codes))


def _above_average(places: Places, shares: Mapping[str, Floats]) -> list[Grouping]:
    found = []
    for name, share in shares.items():
        if name != reference_share(places) or len(shares) == 1:
            known = ~np.isnan(share)
            average = np.average(share[known], weights=places.population[known])
            codes = np.where(known, share > average, -1)
            grouping = Grouping.of(
                f"{name} share", present(["below average", "above average"], codes)
            )
            found.append(replace(grouping, chosen_reference="below average"))
    return found
