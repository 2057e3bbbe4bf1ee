"""Run jobs on a Dask cluster whose workers share no disk with this process."""

import pickle
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from recsys_book.datasets.dataset import Dataset
from recsys_book.datasets.splits import RankingSplit
from recsys_book.experiments.job import Job
from recsys_book.experiments.workers import Result, attempt
from recsys_core.data.cells import Split
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.errors import InputError
from recsys_core.kernels.threads import alone

_TURN = threading.Lock()  # jobs share a process's caches, so they take turns


class _Sent(Dataset):
    """A data set on a worker: it answers with what the client read, and opens no file."""

    def __init__(self, data: Dataset, sent: dict[str, Any]) -> None:
        vars(self).update(vars(data))
        self.sent = sent

    def source(self) -> str:
        return self.sent["source"]

    def variant(self) -> str:
        return self.sent["variant"]

    def whole(self) -> tuple[Log, Clock]:
        return self.sent["whole"]

    def logs(self) -> tuple[Log, Log, Log, Clock]:
        return self.sent["logs"]

    def parts(self) -> tuple[Log, Log]:
        return self.sent["parts"]

    def with_unbiased(self) -> tuple[Log, Log]:
        return self.sent["with_unbiased"]

    def load(self) -> Split:
        return self.sent["load"]

    def log(self) -> Log:
        return self.sent["log"]

    def positives(self) -> RankingSplit:
        return self.sent["positives"]


def _attempt(job: Job, key: str, supplies: dict[str, Any]) -> Result:
    job = replace(job, data=_Sent(job.data, supplies))
    with _TURN, alone(), threadpool_limits(1):
        if job.key != key:
            return InputError("a worker has another version of recsys_core or of your model")
        return attempt(job)


class Cluster:
    """Each piece of data goes to the scheduler once, as a task, which outlives any worker."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                "a scheduler needs the extra: pip install 'recsys-core[dask]'"
            ) from error
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        self.count, self.sent = max(1, len(self.client.nthreads())), dict[tuple[str, str], Any]()

    def _supplies(self, job: Job) -> dict[str, Any]:
        names = [(repr(job.data), part) for part in ("source", "variant", *job.needs)]
        for name in (name for name in names if name not in self.sent):
            data = pickle.dumps(getattr(job.data, name[1])())
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # "large graph"
                self.sent[name] = self.client.submit(pickle.loads, data, pure=False)
        return {name[1]: self.sent[name] for name in names}

    def results(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Result]]:
        from distributed import as_completed

        futures = {
            self.client.submit(
                _attempt, job, job.key, self._supplies(job), pure=False, priority=-place
            ): job
            for place, job in enumerate(jobs)
        }
        for future in as_completed(futures, loop=self.client.loop):
            yield futures[future], future.exception() or future.result()

    def close(self) -> None:
        self.client.close()
