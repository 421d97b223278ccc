"""What the first screen of a correction audit tells its reader to do."""

import numpy as np
import polars as pl
import pytest
from helpers import row
from test_surveys import ROUNDS, START, SURVEY, TRUTH, WORLD, audit, codes

from healthparity import InputError


def test_a_correction_that_cannot_be_believed_is_a_problem_and_passes_no_gate():
    options = {"method": WORLD.method("huge", WORLD.cases * 40), "ratio_margin": 9}
    result = audit(survey=SURVEY, **options)
    assert result.decision == "problem"
    assert result.summary.count("huge is implausible") == 1
    assert "The surveys contradict huge" in result.summary
    with pytest.raises(InputError, match="implausible"):
        audit(require="no-excess", **options)
