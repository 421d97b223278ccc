"""The people whom a subtraction would give away: a total, less the groups that are shown."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping, smallest_group
from healthparity.runtime.arrays import Bools


def exposed(groupings: Sequence[Grouping], by: Grouping | None) -> Bools:
    """The rows to leave out, so that no total less its shown parts is about too few people.

    A total is everyone, a level, or a group that is made up of another attribute's groups, as
    `female` is of the groups of `sex+site`. Leaving some out can expose others, so it is repeated.
    """
    columns = {f"group {i}": grouping.codes for i, grouping in enumerate(groupings)}
    if by is None and not any(grouping.withheld.any() for grouping in groupings):
        return np.zeros(len(groupings[0].codes), dtype=bool)
    ways = [[name] for name in columns]
    if by is not None:
        ways += [["by"], *(["by", name] for name in columns)]
        columns["by"] = by.codes
    people = pl.sum("len")
    if (patients := groupings[0].patients) is not None:
        columns["patient"], people = patients, pl.n_unique("patient")
    rows = pl.DataFrame(columns)
    cells = kept = rows.group_by(list(columns)).len().with_columns(everyone=0)
    while True:
        before = len(kept)
        for parts, total in product(ways, [["everyone"], *ways]):
            if len(kept):
                kept = _without_remainders(kept, parts, total, people)
        if len(kept) == before:
            break
    gone = cells.join(kept, on=list(columns), how="anti").select(*columns, gone=True)
    return (
        rows.join(gone, on=list(columns), how="left", maintain_order="left")["gone"]
        .is_not_null()
        .to_numpy()
    )


def _without_remainders(
    cells: pl.DataFrame, parts: list[str], total: list[str], people: pl.Expr
) -> pl.DataFrame:
    fewest, small = smallest_group(), pl.col("small")
    marked = cells.with_columns(
        small=people.over(parts) < fewest,
        straddles=pl.struct(total).n_unique().over(parts) > 1,
        total_shown=people.over(total) >= fewest,
    )
    # A shown part that lies partly outside the total cannot be taken from it.
    subtracts = ~(~small & pl.col("straddles")).any().over(total)
    remainder = people.over(*total, "small")
    return marked.filter(~(small & pl.col("total_shown") & subtracts & (remainder < fewest)))
