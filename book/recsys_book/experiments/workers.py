"""Run jobs here or in worker processes. Nothing heavy is imported before a worker is set up."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from recsys_core.errors import RecsysError

if TYPE_CHECKING:
    from recsys_book.experiments.job import Job

Result = dict[str, Any] | Exception


def _set_up(leash: Connection) -> None:
    """Give the worker one thread, and end it as soon as its parent closes `leash`, or dies."""
    for library in ("NUMBA", "OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle

    def follow() -> None:
        wait([leash])
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def attempt(job: Job) -> Result:
    """A failure is a result too, so that it stops no other job."""
    try:
        return job.run()
    except Exception as error:
        return error


class Workers:
    def __init__(self, count: int) -> None:
        self.count, context = count, multiprocessing.get_context("spawn")
        far_end, self.leash = context.Pipe(duplex=False)
        self.pool = ProcessPoolExecutor(count, context, _set_up, (far_end,)) if count > 1 else None

    def results(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Result]]:
        """Each job with its record or its error, as they finish."""
        if self.pool is None:
            yield from ((job, attempt(job)) for job in jobs)
            return
        futures = {self.pool.submit(attempt, job): job for job in jobs}
        try:
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        except BrokenExecutor:
            raise RecsysError("a worker died, perhaps for memory; run again to resume") from None

    def close(self) -> None:
        if self.pool is not None:
            self.pool.shutdown(wait=False, cancel_futures=True)
        self.leash.close()
