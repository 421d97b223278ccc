"""The one way from measurements to a `Result`: compare, judge, order, decide and gate."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from healthparity.parity.audit import Audit, Standard, Verdicts, WriteUp
from healthparity.parity.contrasts import contrasts
from healthparity.parity.doubts import blind_spots, never_compared, unexplained_by_levels
from healthparity.parity.findings import Finding
from healthparity.parity.floors import check_floors, floors_table, require_measured
from healthparity.parity.gate import Standing, decide, gate
from healthparity.parity.groups import BY
from healthparity.parity.measurement import Measurement, metrics_table
from healthparity.parity.pairs import widest_pairs
from healthparity.parity.pooling.gaps import pooled_table
from healthparity.parity.pooling.levels import pooled_over_levels
from healthparity.parity.result import GroupEstimates, Result
from healthparity.parity.verdicts import Family, Gap, Margins, gaps_table, judge
from healthparity.parity.wording.conclusions import Writer
from healthparity.parity.wording.steps import next_steps
from healthparity.parity.wording.summary import summary
from healthparity.parity.wording.vocabulary import margins_text
from healthparity.runtime.record import current_record

_GRAVITY = ("warning", "exceeds", "below", "differs", "inconclusive", "within", "meets", "note")
_COUNTS = {"if real": ("exceeds", "differs"), "if beyond": ("exceeds",)}


def conclude(audit: Audit, standard: Standard) -> Result:
    """Every audit ends here, so that all of them reach a conclusion in the same way."""
    keys = [*audit.keys, BY] if audit.by else list(audit.keys)
    assert {key for one in audit.measurements for key in one.keys} <= set(keys)
    deciding = [family for family in audit.families if family.counts == "always"]
    measured = _by_level([*(one for f in deciding for one in f.measurements), *audit.figures])[0]
    require_measured(standard.floors, measured)

    verdicts = _judge_all(audit, standard.margins)
    write_ups = [analysis.write_up(verdicts) for analysis in audit.analyses]
    found = [
        gap
        for family, gaps in verdicts.of.items()
        for gap in gaps
        if gap.verdict in _COUNTS.get(family.counts, ())
    ]
    of_all = [gap for family in deciding for gap in verdicts.over_all_levels[family] if audit.by]
    pooled, not_pooled = pooled_over_levels(audit, deciding, standard.margins)
    # The levels can speak for a gap among all the rows only if they show it to be tolerable.
    found += (unexplained := unexplained_by_levels(of_all, verdicts.counted, pooled))
    # Pooled figures can come from different sites, so no two of them make a pair.
    ready_made = any(family.given for family in deciding)
    pairs = [] if ready_made else widest_pairs(measured, standard.margins)
    floors = check_floors(standard.floors, measured)

    own = [finding for write_up in write_ups for finding in write_up.findings] + not_pooled
    own += blind_spots(measured, verdicts.counted) + never_compared(of_all, verdicts.counted)
    standing = Standing(
        [*verdicts.counted, *found],
        floors,
        _by_gravity(one for one in own if one.blocks and one.verdict != "exceeds"),
        {gap for write_up in write_ups for gap in write_up.from_base_rates},
    )
    decision, passed = decide(standing), gate(standing, standard.require)

    writer = Writer(audit, verdicts.counted)
    unseen = writer.pairs(pairs) + writer.pooled(pooled, unexplained)
    unseen += writer.over_all_levels(of_all, unexplained, pooled)
    missed = writer.could_be_missed() if passed and standard.require == "no-excess" else []
    leading = [finding for write_up in write_ups for finding in write_up.leading]
    told = _by_gravity([*writer.gaps(), *writer.floors(floors), *unseen, *own, *missed])
    findings = list(dict.fromkeys([*standing.doubts, *leading, *told]))
    caveats = [finding.lead for finding in unseen if finding.verdict in ("warning", "differs")][:1]
    caveats += [caveat for write_up in write_ups for caveat in write_up.caveats]
    advice = [sentence for write_up in write_ups for sentence in write_up.if_failed]
    beside_a_pass = [*map(str, missed), *caveats[:1]] if passed else []
    steps = [step for write_up in write_ups for step in write_up.next_steps]

    tables = _common_tables(audit, verdicts)
    if pooled:
        tables["pooled_gaps"] = pooled_table(pooled)
    if floors:
        tables["floors"] = floors_table(floors)
    if pairs:
        tables["widest_pairs"] = gaps_table(pairs).drop("verdict", "needed", "needed_reference")
    about = dict(audit.about)
    if audit.families:
        about["Margin"] = margins_text(standard.margins, verdicts.counted)
    return Result(
        title=audit.title,
        kind=current_record().command,
        keys=keys,
        decision=decision,
        summary=summary(decision, standing, writer, write_ups, findings, caveats),
        findings=findings,
        tables=tables | _stacked(write_ups),
        estimates=[one for m in audit.measurements if m.listed for one in GroupEstimates.of(m)],
        tally=Counter(gap.verdict for gap in verdicts.counted if gap.verdict),
        about=about,
        next_steps=next_steps(decision, standing, steps, caveats),
        artifacts=dict(audit.artifacts),
        passed=passed,
        gate_notes=advice if passed is False else beside_a_pass,
    )


def _judge_all(audit: Audit, margins: Margins) -> Verdicts:
    """With `--by`, the gaps among all the rows are a family of their own, and are not `counted`."""
    within: dict[Family, list[Gap]] = {}
    overall: dict[Family, list[Gap]] = {}
    further = [family for analysis in audit.analyses for family in analysis.families]
    for family in dict.fromkeys([*audit.families, *further]):
        in_levels, of_all = _by_level(family.measurements)
        within[family] = _judge(family, in_levels, margins)
        overall[family] = _judge(family, of_all, margins) if of_all else within[family]
    counted = [
        gap
        for family in audit.families
        for gap in within[family]
        if family.counts == "always" and gap.verdict
    ]
    return Verdicts(within, overall, counted, lambda one: _judge(one, one.measurements, margins))


def _judge(family: Family, measurements: Sequence[Measurement], margins: Margins) -> list[Gap]:
    made = [one for one in contrasts(measurements) if not (family.testable_only and one.note)]
    made += family.given
    return judge(made, {"audit": margins, "default": Margins(), "none": None}[family.margin])


def _by_level(
    measurements: Sequence[Measurement],
) -> tuple[Sequence[Measurement], Sequence[Measurement]]:
    """Those to judge and, if those are within levels, the ones of all the rows."""
    in_levels = [one for one in measurements if BY in one.keys]
    if not in_levels:
        return measurements, []
    return in_levels, [one for one in measurements if BY not in one.keys]


def _common_tables(audit: Audit, verdicts: Verdicts) -> dict[str, pl.DataFrame]:
    if not audit.families:
        return {}
    in_levels, of_all = _by_level(audit.measurements)

    def gaps(judged: Mapping[Family, Sequence[Gap]], *, ideal: bool = False) -> pl.DataFrame:
        every = (gap for family in audit.families for gap in judged[family])
        return gaps_table([gap for gap in every if gap.against_ideal == ideal])

    tables = {"metrics": metrics_table(in_levels), "gaps": gaps(verdicts.of)}
    if len(against_ideal := gaps(verdicts.of, ideal=True)):
        tables["calibration_gaps"] = against_ideal
    if of_all:
        tables["overall_metrics"] = metrics_table(of_all)
        tables["overall_gaps"] = gaps(verdicts.over_all_levels)
    return tables


def _stacked(write_ups: Sequence[WriteUp]) -> dict[str, pl.DataFrame]:
    parts: dict[str, list[pl.DataFrame]] = {}
    for write_up in write_ups:
        for name, table in write_up.tables.items():
            parts.setdefault(name, []).append(table)
    return {name: pl.concat(tables, how="diagonal_relaxed") for name, tables in parts.items()}


def _by_gravity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _GRAVITY.index(finding.verdict))
