"""What the benchmark scripts share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

DATA = (
    Path(os.environ["HEALTHPARITY_DATA"]).resolve() if os.environ.get("HEALTHPARITY_DATA") else None
)


def chosen(name):
    return len(sys.argv) < 2 or any(word in name for word in sys.argv[1:])


def best_time(work, budget=2.0):
    """The best of up to seven runs, or of one if it is slow, and the answer."""
    times = []
    while len(times) < 7 and (sum(times) < budget or (len(times) < 2 and sum(times) < 5 * budget)):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def report(work, ours, peer, theirs, target):
    speed = theirs / ours
    verdict = (
        "" if target is None else f"{target:.3g}x, {'met' if speed >= target else '**missed**'}"
    )
    print_row(
        work,
        duration(ours),
        peer,
        duration(theirs),
        f"{speed:,.{1 if speed < 20 else 0}f}x",
        verdict,
    )


def in_r(code):
    script = f"cat(jsonlite::toJSON({{{code}}}, digits = NA))"
    done = subprocess.run(
        ["Rscript", "-"], input=script, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])
