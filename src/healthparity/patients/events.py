"""Reads an outcome that is an event at a time, as it stands at the horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding, doubt, warning
from healthparity.parity.groups import FEWEST, OVERALL, Grouping
from healthparity.parity.wording.gaps import group_text
from healthparity.parity.wording.rounding import number
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Column
from healthparity.stats.design import Design, ratio
from healthparity.tables.binary import Binary, binary, endings
from healthparity.tables.numbers import numbers
from healthparity.tables.request import Request
from healthparity.tables.table import Table

_UNITS = "horizon-units"
# A horizon this many times shorter than the usual follow-up may well be in other units.
_FAR_SHORTER = 25
# So may one by which there are this many times more, or fewer, events than were predicted.
_FAR_OFF = 4


@dataclass(frozen=True)
class Events(Binary):
    """A case had the event by the horizon. One who had a competing event first is a non-case.

    Attributes:
        time: When each person's follow-up ended.
        censored: Whether that was before the horizon, with no event of either kind.
        horizon: In the units of `time`.
        column: The column of times.
        described: For the report.
        warnings: Signs that it was not read as the user meant. Some are doubts.
    """

    time: Floats
    censored: Bools
    horizon: float
    column: str
    described: str
    warnings: Sequence[Finding]

    def findings(self, models: Sequence[Predictions], cohort: Sample) -> list[Finding]:
        """Its warnings, and any doubt that the models' risks cast on the horizon."""
        if (found := next(_far_off(self, models, cohort), None)) is None:
            return list(self.warnings)
        return [found, *(one for one in self.warnings if one.code != _UNITS)]


class TimeColumn:
    """Asks for any column of times, and then reads the outcome with it."""

    def __init__(
        self, request: Request, time: Column | None, horizon: float | None, competing: Sequence[str]
    ) -> None:
        if time is None and (horizon is not None or competing):
            flag = "--competing" if horizon is None else "--horizon"
            raise InputError(f"{flag} goes with --time.", "Add --time with the follow-up time.")
        if time is not None and horizon is None:
            raise InputError(
                "--time needs a horizon.",
                "Add --horizon with the time by which the model predicts, in the column's units.",
            )
        self.name = request.optional(time, "time")
        self._horizon, self._competing = horizon, competing

    def outcome(self, table: Table, column: str, positive: Sequence[str]) -> Binary:
        """`Events` if there are times, and otherwise a plain yes or no."""
        if self.name is None or (horizon := self._horizon) is None:
            return binary(table, column, positive)
        ending, rival, rest = endings(table, column, positive, self._competing)
        time = numbers(table, self.name)
        table.refuse(
            self.name,
            pl.Series(time < 0),
            "and a time of follow-up cannot be negative",
            "Correct it, or empty it.",
        )
        if not (time >= horizon).any():
            raise InputError(
                f"--horizon {horizon:g} is beyond all follow-up in {quoted(self.name)}, which "
                f"ends at {np.fmax.reduce(time, initial=0):g}.",
                "Choose an earlier one, in the units of that column.",
            )
        described = f"an event in {quoted(column)} by the time {horizon:g} in {quoted(self.name)}"
        if self._competing:
            described += f"; those with {listing(self._competing, word='or')} first are non-cases"
        return Events(
            ending.yes & (time <= horizon),
            ending.known,
            ending.coding,
            time,
            ~ending.yes & ~rival & (time < horizon),
            horizon,
            self.name,
            described,
            [*_several_censored(table, column, rest), *_short_horizon(self.name, time, horizon)],
        )


def _far_off(events: Events, models: Sequence[Predictions], cohort: Sample) -> Iterator[Finding]:
    """Risks that seem to be for another horizon, as of years in place of months.

    A model can be that wrong in one group, so there the times must stand out too.
    """
    rows, weights = cohort.rows, cohort.design.weights
    case, known, time = events.yes[rows], ~events.censored[rows], events.time[rows]
    # A sample that was drawn by outcome has its share of cases only once it is weighted.
    design = Design(None if weights is None else weights / weights.mean())
    parts = [*cohort.with_overall, *filter(None, [cohort.by])]
    for model in (one.take(rows) for one in models if one.probability):
        if model.score is None or not model.zero_to_one:
            continue
        risk = model.risk_at(model.score)
        for part in (one for one in parts if one.attribute == OVERALL or _uneven(time, one)):
            seen, least, most = (
                design.totals(part.codes, part.n_groups, one) for one in (case, risk * known, risk)
            )
            # The censored may have had the event or not, so each side has the benefit of the doubt.
            far = (least > _FAR_OFF * (seen + FEWEST)) | (seen > _FAR_OFF * (most + FEWEST))
            for group in np.flatnonzero(far).tolist():
                whom = f" for {group_text(part.attribute, part.names[group])}"
                lead = (
                    f"Check that {quoted(model.name)} predicts by the time {events.horizon:g} in "
                    f"the units of {quoted(events.column)}{'' if part is parts[0] else whom}: it "
                    f"foretells over {_FAR_OFF} times too "
                    f"{'many' if least[group] > seen[group] else 'few'} events by then."
                )
                rest = "If it does, its risks are that far off."
                yield doubt(_UNITS, lead, rest, column=events.column, horizon=events.horizon)


def _uneven(time: Floats, grouping: Grouping) -> bool:
    """Whether some group's follow-up is so much longer than another's as to be in other units."""
    totals = Design().totals(grouping.codes, grouping.n_groups, time)
    means = ratio(totals, grouping.counts)[grouping.counts >= FEWEST]
    return bool(means.max(initial=0) > _FAR_OFF * means.min(initial=np.inf))


def _several_censored(table: Table, column: str, rest: Sequence[str]) -> list[Finding]:
    """Taking other deaths as censoring overstates the observed risk, most of all in the frail."""
    if len(rest) < 2 or len(rest) <= len(table.conventions.negative):
        return []
    lead = (
        f"{len(rest):,} values of {quoted(column)} were taken as censored, which overstates the "
        "observed risk if one is an event such as death from another cause."
    )
    remedy = (
        f"They are {listing(map(quoted, rest))}. Name such a value with --competing. If there is "
        "none, name each with --negative."
    )
    return [doubt("several-censored", lead, remedy, column=column, values=len(rest))]


def _short_horizon(column: str, time: Floats, horizon: float) -> list[Finding]:
    if np.count_nonzero(time > _FAR_SHORTER * horizon) < len(time) / 2:
        return []
    lead = (
        f"The horizon of {horizon:g} may not be in the units of {quoted(column)}, in which most "
        f"people are followed beyond {number(_FAR_SHORTER * horizon)}."
    )
    return [warning(_UNITS, lead, column=column, horizon=horizon)]
