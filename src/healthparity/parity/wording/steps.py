"""What to do next."""

from collections.abc import Iterable, Sequence

from healthparity.parity.gate import Decision, Standing


def next_steps(
    decision: Decision, standing: Standing, own: Iterable[str], caveats: Sequence[str]
) -> list[str]:
    """The audit's `own`, after what must come first, and before what a clear result leaves."""
    steps = []
    if standing.doubts:
        steps.append("Mend what the warnings name before you trust any other figure.")
    if standing.below:
        steps.append("Do not sign the model off until every group reaches the floor.")
    steps += dict.fromkeys(own)
    if decision == "clear" and caveats:
        steps.append("Weigh the warning in the summary before you sign: no verdict covers it.")
    elif decision == "clear":
        steps.append(
            "Record the criterion and the margin with this result, and audit again on new data."
        )
    return steps
