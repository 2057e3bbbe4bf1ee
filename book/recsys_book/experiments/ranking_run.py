"""Train one ranker once. A trial scores validation users only; a final also every test user."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from recsys_book.datasets.dataset import Dataset
from recsys_book.datasets.splits import RankingSplit
from recsys_book.experiments.job import Job, class_source
from recsys_book.experiments.records import Record
from recsys_core.arrays import Doubles
from recsys_core.evaluation.gains import K, gains
from recsys_core.evaluation.lists import Scores, top_k
from recsys_core.evaluation.subgroups import AXES, axes, equal_groups
from recsys_core.evaluation.summary import group_sums, group_values
from recsys_core.learning import Learned
from recsys_core.ranking.autoencoders import MultVAE
from recsys_core.ranking.base import Feedback
from recsys_core.ranking.blend import Blend
from recsys_core.ranking.boosting import Booster
from recsys_core.ranking.factor_rankers import Factors
from recsys_core.ranking.linear import ALS
from recsys_core.ranking.registry import RANKERS, build, ranker_class

RIVALS = "recsys_book.rivals."
SAMPLED_USERS = 1000
CACHE_BYTES = 1e9  # of each split's fitted models: enough for a booster and its members
TRIAL_USERS = 4000  # validation users who score a trial
USER_GROUPS, ITEMS_IN_GROUP = 200, 50  # the appendix's fine-grained groups
FINE = ("logistic-mf", "bc-loss", "lft", "cfboost")
# Seconds for each 200,000 positives.
COST = {"popular": 0.3, "ease": 10, "multvae": 25, "loca": 40, "enlft": 40, "lft": 15, "bc-loss": 6}


@dataclass(frozen=True, eq=False)
class Positives:
    split: RankingSplit
    feedback: Feedback

    @cached_property
    def axes(self) -> dict[str, Doubles]:
        return axes(self.split.train)


@lru_cache(maxsize=4)
def _positives(data: Dataset, _source: str) -> Positives:
    split = data.positives()
    return Positives(split, Feedback(split.train, split.valid, cache_bytes=CACHE_BYTES))


def positives(data: Dataset) -> Positives:
    """A split, prepared once in each process. It keeps the models that others build on."""
    return _positives(data, data.source())


def _fine(values: Doubles, axis: Doubles, groups: int) -> NDArray:
    group, scored = equal_groups(axis, groups), ~np.isnan(values)
    sums, counts = (np.bincount(group, part) for part in (np.nan_to_num(values), scored))
    return (sums / counts.clip(1)).round(4)


def _block(scores: Scores, data: Positives, half: bool = False) -> Record:
    """The fully observed block: only its items are ranked. `half` keeps half of its users."""
    split = data.split
    assert split.block is not None and split.block_items is not None
    truth, outside = split.block - split.block.multiply(split.train), ~split.block_items
    users = np.flatnonzero(np.diff(truth.indptr))
    if half:
        users = np.sort(np.random.default_rng(0).permutation(users)[len(users) // 2 :])
    top = top_k(lambda codes: np.where(outside, -np.inf, scores(codes)), users, split.train, K)[0]
    ndcg, mdg = gains(top, users, truth)
    found: dict[str, Any] = {
        "user_activeness": (ndcg, users),
        "item_popularity": (mdg[~outside], ~outside),
    }
    return {
        f"block_{axis}": group_sums(values, equal_groups(data.axes[axis][rows]))
        for axis, (values, rows) in found.items()
    }


@dataclass(frozen=True, eq=False)
class RankingRun(Job):
    kind: ClassVar[str] = "ranking"
    needs: ClassVar[tuple[str, ...]] = ("positives",)
    model: str
    settings: dict[str, Any]
    role: str = "trial"
    seed: int = 0

    def components(self) -> list[str]:
        families: dict[type, str] = {Factors: "clicks", Booster: "boosting", MultVAE: "autoencoder"}
        families |= {ALS: "als", Blend: "blend"}
        used = [
            name for kind, name in families.items() if issubclass(ranker_class(self.model), kind)
        ]
        return ["gains", *(used or ["linear"]), *["rivals"] * self.model.startswith(RIVALS)]

    def source(self) -> str:
        ours = self.model in RANKERS or self.model.startswith(RIVALS)
        return "" if ours else class_source(ranker_class(self.model))

    def cost(self) -> float:
        return COST.get(self.model, self.settings.get("rounds", 3)) * self.data.rows() / 200_000

    def figures(self, record: Record) -> list[float]:
        """The metrics, and the mean of each subgroup."""
        arrays = record.get("arrays", {})
        means = [mean for axis in AXES if axis in arrays for mean in group_values(arrays[axis])]
        return [*record["metrics"].values(), *means]

    def place(self) -> tuple[Any, ...]:
        """Boosters that share their members run one after another."""
        ranker = build(self.model, self.settings)
        members = repr(ranker.trained_as()) if isinstance(ranker, Booster) else ""
        return (-self.cost(), self.seed, members)

    def fitted(self, data: Positives, cached: bool) -> tuple[Learned, Scores]:
        ranker, train = build(self.model, self.settings), data.split.train
        feedback = data.feedback if cached else Feedback(train, data.split.valid)
        learned = feedback.fitted(ranker, self.seed)
        return learned, ranker.scorer(learned.state, train)

    def measure(self, cached: bool) -> Record:
        data = positives(self.data)
        train, (learned, scores) = data.split.train, self.fitted(data, cached)
        found: Record = {"epoch": learned.epoch, "stop": learned.stop}
        if self.role == "trial":
            return found | {"metrics": {"valid": data.feedback.ndcg(scores, TRIAL_USERS)}}
        users = np.arange(train.shape[0])
        top = top_k(scores, users, train, K)[0]
        ndcg, mdg = gains(top, users, data.split.test)
        valid = np.nanmean(gains(top, users, data.split.valid)[0])
        arrays = learned.notes | ({} if data.split.block is None else _block(scores, data))
        for axis, order in data.axes.items():
            by_user = axis.startswith("user")
            arrays[axis] = group_sums(ndcg if by_user else mdg, equal_groups(order))
            if self.model in FINE and self.seed == 0:
                groups = (
                    min(USER_GROUPS, len(order)) if by_user else -(-len(order) // ITEMS_IN_GROUP)
                )
                arrays[f"fine_{axis}"] = _fine(ndcg if by_user else mdg, order, groups)
        metrics = {"valid": valid, "NDCG@20": np.nanmean(ndcg), "MDG@20": np.nanmean(mdg)}
        return found | {"metrics": metrics, "arrays": arrays}


@dataclass(frozen=True, eq=False)
class SampleRun(RankingRun):
    """The test NDCG of a fixed sample of users, for a ranker that is too slow to score them all."""

    kind: ClassVar[str] = "sample"

    def measure(self, cached: bool) -> Record:
        data = positives(self.data)
        (learned, scores), train, test = (
            self.fitted(data, cached),
            data.split.train,
            data.split.test,
        )
        tested = np.flatnonzero(np.diff(test.indptr))
        users = np.sort(np.random.default_rng(0).permutation(tested)[:SAMPLED_USERS])
        ndcg = gains(top_k(scores, users, train, K)[0], users, test)[0]
        arrays = {
            axis: group_sums(ndcg, equal_groups(order)[users])
            for axis, order in data.axes.items()
            if axis.startswith("user")
        }
        metrics = {"NDCG@20": ndcg.mean(), "users": len(users)}
        return {"epoch": learned.epoch, "stop": learned.stop, "metrics": metrics, "arrays": arrays}


@dataclass(frozen=True, eq=False)
class HalfBlockRun(RankingRun):
    """The block's scores for those of its users who had no part in the design of `blend`."""

    kind: ClassVar[str] = "half-block"

    def measure(self, cached: bool) -> Record:
        learned, scores = self.fitted(data := positives(self.data), cached)
        arrays = {} if data.split.block is None else _block(scores, data, half=True)
        metrics = {"valid": data.feedback.ndcg(scores, TRIAL_USERS)}
        return {"epoch": learned.epoch, "stop": learned.stop, "metrics": metrics, "arrays": arrays}
