"""What a ranker is given, and what it must provide."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.data.history import History
from recsys_core.data.positives import divided
from recsys_core.errors import InputError
from recsys_core.evaluation.gains import K, gains
from recsys_core.evaluation.lists import Scores, top_k
from recsys_core.learning import Learned, Learner, Validation, is_finite, learn
from recsys_core.settings import Settings, number

STOPPING_USERS = 2000  # validation users who decide when to stop
MIN_GAIN = 0.002  # the least relative gain in NDCG that counts as progress


@dataclass(frozen=True, eq=False)
class Feedback:
    """Training positives, and validation positives if there are any."""

    train: csr_array
    valid: csr_array | None = None
    on_epoch: Callable[[], object] = lambda: None
    cache_bytes: float = 100e6
    """Room for fitted models that others may build on. The latest is always kept."""
    rows: History | None = None
    """The log behind `train`, if it has times or rows that are not positives."""
    _cache: dict[tuple[Ranker, int], Learned] = field(default_factory=dict, init=False)

    @classmethod
    def trial(cls, train: History, held: History) -> Self:
        """Validation on those positives of `held` whose user and item are in `train`."""
        users, items = np.diff(train.seen.indptr) > 0, popularity(train.seen) > 0
        valid = held.take(users[held.user] & items[held.item]).positives
        return cls(train.positives, valid, rows=train)

    def fitted(self, ranker: Ranker, seed: int) -> Learned:
        """`ranker.fit` on this data, cached, since several rankers build on one model.

        When the cache is full, the model that was used longest ago is dropped.
        """
        cache, key = self._cache, (ranker, seed)
        learned = cache[key] = cache.pop(key) if key in cache else ranker.fit(self, seed)
        while len(cache) > 1 and sum(part.nbytes for part in cache.values()) > self.cache_bytes:
            del cache[next(iter(cache))]
        return learned

    @cached_property
    def history(self) -> History:
        return History.of_pairs(self.train, self.train) if self.rows is None else self.rows

    @cached_property
    def valid_users(self) -> NDArray[np.int64]:
        """The users with a validation positive, in a fixed random order."""
        assert self.valid is not None
        return np.random.default_rng(0).permutation(np.flatnonzero(np.diff(self.valid.indptr)))

    def ndcg(self, scores: Scores, users: int = STOPPING_USERS) -> float:
        """Validation NDCG@20 of a fixed random sample of users."""
        sample = self.valid_users[:users]
        top = top_k(scores, sample, self.history.seen, K)[0]
        return float(gains(top, sample, self.valid)[0].mean())


@dataclass(frozen=True, kw_only=True)
class Ranker(Settings):
    """A ranker's settings. One that is not `seeded` gives the same model for every seed.

    A ranker never sees an unknown id. `FittedRanker` gives such a pair no score, and an unknown
    user what is popular.
    """

    seeded: ClassVar[bool] = True

    def fit(self, data: Feedback, seed: int) -> Learned:
        raise NotImplementedError

    def scorer(self, state: State, train: csr_array) -> Scores:
        raise NotImplementedError

    def for_users(self, state: State, history: History) -> State:
        """The state for the users of another history, over the same items, with no refit."""
        raise InputError(
            "this model cannot serve from a history; refit it, or use blend, als or ease"
        )

    def for_time(self, state: State, history: History, time: float) -> State | None:
        """The state as of a time, or for any time if that is NaN. None if it does not use time."""
        return None


@dataclass(frozen=True, kw_only=True)
class Iterative(Ranker):
    """A ranker that trains in epochs, and stops on validation NDCG.

    With no validation positives, a random tenth finds the best epoch, and all the positives then
    train for as long.
    """

    check_every: ClassVar[int] = 1  # epochs
    epochs: int = number(400, 1)
    """The most epochs to train for."""
    patience: int | None = number(3, 1, none=True)
    """Stop after this many checks without progress on validation. None: run exactly `epochs`.

    Checks come 1 to 4 epochs apart, depending on the model.
    """

    def learner(self, train: csr_array, seed: int) -> Learner:
        raise NotImplementedError

    def fit(self, data: Feedback, seed: int) -> Learned:
        if self.patience is None or data.valid is not None:
            return self._learn(data, seed)
        if data.train.nnz < 10:
            raise InputError("stopping needs 10 positives; or set patience=None and epochs")
        train, valid = divided(data.train, (0.9, 0.1), seed)
        first = self._learn(Feedback(train, valid, data.on_epoch), seed)
        fixed = replace(self, epochs=first.epoch, patience=None)
        return replace(fixed._learn(data, seed), stop=first.stop, curve=first.curve)

    def _learn(self, data: Feedback, seed: int) -> Learned:
        learner, validation = self.learner(data.train, seed), None
        if self.patience is not None:
            error = partial(self._error, learner, data)
            validation = Validation(error, self.check_every, min_share=MIN_GAIN)
        return learn(learner, self.epochs, self.patience, validation, data.on_epoch)

    def _error(self, learner: Learner, data: Feedback) -> float:
        state = learner.state()
        return -data.ndcg(self.scorer(state, data.train)) if is_finite(state) else math.nan


def popularity(train: csr_array) -> Floats:
    """Each item's number of positives."""
    return np.bincount(train.indices, minlength=train.shape[1]).astype(np.float32)


def dot_scores(state: State) -> Scores:
    return lambda users: state["user"][users] @ state["item"].T
