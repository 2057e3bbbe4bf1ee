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
from recsys_core.ranking.autoencoders import MultVAE
from recsys_core.ranking.base import Feedback
from recsys_core.ranking.blend import Blend
from recsys_core.ranking.boosting import Booster
from recsys_core.ranking.factor_rankers import Factors
from recsys_core.ranking.linear import ALS
from recsys_core.ranking.registry import RANKERS, build, ranker_class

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
    return Positives(split, Feedback(split.train, split.valid))


def positives(data: Dataset) -> Positives:
    """A split, prepared once in each process. It keeps the models that others build on."""
    return _positives(data, data.source())


def _fine(values: Doubles, axis: Doubles, groups: int) -> NDArray:
    group, scored = equal_groups(axis, groups), ~np.isnan(values)
    sums, counts = (np.bincount(group, part) for part in (np.nan_to_num(values), scored))
    return (sums / counts.clip(1)).round(4)


def _block(scores: Scores, data: Positives) -> Record:
    """The fully observed block: only its items are ranked."""
    split = data.split
    assert split.block is not None and split.block_items is not None
    truth, outside = split.block - split.block.multiply(split.train), ~split.block_items
    users = np.flatnonzero(np.diff(truth.indptr))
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
        return ["gains", *(used or ["linear"])]

    def source(self) -> str:
        return "" if self.model in RANKERS else class_source(ranker_class(self.model))

    def cost(self) -> float:
        return COST.get(self.model, self.settings.get("rounds", 3)) * self.data.rows() / 200_000

    def figures(self, record: Record) -> list[float]:
        """The metrics, and the mean of each subgroup."""
        arrays = record.get("arrays", {})
        means = [mean for axis in AXES if axis in arrays for mean in group_values(arrays[axis])]
        return [*record["metrics"].values(), *means]

    def place(self) -> tuple[float, ...]:
        """Boosters that may share their members run one after another."""
        return (-self.cost(), self.seed, self.settings.get("reweight", True))

    def measure(self, cached: bool) -> Record:
        data, ranker = positives(self.data), build(self.model, self.settings)
        train = data.split.train
        feedback = data.feedback if cached else Feedback(train, data.split.valid)
        learned = feedback.fitted(ranker, self.seed)
        scores = ranker.scorer(learned.state, train)
        found: Record = {"epoch": learned.epoch, "stop": learned.stop}
        if self.role == "trial":
            return found | {"metrics": {"valid": feedback.ndcg(scores, TRIAL_USERS)}}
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
class AxesSurvey(Job):
    """A ranking data set's size, and how its four axes go together."""

    kind: ClassVar[str] = "axes"
    needs: ClassVar[tuple[str, ...]] = ("positives",)

    def components(self) -> list[str]:
        return ["gains"]

    def measure(self, cached: bool) -> Record:
        from scipy.stats import spearmanr

        data = positives(self.data)
        split, values = data.split, dict(data.axes)
        (users, items), train = split.train.shape, split.train
        pairs = train.nnz + split.valid.nnz + split.test.nnz
        for axis in ("item_mainstream", "item_popularity"):  # the mean over a user's own items
            values[f"chosen_{axis}"] = train @ values[axis] / values["user_activeness"].clip(1)
        metrics = {"users": users, "items": items, "interactions": pairs}
        found: Record = {"arrays": {}}
        found["metrics"] = metrics | {
            "density_pct": 100 * pairs / users / items,
            "untested_users": users - np.count_nonzero(np.diff(split.test.indptr)),
            "untested_items": items - len(np.unique(split.test.indices)),
        }
        for x, y in LINKS:
            found["metrics"][f"{x}:{y}"] = spearmanr(values[x], values[y]).statistic
            group = equal_groups(values[x], 20)
            found["arrays"][f"{x}:{y}"] = [
                [
                    np.median(values[x][group == k]),
                    *np.quantile(values[y][group == k], (0.1, 0.5, 0.9)),
                ]
                for k in np.unique(group)
            ]
        return found


LINKS = (
    ("user_activeness", "user_mainstream"),
    ("item_popularity", "item_mainstream"),
    ("user_mainstream", "chosen_item_popularity"),
    ("user_activeness", "chosen_item_popularity"),
)
