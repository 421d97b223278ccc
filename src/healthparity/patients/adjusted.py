"""`--adjust`: each gap again, among people who are alike. It never bears on the decision."""

from collections.abc import Mapping, Sequence

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.groups import Grouping, smallest_group
from healthparity.parity.measurement import Measurement
from healthparity.parity.verdicts import Family, Gap, gaps_table
from healthparity.patients import case_mix_findings as words
from healthparity.patients.case_mix import CaseMix, blank
from healthparity.patients.features import Feature
from healthparity.patients.outcomes.interface import Outcome
from healthparity.patients.sample import Sample
from healthparity.runtime.errors import listing, quoted

_MOST_FINDINGS = 6
# Under this share in common, an adjusted gap is about an unusual part of the groups.
_LITTLE_OVERLAP = 0.25


def with_adjusted(
    audit: Audit, outcomes: Mapping[str, Outcome], features: Sequence[Feature], sample: Sample
) -> Audit:
    """With the table `adjusted_gaps`, whose tests are a family of their own."""
    measurements, overlaps, unmatched = [], {}, {}
    for level in sample.judged_levels():
        design = sample.design.take(level.rows)
        own = [feature.take(level.rows) for feature in features]
        for name, outcome in outcomes.items():
            keys, statistics = {"model": name, **level.keys}, outcome.take(level.rows).statistics()
            for grouping in level.groupings[1:]:
                for group in (group for group in grouping.judged if group != grouping.reference):
                    mix = CaseMix(own, grouping, group, design.within(grouping.attribute))
                    estimates = [mix.estimates(one) for one in statistics]
                    pair = _withheld_as(grouping, group, mix.pair)
                    measurements.append(Measurement(pair, estimates, outcome.judged(), keys))
                    for one in statistics:
                        which = (*keys.values(), pair.attribute, pair.names[1], one.metric)
                        overlaps[which], unmatched[which] = mix.in_common(one), mix.unmatched
    family, columns = Family(measurements), listing(quoted(one.name) for one in features)
    blanks = words.blank_findings(blank(features), sample.groupings, columns)

    def write_up(verdicts: Verdicts) -> WriteUp:
        plain = {
            _which(gap): gap for gap in verdicts.of[audit.families[0]] if not gap.against_ideal
        }
        pairs = [(plain[_which(gap)], gap) for gap in verdicts.of[family] if gap.judged]
        pairs = [(before, after) for before, after in pairs if not before.note]
        measured = [(before, after) for before, after in pairs if not after.note]
        measured.sort(key=lambda two: -max(gap.in_margins(gap.estimate) for gap in two))
        told = [two for two in measured if any(gap.of_concern for gap in two)] or measured[:1]
        findings = [
            words.adjusted_finding(
                before, after, columns, unmatched[_which(after)], several=len(outcomes) > 1
            )
            for before, after in told[:_MOST_FINDINGS]
        ]
        findings += words.no_overlap([after for _, after in pairs if after.note], columns)
        thin = [after for _, after in measured if overlaps[_which(after)] < _LITTLE_OVERLAP]
        findings += words.little_overlap(thin, columns)
        return WriteUp({"adjusted_gaps": gaps_table(verdicts.of[family])}, [*findings, *blanks])

    return audit.also_with(
        Analysis(write_up, [family]), Adjusted=f"for {columns}, beside the plain gaps"
    )


def _which(gap: Gap) -> tuple[str | int | None, ...]:
    return *gap.keys.values(), gap.attribute, gap.group, gap.metric


def _withheld_as(grouping: Grouping, group: int, pair: Grouping) -> Grouping:
    """A pair is withheld for its size. One that only has few alike gets that reason instead."""
    whole = grouping.beside_reference(group)[1]
    return pair if pair.counts.min() >= smallest_group() else whole
