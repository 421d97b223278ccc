"""`audit alerts`: compare an alarm's warnings and burden across groups of people."""

from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, Gt

from healthparity.patients import options as people
from healthparity.runtime import options as common
from healthparity.runtime.command import command
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Column, Option, Source

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Data = Annotated[
    Source | None,
    Option(
        "A table with a row for each score, in any order. - is standard input.", "Data", str, "file"
    ),
]
Encounter = Annotated[Column, Option("The column that names each stay.", "Data", str, "column")]
Time = Annotated[
    Column, Option("The column of each score's time: numbers or timestamps.", "Data", str, "column")
]
Onset = Annotated[
    Column,
    Option(
        "The column of the event's time, on any or all of a stay's rows. It is empty if there was "
        "no event.",
        "Data",
        str,
        "column",
    ),
]
Score = Annotated[Column, Option("The column of scores.", "Model", str, "column")]
Threshold = Annotated[float, Option("A score at or above this raises an alert.", "Model")]
Window = Annotated[
    Annotated[float, Gt(0)],
    Option(
        "How long before onset an alert counts: in hours if times are timestamps or dates, and "
        "otherwise in the unit of --time.",
        "Model",
    ),
]
Silence = Annotated[
    Annotated[float, Ge(0)] | None,
    Option("How long the alarm is silent after each alert, in the unit of --window.", "Model"),
]


@command("audit alerts")
def audit_alerts(
    data: Data = None,
    *,
    encounter: Encounter,
    time: Time,
    score: Score,
    threshold: Threshold,
    onset: Onset,
    window: Window,
    group: common.Group = (),
    silence: Silence = None,
    lower_is_positive: people.LowerIsPositive = False,
    context: people.Context = None,
    reference: common.Reference = (),
    by: common.By = None,
    smallest_group: people.SmallestGroup = 10,
    margin: common.Margin = None,
    ratio_margin: common.RatioMargin = None,
    floor: common.Floor = (),
    require: common.Require = None,
    weight: people.Weight = None,
    cluster: people.Cluster = None,
    strata: people.Strata = None,
    sheet: common.Sheet = None,
    missing: common.Missing = (),
    decimal: common.Decimal = None,
    date_order: common.DateOrder = None,
    out: common.Out = None,
    figures: common.Figures = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
) -> "Result":
    """Compare an alarm that scores each stay many times across groups of people.

    The unit is the encounter. Each group gets the share of cases warned in time, the lead time,
    the share of non-cases with no false alarm, and the alerts per 100 encounters.

    Example:
        healthparity audit alerts hourly.csv --encounter stay --time hour --score sirs
            --threshold 2 --onset onset --window 24 --group sex --out sepsis-audit
    """
    import numpy as np

    from healthparity.parity.audit import Standard
    from healthparity.parity.conclude import conclude
    from healthparity.parity.wording.rounding import plural
    from healthparity.patients.alerts.alarm import Alarm, run_alarm
    from healthparity.patients.alerts.findings import Account, unit_of
    from healthparity.patients.alerts.rows import one_row_each, read_rows
    from healthparity.patients.identifiers import plainly_names_a_patient
    from healthparity.patients.sample_columns import SampleColumns
    from healthparity.patients.validation import require_group, with_context
    from healthparity.patients.walk import audit_people
    from healthparity.tables.binary import Binary
    from healthparity.tables.request import Request
    from healthparity.tables.table import Conventions

    standard = Standard.of(margin, ratio_margin, common.listed(floor), require)
    request = Request(data, Conventions(sheet, common.listed(missing), decimal, date_order))
    roles = {"encounter": encounter, "time": time, "onset": onset, "score": score}
    encounter, time, onset, score = own = [request.one(x, role) for role, x in roles.items()]
    if len(set(own)) < len(own):
        raise InputError(
            "--encounter, --time, --onset and --score share a column.", "Give each its own."
        )
    sampling = SampleColumns(
        request, group, reference, weight, cluster, strata, by, needs_group=False
    )
    require_group(context, sampling.groups)
    table = request.read()

    rows = read_rows(table, encounter, time, onset, score, threshold)
    alarm = Alarm(score, threshold, lower_is_positive, window, silence)
    outcome, unused = run_alarm(alarm, rows)
    others = [name for name in table.frame.columns if name not in own]
    constant = [name for name in others if name == sampling.weight or plainly_names_a_patient(name)]
    encounters, changes = one_row_each(table, rows, others, constant)
    # Left out, a case with no score would flatter sensitivity. Kept, a non-case would specificity.
    unscored = {"encounter with no score and no onset": ~outcome.case & (outcome.scores == 0)}
    sample = sampling.sample(
        encounters, unscored, Binary(outcome.case, np.ones_like(outcome.case), {})
    )
    outcome = outcome.take(sample.rows).protecting(sample.exposed)

    audit = audit_people(f"Audit of alerts from {score} for {onset}", {score: outcome}, sample)
    account = Account(
        alarm,
        outcome,
        unit_of(time, rows.in_hours),
        rows.longest,
        len(table.frame),
        unused,
        {name: count for name, count in changes.items() if name in request.asked_for},
    )
    audit = account.added_to(audit).also_with(
        Data=f"{table.name}: {plural(len(table.frame), 'row')}, reduced to one for each of "
        f"{plural(len(encounters.frame), 'encounter')}, of which {sample.n_rows:,} were used"
    )
    return conclude(with_context(audit, context, sample, outcome.case), standard)
