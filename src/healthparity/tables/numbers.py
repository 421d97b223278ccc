"""Columns of numbers, however they are written. Missing values become NaN."""

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, quoted
from healthparity.tables.columns import widened
from healthparity.tables.placeholders import refuse_codes, refuse_codes_among_counts, refuse_totals
from healthparity.tables.table import Table, is_text
from healthparity.tables.text import MISSING_MARKERS


def _pattern(decimal: str, grouping: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}({grouping}\d{{3}})+|[1-9]\d?({grouping}\d\d)+{grouping}\d{{3}}"
    return rf"^[+-]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)(e[+-]?\d+)?$".replace(
        r"\d", "[0-9]"
    )


_GROUPING = {"point": "[, ']", "comma": "[. ']"}
_STYLES = {"point": _pattern(r"\.", _GROUPING["point"]), "comma": _pattern(",", _GROUPING["comma"])}
# Products of larger numbers would overflow.
_LARGEST = 1e50


def numbers(
    table: Table, column: str, *, counts: bool = False, signed: bool = False, weights: bool = False
) -> Floats:
    """With `counts`, 12.000 is as likely twelve thousand as twelve, whatever the separator.

    Counts and `signed` values can be revised below zero, so a lone -9 among them is no code.
    """
    if (named := table.by_labels(column)) and holds_numbers(named, column):
        table = named  # Numbers that were saved as a factor.
    cells = widened(table.cells(column))
    declared = table.missing_codes(column)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        values = cells.cast(pl.Float64)
    elif is_text(cells):
        values = _parsed(table, column, cells.cast(pl.String), declared, counts)
    else:
        raise InputError(f"{table.place(column)} holds {cells.dtype} values.", "It needs numbers.")
    array = values.to_numpy()
    if declared:
        codes = pl.Series(list(declared)).cast(pl.Float64, strict=False)
        array = np.where(np.isin(array, codes.to_numpy()), np.nan, array)
    if max(np.fmax.reduce(array, initial=0), -np.fmin.reduce(array, initial=0)) > _LARGEST:
        table.refuse(
            column,
            pl.Series(np.abs(array) > _LARGEST),
            "which is not finite, or is absurdly large",
            "Correct it, or empty it.",
        )
    if counts or signed:
        refuse_codes_among_counts(table, column, array, signed=signed)
    else:
        refuse_codes(table, column, array, weights=weights)
        refuse_totals(table, column, array)
    return array


def holds_numbers(table: Table, column: str) -> bool:
    """Whether most filled cells are numbers. Any text among them is then a slip, not a category."""
    cells = table.cells(column)
    if named := table.by_labels(column):
        return holds_numbers(named, column)
    if labels := table.value_labels.get(column):  # A measurement has a few, as for "80 or over".
        values = set(cells.drop_nulls().unique())
        return cells.dtype.is_numeric() and len(values & labels.keys()) < len(values) / 2
    if not is_text(cells):
        return cells.dtype.is_numeric()
    cells, declared = cells.cast(pl.String), table.conventions.missing_codes(column)
    if not declared and cells.cast(pl.Float64, strict=False).is_finite().sum() > 0.9 * len(cells):
        return True
    text = _tidied(cells, declared).drop_nulls()
    numeric = text.str.strip_suffix("%").str.contains("|".join(_STYLES.values()))
    # Many values that are each a number and one unit, such as "120 mg", are not categories.
    units = text.str.extract(r"^[<>]?[\d.,]+ ?(\D{1,12})$")
    measured = not units.has_nulls() and units.n_unique() == 1 and text.n_unique() > 20
    return len(text) > 0 and (measured or numeric.sum() > 0.9 * len(text))


def _tidied(cells: pl.Series, declared: set[str]) -> pl.Series:
    text = pl.first().str.normalize("NFKC").str.strip_chars(" \t\r\n\x00").str.to_lowercase()
    text = text.str.replace_many(["\u2212", "\u2019", " %"], ["-", "'", "%"])
    # Accountants write a negative amount as (12.50) or 12.50-.
    text = text.str.replace(r"^(?:[$€£₹¥] *)?\(([$€£₹¥]?[\d.,]*\d%?)\)$|^([\d.,]*\d)-$", "-$1$2")
    text = text.str.replace(r"^([+-]?)[$€£₹¥] *(\d)|(\d) ?[$€£₹¥]$", "$1$2$3")
    markers = list(MISSING_MARKERS | declared)
    return cells.to_frame().select(pl.when(~text.is_in(markers)).then(text)).to_series()


def _parsed(
    table: Table, column: str, cells: pl.Series, declared: set[str], counts: bool
) -> pl.Series:
    stated = table.conventions.decimal
    point_in_doubt = not stated and (table.point_in_doubt or counts or _like_thousands(cells))
    plain = cells.cast(pl.Float64, strict=False)
    settled = stated != "comma" and not (
        point_in_doubt and cells.str.contains(".", literal=True).any()
    )
    if settled and plain.null_count() == cells.null_count():
        return plain
    unparsed = cells.filter(plain.is_null()).unique()
    if "-" not in declared and (dashes := _accounting_zeros(cells, unparsed)).any():
        table.assume(column, "has dashes where Excel's accounting style shows 0, read as 0.")
        return _parsed(table, column, cells.clone().set(dashes, "0"), declared, counts)
    if settled and _tidied(unparsed, declared).is_null().all():
        _note_markers(table, column, plain.null_count() - cells.null_count())
        return plain

    text = _tidied(cells, declared)
    _note_markers(table, column, text.null_count() - cells.null_count())
    if (text.str.starts_with("-") & cells.str.contains(r"[)-]\s*$")).any():
        table.assume(
            column, "has numbers in brackets or with a minus after them, read as negative."
        )
    percent = text.str.ends_with("%")
    text = text.str.strip_suffix("%")
    style = _decimal_mark(table, column, text, point_in_doubt)
    digits = text.str.replace_all(_GROUPING[style], "").str.replace(",", ".", literal=True)
    if not percent.any():
        return digits.cast(pl.Float64)
    table.refuse(
        column, ~percent, "while other rows have a percent sign", "Write them all in one form."
    )
    table.assume(column, "has percent signs, so 25% was read as 0.25.")
    # Moving the point in the text gives exactly the number that 0.191 would; dividing may not.
    shifted = (digits + "e-2").cast(pl.Float64, strict=False)
    return shifted.fill_null(digits.cast(pl.Float64) / 100)


def _accounting_zeros(cells: pl.Series, unparsed: pl.Series) -> pl.Series:
    """That style pads its dash to line up with the decimals, or puts a currency sign by it."""
    dash = r"^ *- {2,}$|^ *[$€£₹¥] *- *$|^ *- +[$€£₹¥] *$"
    if not unparsed.str.contains(dash).any():
        return pl.Series([False])
    # A file of fixed widths pads a dash too, but writes its zeros.
    has_zeros = cells.str.contains(r"^[ $€£₹¥]*0([.,]0+)?[ $€£₹¥]*$").any()
    return cells.str.contains(dash).fill_null(False) & (not has_zeros)


def _note_markers(table: Table, column: str, count: int) -> None:
    if count:
        table.assume(column, f"has {count:,} cell(s) with a marker such as NA, taken as missing.")


def _like_thousands(cells: pl.Series) -> bool:
    """Whether the first cells are all such as 850 and 3.997, which rounding seldom gives."""
    first = cells.head(1000).drop_nulls()
    grouped = first.str.contains(r"^-?(0|[1-9]\d{0,2}(\.\d{3})*)$")
    return grouped.all() and first.str.contains(r"^\d{3}$").any()


def _decimal_mark(table: Table, column: str, text: pl.Series, point_in_doubt: bool) -> str:
    fits = {style: text.str.contains(pattern) for style, pattern in _STYLES.items()}
    table.refuse(
        column,
        ~(fits["point"] | fits["comma"]),
        "which is not a number",
        "Correct it, or add --missing with that text if it means that there is no value.",
    )
    if stated := table.conventions.decimal:
        # One run can read a German file of counts and an English one of forecasts.
        own = "comma" if table.point_in_doubt else "point"
        if fits[own].all() and not fits[stated].all():
            table.assume(column, f"was read with a decimal {own}, the only mark that fits it.")
            return own
        problem = f"which does not fit --decimal {stated}"
        table.refuse(column, ~fits[stated], problem, "Write all numbers with one decimal mark.")
        return stated
    if not fits["point"].all():
        row = (~fits["point"]).arg_true()[0]
        other = f"{quoted(table.column(column)[row])} {table.where(row)}"
        table.refuse(
            column,
            ~fits["comma"],
            f"and {other}, so it mixes decimal points and decimal commas",
            "Write all numbers with one decimal mark.",
        )
        table.assume(column, "was read with a decimal comma.")
        return "comma"
    if fits["comma"].all():
        table.refuse(
            column,
            text.str.contains("[,.]" if point_in_doubt else ","),
            "where the mark could be a decimal mark or set off thousands",
            "Add --decimal point if 1,234 is over a thousand, or --decimal comma if 1.234 is.",
        )
    if text.str.contains(",", literal=True).any():
        table.assume(column, "was read with commas between thousands.")
    return "point"
