"""How the program ends. Exit code 1 means a failed gate, so nothing else may end with it.

This imports little, as it must still work when memory has run out.
"""

import errno
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress

from healthparity.runtime.errors import InputError
from healthparity.runtime.printable import printable

DONE, NOT_MET, BAD_INPUT, FAULT, INTERRUPTED = 0, 1, 2, 3, 130
_NO_MEMORY = (
    "healthparity ran out of memory.\nAllow it more, lower --jobs, or give it less data at a time."
)
# How the loader, threads and C++ say that they got no memory.
_NO_MEMORY_SIGNS = ("failed to map segment", "can't start new thread", "bad_alloc")


def program() -> int:
    """`main`, for a process that ends when this returns."""
    _end_with(FAULT)
    code = main()
    _end_with(code)
    return code


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    try:
        from healthparity.cli.app import run_command

        return run_command(arguments)
    except KeyboardInterrupt as error:
        return _failed(error, INTERRUPTED)
    except InputError as error:
        return _failed(error, BAD_INPUT)
    except BaseException as error:  # Also sys.exit in a library, or in the user's own code.
        return _failed(error, FAULT)


def _end_with(code: int) -> None:
    """Overrule a library in C that ends the process, as OpenBLAS does with 1 if it gets no memory.

    C calls the exit handler that was registered last, after Python has cleaned up.
    """
    if os.name == "posix":
        with suppress(Exception):
            import ctypes

            libc = ctypes.CDLL(None)
            libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(code), None)


def _failed(error: BaseException, code: int) -> int:
    """The code stands, even if the message cannot be shown."""
    with suppress(BaseException):
        print(_message(error), file=sys.stderr, flush=True)
    return code


def _message(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Stopped. Nothing half-written was left."
    if isinstance(error, InputError):
        return printable(str(error))
    cause: BaseException | None = error
    while cause is not None:
        if _is_lack_of_memory(cause):
            return _NO_MEMORY
        if isinstance(cause, BrokenPipeError):
            return "The output was closed before all of it was written."
        cause = cause.__context__
    advice = "This is a fault in healthparity, not in your data. Please report it."
    if isinstance(error, SystemExit):
        advice = "That call ended the run before it had a result."
    return printable(f"{''.join(traceback.format_exception(error))}\n{advice}")


def _is_lack_of_memory(error: BaseException) -> bool:
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or any(sign in str(error) for sign in _NO_MEMORY_SIGNS)
    )
