"""Times each feature beside its peers, and each command as a whole. From the project's root:

    uv run --with-requirements benchmarks/requirements.txt python benchmarks/run.py

Give words to run only the rows whose names hold them. The peers' rows need R with rms,
riskRegression, quantreg and mgcv, and the rows on real counties need HEALTHPARITY_DATA. A run fails
if two answers disagree.
"""

import os
import subprocess
import sys
from pathlib import Path

ONE_THREAD = (
    "POLARS_MAX_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)

ONE = dict.fromkeys(ONE_THREAD, "1")
RUNS = (("peers.py", ONE), ("commands.py", {}))

for script, threads in RUNS:
    command = [sys.executable, str(Path(__file__).with_name(script)), *sys.argv[1:]]
    subprocess.run(command, env=os.environ | threads, check=True)
