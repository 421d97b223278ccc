"""The reasons for leaving a region out that findings and reports single out."""

FIT_FAILED = "the fit failed"
# Only results that were saved by an earlier version have this one.
FEW_BY_FIRST_ORIGIN = "too few deaths by the first origin"
FEW_BY_ORIGIN = "too few deaths by the origin"
FEW_ON_SOME_DAY = "too few deaths on some day"
FEW_BY_THE_END = "too few deaths by the end"
FEW_COUNTS = "too few counts by the origin"
LATE_START = "too few counts by the first origin"
NONE_TO_SCORE = "no count for the periods forecast"
STRAIGHT_TREND = "a straight trend"
# These follow from a protocol's rule for eligibility, and say nothing against the data.
INELIGIBLE = [FEW_BY_FIRST_ORIGIN, FEW_BY_ORIGIN, FEW_ON_SOME_DAY, FEW_BY_THE_END, STRAIGHT_TREND]
