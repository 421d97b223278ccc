"""What a change of rule costs each group, on rows that did not choose it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import Measurement, metrics_table
from healthparity.parity.metrics import Metric, define
from healthparity.parity.verdicts import Family
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools
from healthparity.stats.confusion import EVERYONE, FN, FP, Confusion, Rate
from healthparity.stats.paired import rate_difference

START = "starting"
MISSED, FALSE_ALARMS = "missed_per_1000", "false_alarms_per_1000"
_CELLS = {MISSED: Rate(FN, EVERYONE, "no people"), FALSE_ALARMS: Rate(FP, EVERYONE, "no people")}
_ERRORS = [
    define(
        Metric(
            name,
            label,
            f"the {label} among all the people of a group",
            partial(Confusion.rate, definition=_CELLS[name]),
            "proportion",
            "lower",
            "Vickers and Elkin (2006), Medical Decision Making",
        )
    )
    for name, label in ((MISSED, "cases missed"), (FALSE_ALARMS, "false alarms"))
]


@dataclass(frozen=True)
class Costs:
    """Each rule's errors, and for each new rule their change from the starting rule's."""

    errors: list[Measurement]
    changes: list[Measurement]
    key: str

    @classmethod
    def of(
        cls, decisions: Mapping[str, Bools], case: Bools, sample: Sample, key: str = "rule"
    ) -> "Costs":
        """`decisions` are by rule, the starting one first. Their names go under `key`."""
        errors, changes, start = [], [], next(iter(decisions))
        for rule, flagged in decisions.items():
            for grouping in sample.with_overall:
                groups, keys = grouping.under(sample.design), {key: rule}
                confusion = Confusion.of(case, flagged, *groups)
                errors.append(
                    Measurement(grouping, [one.estimate(confusion) for one in _ERRORS], (), keys)
                )
                if rule != start:
                    pair = decisions[start], flagged
                    moved = [
                        one.named(rate_difference(_CELLS[one.name], case, pair, *groups))
                        for one in _ERRORS
                    ]
                    changes.append(Measurement(grouping, moved, (), keys))
        return cls(errors, changes, key)

    def table(self) -> pl.DataFrame:
        """The table `costs`, per 1,000 people."""
        labels = [self.key, "attribute", "group", "metric"]
        change = metrics_table(self.changes).select(
            *labels, change="estimate", change_low="low", change_high="high"
        )
        table = metrics_table(self.errors).drop("se")
        table = table.join(change, on=labels, how="left", maintain_order="left")
        return table.with_columns(pl.col(pl.Float64) * 1000)

    def harms(self, rule: str, grouping: Grouping) -> Family:
        """The tests of whether a rule changes the errors of each group of one attribute."""
        own = (
            replace(one, ideals=dict.fromkeys(_CELLS, 0.0), compared=False)
            for one in self.changes
            if one.keys[self.key] == rule and one.grouping.attribute == grouping.attribute
        )
        return Family(list(own), margin="none")


def errors_moved(missed: float, false_alarms: float) -> str:
    """Two changes in shares of all the people, in words."""

    def moved(change: float) -> str:
        size = 1000 * abs(change)
        return f"{size:.{0 if size >= 9.5 else 1}f} {'fewer' if change < 0 else 'more'}"

    return f"{moved(missed)} cases missed and {moved(false_alarms)} false alarms per 1,000 people"
