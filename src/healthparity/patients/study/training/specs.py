"""What `--feature` can say: a column, a column cut into bins, or a share of its expected value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from healthparity.parity.specs import cut_points_of
from healthparity.patients.features import AS_CATEGORY
from healthparity.runtime.errors import InputError, quoted
from healthparity.tables.numbers import holds_numbers, numbers
from healthparity.tables.table import Table


@dataclass(frozen=True)
class FeatureSpec:
    """One `--feature` as parsed, before anything is learnt from the data."""

    column: str
    cuts: Sequence[float] = ()
    quantiles: int = 0
    # The columns from which its expected value is predicted.
    given: Sequence[str] = ()
    category: bool = False

    @property
    def columns(self) -> list[str]:
        """Every column that must be loaded for this feature."""
        return [self.column, *self.given]


def columns_in(texts: Sequence[str]) -> list[str]:
    """Every column that the texts could mean."""
    return [
        name.strip()
        for text in texts
        for name in (text, text.rpartition(":")[0], *re.split("[~+]", text))
        if name
    ]


def to_read(specs: Sequence[FeatureSpec]) -> list[str]:
    """Each column once, as `read_features` takes it."""
    categories = {spec.column for spec in specs if spec.category}
    columns = dict.fromkeys(column for spec in specs for column in spec.columns)
    return [column + AS_CATEGORY if column in categories else column for column in columns]


def read_specs(table: Table, texts: Sequence[str], outcomes: Sequence[str]) -> list[FeatureSpec]:
    """Parse each `--feature`. A repeat, an outcome, or a cut of categories is refused."""
    if not texts:
        raise InputError("There is nothing to train on.", "Add --feature, once for each column.")
    specs = [_spec(table, text) for text in texts]
    for i, spec in enumerate(specs):
        if spec.column in (earlier.column for earlier in specs[:i]):
            raise InputError(f"{quoted(spec.column)} is a feature twice.", "Give it once.")
        for column in spec.columns:
            table.column(column)
            if column in outcomes:
                raise InputError(
                    f"{quoted(column)} is both an outcome and a feature.", "Choose one."
                )
        if (spec.cuts or spec.quantiles or spec.given) and not holds_numbers(table, spec.column):
            numbers(table, spec.column)  # This names the text, if that is the cause.
            raise InputError(
                f"{table.place(spec.column)} holds categories, which cannot be cut.",
                "Give it as it is.",
            )
    return specs


def _spec(table: Table, text: str) -> FeatureSpec:
    if table.has(text):
        return FeatureSpec(text)
    if text.endswith(AS_CATEGORY):
        return FeatureSpec(text.removesuffix(AS_CATEGORY), category=True)
    if "~" in text:
        column, _, given = text.partition("~")
        return FeatureSpec(
            column.strip(), quantiles=3, given=[name.strip() for name in given.split("+")]
        )
    column, colon, cuts = text.rpartition(":")
    if not colon:
        return FeatureSpec(text)
    points = cut_points_of(text, cuts)
    return (
        FeatureSpec(column, quantiles=points)
        if isinstance(points, int)
        else FeatureSpec(column, points)
    )
