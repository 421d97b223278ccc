"""Which of a classifier's gaps get a verdict."""

from dataclasses import dataclass

from healthparity.parity.metrics import metric
from healthparity.runtime.errors import listing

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

    @property
    def of_rates(self) -> str:
        """The criterion for cut-offs and searches, which need one that is about decisions."""
        return "equalized-odds" if self.is_calibration else self.name

    def judged(self) -> list[str]:
        """The metrics whose gaps get a verdict, of those that a model has."""
        # Equal error rates can hide a group whose risk is halved.
        also = () if self.named else CRITERIA["calibration"]
        return [*CRITERIA[self.name], "auc", *also]

    def ideals(self) -> dict[str, float]:
        """The metrics on which each group is judged against the truth."""
        return CALIBRATED if self.is_calibration else {}

    def described(self, *, risks: bool) -> str:
        """For the report. `risks` says whether any score is one."""
        if self.is_calibration:
            return "calibration: right risks in every group, and the same observed over expected"
        name, metrics = self.name.replace("-", " "), CRITERIA[self.name]
        if risks and not self.named:
            name, metrics = f"{name} and calibration", metrics + CRITERIA["calibration"]
        equal = listing(metric(one).label for one in metrics)
        return f"{name}{'' if self.named else ' (the default)'}: the same {equal} in every group"
