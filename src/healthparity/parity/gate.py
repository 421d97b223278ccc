"""Verdicts become a decision, and with `--require` a pass or a fail."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from healthparity.parity.findings import FAULTS, Finding
from healthparity.parity.floors import FloorCheck
from healthparity.parity.verdicts import Gap
from healthparity.runtime.errors import InputError

Decision: TypeAlias = Literal["problem", "trade-off", "unsettled", "clear"]


@dataclass(frozen=True)
class Standing:
    """All that the decision and the gate rest on.

    Attributes:
        gaps: The judged gaps that count.
        floors: Each group against each floor.
        obstacles: The doubts, and then whatever could not be judged.
        from_base_rates: The gaps that are no fault of the model.
    """

    gaps: Sequence[Gap]
    floors: Sequence[FloorCheck]
    obstacles: Sequence[Finding]
    from_base_rates: Collection[Gap]

    @property
    def beyond(self) -> list[Gap]:
        """The gaps that are shown to be beyond the margin."""
        return [gap for gap in self.gaps if gap.verdict == "exceeds"]

    @property
    def below(self) -> list[FloorCheck]:
        """The floors that are shown to be missed."""
        return [check for check in self.floors if check.verdict == "below"]

    @property
    def doubts(self) -> list[Finding]:
        """The obstacles that are signs of a fault."""
        return [
            one for one in self.obstacles if one.verdict == "warning" and one.code not in FAULTS
        ]

    @property
    def faulted(self) -> bool:
        """Whether a finding shows a fault by itself."""
        return any(finding.code in FAULTS for finding in self.obstacles)

    @property
    def all_inside(self) -> bool:
        """Whether every gap is shown to be inside the margin, and every floor to be met."""
        verdicts = {gap.verdict for gap in self.gaps} | {check.verdict for check in self.floors}
        return bool(self.gaps) and verdicts <= {"within", "meets"}


def decide(standing: Standing) -> Decision:
    """The answer in one word."""
    faults = [gap for gap in standing.beyond if gap not in standing.from_base_rates]
    if faults or standing.below or standing.doubts or standing.faulted:
        return "problem"
    if standing.beyond:
        return "trade-off"
    return "clear" if standing.all_inside and not standing.obstacles else "unsettled"


def gate(standing: Standing, require: str | None) -> bool | None:
    """A gate never passes for want of anything to judge, nor in spite of a doubt."""
    if require is None:
        return None
    if standing.beyond or standing.below or standing.faulted:
        return False
    if standing.obstacles:
        raise InputError(f"--require {require} cannot be judged.", standing.obstacles[0])
    if not standing.gaps:
        raise InputError(f"--require {require} has no gap to judge.", "Leave --require out.")
    return require == "no-excess" or standing.all_inside
