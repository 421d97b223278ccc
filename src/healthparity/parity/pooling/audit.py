"""The audit that `pool` hands to `conclude`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Sentences, Verdicts, WriteUp
from healthparity.parity.contrasts import Spread
from healthparity.parity.floors import Floor
from healthparity.parity.groups import BY, OVERALL, Grouping, with_references
from healthparity.parity.measurement import Measurement, metrics_table, table_of
from healthparity.parity.metrics import metric
from healthparity.parity.pooling import findings as words
from healthparity.parity.pooling.gaps import (
    pooled_contrasts,
    pooled_table,
    with_spread,
    without_the_reference,
)
from healthparity.parity.pooling.metrics import pooled_estimates
from healthparity.parity.pooling.shortfalls import singly_short
from healthparity.parity.pooling.sites import Sites
from healthparity.parity.result import Result
from healthparity.parity.specs import quantile_cut
from healthparity.parity.verdicts import Family, Gap
from healthparity.parity.wording.gaps import gap_sentences
from healthparity.parity.wording.rounding import plural
from healthparity.runtime.errors import listing

_SITE_GAPS = {
    **dict.fromkeys(("reference", "metric", "measure"), pl.String),
    **dict.fromkeys(("estimate", "low", "high", "variance", "weight"), pl.Float64),
    **dict.fromkeys(("group_value", "reference_value"), pl.Float64),
    **dict.fromkeys(("verdict", "note"), pl.String),
}


@dataclass(frozen=True)
class Asked:
    """What is judged.

    Attributes:
        references: Each as ATTRIBUTE=VALUE.
        judged: The metrics whose gaps get a verdict. None means those that had one at the sites.
        ideals: As for a `Measurement`.
        rate_margin: For rates, where the audit's own margin is in the units of an outcome.
        floors: Those of the standard.
    """

    references: Sequence[str]
    judged: Collection[str] | None
    ideals: Mapping[str, float]
    rate_margin: float | None
    floors: Sequence[Floor]


def pooled_audit(audits: Mapping[str, Result], asked: Asked) -> Audit:
    """Of audits, by name, that `check_alike` has passed."""
    sites, first = Sites.of(audits), next(iter(audits.values()))
    keys = [key for key in first.keys if key != BY]
    at_sites = _judged_at_sites(audits, keys, sites)
    measured, spreads = _measurements(sites, asked, at_sites)
    compared = [one for one in measured if one.estimates[0].metric in at_sites]
    given = list(pooled_contrasts(compared, sites.figures))
    main = Family(measured, "always", given=given)
    each = [one for gap in given if gap.spread for one in gap.spread.each]
    singly = Family([], "if beyond", given=[*each, *without_the_reference(compared, sites.figures)])
    varying = [key for key in keys if len({one.keys.get(key) for one in measured}) > 1]

    def describe(gap: Gap) -> Sentences:
        lead, rest = gap_sentences(gap)
        which = [f"for {key} {gap.keys[key]}, " for key in varying if gap.keys.get(key) is not None]
        over = f"over {gap.spread.sites:,} sites, " if gap.spread else ""
        return Sentences(f"{over}{''.join(which)}{lead}", rest)

    def write_up(verdicts: Verdicts) -> WriteUp:
        gaps, own = [g for g in verdicts.of[main] if not g.against_ideal], verdicts.of[singly]
        tables = {
            "metrics": with_spread(metrics_table(measured), spreads),
            "gaps": pooled_table(gaps),
            "site_gaps": table_of(own, _SITE_GAPS).with_columns(
                verdict=pl.when(pl.col("verdict") == "exceeds").then("verdict")
            ),
            "sites": _sites_table(sites),
        }
        judged = {name for name, keyed in at_sites.items() if keyed and asked.judged is None}
        of_floors = [
            *singly_short(audits, asked.floors, tables["metrics"]),
            *words.floor_ranges(tables["metrics"], asked.floors),
        ]
        told = words.write_up(audits, sites, measured, judged, gaps, own, describe, of_floors)
        return replace(told, tables=tables)

    names = list(sites.audit_of)
    about = {"Data": f"saved audits of {plural(len(names), 'site')}: {listing(names)}"}
    about |= {key: first.about[key] for key in ("Model", "Criterion") if key in first.about}
    title = f"{first.title}, pooled over {len(names):,} sites"
    return Audit(title, keys, [main], describe, [Analysis(write_up, [singly])], about)


def _judged_at_sites(
    audits: Mapping[str, Result], keys: Sequence[str], sites: Sites
) -> dict[str, set[tuple[object, ...]]]:
    """For each metric that the sites compared, the keys under which it had a verdict."""
    found: dict[str, set[tuple[object, ...]]] = {}
    for table in (audit.tables["gaps"] for audit in audits.values() if len(audit.tables["gaps"])):
        columns = (table[name].to_list() for name in ("metric", "verdict", *keys))
        for name, verdict, *labels in set(zip(*columns, strict=True)):
            each = zip(keys, labels, strict=True)
            spelt = tuple(sites.spelling(k, v) if isinstance(v, str) else v for k, v in each)
            found.setdefault(name, set()).update([spelt] if verdict else [])
    return found


def _measurements(
    sites: Sites, asked: Asked, at_sites: Mapping[str, Collection[tuple[object, ...]]]
) -> tuple[list[Measurement], list[Spread]]:
    """One for each metric and attribute, and the spread for each of their rows in `metrics`."""
    groupings = {attribute: _grouping(attribute, sites) for attribute in sites.people}
    named = [one for one in groupings.values() if one.attribute != OVERALL]
    groupings |= {one.attribute: one for one in with_references(named, asked.references)}
    measured, spreads = [], []
    for subject, keys in sites.keys.items():
        grouping = groupings[subject[1]]
        for name in sites.figures.metrics(subject):
            values, spread = pooled_estimates(sites.figures, subject, name, grouping)
            had_verdicts = tuple(keys.values()) in at_sites.get(name, ())
            judged = had_verdicts if asked.judged is None else name in asked.judged
            spreads += spread
            measured.append(
                Measurement(
                    grouping,
                    [values],
                    [name] if judged else [],
                    keys,
                    of_people=False,  # Each site has withheld what it must.
                    margin=asked.rate_margin if metric(name).percent else None,
                    ideals=asked.ideals,
                    compared=False,
                )
            )
    return measured, spreads


def _grouping(attribute: str, sites: Sites) -> Grouping:
    groups = sites.people[attribute]
    sizes = [sum(count or 1 for count in each.values()) for each in groups.values()]
    codes = np.repeat(np.arange(len(groups), dtype=np.int16), sizes)
    return Grouping(attribute, list(groups), codes, "Q1" if quantile_cut(attribute) else None)


def _sites_table(sites: Sites) -> pl.DataFrame:
    rows = [
        (site, attribute, group, count, None if count else "withheld")
        for attribute, groups in sites.people.items()
        for group, each in groups.items()
        for site, count in each.items()
    ]
    texts = dict.fromkeys(("site", "attribute", "group"), pl.String)
    return pl.DataFrame(rows, {**texts, "n": pl.Int64, "note": pl.String}, orient="row")
