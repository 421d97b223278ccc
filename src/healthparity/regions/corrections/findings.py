"""A correction audit in plain words. A lower error is never called an improvement."""

from collections.abc import Iterator, Mapping

import polars as pl

from healthparity.parity.exclusions import exclusion_findings
from healthparity.parity.findings import Finding, Gap, gap_findings
from healthparity.parity.groups import OVERALL
from healthparity.parity.rounding import interval, plural, ratio_text
from healthparity.regions.wording import checks_sentence, ratio_sentence, regions_of
from healthparity.runtime.errors import listing

Tables = Mapping[str, pl.DataFrame]


def correction_findings(tables: Tables) -> list[Finding]:
    def describe(gap: Gap) -> str:
        cases = (
            "reported cases"
            if gap["series"] == "reported"
            else f"cases corrected by {gap['method']}"
        )
        opening = f"With {cases}, {plural(gap['horizon'], 'day')} ahead"
        if gap["metric"] == "pinball_truth":
            return ratio_sentence(gap, opening, "error against the true infections", "")
        checks = checks_sentence(tables.get("robustness"), gap, finding="ratio")
        return ratio_sentence(gap, opening, "forecast error", checks)

    # Against the truth a loss measures accuracy, so those findings lead.
    kinds = [name for name in ("truth_changes", "changes") if name in tables]
    findings = [finding for name in kinds for finding in _changes(tables, name)]
    findings.insert(min(len(findings), 2), _caveat("truth_changes" in tables))
    findings += dict.fromkeys(gap_findings(tables["gaps"], describe))
    return findings + size_findings(tables)


def size_findings(tables: Tables) -> list[Finding]:
    """What each method did to the counts as a whole, and which regions it left out."""
    findings = []
    for size in tables["correction_size"].filter(attribute=OVERALL).to_dicts():
        method, regions = size["method"], plural(size["n"], "region")
        if size["multiplier"] is not None:
            effect = f"multiplies reported cases by {ratio_text(size['multiplier'])}"
            findings.append(
                Finding(
                    f"Over {regions}, from {size['start']} to {size['end']}, {method} {effect}."
                )
            )
        elif size["detection_change"] is not None:
            findings.append(
                Finding(
                    f"Over {regions}, {method} gives a trend, not a count. In the median region, "
                    "the share of infections detected ends at "
                    f"{ratio_text(size['detection_change'])} times its first value."
                )
            )
        findings += exclusion_findings(
            tables["excluded"].filter(method=method), size["n"], f"regions for {method}"
        )
    return findings + failed_fits(tables)


def failed_fits(tables: Tables) -> list[Finding]:
    failed = tables["excluded_regions"].filter(reason="the fit failed")["name"].to_list()
    return [Finding(f"The fit failed in {listing(failed)}.")] if failed else []


def _caveat(has_truth: bool) -> Finding:
    advice = (
        "Trust the findings against the true infections."
        if has_truth
        else "Add --truth to measure accuracy."
    )
    return Finding(
        "Scored against itself, a series shows how predictable it is, not how accurate. A group "
        f"whose cases stay under-counted can get a lower error. {advice}"
    )


def _changes(tables: Tables, name: str) -> Iterator[Finding]:
    truth = name == "truth_changes"
    scored = "against the true infections" if truth else "with each series scored against itself"
    for (method,), table in tables[name].group_by("method", maintain_order=True):
        moved = table.filter("moved")
        ratios = plural(table["note"].null_count(), "testable error ratio")
        if moved.is_empty():
            yield Finding(
                f"The correction {method} is not shown to move a ratio ({ratios}, {scored}). "
                "That is no proof that it moves none; the intervals say how much is possible.",
                "inconclusive",
            )
            continue
        ways = [
            f"{count} {way}"
            for way, count in (
                ("farther from 1", (moved["direction"] == "farther").sum()),
                ("closer to 1", (moved["direction"] == "closer").sum()),
            )
            if count
        ]
        across = f"; {moved['crossed'].sum()} crossed 1" if moved["crossed"].any() else ""
        yield Finding(
            f"The correction {method} moves {len(moved)} of {ratios} by more than chance, "
            f"{scored}: {listing(ways)}{across}.",
            "differs",
        )
        clearest = moved.sort("p", maintain_order=True).unique(
            ["attribute", "group"], maintain_order=True
        )
        for change in clearest.to_dicts():
            yield Finding(_change(change, tables, truth), "differs")


def _change(change: Gap, tables: Tables, truth: bool) -> str:
    own, theirs = (regions_of(change["attribute"], change[side]) for side in ("group", "reference"))
    way = "farther from 1" if change["direction"] == "farther" else "closer to 1"
    finding = "change against the truth" if truth else "change"
    error = "error against the true infections" if truth else "forecast error"
    sentence = (
        f"With {change['method']}, {plural(change['horizon'], 'day')} ahead, {error} in {own} goes "
        f"from {ratio_text(change['ratio_reported'])} to {ratio_text(change['ratio_corrected'])} "
        f"times that in {theirs}: {way}{', and across it' * change['crossed']}. The ratio is "
        f"multiplied by {ratio_text(change['change'])} "
        f"{interval(change['low'], change['high'], ratio_text)}."
    )
    sentence += checks_sentence(tables.get("robustness"), change, finding=finding)
    if change["ratio_control"] is not None:
        return (
            f"{sentence} Only taking logs of the reported cases gives "
            f"{ratio_text(change['ratio_control'])}."
        )
    sizes = tables["correction_size"].filter(method=change["method"], attribute=change["attribute"])
    cases = [sizes.filter(group=change[side])["multiplier"][0] for side in ("group", "reference")]
    errors = [
        change[f"{side}_corrected"] / change[f"{side}_reported"]
        for side in ("loss", "reference_loss")
    ]
    if None not in cases:
        sentence += (
            f" On the days scored, cases are multiplied by {ratio_text(cases[0])} there and "
            f"{ratio_text(cases[1])} in the reference; errors by {ratio_text(errors[0])} and "
            f"{ratio_text(errors[1])}."
        )
    return sentence


def next_steps(tables: Tables, realtime: bool) -> list[str]:
    steps = []
    if not realtime:
        steps.append(
            "The paper's protocol sees the future. Use --protocol realtime before relying on this."
        )
    if "changes" in tables and tables["changes"]["moved"].any():
        steps.append("See how much each group was corrected: errors grow with the counts.")
        steps.append("Check each finding under Robustness before you act on it.")
    if "truth_changes" not in tables:
        steps.append(
            "If true infections are known for some regions, as from a survey, add --truth."
        )
    return steps
