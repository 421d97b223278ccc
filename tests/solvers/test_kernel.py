import shutil
import subprocess
import sys
from pathlib import Path

import healthparity

KERNEL = "from healthparity.solvers.kernel import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
CALL = "from healthparity.solvers.outer import outer; print(outer(), len(outer.stats.cache_hits))"


def test_a_kernel_is_compiled_again_when_one_that_it_calls_has_changed(tmp_path):
    copy, skipped = tmp_path / "healthparity", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(healthparity.__file__).parent, copy, ignore=skipped)
    inner, outer = copy / "solvers/inner.py", copy / "solvers/outer.py"
    inner.write_text(KERNEL.format("", "inner", 1))
    outer.write_text(KERNEL.format("from .inner import inner", "outer", "inner()"))

    def value_and_cache_hits():
        return subprocess.check_output([sys.executable, "-c", CALL], cwd=tmp_path).split()

    assert value_and_cache_hits() == [b"1", b"0"]
    assert value_and_cache_hits() == [b"1", b"1"]
    inner.write_text(KERNEL.format("", "inner", 20))
    assert value_and_cache_hits() == [b"20", b"0"]


def test_every_kernel_is_among_the_files_that_the_cache_watches():
    package = Path(healthparity.__file__).parent
    homes = {path.parent for path in package.rglob("*.py") if b"@kernel" in path.read_bytes()}
    assert homes == {package / "solvers"}
