"""One remedy for selection bias, through the call that a user makes, on one draw of a sample."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from recsys_book.experiments.job import Job
from recsys_book.experiments.rating_run import RatingRun, coverage
from recsys_book.experiments.records import Record
from recsys_core.api import fit
from recsys_core.data.log import Log
from recsys_core.data.positives import coded
from recsys_core.evaluation.summary import FOLDS

SHARE = 0.05  # of the unbiased rows: the usual sample


@dataclass(frozen=True, eq=False)
class RemedyRun(RatingRun):
    """`seed` also draws the sample. The test is the other unbiased rows.

    `use` is what the fit gets: "nothing", the "logged" propensities, or the "sample". Two controls
    use the sample naively: as more "rows", or to "shift" every prediction by its mean error.
    A sample of a given `size` is tested on a fixed half of the unbiased rows.
    """

    kind: ClassVar[str] = "remedy"
    needs: ClassVar[tuple[str, ...]] = ("with_unbiased",)
    use: str = "nothing"
    trials: int = 0
    size: int | None = None

    def components(self) -> list[str]:
        corrected = (self.model, self.use) == ("bayes", "sample")
        return [*super().components(), "remedy"] + ["correction"] * corrected

    def cost(self) -> float:
        return super().cost() * (2 + self.trials)

    def describe(self) -> str:
        return f"{Job.describe(self)} with {self.use}"

    def _divided(self, unbiased: Log) -> tuple[Log, Log]:
        rng, rows = np.random.default_rng(self.seed), len(unbiased)
        if self.size is None:
            sample, test = np.split(rng.permutation(rows), [round(SHARE * rows)])
        else:
            pool, test = np.array_split(np.random.default_rng(0).permutation(rows), 2)
            sample = rng.permutation(pool)[: self.size]
        return unbiased.take(sample), unbiased.take(test)

    def measure(self, cached: bool) -> Record:
        log, unbiased = self.data.with_unbiased()
        log = log if self.use == "logged" else replace(log, propensity=None)
        sample, test = self._divided(unbiased)
        if self.use == "rows":
            log = Log.from_frame(pd.concat([sample.to_frame(), log.to_frame()])).without_repeats()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # on unknown ids
            model: Any = fit(
                log,
                self.model,
                self.estimator,
                randomised=sample if self.use == "sample" else None,
                trials=self.trials,
                seed=self.seed,
                settings=self.settings,
            )
            error = model.predict(test) - test.rating
            if self.use == "shift":
                error -= np.mean(model.predict(sample) - sample.rating)
        cells = model.coding.cells(test)
        new = ~cells.among(coded(log, model.coding))
        metrics = {"MSE": np.mean(error**2), "MSE of new pairs": np.mean(error[new] ** 2)}
        metrics |= {"sample": len(sample), "log": len(log)} | model.predictor.learned.notes
        if self.model == "bayes" and self.use != "shift" and self.size is None:
            metrics |= coverage(model.predictor, cells)
        # Each draw tests other rows, so a fold's mean counts for that fold's unbiased rows in all.
        fold, whole = test.user % FOLDS, unbiased if self.size is None else test
        rows = np.bincount(whole.user % FOLDS, minlength=FOLDS)
        tested = np.bincount(fold, minlength=FOLDS).clip(1)
        sums = {"rows": [rows]} | {
            name: [np.bincount(fold, part, FOLDS) / tested * rows]
            for name, part in {"RMSE": error**2, "MAE": np.abs(error)}.items()
        }
        found = {"stop": model.predictor.learned.stop, "metrics": metrics, "arrays": sums}
        return found | ({"chosen": model.settings} if self.trials else {})
