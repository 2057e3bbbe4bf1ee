"""The audit of a whole log, as a record."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recsys_book.experiments.job import Job
from recsys_book.experiments.records import Record
from recsys_book.experiments.revisions import REVISIONS
from recsys_core.auditing.measure import measure


@dataclass(frozen=True, eq=False)
class AuditRun(Job):
    kind: ClassVar[str] = "audit"
    needs: ClassVar[tuple[str, ...]] = ("log",)
    methods: list[str]

    def components(self) -> list[str]:
        return [name for name in REVISIONS if name not in ("survey", "torch", "concars")]

    def cost(self) -> float:
        return self.data.rows() * (1 + len(self.methods)) / 5000

    def figures(self, record: Record) -> list[float]:
        """Each group's mean."""
        arrays = record["arrays"]
        totals = [
            np.sum(arrays[name], axis=2) for name in arrays if name.startswith(("gain", "error"))
        ]
        return [mean for sums, counts in totals for mean in sums / counts.clip(1)]

    def measure(self, cached: bool) -> Record:
        return measure(self.data.log(), self.methods)
