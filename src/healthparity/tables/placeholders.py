"""Numbers that are no measurement: codes for a missing value, and rows of totals."""

import re

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import listing, quoted, typed
from healthparity.tables.table import Table
from healthparity.tables.text import NO_ANSWER

# Such as 77, 888, 98, 999, 9997 and 99.9, and their negatives.
_HIGH = [float(digit * n) for digit in "678" for n in range(2, 10)]
_HIGH += [10.0**n - k for n in range(2, 10) for k in range(1, 6)]
_HIGH += [float(f"{'9' * n}.{'9' * m}") for n in range(1, 7) for m in range(1, 5)]
_CODES = [sign * code for code in (7.0, 8.0, 9.0, *_HIGH) for sign in (1, -1)]
# With fewer other values, one that stands apart from them is no surprise.
_ENOUGH = 20


def declaring(column: str, *codes: str) -> str:
    """The flags that declare codes for this column alone. Elsewhere, 9 may be a real value."""
    return " ".join(f"--missing {typed(f'{column}={code}')}" for code in codes)


def refuse_codes(table: Table, column: str, values: Floats, *, weights: bool = False) -> None:
    """Stop at an unmistakable code. One that could be a rare real value is kept, and noted.

    Sampling `weights` take a few values that lie far apart, so among them only 999 and up is one.
    """
    labels = {
        float(str(code)): label
        for code, label in table.value_labels.get(column, {}).items()
        if (values == code).any()
    }
    for code, label in labels.items():
        if _is_labelled_code(code, label, values[~np.isin(values, list(labels))]):
            _refuse(table, column, values, [code], f"whose label is {quoted(label)}")
    if labels:
        pairs = listing(f"{code:g} for {quoted(label)}" for code, label in labels.items())
        table.assume(column, f"was read as its stored numbers, with {pairs}.")

    cells = pl.Series("value", values)
    # Among fractions, only a code is negative and always whole.
    first = cells.head(1000).filter(cells.head(1000) >= 0).drop_nans()
    fractional = 0.7 * len(first) < (first % 1 > 0).sum()
    small = [-1.0, -2.0, -3.0, -4.0, -5.0, -6.0] if fractional else [-1.0]
    possible = [code for code in _CODES + small if not (weights and 0 < code < 999)]
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    present = [code for code in possible if low <= code <= high and (values == code).any()]
    if not present:
        return
    like_code = cells.is_in(present)
    others = values[~like_code.to_numpy() & ~np.isnan(values)]
    found = cells.filter(like_code).value_counts().sort("value").rows()
    verdicts = {code: _is_code(code, rows, others) for code, rows in found if len(others)}
    apart = [code for code, verdict in verdicts.items() if verdict is not False]
    if any(verdicts.values()):
        apart.sort(key=lambda code: not verdicts[code])
        _refuse(table, column, values, apart, "which stands apart from the other values")
    elif apart and not table.conventions.has_no_other_code(column):
        codes = [f"{code:.12g}" for code in apart]
        advice = f"If that means missing, add {declaring(column, *codes)}."
        table.assume(column, f"holds {listing(codes)}, kept as a value. {advice}")


def _is_code(code: float, rows: int, others: Floats) -> bool | None:
    """Whether a value like a code, in so many rows, is one. None if it only may be."""
    low, top = others.min(), others.max()
    risks = low >= 0 and top <= 1 and bool((others % 1).any())
    digits = f"{abs(code):.12g}".replace(".", "")
    nines = len(digits) if set(digits) == {"9"} else 0
    if code < 0 and low < 0:
        return code < -10 and _is_code(-code, rows, -others)
    if code == -1 and not (others % 1).any():  # A score in points is then near 0 as often.
        heaped = rows > _ENOUGH + 3 * np.sum(others == 0) and top > 1
        return bool(heaped or (rows >= 3 and low > 3)) or (None if low > 3 else False)
    if code < 0:
        return bool(risks or nines >= 2 or rows >= (3 if code > -10 else 2)) or None
    if len(others) < _ENOUGH:
        return False
    if code < 10:  # A count tails off. Answers coded up to 5 stop short, and their codes recur.
        signs = (rows >= 3) + (code >= top + 3) + int(np.sum(others == top) >= _ENOUGH)
        return bool(risks or (top <= 5 and signs >= 2 and not (others % 1).any()))
    # A heap outnumbers the real values around it, which may be larger still.
    near = 0.1 if nines >= 3 and code > 100 else 0.5
    if rows >= 3 + np.sum((others > code * (1 - near)) & (others < code / (1 - near))) * 2:
        return True
    if code <= 2 * top:
        return False
    return bool(rows > 1 or nines >= 3 or code > (3 if nines else 8) * top) or None


def _is_labelled_code(code: float, label: str, plain: Floats) -> bool:
    """The ends of a scale have labels too, but they lie beside the values that have none."""
    plain = plain[~np.isnan(plain)]
    if len(plain) < _ENOUGH or re.search(r"\d", label) or NO_ANSWER.search(label):
        return bool(NO_ANSWER.search(label))  # A label with a number is such as "80 or over".
    low, high = plain.min(), plain.max()
    near = max(1, (high - low) / 5)
    return bool(code < 0 <= low or not low - near <= code <= high + near)


def refuse_codes_among_counts(table: Table, column: str, values: Floats, *, signed: bool) -> None:
    """Downward revisions differ in size, and are seldom of 999. A horizon can often be -1."""
    negative = values[values < 0]
    if len(negative) and (negative == (low := negative[0])).all():
        recurs = not signed and len(negative) >= _ENOUGH
        if recurs or re.fullmatch(r"-99+", f"{low:.12g}"):
            _refuse(table, column, values, [low], "and nothing else in it is negative")


def _refuse(table: Table, column: str, values: Floats, codes: list[float], sign: str) -> None:
    if not table.conventions.has_no_other_code(column):
        table.refuse(
            column,
            pl.Series(values == codes[0]),
            f"{sign}, so that looks like a code for missing",
            f"Add {declaring(column, *(f'{code:.12g}' for code in codes))}. If it is a real value, "
            f"add {declaring(column, 'NA')} to say that the column has no other code.",
        )


def _columns_alike(frame: pl.DataFrame, rows: list[int]) -> list[pl.Series]:
    plain = [one for one in frame[rows] if not (one.dtype.is_nested() or one.dtype.is_object())]
    return [frame[one.name] for one in plain if one.n_unique() == 1]


def refuse_totals(table: Table, column: str, values: Floats) -> None:
    """Stop if a row at either end, with any that share a label with it, adds up to the rest."""
    if len(values) < _ENOUGH:
        return
    usual = np.abs(np.nan_to_num(values[1:1000])).mean()
    # A total can have a mean or a grand total under it.
    for row in (0, *range(len(values) - 3, len(values))):
        end = row + 1 if row else len(values)
        if not abs(values[row]) > 2 * usual:
            continue
        # Only totals can be half as large as a total, so those rows must share the label.
        large = np.flatnonzero(2 * np.abs(values[:end][:1000]) >= abs(values[row]))[:8]
        for cells in _columns_alike(table.frame[:end], [row, *large.tolist()]):
            alike = cells.eq_missing(cells.gather([row])).to_numpy()
            if (2 * np.abs(values[:end][:1000][~alike[:1000]]) >= abs(values[row])).any():
                continue
            total, rest = np.nansum(values[:end][alike]), np.nan_to_num(values[:end][~alike])
            # The cells may have been rounded after they were summed.
            equal = abs(total - rest.sum()) <= min(2e-3 * abs(total), np.sqrt(len(rest)))
            if equal and abs(values[row]) > 2 * np.abs(rest).max(initial=0) and rest.any():
                problem = "which is the sum of the other rows"
                table.refuse(column, pl.Series(alike), problem, "Remove the rows of totals.")
