"""REDCap's sets of checkboxes."""

import numpy as np
import polars as pl
import pytest
from by_group import audit, rule_for, sizes
from helpers import people

from healthparity import InputError

TABLE = people(n=900)


TICKS = np.random.default_rng(1).random((900, 2)) < [0.6, 0.4]


EXPORTS = {
    "raw": (["race___1", "race____99"], ["1", "-99"], lambda choice: (0, 1)),
    "labels": (
        ["Race (choice=Asian)", "Race (choice=None)"],
        ["Asian", "None"],
        lambda choice: ("Unchecked", "Checked"),
    ),
    "choices": (
        ["Race (choice=Asian)", "Race (choice=Other (say))"],
        ["Asian", "Other (say)"],
        lambda choice: (None, choice),
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_redcap_checkboxes(export, tmp_path):
    headings, choices, cells = EXPORTS[export]
    table = TABLE.with_columns(
        pl.Series(heading, [cells(choice)[int(tick)] for tick in ticks])
        for heading, choice, ticks in zip(headings, choices, TICKS.T, strict=True)
    )
    table.write_csv(path := tmp_path / "a.csv")
    first, second = TICKS.T
    assert sizes(audit(path, "race")) == {
        choices[0]: sum(first & ~second),
        choices[1]: sum(~first & second),
        " & ".join(sorted(choices)): sum(first & second),
        "(missing)": sum(~first & ~second),
    }
    assert sizes(audit(table, "race", missing=f"race={choices[1]}")) == {
        choices[0]: sum(first),
        "(missing)": sum(~first),
    }
    crossed = sizes(audit(path, "race+sex"))
    assert crossed[f"{choices[0]} + male"] == sum(
        first & ~second & (TABLE["sex"] == "male").to_numpy()
    )

    rule = rule_for(path, "race", tmp_path / "rule", rule="per-group")
    decided = rule.predict(table.filter(first & ~second), keep=True)
    assert decided.columns == [*table.columns, "threshold", "decision"]
    assert set(decided["threshold"]) == {rule.cutoffs.thresholds[choices[0]]}


def test_a_checkbox_that_holds_something_else():
    with pytest.raises(InputError, match="no tick"):
        audit(TABLE.with_columns(race___1="sick", race___2=pl.col("sick") + 1), "race")
