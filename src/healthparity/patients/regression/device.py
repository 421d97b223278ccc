"""`--threshold`: the true events that a device hides, and its false alarms."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from healthparity.parity.audit import Analysis, Audit
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.decisions import PREVALENCE, SENSITIVITY, SPECIFICITY
from healthparity.parity.specs import with_ties
from healthparity.parity.verdicts import Family, Margins
from healthparity.patients.case_mix import CaseMix
from healthparity.patients.criteria import Criterion
from healthparity.patients.features import Feature
from healthparity.patients.outcomes.binary import BinaryOutcome, statistics_of
from healthparity.patients.predictions import Predictions
from healthparity.patients.regression.findings import DeviceWords
from healthparity.patients.sample import Sample
from healthparity.patients.walk import Walk
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, quoted

_RATES = (PREVALENCE.name, SENSITIVITY.name, SPECIFICITY.name)
# False alarms are shown and not judged. A fair device gives more of them in a group with more
# people near the threshold, and one that reads too far towards an event shows in the bias.
_CRITERION = Criterion.of("equal-opportunity")
_CHECK = "Check --threshold and --device-threshold, and that both columns are in the same units."


def check_options(threshold: float | None, need: object, **of_a_device: object) -> None:
    """An option that would do nothing is refused."""
    for name in (name for name, value in of_a_device.items() if value is not None):
        if threshold is None:
            raise InputError(
                f"--{name.replace('_', '-')} needs a clinical threshold.",
                "Add --threshold with the true value at which an event begins.",
            )
    if threshold is not None and need is not None:
        raise InputError(
            "--threshold is for a device, and --need for a prediction that allots care.",
            "Leave one of them out.",
        )


@dataclass(frozen=True)
class Events:
    """The reference's values, and where an event begins for it and for the device."""

    column: str
    observed: Floats
    threshold: float
    device_threshold: float
    lower: bool

    @classmethod
    def of(
        cls, column: str, observed: Floats, cut: float, device_cut: float | None, lower: bool | None
    ) -> Self:
        """On the wrong side, hidden events and false alarms change places, so a doubt is asked."""
        events = cls(column, observed, cut, cut if device_cut is None else device_cut, bool(lower))
        share, which = events.past(observed, cut).mean(), f"{quoted(column)} {events.side(cut)}"
        if share in (0, 1):
            raise InputError(
                f"{'Every' if share else 'No'} row has {which}, so events cannot be told from the "
                "rest.",
                "Give a --threshold in that column's units, with rows on both sides of it.",
            )
        if lower is None and share > 0.5:
            raise InputError(
                f"{share:.0%} of the rows have {which}. Are those the events?",
                "If low values are the danger, add --lower-is-positive. If high ones are, add "
                "--no-lower-is-positive.",
            )
        return events

    def past(self, values: Floats, cut: float) -> Bools:
        """A value on the cut counts, as it does for a classifier."""
        values = with_ties(values, [cut])
        return values <= cut if self.lower else values >= cut

    def side(self, cut: float) -> str:
        """As in "at 88 or under"."""
        return f"at {cut:.12g} or {'under' if self.lower else 'over'}"


def with_events(
    audit: Audit,
    events: Events,
    readings: Mapping[str, Floats],
    sample: Sample,
    margin: float | None,
) -> Audit:
    """With each device's rates, which join the errors in the one family of gaps."""
    case, margin = events.past(events.observed, events.threshold), margin or Margins.difference
    rates, alike, walks = [], [], {}
    for name, values in readings.items():
        model = Predictions(name, flagged=events.past(values, events.device_threshold))
        outcome = BinaryOutcome(case, model, _CRITERION, (), _CHECK, _CHECK)
        walks[name] = Walk.of(outcome, sample, {"model": name})
        rates += [replace(one.only(_RATES), margin=margin) for one in walks[name].measurements]
        alike += [replace(one, margin=margin) for one in _at_one_depth(outcome, events, sample)]
    (errors,), depth = audit.families, Family(alike)
    words = DeviceWords(
        f"{events.column} {events.side(events.threshold)}",
        len(readings) > 1,
        sample.by.attribute if sample.by else "",
    )
    family = replace(errors, measurements=[*rates, *errors.measurements])
    return replace(audit, families=[family], describe=words.sentences).also_with(
        Analysis(partial(words.write_up, walks, depth), [depth]),
        Events=f"{words.event}, hidden unless the device reads "
        f"{events.side(events.device_threshold)}. The share hidden is 1 - sensitivity, and its "
        f"gaps have a margin of {100 * margin:.3g} points",
    )


def _at_one_depth(outcome: BinaryOutcome, events: Events, sample: Sample) -> Iterator[Measurement]:
    """Any device misses more of the events that lie just past the threshold. So each group is also
    set beside the reference group among events with the same true values.
    """
    for level in sample.judged_levels():
        own, design = outcome.take(level.rows), sample.design.take(level.rows)
        found = statistics_of(own.model, own.case)[SENSITIVITY.name]
        truth = [Feature(events.column, events.observed[level.rows])]
        keys = {"model": own.model.name, **level.keys}
        for grouping in level.groupings[1:]:
            for group in (group for group in grouping.judged if group != grouping.reference):
                mix = CaseMix(truth, grouping, group, design)
                yield Measurement(mix.pair, [mix.estimates(found)], [SENSITIVITY.name], keys)
