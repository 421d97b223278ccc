"""Which alerts get through when each one silences the alarm for a while."""

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.solvers.kernel import kernel


@kernel
def delivered(high: Bools, encounter: Ints, time: Floats, silence: float) -> Bools:
    """The rows are in order of encounter and time. A silenced alert starts no silence itself."""
    sent = np.zeros(len(high), np.bool_)
    last = -1
    for row in range(len(high)):
        if high[row] and (
            last < 0 or encounter[row] != encounter[last] or time[row] - time[last] >= silence
        ):
            sent[row], last = True, row
    return sent
