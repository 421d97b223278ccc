"""A run set against TRIPOD+AI and HTI-1: what it answers, and what the author must supply."""

from collections import Counter
from collections.abc import Collection, Mapping

from healthparity.parity.result import Result
from healthparity.patients.context.guidelines import DEVELOPMENT_ONLY, EVALUATION_ONLY, GUIDELINES
from healthparity.report.card.evidence import Evidence, Facts, hti_evidence, tripod_evidence
from healthparity.report.html import render


def checklist_html(result: Result) -> str:
    """Nothing here says that an answer is a good one."""
    facts = Facts(result)
    skipped = EVALUATION_ONLY if facts.developed else DEVELOPMENT_ONLY
    return render(
        "checklist.html",
        result=result,
        developed=facts.developed,
        tripod=_items("tripod", facts, tripod_evidence(facts), skipped),
        hti=_items("hti", facts, hti_evidence(facts), ()),
    )


def _items(
    guideline: str, facts: Facts, found: Mapping[str, Evidence], skipped: Collection[str]
) -> dict[str, object]:
    rows = []
    for item, asks in GUIDELINES[guideline].items():
        evidence = found.get(item, Evidence(""))
        shown, lacking = evidence.shown.strip(), evidence.lacking
        supplied = facts.answers.get(f"{guideline}.{item}", "")
        if item in skipped and not supplied:
            continue
        if supplied:
            status, lacking = "supplied", ""
        elif not shown:
            status, lacking = "to supply", "All of it."
        else:
            status = "in part" if lacking else "answered"
        rows.append(
            {"item": item, "asks": asks, "status": status}
            | {"shown": shown, "supplied": supplied, "lacking": lacking}
        )
    return {"rows": rows, "counts": Counter(row["status"] for row in rows)}
