"""Tune each row on validation, run its final seeds, and train only what is not yet recorded."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tqdm import tqdm

from recsys_book.experiments.cluster import Cluster
from recsys_book.experiments.job import Job
from recsys_book.experiments.records import Record, Store, frozen, sealed
from recsys_book.experiments.rows import Outcome, Row
from recsys_book.experiments.workers import Workers
from recsys_core.errors import DataUnavailable, Diverged, RecordError, RunsFailed
from recsys_core.search import Search
from recsys_core.settings import refuse_unknown


class _Tuning:
    """One row's search, which waits for those of its start row and its relative."""

    def __init__(
        self,
        row: Row,
        runner: Runner,
        start: _Tuning | None,
        relative: _Tuning | None,
        home: dict[str, str],
    ) -> None:
        self.labels = home | row.labels
        self.row, self.runner, self.start, self.relative = row, runner, start, relative
        self.before = [tuning for tuning in (start, relative) if tuning]
        self.search: Search | None = None
        self.records: list[Record] = []
        known = row.defaults()
        self.overrides = {name: v for name, v in runner.overrides.items() if name in known}
        self.given_up = self.broken = False

    def _begin(self) -> Search:
        row, runner = self.row, self.runner
        fixed = row.inherited(self.start.winner(), self.start.records) if self.start else {}
        fixed = fixed | row.fixed | (self.overrides if runner.tune else {})
        space = {name: values for name, values in row.space().items() if name not in fixed}
        point = row.defaults() | row.origin
        if self.relative:
            won = self.relative.winner()
            point |= {name: won[name] for name in space.keys() & self.relative.row.space()}
        allowed = row.allows if row.thorough else None
        return Search(space, point | fixed, row.trials, runner.exhaustive, allowed)

    def _job(self, settings: dict[str, Any], role: str, seed: int = 0) -> Job:
        job = self.row.job(settings, role, seed)
        self.runner.labels.setdefault(job.key, self.labels)
        return job

    @property
    def done(self) -> bool:
        return self.given_up or (self.search is not None and self.search.pending is None)

    def advance(self) -> Job | None:
        """Follow the recorded trials, and return the first that is missing."""
        if self.done or not all(tuning.done for tuning in self.before):
            return None
        runner = self.runner
        if any(tuning.broken for tuning in self.before):
            self.given_up = self.broken = True
            return None
        self.search = self.search or self._begin()
        while self.search.pending is not None:
            job = self._job(self.search.pending, "trial")
            # Winners carry over between variants of a data set; final scores do not.
            if found := runner.found(job, again=runner.retrain and runner.tune):
                self.records.append(next(iter(found.values())))
                self.search.report(self.row.sign * self.records[-1]["metrics"]["valid"])
            elif self._diverged(job):
                self.search.report(math.inf)
            else:
                self.broken = job.key in runner.failed
                self.given_up = self.broken or not runner.tune
                return None if self.given_up else job
        return None

    def _diverged(self, job: Job) -> bool:
        """A run that diverges has no record. The trial before it notes the gap, for later runs."""
        runner, searches = self.runner, [tuning.records for tuning in (self, *self.before)]
        if any(job.key in record.get("skipped", ()) for trials in searches for record in trials):
            return True
        if job.key in runner.diverged and (trials := next(filter(None, searches), None)):
            last = runner.fresh.get(trials[-1]["key"], trials[-1])  # other rows may share it
            trials[-1] = sealed(last | {"skipped": [*last.get("skipped", ()), job.key]})
            runner.keep(job.shard, trials[-1])
        return job.key in self.runner.diverged

    def winner(self) -> dict[str, Any]:
        assert self.search is not None
        return self.row.winner(self.search)

    def _seeds(self, settings: dict[str, Any]) -> list[Job]:
        return [self._job(settings, "final", seed) for seed in range(self.row.seeds)]

    def settings(self) -> dict[str, Any]:
        """The winner; or, if one of its final seeds diverged, the best trial with none that did."""
        assert self.search is not None
        others = [] if self.overrides else sorted(self.search.tried, key=lambda trial: trial[1])
        points = [self.winner() | self.overrides, *(point for point, _ in others)]
        stable = (point for point in points if not any(map(self._diverged, self._seeds(point))))
        return next(stable, points[0])

    def finals(self) -> list[Job]:
        return self._seeds(self.settings())

    def outcome(self, finals: list[Record]) -> Outcome:
        assert self.search is not None
        settings = self.settings() if finals else self.winner() | self.overrides
        before = tuple(tuning.outcome([]) for tuning in self.before)
        return Outcome(self.row, settings, self.records, len(self.search.tried), finals, before)

    def first_job(self) -> Job:
        """The row at its defaults. Rows that share this job mostly share their search."""
        return self.row.job(self.row.defaults() | self.row.fixed, "trial")

    def remaining(self) -> list[float]:
        """The guessed cost of each run that this row's search still holds up."""
        if self.done:
            return []
        left = self.search.trials - len(self.search.tried) if self.search else self.row.trials
        return [self.first_job().cost()] * (max(left, 0) + self.row.seeds)


@dataclass(eq=False)
class Runner:
    """`tune=False` takes each row's best recorded trial, or its defaults, and runs no new one.

    `retrain` ignores the stored records of whatever is run. `overrides` set hyper-parameters in
    every row that has them.
    """

    store: Store
    jobs: int = 1
    tune: bool = True
    retrain: bool = False
    overrides: dict[str, Any] = field(default_factory=dict)
    exhaustive: bool = False
    scheduler: str | None = None
    may_train: bool = field(default_factory=lambda: not frozen())
    fresh: dict[str, Record] = field(default_factory=dict, init=False)
    labels: dict[str, dict] = field(default_factory=dict, init=False)
    """By a job's key, the experiment and the row that first asked for it."""
    diverged: set[str] = field(default_factory=set, init=False)
    failed: dict[str, str] = field(default_factory=dict, init=False)
    _active: tuple[Workers | Cluster, tqdm] | None = field(default=None, init=False)

    def found(self, job: Job, again: bool) -> dict[str, Record]:
        if job.key in self.fresh:
            return {self.fresh[job.key]["variant"]: self.fresh[job.key]}
        return {} if again else self.store.find(job.shard, job.key)

    def keep(self, shard: str, record: Record) -> None:
        self.store.add(shard, record)
        self.fresh[record["key"]] = record

    @contextmanager
    def _training(self, first: Job, costs: list[float]) -> Iterator[None]:
        if not self.may_train:
            raise RecordError(
                f"there is no record for {first.describe()}; train it with `recsys reproduce`"
            )
        workers = Cluster(self.scheduler) if self.scheduler else Workers(self.jobs)
        minutes = math.ceil(sum(costs) / workers.count / 60)
        print(f"Training up to {len(costs):,} runs: roughly {minutes} min", file=sys.stderr)
        _, bar = self._active = workers, tqdm(total=len(costs), unit="run")
        try:
            yield
            bar.total = bar.n
        finally:
            self._active = None
            bar.close()
            workers.close()

    def _train(self, jobs: Sequence[Job], trials: bool = False) -> None:
        if not (distinct := list({job.key: job for job in jobs}.values())):
            return None
        if self._active is None:
            with self._training(distinct[0], [job.cost() for job in distinct]):
                return self._train(distinct, trials)
        workers, bar = self._active
        for job, result in workers.results(sorted(distinct, key=lambda job: job.place())):
            bar.update()
            if isinstance(result, dict):
                self.keep(job.shard, sealed(result | {"labels": self.labels.get(job.key, {})}))
            elif isinstance(result, DataUnavailable):  # every other job would wait for it too
                raise result
            elif trials and isinstance(result, Diverged):
                bar.write(f"Skipped a trial of {job.describe()}: {result}", file=sys.stderr)
                self.diverged.add(job.key)
            else:
                self.diverged |= {job.key} if isinstance(result, Diverged) else set()
                self.failed[job.key] = f"{job.describe()}: {result} ({type(result).__name__})"
                bar.write(f"Failed: {self.failed[job.key]}", file=sys.stderr)
        return None

    def records(self, jobs: Sequence[Job]) -> list[Record]:
        """The record of each job. Those of ML-1M all come from one of its two variants."""
        varied = [job for job in jobs if job.data.has_variants]
        whole = [set(self.found(job, self.retrain)) for job in varied]
        complete = set.intersection(*whole) if varied else {""}
        if complete or not self.may_train:
            variant = min(complete or set().union(*whole), default="")
        else:
            variant = varied[0].data.variant()

        def record(job: Job) -> Record | None:
            return self.found(job, self.retrain).get(variant if job.data.has_variants else "")

        self._train([job for job in jobs if record(job) is None])
        if failed := list(self.failed.values()):
            self.failed.clear()
            raise RunsFailed(
                f"{len(failed)} of the runs failed, and the rest are recorded: {failed[0]}"
            )
        return [found for job in jobs if (found := record(job))]

    def measure(self, rows: Sequence[Row], homes: dict[Row, dict] | None = None) -> list[Outcome]:
        """`homes` names each row's experiment, for its new records."""
        tunings: dict[Row, _Tuning] = {}

        def enlist(row: Row, home: dict[str, str]) -> _Tuning:
            if row not in tunings:
                start, relative = (
                    enlist(other, home) if other else None for other in (row.start, row.relative)
                )
                tunings[row] = _Tuning(row, self, start, relative, home)
            return tunings[row]

        asked = [enlist(row, (homes or {}).get(row, {})) for row in rows]
        known = sorted({name for row in rows for name in row.defaults()})
        refuse_unknown(self.overrides, known, "this table")

        def missing() -> list[Job]:
            return [job for tuning in tunings.values() if (job := tuning.advance())]

        if jobs := missing():
            distinct = {tuning.first_job().key: tuning for tuning in tunings.values()}
            costs = [cost for tuning in distinct.values() for cost in tuning.remaining()]
            with self._training(jobs[0], costs):
                while jobs:
                    self._train(jobs, trials=True)
                    jobs = missing()
                return self._outcomes(asked)
        return self._outcomes(asked)

    def _outcomes(self, tunings: list[_Tuning]) -> list[Outcome]:
        def finals() -> list[Job]:
            return [job for tuning in tunings if not tuning.broken for job in tuning.finals()]

        try:
            records = iter(self.records(jobs := finals()))
        except RunsFailed:
            if any(t.broken for t in tunings) or {j.key for j in finals()} <= {j.key for j in jobs}:
                raise
            return self._outcomes(tunings)  # with other settings where a seed diverged
        return [t.outcome([next(records) for _ in range(t.row.seeds)]) for t in tunings]
