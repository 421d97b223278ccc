"""The one parallel map. Results keep their order, so they never depend on the workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from healthparity.runtime.errors import InputError
from healthparity.runtime.progress import track

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Workers:
    """Where parallel work runs. With nothing set, it uses every core of this machine."""

    jobs: int | None = None
    scheduler: str | None = None


_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def using(workers: Workers) -> Iterator[None]:
    """Run each `parallel_map` inside the block on these workers."""
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


def batches(count: int, size: int) -> list[slice]:
    """Cut `count` items into runs of `size`. The cuts never depend on the number of workers."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def parallel_map(
    function: Callable[[T], R], items: Sequence[T], label: str, *, users_code: bool = False
) -> list[R]:
    """Apply `function` to each item, on all cores.

    Our kernels release the GIL, so they run on threads. A user's own code may not, so it runs in
    other processes, or on the Dask cluster if there is one.
    """
    workers = _workers.get() or Workers()
    remote = users_code and workers.scheduler is not None
    if not remote and (len(items) < 2 or workers.jobs == 1):
        return list(track(map(function, items), label, len(items)))

    with ExitStack() as stack:
        if users_code:
            results = _in_processes(function, items, workers, stack)
        else:
            results = _on_threads(function, items, workers, stack)
        return list(track(results, label, len(items)))


def _on_threads(
    function: Callable[[T], R], items: Sequence[T], workers: Workers, stack: ExitStack
) -> Iterator[R]:
    """Joblib polls for results, which would add 10 ms to each of a backtest's many maps."""
    from joblib import cpu_count
    from threadpoolctl import threadpool_limits

    stack.enter_context(threadpool_limits(1))
    pool = ThreadPoolExecutor(workers.jobs or cpu_count())
    stack.callback(pool.shutdown, cancel_futures=True)
    # Threads start with no context, and would lose the progress listener.
    with using(Workers(jobs=1)):  # The cores are taken, so a map within a map is plain.
        contexts = [copy_context() for _ in items]
    return pool.map(lambda context, item: context.run(function, item), contexts, items)


def _in_processes(
    function: Callable[[T], R], items: Sequence[T], workers: Workers, stack: ExitStack
) -> Iterator[R]:
    from joblib import Parallel, delayed, parallel_config

    if workers.scheduler is None:
        stack.enter_context(parallel_config(backend="loky", inner_max_num_threads=1))
    else:
        stack.enter_context(_connect(workers.scheduler))
        stack.enter_context(parallel_config(backend="dask"))
    run = Parallel(n_jobs=workers.jobs or -1, return_as="generator")
    yield from run(delayed(function)(item) for item in items)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask, which is not installed.",
            "Install healthparity with its dask extra, or leave --scheduler out.",
        ) from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}",
            "Check the address, such as tcp://127.0.0.1:8786, or leave --scheduler out.",
        ) from None
