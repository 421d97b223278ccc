"""The decorator for hot loops: compiled once, cached on disk, and free of the GIL."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from healthparity.runtime.progress import say

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise. NaN and infinity keep their meaning.
_REORDER_SUMS = {"reassoc", "contract", "nsz"}
_SOLVERS = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_EDITION = hashlib.sha256(_SOLVERS).hexdigest()[:8]


def kernel(function: F) -> F:
    """Compile with Numba. Sums may be reordered, and dividing by zero does not raise."""
    # Numba watches only a kernel's own file, yet compiles in what the kernel uses from others. It
    # names the cache after this attribute, so a change to any solver now starts a new one.
    function.__qualname__ += f"_{_EDITION}"
    options = {"nogil": True, "error_model": "numpy", "fastmath": _REORDER_SUMS}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return cast(F, numba.njit(**options)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause on first use. The listener says a message only once."""

    def on_start(self, happening: Any) -> None:
        if happening.data["dispatcher"].py_func.__module__.startswith("healthparity."):
            say("Compiling fast routines for this computer. Each takes a few seconds, once only.")

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
