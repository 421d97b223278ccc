"""How our results stand beside the published ones, in plain words."""

from collections.abc import Mapping

import polars as pl

from healthparity.parity.findings import Finding, note, warning
from healthparity.parity.groups import OVERALL
from healthparity.parity.wording.rounding import p_value, plural
from healthparity.regions.corrections.findings import failed_fits
from healthparity.regions.paper.studies import STUDIES
from healthparity.runtime.errors import listing


def comparison_findings(tables: Mapping[str, pl.DataFrame]) -> list[Finding]:
    """How many outcomes match, then each that does not, and then the count by table."""
    matches = tables["published"]["matches"]
    lead = _reproduced(tables["published"])
    rest = (
        "This is a reconstruction without the authors' code. Where the paper is ambiguous, the "
        "readings were chosen by trying them against these same tables, so a match is not an "
        "independent confirmation."
    )
    findings = [note("reproduced", lead, rest, matches=int(matches.sum()), outcomes=len(matches))]
    for row in tables["published"].filter(~pl.col("matches")).to_dicts():
        p = [p_value(row[f"p_{side}"]) for side in ("reported", "corrected") if row["outcome"]]
        found = f'"{row["outcome"]}" (p {listing(p)})' if p else "no such counties"
        lead = (
            f"Mismatch in Table {row['table']}, {row['horizon']} days ahead, {row['attribute']} "
            f'{row["group"]}: the paper has "{row["published_outcome"]}" (p '
            f"{p_value(row['published_p_reported'])} and "
            f"{p_value(row['published_p_corrected'])}), and we have {found}."
        )
        which = {key: row[key] for key in ("table", "horizon", "attribute", "group")}
        findings.append(warning("mismatch", lead, **which))
    for study in STUDIES:
        rows = tables["published"].filter(table=study.table)
        ours = tables["correction_size"].filter(table=study.table, attribute=OVERALL)["n"][0]
        cohorts = tables["cohorts"].filter(table=study.table, attribute="majority")
        same = int(rows["matches"].sum())
        lead = (
            f"Table {study.table} ({study.method}): {same} of {len(rows)} outcomes match the "
            f"paper's, on {ours:,} counties against the {cohorts['published_n'].sum():,} in its "
            "Table 1."
        )
        findings.append(
            note("table-reproduced", lead, table=study.table, matches=same, outcomes=len(rows))
        )
    flipped = tables["changes"].filter(pl.col("outcome").is_in(["more fair", "less fair"]))
    moved = int(flipped["moved"].sum())
    lead = (
        f'Of our {len(flipped)} outcomes of "more fair" or "less fair", a paired test finds that '
        f"the ratio moved in {moved}."
    )
    rest = "One p-value crossing 0.05 is no test of change."
    findings.append(note("paired-test", lead, rest, outcomes=len(flipped), moved=moved))
    return findings + failed_fits(tables)


def _reproduced(published: pl.DataFrame) -> str:
    """The count of matches never stands without the mismatches."""
    lead = f"{published['matches'].sum()} of the paper's {len(published)} outcomes are reproduced"
    missed = published.filter(~pl.col("matches"))
    told = [
        f"in Table {table}, "
        + listing(
            f"{attribute} {group} at {plural(horizon, 'day')}"
            for attribute, group, horizon in rows["attribute", "group", "horizon"].rows()
        )
        for (table,), rows in missed.group_by("table", maintain_order=True)
    ]
    return f"{lead}, and {len(missed)} not: {'; '.join(told)}." if told else f"{lead}."
