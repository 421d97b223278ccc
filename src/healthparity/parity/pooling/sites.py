"""Saved audits as sites: whether they can be pooled, and their groups under one spelling."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from healthparity.parity.groups import BY, OVERALL, Keys
from healthparity.parity.pooling.figures import SiteFigures, Subject, subject_of
from healthparity.parity.pooling.levels import OVERLAP
from healthparity.parity.result import GroupEstimates, Result
from healthparity.parity.specs import group_key
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.tables.text import heading_key

TABLES = ("metrics", "gaps")
_OF_PEOPLE = ("audit classifier", "audit regression", "audit multiclass", "audit alerts")
# Figures mean the same at two sites only if these settings agree.
_SETS = ("positive", "predicted_positive", "competing")
_ALIKE = (
    *("outcome", "score", "prediction", "threshold", "device_threshold", "lower_is_positive"),
    *("probability", "prevalence", "horizon", "window", "silence", "order", "rate_margin", *_SETS),
)
# Two sites with fewer people can have the same counts by chance.
_NO_COINCIDENCE = 200


def check_alike(audits: Mapping[str, Result]) -> None:
    """Refuse audits, by name, that are not of one model on one question."""
    (first, model), *_ = audits.items()
    for name, audit in audits.items():
        if audit.kind not in _OF_PEOPLE:
            raise InputError(
                f"{quoted(name)} is a result of {audit.kind}, which cannot be pooled.",
                "Give audits of one model in people, such as those of audit classifier.",
            )
        if audit.kind != model.kind:
            raise InputError(
                f"{quoted(first)} is a result of {model.kind}, and {quoted(name)} of {audit.kind}.",
                "Pool one kind at a time.",
            )
        if not audit.estimates and audit.tables["metrics"]["se"].count():
            raise InputError(
                f"{quoted(name)} was saved by an earlier healthparity, with no covariances.",
                "Ask that site to make it again, with healthparity run settings.toml.",
            )
        if overlap := [one for one in audit.findings if one.code == OVERLAP]:
            raise InputError(f"{quoted(name)}: {overlap[0]}", "Give its audit without --by.")
    for option in _ALIKE:
        agreed(audits, option, "Their figures mean different things. Audit every site alike.")


def agreed(audits: Mapping[str, Result], option: str, remedy: str) -> Any:
    """The value that every site gave an option."""
    seen: dict[object, tuple[str, Any]] = {}
    for name, audit in audits.items():
        value = audit.record.settings.get(option)
        seen.setdefault(_meaning(option, value), (name, value))
    if len(seen) > 1:
        each = (
            f"{'not given' if value is None else listing(_listed(value))} at {quoted(name)}"
            for name, value in seen.values()
        )
        raise InputError(f"--{option.replace('_', '-')} is {listing(each, 4)}.", remedy)
    return next(iter(seen.values()))[1]


def _meaning(option: str, value: Any) -> object:
    if value is None or (value is False and option != "probability"):
        return frozenset() if option in _SETS else None
    texts = tuple(map(heading_key, _listed(value)))
    if option in _SETS:  # These mean yes without being named.
        return frozenset(texts) - ({"1", "true", "yes"} if len(texts) == 1 else set())
    return frozenset(texts) if option == "floor" else texts


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@dataclass
class Sites:
    """The figures of all the sites. An audit with `--by` is a site for each of its levels.

    Attributes:
        audit_of: The name of the audit that each site comes from.
        keys: Those of each subject, as the first site has them.
        people: By attribute, group and site, how many there are, or None if that is withheld.
    """

    figures: SiteFigures = field(default_factory=SiteFigures)
    audit_of: dict[str, str] = field(default_factory=dict)
    keys: dict[Subject, Keys] = field(default_factory=dict)
    people: dict[str, dict[str, dict[str, int | None]]] = field(default_factory=dict)
    _first: dict[object, str] = field(default_factory=dict)
    _spelt: dict[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def of(cls, audits: Mapping[str, Result]) -> "Sites":
        """Sites that are given twice are refused."""
        sites, marks = cls(), dict[object, str]()
        for name, audit in audits.items():
            for mark in (*_sources(audit), *sites._add(name, audit, alone=len(audits) == 1)):
                if marks.setdefault(mark, name) != name:
                    raise InputError(
                        f"{quoted(marks[mark])} and {quoted(name)} are audits of the same people.",
                        "Give each site once.",
                    )
        if len(sites.audit_of) < 2:
            raise InputError(
                "There is only one site to pool.",
                "Give the folders of two audits or more, or of one that was made with --by.",
            )
        return sites

    def spelling(self, within: str, name: str) -> str:
        """As the first site has it. `within` is an attribute, a key, or empty for an attribute."""
        if (within, name) not in self._spelt:
            key = group_key(within, name) if within else heading_key(name)
            self._spelt[within, name] = self._first.setdefault((within, key), name)
        return self._spelt[within, name]

    def _add(self, name: str, audit: Result, *, alone: bool) -> Iterator[object]:
        """File an audit's figures, and yield those that no other people could have."""
        table = audit.tables["metrics"]
        keys = [key for key in audit.keys if key in table]
        counts: dict[tuple[Any, ...], dict[tuple[str, str], Any]] = defaultdict(dict)
        for row in table.select(*keys, "attribute", "metric", "group", "n").rows():
            counts[row[:-3]][row[-3:-1]] = row[-1]
        estimates: dict[tuple[Any, ...], list[GroupEstimates]] = defaultdict(list)
        for one in audit.estimates:
            estimates[*map(one.keys.get, keys), one.attribute].append(one)
        for labels, n in counts.items():
            own, attribute = dict(zip(keys, labels, strict=False)), self.spelling("", labels[-1])
            level = own.pop(BY, None)
            site = name if level is None else level if alone else f"{name}: {level}"
            own = {k: self.spelling(k, v) if isinstance(v, str) else v for k, v in own.items()}
            self.audit_of[site], subject = name, subject_of(own, attribute)
            self.keys.setdefault(subject, own)
            spellings = {group: self.spelling(attribute, group) for _, group in n}
            self.figures.add(site, subject, estimates[labels], n, spellings)
            most = Counter[str]()
            for (_, group), count in n.items():
                most[group] = max(most[group], count or 0)
            for group, count in most.items():
                sizes = self.people.setdefault(attribute, {}).setdefault(spellings[group], {})
                sizes[site] = max(count, sizes.get(site) or 0) or None
            # Rounded, as rows in another order give sums that differ in their last digits.
            figures = {
                one.metric: frozenset(one.estimate.round(10).tolist()) for one in estimates[labels]
            }
            many = attribute != OVERALL and most.total() >= _NO_COINCIDENCE
            if figures and (many or (attribute == OVERALL and figures.keys() & {"brier", "mae"})):
                yield subject, frozenset(most.values()), frozenset(figures.items())


def _sources(audit: Result) -> Iterator[object]:
    """Its file of people, which sites do not share as they may a --context."""
    settings = audit.record.settings
    shared = PurePath(settings.get("context", "")).name
    for path, digest in audit.record.inputs.items():
        if PurePath(path).name != shared:
            yield digest, settings.get("sheet")
    yield id(audit)
