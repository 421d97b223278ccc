"""For each point of one curve, the best point of another that lies within a margin of it."""

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.solvers.kernel import kernel


def best_within(centres: Floats, keys: Floats, values: Floats, margin: float) -> Ints:
    """The index of the highest value whose keys are all within `margin` of each centre, or -1.

    `centres` and `keys` have one or two columns, neither of which ever falls. So the window
    only moves forward, and a queue of its falling values gives each maximum in constant time.
    """
    best = np.empty(len(centres), np.int64)
    _slide(centres, keys, values, float(margin), np.empty(len(values), np.int64), best)
    return best


@kernel
def _slide(
    centres: Floats, keys: Floats, values: Floats, margin: float, queue: Ints, best: Ints
) -> None:
    head = tail = entered = 0
    last = keys.shape[1] - 1
    for i in range(len(centres)):
        first_key, last_key = centres[i, 0], centres[i, last]
        while entered < len(values):
            if keys[entered, 0] > first_key + margin or keys[entered, last] > last_key + margin:
                break
            while tail > head and values[queue[tail - 1]] < values[entered]:
                tail -= 1
            queue[tail] = entered
            tail += 1
            entered += 1
        while head < tail:
            front = queue[head]
            if keys[front, 0] >= first_key - margin and keys[front, last] >= last_key - margin:
                break
            head += 1
        best[i] = queue[head] if head < tail else -1
