"""What saved rules and models have in common: plain JSON, checked on loading, that runs no code."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, model_validator

from healthparity.parity.groups import FEWEST, Grouping
from healthparity.parity.specs import columns_named, group_key, labels_of, quantile_cut
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.binary import yes_or_no
from healthparity.tables.header import Wanted
from healthparity.tables.labels import GENOTYPE
from healthparity.tables.read import read_wanted
from healthparity.tables.table import Conventions, Table
from healthparity.tables.text import ANY_CASE, MISSING_MARKERS, folded, is_numeral, spelled

SAVED_FORMAT = 2


class Part(BaseModel):
    """A frozen piece of a saved file, which refuses fields that it does not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_inf_nan="strings", allow_inf_nan=False
    )


class Saved(Part):
    """A whole rule or model, which can be written as JSON and applied to new rows."""

    format: Literal[2] = 2
    # The codes that meant missing in the rows that this was made from.
    missing: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, given: Any) -> Any:
        """Format 2 only adds fields, each of which has a default."""
        old = isinstance(given, dict) and given.get("format") == 1
        return given | {"format": SAVED_FORMAT} if old else given

    def predict(
        self,
        data: Source,
        *,
        keep: bool = False,
        sheet: str | None = None,
        missing: Sequence[str] = (),
        decimal: str | None = None,
    ) -> pl.DataFrame:
        """One row of results for each row of `data`, in order. `keep` puts its columns in front."""
        codes = [missing] if isinstance(missing, str | int | float) else missing
        conventions = Conventions(sheet, [*map(str, codes), *self.missing], decimal)
        wanted = Wanted(columns_named(self._columns()), everything=keep)
        table = read_wanted(data, wanted, conventions)
        results = self._predict(table)
        if not keep:
            return results
        given = _own_columns(table, wanted)
        for name in filter(given.__contains__, results.columns):
            other = f"{name} (given)"
            while other in given:
                other += " (given)"
            given = given.rename({name: other})
        return given.hstack(results)

    def to_json(self) -> str:
        """The text of the saved file, indented so that a person can read it."""
        return self.model_dump_json(indent=1)

    @abstractmethod
    def _columns(self) -> list[str]: ...

    @abstractmethod
    def _predict(self, table: Table) -> pl.DataFrame: ...


class Remedy(Saved):
    """A rule or a recalibration, with any doubts about the rows that it was made from."""

    doubts: list[str] = []

    def _warned(self, results: pl.DataFrame, warnings: Sequence[pl.Series] = ()) -> pl.DataFrame:
        """With the column `warning`, if a row can have one. Those who use it saw no report."""
        for one in self.doubts:
            assume(f"From the run that made this: {one}")
        doubted = [pl.lit("not reliable: made from data that are in doubt")] if self.doubts else []
        if not (parts := [*doubted, *warnings]):
            return results
        joined = pl.concat_str(parts, separator="; ", ignore_nulls=True)
        return results.with_columns(warning=joined.replace("", None))


def _own_columns(table: Table, wanted: Wanted) -> pl.DataFrame:
    """Each of the source's columns once, under its own heading, with nothing taken as missing."""
    names = {i: name for name, i in wanted.positions(table.header, table.name).items()}
    columns: dict[str, pl.Series] = {}
    for i, name in names.items():
        cells = table.column(name)
        if labels := table.value_labels.get(name):
            plain = replace(table, conventions=Conventions())
            cells = (plain.by_labels(name) or plain).column(name)
        if (codes := table.declared_codes.get(name)) is not None:
            if labels and cells.dtype == pl.String:
                codes = codes.replace({spelled(code): label for code, label in labels.items()})
            cells = cells.cast(pl.String).fill_null(codes)
        if table.header[i] or not i or not cells.is_null().all():
            heading = table.header[i] or name
            columns[name if heading in columns else heading] = cells
    return pl.DataFrame(columns)


def known_levels(
    table: Table,
    spec: str,
    levels: Sequence[str] | Mapping[str, object],
    *,
    required: bool,
    otherwise: int | None = None,
) -> Ints:
    """Each row's place in `levels`, or -1 if it has none.

    A new one gets `otherwise`, or is an error.
    """
    found = labels_of(table, spec, ask=False)
    plain = {yes_or_no(level) for level in levels} == {True, False} and len(levels) == 2

    def key(name: str) -> object:
        if plain:
            return yes_or_no(name)
        # The genotype aa is not the AA that this was made from, unless the user has said so.
        parts = name.split(" + ") if ANY_CASE not in spec else []
        return group_key(spec, name), *(part for part in parts if GENOTYPE.fullmatch(part.lower()))

    place = {key(level): i for i, level in enumerate(levels)}
    # A rare value is one thing. Codes in the place of labels, or nothing known at all, is another.
    recoded = not any(map(is_numeral, levels)) and all(map(is_numeral, found.names))
    # Beside 0, 1 is yes. Beside 2 alone, it could be either.
    recoded = recoded and not (plain and "0" in found.names)
    strange = len(found.codes) >= FEWEST and place.keys().isdisjoint(map(key, found.names))
    new = -2 if otherwise is None or (levels and (recoded or strange)) else otherwise
    places = [place.get(key(n), -1 if folded(n) in MISSING_MARKERS else new) for n in found.names]
    codes = np.array([*places, -1])[found.codes]
    if (codes == -2).any():
        unknown = [name for name, code in zip(found.names, places, strict=True) if code == -2]
        raise InputError(
            f"{table.place(spec)} holds {listing(map(quoted, unknown))}, first in data row "
            f"{np.argmax(codes == -2) + 1:,}, which was not among the rows that this was made "
            "from.",
            f"The known values are {listing(map(quoted, levels), 20)}. Correct those rows, or "
            "decide them by hand.",
        )
    if required and (codes < 0).any():
        raise InputError(
            f"{table.place(spec)} has no value in data row {np.argmax(codes < 0) + 1:,}, and "
            "the decision depends on it.",
            "Fill it in, or decide those rows by hand.",
        )
    return codes


def like_shares(score: Floats) -> bool:
    """Whether too many scores lie between 0 and 1 for that to be chance."""
    return bool(len(score) >= 20 and 0 <= score.min() < score.max() < 1)


def require_fixed_groups(grouping: Grouping, what: str = "A rule") -> None:
    """A saved rule, or a monitor, must find the same groups in new rows."""
    if any(map(quantile_cut, grouping.attribute.split("+"))):
        raise InputError(
            f"{what} cannot go by {quoted(grouping.attribute)}: new rows would have "
            "other quantiles.",
            "Give the cut points themselves, as in age:40,65.",
        )
