"""`--by`: the parts of a sample within which groups are compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.groups import BY, Grouping, Keys, smallest_group
from healthparity.runtime.arrays import Ints
from healthparity.stats.blocks import members_of


@dataclass(frozen=True)
class Level:
    """Some rows, with the keys that name them and the groups that they fall into."""

    keys: Keys
    rows: Ints | slice
    # All these rows as one group, and then each attribute.
    groupings: Sequence[Grouping]


def levels(with_overall: Sequence[Grouping], by: Grouping | None) -> Iterator[Level]:
    """First every row, with no key. Then each level of `by` that has rows."""
    yield Level({}, slice(None), with_overall)
    if by is None:
        return
    for code, rows in enumerate(members_of(by.codes, by.n_groups)):
        if len(rows):
            everyone, *attributes = with_overall
            own = [_among(one, rows, one.protected[by.protected == code]) for one in attributes]
            yield Level({BY: by.names[code]}, rows, [everyone.take(rows), *own])


def _among(grouping: Grouping, rows: Ints, protected: Ints) -> Grouping:
    """The groups that these rows have. The reference stays, unless it has too few of them."""
    part = grouping.take(rows)
    present, reference = np.union1d(np.flatnonzero(part.counts), protected), grouping.reference
    stays = part.people[reference] >= smallest_group()
    return replace(
        part,
        names=[part.names[group] for group in present.tolist()],
        codes=np.searchsorted(present, part.codes).astype(np.int16),
        chosen_reference=part.names[reference] if stays else None,
        protected=np.searchsorted(present, protected),
    )
