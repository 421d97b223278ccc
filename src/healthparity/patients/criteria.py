"""Which of a classifier's gaps get a verdict."""

from dataclasses import dataclass

from healthparity.parity.metrics import metric

CRITERIA = {
    "equalized-odds": ("sensitivity", "specificity"),
    "equal-opportunity": ("sensitivity",),
    "demographic-parity": ("selection_rate",),
    "predictive-parity": ("ppv",),
    "calibration": ("observed_expected",),
}
# Where risks are right, both of these are 1.
CALIBRATED = {"observed_expected": 1.0, "calibration_slope": 1.0}


@dataclass(frozen=True)
class Criterion:
    """The one that the user named, or the default."""

    name: str
    named: bool

    @classmethod
    def of(cls, given: str | None) -> "Criterion":
        """From `--criterion`."""
        return cls(given or "equalized-odds", given is not None)

    @property
    def is_calibration(self) -> bool:
        """Whether it is about the risks, and not about the decisions."""
        return self.name == "calibration"

    def judged(self) -> list[str]:
        """The metrics whose gaps get a verdict, of those that a model has."""
        return [*CRITERIA[self.name], "auc"]

    def ideals(self) -> dict[str, float]:
        """The metrics on which each group is judged against the truth."""
        return {}

    def described(self, *, risks: bool) -> str:
        """For the report. `risks` says whether any score is one."""
        equal = " and ".join(metric(name).label for name in CRITERIA[self.name])
        return f"{self.name.replace('-', ' ')}: the same {equal} in every group"
