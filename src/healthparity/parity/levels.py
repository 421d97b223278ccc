"""`--by`: the parts of a sample within which groups are compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.groups import BY, FEWEST, Grouping, Keys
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
    for name, rows in zip(by.names, members_of(by.codes, by.n_groups), strict=True):
        if len(rows):
            yield Level({BY: name}, rows, [_among(grouping, rows) for grouping in with_overall])


def _among(grouping: Grouping, rows: Ints) -> Grouping:
    """The groups that these rows have. The reference stays, unless it has too few of them."""
    part = grouping.take(rows)
    present, reference = np.flatnonzero(part.counts), grouping.reference
    return replace(
        part,
        names=[part.names[group] for group in present.tolist()],
        codes=np.searchsorted(present, part.codes).astype(np.int16),
        chosen_reference=part.names[reference] if part.people[reference] >= FEWEST else None,
    )
