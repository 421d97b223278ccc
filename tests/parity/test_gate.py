"""A gate that cannot be judged does not pass."""

import polars as pl
import pytest
from helpers import AUDIT, people

from healthparity import InputError, audit_classifier


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (people(), {"threshold": ()}),
        (people(groups="A"), {}),
        (people(n=40), {}),
        (people().with_columns(pl.col("risk") * 9), {"criterion": "calibration"}),
    ],
)
def test_a_gate_that_cannot_be_judged_does_not_pass(table, options):
    with pytest.raises(InputError, match="judge"):
        audit_classifier(table, **AUDIT | options, require="no-excess")


@pytest.mark.parametrize(
    "change", [pl.col("risk") / 100, pl.when(pl.col("site") != "B").then("risk")]
)
def test_a_gate_does_not_pass_a_model_that_flags_nobody_or_skips_a_group(change):
    with pytest.raises(InputError, match="cannot be judged"):
        audit_classifier(people(n=3000).with_columns(risk=change), **AUDIT, require="no-excess")
