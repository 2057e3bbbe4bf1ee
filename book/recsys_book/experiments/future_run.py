"""Fit a ranker to a log that is cut by time or at random, and score its lists on the rest."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from recsys_book.datasets.dataset import Dataset
from recsys_book.experiments.ranking_run import RankingRun
from recsys_book.experiments.records import Record
from recsys_core.data.history import History
from recsys_core.evaluation.gains import K
from recsys_core.evaluation.lists import ANY, Scores, blocks
from recsys_core.evaluation.rankings import NEW, Evaluator
from recsys_core.evaluation.subgroups import AXES, TIME
from recsys_core.ranking.base import STOPPING_USERS, Feedback, Iterative, popularity
from recsys_core.ranking.recent import USUAL, popular_now
from recsys_core.ranking.registry import build
from recsys_core.ranking.timeline import past_and_future, recent_counts

TREND = "trend"  # the array of NDCG with the trend added
TREND_WEIGHTS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 16.0)


@dataclass(frozen=True, eq=False)
class Cut:
    """`pilot` sets a tenth of the training rows aside: the latest, or for a random cut any."""

    evaluator: Evaluator
    whole: Feedback
    pilot: Feedback


@lru_cache(maxsize=2)
def _cut(data: Dataset, _source: str, rated: bool) -> Cut:
    train, test = data.parts()
    threshold = train.meaning.threshold if rated else None
    evaluator = Evaluator.of(train, test, threshold)
    rows = History.of(train, evaluator.coding, threshold)
    held = np.random.default_rng(0).random(len(rows)) < 0.1
    parts = past_and_future(rows) if data.cut == "time" else (rows.take(~held), rows.take(held))
    return Cut(evaluator, Feedback(rows.positives, rows=rows), Feedback.trial(*parts))


def with_trend(scores: Scores, rows: History, weight: float) -> Scores:
    """Each user's standardised scores, plus a multiple of the items' log recent counts."""
    counts = recent_counts(rows, USUAL)
    trend = np.float32(weight) * np.log(counts / counts.mean() + 0.3)

    def summed(users: NDArray) -> NDArray:
        found = scores(users)
        return found / found.std(axis=1, keepdims=True).clip(1e-30) + trend

    return summed


def _remembered(scores: Scores, users: NDArray, items: int) -> Scores:
    """These users' scores, computed once."""
    users = np.sort(users).astype(np.int32)
    table = np.vstack([scores(block) for block in blocks(users, items)])
    return lambda asked: table[np.searchsorted(users, asked)]


@dataclass(frozen=True, eq=False)
class FutureRun(RankingRun):
    """Every row is a positive, unless `rated`.

    With `own` the ranker gets every training row and no validation rows, as it does from `fit`.
    Otherwise the pilot's rows stop it or tune it and, for the future, it is then fitted to all.
    """

    kind: ClassVar[str] = "future"
    needs: ClassVar[tuple[str, ...]] = ("parts",)
    own: bool = False
    rated: bool = False

    def components(self) -> list[str]:
        return [*super().components(), "future"]

    def _trend_weight(self, scores: Scores, pilot: Feedback) -> float:
        scores = _remembered(scores, pilot.valid_users[:STOPPING_USERS], pilot.train.shape[1])
        return max(TREND_WEIGHTS, key=lambda w: pilot.ndcg(with_trend(scores, pilot.history, w)))

    def measure(self, cached: bool) -> Record:
        cut = (_cut if cached else _cut.__wrapped__)(self.data, self.data.source(), self.rated)
        ranker, data = build(self.model, self.settings), cut.whole if self.own else cut.pilot
        learned = data.fitted(ranker, self.seed)
        metrics: dict[str, float] = {}
        found: Record = {"epoch": learned.epoch, "stop": learned.stop, "metrics": metrics}
        if self.role == "trial":
            metrics["valid"] = data.ndcg(ranker.scorer(learned.state, data.train))
            return found
        if self.data.cut == "time" and not self.own:
            metrics["trend"] = self._trend_weight(ranker.scorer(learned.state, data.train), data)
            if isinstance(ranker, Iterative) and ranker.patience is not None:
                ranker = replace(ranker, epochs=learned.epoch, patience=None)
            learned, data = cut.whole.fitted(ranker, self.seed), cut.whole

        evaluator, new = cut.evaluator, None
        scores = _remembered(
            ranker.scorer(learned.state, data.train), evaluator.users, data.train.shape[1]
        )
        if evaluator.new:  # they get what is popular now, or under `popular` what always was
            counts = (
                popularity(data.train) if self.model == "popular" else popular_now(data.history)
            )
            new = evaluator.new.ranked(lambda users: np.tile(counts, (len(users), 1)), K)
        scored = evaluator.scored(evaluator.ranked(scores, K), new)
        metrics |= {f"{name}@{K}": value for name, value in scored.overall.loc["known", K].items()}
        axes = (*AXES, TIME) if TIME in scored.pairs else AXES
        arrays = {axis: scored.sums(axis) for axis in axes} | {NEW: scored.new_sums()}
        others = {}
        if "trend" in metrics:
            others[TREND] = with_trend(scores, data.history, metrics["trend"])
        if self.own and (state := ranker.for_time(learned.state, data.history, np.nan)):
            others[ANY] = ranker.scorer(state, data.train)
        for name, other in others.items():
            arrays[name] = evaluator.scored(evaluator.ranked(other, K)).sums(AXES[1])
        return found | {"arrays": arrays}
