"""The column that says which rows are of one patient, where its heading leaves no doubt."""

import re
from collections.abc import Collection

import numpy as np

from healthparity.parity.groups import FEWEST
from healthparity.runtime.arrays import Ints
from healthparity.tables.labels import identifiers
from healthparity.tables.table import Table

_WHO = "patient|pat|pt|subject|subj|usubj|participant|person|member"
_PLAIN = re.compile(
    rf"(.* )?(({_WHO}) ?(id|identifier|key|code|no|nr|nbr|num|number)|mrn( id)?|empi)"
    "|medical record number|nhs number|seqn"
)
# These can head other things too, such as a column of yes and no, so they need many values.
_LIKELY = re.compile("patient|subject|participant|person|id|pid|record id")


def _words(heading: str) -> str:
    return " ".join(re.findall("[a-z0-9]+", heading.lower()))


def plainly_names_a_patient(heading: str) -> bool:
    """As `patient_id`, `USUBJID` and `MRN` do."""
    return bool(_PLAIN.fullmatch(_words(heading)))


def may_name_a_patient(heading: str) -> bool:
    """As those do, and `id` or `subject` too."""
    return plainly_names_a_patient(heading) or bool(_LIKELY.fullmatch(_words(heading)))


def repeated_patients(table: Table, taken: Collection[str]) -> tuple[str, Ints] | None:
    """The identifier and each row's patient, if any patient has several rows.

    A row with no identifier is a patient of its own. Columns that are `taken` have another role.
    """
    columns = [
        name for name in table.frame.columns if may_name_a_patient(name) and name not in taken
    ]
    # Beside a patient's number, `id` is that of something else, such as a visit or a ward.
    for column in list(filter(plainly_names_a_patient, columns)) or columns:
        cells = table.cells(column).drop_nulls()
        if cells.dtype.is_nested() or cells.dtype.is_object() or cells.n_unique() == len(cells):
            continue
        codes = identifiers(table, column)
        counts = np.bincount(codes + 1)[1:]
        fewest = 2 if plainly_names_a_patient(column) else FEWEST
        if np.count_nonzero(counts) >= fewest and counts.max() > 1:
            return column, np.where(codes < 0, len(counts) + np.arange(len(codes)), codes)
    return None
