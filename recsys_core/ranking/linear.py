"""Baselines that the CFBoost paper lacks: popularity, ALS and EASE."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.data.history import History
from recsys_core.errors import Diverged, InputError
from recsys_core.evaluation.lists import Scores, blocks
from recsys_core.kernels.als import fold_in, improve
from recsys_core.kernels.simd import table
from recsys_core.learning import Learned, Learner
from recsys_core.ranking.base import Feedback, Iterative, Ranker, dot_scores, popularity
from recsys_core.settings import Space, number

EASE_ITEMS = 20_000  # its items x items array is then 1.6 GB


@dataclass(frozen=True, kw_only=True)
class Popular(Ranker):
    """Each item's number of training positives, the same for every user."""

    seeded: ClassVar[bool] = False

    def fit(self, data: Feedback, seed: int) -> Learned:
        return Learned({"counts": popularity(data.train)})

    def scorer(self, state: State, train: csr_array) -> Scores:
        return lambda users: np.tile(state["counts"], (len(users), 1))

    def for_users(self, state: State, history: History) -> State:
        return state


class ALSLearner:
    def __init__(self, model: ALS, train: csr_array, seed: int) -> None:
        self.model = model
        self.load(train)
        self.user, self.item = (table(rows, model.dim) for rows in train.shape)
        noise = np.random.default_rng(seed).standard_normal((len(self.item), model.dim), np.float32)
        self.item[:, : model.dim] = 0.01 * noise

    def load(self, train: csr_array) -> None:
        self.sides = train, train.T.tocsr()

    def epoch(self) -> None:
        improve(self.user, self.item, self.sides[0], self.model.alpha, self.model.reg)
        improve(self.item, self.user, self.sides[1], self.model.alpha, self.model.reg)

    def state(self) -> State:
        return {"user": self.user.copy(), "item": self.item.copy()}


@dataclass(frozen=True, kw_only=True)
class ALS(Iterative):
    """p_u . q_i, by weighted least squares on every pair (Hu, Koren and Volinsky)."""

    space: ClassVar[Space] = {
        "reg": (3.0, 10.0, 30.0, 60.0, 120.0, 240.0),
        "alpha": (1.0, 3.0, 10.0, 20.0, 40.0),
    }
    patience: int | None = number(2, 1, none=True)
    dim: int = number(256, 1, 1024)
    """The length of each user's and item's vector."""
    reg: float = number(30.0, 1e-6)
    """The L2 penalty on each vector."""
    alpha: float = number(10.0, 0)
    """A positive has the weight 1 + alpha, and any other pair 1."""

    def learner(self, train: csr_array, seed: int) -> Learner:
        return ALSLearner(self, train, seed)

    def scorer(self, state: State, train: csr_array) -> Scores:
        return dot_scores(state)

    def for_users(self, state: State, history: History) -> State:
        return state | {"user": fold_in(state["item"], history.positives, self.alpha, self.reg)}


def item_regressions(train: csr_array, reg: float | Floats) -> Floats:
    """The weight of each item (row) in the regression of each other (column) on the rest."""
    items, columns = train.shape[1], train.T.tocsr()
    if items > EASE_ITEMS:
        raise InputError(f"ease takes at most {EASE_ITEMS:,} items, not {items:,}; use als")
    gram, parts = np.empty((items, items), np.float32), blocks(np.arange(items), items)
    for rows in parts:
        gram[rows] = (columns[rows] @ train).toarray()
    gram.flat[:: items + 1] += reg
    factor, failed = lapack.spotrf(gram.T, lower=False, overwrite_a=True)
    if failed:
        raise Diverged("ease's matrix is singular at this precision; raise reg")
    weights = lapack.spotri(factor, lower=False, overwrite_c=True)[0].T  # the lower triangle
    diagonal = weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    for rows in parts:  # mirror it in place
        low, high = rows[0], rows[-1] + 1
        weights[:high, low:high] += weights[low:high, :high].T.copy()
    weights /= -diagonal
    return weights


@dataclass(frozen=True, kw_only=True)
class EASE(Ranker):
    """Ridge regression of each item on all the others, in closed form (Steck)."""

    space: ClassVar[Space] = {"reg": (10.0, 30.0, 60.0, 100.0, 200.0, 500.0, 1000.0, 3000.0)}
    seeded: ClassVar[bool] = False
    reg: float = number(100.0, 1e-3)
    """The L2 penalty on the regression's weights."""

    def held_bytes(self, users: int, items: int) -> float:
        return 6 * min(items, EASE_ITEMS) ** 2

    def fit(self, data: Feedback, seed: int) -> Learned:
        return Learned({"weights": item_regressions(data.train, self.reg)})

    def scorer(self, state: State, train: csr_array) -> Scores:
        return lambda users: train[users] @ state["weights"]

    def for_users(self, state: State, history: History) -> State:
        return state
