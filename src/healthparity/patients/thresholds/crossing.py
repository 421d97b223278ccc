"""Where two groups' ROC curves cross. There, with a cut-off each, their odds are equal."""

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import tidy

_FIGURES = ("sensitivity", "specificity", "threshold", "reference_threshold")


def crossings(roc: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
    """The most accurate crossing of each group's curve with the reference's, if there is one."""
    curves = {
        group: (
            1 - part["specificity"].to_numpy(),
            part["sensitivity"].to_numpy(),
            part["threshold"],
        )
        for (group,), part in roc.filter(attribute=grouping.attribute)
        .drop_nulls(_FIGURES[:2])
        .group_by("group")
    }
    reference, rows = grouping.names[grouping.reference], []
    for name in (grouping.names[group] for group in grouping.named):
        if name == reference or not {name, reference} <= curves.keys():
            continue
        # Along the sum of the two rates a curve always advances, even where it is flat or upright.
        pair = [(x + y, y, cuts) for x, y, cuts in (curves[name], curves[reference])]
        grid = np.union1d(pair[0][0], pair[1][0])[1:-1]
        lead = np.interp(grid, *pair[0][:2]) - np.interp(grid, *pair[1][:2])
        grid, lead = grid[np.abs(lead) > 1e-12], lead[np.abs(lead) > 1e-12]
        i = np.flatnonzero(lead[:-1] * lead[1:] < 0)
        sums = grid[i] + (grid[i + 1] - grid[i]) * lead[i] / (lead[i] - lead[i + 1])
        row = {
            "attribute": grouping.attribute,
            "group": name,
            "reference": reference,
            "crosses": bool(len(i)),
        }
        if len(i):
            found = np.interp(sums, *pair[0][:2])
            best = np.argmax(2 * found - sums)
            cuts = [
                np.interp(sums[best], along, own.forward_fill().backward_fill().to_numpy())
                for along, _, own in pair
            ]
            row |= dict(
                zip(_FIGURES, (found[best], 1 - sums[best] + found[best], *cuts), strict=True)
            )
        rows.append(row)
    return tidy(
        rows, {"reference": pl.String, "crosses": pl.Boolean, **dict.fromkeys(_FIGURES, pl.Float64)}
    )
