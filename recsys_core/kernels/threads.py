"""Run the two halves of a job side by side. The kernels release the interpreter's lock."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import numba
from threadpoolctl import ThreadpoolController

SMALL = 30_000  # below this many rows, waking a thread costs more than it saves


@cache
def _second_thread(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1)  # one for each process, since threads do not survive a fork


_libraries, _thread = cache(ThreadpoolController), threading.local()


@contextmanager
def alone() -> Iterator[None]:
    """Within this, `both_halves` runs both on the calling thread."""
    before, _thread.alone = getattr(_thread, "alone", False), True
    try:
        yield
    finally:
        _thread.alone = before


def one_blas_thread() -> AbstractContextManager:
    """Stop BLAS from starting threads that would compete with those of `both_halves`."""
    return _libraries().limit(limits=1, user_api="blas")


def both_halves(work: Callable[[int], object], rows: int) -> None:
    """Call work(0) and work(1), at once unless `NUMBA_NUM_THREADS` is 1 or the job is small."""
    single = getattr(_thread, "alone", False) or numba.config.NUMBA_NUM_THREADS == 1  # type: ignore[attr-defined]
    if rows < SMALL or single:
        work(0)
        work(1)
        return
    half = alone()(work)
    other = _second_thread(os.getpid()).submit(half, 1)
    half(0)
    other.result()
