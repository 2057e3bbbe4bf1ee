"""Measure stored records again from the raw files, with no cached propensities."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recsys_book.datasets.dataset import Dataset
from recsys_book.experiments.audit_run import AuditRun
from recsys_book.experiments.axes_survey import AxesSurvey
from recsys_book.experiments.default_run import DefaultRun
from recsys_book.experiments.flipped_run import FlippedRun
from recsys_book.experiments.future_run import FutureRun
from recsys_book.experiments.job import Job
from recsys_book.experiments.ranking_run import HalfBlockRun, RankingRun, SampleRun
from recsys_book.experiments.rating_run import RatingRun
from recsys_book.experiments.records import Record, Store, digest
from recsys_book.experiments.released_run import ReleasedRun
from recsys_book.experiments.remedy_run import RemedyRun
from recsys_book.experiments.surveys import Survey
from recsys_core.errors import InputError

KINDS: dict[str, type[Job]] = {
    job.kind: job
    for job in (
        RatingRun,
        ReleasedRun,
        Survey,
        FlippedRun,
        RankingRun,
        SampleRun,
        HalfBlockRun,
        AxesSurvey,
        AuditRun,
        FutureRun,
        DefaultRun,
        RemedyRun,
    )
}
# The largest gap in any of a record's figures: absolute below 1, relative above. On one kind of
# CPU the gap is 0; another rounds differently, and may then stop an epoch earlier or later.
SAME_BYTES, OTHER_VARIANT = 0.003, 0.015


@dataclass(frozen=True)
class Check:
    what: str
    gap: float
    tolerance: float
    note: str = ""

    @property
    def passed(self) -> bool:
        return self.gap <= self.tolerance

    def __str__(self) -> str:
        detail = self.note or f"gap {self.gap:.5f}, tolerance {self.tolerance}"
        return f"{'ok      ' if self.passed else 'MISMATCH'} {self.what}: {detail}"


def job_of(record: Record) -> Job:
    spec = dict(record["spec"])
    return KINDS[spec.pop("kind")](**spec | {"data": Dataset(**spec["data"])})


def pruned(store: Store, used: Sequence[Record]) -> int:
    """Delete the records that no run can find again, among those of these models and splits."""

    def subject(record: Record) -> str:
        return digest([record["spec"].get(name) for name in ("kind", "data", "model")])

    def outdated(record: Record) -> bool:
        return subject(record) in subjects and job_of(record).key != record["key"]

    subjects = set(map(subject, used))
    return store.remove({job_of(record).shard for record in used}, outdated)


def check(record: Record) -> Check:
    job = job_of(record)
    what = f"{record['key']} {job.describe()}"
    if job.key != record["key"]:
        return Check(what, np.inf, 0, "its code or data has changed since; run `recsys reproduce`")
    again = job.run(cached=False)
    old, new = np.array(job.figures(record)), np.array(job.figures(again))
    tolerance = SAME_BYTES if again["variant"] == record["variant"] else OTHER_VARIANT
    return Check(what, float(np.max(np.abs(new - old) / np.maximum(np.abs(old), 1))), tolerance)


def checks(results: Path | None, sample: int, seed: int, max_seconds: float) -> Iterator[Check]:
    store = Store.at(results)
    if not (records := [record for record in store if record["seconds"] <= max_seconds]):
        raise InputError(f"{store.folders[0]} has no record that took {max_seconds:g} s or less")
    yield from map(check, random.Random(seed).sample(records, min(sample, len(records))))
