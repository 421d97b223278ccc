"""The user's own names for columns that otherwise go by usual ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from healthparity.runtime.errors import InputError, quoted, suggestion

ROLES = (
    "region",
    "date",
    "cases",
    "deaths",
    "population",
    "value",
    "origin",
    "horizon",
    "target",
    "model",
    "quantile",
)


@dataclass(frozen=True)
class Roles:
    """What `--column` says. A role can have several names, for files that differ."""

    given: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Each file need not have every column, so a misspelt name shows only when all are read.
    _found: set[str] = field(default_factory=set, compare=False)
    _headings: dict[str, None] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, pairs: Iterable[str]) -> "Roles":
        """From each ROLE=NAME, split at its first equals sign."""
        given: dict[str, list[str]] = {}
        for pair in pairs:
            role, _, name = (part.strip() for part in pair.partition("="))
            if not name:
                raise InputError(
                    f"--column {quoted(pair)} names no column.",
                    "Write ROLE=NAME, as in cases=disease_cases.",
                )
            if role.lower() not in ROLES:
                raise InputError(
                    f"--column has no role {quoted(role)}.", suggestion(role, ROLES, "roles")
                )
            given.setdefault(role.lower(), []).append(name)
        return cls(given)

    def names(self, *roles: str) -> list[str]:
        """The names given for these roles, or for all."""
        return [name for role in roles or self.given for name in self.given.get(role, ())]

    def note(self, loaded: Iterable[str], header: Iterable[str]) -> None:
        """Remember what a table held."""
        if self.given:
            self._found.update(loaded)
            self._headings.update(dict.fromkeys(filter(None, header)))

    def require_found(self, *roles: str) -> None:
        """Refuse a name for these roles, or for any, that no table read so far has held."""
        for name in self.names(*roles):
            if name not in self._found:
                raise InputError(
                    f"--column names {quoted(name)}, which no file has.",
                    suggestion(name, self._headings, "columns"),
                )
