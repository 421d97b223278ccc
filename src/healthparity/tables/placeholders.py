"""Numbers that are no measurement, but codes for a missing value."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import listing, quoted, typed
from healthparity.tables.table import Table
from healthparity.tables.text import NO_ANSWER

# Such as 77, 888, 98, 999, 9997 and 99.9.
_CODE = re.compile(r"66+|77+|88+|9+[5-9]|[789]|9+\.9+")
# With fewer other values, one that stands apart from them is no surprise.
_ENOUGH = 20


def declaring(column: str, *codes: str) -> str:
    """The flags that declare codes for this column alone. Elsewhere, 9 may be a real value."""
    return " ".join(f"--missing {typed(f'{column}={code}')}" for code in codes)


def refuse_codes(table: Table, column: str, values: Floats, low: float, high: float) -> None:
    """`low` and `high` are the extremes of `values`."""
    labelled = {
        float(str(code)): label
        for code, label in table.value_labels.get(column, {}).items()
        if (values == code).any()
    }
    far = "which stands apart from the other values"
    signs = {
        **dict.fromkeys(_far_codes(values, high), far),
        **{-code: far for code in (_far_codes(-values, -low) if _is_code(low) else ())},
        **dict.fromkeys(_low_codes(values, low), "and no negative value is like a measurement"),
        **{c: f"whose label is {quoted(labelled[c])}" for c in _labelled_codes(values, labelled)},
    }
    _refuse(table, column, values, signs)
    if labelled:
        pairs = listing(f"{code:g} for {quoted(label)}" for code, label in labelled.items())
        table.assume(column, f"was read as its stored numbers, with {pairs}.")


def refuse_codes_among_counts(
    table: Table, column: str, values: Floats, low: float, *, signed: bool
) -> None:
    """Downward revisions differ in size, and are seldom of 999. A horizon can often be -1."""
    if low >= 0 or (values[values < 0] != low).any():
        return
    if re.fullmatch(r"-99+", f"{low:.12g}") or (not signed and (values == low).sum() >= _ENOUGH):
        _refuse(table, column, values, {low: "and nothing else in it is negative"})


def _refuse(table: Table, column: str, values: Floats, signs: Mapping[float, str]) -> None:
    if signs and not table.conventions.has_no_other_code(column):
        code, sign = next(iter(signs.items()))
        table.refuse(
            column,
            pl.Series(values == code),
            f"{sign}, so that looks like a code for missing",
            f"Add {declaring(column, *(f'{code:.12g}' for code in signs))}. If it is a real value, "
            f"add {declaring(column, 'NA')} to say that the column has no other code.",
        )


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{abs(value):.12g}"))


def _low_codes(values: Floats, low: float) -> list[float]:
    if low >= 0 or low % 1:
        return []
    negative = pl.Series(values[values < 0]).unique().sort().to_numpy()
    if len(negative) > 9 or (negative % 1).any():
        return []
    rest = values[values >= 0]
    # A score in points can be -1. Among fractions, only a code is negative and always whole.
    fractional = len(rest) >= _ENOUGH and np.mean(rest % 1 > 0) > 0.7
    # Nor is the lowest score commoner than the next. A feature can be coded -1 and 1.
    heaped = low == -1 and rest.max(initial=0) > 1 and (values == -1).sum() > 2 * (rest == 0).sum()
    return negative.tolist() if fractional or heaped or all(map(_is_code, negative)) else []


def _far_codes(values: Floats, high: float) -> list[float]:
    codes = []
    while high > 0 and _is_code(high) and len(values := values[values < high]) >= _ENOUGH:
        codes.append(high)
        high = values.max()
        # A count of visits can well jump from 4 to 9, but 4 is then rare. An answer is not.
        answers = high <= 5 and np.mean(values == high) > 0.05 and not (values % 1).any()
        if (high < codes[-1] / 2 and (codes[-1] > 9 or high <= 1)) or answers:
            return codes + _far_codes(values, high)
    return []


def _labelled_codes(values: Floats, labelled: Mapping[float, str]) -> list[float]:
    """The ends of a scale have labels too, but they lie beside the values that have none."""
    codes = [code for code, label in labelled.items() if NO_ANSWER.search(label)]
    plain = values[~np.isin(values, list(labelled)) & ~np.isnan(values)] if labelled else values[:0]
    if len(plain) >= _ENOUGH:
        low, high = plain.min(), plain.max()
        near = max(1, (high - low) / 5)
        codes += [
            code
            for code, label in labelled.items()
            if (code < 0 <= low or not low - near <= code <= high + near)
            and not re.search(r"\d", label)  # As in "80 or over".
        ]
    return codes
