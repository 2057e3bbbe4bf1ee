"""A world that follows CDTR's causal graph, with every rating and every propensity known."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from recsys_core.data.cells import Cells, Coding, Selection, Split
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.data.splits import share_of_each_user
from recsys_core.errors import InputError

MAX_CELLS = 50_000_000  # the world is dense: about 2 GB at this size
_MONDAY = 1_704_067_200  # 2024-01-01 UTC
_TICK = 8 * 86_400  # eight days apart, so a time id is both its own bin and its own weekday


@dataclass(frozen=True)
class World:
    """U -> V, (U, V) -> T and (U, V, T) -> R, with a hidden cause of V, T and R.

    Users pick popular items and items they like (`item_bias`), and pick the times at which they
    like an item best (`time_bias`). At 0 a choice is uniform. The hidden cause moves each
    selection logit within a range of width `confounding`, so the true propensities lie in the
    paper's box around the nominal ones for Γ = exp(confounding). The dials never change a rating.
    """

    users: int = 200
    items: int = 150
    times: int = 7
    per_user: int = 25
    item_bias: float = 1.0
    time_bias: float = 1.0
    confounding: float = 0.0
    rank: int = 4
    noise: float = 0.4
    seed: int = 0

    def __post_init__(self) -> None:
        if min(*self.shape, self.per_user, self.rank) < 1 or self.confounding < 0:
            raise InputError("a world's sizes must be positive, and its confounding not negative")
        if self.users * self.items * self.times > MAX_CELLS:
            raise InputError(f"a simulated world holds at most {MAX_CELLS:,} cells")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.users, self.items, self.times

    @property
    def gamma(self) -> float:
        """The smallest Γ that is sure to cover the hidden confounder."""
        return float(np.exp(self.confounding))

    @cached_property
    def _causes(self) -> dict[str, NDArray[np.float64]]:
        rng = np.random.default_rng(self.seed)
        users, items, times = self.shape
        normal = rng.standard_normal
        popularity = normal(items)
        taste = normal((users, self.rank)) @ normal((self.rank, items)) / np.sqrt(self.rank)
        return {
            "popularity": popularity,
            "liking": 0.25 * popularity + 0.25 * normal(items) + 0.6 * taste,
            "generosity": 0.35 * normal(users),
            "mood": 0.25 * normal((users, 1, times)) + 0.25 * normal((1, items, times)),
            "season": np.linspace(0.5, -0.5, times),
            "hidden_pair": rng.uniform(-0.5, 0.5, (users, items)),
            "hidden_cell": rng.uniform(-0.5, 0.5, self.shape),
            "noise": normal(self.shape),
            "mainstream": rng.uniform(0, 1, users),
            "activity": rng.lognormal(-0.18, 0.6, users),
        }

    @cached_property
    def ratings(self) -> NDArray[np.float64]:
        """The rating of every user for every item at every time, between 1 and 5."""
        cause = self._causes
        pair = 3 + cause["generosity"][:, None] + cause["liking"] + cause["hidden_pair"]
        cell = cause["mood"] + cause["hidden_cell"] + self.noise * cause["noise"]
        return np.clip(pair[:, :, None] + cell, 1, 5)

    def item_propensity(self, nominal: bool = False) -> NDArray[np.float64]:
        """p(item | user). The nominal one leaves out the hidden confounder."""
        cause = self._causes
        logit = self.item_bias * (0.5 * cause["popularity"] + cause["liking"])
        return softmax(logit + (0 if nominal else self.confounding) * cause["hidden_pair"], axis=1)

    def time_propensity(self, nominal: bool = False) -> NDArray[np.float64]:
        """p(time | user, item). The nominal one leaves out the hidden confounder."""
        cause = self._causes
        logit = self.time_bias * (cause["season"] + 2 * cause["mood"])
        return softmax(logit + (0 if nominal else self.confounding) * cause["hidden_cell"], axis=2)

    def selection(self, cells: Cells, nominal: bool = False) -> Selection:
        """The two propensities at the given cells."""
        return Selection(
            self.item_propensity(nominal)[cells.user, cells.item].astype(np.float32),
            self.time_propensity(nominal)[cells.user, cells.item, cells.time].astype(np.float32),
        )

    def all_cells(self) -> Cells:
        """Every cell with its rating: the mean loss over these is the ideal loss."""
        user, item, time = np.indices(self.shape, np.int32).reshape(3, -1)
        return Cells(user, item, time, self.shape, self.ratings.astype(np.float32).ravel())

    def sample(self, seed: int = 0, replacement: bool = False) -> Cells:
        """`per_user` items for each user, with or without replacement, and one time for each."""
        rng = np.random.default_rng([self.seed, seed])
        chance = self.item_propensity()
        if replacement:
            counts = rng.multinomial(self.per_user, chance)
            item = np.repeat(np.tile(np.arange(self.items), self.users), counts.ravel())
        elif self.per_user > self.items:
            raise InputError("without replacement, per_user cannot exceed the number of items")
        else:
            arrival = rng.exponential(size=chance.shape) / chance
            item = np.argsort(arrival, axis=1)[:, : self.per_user].ravel()
        return self._observe(np.repeat(np.arange(self.users), self.per_user), item, rng)

    def _observe(self, user: NDArray, item: NDArray, rng: np.random.Generator) -> Cells:
        time = rng.multinomial(1, self.time_propensity()[user, item]).argmax(axis=1)
        rating = self.ratings[user, item, time].astype(np.float32)
        return Cells(
            user.astype(np.int32), item.astype(np.int32), time.astype(np.int32), self.shape, rating
        )

    @property
    def coding(self) -> Coding:
        edges = tuple(float(_MONDAY + _TICK * time) for time in range(1, self.times))
        return Coding(
            pd.Index([f"u{user}" for user in range(self.users)]),
            pd.Index([f"i{item}" for item in range(self.items)]),
            Clock("bins", edges),
        )

    def log(self, cells: Cells | None = None) -> Log:
        """Cells of this world, or else one sample, as a log with ids and timestamps."""
        cells = self.sample() if cells is None else cells
        seconds = _MONDAY + _TICK * cells.time.astype(np.float64)
        ids = self.coding.user_ids, self.coding.item_ids
        return Log(*ids, cells.user, cells.item, cells.rating.astype(np.float64), seconds)

    def split(self) -> Split:
        """A biased log, a fifth of it for validation, and every cell as the test set.

        Each pair enters the log on its own, so its inclusion probability is known exactly.
        """
        rng = np.random.default_rng([self.seed, 0, 1])
        inclusion = np.minimum(1, self.per_user * self.item_propensity())
        user, item = np.nonzero(rng.random(inclusion.shape) < inclusion)
        seen = self._observe(user, item, rng)
        trains = share_of_each_user(seen.user, 0.8, rng)
        train, valid = seen.take(trains), seen.take(~trains)
        chance = (inclusion / inclusion.sum(axis=1, keepdims=True)).astype(np.float32)
        truth = [
            replace(self.selection(part), item=chance[part.user, part.item])
            for part in (train, valid)
        ]
        return Split(self.coding, train, valid, self.all_cells(), truth=(truth[0], truth[1]))

    @property
    def mainstreamness(self) -> NDArray[np.float64]:
        """Per user in the implicit view: 0 follows their own taste, 1 follows the crowd."""
        return self._causes["mainstream"]

    def implicit(self, seed: int = 0) -> Log:
        """Clicks without ratings: active and idle, niche and mainstream users; a long item tail."""
        rng = np.random.default_rng([self.seed, seed, 2])
        cause, crowd = self._causes, self.mainstreamness[:, None]
        logit = 2 * self.item_bias * crowd * cause["popularity"] + 4 * (1 - crowd) * cause["liking"]
        clicks = np.clip(np.rint(self.per_user * cause["activity"]), 1, self.items)
        place = np.argsort(np.argsort(-logit - rng.gumbel(size=logit.shape), axis=1), axis=1)
        user, item = np.nonzero(place < clicks[:, None])
        return replace(self.log(self._observe(user, item, rng)), rating=None)
