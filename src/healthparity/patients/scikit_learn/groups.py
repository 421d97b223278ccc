"""The sensitive columns, in any of the forms that scikit-learn's users give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from healthparity.runtime.errors import InputError
from healthparity.tables.columns import require_same_index

GroupColumns: TypeAlias = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class Sensitive:
    """One column or several, whose intersection gives each row's group."""

    columns: Sequence[Any]
    # The columns' names, where several came with names.
    names: Sequence[Any] | None = None

    @classmethod
    def of(cls, x: Any, group: GroupColumns, given: Any) -> "Sensitive":
        """Those `given`, or else the columns of `x` with those names or positions."""
        found = cls([])
        if given is not None:
            found = _split(given)
        elif group is not None:
            found = cls([_column(x, key) for key in np.atleast_1d(np.array(group, dtype=object))])
        if not found.columns:
            raise InputError(
                "The groups are not given.",
                "Pass sensitive_features, or name their column of X with group. Under "
                "scikit-learn's own scorers, only group reaches predict.",
            )
        require_same_index([x, *found.columns])
        return found

    @property
    def table(self) -> dict[str, Any]:
        """The columns under names of our own, as a user's may hold a + or a colon."""
        if len(self.columns) == 1:
            return {"group": self.columns[0]}
        return {f"group {i}": column for i, column in enumerate(self.columns, 1)}

    @property
    def attribute(self) -> str:
        """Their intersection, as `--group` would name it in `table`."""
        return "+".join(self.table)

    def references(self, reference: Any) -> list[str]:
        """As `--reference` would name the group, which has a value for each column."""
        if reference is None:
            return []
        values = reference if isinstance(reference, list | tuple) else [reference]
        return [f"{self.attribute}={' + '.join(map(str, values))}"]


def _split(given: Any) -> Sensitive:
    if isinstance(given, Mapping):
        names, columns = list(given), list(given.values())
    elif hasattr(given, "columns"):
        names = list(getattr(given, "column_names", None) or given.columns)
        columns = [_column(given, i) for i in range(len(names))]
    else:
        array = given if hasattr(given, "shape") else np.asarray(given, dtype=object)
        return Sensitive(list(array.T) if len(array.shape) == 2 else [given])
    return Sensitive(columns, names if len(names) > 1 else None)


def _column(table: Any, key: Any) -> Any:
    from scipy.sparse import issparse
    from sklearn.utils import _safe_indexing

    if issparse(table):
        return table.tocsc()[:, [key]].toarray().ravel()
    if not hasattr(table, "shape"):
        table = np.asarray(table, dtype=object)
    return _safe_indexing(table, key, axis=1)
