"""A fitted rating model, which speaks the user's ids, times and rating units."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Floats
from recsys_core.data.cells import Cells, Coding, warn_unknown
from recsys_core.data.clock import ANY_TIME
from recsys_core.data.reading import LogSource, read_pairs, read_time
from recsys_core.data.side_tables import ItemSource
from recsys_core.errors import InputError
from recsys_core.evaluation.lists import ANY, candidates, recommendations
from recsys_core.learning import Learned
from recsys_core.rating.predictor import Predictor, Scale
from recsys_core.rating.registry import Method
from recsys_core.storage import ModelFile

FALLBACK = "what the model knows without it"


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """A rating model from `fit` or `load`. `seen` holds the pairs of its log, and of any sample."""

    model: str
    estimator: str
    settings: dict[str, Any]
    coding: Coding
    predictor: Predictor
    seen: csr_array

    def __repr__(self) -> str:
        users, items, _ = self.coding.shape
        return f"Fitted({self.model}, {self.estimator}, {users:,} users, {items:,} items)"

    def summary(self) -> str:
        run, rmse = self.predictor.learned, self.predictor.validation_error
        error = "" if run.stop == "fixed" else f", validation RMSE {rmse:.4f}"
        weighted = error and self.estimator != "naive" and not run.notes.get("stopped_on_sample")
        text = f"epoch {run.epoch} ({run.stop}){error}" + " (IPS-weighted)" * bool(weighted)
        text += ", with logged propensities" * ("logged" in run.notes)
        rows = run.notes.get("randomised", 0)
        return text + f", with {rows:,} randomised rows" * bool(rows)

    def _unclipped(self, cells: Cells) -> Floats:
        """Standardised scores. A cell without a weekday gets the mean over the week."""
        scorer, undated = self.predictor.scorer, cells.time == ANY_TIME
        if not undated.any():
            return scorer.score(cells)
        score, rest = np.empty(len(cells), np.float32), cells.take(undated)
        days = [replace(rest, time=np.full_like(rest.time, day)) for day in range(cells.shape[2])]
        score[undated] = np.mean([scorer.score(day) for day in days], axis=0)
        score[~undated] = scorer.score(cells.take(~undated))
        return score

    def _grid(self, visits: Cells) -> Floats:
        """A row of scores over all items for each visit, which is a user at a time."""
        scorer, items = self.predictor.scorer, visits.shape[1]
        if hasattr(scorer, "grid"):
            return scorer.grid(visits)
        user, time = (np.repeat(part, items) for part in (visits.user, visits.time))
        item = np.tile(np.arange(items, dtype=np.int32), len(visits))
        return scorer.score(Cells(user, item, time, visits.shape)).reshape(-1, items)

    def score(self, cells: Cells) -> Floats:
        """Predicted ratings of cells that `coding` has coded."""
        return self.predictor.scale.rating(self._unclipped(cells))

    def cells(self, pairs: LogSource, **reading: Any) -> Cells:
        """Code (user, item[, timestamp]) rows. Times without a zone are in the model's."""
        return self.coding.cells(read_pairs(pairs, **{"zone": self.coding.clock.zone} | reading))

    def predict(self, pairs: LogSource, **reading: Any) -> Floats:
        """A rating for each row, in order, within the range of the training ratings.

        An unknown user or item gets the parts of the model that do not involve it. A missing time
        means the latest bin, or the average weekday. `reading` takes the options of `read_log`.
        """
        return self.score(warn_unknown(self.cells(pairs, **reading), FALLBACK))

    def interval(self, pairs: LogSource, level: float = 0.95, **reading: Any) -> pd.DataFrame:
        """For each row, a `low` and a `high` rating, and the `chance` of one between them.

        Ratings come in steps, so that chance is at least `level`, and often more.
        """
        found = self.predictor.interval(self.cells(pairs, **reading), level)
        return pd.DataFrame(dict(zip(("low", "high", "chance"), found, strict=True)))

    def recommend(
        self,
        k: int = 20,
        users: Iterable[object] | None = None,
        at: object = None,
        *,
        history: LogSource | None = None,
        items: ItemSource | None = None,
        repeats: bool = False,
    ) -> pd.DataFrame:
        """Each user's `k` best unrated items at the time `at`: user, rank, item and score.

        Scores are not clipped to the rating range, so the best items do not tie at its top.
        `items` and `repeats` are as for a ranker. Only a ranker takes a `history`.
        """
        if history is not None:
            raise InputError(f"{self.model} cannot serve from a history; use the default model")
        now = self.coding.cells(read_time(None if at == ANY else at, self.coding.clock.zone))
        scale, shape = self.predictor.scale, self.coding.shape
        times = range(shape[2]) if now.time[0] == ANY_TIME else now.time

        def scores(codes: Codes) -> Floats:
            day = np.full(len(codes), now.days[0])
            visits = (
                Cells(codes, codes * 0, np.full_like(codes, t), shape, day=day) for t in times
            )
            total = reduce(np.add, map(self._grid, visits))
            return total * np.float32(scale.spread / len(times)) + scale.mean

        masked = csr_array(self.seen.shape) if repeats else self.seen
        allowed, popular = candidates(self.coding, items), partial(self.seen.sum, axis=0)
        return recommendations(scores, self.coding, masked, k, users, allowed, popular)

    def save(self, path: str | Path) -> None:
        """Write one file that holds everything `load` needs."""
        self.file().write(path)

    def file(self) -> ModelFile:
        learned = self.predictor.learned
        about = {
            "estimator": self.estimator,
            "settings": self.settings,
            "run": {name: getattr(learned, name) for name in ("epoch", "stop", "curve", "notes")},
            "scale": asdict(self.predictor.scale),
        }
        return ModelFile(self.model, self.coding, learned.state, {"seen": self.seen}, about)

    @classmethod
    def restored(cls, saved: ModelFile, model: str | type, device: str) -> Self:
        estimator, settings = saved.about["estimator"], saved.about["settings"]
        if "device" in settings:
            settings = settings | {"device": device}
        method = Method.named(model, "naive")  # predicting needs nothing of the estimator
        built, _ = method.build({n: settings[n] for n in method.defaults() if n in settings})
        predictor = Predictor(
            Learned(saved.state, **saved.about["run"]),
            built.scorer(saved.state, saved.coding.shape),
            Scale(**saved.about["scale"]),
        )
        return cls(saved.model, estimator, settings, saved.coding, predictor, saved.pairs["seen"])
