"""A kind of outcome that healthparity does not have, whole: counts of events, such as falls."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from healthparity.parity.audit import Standard
from healthparity.parity.conclude import conclude
from healthparity.parity.findings import doubt
from healthparity.parity.metrics import Metric, define
from healthparity.patients import options as people
from healthparity.patients.outcomes.interface import Measured, Outcome
from healthparity.patients.sample_columns import SampleColumns
from healthparity.patients.walk import audit_people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.stats.means import ratio_of_totals
from healthparity.tables.numbers import numbers
from healthparity.tables.request import Request
from healthparity.tables.table import Conventions

EVENT_RATIO = define(
    Metric(
        "event_ratio",
        "event ratio",
        "events seen for each predicted",
        ratio_of_totals,
        "ratio",
        "lower",
        "none",
    )
)


@dataclass(frozen=True)
class Counts(Outcome):
    seen: np.ndarray
    expected: np.ndarray

    def take(self, rows):
        return replace(self, seen=self.seen[rows], expected=self.expected[rows])

    def measure(self, groupings, design):
        for one in groupings:
            yield Measured(
                [EVENT_RATIO.estimate(self.seen, self.expected, one.codes, one.n_groups, design)]
            )

    def judged(self):
        return [EVENT_RATIO.name]

    def doubts(self, subject, overall):
        return [] if np.ptp(self.expected) else [doubt("no-skill", f"{subject} is a constant.")]


@command("audit counts")
def audit_counts(
    data: people.Data = None,
    *,
    outcome: people.Outcome,
    expected: Annotated[str, common.Option("The predicted count.", "Model", str, "column")],
    group: common.Group,
    by: common.By = None,
    weight: people.Weight = None,
    floor: common.Floor = (),
    require: common.Require = None,
    out: common.Out = None,
):
    """Compare predicted counts across groups."""
    request = Request(data, Conventions())
    columns = request.one(outcome, "outcome"), request.one(expected, "expected")
    sampling = SampleColumns(request, group, (), weight, by=by)
    table = request.read()
    seen, predicted = (numbers(table, column) for column in columns)
    sample = sampling.sample(table, {"missing count": np.isnan(seen + predicted)})
    model = Counts(seen[sample.rows], predicted[sample.rows])
    audit = audit_people(f"Audit of {expected}", {expected: model}, sample)
    return conclude(audit, Standard.of(floors=floor, require=require))
