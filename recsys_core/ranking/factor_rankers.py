"""Rankers that score by p_u . q_i, trained on the compiled kernel. `losses` defines them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.evaluation.lists import Scores
from recsys_core.kernels import ranking_sgd
from recsys_core.kernels.simd import table, unrolled
from recsys_core.kernels.svd import unit
from recsys_core.learning import Learned, Learner
from recsys_core.ranking.base import Feedback, Iterative, dot_scores, popularity
from recsys_core.settings import Space, choice, number

RATES = (0.125, 0.25, 0.5, 1.0, 2.0, 3.0, 5.0, 8.0)
REGS = (0.001, 0.002, 0.004, 0.008, 0.015, 0.03, 0.06)


class SGDLearner:
    def __init__(self, model: Factors, loss: ranking_sgd.Loss, train: csr_array, seed: int) -> None:
        self.loss, self.train, self.rng = loss, train, np.random.default_rng(seed)
        user, item = (table(rows, model.dim) for rows in train.shape)
        for part in (user, item):
            noise = self.rng.random((len(part), model.dim), np.float32) - 0.5
            part[:, : model.dim] = model.initial_spread * 12**0.5 * noise
        sums = [np.full(rows, model.initial_sum, np.float32) for rows in train.shape]
        self.vectors = ranking_sgd.Vectors(unrolled(user), user, item, *sums)

    def load(self, train: csr_array) -> None:
        self.train = train

    def epoch(self) -> None:
        ranking_sgd.epoch(self.vectors, self.loss, self.train, self.rng)

    def state(self) -> State:
        return {"user": self.vectors.user.copy(), "item": self.vectors.item.copy()}


@dataclass(frozen=True, kw_only=True)
class Factors(Iterative):
    """A vector for each user and item, trained by row-wise Adagrad on sampled negatives."""

    space: ClassVar[Space] = {"reg": REGS, "learning_rate": RATES}
    check_every: ClassVar[int] = 4
    initial_spread: ClassVar[float] = 0.01  # the standard deviation of each factor
    initial_sum: ClassVar[float] = 30  # of Adagrad's squares, which keeps the first steps short
    dim: int = number(100, 1, 1024)
    """The length of each user's and item's vector."""
    learning_rate: float = number(3.0, 1e-9)
    """Adagrad's rate."""
    reg: float = number(0.015, 0)
    """The L2 penalty on a vector, for each score that it is in."""

    def kernel_loss(self, kind: int, **settings: Any) -> ranking_sgd.Loss:
        rate, reg = np.float32(self.learning_rate), np.float32(self.reg)
        return ranking_sgd.Loss(kind, rate, reg, **settings)

    def loss(self, train: csr_array, seed: int) -> ranking_sgd.Loss:
        raise NotImplementedError

    def learner(self, train: csr_array, seed: int) -> Learner:
        return SGDLearner(self, self.loss(train, seed), train, seed)

    def scorer(self, state: State, train: csr_array) -> Scores:
        return dot_scores(state)


@dataclass(frozen=True, kw_only=True)
class LogisticMF(Factors):
    """Matrix factorisation by cross-entropy, the CFBoost paper's MF; see `losses.logistic_loss`."""

    negatives: float = number(2.0, 0.01, 1000)
    """Uniform pairs drawn in an epoch, for each positive. A draw that is a positive is dropped."""

    def loss(self, train: csr_array, seed: int) -> ranking_sgd.Loss:
        each = self.negatives * train.nnz / train.shape[0] / 2  # for a user, in half of the items
        return self.kernel_loss(ranking_sgd.LOGISTIC, negatives=each)


@dataclass(frozen=True, kw_only=True)
class BPR(Factors):
    """Bayesian personalised ranking; see `losses.bpr_loss`."""

    def loss(self, train: csr_array, seed: int) -> ranking_sgd.Loss:
        return self.kernel_loss(ranking_sgd.PAIRWISE)


@dataclass(frozen=True, kw_only=True)
class ZeroSum(Factors):
    """BPR with scores that are centred on zero; see `losses.zero_sum_loss`."""

    balance: float = number(0.1, 0, 1)
    """The zero-sum penalty's share of the loss. 0 is BPR."""

    def loss(self, train: csr_array, seed: int) -> ranking_sgd.Loss:
        return self.kernel_loss(ranking_sgd.PAIRWISE, balance=np.float32(self.balance))


@dataclass(frozen=True, kw_only=True)
class BCLoss(Factors):
    """A contrastive loss with margins against popularity bias; see `losses.bc_loss`."""

    space: ClassVar[Space] = {
        "cosine": (False, True),
        "temperature": (0.07, 0.1, 0.15, 0.2, 0.3),
    } | Factors.space
    check_every: ClassVar[int] = 2
    initial_spread: ClassVar[float] = 0.03
    initial_sum: ClassVar[float] = 0.1
    learning_rate: float = number(0.25, 1e-9)
    reg: float = number(0.015, 0)
    """The L2 penalty on a vector, for each positive that it is in."""
    temperature: float = number(0.15, 0.03)
    """Divides the cosines in the softmax."""
    negatives: int = number(128, 1, 500)
    """Uniform negatives in each softmax."""
    cosine: bool = choice(False, True)
    """Whether to rank by the cosine that it trains. The released code ranks by the dot product."""

    def loss(self, train: csr_array, seed: int) -> ranking_sgd.Loss:
        return self.kernel_loss(
            ranking_sgd.CONTRASTIVE,
            negatives=float(self.negatives),
            temperature=np.float32(self.temperature),
            margins=self.margins(train, seed),
        )

    def margins(self, train: csr_array, seed: int) -> Floats:
        """Each positive's margin 1 - σ(a_u . a_i), where a depends only on the number of positives.

        The vectors a first learn the same softmax, without a margin. Counts take few values, so
        this sums over all pairs of counts, and draws no negatives.
        """
        import torch

        from recsys_core.kernels.torch_threads import one_thread

        def classes(counts: NDArray) -> NDArray:
            return np.unique(counts, return_inverse=True)[1]

        users, items = classes(np.diff(train.indptr)), classes(popularity(train))
        rows, columns = np.repeat(users, np.diff(train.indptr)), items[train.indices]
        shape, generator = (users.max() + 1, items.max() + 1), torch.Generator().manual_seed(seed)
        pairs = np.bincount(np.ravel_multi_index((rows, columns), shape), minlength=np.prod(shape))
        share = torch.tensor(pairs.reshape(shape) / train.nnz).float()
        drawn = torch.tensor(self.negatives * np.bincount(items) / len(items)).float()
        tables = [torch.empty(int(size), self.dim, requires_grad=True) for size in shape]
        for part in tables:
            torch.nn.init.xavier_normal_(part, generator=generator)
        optimiser = torch.optim.Adam(tables, 0.01)
        with one_thread():
            for _ in range(50):
                left, right = map(torch.nn.functional.normalize, tables)
                odds = (left @ right.T / self.temperature).exp()
                optimiser.zero_grad()
                (share * torch.log1p((odds @ drawn)[:, None] / odds)).sum().backward()
                optimiser.step()
            return torch.sigmoid(-tables[0] @ tables[1].T).detach().numpy()[rows, columns]

    def scorer(self, state: State, train: csr_array) -> Scores:
        return dot_scores({name: unit(state[name]) for name in state} if self.cosine else state)


@dataclass(frozen=True, kw_only=True)
class PC(BPR):
    """Popularity compensation: BPR's scores s, plus a bonus that is larger for rare items.

    Prediction: s + alpha C |s| / |C|, with C = (beta s + 1 - beta) / popularity. The norms run
        over the items that the user does not have.
    Objective: BPR's. The bonus is not trained.
    Source: Zhu, He, Zhao, Zhang, Wang and Caverlee, WSDM 2021.
    Unknown ids: get no score.
    """

    space: ClassVar[Space] = {
        "alpha": (0.1, 0.3, 0.5, 1.0, 1.5),
        "beta": (0.0, 0.25, 0.5, 0.75, 1.0),
    }
    alpha: float = number(0.5, 0)
    """The strength of the compensation. 0 is BPR."""
    beta: float = number(0.5, 0, 1)
    """How far the compensation follows the user's own score, from not at all to wholly."""

    def fit(self, data: Feedback, seed: int) -> Learned:
        return data.fitted(self.narrowed(BPR), seed)

    def scorer(self, state: State, train: csr_array) -> Scores:
        plain, rarity = dot_scores(state), 1 / popularity(train).clip(1)

        def scores(users: NDArray) -> Floats:
            s = plain(users)
            extra = (self.beta * s + (1 - self.beta)) * rarity
            own = train[users].nonzero()
            s[own] = extra[own] = 0
            return s + self.alpha * np.linalg.norm(s, axis=1, keepdims=True) * unit(extra)

        return scores
