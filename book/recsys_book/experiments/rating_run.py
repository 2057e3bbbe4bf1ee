"""Train one rating model once. A trial scores the validation rows only; a final also the test."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from recsys_book.experiments.job import Job, class_source
from recsys_book.experiments.prepared import Prepared, prepared
from recsys_book.experiments.records import Record
from recsys_core.arrays import Floats
from recsys_core.data.cells import Cells
from recsys_core.evaluation.metrics import mae, rmse
from recsys_core.evaluation.summary import group_sums
from recsys_core.rating.predictor import Predictor
from recsys_core.rating.registry import Method
from recsys_core.rating.training import train

# Microseconds for each training row under `naive`, and each estimator's multiple of that.
MODEL_COST = {
    "mean": 0.1,
    "bias": 0.2,
    "mf": 0.6,
    "tmf": 0.7,
    "svdpp": 1,
    "bptf": 1,
    "timesvdpp": 2,
    "bayes": 15,
}
INTERVALS = (50, 80, 95)
TORCH_COST = 35
ESTIMATOR_COST = {"ips-um": 3, "dr": 3, "dr-um": 5, "rd-dr": 5}


def tested(found: Record, prediction: Floats, data: Prepared) -> Record:
    """A record with the test errors of these predictions: overall, and by fifth and fold."""
    rating, (fold, fifth) = data.split.test.rating, data.groups
    metrics = {"RMSE": rmse(prediction, rating), "MAE": mae(prediction, rating)}
    error = np.abs(prediction - rating, dtype=np.float64)
    values = {"rows": np.ones(len(rating)), "RMSE": error**2, "MAE": error}
    sums = {name: group_sums(part, fifth, fold=fold)[0] for name, part in values.items()}
    return found | {"metrics": found["metrics"] | metrics, "arrays": sums}


def coverage(predictor: Predictor, test: Cells) -> dict[str, float]:
    """For each level of interval: how often it held, what it promised, and its mean width."""
    found: dict[str, float] = {}
    for percent in INTERVALS:
        low, high, chance = predictor.interval(test, percent / 100)
        held = (low <= test.rating) & (test.rating <= high)
        shares = {"covered": held, "promised": chance, "width": high - low}
        found |= {f"{name}_{percent}": part.mean() for name, part in shares.items()}
    return found


@dataclass(frozen=True, eq=False)
class RatingRun(Job):
    """`settings` holds every hyper-parameter, so a new default cannot change a record's meaning."""

    kind: ClassVar[str] = "rating"
    model: str
    estimator: str
    settings: dict[str, Any]
    select: str = "rmse"
    role: str = "trial"
    seed: int = 0

    def components(self) -> list[str]:
        parts = {
            "metric": True,
            "kernel": True,
            "propensity": self.estimator != "naive" or self.select == "snips",
            "estimator": self.estimator != "naive" or self.select != "rmse",  # the cap
            "torch": "device" in self.settings,
            "concars": self.model == "concars",
            "bayes": self.model == "bayes",
        }
        return [name for name, used in parts.items() if used]

    def source(self) -> str:
        method = Method.named(self.model, self.estimator)
        classes = {self.model: method.model, self.estimator: method.estimator}
        return "".join(class_source(own) for name, own in classes.items() if ":" in name)

    def cost(self) -> float:
        each = MODEL_COST.get(self.model, TORCH_COST) * ESTIMATOR_COST.get(self.estimator, 1)
        return each * (self.data.rows() + 20_000) / 1e6

    def measure(self, cached: bool) -> Record:
        data = prepared(self.data, cached)
        predictor = train(
            *Method.named(self.model, self.estimator).build(self.settings),
            data.propensities,
            cyclic=self.data.time == "S2",
            select=self.select,
            seed=self.seed,
        )
        metrics = {"valid": predictor.validation_error} | predictor.learned.notes
        found = {
            "epoch": predictor.learned.epoch,
            "stop": predictor.learned.stop,
            "metrics": metrics,
        }
        if self.role == "trial":
            return found
        test = data.split.test
        if self.settings.get("link") in ("both", "ordinal"):
            metrics |= coverage(predictor, test)
        return tested(found, predictor.predict(test), data)
