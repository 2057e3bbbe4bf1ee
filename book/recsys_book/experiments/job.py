"""One unit of measurement, which yields one record."""

import inspect
import time
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from recsys_book.datasets.dataset import NAMES, SIMULATOR, Dataset
from recsys_book.experiments.records import FORMAT, Record, digest, rounded, sealed
from recsys_book.experiments.revisions import REVISIONS


def data_spec(data: Dataset) -> dict[str, Any]:
    """The fields of `data` that are set."""
    return {
        name: value for name, value in asdict(data).items() if value or name == "rho" and value == 0
    }


def data_identity(data: Dataset) -> dict[str, Any]:
    """What fixes a split's rows. A user's log counts by its content, wherever it lies."""
    name = data.name if data.name in NAMES else ""
    used = ["recipe", "simulator"] if name == SIMULATOR else ["recipe"]
    revisions = {part: REVISIONS[part] for part in used}
    return data_spec(data) | {"name": name, "source": data.source()} | revisions


def class_source(model: type) -> str:
    """A hash of the file that defines a user's class."""
    return digest(Path(inspect.getfile(model)).read_bytes().hex())


@dataclass(frozen=True, eq=False)
class Job:
    kind: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ("load",)  # the methods of `data` that `measure` calls
    data: Dataset

    def components(self) -> list[str]:
        """The names in `REVISIONS` that the result depends on, besides the data's."""
        raise NotImplementedError

    def measure(self, cached: bool) -> Record:
        """`metrics`, and whatever else the record holds. `cached` allows derived files."""
        raise NotImplementedError

    def cost(self) -> float:
        """A rough guess at the seconds on one core."""
        return 1.0

    def figures(self, record: Record) -> list[float]:
        """What a second run must reproduce: the metrics, and the sum of each array."""
        named = sorted(record["metrics"].items()) + sorted(record.get("arrays", {}).items())
        return [np.sum(value) for _, value in named]

    def place(self) -> tuple[Any, ...]:
        """Jobs run in this order: the longest first."""
        return (-self.cost(),)

    def source(self) -> str:
        """A hash of any code from outside the package."""
        return ""

    def spec(self) -> dict[str, Any]:
        return {"kind": self.kind} | asdict(self) | {"data": data_spec(self.data)}

    @cached_property
    def key(self) -> str:
        revisions = {part: REVISIONS[part] for part in self.components()}
        spec = self.spec() | {"data": data_identity(self.data)}
        return digest([rounded(spec), revisions, self.source()])

    @property
    def shard(self) -> str:
        """The stem of the file that holds this job's record."""
        data = self.data
        name = data.name if data.name in NAMES else f"log-{data.source()}"
        shared = dict.fromkeys(("ranking", "sample", "half-block", "axes"), "ranking") | {
            "audit": "audit"
        }
        setting = shared.get(self.kind, data.time)
        setting = "future" if data.cut else "ranking" if self.kind == "default" else setting
        parts = [name, setting, "described" * data.described, "thinned" * (data.rho is not None)]
        return "-".join(filter(None, parts)).lower().replace(" & ", "-")

    def describe(self) -> str:
        words = [str(value) for value in vars(self).values() if isinstance(value, str)]
        return " ".join([Path(self.data.name).name, self.data.time, *words[:2]])

    def run(self, cached: bool = True) -> Record:
        variant, start = self.data.variant(), time.perf_counter()
        found = rounded(self.measure(cached))
        head = {"key": self.key, "format": FORMAT, "variant": variant, "spec": self.spec()}
        return sealed(head | found | {"seconds": round(time.perf_counter() - start, 2)})
