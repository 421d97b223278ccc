"""What it takes to define a metric, and the register of those that are defined."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, ParamSpec

from healthparity.stats.estimates import Estimates

P = ParamSpec("P")


@dataclass(frozen=True)
class Metric(Generic[P]):
    """All that is known of one metric.

    Attributes:
        name: As in the tables' column `metric`.
        label: Its name in a sentence.
        meaning: What it is, for a reader who is no statistician.
        estimator: Gives its value in each group, with their covariance.
        scale: How two groups are compared: by the difference in points of a `proportion`, by a
            plain `difference`, or by a `ratio`.
        better: Which way is good: up, down, towards 0 or 1, or neither.
        source: Where it is defined.
        unit: What its denominator counts.
        sentence: How a finding starts, given the two values and the two groups.
        faults: Where the ideal is 1, what a value under it means, and one over it.
    """

    name: str
    label: str
    meaning: str
    estimator: Callable[P, Estimates]
    scale: Literal["proportion", "difference", "ratio"]
    better: Literal["higher", "lower", "zero", "one"] | None
    source: str
    unit: str = "people"
    sentence: str = "{label} is {own} for {group} and {theirs} for {reference}"
    faults: tuple[str, str] | None = None

    @property
    def percent(self) -> bool:
        """Whether values are proportions, and so are shown as percentages."""
        return self.scale == "proportion"

    def estimate(self, *args: P.args, **kwargs: P.kwargs) -> Estimates:
        """Run the estimator, and label its estimates with this metric's name."""
        values = self.estimator(*args, **kwargs)
        assert (values.kind == "amount") == (self.scale == "ratio"), self.name
        return self.named(values)

    def named(self, values: Estimates) -> Estimates:
        """For estimates that are about this metric, such as its change between two models."""
        return replace(values, metric=self.name)


METRICS: dict[str, Metric[Any]] = {}


def define(new: Metric[P]) -> Metric[P]:
    """Register a metric, so that findings and reports can look it up by its name."""
    assert new.name not in METRICS, f"{new.name} is defined twice"
    METRICS[new.name] = new
    return new


def metric(name: str) -> Metric[Any]:
    """Look up a metric that `define` has registered."""
    return METRICS[name]
