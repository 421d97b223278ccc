"""`pool`: combine the saved audits of sites that cannot share rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

from annotated_types import Gt

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.options import FilePath, Option, flag_name
from healthparity.runtime.record import assume, note_input

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Folders = Annotated[
    "FilePath | Result | Sequence[FilePath | Result] | Mapping[str, FilePath | Result]",
    Option(
        "The --out folder of each site's audit. One that was made with --by is a site for each "
        "of its levels. In Python, results too, and a dict names them.",
        "Data",
        list[str],
        "file",
    ),
]
Margin = Annotated[
    Annotated[float, Gt(0)] | None,
    Option(
        "The largest tolerable difference in a rate or in AUC or, for a regression, in bias. The "
        "default is that of the sites.",
        "Verdicts",
    ),
]
_REGRESSION = "audit regression"


@command("pool")
def pool(
    folders: Folders,
    *,
    reference: common.Reference = (),
    criterion: people.Criterion = None,
    margin: Margin = None,
    ratio_margin: common.RatioMargin = None,
    floor: common.Floor = (),
    require: common.Require = None,
    out: common.Out = None,
    figures: common.Figures = None,
) -> "Result":
    """Combine the saved audits of one model at several sites, without their rows.

    Each site's own gap is pooled, and the mean gets a verdict. The result also says how much the
    sites differ, and what to expect at a new one. The criterion, margins and floors are those of
    the sites, unless you give them.

    Example:
        healthparity pool north-audit south-audit east-audit --out pooled
    """
    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.parity.pooling.audit import Asked, pooled_audit
    from healthparity.parity.pooling.sites import agreed, check_alike
    from healthparity.parity.verdicts import Margins
    from healthparity.patients.criteria import CRITERIA, Criterion

    audits = _opened(common.listed(folders))
    check_alike(audits)
    first = next(iter(audits.values()))

    def chosen(option: str, given: Any) -> Any:
        return given or agreed(audits, option, f"Say which holds with {flag_name(option)}.")

    margin, floors = chosen("margin", margin), chosen("floor", floor) or ()
    standard = Standard.of(margin, chosen("ratio_margin", ratio_margin), floors, require)
    rule, rate_margin = Criterion.of(chosen("criterion", criterion)), None
    if first.kind == _REGRESSION:
        rate_margin = first.record.settings.get("rate_margin", Margins.difference)
        in_units = margin or _usual_margin(audits)
        standard = replace(standard, margins=replace(standard.margins, difference=in_units))
    elif margin and margin >= 1:
        raise InputError(f"--margin cannot be {margin:g}.", "Give a share: 0.05 is 5 points.")
    references = common.listed(reference) or _shared_references(audits)
    judged = rule.judged() if criterion else None
    asked = Asked(references, judged, rule.ideals(), rate_margin, standard.floors)
    audit = pooled_audit(audits, asked)
    if criterion:
        measured = {values.metric for one in audit.measurements for values in one.estimates}
        if lacking := [name for name in CRITERIA[criterion] if name not in measured]:
            raise InputError(
                f"--criterion {criterion} needs {lacking[0]}, which no site measured.",
                "Choose another, or leave it out.",
            )
        audit = audit.also_with(Criterion=rule.described(risks=False))
    return conclude(audit, standard)


def _opened(given: list[Any]) -> "dict[str, Result]":
    """Each audit, by the name of its site."""
    from healthparity.parity.pooling.sites import TABLES
    from healthparity.parity.result import Result
    from healthparity.report.files import INDEX
    from healthparity.report.loading import folder_of, load_part

    names = None
    if len(given) == 1 and isinstance(given[0], Mapping):
        names, given = list(map(str, given[0])), list(given[0].values())
    if not given or not all(isinstance(one, str | PathLike | Result) for one in given):
        raise InputError("pool needs saved audits.", "Give each site's folder, or its Result.")
    audits, places, seen = [], [], set()
    for one in given:
        if isinstance(one, Result):
            audits.append(one)
            places.append(one.reports[-1].parent.resolve() if one.reports else None)
            continue
        audits.append(load_part(one, TABLES))
        places.append(place := folder_of(one).resolve())
        if place in seen:
            raise InputError(f"{quoted(place.name)} is given twice.", "Give each site once.")
        seen.add(place)
        note_input(place / INDEX)
    return dict(zip(names or _names(places), audits, strict=True))


def _names(places: Sequence[Path | None]) -> list[str]:
    """The folders' names or, for north/audit and south/audit, those above. Or else numbers."""
    for depth in (1, 2):
        names = [
            "".join(place.parts[-depth:][:1]) if place else str(i)
            for i, place in enumerate(places, 1)
        ]
        if len(set(names)) == len(names):
            return names
    return [f"{place.name if place else 'site'} ({i})" for i, place in enumerate(places, 1)]


def _shared_references(audits: "Mapping[str, Result]") -> list[str]:
    """Those that every site chose. Otherwise the largest group serves, as in one audit."""
    first, *others = (audit.record.settings.get("reference", []) for audit in audits.values())
    return [one for one in first if all(one in theirs for theirs in others)]


def _usual_margin(audits: "Mapping[str, Result]") -> float:
    """By default a regression's margin comes from the spread of each site's own outcomes."""
    tables = (audit.tables["gaps"].filter(metric="bias") for audit in audits.values())
    margins = [table["margin_high"][0] for table in tables if len(table)] or [1.0]
    assume("The margin for bias is the median of the sites' own. Set it with --margin.")
    return float(f"{median(margins):.2g}")
